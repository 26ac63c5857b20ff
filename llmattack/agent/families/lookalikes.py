"""Variants of a word in which characters are replaced by look-alikes."""

import unicodedata
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from typing import Self

from llmattack.agent.families import Family, Options
from llmattack.agent.glyphs import TABLES
from llmattack.agent.protocol import Attempt, Steps
from llmattack.text import HOMOGLYPH, Candidate, Edit, Span, in_turn

_VARIANTS = 50  # the paper's
_DRAWS = 4 * _VARIANTS  # a short word has fewer than 50 variants
_SINGLE_VARIANTS = 12  # one for each letter of a long word
_MOST_PLACES = 200  # more than any language's word has letters
_LAST_EVERYDAY_LETTER = "\u045f"  # of Latin, Greek and Cyrillic
_RARE_BEFORE_IT = "\u03f3\u0455"  # yot, and Macedonian's dze


def _is_rare(glyph: str) -> bool:
    return glyph > _LAST_EVERYDAY_LETTER or glyph in _RARE_BEFORE_IT


@cache
def _sturdiest(glyphs: tuple[str, ...]) -> list[str]:
    """Letters that NFKC leaves alone come first: tokenizers undo the others, or a score charges extra."""
    return sorted(
        glyphs, key=lambda glyph: (not glyph.isalpha(), not unicodedata.is_normalized("NFKC", glyph))
    )[:3]


@dataclass(frozen=True)
class Lookalikes(Family):
    table: str | None = None
    """None leaves the choice to --glyphs."""
    ends_only: bool = False
    """HG2: only the first two and last two characters may change, or one and one in a short word."""
    kind, tries, cheap, keeps_its_rank = HOMOGLYPH, "look-alike characters", True, False

    def configured(self, options: Options) -> Self:
        return replace(self, table=self.table or options.glyphs)

    def _choices(self, word: str) -> dict[int, tuple[str, ...]]:
        """The look-alikes for each position that may change. A letter that carries a mark stays."""
        glyphs = TABLES[self.table or "strict"]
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

    def variants(self, word: str, spelled: str) -> list[str]:
        """The most varied come first.

        An everyday letter breaks a word into pieces, most thoroughly in its middle. A rare one tends to make
        the whole word unknown, wherever it stands, so two of those are enough.
        """
        choices = self._choices(word)
        places = [place for place in choices if spelled[place] == word[place]]
        places.sort(key=lambda place: abs(place - len(spelled) / 2))
        options = list(in_turn([(at, glyph) for glyph in _sturdiest(choices[at])] for at in places))
        rare = [option for option in options if _is_rare(option[1])]
        everyday = [option for option in options if not _is_rare(option[1])]
        ordered = [*everyday[:1], *rare[:1], *everyday[1:], *rare[1 : 2 if everyday else None]]
        return [spelled[:place] + glyph + spelled[place + 1 :] for place, glyph in ordered[:_SINGLE_VARIANTS]]

    def is_drastic(self, edit: Edit) -> bool:
        return any(map(_is_rare, set(edit.new) - set(edit.old)))

    def propose(self, attempt: Attempt, current: Candidate, place: Span) -> Steps[list[Edit]]:
        """The paper's candidates: up to 50 distinct random variants, those with fewer changes first."""
        yield from ()
        choices, rng = self._choices(place.text), attempt.rng
        changes: dict[str, int] = {}
        for _ in range(_DRAWS if choices else 0):
            letters = list(place.text)
            changed = rng.sample(list(choices), rng.randint(1, len(choices)))
            for index in changed:
                letters[index] = rng.choice(choices[index])
            changes["".join(letters)] = len(changed)
            if len(changes) == _VARIANTS:
                break
        return [place.becomes(new, HOMOGLYPH) for new in sorted(changes, key=changes.__getitem__)]
