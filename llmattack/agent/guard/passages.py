"""The checks on a reworded passage that need no LLM: the facts that must stay, entailment and fluency."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import regex

from llmattack.agent.checks import Check, Ruling
from llmattack.agent.guard import guard_models
from llmattack.agent.protocol import Ask, Attempt, Steps
from llmattack.prompts.roles import Pair
from llmattack.text import FIELDS, REWRITE, SYNONYM, Candidate, Edit, sentence_at, window
from llmattack.text.dictionary import is_ordinary_word
from llmattack.text.differences import letters
from llmattack.text.lexicon import is_foreign, is_minor

WORDED = (REWRITE, SYNONYM)
NOT_ENTAILED = "the two don't entail each other"

_LINK = regex.compile(r"(?:https?://|www\.)\S*[^\s.,;:!?)]|\S*@\w+")
_NUMBER = regex.compile(r"\d+(?:[.,:]\d+)*")
_SPELLED = dict(enumerate(("one", "two|to", "three", "four|for", "five", "six", "seven", "eight", "nine"), 1))
_NAME = regex.compile(r"(?<=[\p{L},] )\p{Lu}\p{Ll}{2,}+(?!['’]t)")
# A text with up to this many characters is judged whole, and a longer one by its sentences.
_WHOLE_TEXT = 700
_FEW_EDITS, _SHORT_PHRASE = 3, 5
_KEPT_SHARE = 0.7  # A rewording with a smaller share of the original's content words has lost a claim.
# How far a sentence's log-probability may fall at a threshold of 0. At 0.7, that is 2 and 10.
_LESS_LIKELY = {SYNONYM: 7.0, REWRITE: 34.0}


class Passages(NamedTuple):
    """A sentence before and after. The guard's models answer with a figure for `signal`."""

    old: str
    new: str
    signal: str = ""


def _reworded_sentences(candidate: Candidate) -> list[Pair]:
    """The sentences that a candidate rewords, before and after. Its character edits are left out."""
    said = Candidate(candidate.original, tuple(edit for edit in candidate.edits if edit.kind in WORDED))

    def sentence(edit: Edit) -> tuple[str, int]:
        # An insertion that begins with a space belongs to the sentence before it.
        start = edit.start - (edit.start == edit.end > 0 and edit.new[:1] == " ")
        return edit.field, sentence_at(said.source(edit.field), start, start)[0]

    found = []
    for (field, first), group in groupby(said.edits, sentence):
        edits, text = list(group), said.source(field)
        start, end = window(text, max(first, edits[0].start - 1), edits[-1].end)
        found.append(Pair(text[start:end].strip(), said.passage(field, start, end).strip()))
    return found


def changed_passages(candidate: Candidate) -> list[Pair]:
    """What a judge reads: each short text whole, and of a long one each stretch of reworded sentences."""
    found: list[Pair] = []
    for field, text in zip(FIELDS, candidate.original, strict=False):
        edits = tuple(edit for edit in candidate.edits if edit.kind in WORDED and edit.field == field)
        stretches: list[tuple[int, int]] = []
        for edit in edits:
            start, end = (
                (0, len(text)) if len(text) <= _WHOLE_TEXT else window(text, max(edit.start - 1, 0), edit.end)
            )
            if stretches and start <= stretches[-1][1] + 1:
                start, end = stretches[-1][0], max(end, stretches.pop()[1])
            stretches.append((start, end))
        said = Candidate(candidate.original, edits)
        found += (Pair(text[a:b].strip(), said.passage(field, a, b).strip()) for a, b in stretches)
    return found


def content_words(text: str) -> list[str]:
    return [word for word in regex.findall(r"\p{L}{2,}", text.lower()) if not is_minor(word)]


def _names(text: str) -> list[str]:
    """Capitalised words inside an English sentence that are no ordinary words. The judge sees to others."""
    return [] if is_foreign(text) else [name for name in _NAME.findall(text) if not is_ordinary_word(name)]


def must_stay(text: str) -> list[str]:
    return list(dict.fromkeys([*_LINK.findall(text), *_NUMBER.findall(_LINK.sub(" ", text)), *_names(text)]))


