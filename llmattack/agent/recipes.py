"""The attacks and the searches, by name."""

from collections.abc import Callable
from dataclasses import replace

from llmattack.agent.adaptive import adaptive
from llmattack.agent.baselines.bae import BAE
from llmattack.agent.baselines.bert_attack import BERT_ATTACK
from llmattack.agent.baselines.deepwordbug import DEEPWORDBUG
from llmattack.agent.baselines.pwws import PWWS
from llmattack.agent.baselines.textfooler import TEXTFOOLER
from llmattack.agent.greedy import greedy
from llmattack.agent.guard import guard, keeping_meaning, replaceable
from llmattack.agent.lookalikes import Lookalikes
from llmattack.agent.protocol import LLM, Steps, Target
from llmattack.agent.recipe import Recipe
from llmattack.agent.synonyms import synonyms

SEARCHES: dict[str, Callable[[Target, Recipe], Steps[None]]] = {"paper": greedy, "adaptive": adaptive}

_LEXICAL = Recipe(substituter=synonyms, replaceable=replaceable, guard=keeping_meaning, services=(LLM, guard))

RECIPES = {
    "hybrid": replace(_LEXICAL, lookalikes=Lookalikes(), search="adaptive"),
    "lexical": _LEXICAL,
    "homoglyph": Recipe(lookalikes=Lookalikes(), search="adaptive"),
    "hg1": Recipe(lookalikes=Lookalikes("paper")),
    "hg2": Recipe(lookalikes=Lookalikes("paper", ends_only=True)),
    "textfooler": TEXTFOOLER,
    "bert-attack": BERT_ATTACK,
    "bae": BAE,
    "deepwordbug": DEEPWORDBUG,
    "pwws": PWWS,
}
