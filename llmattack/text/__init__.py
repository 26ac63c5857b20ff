"""Examples, words, sentences and edits.

A candidate is the original plus span edits. A text is split into words once and never joined
again, so nothing outside an edit can change.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, pairwise, zip_longest
from typing import NamedTuple, TypeVar

import regex
import sentencex
from rapidfuzz.distance import Levenshtein

from llmattack.text.columns import InRow, in_row
from llmattack.text.links import LINKS_AND_MARKUP

Texts = tuple[str, ...]
"""What a victim reads: one text, or the two of a pair."""

Label = int | str
"""A class index, or the label itself where the victim has no list of classes."""

ItemT = TypeVar("ItemT")

FIELDS = ("text", "text_pair")
SYNONYM, REWRITE, ASIDE, HOMOGLYPH, PROBE = "synonym", "rewrite", "aside", "homoglyph", "probe"
PADDING = "padding"

_BOUNDARY = regex.compile(r"\b", regex.WORD | regex.V1)  # Unicode's word boundaries (UAX 29)
_GRAPHEME = regex.compile(r"\X")
UNSPACED = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}[\p{L}&&\p{Line_Break=Complex_Context}]]", regex.V1
)
"""A letter of a script that puts no spaces between its words."""
_WORDLIKE = regex.compile(r"[\p{L}\p{N}]")
_KEYCAP = "\u20e3"  # turns the digit before it into an emoji
_CONTEXT_CHARS = 250  # more than most sentences have, and a bound on what a model reads


@dataclass(frozen=True, slots=True)
class Example:
    """A row of the data. Its id is its position there, from 0."""

    id: int
    texts: Texts
    label: Label | None = None


class Edit(NamedTuple):
    """The replacement of one span, with offsets into the original."""

    field: str
    start: int
    end: int
    old: str
    new: str
    kind: str

    def overlaps(self, other: "Edit | Span") -> bool:
        """An insertion overlaps what it lies inside, and another at the same place."""
        crosses = self.start < other.end and other.start < self.end
        return (crosses or self.end == other.end == self.start == other.start) and self.field == other.field


class Span(NamedTuple):
    """A place in the original: mostly a word, but it may be longer, or empty."""

    field: str
    start: int
    end: int
    text: str

    def holds(self, other: "Span | Edit") -> bool:
        """An insertion at a single word's edge is beside it."""
        inside = self.field == other.field and self.start <= other.start and other.end <= self.end
        return inside and (other.start < other.end or self[:3] == other[:3] or " " in self.text)

    def becomes(self, new: str, kind: str) -> Edit:
        return Edit(self.field, self.start, self.end, self.text, new, kind)


class Context(NamedTuple):
    """A word with the rest of its sentence."""

    before: str
    word: str
    after: str

    @property
    def sentence(self) -> str:
        return self.before + self.word + self.after


class Candidate(NamedTuple):
    """The original texts and edits to them, which are in order and don't overlap."""

    original: Texts
    edits: tuple[Edit, ...] = ()

    @property
    def texts(self) -> Texts:
        """Spelled out on each call: a search holds hundreds of candidates of a text that may be long."""
        if len(self.original) == 1:
            texts: Texts = (self.passage(FIELDS[0], 0, len(self.original[0])),)
        else:
            texts = tuple(self.passage(field, 0, len(self.source(field))) for field in FIELDS)
        return in_row(texts, self.original.columns) if isinstance(self.original, InRow) else texts

    @property
    def is_real(self) -> bool:
        """A probe only hides a word, so a candidate with one is no attack."""
        return PROBE not in [edit.kind for edit in self.edits]

    @property
    def char_edits(self) -> int:
        hint = len(self.edits)  # with one, the time follows the distance and not the length squared
        return sum(
            Levenshtein.distance(old, new, score_hint=hint)
            for old, new in zip(self.original, self.texts, strict=True)
        )

    def source(self, field: str) -> str:
        return self.original[FIELDS.index(field)]

    def passage(self, field: str, start: int, end: int) -> str:
        """A span of the original, with the edits that lie inside it applied."""
        source, parts = self.source(field), list[str]()
        for own, first, last, _, new, _ in self.edits:
            if own == field and start <= first and last <= end:
                parts += source[start:first], new
                start = last
        return "".join(parts) + source[start:end]

    def plus(self, *edits: Edit) -> "Candidate":
        """Add edits. Each takes the place of the present ones that it overlaps."""
        if len(edits) == 1 and not self.edit_at(edits[0]):  # the usual case
            place = bisect_left(self.edits, edits[0])
            return Candidate(self.original, (*self.edits[:place], *edits, *self.edits[place:]))
        added = Candidate(self.original, tuple(sorted(edits)))
        kept = [old for old in self.edits if not added.edit_at(old)]
        return Candidate(self.original, tuple(sorted([*kept, *added.edits])))

    def without(self, spans: Iterable[Span]) -> "Candidate":
        return self.plus(*(span.becomes("", PROBE) for span in spans))

    def minus(self, *edits: Edit) -> "Candidate":
        gone = set(edits)
        return Candidate(self.original, tuple(edit for edit in self.edits if edit not in gone))

    def edit_at(self, span: Span | Edit) -> Edit | None:
        """The last edit that overlaps a span."""
        place = bisect_left(self.edits, (span.field, span.end))
        for edit in reversed(self.edits[place and place - 1 : place + 1]):
            if edit.overlaps(span):
                return edit
        return None

    def context(self, word: Span) -> Context:
        """The original word in its sentence, as the other edits leave it."""
        start, end = window(self.source(word.field), word.start, word.end)
        before, after = self.passage(word.field, start, word.start), self.passage(word.field, word.end, end)
        return Context(before.lstrip(), word.text, after.rstrip())


