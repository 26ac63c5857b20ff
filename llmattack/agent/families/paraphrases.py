"""`rewrite` by a small model, which paraphrases well but can't follow a goal. The search does the steering.

It asks for plain paraphrases and for denials first, then for casual ones, and then has a near miss
paraphrased again. agent/adaptive/phrases.py joins the sound phrases of those that fail.
"""

from collections.abc import Iterator
from typing import Any

from llmattack.agent.checks import Check
from llmattack.agent.families import Options
from llmattack.agent.families.denials import adjectives, denials
from llmattack.agent.families.rewrites import Rewrites, Talk, telling_words
from llmattack.agent.guard.judging import Judged
from llmattack.agent.guard.passages import KeptFacts
from llmattack.agent.guard.phrases import Entailed, Soundest
from llmattack.agent.protocol import Attempt, Steps, ask_llm
from llmattack.prompts.phrase_roles import OPPOSITES, PARAPHRASES, RATINGS, Listing, Paraphrasing
from llmattack.prompts.roles import REWRITES, Role
from llmattack.prompts.tactics import DENIAL, OTHER_REGISTER, PARAPHRASE
from llmattack.text import Span
from llmattack.text.lexicon import is_foreign, lemmas, valence

_NAMED, _BANNED, _DENIED = 3, 5, 4  # So many words are named, banned from casual wording, and denied.
_NEAR = 1.5  # A miss with a larger margin is seldom turned into a flip by another paraphrase.


class SmallRewrites(Rewrites):
    """A small model's rewordings get stricter checks, since it is a poor judge of them."""

    roles: tuple[Role[Any], ...] = (REWRITES, RATINGS)
    joins_phrases = True

    def checks(self, options: Options) -> tuple[tuple[Check, ...], tuple[Check, ...]]:
        return (KeptFacts(), Entailed(options.threshold)), (Soundest(options.threshold), Judged())


def _can_be_banned(word: str, passage: str) -> bool:
    """Verbs and adjectives have synonyms. Without "months" or a name's word, a small model changes facts."""
    before = passage.partition(word)[0].rstrip()
    is_name = word.istitle() and before[-1:].isalnum()
    return not is_name and bool(lemmas(word).keys() & {"VERB", "ADJ"})


def _near_misses(attempt: Attempt, place: Span) -> Iterator[str]:
    """The paraphrases of a passage that passed the first checks and nearly flipped, the nearest first."""
    misses = []
    for tactic, text, candidate in attempt.suggestions:
        verdict = attempt.answer_to(candidate)
        is_open = tactic != DENIAL and candidate.edits not in attempt.refused
        if is_open and verdict and verdict.graded and any(map(place.holds, candidate.edits)):
            misses.append((verdict.margin, text))
    return (text for margin, text in sorted(misses) if margin < _NEAR)


class Paraphrases(SmallRewrites):
    """How a small model is asked, unless the user gives a template for rewrites."""

    roles = (PARAPHRASES, OPPOSITES, RATINGS)
    rounds, probes = 4, 32

    def _offers(self, attempt: Attempt, place: Span, talk: Talk) -> Steps[list[tuple[str, str]]]:
        telling, passage = telling_words(attempt, place, len(place.text)), place.text
        if talk.rounds == 1:
            banned = (word for word in telling if _can_be_banned(word, passage))
            question = Paraphrasing(passage, tuple(banned)[:_BANNED], casual=True)
        else:
            asked: set[str] = attempt.memory.setdefault(PARAPHRASES, set())
            if talk.rounds:
                passage = next((text for text in _near_misses(attempt, place) if text not in asked), "")
            asked.add(passage)
            question = Paraphrasing(passage, tuple(word for word in telling if word in passage)[:_NAMED])
        if not passage:
            return []
        (texts,) = yield from ask_llm(attempt, PARAPHRASES, [question])
        offers = [(OTHER_REGISTER if question.casual else PARAPHRASE, text) for text in texts]
        return offers if talk.rounds else [*offers, *(yield from self._denials(attempt, place))]

    def _denials(self, attempt: Attempt, place: Span) -> Steps[list[tuple[str, str]]]:
        words = sorted(
            {word.text for word in adjectives(place)}, key=lambda w: (-abs(valence(w)), -len(w), w)
        )
        if not words or is_foreign(place.text):
            return []
        (pairs,) = yield from ask_llm(attempt, OPPOSITES, [Listing(place.text, tuple(words[:_DENIED]))])
        edits = filter(place.holds, denials(attempt.original, place, pairs))
        return [(DENIAL, attempt.original.plus(edit).passage(*place[:3])) for edit in dict.fromkeys(edits)]
