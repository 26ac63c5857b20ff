"""Cutting texts into the passages that an LLM rewords one at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import regex

from llmattack.text import FIELDS, Span, Texts, sentence_spans

_TORN = regex.compile(r"(?<=\w\.)\w")


class Cutting(NamedTuple):
    joined: int
    """Neighbouring sentences are one passage while they have up to so many characters together."""
    longest: int
    """A sentence with more characters than this is cut at a space."""

    def passages(self, texts: Texts) -> list[Span]:
        return [one for name, text in zip(FIELDS, texts, strict=False) for one in self._of(name, text)]

    def _of(self, name: str, text: str) -> Iterator[Span]:
        runs: list[tuple[int, int]] = []
        for start, end in sentence_spans(text):
            while end - start > self.longest:
                cut = max(text.rfind(" ", start, start + self.longest // 2), start + self.longest // 4)
                runs.append((start, cut))
                start = cut
            # A full stop inside a word, as in a link, ends no sentence.
            is_torn = _TORN.match(text, start) and end - runs[-1][0] <= 2 * self.longest
            if runs and (is_torn or end - runs[-1][0] <= self.joined):
                start = runs.pop()[0]
            runs.append((start, end))
        for start, end in runs:
            core = text[start:end].strip()
            yield Span(name, (first := text.index(core, start)), first + len(core), core)
