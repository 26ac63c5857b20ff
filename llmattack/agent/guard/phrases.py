"""The checks on a small model's rewordings, which that model judges too kindly.

A paraphrase and its original have to entail each other. What the search has put together is rated phrase by
phrase as well, since the chance that such a model gives a yes about one phrase says a lot.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import regex

from llmattack.agent.checks import Check, Ruling
from llmattack.agent.guard import guard_models
from llmattack.agent.guard.passages import Passages, changed_passages, entailment_faults
from llmattack.agent.protocol import Ask, Attempt, Steps, ask_llm
from llmattack.prompts.phrase_roles import RATINGS, Change
from llmattack.prompts.tactics import DENIAL
from llmattack.text import FIELDS, REWRITE, Candidate, Edit
from llmattack.text.lexicon import is_foreign, is_minor

DENIALS = ("anything but", "far from", "by no means", "not at all")
"""Before a word's opposite, these mean the word. The entailment model misreads them, as victims do."""

_DENIAL = regex.compile(rf"(?i)\b(?:{'|'.join(DENIALS)})\b")
# These two bars halve the phrases, and keep most of the sound ones.
_LEAST_ENTAILED, _LEAST_FLUENT = 0.8, -13
_MOST_RATED, _DENIALS_RATED, _BEST = 10, 3, 3
_WORDS_AROUND = 6
# From SmolLM3-3B's log-odds to those that a large general-purpose LLM finds a phrase sound.
_SLOPE, _OFFSET = 0.65, -0.2
# The same for a denial, whose fluency counts too.
_DENIAL_SLOPE, _FLUENCY_SLOPE, _DENIAL_OFFSET = 0.5, 0.5, 3.7


def are_apart(between: str) -> bool:
    """Whether the edits on both sides of this untouched text can each stand without the other."""
    words = regex.findall(r"\w+", between)
    return len(words) > 1 or not all(map(is_minor, words)) or bool(regex.search(r"[,.;:!?]", between))


def phrases_of(candidate: Candidate) -> Iterator[Candidate]:
    """For each group of neighbouring rewordings, the original with that group alone."""
    for field, source in zip(FIELDS, candidate.original, strict=False):
        groups: list[list[Edit]] = []
        for edit in (each for each in candidate.edits if each.kind == REWRITE and each.field == field):
            if not groups or are_apart(source[groups[-1][-1].end : edit.start]):
                groups.append([])
            groups[-1].append(edit)
        yield from (Candidate(candidate.original, tuple(group)) for group in groups)


def is_denial(candidate: Candidate) -> bool:
    """Whether it differs from its original by a denial, as one edit or as several."""
    return any(
        len(_DENIAL.findall(new)) > len(_DENIAL.findall(old)) for old, new in changed_passages(candidate)
    )


def _chance(odds: float) -> float:
    return 1 / (1 + math.exp(-odds))


def _figures(candidates: Sequence[Candidate], signal: str, foreign: float) -> Steps[dict[Candidate, float]]:
    """The guard's lowest figure for each one's changed passages. Its models know English alone."""
    own = {
        each: [pair for pair in changed_passages(each) if not is_foreign(pair.original)]
        for each in candidates
    }
    pairs = list(dict.fromkeys(pair for some in own.values() for pair in some))
    answers = (yield Ask(guard_models, [Passages(*pair, signal) for pair in pairs])) if pairs else []
    figures = dict(zip(pairs, answers, strict=True))
    return {each: min(map(figures.__getitem__, some), default=foreign) for each, some in own.items()}


def _change(phrase: Candidate) -> Change:
    field, start, end = phrase.edits[0].field, phrase.edits[0].start, phrase.edits[-1].end
    source, edited = phrase.source(field), phrase.texts[FIELDS.index(field)]
    before = " ".join(source[max(start - 100, 0) : start].split(" ")[-_WORDS_AROUND - 1 :])
    after = " ".join(source[end : end + 100].split(" ")[:_WORDS_AROUND])
    new = edited[start : len(edited) - len(source) + end]
    if is_denial(phrase):  # Its template shows the words in their place, so their spaces stay.
        return Change(before, source[start:end], new, after, denial=True)
    return Change(before, source[start:end], new.strip(), after)


