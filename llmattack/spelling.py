"""The `spelling` defence: it repairs typos, leet, accents and spacing in English, without torch."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice, pairwise, product

from symspellpy import SymSpell, Verbosity

from llmattack.lexicon import KEYBOARD_NEIGHBOURS, LEET, is_real_word, word_frequencies
from llmattack.text import LINKS_AND_MARKUP, match_case

_TOKEN = re.compile(r"([^\W_]+(?:[@$!.'’-][^\W_]+)*)")
_SPREAD = re.compile(r"(?<![\w'’.])[^\W\d_](?: [^\W\d_](?![\w'’])){2,}")
_NUMBER = re.compile(r"[\d.,-]+(?:st|nd|rd|th|[ap]m|[a-z])?|\d\d.*")
_LETTERS = {sign: [letter for letter in LEET if sign in LEET[letter]] for sign in "".join(LEET.values())}
_RARE = 2  # a word that the user's texts have more often is no slip
_LONGEST = 30  # letters of a word that is repaired
# Log-probabilities: of a word that nobody has seen, and of each sort of damage to one.
_UNSEEN, _DISGUISE, _SLIP, _ODD_SLIP, _JOIN = -23.0, -1.0, -3.0, -7.0, -1.0
_CONTEXT = 4.0  # for a word that the user's texts have seen beside the same neighbour


def _slip(typo: str, word: str) -> float:
    """People seldom get the first letter wrong. They double, drop or swap one, or hit its neighbour."""
    at = next(
        (at for at, pair in enumerate(zip(typo, word, strict=False)) if pair[0] != pair[1]),
        min(len(typo), len(word)),
    )
    if len(typo) > len(word):
        return _SLIP + 2 if at and typo[at] == typo[at - 1] else _ODD_SLIP
    near = (
        len(typo) < len(word)
        or sorted(typo) == sorted(word)
        or typo[at] in KEYBOARD_NEIGHBOURS.get(word[at], "")
    )
    return (_SLIP if near else _ODD_SLIP) + (_ODD_SLIP if at == 0 or len(word) < 4 else 0)


class Speller:
    """Each unknown word becomes the likeliest one that it could be a damaged form of, if that is likelier."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._own: Counter[str] = Counter()
        self._pairs: set[tuple[str, str]] = set()
        for text in texts:
            words = _TOKEN.findall(text.lower())
            self._own.update(
                words + [part for word in words if not word.isalnum() for part in re.split(r"\W", word)]
            )
            self._pairs.update(pairwise(words))
        self._size, self._index = self._own.total(), SymSpell(max_dictionary_edit_distance=1)
        for word in {*word_frequencies(), *filter(str.isalpha, self._own)}:
            self._index.create_dictionary_entry(word, 1)
        self._readings = lru_cache(maxsize=200_000)(self._find_readings)
        self._is_split = lru_cache(maxsize=200_000)(self._find_split)

    def _likelihood(self, word: str) -> float:
        """Its share of the user's words, with a tenth of its share of English at large."""
        share = self._own[word] / (self._size + 1) + word_frequencies().get(word, 0) / 10
        return math.log(share) if share else -math.inf

    def _repairs(self, token: str) -> Iterator[tuple[str, float]]:
        bare = "".join(c for c in unicodedata.normalize("NFD", token) if not unicodedata.combining(c))
        for letters in islice(product(*([*_LETTERS.get(c, ()), c * (c not in ".-")] for c in bare)), 64):
            yield "".join(letters), _DISGUISE
        if token.isalpha() and token.isascii():
            yield from (
                (found.term, _slip(token, found.term))
                for found in self._index.lookup(token, Verbosity.ALL)
                if found.distance
            )

    def _find_readings(self, token: str) -> list[tuple[float, str]]:
        """What a token may stand for, the likeliest first. None where it is plainly itself."""
        plain = is_real_word(token) or _NUMBER.fullmatch(token) or len(token) > _LONGEST or len(token) < 2
        if (
            plain
            or self._own[token] > _RARE
            or re.fullmatch(r"\w\.\w", token)
            or all(map(is_real_word, re.split(r"[.'’-]", token)))
        ):
            return []
        found = [
            (self._likelihood(word) + damage, word) for word, damage in self._repairs(token) if word != token
        ]
        for left, right in ((token[:at], token[at:]) for at in range(1, len(token)) if token.isalpha()):
            if all(is_real_word(part) or self._own[part] > _RARE for part in (left, right)):
                seen = 2 * _CONTEXT * ((left, right) in self._pairs)
                found.append(
                    (self._likelihood(left) + self._likelihood(right) + _JOIN + seen, f"{left} {right}")
                )
        found.append((max(self._likelihood(token), _UNSEEN), token))
        return sorted((each for each in found if each[0] >= _UNSEEN), reverse=True)[:6]

    def _find_split(self, left: str, right: str) -> float:
        """Above 0 where two tokens are likelier one word, and the higher the likelier."""
        if (
            (is_real_word(left) and is_real_word(right))
            or (left, right) in self._pairs
            or left.isdigit()
            or right.isdigit()
        ):
            return 0
        return max(0, self._likelihood(left + right) - _UNSEEN)

    def _gathered(self, spread: re.Match[str]) -> str:
        """ "f r e e" as a word. The run may have taken in an "a" or an "I" at either end."""
        letters = spread[0].split()
        ends = [(first, len(letters) - last) for first, last in product((0, 1), repeat=2)]
        words = {end: "".join(letters[slice(*end)]) for end in ends if end[1] - end[0] > 2}
        first, last = best = max(
            words, key=lambda end: (self._likelihood(words[end].lower()) > -math.inf, end[1] - end[0])
        )
        known = self._likelihood(words[best].lower()) > -math.inf
        return " ".join([*letters[:first], words[best], *letters[last:]]) if known else spread[0]

    def _repair(self, text: str) -> str:
        parts = _TOKEN.split(_SPREAD.sub(self._gathered, text))  # gaps, with the tokens between them
        words = [token.lower() for token in parts[1::2]]
        splits = [
            (self._is_split(*pair), at) for at, pair in enumerate(pairwise(words)) if parts[2 * at + 2] == " "
        ]
        joined: set[int] = set()
        for _, at in sorted((split for split in splits if split[0]), reverse=True):
            if joined.isdisjoint((at, at + 1)):
                joined.update((at, at + 1))
                parts[2 * at + 2] = ""
        for at, word in enumerate(words):
            if at not in joined and (readings := self._readings(word)):
                before, after = words[at - 1] if at else "", words[at + 1] if words[at + 1 : at + 2] else ""
                _, best = max(
                    (score + _CONTEXT * (((before, one) in self._pairs) + ((one, after) in self._pairs)), one)
                    for score, one in readings
                )
                parts[2 * at + 1] = parts[2 * at + 1] if best == word else match_case(parts[2 * at + 1], best)
        return "".join(parts)

    def __call__(self, text: str) -> str:
        """Links, addresses and markup stay."""
        pieces, done = [], 0
        for found in LINKS_AND_MARKUP.finditer(text):
            pieces += [self._repair(text[done : found.start()]), found[0]]
            done = found.end()
        return "".join(pieces) + self._repair(text[done:])
