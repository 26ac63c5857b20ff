"""A book of English phrases with their exact equivalents, and where in a text each of them fits."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import regex

from llmattack.text import Span
from llmattack.text.differences import letters
from llmattack.text.lexicon import is_minor, lemmas, tags
from llmattack.text.links import LINKS_AND_MARKUP
from llmattack.text.phrasebook.entries import NOUN, TOKEN, VERB, Entry, Neighbours, by_first_word


def _one_of(words: str) -> Callable[[str], bool]:
    return frozenset(words.split()).__contains__


_CLASSES: dict[str, Callable[[str], bool]] = {
    "START": lambda word: word in ("", *'.!?:;,("“-–—'),
    "END": lambda word: word in ("", *'.!?:;,)"”'),
    "NUMBER": lambda word: bool(regex.match(r"[\d\p{Sc}]", word)),
    "DET": _one_of("a an the this that these those my your his her its our their ur"),
    "BE": _one_of("am is are was were be been being 'm 're"),
    "HAVE": _one_of("have has had having 've"),
    "MODAL": _one_of("will would shall should can could may might must 'll"),
    "SUBJECT": _one_of("i you he she it we they u"),
    "OBJECT": _one_of("me you him her it us them u"),
    "PREP": _one_of(
        "of in on at to from by with for about as into over under through between among before after during"
        " against across around within without"
    ),
    "ING": lambda word: "VBG" in tags(word),
    "ADJ": lambda word: not is_minor(word) and "ADJ" in lemmas(word),
    "NOUN": lambda word: not is_minor(word) and "NOUN" in lemmas(word),
    "VERB": lambda word: word == "be" or "VB" in tags(word),
}
_BEFORE_NO_VERB = _one_of("a an the my your his its our their ur")
_BEFORE_NO_NOUN = _one_of("i he she we they will would shall should can could may might must")
_BEFORE_A_KEYWORD = _one_of("reply rply text txt send sms type with word keyword")
_QUOTED_TITLE = regex.compile(r"""(?:["“]|``)[^"“”`]{1,40}?(?:["”]|'')""")
_HEADLINE_SHARE = 0.8


class Equivalent(NamedTuple):
    span: Span
    said: str
    is_sure: bool
    """Whether it fits nearly wherever the phrase stands, and not just one of the phrase's senses."""


class _Passage:
    def __init__(self, place: Span) -> None:
        self.place, self.found = place, list(TOKEN.finditer(place.text))
        self.words = [each[0].replace("’", "'") for each in self.found]
        self.lowered = [word.lower() for word in self.words]
        self.fixed = [
            each.span()
            for finder in (LINKS_AND_MARKUP, _QUOTED_TITLE)
            for each in finder.finditer(place.text)
        ]
        long = [word for word in self.words if word.isalpha() and not is_minor(word)]
        self.is_headline = len(long) > 3 and sum(w[0].isupper() for w in long) > _HEADLINE_SHARE * len(long)

    def word(self, at: int) -> str:
        """Beyond the passage's ends it is empty."""
        return self.lowered[at] if 0 <= at < len(self.words) else ""

    def allows(self, side: Neighbours, edge: int, backwards: bool) -> bool:
        def stands(item: tuple[str, ...]) -> bool:
            return all(
                _CLASSES[wanted](self.word(at)) if wanted in _CLASSES else wanted.lower() == self.word(at)
                for at, wanted in enumerate(item, edge - len(item) * backwards)
            )

        return any(map(stands, side.listed)) != side.barred

    def has_form(self, entry: Entry, first: int) -> bool:
        """Whether the words before it let the phrase be the verb or the noun that the entry is about."""
        before = self.word(first - 1)
        if entry.mark == NOUN:
            return not (entry.tags or _BEFORE_NO_NOUN(before))
        if entry.mark != VERB:
            return True
        if _CLASSES["BE"](before) or _CLASSES["HAVE"](before):
            tag = "VBN"
        elif before == "to" or _CLASSES["MODAL"](before):
            tag = "VB"
        else:
            tag = "VBD" if _CLASSES["SUBJECT"](before) and "VB" not in tags(self.word(first)) else ""
        return not _BEFORE_NO_VERB(before) and (not entry.tags or tag in entry.tags)

    def is_fixed(self, entry: Entry, first: int, last: int) -> bool:
        """Whether it is part of a word, a link, a title or a name, or a keyword to send, such as STOP."""
        start, end, text = self.found[first].start(), self.found[last - 1].end(), self.place.text
        if self.word(last) == "n't" or text[end : end + 1].isalnum():
            return True
        if any(a < end and start < b for a, b in self.fixed):
            return True
        if not all(word == word.lower() for word in entry.words):
            return False
        own, around = self.words[first:last], [*self.words[max(first - 1, 0) : first], *self.words[last:][:1]]
        if own[0].isupper():
            is_sent = self.word(last) == "to" and self.word(last + 1).isdigit() and len(own[0]) > 3
            return is_sent or _BEFORE_A_KEYWORD(self.word(first - 1))
        is_beside_name = any(word.istitle() and not is_minor(word) for word in around)
        is_inner = not _CLASSES["START"](self.word(first - 1))
        return own[-1].istitle() and is_beside_name and is_inner and not self.is_headline

    def cased(self, entry: Entry, first: int, old: str, said: str) -> str:
        if self.place.text.islower():
            return said.lower()
        is_exact, opens = entry.words[0] != entry.words[0].lower(), self.word(first - 1) in ("", *".!?")
        if old.isupper() and len(old) > 2 and not is_exact and not regex.search(r"\d", old):
            return said.upper()
        if self.is_headline and old[0].isupper():
            said = " ".join(w if is_minor(w) else w[0].upper() + w[1:] for w in said.split())
        is_name = self.place.text[:1].isupper() and old.isupper()
        if old[0].isupper() and (opens or not (is_exact or is_name)):
            return said[0].upper() + said[1:]
        return said

    def equivalents(self, entry: Entry, first: int) -> Iterator[Equivalent]:
        last = first + len(entry.words)
        if not (
            entry.words in (tuple(self.words[first:last]), tuple(self.lowered[first:last]))
            and self.allows(entry.before, first, backwards=True)
            and self.allows(entry.after, last, backwards=False)
            and self.has_form(entry, first)
            and not self.is_fixed(entry, first, last)
        ):
            return
        start, end, place = self.found[first].start(), self.found[last - 1].end(), self.place
        span = Span(place.field, place.start + start, place.start + end, place.text[start:end])
        gap = " " * place.text[start - 1 : start].isalnum()  # "we'll" becomes "we will"
        for said in entry.equivalents:
            new = self.cased(entry, first, span.text, said.removeprefix("?"))
            if letters(new) != letters(span.text):  # Other case or spacing is no rewording.
                yield Equivalent(span, gap * new[0].isalnum() + new, is_sure=said[0] != "?")


def equivalents(place: Span) -> list[Equivalent]:
    """What the book has for the phrases of a passage, in the order of the text."""
    passage, index = _Passage(place), by_first_word()
    found = (
        each
        for first, word in enumerate(passage.lowered)
        for entry in index.get(word, ())
        for each in passage.equivalents(entry, first)
    )
    return list(dict.fromkeys(found))
