"""A quick attack for `train --harden`: a few character edits, each the worst of a random handful."""

import random
from collections.abc import Callable, Sequence
from functools import lru_cache

from llmattack.agent.recipes import CHARACTERS, FAMILIES
from llmattack.text import Candidate, Span, Texts, chunks, words_of

Labelled = tuple[Texts, int]

_EDITS = 3
_HANDFUL = 4  # each costs a forward pass


@lru_cache(maxsize=200_000)
def _variants(family: str, word: str) -> list[str]:
    return FAMILIES[family].variants(word, word)


class Sparring:
    def __init__(self, seed: int) -> None:
        self._rng = random.Random(seed)

    def _edited(self, current: Candidate, words: list[Span]) -> Candidate:
        if not words:
            return current
        word, family = self._rng.choice(words), self._rng.choice(CHARACTERS)
        variants = _variants(family, word.text)
        return current.plus(word.becomes(self._rng.choice(variants), family)) if variants else current

    def __call__(
        self, rows: list[Labelled], losses: Callable[[Sequence[Labelled]], list[float]]
    ) -> list[Labelled]:
        current = [Candidate(texts) for texts, _ in rows]
        words, labels = [words_of(texts) for texts, _ in rows], [label for _, label in rows]
        for _ in range(_EDITS):
            tried = [
                [self._edited(one, own) for _ in range(_HANDFUL)]
                for one, own in zip(current, words, strict=True)
            ]
            found = losses(
                [(each.texts, label) for some, label in zip(tried, labels, strict=True) for each in some]
            )
            current = [
                some[loss.index(max(loss))] for some, loss in zip(tried, chunks(found, _HANDFUL), strict=True)
            ]
        return [(each.texts, label) for each, label in zip(current, labels, strict=True)]
