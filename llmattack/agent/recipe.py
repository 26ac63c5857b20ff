"""An attack is a recipe: a ranking, substituters, a guard and a search."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from llmattack.agent.lookalikes import Lookalikes
from llmattack.agent.protocol import Guard, Loader, Ranking, Steps, Substituter, Target, Verdict
from llmattack.agent.ranking import Occlusion, logit
from llmattack.lexicon import is_minor
from llmattack.records.settings import Arm
from llmattack.text import Candidate, Word

_LONGEST_WORD = 100  # what is longer has no substitutes, and would swell a model's prompt


def _anything(target: Target, what: Word | Candidate) -> bool:
    return True


def content_word(target: Target, word: Word) -> bool:
    return not is_minor(word.text)


@dataclass(frozen=True)
class Recipe:
    ranking: Ranking = Occlusion()  # noqa: RUF009
    substituter: Substituter | None = None
    replaceable: Callable[[Target, Word], bool] = _anything
    """Whether the substituter should be asked about a word."""
    within_cap: Callable[[Target, Candidate], bool] = _anything
    """A baseline's own limit on how much may change, whichever search joins the edits."""
    guard: Guard | None = None
    """Stands between the substituter and the victim."""
    lookalikes: Lookalikes | None = None
    """Tried after the substitutes."""
    search: str = "paper"
    services: tuple[Hashable, ...] = ()
    """`LLM`, and the loaders of the other services that the parts ask."""
    resources: tuple[str, ...] = ()
    """The names that its services look for in --resource."""
    measure: Callable[[Verdict], float] = logit
    """What the greedy search lowers."""
    must_improve: bool = False
    """Whether that search keeps an edit only if it beats the current text, not just the original."""

    def loaders(self, arm: Arm) -> list[Loader]:
        """The loaders of the services that an arm of this recipe needs, other than the LLM."""
        if arm.llm and arm.guard_threshold is None:
            return []
        return [service for service in self.services if callable(service)]

    def allowed(self, target: Target, candidates: Sequence[Candidate]) -> Steps[list[Candidate]]:
        candidates = [each for each in candidates if self.within_cap(target, each)]
        if self.guard is None or not candidates:
            return list(candidates)
        return (yield from self.guard(target, candidates))

    def substitutes(self, target: Target, current: Candidate, word: Word) -> Steps[list[Candidate]]:
        """The substituter's candidates for a word that the guard lets through."""
        if self.substituter is None or current.edit_at(word) or not self.replaceable(target, word):
            return []
        if self.services and len(word.text) > _LONGEST_WORD:
            return []
        offered = yield from self.substituter(target, current, word)
        offered = [each for each in offered if self.within_cap(target, each)]
        passed = yield from self.allowed(target, offered)
        target.usage.update(substitutes=len(offered), substitutes_passed=len(passed))
        return passed
