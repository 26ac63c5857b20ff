"""Variants of a word in which characters are replaced by look-alikes."""

import unicodedata
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice, zip_longest

from llmattack.agent.glyphs import TABLES
from llmattack.agent.protocol import Target
from llmattack.text import HOMOGLYPH, Candidate, Edit, Word

_VARIANTS = 50
_DRAWS = 4 * _VARIANTS  # a short word has fewer than 50 variants
_SINGLE_VARIANTS = 12
_MOST_PLACES = 200  # more than any language's word has letters
_LAST_EVERYDAY_LETTER = "\u045f"  # of Latin, Greek and Cyrillic


@cache
def _sturdiest(glyphs: tuple[str, ...]) -> list[str]:
    """Letters that NFKC leaves alone come first: tokenizers undo the others, or a score charges extra."""
    return sorted(
        glyphs, key=lambda glyph: (not glyph.isalpha(), not unicodedata.is_normalized("NFKC", glyph))
    )[:3]


@dataclass(frozen=True)
class Lookalikes:
    table: str | None = None
    """None leaves the choice to --glyphs."""
    ends_only: bool = False
    """HG2: only the first two and last two characters may change, or one and one in a short word."""

    def choices(self, target: Target, word: str) -> dict[int, tuple[str, ...]]:
        """The look-alikes for each position that may change. A letter that carries a mark stays."""
        glyphs = TABLES[self.table or target.arm.glyphs or "strict"]
        edge = len(word) if not self.ends_only else 1 if len(word) <= 4 else 2
        spaced = word + " "
        choices = (
            (place, glyphs(character))
            for place, character in enumerate(word)
            if (place < edge or place >= len(word) - edge)
            and glyphs(character)
            and not unicodedata.category(spaced[place + 1]).startswith("M")
        )
        return dict(islice(choices, _MOST_PLACES))

    def one_more(self, target: Target, word: Word, spelled: str) -> list[Edit]:
        """The word as it is `spelled` so far, with one more look-alike. The most varied come first.

        An everyday letter breaks a word into pieces, most thoroughly in its middle. A rare one tends to make
        the whole word unknown, wherever it stands, so two of those are enough.
        """
        choices = self.choices(target, word.text)
        places = [place for place in choices if spelled[place] == word.text[place]]
        places.sort(key=lambda place: abs(place - len(spelled) / 2))
        rounds = zip_longest(*([(place, glyph) for glyph in _sturdiest(choices[place])] for place in places))
        options = list(filter(None, chain.from_iterable(rounds)))
        rare = [option for option in options if option[1] > _LAST_EVERYDAY_LETTER]
        everyday = [option for option in options if option[1] <= _LAST_EVERYDAY_LETTER]
        ordered = [*everyday[:1], *rare[:1], *everyday[1:], *rare[1 : 2 if everyday else None]]
        return [
            word.becomes(spelled[:place] + glyph + spelled[place + 1 :], HOMOGLYPH)
            for place, glyph in ordered[:_SINGLE_VARIANTS]
        ]

    def sample(self, target: Target, current: Candidate, word: Word) -> list[Candidate]:
        """The paper's candidates: up to 50 distinct random variants, those with fewer changes first."""
        choices = self.choices(target, word.text)
        if not choices or current.edit_at(word):
            return []
        rng, places = target.rng, list(choices)
        changes: dict[str, int] = {}
        for _ in range(_DRAWS):
            letters = list(word.text)
            changed = rng.sample(places, rng.randint(1, len(places)))
            for place in changed:
                letters[place] = rng.choice(choices[place])
            changes["".join(letters)] = len(changed)
            if len(changes) == _VARIANTS:
                break
        return [
            current.plus(word.becomes(new, HOMOGLYPH)) for new in sorted(changes, key=changes.__getitem__)
        ]
