"""Taking back the edits that a flip doesn't need."""

from collections.abc import Sequence

from llmattack.agent.adaptive.feedback import Feedback, margin
from llmattack.agent.protocol import Steps, Trial
from llmattack.text import HOMOGLYPH, Candidate, Edit, Word

_ONE_BY_ONE = 12
_SWAPS = 12


def _without(feedback: Feedback, flip: Trial, edits: Sequence[Edit]) -> Steps[Trial | None]:
    smaller = [flip.candidate.minus(*edits)]
    if any(edit.kind != HOMOGLYPH for edit in edits):  # the guard passed the substitutes only together
        smaller = yield from feedback.recipe.allowed(feedback.target, smaller)
    return next(iter((yield from feedback.measure(smaller))), None)


def restore(feedback: Feedback, flip: Trial) -> Steps[Trial]:
    """Take edits back in halves, then quarters, down to single ones, until each one left is needed."""
    count = len(flip.candidate.edits)
    size = 1 if count <= _ONE_BY_ONE else -(-count // 2)
    while True:
        edits = flip.candidate.edits
        for start in range(0, len(edits), size):
            trial = yield from _without(feedback, flip, edits[start : start + size])
            if trial and trial.verdict.flipped:
                flip = trial
        if size == 1 and flip.candidate.edits == edits:
            return flip
        size = -(-size // 2)


def _word(edit: Edit) -> Word:
    return Word(edit.field, edit.start, edit.end, edit.old)


def _one_fewer(feedback: Feedback, flip: Trial) -> Steps[Trial | None]:
    """Drop the least needed edit, and see whether other variants of the remaining words make up for it."""
    options = []
    for edit in flip.candidate.edits:
        if edit.kind == HOMOGLYPH and (trial := (yield from _without(feedback, flip, [edit]))):
            options.append(trial)
    if not options:
        return None
    current, limit = min(options, key=margin), feedback.queries + _SWAPS
    for edit in current.candidate.edits:
        swaps: list[Candidate] = [current.candidate.plus(each) for each in feedback.variants(_word(edit))]
        for swap in swaps if edit.kind == HOMOGLYPH else ():
            if feedback.queries >= limit:
                return None
            (trial,) = yield from feedback.measure([swap])
            if trial.verdict.flipped:
                return trial
            current = min(current, trial, key=margin)
    return None


def prune(feedback: Feedback, flip: Trial) -> Steps[None]:
    """Feedback keeps whichever flip is cheapest."""
    smaller: Trial | None = flip
    while smaller:
        flip = yield from restore(feedback, smaller)
        smaller = (yield from _one_fewer(feedback, flip)) if feedback.target.has_scores else None
