"""The check on a small model's rewordings, which that model judges too kindly.

Each passage and its rewording have to entail each other. The guard's usual entailment model passes most
rewordings that shift one word's meaning, so a larger one reads these.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from llmattack.agent.checks import Check, Ruling
from llmattack.agent.guard.passages import NOT_ENTAILED
from llmattack.agent.protocol import Ask, Attempt, Service, Setup, Steps
from llmattack.prompts.roles import Pair
from llmattack.text import REWRITE, Candidate
from llmattack.text.lexicon import is_foreign
from llmattack.text.passages import Cutting

STRICT_ENTAILMENT = "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli"


def strict_entailment(setup: Setup) -> Service:
    """Answers a Pair with the chance that each of its texts entails the other."""
    from llmattack.agent.guard.entailment import Entailment

    model = Entailment(STRICT_ENTAILMENT, setup.device, setup.precision)
    return Service("guard", model, {"strict entailment": model.provenance})


def least_entailed(threshold: float) -> float:
    """The model is too sure of itself, so its bar is near 1. At the default threshold, it is 0.995."""
    return 1 - (1 - threshold) / 60


@dataclass(frozen=True)
class Entailed(Check):
    """Puts the soundest candidate first. It abstains on a text that is not English."""

    threshold: float
    cutting: Cutting
    services, ranks = (strict_entailment,), True

    def _pairs(self, candidate: Candidate) -> list[Pair]:
        said = Candidate(candidate.original, tuple(edit for edit in candidate.edits if edit.kind == REWRITE))
        places = self.cutting.passages(said.original) if said.edits else []
        pairs = (Pair(place.text, said.passage(*place[:3])) for place in places)
        return [pair for pair in pairs if pair.edited.strip() != pair.original]

    def __call__(self, attempt: Attempt, candidates: Sequence[Candidate]) -> Steps[list[Ruling]]:
        known: dict[Pair, float] = attempt.memory.setdefault(strict_entailment, {})
        is_read = not all(map(is_foreign, attempt.original.original))
        pairs = [self._pairs(each) if is_read else [] for each in candidates]
        if new := list(dict.fromkeys(pair for own in pairs for pair in own if pair not in known)):
            known.update(zip(new, (yield Ask(strict_entailment, new)), strict=True))
        figures = (min(map(known.__getitem__, own), default=1) for own in pairs)
        bar = least_entailed(self.threshold)
        return [Ruling(refusal=NOT_ENTAILED) if each < bar else Ruling(order=-each) for each in figures]
