"""Checks on a candidate's meaning. Each passes it, refuses it with a reason, or abstains."""

from collections.abc import Sequence
from typing import NamedTuple

from llmattack.agent.protocol import Attempt, Loader, Steps
from llmattack.text import Candidate, Edit


class Ruling(NamedTuple):
    """With no edit vouched for and no refusal, the check abstains."""

    vouched: frozenset[Edit] = frozenset()
    refusal: str | None = None
    order: float = 0
    """Candidates are tried from the lowest."""


class Check:
    services: tuple[Loader, ...] = ()
    ranks = False
    """Whether the flip that it puts first is to be preferred even to a cheaper one."""

    def rule(self, candidate: Candidate) -> Ruling:
        return Ruling()

    def __call__(self, attempt: Attempt, candidates: Sequence[Candidate]) -> Steps[list[Ruling]]:
        """A check that asks a model, or weighs candidates against each other, overrides this."""
        yield from ()
        return list(map(self.rule, candidates))


def unrefused(
    checks: Sequence[Check], attempt: Attempt, candidates: Sequence[Candidate]
) -> Steps[list[tuple[Candidate, frozenset[Edit]]]]:
    """The candidates that no check refuses, in the order to try, each with its edits that one vouches for."""
    standing = [(candidate, frozenset[Edit]()) for candidate in candidates]
    for check in checks:
        rulings = (yield from check(attempt, [candidate for candidate, _ in standing])) if standing else []
        attempt.refusals.update(ruling.refusal for ruling in rulings if ruling.refusal)
        for ruling, (candidate, _) in zip(rulings, standing, strict=True):
            if ruling.refusal:
                attempt.refused[candidate.edits] = ruling.refusal
        ruled = sorted(zip(rulings, standing, strict=True), key=lambda pair: pair[0].order)
        standing = [(each, vouched | new.vouched) for new, (each, vouched) in ruled if not new.refusal]
    return standing