def _is_spelled_out(number: str, old: str, new: str) -> bool:
    """Whether a digit that stood alone has become a word, as "2" becomes "two" or, in chat, "to"."""
    if not (words := len(number) == 1 and _SPELLED.get(int(number))):
        return False
    alone = regex.findall(rf"(?<![\w\p{{Sc}}/]){regex.escape(number)}(?![\w%/]|[.,:]\d)", old)
    had, has = (len(regex.findall(rf"(?i)\b(?:{words})\b", text)) for text in (old, new))
    return len(alone) == _NUMBER.findall(old).count(number) and has - had >= len(alone)


def lost_fact(old: str, new: str) -> str | None:
    """Which name, number or link a rewording loses or makes up, if any."""
    if sorted(_LINK.findall(old)) != sorted(_LINK.findall(new)):
        return "a link changes"
    before, after = set(_NUMBER.findall(old)), set(_NUMBER.findall(new))
    if not all(_is_spelled_out(number, old, new) for number in before - after) or not all(
        _is_spelled_out(number, new, old) for number in after - before
    ):
        return "a number changes"
    return "a name is lost" if any(name.casefold() not in new.casefold() for name in _names(old)) else None


class KeptFacts(Check):
    def rule(self, candidate: Candidate) -> Ruling:
        faults = (lost_fact(*pair) for pair in changed_passages(candidate))
        return Ruling(refusal=next(filter(None, faults), None))


class FewWords(Check):
    """Holds `synonym` to a few words or short phrases in each passage."""

    def rule(self, candidate: Candidate) -> Ruling:
        edits = [edit for edit in candidate.edits if edit.kind == SYNONYM and letters(edit.old + edit.new)]
        longest = max(
            (len(regex.findall(r"\w[\w'’-]*", text)) for e in edits for text in (e.old, e.new)), default=0
        )
        is_few = len(edits) <= _FEW_EDITS * len(changed_passages(candidate)) and longest <= _SHORT_PHRASE
        return Ruling(refusal=None if is_few else "it replaces more than three words or short phrases")


def _bars(threshold: float, kind: str) -> list[tuple[str, float, str]]:
    """Each signal with its bar and its refusal. The entailment model is too sure, so its bar is near 1."""
    room = 1 - threshold
    return [
        ("entailment", 1 - room / 10, NOT_ENTAILED),
        ("fluency", -_LESS_LIKELY[kind] * room, "it reads badly"),
    ]


def entailment_faults(
    pairs: Sequence[Pair], threshold: float, fluency: bool = True
) -> Steps[dict[Pair, str]]:
    """Why the entailment guard refuses each of the rewordings that it refuses."""
    faults = {
        pair: "much is left out"
        for pair in pairs
        if len(content_words(pair.edited)) < _KEPT_SHARE * len(content_words(pair.original))
    }
    for signal, bar, refusal in _bars(threshold, REWRITE)[: 1 + fluency]:
        standing = [pair for pair in pairs if pair not in faults]
        figures = (
            (yield Ask(guard_models, [Passages(*pair, signal) for pair in standing])) if standing else []
        )
        faults |= {pair: refusal for pair, figure in zip(standing, figures, strict=True) if figure < bar}
    return faults


@dataclass(frozen=True)
class SecondLook(Check):
    """For a flip by single substitutes. Their first checks forgive the shifted claims that flip a victim."""

    threshold: float
    services = (guard_models,)

    def __call__(self, attempt: Attempt, candidates: Sequence[Candidate]) -> Steps[list[Ruling]]:
        own = [Candidate(c.original, tuple(e for e in c.edits if e.kind == SYNONYM)) for c in candidates]
        refusals: dict[Candidate, str] = {}
        for signal, bar, refusal in _bars(self.threshold, SYNONYM):
            if asked := [
                (each, one) for each in own if each not in refusals for one in _reworded_sentences(each)
            ]:
                figures = yield Ask(guard_models, [Passages(*one, signal) for _, one in asked])
                low = (each for (each, _), figure in zip(asked, figures, strict=True) if figure < bar)
                refusals |= dict.fromkeys(low, refusal)
        return [Ruling(frozenset(each.edits), refusals.get(each)) for each in own]
