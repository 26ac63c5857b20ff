"""What the guard's models make of a sentence and its rewording."""

from collections.abc import Sequence
from statistics import fmean

from cachetools import LRUCache

from llmattack.agent.guard.passages import Passages, content_words, differences
from llmattack.agent.guard.scorer import Scorer
from llmattack.text import FIELDS, Candidate, Context, Span, words_in

_NEAR = 2  # words on either side of an edit, where its grammar shows


def _near_the_changes(text: str, other: str) -> list[Context]:
    words = list(words_in(text))
    edits = differences(Span(FIELDS[0], 0, len(text), text), other)
    near = [
        word
        for at, word in enumerate(words)
        for first, last in [(words[max(at - _NEAR, 0)], words[min(at + _NEAR, len(words) - 1)])]
        if any(first.start <= edit.end and edit.start <= last.end for edit in edits)
    ]
    return list(map(Candidate((text,)).context, near or words))


class PassageScorer:
    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer
        self._cache: LRUCache[Passages, float] = LRUCache(20_000)

    def entailment(self, pairs: Sequence[Passages]) -> list[float]:
        """The chance that each entails the other, in the weaker direction."""
        return self._scorer.entailment([pair[:2] for pair in pairs])

    def coverage(self, pairs: Sequence[Passages]) -> list[float]:
        """Of the content words that one side lacks, the lowest cosine to a word of that side."""

        def least(old: list[str], new: list[str]) -> float:
            lone = [
                (word, side) for own, side in ((old, new), (new, old)) for word in own if word not in side
            ]
            cosines = self._scorer.embedder.cosines
            return min(
                (max(cosines([(word, one) for one in side]), default=0) for word, side in lone), default=1
            )

        return [least(content_words(old), content_words(new)) for old, new, _ in pairs]

    def fluency(self, pairs: Sequence[Passages]) -> list[float]:
        """The mean log-probability of the masked words around the changes, less the original's."""
        sides = [_near_the_changes(*texts) for old, new, _ in pairs for texts in ((old, new), (new, old))]
        means = [fmean(self._scorer.fit.likelihoods(side) or [0]) for side in sides]
        return [new - old for old, new in zip(means[::2], means[1::2], strict=True)]

    def __call__(self, asked: Sequence[Passages]) -> list[float]:
        found = {each: self._cache[each] for each in asked if each in self._cache}
        for signal in sorted({each.signal for each in asked}):
            missing = [each for each in dict.fromkeys(asked) if each.signal == signal and each not in found]
            found.update(zip(missing, getattr(self, signal)(missing), strict=True))
        self._cache.update(found)
        return [found[each] for each in asked]
