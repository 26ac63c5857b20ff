"""A family that is costly to ask: its edits of the important places alone, then the best ones together."""

from llmattack.agent.adaptive.feedback import Feedback, margin
from llmattack.agent.adaptive.leads import important_places, weigh_words
from llmattack.agent.adaptive.pruning import restore
from llmattack.agent.families import Family
from llmattack.agent.protocol import Steps, Trial
from llmattack.text import Span

_NEAR = 0.85  # of the margin. A miss that leaves more is no better to start from than the original.
_TELLING = 0.1  # of the margin. Where losing a word gains less, another word for it hardly does more.
_EACH_PLACE = 3  # edits of a place that are tried beside others: its best alone isn't always its best there


def _alone(feedback: Feedback, family: Family, place: Span) -> Steps[list[Trial]]:
    """Trials of a place's edits, up to a flip. Each further round starts from the nearest miss."""
    attempt, nearest, found = feedback.attempt, feedback.original, []
    if family.wants_words:
        yield from weigh_words(feedback, place)
    for number in range(family.rounds):
        if (key := (family, place, number)) not in feedback.offered:
            feedback.offered[key] = yield from feedback.recipe.candidates(
                attempt, [family], nearest.candidate, place
            )
        found += yield from feedback.until_flip(feedback.offered[key])
        attempt.gains.update(
            (trial.candidate.edits, attempt.verdict.margin - margin(trial)) for trial in found
        )
        if found and found[-1].verdict.flipped:
            break
        nearest = min([nearest, *found], key=margin)
        far = feedback.has_scores and margin(nearest) > _NEAR * attempt.verdict.margin
        if family.wants_words and found and far:
            break
    return found


def substitute(feedback: Feedback, family: Family, count: int, *, briefly: bool = False) -> Steps[Trial]:
    """A pruned flip, or the nearest miss. Each place is asked about in its turn."""
    attempt, recipe, current = feedback.attempt, feedback.recipe, feedback.original
    alone: list[list[Trial]] = []
    places = yield from important_places(feedback, family, min(count, family.most_places))
    if briefly and feedback.has_scores and set(places) <= set(feedback.words):
        places[1:] = (
            word for word in places[1:] if attempt.weights[word] >= _TELLING * attempt.verdict.margin
        )
    for place in places:
        found = yield from _alone(feedback, family, place)
        if found and found[-1].verdict.flipped:
            return (yield from restore(feedback, found[-1])) if found[-1].candidate.edits[1:] else found[-1]
        # Within a longer place, edits of different spans may be joined too.
        rivals: dict[object, list[Trial]] = {}
        for trial in sorted(found, key=margin):
            spans = [edit[:3] for edit in trial.candidate.edits] * family.wants_words
            rivals.setdefault(tuple(spans), []).append(trial)
        alone += (each[:_EACH_PLACE] for each in rivals.values())

    for options in sorted(alone, key=lambda options: margin(options[0])):
        if family.wants_words and feedback.has_scores and margin(options[0]) >= attempt.verdict.margin:
            break
        joined = [current.candidate.plus(*option.candidate.edits) for option in options]
        found = yield from feedback.until_flip((yield from recipe.allowed(attempt, joined)))
        if found and found[-1].verdict.flipped:
            return (yield from restore(feedback, found[-1]))
        # Of equals the first wins, so where the victim shows no progress the edits pile up.
        current = min([*found, current], key=margin)
    return current
