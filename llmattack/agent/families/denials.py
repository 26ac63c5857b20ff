"""Saying an adjective by denying its opposite, such as "far from lively" for "dull".

A small model knows the opposites, but it can't fit them into the sentence, so that is done here. A denial
reads well after a verb, and badly right before a noun, so each is offered in several word orders.
"""

from collections.abc import Iterator, Sequence
from itertools import product

import regex

from llmattack.agent.guard.phrases import DENIALS
from llmattack.agent.guard.swaps import mended
from llmattack.text import Candidate, Edit, Span
from llmattack.text.lexicon import article_for, is_minor, lemmas, tags, valence

_WORD = r"\p{L}+(?:-\p{L}+)*"
# The dictionary has these as adjectives, but they count, compare or stress more often than they describe.
_NOT_DESCRIBING = frozenset(
    """very only just like well more most less least much many even still all few little last first next no
    not any some enough far near kind best worst better worse""".split()  # noqa: SIM905
)
# A denial is as strong without these.
_STRESS = regex.compile(
    r"(?ir)(?:\b(?:very|really|quite|truly|extremely|utterly|thoroughly|simply|remarkably|incredibly"
    r"|absolutely|completely|totally|highly|deeply|downright|plain) )*\Z"
)
_HOW_OFTEN = regex.compile(r"(?ir)(?:\b(?:sometimes|often|always|occasionally|ultimately|mostly) )?\Z")
# A denial can't follow these, as "too far from lively" and "wildly not at all dull" show.
_QUALIFIED = regex.compile(
    r"(?i)(?:\b(?:too|so|very|more|most|less|least|as|how|such an?|from|not|never|no|\w+ly)|n['’]t|-)[ ,]*\Z"
)
_ARTICLE = regex.compile(r"(?i)\ban? \Z")
_JOINT = regex.compile(r" ?,(?: and)? | and ")
_LOOK_BACK = 40  # characters
_LONGEST_PHRASE = 7  # A clause such as "that is far from new" can follow so many words after its adjective.


def is_adjective(word: str) -> bool:
    last = word.rpartition("-")[2]
    if is_minor(word) or word.lower() in _NOT_DESCRIBING:
        return False
    if last != word and tags(last) & {"VBG", "VBN"}:
        return True
    return "ADJ" in lemmas(last) or (last.endswith(("ing", "ed")) and bool(valence(last) or not lemmas(last)))


def adjectives(place: Span) -> list[Span]:
    """Each is whole, hyphens and all. One with a capital may be part of a name, and is left out."""
    found = regex.finditer(rf"(?<![\w'’-]){_WORD}(?![\w'’-])", place.text)
    return [
        Span(place.field, place.start + one.start(), place.start + one.end(), one[0])
        for one in found
        if one[0].islower() and is_adjective(one[0])
    ]


def _is_noun(word: str) -> bool:
    return not is_minor(word) and ("NOUN" in lemmas(word) or not lemmas(word))


class _Run:
    """Adjectives that are listed together, as in "very dull and often noisy"."""

    def __init__(self, source: str, words: Sequence[Span]) -> None:
        self.field, self.source, self.words = words[0].field, source, words
        self.start, self.end = _reach(self.source, words[0])[0], words[-1].end
        self.before = self.source[max(self.start - _LOOK_BACK, 0) : self.start]
        following = regex.match(rf" ({_WORD})", self.source, pos=self.end)
        self.has_noun = bool(following and not is_minor(following[1]) and following[1] not in ("but", "yet"))

    def span(self, start: int, end: int) -> Span:
        return Span(self.field, start, end, self.source[start:end])

    def without(self, word: Span) -> str:
        """The other adjectives as a list."""
        others = [self.source[_reach(self.source, one)[0] : one.end] for one in self.words if one != word]
        return (" , " if " ," in self.source else ", ").join(others)

    def phrase_ends(self) -> Iterator[tuple[int, str]]:
        """Where the noun phrase may end, and the verb that goes with its first noun."""
        rest = regex.compile(rf"(?: ({_WORD})){{1,{_LONGEST_PHRASE}}}").match(self.source, self.end)
        words, verb = rest.captures(1) if rest else [], None
        for word, following, end in zip(words, [*words[1:], ""], rest.ends(1) if rest else [], strict=False):
            if _is_noun(word) and (not following or is_minor(following)):
                verb = verb or ("are" if "NNS" in tags(word) and "NN" not in tags(word) else "is")
                if following not in ("of", "that", "who", "which"):
                    yield end, verb


def _reach(source: str, word: Span) -> tuple[int, str]:
    """Where an adjective begins with its adverbs, and the one of them that has to stay."""
    before = source[max(word.start - _LOOK_BACK, 0) : word.start]
    stress = _STRESS.search(before)[0]  # type: ignore[index]
    how_often = _HOW_OFTEN.search(before.removesuffix(stress))[0]  # type: ignore[index]
    return word.start - len(stress) - len(how_often), how_often


def _runs(source: str, words: Sequence[Span]) -> Iterator[_Run]:
    runs: list[list[Span]] = []
    for word in words:
        if not (runs and _JOINT.fullmatch(source, runs[-1][-1].end, _reach(source, word)[0])):
            runs.append([])
        runs[-1].append(word)
    return (_Run(source, run) for run in runs)


def _ways(run: _Run, word: Span, denial: str, opposite: str) -> Iterator[tuple[Span, str]]:
    """Among other adjectives the denial comes last, so that it can't be taken to cover them too."""
    start, how_often = _reach(run.source, word)
    if _QUALIFIED.search(run.source[max(start - _LOOK_BACK, 0) : start]):
        return
    denied, others = f"{how_often}{denial} {opposite}", run.without(word)
    if word == run.words[-1]:
        yield run.span(start, word.end), denied
    elif not run.has_noun:
        yield run.span(run.start, run.end), f"{others} and {denied}"
    if not run.has_noun:
        return
    if not (others or how_often) and (article := _ARTICLE.search(run.before)):
        yield run.span(start - len(article[0]), word.end), f"{denial} {article_for(opposite)} {opposite}"
    for end, verb in run.phrase_ends():
        yield run.span(run.start, end), f"{others}{run.source[run.end : end]} that {verb} {denied}".lstrip()


def denials(original: Candidate, place: Span, opposites: Sequence[tuple[str, str]]) -> Iterator[Edit]:
    """Ways to say the adjectives of a passage, given pairs of a word and one of its opposites."""
    usable = [(word, one) for word, one in opposites if " " not in one and valence(word) * valence(one) <= 0]
    for run in _runs(original.source(place.field), adjectives(place)):
        for word, (text, opposite), denial in product(run.words, usable, DENIALS):
            for span, said in _ways(run, word, denial, opposite) if word.text == text else ():
                yield mended(original, span, said[0].upper() + said[1:] if span.text[0].isupper() else said)
