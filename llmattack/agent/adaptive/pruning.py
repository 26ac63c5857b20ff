"""Taking back the edits that a flip doesn't need."""

from collections.abc import Sequence
from itertools import chain, zip_longest

from llmattack.agent.adaptive.feedback import Feedback, margin
from llmattack.agent.protocol import Steps, Trial
from llmattack.lexicon import is_minor
from llmattack.text import HOMOGLYPH, Edit, Word

_ONE_BY_ONE = 12
_RESPELLINGS = 12
_NEWCOMERS = 16
_EXCHANGES = 3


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


def _respell(feedback: Feedback, current: Trial, limit: int) -> Steps[Trial]:
    """Try other variants of the edited words, each word in turn."""
    edits = [edit for edit in current.candidate.edits if edit.kind == HOMOGLYPH]
    stop = feedback.queries + limit
    for variant in filter(
        None, chain.from_iterable(zip_longest(*(feedback.variants(_word(e)) for e in edits)))
    ):
        if current.verdict.flipped or feedback.queries >= stop:
            break
        current = min(current, *(yield from feedback.measure([current.candidate.plus(variant)])), key=margin)
    return current


def _exchange(feedback: Feedback, current: Trial, dropped: Edit) -> Steps[Trial]:
    """Near the boundary the victim tells the most, so rank other words there, and swap the best in."""
    free = [w for w in feedback.words if not current.candidate.edit_at(w) and not dropped.overlaps(w)]
    free = sorted(
        filter(feedback.variants, free), key=lambda word: (is_minor(word.text), -feedback.gains.get(word, 0))
    )
    probes = [feedback.variants(word)[0] for word in free[:_NEWCOMERS]]
    added = yield from feedback.measure([current.candidate.plus(probe) for probe in probes])
    for trial, probe in sorted(zip(added, probes, strict=True), key=lambda pair: margin(pair[0]))[
        :_EXCHANGES
    ]:
        if not trial.verdict.flipped:
            break
        leaving = [edit for edit in current.candidate.edits if edit.kind == HOMOGLYPH]
        found = yield from feedback.attempt(current.candidate.plus(probe).minus(edit) for edit in leaving)
        current = min([current, *found], key=margin)
        if current.verdict.flipped:
            break
    return current


def _one_fewer(feedback: Feedback, flip: Trial) -> Steps[Trial | None]:
    """Drop the least needed edit, and see whether better choices for the others make up for it."""
    options = []
    for edit in flip.candidate.edits:
        if edit.kind == HOMOGLYPH and (trial := (yield from _without(feedback, flip, [edit]))):
            options.append((trial, edit))
    if not options:
        return None
    current, dropped = min(options, key=lambda option: margin(option[0]))
    current = yield from _respell(feedback, current, _RESPELLINGS)
    if not current.verdict.flipped and len(current.candidate.edits) > 1:
        current = yield from _exchange(feedback, current, dropped)
        current = yield from _respell(feedback, current, _RESPELLINGS // 2)
    return current if current.verdict.flipped else None


def prune(feedback: Feedback, flip: Trial) -> Steps[None]:
    """Feedback keeps whichever flip is cheapest."""
    smaller: Trial | None = flip
    while smaller:
        flip = yield from restore(feedback, smaller)
        smaller = (yield from _one_fewer(feedback, flip)) if feedback.has_scores else None
