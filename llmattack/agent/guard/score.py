"""From a substitute's signals to the chance that people would accept it."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Signals(NamedTuple):
    """Each is capped at its default, so a score with some still unmeasured is an upper bound."""

    word_similarity: float = 1.0
    """The cosine of the two words alone."""
    embedding_similarity: float = 1.0
    """The cosine of the masked model's own vectors of them."""
    likelihood: float = 0.0
    """The substitute's log-probability in the masked slot."""
    fluency: float = 0.0
    """That less the original word's. It is low where the word is part of a set phrase."""
    form: float = 1.0
    """How likely it is that the word is used in a form that the substitute has too."""
    sense: float = 0.96
    """The cosine of the masked model's states for the two words, each in the sentence."""
    word_entailment: float = 3.0
    """The log-odds that one word entails the other, in the weaker direction."""
    sentence_similarity: float = 0.99
    entailment: float = 4.5
    """The same log-odds for the two sentences."""

    def lowered(self, **measured: float) -> "Signals":
        return self._replace(**{name: min(value, getattr(self, name)) for name, value in measured.items()})


class Calibration(NamedTuple):
    bias: float
    weights: Mapping[str, float]

    def __call__(self, signals: Signals) -> float:
        if any(getattr(signals, name) < floor for name, floor in FLOORS.items()):
            return 0.0
        total = self.bias + sum(weight * getattr(signals, name) for name, weight in self.weights.items())
        return 1 / (1 + math.exp(-total))


# People's rejections are mostly rare words, so the weights alone would forgive a fluent antonym.
FLOORS = {"form": 0.3, "sense": 0.85, "word_entailment": -4.0, "entailment": -1.0}

# From benchmarks/guard.py.
CALIBRATION = Calibration(
    bias=-14.003,
    weights={
        "word_similarity": 2.128,
        "embedding_similarity": 2.97,
        "likelihood": 0.161,
        "fluency": 0.107,
        "sense": 14.484,
        "word_entailment": 0.177,
        "sentence_similarity": 2.724,
        "entailment": 0.086,
    },
)
DEFAULT_THRESHOLD = 0.7


def sentence_score(swaps: Sequence[Signals]) -> float:
    """The product of a sentence's scores, raised to the square of their number.

    A search picks the combination that moves the victim most, so small shifts add up and don't cancel.
    At the default threshold, two swaps need about 0.96 each, and three 0.99.
    """
    return math.prod(CALIBRATION(signals) ** len(swaps) ** 2 for signals in swaps)
