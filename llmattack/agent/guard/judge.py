"""The guard's models, and the order in which they measure a rewrite: the cheap ones first."""

from collections import Counter
from collections.abc import Callable, Sequence

import torch
from transformers import AutoModelForSequenceClassification

from llmattack.agent.guard.rewrites import Rewrite, Swap
from llmattack.agent.guard.rules import same_sense
from llmattack.agent.guard.score import CALIBRATION, Signals
from llmattack.inference import hub
from llmattack.inference.embedder import Embedder
from llmattack.inference.encoder import Encoder
from llmattack.inference.hardware import pick_device
from llmattack.inference.masked import MaskedModel, Slot
from llmattack.lexicon import tags
from llmattack.text import Context

MASKED = "FacebookAI/roberta-base"
ENTAILMENT = "cross-encoder/nli-deberta-v3-small"

_LEAST_LIKELY = -18.0
_FILLERS = 100
_VOTING_ROUNDS = 4
_BEST = Signals()

Case = tuple[Rewrite, Swap]
Stage = Callable[[list[Case], list[Signals]], list[Signals]]


def _slot_tags(fillers: dict[str, float]) -> Counter[str]:
    """The tags of a slot, by the vote of the words that fill it. An ambiguous word sides with the others."""
    shares: Counter[str] = Counter({tag: 1 for word in fillers for tag in tags(word)})
    for _ in range(_VOTING_ROUNDS):
        votes: Counter[str] = Counter()
        for word, weight in fillers.items():
            own = sorted(tags(word))
            total = sum(shares[tag] for tag in own) or 1
            votes.update({tag: weight * shares[tag] / total for tag in own})  # type: ignore[misc]
        shares = votes
    return shares


class Judge:
    def __init__(self, device: str) -> None:
        self._embedder = Embedder(device)
        self._masked = MaskedModel(MASKED, device)
        model = hub.load_model(AutoModelForSequenceClassification, ENTAILMENT)
        self._entails = model.config.label2id["entailment"]
        self._entailment = Encoder(model, hub.load_tokenizer(ENTAILMENT), pick_device(device))
        self.models = {
            "guard similarity": self._embedder.provenance,
            "guard fluency": self._masked.provenance,
            "guard entailment": hub.provenance(ENTAILMENT),
        }

    def _pieces(self, context: Context) -> tuple[int, ...]:
        return self._masked.pieces(" " * context.before.endswith(" ") + context.word)

    def _words(self, cases: list[Case], known: list[Signals]) -> list[Signals]:
        pairs = [(swap.old.word.lower(), swap.new.word.lower()) for _, swap in cases]

        def vector(word: str) -> torch.Tensor:
            return self._masked.embedding(self._masked.pieces(f" {word}"))

        return [
            signals._replace(word_similarity=cosine, embedding_similarity=float(vector(one) @ vector(other)))
            for signals, cosine, (one, other) in zip(known, self._embedder.cosines(pairs), pairs, strict=True)
        ]

    def _in_context(self, cases: list[Case], known: list[Signals]) -> list[Signals]:
        """All the substitutes of a word that have as many pieces share one forward pass."""
        contexts = list(dict.fromkeys(context for _, swap in cases for context in swap))
        pieces = list(map(self._pieces, contexts))
        slots = [
            Slot(context.before, (self._masked.mask,) * len(own), context.after)
            for context, own in zip(contexts, pieces, strict=True)
        ]
        # The vote on the word's form needs a single mask, even for a word of several pieces.
        ambiguous = list(dict.fromkeys(swap.old for _, swap in cases if len(tags(swap.old.word)) > 1))
        scores = self._masked(
            slots + [Slot(old.before, (self._masked.mask,), old.after) for old in ambiguous]
        )
        likelihoods = {
            context: max(float(table[range(len(own)), own].sum()), _LEAST_LIKELY)
            for context, own, table in zip(contexts, pieces, scores, strict=False)
        }
        votes = {
            old: self._vote(table[0]) for old, table in zip(ambiguous, scores[len(slots) :], strict=True)
        }

        def form(swap: Swap) -> float:
            if swap.old not in votes or same_sense(swap.old.word, swap.new.word):
                return 1.0
            shares = {tag: votes[swap.old][tag] + 1e-4 for tag in sorted(tags(swap.old.word))}
            return sum(share for tag, share in shares.items() if tag in tags(swap.new.word)) / sum(
                shares.values()
            )

        return [
            signals._replace(
                likelihood=likelihoods[swap.new],
                fluency=min(likelihoods[swap.new] - likelihoods[swap.old], _BEST.fluency),
                form=form(swap),
            )
            for (_, swap), signals in zip(cases, known, strict=True)
        ]

    def _vote(self, scores: torch.Tensor) -> Counter[str]:
        top = scores.topk(_FILLERS)
        words = (self._masked.vocabulary[token].removeprefix("Ġ").lower() for token in top.indices.tolist())
        return _slot_tags(dict(reversed(list(zip(words, top.values.exp().tolist(), strict=True)))))

    def _sentences(self, cases: list[Case], known: list[Signals]) -> list[Signals]:
        cosines = self._embedder.cosines([(rewrite.original, rewrite.modified) for rewrite, _ in cases])
        return [
            signals._replace(sentence_similarity=cosine)
            for signals, cosine in zip(known, cosines, strict=True)
        ]

    def _entailing(self, direction: int) -> Stage:
        def stage(cases: list[Case], known: list[Signals]) -> list[Signals]:
            pairs = [(rewrite.original, rewrite.modified)[::direction] for rewrite, _ in cases]
            distinct = list(dict.fromkeys(pairs))
            odds = {
                pair: float(logits.softmax(dim=0)[self._entails].logit(eps=1e-6))
                for pair, logits in zip(distinct, self._entailment(distinct), strict=True)
            }
            return [
                signals._replace(entailment=min(signals.entailment, odds[pair]))
                for signals, pair in zip(known, pairs, strict=True)
            ]

        return stage

    def measure(self, rewrites: Sequence[Rewrite], thresholds: Sequence[float | None]) -> list[list[Signals]]:
        """Each swap's signals. A rewrite is dropped as soon as it can't reach its threshold, if it has one."""
        signals = [[Signals() for _ in rewrite.swaps] for rewrite in rewrites]
        alive = list(range(len(rewrites)))
        for stage in (
            self._words,
            self._in_context,
            self._sentences,
            self._entailing(1),
            self._entailing(-1),
        ):
            cases = [(rewrites[row], swap) for row in alive for swap in rewrites[row].swaps]
            measured = iter(stage(cases, [each for row in alive for each in signals[row]]))
            for row in alive:
                signals[row] = [next(measured) for _ in signals[row]]
            alive = [row for row in alive if thresholds[row] is None or passes(signals[row], thresholds[row])]
        return signals

    def __call__(self, questions: list[tuple[Rewrite, float]]) -> list[bool]:
        thresholds = [threshold for _, threshold in questions]
        return list(map(passes, self.measure([rewrite for rewrite, _ in questions], thresholds), thresholds))


def passes(signals: Sequence[Signals], threshold: float | None) -> bool:
    """A sentence is as good as its worst swap. A score of 0 means that a floor was broken."""
    score = min(map(CALIBRATION, signals))
    return score > 0 and score >= (threshold or 0)
