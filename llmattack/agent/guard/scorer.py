"""The guard's models, and the order in which they measure a changed sentence: the cheap ones first."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import torch
from cachetools import LRUCache

from llmattack.agent.guard.entailment import Entailment
from llmattack.agent.guard.fit import Fit, Measured
from llmattack.agent.guard.score import Signals, sentence_score
from llmattack.agent.guard.swaps import Changed, Question, Swap
from llmattack.inference.embedder import Embedder

ENTAILMENT = "cross-encoder/nli-deberta-v3-small"

Pair = tuple[str, str]
Stage = Callable[[Sequence[Any]], Measured]


def _words(sentence: Changed, swap: Swap) -> Pair:
    return swap.old.word.lower(), swap.new.word.lower()


class Scorer:
    def __init__(self, device: str, precision: str) -> None:
        self._embedder = Embedder(device)
        self._fit = Fit(device, precision)
        self.entailment = Entailment(ENTAILMENT, device, precision)
        self.models = {
            "guard similarity": self._embedder.provenance,
            "guard fluency": self._fit.provenance,
            "guard entailment": self.entailment.provenance,
        }
        # What each stage looks at, how it measures, and how many more than `best` go on after it.
        swap, both = (lambda _, swap: swap), (lambda sentence, _: sentence[:2])
        self._stages: list[tuple[Callable[[Changed, Swap], Hashable], Stage, int]] = [
            (swap, self._alone, 4),
            (swap, self._fit.in_the_slot, 1),
            (swap, self._fit.sense, 0),
            (_words, partial(self._entailing, "word_entailment"), 0),
            (both, self._sentence_similarity, 0),
            (both, partial(self._entailing, "entailment"), 0),
        ]
        self._cache: LRUCache[Hashable, dict[str, float]] = LRUCache(50_000)  # bounds a long run's memory

    def _alone(self, swaps: Sequence[Swap]) -> Measured:
        cosines = self._embedder.cosines([(old.word.lower(), new.word.lower()) for old, new in swaps])
        return [
            {"word_similarity": cosine, "embedding_similarity": self._fit.embedding_similarity(swap)}
            for swap, cosine in zip(swaps, cosines, strict=True)
        ]

    def _sentence_similarity(self, pairs: Sequence[Pair]) -> Measured:
        return [{"sentence_similarity": cosine} for cosine in self._embedder.cosines(pairs)]

    def _entailing(self, signal: str, pairs: Sequence[Pair]) -> Measured:
        return [{signal: odds} for odds in torch.tensor(self.entailment(pairs)).logit(eps=1e-6).tolist()]

    def _measure(
        self, stage: int, signals: dict[Changed, list[Signals]], sentences: Sequence[Changed]
    ) -> None:
        subject, measure, _ = self._stages[stage]
        keys = (subject(each, swap) for each in sentences for swap in each.swaps)
        found = {key: self._cache.get((stage, key)) for key in keys}
        missing = [key for key, values in found.items() if values is None]
        for key, values in zip(missing, measure(missing), strict=True):
            found[key] = self._cache[stage, key] = values
        for each in sentences:
            signals[each] = [
                known.lowered(**found[subject(each, swap)] or {})
                for swap, known in zip(each.swaps, signals[each], strict=True)
            ]

    def signals(self, sentences: Sequence[Changed]) -> list[list[Signals]]:
        """Every signal of every swap, with no early exit."""
        signals = {sentence: [Signals()] * len(sentence.swaps) for sentence in sentences}
        for stage in range(len(self._stages)):
            self._measure(stage, signals, sentences)
        return [signals[sentence] for sentence in sentences]

    def __call__(self, questions: list[Question]) -> list[list[int]]:
        """For each question, the places of the options that pass, the best first.

        An option is dropped as soon as it can't reach the threshold, or has too many ahead of it.
        """
        alive = [list(range(len(question.options))) for question in questions]
        options = [option for question in questions for option in question.options]
        signals = {each: [Signals()] * len(each.swaps) for option in options for each in option}

        def score(option: Sequence[Changed]) -> float:
            return min((sentence_score(signals[each]) for each in option), default=1.0)

        for stage, (_, _, room) in enumerate(self._stages):
            options = [one.options[at] for one, places in zip(questions, alive, strict=True) for at in places]
            self._measure(stage, signals, list(dict.fromkeys(each for option in options for each in option)))
            for question, places in zip(questions, alive, strict=True):
                ranked = sorted((-score(question.options[place]), place) for place in places)
                passing = [place for below, place in ranked if -below >= question.threshold and below]
                places[:] = passing[: question.best + room]
        return alive
