"""Giving a filter back the words that it catches texts by, where they have been misspelled.

The `spelling` defence repairs only what it is sure of, because its classifier sees nothing else. A filter
also reads the text as it came, so this may guess. A wrong guess can at worst raise a false alarm, and
hardening counts those.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import regex
from symspellpy import SymSpell, Verbosity

from llmattack.text import match_case
from llmattack.text.lexicon import CURRENCY_SIGNS, LEET, is_real_word

PIECE = regex.compile(r"((?:[\p{L}\p{M}\d]|(?<=\p{L})\p{Sc}(?!\d)|\p{Sc}(?=\p{L}))++)")
"""A word, or a part of one that signs have cut up."""

_SIGNS = sorted(
    [*CURRENCY_SIGNS.items(), *LEET.items()], reverse=True
)  # So a Latin letter has the last word.
_AS_LETTERS = str.maketrans({sign: letter for letter, signs in _SIGNS for sign in signs})
_LONGEST = 20  # No longer word is mended, which keeps the time linear in a text's length.
_SHORTEST = 3  # A shorter piece is one slip away from too many words.
_STAND_INS = ("*", "@", "!")
_REMEMBERED = 20_000


class Mender:
    def __init__(self, words: Sequence[str], kept: Iterable[str] = ()) -> None:
        """It restores `words`, and prefers the earlier ones. It leaves `kept` and real words alone."""
        self.words, self.kept = list(words), sorted(kept)
        self._wanted, self._known = set(self.words), {*self.words, *self.kept}
        self._index = SymSpell(max_dictionary_edit_distance=1)
        for place, word in enumerate(self.words):
            self._index.create_dictionary_entry(word, len(self.words) - place)
        self.repair = lru_cache(_REMEMBERED)(self._repair)

    def __reduce__(self) -> tuple[Any, ...]:
        return Mender, (self.words, self.kept)

    def _is_known(self, piece: str) -> bool:
        return piece in self._known or is_real_word(piece)

    def _nearest(self, piece: str) -> str | None:
        if (plain := piece.translate(_AS_LETTERS)) in self._wanted:
            return plain
        spellings = dict.fromkeys([piece, plain]) if len(piece) >= _SHORTEST else ()
        near = (found for each in spellings for found in self._index.lookup(each, Verbosity.TOP))
        return next((str(found.term) for found in near), None)

    def _parted(self, piece: str) -> str | None:
        """A short word is part of many others by chance, so it is cut off only from a known word."""
        pairs = [
            (left, right)
            for left, right in ((piece[:at], piece[at:]) for at in range(1, len(piece)))
            for word, rest in ((left, right), (right, left))
            if word in self._wanted and (self._is_known(rest) or len(word) > _SHORTEST)
        ]
        best = max(pairs, key=lambda pair: (sum(map(self._is_known, pair)), min(map(len, pair))), default=())
        return " ".join(best) or None

    def _repair(self, piece: str) -> str | None:
        """What a piece in lower case stands for: a word with leet or one slip in it, or two joined words."""
        if self._is_known(piece) or len(piece) > _LONGEST or 2 * sum(map(str.isalpha, piece)) < len(piece):
            return None
        return self._nearest(piece) or self._parted(piece)

    def _joined(self, parts: list[str], first: int) -> tuple[int, str] | None:
        """The place of the last piece of the longest cut-up word that begins at `first`, and that word."""
        found, whole, is_broken = None, parts[first], not self._is_known(parts[first])
        for last in range(first + 2, len(parts), 2):
            gap, piece = parts[last - 1 : last + 1]
            whole, is_broken = whole + piece, is_broken or not self._is_known(piece)
            if len(gap) > 1 or len(whole) > _LONGEST:
                break
            if (
                last == first + 2
                and gap in _STAND_INS
                and (word := self._nearest(parts[first] + gap + piece))
            ):
                found = last, word
            elif whole in self._wanted and (is_broken or gap != " "):
                found = last, whole
        return found

    def __call__(self, text: str) -> str:
        parts = PIECE.split(text)  # Gaps and pieces take turns.
        lower, at = [part.lower() for part in parts], 1
        while at < len(parts):
            last, word = self._joined(lower, at) or (at, self.repair(lower[at]))
            if word:
                parts[at : last + 1] = [match_case("".join(parts[at : last + 1]), word), *[""] * (last - at)]
            at = last + 2
        return "".join(" " if part == "_" else part for part in parts)
