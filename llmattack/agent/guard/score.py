"""From a substitute's signals to the chance that people would accept it."""

import math
from collections.abc import Mapping
from typing import NamedTuple


class Signals(NamedTuple):
    """The defaults are the best that each can be, so a score with some unmeasured is an upper bound."""

    word_similarity: float = 1.0
    """The cosine of the two words alone."""
    embedding_similarity: float = 1.0
    """The cosine of the masked model's own vectors of them."""
    likelihood: float = 0.0
    """The substitute's log-probability in the masked slot."""
    fluency: float = 8.0
    """That less the original word's. It is low where the word is part of a set phrase."""
    form: float = 1.0
    """How likely it is that the word is used in a form that the substitute has too."""
    sentence_similarity: float = 1.0
    entailment: float = 6.0
    """The log-odds that one sentence entails the other, in the weaker direction."""


class Calibration(NamedTuple):
    bias: float
    weights: Mapping[str, float]

    def __call__(self, signals: Signals) -> float:
        if any(getattr(signals, name) < floor for name, floor in FLOORS.items()):
            return 0.0
        total = self.bias + sum(weight * getattr(signals, name) for name, weight in self.weights.items())
        return 1 / (1 + math.exp(-total))


# People's rejections are mostly rare words, so the weights alone would forgive a fluent antonym.
FLOORS = {"word_similarity": 0.4, "form": 0.3, "fluency": -9.0, "entailment": 0.0}

# From benchmarks/guard.py.
CALIBRATION = Calibration(
    bias=-3.044,
    weights={
        "word_similarity": 2.908,
        "embedding_similarity": 5.371,
        "likelihood": 0.136,
        "fluency": 0.12,
        "sentence_similarity": 3.473,
        "entailment": 0.169,
    },
)
DEFAULT_THRESHOLD = 0.7
