"""The one way to the victim: cached for searching, uncached for confirming, and counted."""

import logging
import math
import time
from collections.abc import Hashable, Sequence

from cachetools import LRUCache

from llmattack.text import Texts
from llmattack.victims.base import Prediction, Victim

log = logging.getLogger(__name__)

_CACHE_ENTRIES = 20_000
_NOISE = 0.01  # a larger change in a probability is no rounding error

Answers = list[Prediction | Exception]


def probabilities(logits: Sequence[float]) -> list[float]:
    top = max(logits)
    weights = [math.exp(logit - top) for logit in logits]
    total = sum(weights)
    return [weight / total for weight in weights]


def _differ(one: Prediction, other: Prediction) -> bool:
    if one.logits is None or other.logits is None:
        return one.label != other.label
    return any(
        abs(a - b) > _NOISE
        for a, b in zip(probabilities(one.logits), probabilities(other.logits), strict=True)
    )


class Oracle:
    def __init__(self, victim: Victim) -> None:
        self.victim = victim
        self.approximate = False
        self.seconds = 0.0
        self.texts_sent = 0
        self._cache: LRUCache[tuple[bool, Hashable], Prediction] = LRUCache(_CACHE_ENTRIES)
        self._warned = False

    def score(self, inputs: list[Texts]) -> Answers:
        """Predictions to search with, at the lower precision if there is one."""
        return self._cached(inputs, exact=not self.approximate)

    def classify(self, inputs: list[Texts]) -> Answers:
        """Predictions at the victim's own precision."""
        return self._cached(inputs, exact=True)

    def confirm(self, inputs: list[Texts]) -> Answers:
        """Predictions at the victim's own precision, made afresh."""
        encoded = self.victim.encode(inputs)
        answers = self._send(encoded, exact=True)
        for key, answer in zip(encoded, answers, strict=True):
            earlier = self._cache.get((True, key))
            if not self._warned and earlier and isinstance(answer, Prediction) and _differ(earlier, answer):
                self._warned = True
                log.warning(
                    "The victim answered the same text differently. "
                    "Its successes may not repeat, and neither may this run."
                )
        return answers

    def _cached(self, inputs: list[Texts], exact: bool) -> Answers:
        encoded = self.victim.encode(inputs)
        found: dict[Hashable, Prediction | Exception | None] = {
            key: self._cache.get((exact, key)) for key in encoded
        }
        missing = [key for key, answer in found.items() if answer is None]
        for key, answer in zip(missing, self._send(missing, exact), strict=True):
            found[key] = answer
            if isinstance(answer, Prediction):
                self._cache[exact, key] = answer
        return [found[key] for key in encoded]  # type: ignore[misc]

    def _send(self, encoded: Sequence[Hashable], exact: bool) -> Answers:
        start = time.perf_counter()
        answers = list(self.victim.predict(encoded, exact)) if encoded else []
        self.seconds += time.perf_counter() - start
        self.texts_sent += len(encoded)
        return answers
