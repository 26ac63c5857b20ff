"""Taking back the edits that a flip doesn't need."""

from collections.abc import Sequence

from llmattack.agent.adaptive.feedback import Feedback, margin
from llmattack.agent.protocol import Steps, Trial
from llmattack.lexicon import is_minor
from llmattack.text import Edit, chunks, in_turn

_ONE_BY_ONE = 12  # with more edits than this, halving takes fewer queries
# Doing with one edit fewer seldom works where that leaves more than these shares of the margin.
_WORTH_RESPELLING, _WORTH_EXCHANGING = 0.45, 0.1
_RESPELLINGS = 6  # other variants of the edited words, times the breadth
_NEWCOMERS = 8  # unedited words that are probed
_EXCHANGES = 3  # the best of those, which are tried in each edit's place


def _without(feedback: Feedback, flip: Trial, edits: Sequence[Edit]) -> Steps[Trial | None]:
    smaller = [flip.candidate.minus(*edits)]
    if smaller[0].is_real and not all(
        map(feedback.is_cheap, edits)
    ):  # the checks passed the others only together
        smaller = yield from feedback.recipe.allowed(feedback.attempt, smaller)
    return next(iter((yield from feedback.measure(smaller))), None)


def restore(feedback: Feedback, flip: Trial) -> Steps[Trial]:
    """Take edits back in halves, then quarters, down to single ones, until each one left is needed."""
    minor = [edit for edit in flip.candidate.edits if is_minor(edit.old)]
    if minor[2:] and (trial := (yield from _without(feedback, flip, minor))) and trial.verdict.flipped:
        flip = trial  # function words seldom decide, so one query may take them all back
    count = len(flip.candidate.edits)
    size = 1 if count <= _ONE_BY_ONE else -(-count // 2)
    while True:
        edits = flip.candidate.edits
        for some in chunks(edits, size):
            trial = yield from _without(feedback, flip, some)
            if trial and trial.verdict.flipped:
                flip = trial
        if size == 1 and flip.candidate.edits == edits:
            return flip
        size = -(-size // 2)


def _respell(feedback: Feedback, current: Trial, limit: int) -> Steps[Trial]:
    """Try other variants of the edited words, each word in turn."""
    edits = filter(feedback.is_cheap, current.candidate.edits)
    stop = feedback.queries + limit
    for variant in in_turn(feedback.variants(feedback.word_at[edit[:2]]) for edit in edits):
        if current.verdict.flipped or feedback.queries >= stop:
            break
        current = min(current, *(yield from feedback.measure([current.candidate.plus(variant)])), key=margin)
    return current


def _exchange(feedback: Feedback, current: Trial, dropped: Edit) -> Steps[Trial]:
    """Near the boundary the victim tells the most, so rank other words there, and swap the best in."""
    free = [w for w in feedback.words if not current.candidate.edit_at(w) and not dropped.overlaps(w)]
    free = sorted(
        filter(feedback.variants, free),
        key=lambda word: (is_minor(word.text), -feedback.attempt.weights.get(word, 0)),
    )
    probes = [feedback.variants(word)[0] for word in free[:_NEWCOMERS]]
    added = yield from feedback.measure([current.candidate.plus(probe) for probe in probes])
    ranked = sorted(zip(added, probes, strict=True), key=lambda pair: margin(pair[0]))
    for trial, probe in ranked[:_EXCHANGES]:
        if not trial.verdict.flipped:
            break
        leaving = filter(feedback.is_cheap, current.candidate.edits)
        found = yield from feedback.until_flip(current.candidate.plus(probe).minus(edit) for edit in leaving)
        current = min([current, *found], key=margin)
        if current.verdict.flipped:
            break
    return current


def _one_fewer(feedback: Feedback, flip: Trial) -> Steps[Trial | None]:
    """Drop the least needed edit, and see whether better choices for the others make up for it."""
    options = []
    for edit in flip.candidate.edits:
        if feedback.is_cheap(edit) and (trial := (yield from _without(feedback, flip, [edit]))):
            options.append((trial, edit))
    if not options:
        return None
    current, dropped = min(options, key=lambda option: margin(option[0]))
    whole = margin(feedback.original) * feedback.breadth
    if margin(current) < _WORTH_RESPELLING * whole:
        current = yield from _respell(feedback, current, _RESPELLINGS * feedback.breadth)
    if (
        not current.verdict.flipped
        and current.candidate.edits[1:]
        and margin(current) < _WORTH_EXCHANGING * whole
    ):
        current = yield from _exchange(feedback, current, dropped)
        current = yield from _respell(feedback, current, _RESPELLINGS // 2)
    return current if current.verdict.flipped else None


def prune(feedback: Feedback, flip: Trial | None = None) -> Steps[None]:
    """Prune this flip, or else the best. Feedback keeps whichever is cheapest."""
    smaller = flip or feedback.best
    while smaller:
        flip = yield from restore(feedback, smaller)
        smaller = (yield from _one_fewer(feedback, flip)) if feedback.has_scores else None
