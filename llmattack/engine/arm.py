"""One combination of the repeatable settings, resolved before any model loads."""

from dataclasses import dataclass

from llmattack.agent.recipe import Recipe
from llmattack.prompts.templates import Prompt
from llmattack.records.settings import Defence, LLMChoice


@dataclass(frozen=True)
class Arm:
    name: str
    attack: str
    recipe: Recipe
    code: dict[str, str]
    """The hashes of the user's own families."""
    budget: int | None
    defence: Defence
    llm: LLMChoice | None
    prompts: tuple[Prompt, ...]
    """One for each of the recipe's roles."""
    seed: int
    select: str
    trim: bool

    def gains_from_16_bits(self, local_victim: bool) -> bool:
        embedded = self.llm is not None and self.llm.backend == "transformers"
        return (
            embedded
            or any(check.services for check in self.recipe.final_checks)
            or (local_victim and self.recipe.search.rough)
        )
