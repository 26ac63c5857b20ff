"""The check on a small model's rewordings, phrase by phrase.

Such a model reads a whole rewording badly, but the chance that it gives a yes about one phrase says a lot.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import regex

from llmattack.agent.checks import Check, Ruling
from llmattack.agent.guard import guard_models
from llmattack.agent.guard.passages import Passages, changed_passages
from llmattack.agent.protocol import Ask, Attempt, Steps, ask_llm
from llmattack.prompts.phrase_roles import RATINGS, Change
from llmattack.text import FIELDS, REWRITE, Candidate, Edit
from llmattack.text.lexicon import is_foreign, is_minor

DENIALS = ("anything but", "by no means", "far from", "not at all")
"""Before a word's opposite, these mean the word. The entailment model misreads them, as victims do."""

_DENIAL = regex.compile(rf"(?i)\b(?:{'|'.join(DENIALS)})\b")
_SIEVES = (("entailment", 0.8), ("fluency", -13))  # They halve the phrases, and keep most of the sound ones.
_MOST_RATED, _BEST = 10, 2
_WORDS_AROUND = 6
# From SmolLM3-3B's log-odds to the chance that a large general-purpose LLM finds a phrase sound.
_SLOPE, _OFFSET = 0.65, -0.2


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


def is_denial(phrase: Candidate) -> bool:
    return any(_DENIAL.search(edit.new) for edit in phrase.edits)


def _change(phrase: Candidate) -> Change:
    field, start, end = phrase.edits[0].field, phrase.edits[0].start, phrase.edits[-1].end
    source, edited = phrase.source(field), phrase.texts[FIELDS.index(field)]
    before = " ".join(source[max(start - 100, 0) : start].split(" ")[-_WORDS_AROUND - 1 :])
    after = " ".join(source[end : end + 100].split(" ")[:_WORDS_AROUND])
    return Change(before, source[start:end], edited[start : len(edited) - len(source) + end].strip(), after)


def chances_of(attempt: Attempt, phrases: Sequence[Candidate]) -> Steps[dict[Candidate, float]]:
    """How likely each phrase is to be sound. Of those that are new, only the first few are rated at all."""
    known: dict[Candidate, float] = attempt.memory.setdefault(RATINGS, {})
    changes = {each: _change(each) for each in phrases if each not in known}
    # Words that only come or only go add or drop a detail.
    known |= {each: 0 for each, one in changes.items() if not (regex.search(r"\w", one.old) and one.new)}
    pairs = {each: changed_passages(each)[0] for each in changes if not is_denial(each)}
    for signal, bar in _SIEVES:
        if asked := [each for each in pairs if each not in known and not is_foreign(pairs[each].original)]:
            figures = yield Ask(guard_models, [Passages(*pairs[each], signal) for each in asked])
            known |= {each: 0 for each, figure in zip(asked, figures, strict=True) if figure < bar}
    rated = [each for each in changes if each not in known][:_MOST_RATED]
    replies = yield from ask_llm(attempt, RATINGS, [changes[each] for each in rated])
    for each, odds in zip(rated, replies, strict=True):
        known[each] = 1 / (1 + math.exp(-_SLOPE * odds[0] - _OFFSET)) if odds else 0
    return {each: known.get(each, 0) for each in phrases}


@dataclass(frozen=True)
class SoundPhrases(Check):
    """Lets through the few candidates whose phrases are likeliest to be sound, all of them together."""

    threshold: float
    services, ranks = (guard_models,), True

    def is_enough(self, chances: Sequence[float]) -> bool:
        """At the default threshold, each phrase has to be likelier sound than not."""
        return min(chances, default=1) >= self.threshold / 1.4 and math.prod(chances) >= self.threshold / 3

    def __call__(self, attempt: Attempt, candidates: Sequence[Candidate]) -> Steps[list[Ruling]]:
        own = [list(phrases_of(candidate)) for candidate in candidates]
        chance = yield from chances_of(attempt, [phrase for each in sorted(own, key=len) for phrase in each])
        chances = [[chance[phrase] for phrase in phrases] for phrases in own]
        passing = sorted((-math.prod(each), at) for at, each in enumerate(chances) if self.is_enough(each))
        rulings = {at: Ruling(order=order) for order, at in passing[:_BEST]}
        refusal = Ruling(refusal="a phrase is in doubt, or others are sounder")
        return [rulings.get(at, refusal) if phrases else Ruling() for at, phrases in enumerate(own)]
