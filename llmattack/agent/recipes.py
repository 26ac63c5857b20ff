"""The attacks and the searches, by name."""

from collections.abc import Callable

from llmattack.agent.adaptive import adaptive
from llmattack.agent.greedy import greedy
from llmattack.agent.lookalikes import Lookalikes
from llmattack.agent.protocol import LLM, Steps, Target
from llmattack.agent.recipe import Recipe
from llmattack.agent.synonyms import synonyms

SEARCHES: dict[str, Callable[[Target, Recipe], Steps[None]]] = {"paper": greedy, "adaptive": adaptive}

RECIPES = {
    "hybrid": Recipe(substituter=synonyms, lookalikes=Lookalikes(), search="adaptive", services=(LLM,)),
    "lexical": Recipe(substituter=synonyms, services=(LLM,)),
    "homoglyph": Recipe(lookalikes=Lookalikes(), search="adaptive"),
    "hg1": Recipe(lookalikes=Lookalikes("paper")),
    "hg2": Recipe(lookalikes=Lookalikes("paper", ends_only=True)),
}
