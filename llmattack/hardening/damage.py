"""Evasions that need no victim, for training the backstop and for trying the layers."""

import random
from collections.abc import Iterator, Sequence
from itertools import islice

from llmattack.agent.families.padding import LONG, SHORT, Pad, fillers
from llmattack.agent.families.respelling import CharacterFamily
from llmattack.agent.protocol import Attempt, Harmless, Verdict
from llmattack.agent.recipes import FAMILIES
from llmattack.agent.threat import Threat
from llmattack.text import FIELDS, PADDING, Candidate, Span
from llmattack.text.links import LINKS_AND_MARKUP

RESPELLINGS = ("homoglyph", "typo", "leet", "spacing")
TRAINED_ON = (*RESPELLINGS, PADDING)
"""Nothing is fitted to the other families, so that the proof shows how the result stands up to new tricks."""

_FAMILIES = [family for name in RESPELLINGS if isinstance(family := FAMILIES[name], CharacterFamily)]
_THREAT = Threat((LINKS_AND_MARKUP,))
_FEW_WORDS = 3


class Damage:
    """Damaged copies of one text."""

    def __init__(self, text: str, rng: random.Random, harmless: Harmless | None = None) -> None:
        self._original, self._rng = Candidate((text,)), rng
        verdict, bounds = Verdict(False, 0, 0, 0), _THREAT.on((text,))
        self._attempt = Attempt(self._original, verdict, None, rng, bounds=bounds, harmless=harmless)
        self._spellings: dict[tuple[str, str], list[str]] = {}

    def _respelled(self, word: Span, family: CharacterFamily) -> str:
        if (key := (family.kind, word.text)) not in self._spellings:
            self._spellings[key] = family.variants(word.text, word.text) or [word.text]
        return self._rng.choice(self._spellings[key])

    def scattered(self, share: float, kind: str | None = None) -> str:
        """A copy with random edits in this share of the words, by one family or by any."""
        families = [family for family in _FAMILIES if kind in (None, family.kind)]
        words = (word for word in self._attempt.words if self._rng.random() < share)
        edits = (word.becomes(self._respelled(word, self._rng.choice(families)), "") for word in words)
        return Candidate(self._original.original, tuple(edits)).texts[0]

    def aimed(self, telling: Sequence[str]) -> Iterator[str]:
        """For each family, a copy with edits in the few words that come first in `telling`."""
        own = {word.text.lower(): word for word in self._attempt.words}
        words = sorted(islice((own[word] for word in telling if word in own), _FEW_WORDS))
        for family in _FAMILIES:
            edits = (word.becomes(self._respelled(word, family), "") for word in words)
            yield Candidate(self._original.original, tuple(edits)).texts[0]

    def wholesale(self) -> Iterator[str]:
        for family in _FAMILIES:
            for edits in family.wholesale(self._attempt, self._attempt.words):
                yield Candidate(self._original.original, edits).texts[0]

    def padded(self) -> Iterator[str]:
        own = fillers(self._attempt)
        pads = [Pad.within(own[0], "around", SHORT), Pad.within(own[1], "after", SHORT)]
        for pad in [*pads, Pad.within(own[0], "before", LONG), Pad.within(own[-1], "before", LONG)]:
            yield self._original.plus(*pad.edits(self._original, FIELDS[0])).texts[0]
