"""An attack is a recipe, which holds its families in order of preference, its checks and its search."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from llmattack.agent.checks import Check, unrefused
from llmattack.agent.families import Family, Options
from llmattack.agent.guard.judging import Judged
from llmattack.agent.protocol import Attempt, Ending, Loader, Steps, Verdict
from llmattack.agent.ranking import Occlusion, logit
from llmattack.prompts.roles import Role
from llmattack.text import Candidate, Edit, Span


class Search(NamedTuple):
    name: str
    run: Callable[[Attempt, "Recipe"], Steps[Ending]]
    budget: int | None = None
    """The queries that a row may use where --budget is not given."""
    rough: bool = False
    """Whether the victim may answer its queries at a lower precision. Flips are confirmed in full."""


@dataclass(frozen=True)
class Recipe:
    families: tuple[Family, ...]
    search: Search
    checks: tuple[Check, ...] = ()
    """The checks that a costly family's edits must pass before the victim is asked about them."""
    final_checks: tuple[Check, ...] = ()
    """The checks that a flip must pass before it counts as a success."""
    within_cap: Callable[[Attempt, Candidate], bool] | None = None
    """A baseline's own limit on how much may change, whichever search joins the edits."""
    ranking: Callable[[Attempt], Steps[list[Span]]] = field(default=Occlusion())
    """How the paper's search orders the words, with the most important first."""
    measure: Callable[[Verdict], float] = logit
    """The score that the paper's search tries to lower."""
    must_improve: bool = False
    """Whether the paper's search keeps an edit only if it beats the current text, not just the original."""
    options: Options = field(default=Options())
    """The settings that this recipe was resolved with, where they make a difference to it."""

    @property
    def services(self) -> list[Loader]:
        parts: list[Family | Check] = [*self.families, *self.checks, *self.final_checks]
        return list(dict.fromkeys(loader for part in parts for loader in part.services))

    @property
    def roles(self) -> list[Role[Any]]:
        return list(dict.fromkeys(role for family in self.families for role in family.roles))

    @property
    def is_judged(self) -> bool:
        return any(isinstance(check, Judged) for check in self.final_checks)

    @property
    def quick_checks(self) -> list[Check]:
        """The final checks that don't ask the judge."""
        return [check for check in self.final_checks if not isinstance(check, Judged)]

    @property
    def resources(self) -> set[str]:
        return {name for family in self.families for name in family.resources}

    def family_of(self, edit: Edit) -> Family | None:
        """The family that made an edit. A probe, which only hides a word, has none."""
        return next((family for family in self.families if family.kind == edit.kind), None)

    def rank(self, family: Family) -> int:
        """A family's place in the order of preference. Neighbouring character families share a rank."""
        at = self.families.index(family)
        while at and not (family.keeps_its_rank or self.families[at - 1].keeps_its_rank):
            at -= 1
        return at

    def cost(self, candidate: Candidate) -> tuple[int, int, int]:
        """The key by which flips are compared, where lower is better.

        The latest rank that a flip needs counts first, then its changed characters, then its latest family.
        """
        made = [(family, edit) for edit in candidate.edits if (family := self.family_of(edit))]
        latest = max((self.families.index(family) for family, _ in made), default=0)
        return self.rank(self.families[latest]), sum(family.cost(edit) for family, edit in made), latest

    def _capped(self, attempt: Attempt, candidates: Sequence[Candidate]) -> list[Candidate]:
        allowed = filter(attempt.bounds.allows, candidates)
        return [each for each in allowed if not self.within_cap or self.within_cap(attempt, each)]

    def allowed(self, attempt: Attempt, candidates: Sequence[Candidate]) -> Steps[list[Candidate]]:
        passed = yield from unrefused(self.checks, attempt, self._capped(attempt, candidates))
        return [candidate for candidate, _ in passed]

    def candidates(
        self, attempt: Attempt, families: Sequence[Family], current: Candidate, place: Span
    ) -> Steps[list[Candidate]]:
        """The current text with this place edited, in each way that these families are allowed."""
        offered: list[Candidate] = []
        rest = current.minus(*filter(place.holds, current.edits))
        for family in families:
            proposals = yield from family.propose(attempt, current, place)
            offered += (rest.plus(*proposal) for proposal in proposals)
        offered = self._capped(attempt, offered)
        if all(family.cheap for family in families):
            return offered
        passed = yield from self.allowed(attempt, offered)
        attempt.usage.update(substitutes=len(offered), substitutes_passed=len(passed))
        return passed