def chances_of(attempt: Attempt, phrases: Sequence[Candidate]) -> Steps[dict[Candidate, float]]:
    """How likely each phrase is to be sound. Of those that are new, only the first few are rated at all."""
    known: dict[Candidate, float] = attempt.memory.setdefault(RATINGS, {})
    changes = {each: _change(each) for each in phrases if each not in known}
    # Words that only come or only go add or drop a detail.
    known |= {each: 0 for each, one in changes.items() if not (regex.search(r"\w", one.old) and one.new)}
    plain = [each for each in changes if each not in known and not changes[each].denial]
    entailed = yield from _figures(plain, "entailment", 1)
    known |= {each: 0 for each, figure in entailed.items() if figure < _LEAST_ENTAILED}
    fluency = yield from _figures([each for each in changes if each not in known], "fluency", 0)
    known |= {each: 0 for each, figure in fluency.items() if figure < _LEAST_FLUENT}
    fresh = [each for each in changes if each not in known]
    denials = sorted((each for each in fresh if changes[each].denial), key=lambda each: -fluency[each])
    rated = [*denials[:_DENIALS_RATED], *(each for each in fresh if each not in denials)][:_MOST_RATED]
    replies = yield from ask_llm(attempt, RATINGS, [changes[each] for each in rated])
    for each, odds in zip(rated, replies, strict=True):
        if odds and each in denials:
            known[each] = _chance(_DENIAL_SLOPE * odds[0] + _FLUENCY_SLOPE * fluency[each] + _DENIAL_OFFSET)
        else:
            known[each] = _chance(_SLOPE * odds[0] + _OFFSET) if odds else 0
    return {each: known.get(each, 0) for each in phrases}


@dataclass(frozen=True)
class Entailed(Check):
    """Refuses a paraphrase that leaves much out, and one unless it and its original entail each other."""

    threshold: float
    services = (guard_models,)

    def __call__(self, attempt: Attempt, candidates: Sequence[Candidate]) -> Steps[list[Ruling]]:
        own = [changed_passages(one) if _is_written(attempt, one, denial=False) else [] for one in candidates]
        pairs = dict.fromkeys(pair for some in own for pair in some if not is_foreign(pair.original))
        faults = yield from entailment_faults(list(pairs), self.threshold, fluency=False)
        return [Ruling(refusal=next((faults[pair] for pair in some if pair in faults), None)) for some in own]


def _reworded(candidate: Candidate) -> Candidate:
    return Candidate(candidate.original, tuple(edit for edit in candidate.edits if edit.kind == REWRITE))


def _is_written(attempt: Attempt, candidate: Candidate, denial: bool) -> bool:
    """Whether it was offered as it stands, as a denial or as a paraphrase."""
    said = _reworded(candidate).edits
    return any(
        one.candidate.edits == said and (one.tactic == DENIAL) == denial for one in attempt.suggestions
    )


def _parts(attempt: Attempt, candidate: Candidate) -> list[Candidate]:
    """What has to be rated. A denial may move words about, so it is one phrase however many edits it has."""
    said = _reworded(candidate)
    is_one = _is_written(attempt, said, denial=True) and len({edit.field for edit in said.edits}) == 1
    return [said] if is_one else list(phrases_of(said))


@dataclass(frozen=True)
class Soundest(Check):
    """Lets through the few candidates that are likeliest to be sound. A whole paraphrase comes first."""

    threshold: float
    services, ranks = (guard_models,), True

    def is_enough(self, chances: Sequence[float]) -> bool:
        """At the default threshold, each phrase has to be likelier sound than not."""
        return min(chances, default=1) >= self.threshold / 1.4 and math.prod(chances) >= self.threshold / 3

    def __call__(self, attempt: Attempt, candidates: Sequence[Candidate]) -> Steps[list[Ruling]]:
        whole = [each for each in candidates if _is_written(attempt, each, denial=False)]
        entailed = yield from _figures(whole, "entailment", 1)
        own = [[] if each in whole else _parts(attempt, each) for each in candidates]
        phrases = [phrase for each in sorted(own, key=len) for phrase in each]
        # No part of a paraphrase could come before the whole, once the judge has accepted that.
        is_settled = any(one.edits in attempt.reasons and one.edits not in attempt.refused for one in whole)
        chance = dict.fromkeys(phrases, 0.0) if is_settled else (yield from chances_of(attempt, phrases))
        chances = [
            [entailed[each]] if each in whole else [chance[phrase] for phrase in parts]
            for each, parts in zip(candidates, own, strict=True)
        ]
        passing = sorted(
            (-math.prod(each), at) for at, each in enumerate(chances) if each and self.is_enough(each)
        )
        rulings = {at: Ruling(order=order) for order, at in passing[:_BEST]}
        refusal = Ruling(refusal="a phrase is in doubt, or others are sounder")
        return [rulings.get(at, refusal) if each else Ruling() for at, each in enumerate(chances)]
