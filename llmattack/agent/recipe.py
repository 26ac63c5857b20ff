"""An attack is a recipe: families in order of preference, checks and a search. It is data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from llmattack.agent.checks import Check, unrefused
from llmattack.agent.families import Family, Options
from llmattack.agent.protocol import Attempt, Loader, Steps, Verdict
from llmattack.agent.ranking import Occlusion, logit
from llmattack.prompts.roles import Role
from llmattack.text import Candidate, Edit, Span


class Search(NamedTuple):
    name: str
    run: Callable[[Attempt, "Recipe"], Steps[None]]
    budget: int | None = None
    """What it gets without --budget."""
    rough: bool = False
    """Whether it may be steered by the victim at a lower precision."""


@dataclass(frozen=True)
class Recipe:
    families: tuple[Family, ...]
    search: Search
    checks: tuple[Check, ...] = ()
    """Before the victim is asked about the edits of a family that isn't cheap."""
    final_checks: tuple[Check, ...] = ()
    """On a flip, before it counts."""
    within_cap: Callable[[Attempt, Candidate], bool] | None = None
    """A baseline's own limit on how much may change, whichever search joins the edits."""
    ranking: Callable[[Attempt], Steps[list[Span]]] = field(default=Occlusion())
    """For the paper's search: the words to attack, the most important first."""
    measure: Callable[[Verdict], float] = logit
    """What that search lowers."""
    must_improve: bool = False
    """Whether it keeps an edit only if that beats the current text, not just the original."""
    options: Options = field(default=Options())
    """Those that it was resolved with and uses."""

    @property
    def services(self) -> list[Loader]:
        parts: list[Family | Check] = [*self.families, *self.checks, *self.final_checks]
        return list(dict.fromkeys(loader for part in parts for loader in part.services))

    @property
    def roles(self) -> list[Role[Any]]:
        return list(dict.fromkeys(role for family in self.families for role in family.roles))

    @property
    def resources(self) -> set[str]:
        return {name for family in self.families for name in family.resources}

    def family_of(self, edit: Edit) -> Family | None:
        """None for a probe."""
        return next((family for family in self.families if family.kind == edit.kind), None)

    def rank(self, family: Family) -> int:
        """Its place in the order of preference. Character families that stand together share one."""
        at = self.families.index(family)
        while at and not (family.keeps_its_rank or self.families[at - 1].keeps_its_rank):
            at -= 1
        return at

    def cost(self, candidate: Candidate) -> tuple[int, int, int]:
        """A result without the later ranks beats any that needs one. Then the edits count, then the order."""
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
            offered += (rest.plus(each) if isinstance(each, Edit) else rest.plus(*each) for each in proposals)
        offered = self._capped(attempt, offered)
        if all(family.cheap for family in families):
            return offered
        passed = yield from self.allowed(attempt, offered)
        attempt.usage.update(substitutes=len(offered), substitutes_passed=len(passed))
        return passed
