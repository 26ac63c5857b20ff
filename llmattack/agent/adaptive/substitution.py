"""A family that is costly to ask: its edits of the important places alone, then the best ones together."""

from llmattack.agent.adaptive.feedback import Feedback, margin
from llmattack.agent.adaptive.leads import important_places
from llmattack.agent.adaptive.pruning import restore
from llmattack.agent.families import Family
from llmattack.agent.protocol import Steps, Trial

_EACH_PLACE = 3  # edits of a place that are tried beside others: its best alone isn't always its best there


def substitute(feedback: Feedback, family: Family, count: int) -> Steps[Trial]:
    """A pruned flip, or the nearest miss. The family is asked about a place only when its turn comes."""
    attempt, recipe, current = feedback.attempt, feedback.recipe, feedback.original
    alone: list[list[Trial]] = []
    for place in (yield from important_places(feedback, family, count)):
        if (key := (family, place)) not in feedback.offered:
            feedback.offered[key] = yield from recipe.candidates(attempt, [family], attempt.original, place)
        found = yield from feedback.until_flip(feedback.offered[key])
        if found and found[-1].verdict.flipped:
            return found[-1]
        if found:
            alone.append(sorted(found, key=margin)[:_EACH_PLACE])

    for options in sorted(alone, key=lambda options: margin(options[0])):
        joined = [current.candidate.plus(*option.candidate.edits) for option in options]
        found = yield from feedback.until_flip((yield from recipe.allowed(attempt, joined)))
        if found and found[-1].verdict.flipped:
            return (yield from restore(feedback, found[-1]))
        # Of equals the first wins, so where the victim shows no progress the edits pile up.
        current = min([*found, current], key=margin)
    return current
