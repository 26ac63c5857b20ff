"""One row's cheap edits as numbers. A text is a vector that holds each word's choice, and 0 for no edit."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import filterfalse, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from llmattack.agent.adaptive.feedback import Feedback
from llmattack.text import Candidate, Edit, Span

Text = NDArray[np.intp]

_FURTHER = 3  # ways to change an edited word once more


class Choice(NamedTuple):
    word: int
    sort: int
    """Edits of one sort tend to act alike, whatever their word."""
    cost: int


class Choices:
    """Nothing tells a word's untried edits of one sort apart, so only the next of each sort is on offer."""

    def __init__(self, feedback: Feedback, words: Sequence[Span], base: Candidate) -> None:
        """`base` has the edits that stay."""
        self._feedback, self.words, self.base = feedback, words, base
        self._word_at = {word[:2]: at for at, word in enumerate(words)}
        self._sorts: dict[Hashable, int] = {}
        self._numbers: dict[Edit, int] = {}
        self._edits: list[Edit] = []
        self._successors: dict[int, Iterator[Edit]] = {}
        self._extended: set[int] = set()
        self.offered = [Choice(0, -1, 0)]
        for word in words:
            by_sort: dict[int, list[Edit]] = {}
            for edit in feedback.variants(word):
                by_sort.setdefault(self._choice(edit).sort, []).append(edit)
            for alike in by_sort.values():
                self._advance(iter(alike))

    def _choice(self, edit: Edit) -> Choice:
        family = self._feedback.recipe.family_of(edit)
        assert family
        cost = family.cost(edit)
        sort = self._sorts.setdefault((edit.kind, family.is_drastic(edit), min(cost, 2)), len(self._sorts))
        return Choice(self._word_at[edit[:2]], sort, cost)

    def _number(self, edit: Edit) -> int:
        if edit not in self._numbers:
            self._numbers[edit] = len(self.offered)
            self._edits.append(edit)
            self.offered.append(self._choice(edit))
        return self._numbers[edit]

    def offer_more(self, text: Text) -> None:
        """A second change in each of its edited words, which breaks them into other pieces than one does."""
        for number in text[text > 0].tolist():
            edit = self._edits[number - 1]
            family = self._feedback.recipe.family_of(edit)
            if family and number not in self._extended and not family.is_drastic(edit):
                self._extended.add(number)
                further = self._feedback.variants(self.words[self.offered[number].word], edit)
                self._advance(islice(filterfalse(family.is_drastic, further), _FURTHER))

    def _advance(self, alike: Iterator[Edit]) -> None:
        if edit := next((edit for edit in alike if edit not in self._numbers), None):
            self._successors[self._number(edit)] = alike

    def note(self, candidate: Candidate) -> Text | None:
        """A candidate that has been tried, unless it has other edits than the base's and these."""
        own = candidate.minus(*self.base.edits).edits
        kinds = [family.kind for family in self._feedback.cheap]
        if len(own) + len(self.base.edits) > len(candidate.edits) or not all(
            edit.kind in kinds and edit[:2] in self._word_at for edit in own
        ):
            return None
        text = np.zeros(len(self.words), np.intp)
        for edit in own:
            text[self._word_at[edit[:2]]] = number = self._number(edit)
            if alike := self._successors.pop(number, None):
                self._advance(alike)
        return text

    def first_of(self, word: int) -> int:
        return self._numbers[self._feedback.variants(self.words[word])[0]]

    def cost(self, text: Text) -> int:
        return sum(self.offered[number].cost for number in text[text > 0].tolist())

    def candidate(self, text: Text) -> Candidate:
        own = [self._edits[number - 1] for number in text[text > 0].tolist()]
        return Candidate(self.base.original, tuple(sorted([*self.base.edits, *own])))
