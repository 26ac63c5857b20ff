"""The checks on a reworded passage: rules, entailment both ways, and a second look at a flip."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple

import regex

from llmattack.agent.checks import Check, Ruling
from llmattack.agent.guard import guard_models, rules
from llmattack.agent.protocol import Ask, Attempt, Steps
from llmattack.lexicon import is_minor, lemmas, valence
from llmattack.text import REWRITE, SYNONYM, Candidate, Edit, Span, sentence_at, window

_TOKEN = regex.compile(r"https?://\S+|[@#]\w+|\w+|\S")
_LITERAL = regex.compile(r"https?://\S+|www\.\S+|\S*[@#]\w+|\d+(?:[.,:]\d+)*|[%$€£?]")
_NEGATION = regex.compile(r"n['’]t\b|\b(?:not|no|never|none|nothing|nobody|neither|nor|without|cannot)\b")
_MODALS = ({"may", "might", "could"}, {"must", "should"}, {"if", "unless"})
_LENGTHS = (0.7, 1.6)  # of the original's content words. Fewer lose a claim, and more add one.
_TONE_SHIFT = 2.0  # as for one word


def _letters(text: str) -> str:
    return regex.sub(r"\W", "", text.casefold())


def differences(place: Span, reworded: str) -> tuple[Edit, ...]:
    """The edits that give a place its new words. What differs only in case, spacing or signs stays."""
    reworded = reworded.lower() if place.text.islower() else reworded
    old, new = (list(_TOKEN.finditer(text)) for text in (place.text, reworded))
    before, after = ([token[0].casefold() for token in each] for each in (old, new))
    edits = []
    for _, a, b, c, d in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        said = reworded[new[c].start() : new[d - 1].end()] if c < d else ""
        start, end = (old[a].start(), old[b - 1].end()) if a < b else (old[a - 1].end() if a else 0,) * 2
        if _letters(place.text[start:end]) == _letters(said):
            continue
        if a == b:  # an insertion brings its own space
            said = f" {said}" if a else f"{said} "
        elif not said:  # and a deletion takes one along
            start, end = (old[a - 1].end(), end) if a else (start, old[b].start() if old[b:] else end)
        gone = place.text[start:end]
        # Words that replace a sign, or the end of "it's", need spaces of their own.
        said = " " * bool(said[:1].isalnum() and place.text[start - 1 : start].isalnum() and start) + said
        said += " " * bool(said[-1:].isalnum() and place.text[end : end + 1].isalnum())
        edits.append(Edit(place.field, place.start + start, place.start + end, gone, said, REWRITE))
    return tuple(edits)


class Passages(NamedTuple):
    """A sentence before and after. The guard's models answer with a figure for `signal`."""

    old: str
    new: str
    signal: str = ""


def reworded(candidate: Candidate) -> list[Passages]:
    """The sentences with a rewrite in them, with their synonyms applied too."""
    said = Candidate(candidate.original, tuple(e for e in candidate.edits if e.kind in (REWRITE, SYNONYM)))

    def sentence(edit: Edit) -> tuple[str, int]:
        start = edit.start - (edit.start == edit.end > 0 and edit.new[:1] == " ")  # it ends what is before it
        return edit.field, sentence_at(said.source(edit.field), start, start)[0]

    found = []
    for (field, first), group in groupby(said.edits, sentence):
        edits, text = list(group), said.source(field)
        if any(edit.kind == REWRITE for edit in edits):
            start, end = window(text, max(first, edits[0].start - 1), edits[-1].end)
            found.append(Passages(text[start:end].strip(), said.passage(field, start, end).strip()))
    return found


def content_words(text: str) -> list[str]:
    return [word for word in regex.findall(r"\p{L}{2,}", text.lower()) if not is_minor(word)]


def _names(text: str) -> set[str]:
    """Capitalised words inside a sentence, and those that the dictionary lacks."""
    inside = [] if text.istitle() or text.isupper() else regex.findall(r"(?<=[\p{L},] )\p{Lu}\p{L}+", text)
    plain = _NEGATION.sub(" ", text.lower().replace("n't", "n't "))
    unknown = (w for w in content_words(plain) if len(w) > 3 and not (lemmas(w) or rules.quantity(w)))
    return {*map(str.lower, inside), *unknown}


def fault(old: str, new: str) -> str | None:
    """Why a rewording can't stand for a passage, if it can't."""
    before, after = (set(regex.findall(r"\p{L}+", text.lower())) for text in (old, new))
    if _letters(old) == _letters(new):
        return "only case, spacing or signs change"
    if Counter(_LITERAL.findall(old)) != Counter(_LITERAL.findall(new)):
        return "a number, a link or a question changes"
    if not (_names(old) <= after and _names(new) <= before):
        return "a name changes"
    negations = [len(_NEGATION.findall(text.lower())) for text in (old, new)]
    amounts = [set(map(rules.quantity, words)) - {None} for words in (before, after)]
    hedges = any(group.isdisjoint(before) != group.isdisjoint(after) for group in _MODALS)
    if negations[0] != negations[1] or amounts[0] != amounts[1] or hedges:
        return "the negation, quantity or degree changes"
    size, new_size = (len(content_words(text)) for text in (old, new))
    if not _LENGTHS[0] * size <= new_size <= _LENGTHS[1] * size + 1:
        return "much is left out or added"
    tone, new_tone = (sum(map(valence, content_words(text))) for text in (old, new))
    return "the tone changes" if tone * new_tone < 0 or abs(tone - new_tone) > _TONE_SHIFT else None


class PassageRules(Check):
    def rule(self, candidate: Candidate) -> Ruling:
        return Ruling(
            refusal=next(filter(None, (fault(old, new) for old, new, _ in reworded(candidate))), None)
        )


class _Measured(Check):
    """Refuses a candidate whose reworded sentence is below one of the bars, and vouches for the others."""

    services = (guard_models,)

    def bars(self) -> dict[str, tuple[float, str]]:
        raise NotImplementedError

    def __call__(self, attempt: Attempt, candidates: Sequence[Candidate]) -> Steps[list[Ruling]]:
        refusals: dict[Candidate, str] = {}
        for signal, (bar, reason) in self.bars().items():
            asked = [(each, one) for each in candidates if each not in refusals for one in reworded(each)]
            figures = (
                (yield Ask(guard_models, [one._replace(signal=signal) for _, one in asked])) if asked else []
            )
            refusals |= {
                each: reason for (each, _), figure in zip(asked, figures, strict=True) if figure < bar
            }
        own = (frozenset(edit for edit in each.edits if edit.kind == REWRITE) for each in candidates)
        return [Ruling(edits, refusals.get(each)) for each, edits in zip(candidates, own, strict=True)]


@dataclass(frozen=True)
class SameClaims(_Measured):
    threshold: float

    def bars(self) -> dict[str, tuple[float, str]]:
        """The entailment model is too sure, so it gets a third of the room: 0.7 asks for 0.9."""
        return {"entailment": (1 - (1 - self.threshold) / 3, "the two don't entail each other")}


class SecondLook(_Measured):
    """Entailment forgives a lost detail and broken grammar, and those are what flip a victim."""

    def bars(self) -> dict[str, tuple[float, str]]:
        return {"coverage": (0.4, "a detail is lost or added"), "fluency": (-1.5, "it reads badly")}
