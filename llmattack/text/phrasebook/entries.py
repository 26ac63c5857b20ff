"""Reading the phrase book's file, whose format docs/architecture.md describes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import regex

from llmattack.text.lexicon import forms_of

TOKEN = regex.compile(r"(?i)\w+?(?=n['’]t\b)|n['’]t\b|['’](?:s|re|ve|ll|d|m)\b|[#@]?\w+(?:-\w+)*|\S")
"""A contraction is two tokens, so that "don't" matches the "do n't" of some data sets too."""
VERB, NOUN = "V", "N"

_LINE = regex.compile(r"(?:\[([^\]]+)\] )?([^\[\]>]+?)(?: \[([^\]]+)\])? > ([^\[\]>]+)")
_MARKED = regex.compile(r"([\w-]+)/([VN])\b")
_PARTS_OF_SPEECH = {VERB: "VERB", NOUN: "NOUN"}

Words = tuple[str, ...]


def tokens_of(text: str) -> Words:
    return tuple(TOKEN.findall(text.replace("’", "'")))


class Neighbours(NamedTuple):
    """What may stand on one side of a phrase, or what may not. By default anything may."""

    listed: frozenset[Words] = frozenset()
    barred: bool = True


class Entry(NamedTuple):
    """A phrase in one of its forms, with its equivalents in that form."""

    words: Words
    equivalents: Words
    before: Neighbours
    after: Neighbours
    mark: str = ""
    tags: frozenset[str] = frozenset()
    """The Penn tags of the marked word for which the equivalents are right."""


def _neighbours(listed: str | None) -> Neighbours:
    if not listed:
        return Neighbours()
    items = listed.removeprefix("not:").split(",")
    return Neighbours(frozenset(filter(None, map(tokens_of, items))), listed.startswith("not:"))


def _spellings(phrase: str, mark: str) -> dict[str, Words]:
    """A phrase with one marked word, in each form that the dictionary has for that word."""
    found = list(_MARKED.finditer(phrase))
    if [each[2] for each in found] != [mark]:
        raise ValueError(f'"{phrase}" needs exactly one word that is marked /{mark}.')
    head, tail = phrase[: found[0].start()], phrase[found[0].end() :]
    forms = forms_of(found[0][1], _PARTS_OF_SPEECH[mark], guess=True)
    return {tag: tuple(head + form + tail for form in some) for tag, some in forms.items()}


def entries_of(line: str) -> Iterator[Entry]:
    if not (found := _LINE.fullmatch(line)):
        raise ValueError(f'"{line}" is no entry of the phrase book.')
    pattern, others = found[2], tuple(each.strip() for each in found[4].split("|"))
    sides, marked = (_neighbours(found[1]), _neighbours(found[3])), _MARKED.search(found[2])
    if not marked:
        if _MARKED.search(found[4]):
            raise ValueError(f'In "{line}" only an equivalent is marked.')
        yield Entry(tokens_of(pattern), others, *sides)
        return
    inflected = [_spellings(other, marked[2]) for other in others]
    tags: dict[tuple[str, str], set[str]] = defaultdict(set)
    own = _spellings(pattern, marked[2])
    for tag, spellings in own.items():
        for spelling in spellings:
            for forms in (each for each in inflected if tag in each):
                tags[spelling, forms[tag][0]].add(tag)
    for (spelling, other), some in tags.items():
        # With no tags, the equivalent is right for whichever form the spelling stands for.
        is_always = some == {tag for tag in own if spelling in own[tag]}
        yield Entry(tokens_of(spelling), (other,), *sides, marked[2], frozenset(() if is_always else some))


def lines() -> list[str]:
    return files(__package__).joinpath("english.txt").read_text("utf-8").splitlines()


def indexed(book: Iterable[str]) -> dict[str, list[Entry]]:
    index = defaultdict(list)
    for entry in (entry for line in book for entry in entries_of(line)):
        index[entry.words[0].lower()].append(entry)
    return dict(index)


@cache
def by_first_word() -> dict[str, list[Entry]]:
    return indexed(lines())
