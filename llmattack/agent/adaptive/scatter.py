"""Look-alikes in many words at once: for victims that give no scores, and for paths that have stalled."""

from collections.abc import Iterator
from itertools import cycle, islice

from llmattack.agent.adaptive.feedback import Feedback, margin
from llmattack.agent.adaptive.pruning import restore
from llmattack.agent.protocol import Steps
from llmattack.lexicon import is_minor
from llmattack.text import Candidate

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


def lookalikes_work(feedback: Feedback) -> Steps[bool]:
    """Whether look-alikes move the victim's score at all. Behind a good normaliser they don't."""
    if not any(map(feedback.variants, feedback.words)):
        return False
    if not feedback.target.has_scores:
        return True
    # They are compared with each other: the original's score may have been taken at another precision.
    margins = []
    for candidate in (*_singles(feedback)[:2], *islice(_scattered(feedback), _CHECKS)):
        (trial,) = yield from feedback.measure([candidate])
        margins.append(margin(trial))
        if trial.verdict.flipped or max(margins) - min(margins) > _NOISE:
            return True
    return False


def perturb_and_restore(feedback: Feedback) -> Steps[None]:
    """Perturb until the label flips, then restore what the flip doesn't need."""
    blind = not feedback.target.has_scores
    tries = feedback.patience if blind else feedback.patience // 4
    found = yield from feedback.attempt(islice(_scattered(feedback), tries))
    if found[-1].verdict.flipped:
        yield from restore(feedback, found[-1])
    if blind and (feedback.best is None or len(feedback.best.candidate.edits) > 1):
        yield from feedback.attempt(_singles(feedback)[: feedback.patience // 2])
