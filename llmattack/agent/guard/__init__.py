"""The meaning guard: a chain of checks, the cheap ones first. Each abstains on edits that it doesn't know."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from llmattack.agent.checks import Check, Ruling
from llmattack.agent.glyphs import strict
from llmattack.agent.guard import rules
from llmattack.agent.guard.swaps import Question, changed_sentences, has_right_article, is_word_for_word
from llmattack.agent.protocol import Attempt, Service, Setup, Steps, ask
from llmattack.text import SYNONYM, Candidate, Edit

_BEST = 2  # of a word's substitutes. Those further down flip more rows, mostly by changing the meaning.


def guard_models(setup: Setup) -> Service:
    """Answers a Question with the places of its options that pass, best first, and Passages with a figure."""
    from llmattack.agent.guard.passage_scorer import PassageScorer
    from llmattack.agent.guard.scorer import Scorer

    words = Scorer(setup.device, setup.precision)
    passages = PassageScorer(words, setup.device, setup.precision)

    def answer(items: list[Any]) -> list[Any]:
        for_words = iter(words([item for item in items if isinstance(item, Question)]))
        for_passages = iter(passages([item for item in items if not isinstance(item, Question)]))
        return [next(for_words) if isinstance(item, Question) else next(for_passages) for item in items]

    return Service("guard", answer, words.models | passages.models)


def _synonyms(candidate: Candidate) -> frozenset[Edit]:
    return frozenset(edit for edit in candidate.edits if edit.kind == SYNONYM)


class SameLook(Check):
    """Vouches for edits that change only letters, into ones that look the same."""

    def rule(self, candidate: Candidate) -> Ruling:
        def unseen(edit: Edit) -> bool:
            pairs = zip(edit.old, edit.new, strict=True)
            return len(edit.old) == len(edit.new) and all(
                old == new or new in strict(old) for old, new in pairs
            )

        return Ruling(frozenset(filter(unseen, candidate.edits)))


class WordRules(Check):
    """Refuses the substitutes that no score may let through."""

    def rule(self, candidate: Candidate) -> Ruling:
        if not all(map(is_word_for_word, _synonyms(candidate))):
            return Ruling(refusal="it is not one word for one")
        for sentence in changed_sentences(candidate):
            words = {(old.word.lower(), new.word.lower()) for old, new in sentence.swaps}
            if len({new for _, new in words}) < len(words):
                return Ruling(refusal="two words would become one")
            for old, new in sentence.swaps:
                if fault := rules.fault(old, new.word) or (not has_right_article(new) and "a or an is wrong"):
                    return Ruling(refusal=fault)
        return Ruling()


@dataclass(frozen=True)
class SameSense(Check):
    """Vouches for the substitutes of the best few candidates whose score reaches the threshold."""

    threshold: float
    services = (guard_models,)

    def __call__(self, attempt: Attempt, candidates: Sequence[Candidate]) -> Steps[list[Ruling]]:
        judged = [each for each in candidates if _synonyms(each)]
        question = Question(list(map(changed_sentences, judged)), self.threshold, _BEST)
        rulings = dict.fromkeys(judged, Ruling(refusal="its score is too low, or others' are higher"))
        for order, place in enumerate((yield from ask(guard_models, question)) if judged else ()):
            rulings[judged[place]] = Ruling(_synonyms(judged[place]), order=order)
        return [rulings.get(each, Ruling()) for each in candidates]
