"""`rewrite` by a small model, which paraphrases well but can't follow a goal. The search does the steering.

The phrase book comes first, as its edits are far more often sound. The model is then asked for plain
paraphrases, for casual ones, and to paraphrase a near miss again.
"""

from collections.abc import Iterator

from llmattack.agent.checks import Check
from llmattack.agent.families import Options
from llmattack.agent.families.rewrites import Rewrites, Talk, telling_words
from llmattack.agent.guard.judging import Judged
from llmattack.agent.guard.passages import KeptFacts
from llmattack.agent.guard.soundness import Entailed, Soundest
from llmattack.agent.guard.swaps import mended
from llmattack.agent.protocol import Attempt, Steps, ask_llm
from llmattack.prompts.paraphrasing import PARAPHRASES, Paraphrasing
from llmattack.prompts.tactics import OTHER_REGISTER, PARAPHRASE
from llmattack.text import Edit, Span
from llmattack.text.lexicon import is_foreign, lemmas
from llmattack.text.phrasebook import equivalents

_NAMED, _BANNED = 3, 5  # So many words are named, and banned from casual wording.
_NEAR = 1.5  # A miss with a larger margin is seldom turned into a flip by another paraphrase.


class SmallRewrites(Rewrites):
    """A small model's rewordings get stricter checks, since it is a poor judge of them."""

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
    for _, text, candidate in attempt.suggestions:
        verdict = attempt.answer_to(candidate)
        is_open = candidate.edits not in attempt.refused
        if is_open and verdict and verdict.graded and any(map(place.holds, candidate.edits)):
            misses.append((verdict.margin, text))
    return (text for margin, text in sorted(misses) if margin < _NEAR)


class Paraphrases(SmallRewrites):
    """How a small model is asked, unless the user gives a template for rewrites."""

    roles = (PARAPHRASES,)
    rounds, probes = 4, 32

    def stock(self, attempt: Attempt, place: Span) -> dict[Edit, bool]:
        found = [] if is_foreign(place.text) else sorted(equivalents(place), key=lambda each: each.is_sure)
        return {
            mended(attempt.original, span, said)._replace(kind=self.kind): sure for span, said, sure in found
        }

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
        return [(OTHER_REGISTER if question.casual else PARAPHRASE, text) for text in texts]
