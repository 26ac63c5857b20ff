"""Ranking words by what happens to the victim's score when each is hidden."""

from collections.abc import Callable
from dataclasses import dataclass

from llmattack.agent.protocol import Steps, Target, Verdict, trials
from llmattack.text import PROBE, Word


def logit(verdict: Verdict) -> float:
    return verdict.logit


def probability(verdict: Verdict) -> float:
    return verdict.probability


@dataclass(frozen=True)
class Occlusion:
    """Put `filler` in place of each word in turn, and order the words by how far the score falls.

    The defaults are the paper's. A flip while ranking is no success: a filler is not an edit.
    """

    filler: str = "[MASK]"
    measure: Callable[[Verdict], float] = logit
    top: int | None = 50
    skip: frozenset[str] = frozenset()

    def __call__(self, target: Target) -> Steps[list[Word]]:
        words = [word for word in target.words if word.text.lower() not in self.skip]
        hidden = yield from trials([target.original.plus(word.becomes(self.filler, PROBE)) for word in words])
        ranked = sorted(zip(words, hidden, strict=False), key=lambda pair: self.measure(pair[1].verdict))
        return [word for word, _ in ranked[: self.top]]
