"""Trying the substitutes of the important words: each alone, and then the best ones together."""

from collections.abc import Sequence

from llmattack.agent.adaptive.feedback import Feedback, margin
from llmattack.agent.adaptive.pruning import restore
from llmattack.agent.protocol import Steps, Trial
from llmattack.text import Word

_EACH_WORD = 3  # substitutes of a word that are tried beside others


def substitute(feedback: Feedback, words: Sequence[Word]) -> Steps[Trial]:
    """A pruned flip, or the nearest miss. A word's substitutes are asked for only when its turn comes."""
    target, recipe, current = feedback.target, feedback.recipe, feedback.original
    alone: list[list[Trial]] = []
    for word in words:
        if word not in feedback.offered:
            feedback.offered[word] = yield from recipe.substitutes(target, target.original, word)
        found = yield from feedback.attempt(feedback.offered[word])
        if found and found[-1].verdict.flipped:
            return found[-1]
        if found:
            alone.append(sorted(found, key=margin)[:_EACH_WORD])

    for options in sorted(alone, key=lambda options: margin(options[0])):
        joined = [current.candidate.plus(*option.candidate.edits) for option in options]
        found = yield from feedback.attempt((yield from recipe.allowed(target, joined)))
        if found and found[-1].verdict.flipped:
            return (yield from restore(feedback, found[-1]))
        # Of equals the first wins, so where the victim shows no progress the substitutes pile up.
        current = min([*found, current], key=margin)
    return current
