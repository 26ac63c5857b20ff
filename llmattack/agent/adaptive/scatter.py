"""Look-alikes in many words at once: for victims that give no scores, and for paths that have stalled."""

from collections.abc import Iterable, Iterator
from itertools import cycle, islice

from llmattack.agent.adaptive.feedback import Feedback, margin
from llmattack.agent.adaptive.pruning import restore
from llmattack.agent.protocol import Steps
from llmattack.lexicon import is_minor
from llmattack.text import PROBE, Candidate

_SHARES = (0.5, 1.0, 0.25, 0.75)
_NOISE = 1e-3
_CHECKS = 4


def _scattered(feedback: Feedback) -> Iterator[Candidate]:
    """First a look-alike in every word, and then without end in random shares of them."""
    original, rng = feedback.target.original, feedback.target.rng
    options = [variants for word in feedback.words if (variants := feedback.variants(word))]
    yield original.plus(*(variants[0] for variants in options))
    for share in cycle(_SHARES):
        yield original.plus(*(rng.choice(variants) for variants in options if rng.random() < share))


def _singles(feedback: Feedback) -> list[Candidate]:
    words = (word for word in feedback.words if not is_minor(word.text))
    return [feedback.target.original.plus(edit) for word in words for edit in feedback.variants(word)[:1]]


def _scores_move(feedback: Feedback, candidates: Iterable[Candidate], margins: list[float]) -> Steps[bool]:
    """Whether one of these has another margin than those seen before, on the same side of the boundary."""
    for candidate in candidates:
        (trial,) = yield from feedback.measure([candidate])
        if any(abs(margin(trial) - other) > _NOISE and margin(trial) * other >= 0 for other in margins):
            return True
        margins.append(margin(trial))
    return False


def lookalikes_work(feedback: Feedback) -> Steps[bool]:
    """Whether look-alikes may move the victim. Behind a good normaliser only other edits move its score."""
    if not any(map(feedback.variants, feedback.words)):
        return False
    if not feedback.has_scores:  # a forest's or a rounding service's 0 and 1 may yet give way
        first = islice(_scattered(feedback), 1)
        feedback.has_scores = yield from _scores_move(feedback, first, [margin(feedback.original)])
        return True
    # They are compared with each other: the original's score may have been taken at another precision.
    margins: list[float] = []
    for candidate in (*_singles(feedback)[:2], *islice(_scattered(feedback), _CHECKS)):
        if (yield from _scores_move(feedback, [candidate], margins)) or feedback.best:
            return True
    words, original = feedback.words, feedback.target.original
    parts = (words, words[: len(words) // 2], words[len(words) // 2 :])
    cut = (original.plus(*(word.becomes("", PROBE) for word in part)) for part in parts if part)
    feedback.has_scores = yield from _scores_move(feedback, cut, margins)
    return not feedback.has_scores


def perturb_and_restore(feedback: Feedback) -> Steps[None]:
    """Perturb until the label flips, then restore what the flip doesn't need."""
    blind = not feedback.has_scores
    tries = feedback.patience if blind else feedback.patience // 4
    found = yield from feedback.attempt(islice(_scattered(feedback), tries))
    if found[-1].verdict.flipped:
        yield from restore(feedback, found[-1])
    if blind and (feedback.best is None or len(feedback.best.candidate.edits) > 1):
        yield from feedback.attempt(_singles(feedback)[: feedback.patience // 2])
