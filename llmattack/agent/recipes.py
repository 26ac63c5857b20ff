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

_KINDS = {
    "look-alike characters": ("homoglyph", "hybrid", "hg1", "hg2"),
    "typos": ("deepwordbug",),
    "other words": ("lexical", "hybrid", "textfooler", "bert-attack", "bae", "pwws"),
}


def coverage(attack: str) -> str:
    """What an attack tries and what it doesn't, for the gate's message."""
    tried = [kind for kind, attacks in _KINDS.items() if attack in attacks]
    others = [f"{kind} (--attack {attacks[0]})" for kind, attacks in _KINDS.items() if kind not in tried]
    return f"{' and '.join(tried)}. Not tried: {', '.join(others)}, nor any other kind of edit."
