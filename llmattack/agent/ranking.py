"""Ranking words by what happens to the victim's score when each is hidden."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter

from llmattack.agent.protocol import Attempt, Steps, Verdict, trials
from llmattack.text import PROBE, Span, chunks

# No text that BODEGA has trimmed has more words. A query for each word of a longer one would cost its
# length squared.
_MOST_WORDS = 512
_SPANS = 64  # so that two rounds narrow the longest text down

logit, probability = attrgetter("logit"), attrgetter("probability")


def shortlist(attempt: Attempt, words: list[Span]) -> Steps[list[Span]]:
    """The words to rank one by one. Of too many, those in the spans whose loss the victim feels most."""
    if len(words) > _MOST_WORDS:
        words = list(filter(attempt.is_read, words))
    while len(words) > _MOST_WORDS:
        size = -(-len(words) // _SPANS)
        spans = chunks(words, size)
        cut = yield from trials([attempt.original.without(span) for span in spans])
        ranked = sorted(zip(cut, spans, strict=False), key=lambda pair: pair[0].verdict.margin)
        words = sorted(word for _, span in ranked[: max(_SPANS // 8, _MOST_WORDS // size)] for word in span)
    return words


@dataclass(frozen=True)
class Occlusion:
    """Put `filler` in place of each word in turn, and order the words by how far the score falls.

    The defaults are the paper's. A flip while ranking is no success: a filler is not an edit.
    """

    filler: str = "[MASK]"
    measure: Callable[[Verdict], float] = logit
    top: int | None = 50
    skip: frozenset[str] = frozenset()

    def __call__(self, attempt: Attempt) -> Steps[list[Span]]:
        words = yield from shortlist(attempt, [w for w in attempt.words if w.text.lower() not in self.skip])
        hidden = yield from trials(
            [attempt.original.plus(word.becomes(self.filler, PROBE)) for word in words]
        )
        ranked = sorted(zip(words, hidden, strict=False), key=lambda pair: self.measure(pair[1].verdict))
        return [word for word, _ in ranked[: self.top]]