def words_in(text: str, field: str = FIELDS[0]) -> Iterator[Span]:
    """In a script without spaces, each character with its marks is a word."""
    cuts = [match.start() for match in _BOUNDARY.finditer(text)]
    if not text.isascii():
        cuts = sorted({0, *(found.end() for found in _GRAPHEME.finditer(text))}.intersection(cuts))
    for start, end in pairwise(cuts):
        piece = text[start:end]
        if _WORDLIKE.search(piece) and _KEYCAP not in piece:
            yield Span(field, start, end, piece)


def graphemes(word: str) -> list[str]:
    return list(word) if word.isascii() else _GRAPHEME.findall(word)


def words_of(texts: Iterable[str]) -> list[Span]:
    return [word for field, text in zip(FIELDS, texts, strict=False) for word in words_in(text, field)]


def encodable(text: str) -> str:
    """The text with a "?" for each lone surrogate, which JSON can hold and tokenizers refuse."""
    return text.encode(errors="replace").decode()


@lru_cache(maxsize=256)
def _sentence_starts(text: str) -> list[int]:
    starts = {found["start_index"] for found in sentencex.get_sentence_boundaries("en", encodable(text))}
    for link in LINKS_AND_MARKUP.finditer(text) if len(starts) > 1 else ():
        starts.difference_update(range(link.start() + 1, link.end()))
    return sorted(starts | {0, len(text)})


def sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    return pairwise(_sentence_starts(text))


def sentences_in(text: str) -> list[str]:
    pieces = (text[start:end].strip() for start, end in sentence_spans(text))
    return [piece for piece in pieces if piece]


def sentence_at(text: str, start: int, end: int) -> tuple[int, int]:
    """The span of the sentence that holds a span."""
    starts = _sentence_starts(text)
    start = min(start, len(text) - 1)  # an empty span goes with what follows it, if anything does
    return starts[bisect_right(starts, start) - 1], starts[bisect_right(starts, max(start, end - 1))]


def window(text: str, start: int, end: int) -> tuple[int, int]:
    """The span of the sentence that holds a span, cut at a space where it goes on for too long."""
    first, last = sentence_at(text, start, end)
    if start - first > _CONTEXT_CHARS:
        first = text.find(" ", start - _CONTEXT_CHARS, start) + 1 or start
    if last - end > _CONTEXT_CHARS:
        last = max(text.rfind(" ", end, end + _CONTEXT_CHARS), end)
    return first, last


def chunks(items: Sequence[ItemT], size: int) -> list[Sequence[ItemT]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def in_turn(groups: Iterable[Iterable[ItemT]]) -> Iterator[ItemT]:
    """Each group's first item, then each one's second, and so on."""
    return (item for item in chain.from_iterable(zip_longest(*groups)) if item is not None)


def same_class(one: Label | None, other: Label | None) -> bool:
    """Classes match in any letter case. None means no class, so it is not the class named "none"."""
    if one is None or other is None:
        return False
    return one == other or str(one).casefold() == str(other).casefold()


def match_case(word: str, substitute: str) -> str:
    """Write the substitute in lower case, Capitalised or in CAPITALS, as the word is."""
    if word.isupper() and len(word) > 1:
        return substitute.upper()
    return substitute.capitalize() if word[:1].isupper() else substitute.lower()


def shown_parts(texts: Texts, edits: Sequence[Edit]) -> Iterator[list[str | Edit]]:
    """Each text as its untouched stretches, with its edits between them."""
    for field, text in zip(FIELDS, texts, strict=False):
        own = [edit for edit in edits if edit.field == field]
        gaps = zip([0, *(edit.end for edit in own)], [*(edit.start for edit in own), None], strict=True)
        groups: list[Sequence[str | Edit]] = [[text[start:end] for start, end in gaps], own]
        yield list(in_turn(groups))


def unusual_characters(edit: Edit) -> dict[int, str]:
    """What an edit brings in that may not be seen, by its place in `new`: look-alikes and non-ASCII."""
    brought = (step.dest_pos for step in Levenshtein.editops(edit.old, edit.new) if step.tag != "delete")
    # In other words, a letter such as "ü" is just that language's spelling.
    odd = (at for at in brought if not (edit.kind in (REWRITE, SYNONYM, PADDING) and edit.new[at].isalpha()))
    return {at: edit.new[at] for at in odd if edit.kind == HOMOGLYPH or not edit.new[at].isascii()}
