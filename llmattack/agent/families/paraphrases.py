"""`rewrite` by a small model, which paraphrases well but can't follow a goal. So its decoding is steered.

As it writes, it prefers the words that move the victim towards a flip, and those of the passage that don't
matter. agent/adaptive/steering.py finds out which words those are.
"""

import random
from collections.abc import Mapping
from statistics import quantiles
from typing import NamedTuple

from llmattack.agent.checks import Check
from llmattack.agent.families import Options
from llmattack.agent.families.rewrites import Rewrites, Talk
from llmattack.agent.guard.entailed import Entailed
from llmattack.agent.guard.judging import Judged
from llmattack.agent.guard.passages import KeptFacts, must_stay
from llmattack.agent.protocol import Attempt, Steps, ask_llm
from llmattack.prompts.paraphrasing import PARAPHRASES, Paraphrasing
from llmattack.prompts.roles import ANY_OTHER_WORD
from llmattack.prompts.tactics import PARAPHRASE
from llmattack.text import REWRITE, Candidate, Span, words_in
from llmattack.text.lexicon import FUNCTION_WORDS, is_foreign, is_minor
from llmattack.text.passages import Cutting


class Way(NamedTuple):
    """How one reply is steered. Each figure is added to a word's log-probability, or taken from it."""

    strength: float
    """What a word gets that moves the victim about as far as the strongest ones do."""
    keeping: float
    """What each content word of the passage gets, so that few change without need."""
    novelty: float
    """What each other content word loses."""
    chance: float = 0
    """By about how much each figure is varied. Without that, later rounds would repeat a reply."""
    builds_on: bool = False
    """Whether the best paraphrase so far is paraphrased again, and not the original."""


_FIRST = Way(1.5, 1, 0.5)
_LATER = (
    (Way(2, 2, 0.5, 0.7, builds_on=True), Way(3, 3, 1, 1.5)),
    (Way(3.5, 4, 1, 0.7, builds_on=True), Way(2, 2, 0.5, 1.5)),
)
_ROUNDS = ((_FIRST,), (Way(2.5, 2, 1), Way(3.5, 3, 1.5), Way(4, 6, 3)), *_LATER * 3)
_STAYING = 3.0  # What a name gets, and what a suspect word loses.


class SmallRewrites(Rewrites):
    """A small model's rewordings get a stricter check, since it is a poor judge of them."""

    divisible = False  # No small model can tell whether a part of a rewording still reads well.

    def checks(self, options: Options) -> tuple[tuple[Check, ...], tuple[Check, ...]]:
        return (KeptFacts(),), (Entailed(options.threshold, self.cutting), Judged())


def _words(text: str) -> set[str]:
    return {word.text.lower() for word in words_in(text) if word.text[0].isalpha()}


def _suspects(attempt: Attempt, place: Span) -> set[str]:
    """The content words that only refused paraphrases of a passage have had. One is mostly what was wrong."""
    words = {True: set[str](), False: _words(place.text)}
    for each in attempt.memory.get((REWRITE, place), Talk()).offered:
        words[each.candidate.edits in attempt.refused] |= _words(each.text)
    return words[True] - words[False] - FUNCTION_WORDS


def _favoured(wording: str, gains: Mapping[str, float], way: Way) -> dict[str, float]:
    """What to add to each word's log-probability. Without `gains`, every content word is worth changing."""
    own = _words(wording)
    gains = gains or {word: -1 for word in sorted(own) if not is_minor(word)}
    scale = quantiles([0, 0, *map(abs, gains.values())], n=7)[-1] or 1
    bonuses = {ANY_OTHER_WORD: -way.novelty}
    for word in sorted({*FUNCTION_WORDS, *own, *gains}):
        pull = way.strength * max(-2, min(gains.get(word, 0) / scale, 1 if word in own else 1.5))
        bonuses[word] = pull + (0 if is_minor(word) else way.keeping if word in own else -way.novelty)
    return bonuses | {name.lower(): _STAYING for name in must_stay(wording) if name.isalpha()}


class Paraphrases(SmallRewrites):
    """How a small model is asked where it runs in this process, unless the user gives a template."""

    roles = (PARAPHRASES,)
    rounds, most_places, probes, is_steered = len(_ROUNDS), 4, 64, True
    # A sentence at a time, so that a fault in one does not spoil the others.
    cutting = Cutting(joined=50, longest=500)

    def _questions(
        self, attempt: Attempt, current: Candidate, place: Span, number: int
    ) -> list[Paraphrasing]:
        ways: tuple[Way, ...] = _ROUNDS[number % len(_ROUNDS)]
        if is_foreign(current.source(place.field)):
            # No entailment model checks such a text, so it is risky to push hard.
            ways = tuple(way._replace(strength=_FIRST.strength) for way in ways)
        questions, rng = [], random.Random(number)
        shunned = dict.fromkeys(sorted(_suspects(attempt, place)), -_STAYING)
        for way in ways:
            wording = current.passage(*place[:3]).strip() if way.builds_on else place.text
            bonuses = _favoured(wording, attempt.gains, way) | shunned
            varied = ((word, round(rng.gauss(bonus, way.chance), 1)) for word, bonus in bonuses.items())
            questions.append(Paraphrasing(wording, tuple(varied)))
        return questions

    def _offers(
        self, attempt: Attempt, current: Candidate, place: Span, talk: Talk
    ) -> Steps[list[tuple[str, str]]]:
        later = (
            one for other in attempt.upcoming for one in self._questions(attempt, current, other, talk.rounds)
        )
        questions = self._questions(attempt, current, place, talk.rounds)
        replies = yield from ask_llm(attempt, PARAPHRASES, questions, later)
        return [(PARAPHRASE, text) for text in dict.fromkeys(text for reply in replies for text in reply)]
