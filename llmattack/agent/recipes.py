"""The built-in families, attacks and searches by name, and how a name becomes a recipe."""

from dataclasses import replace
from typing import Any

from llmattack.agent.adaptive import ADAPTIVE
from llmattack.agent.baselines.bae import BAE
from llmattack.agent.baselines.bert_attack import BERT_ATTACK
from llmattack.agent.baselines.deepwordbug import DEEPWORDBUG
from llmattack.agent.baselines.pwws import PWWS
from llmattack.agent.baselines.textfooler import TEXTFOOLER
from llmattack.agent.families import Family, Options
from llmattack.agent.families.accents import ACCENTS
from llmattack.agent.families.asides import Asides
from llmattack.agent.families.invisibles import INVISIBLES
from llmattack.agent.families.leet import LEETSPEAK
from llmattack.agent.families.lookalikes import Lookalikes
from llmattack.agent.families.own import own_family
from llmattack.agent.families.padding import Padding
from llmattack.agent.families.paraphrases import Paraphrases, SmallRewrites
from llmattack.agent.families.respelling import CharacterFamily
from llmattack.agent.families.rewrites import Conversation, Rewrites
from llmattack.agent.families.smuggling import SMUGGLING
from llmattack.agent.families.spacing import SPACING
from llmattack.agent.families.stretching import STRETCH
from llmattack.agent.families.styles import STYLED
from llmattack.agent.families.synonyms import Synonyms
from llmattack.agent.families.typos import TYPOS
from llmattack.agent.greedy import PAPER
from llmattack.agent.guard import SameLook
from llmattack.agent.guard.judging import Judged
from llmattack.agent.recipe import Recipe
from llmattack.support.errors import InputError
from llmattack.support.functions import UserFunction, joined_parts

SEARCHES = {search.name: search for search in (PAPER, ADAPTIVE)}

FAMILIES: dict[str, Family] = {
    "homoglyph": Lookalikes(),
    "typo": TYPOS,
    "leet": LEETSPEAK,
    "spacing": SPACING,
    "invisible": INVISIBLES,
    "accent": ACCENTS,
    "stretch": STRETCH,
    "styled": STYLED,
    "synonym": Synonyms(),
    "rewrite": Rewrites(),
    "aside": Asides(),
    "padding": Padding(),
    "smuggling": SMUGGLING,
}
CHARACTERS = [
    name for name, family in FAMILIES.items() if isinstance(family, CharacterFamily) and family.by_default
]

RECIPES = {
    "hybrid": Recipe((Synonyms(), Lookalikes()), ADAPTIVE),
    "natural": Recipe((Synonyms(), Rewrites(), Asides()), ADAPTIVE),
    "lexical": Recipe((Synonyms(),), PAPER),
    "hg1": Recipe((Lookalikes("paper"),), PAPER),
    "hg2": Recipe((Lookalikes("paper", ends_only=True),), PAPER),
    "textfooler": TEXTFOOLER,
    "bert-attack": BERT_ATTACK,
    "bae": BAE,
    "deepwordbug": DEEPWORDBUG,
    "pwws": PWWS,
}


def _part(given: Any) -> str | UserFunction:
    if UserFunction.is_named_by(given):
        return UserFunction(given, "--attack")
    if not isinstance(given, str) or given not in {*RECIPES, *FAMILIES}:
        raise InputError(
            f"There is no attack {given!r}. Give --attack one of {', '.join(RECIPES)}; or a family "
            f"({', '.join(FAMILIES)} or file.py:function); or families joined by +."
        )
    return given


def parts_of(attack: Any) -> list[str | UserFunction]:
    """An attack's name, or its families. `characters` stands for all the character families."""
    return [
        _part(one)
        for part in joined_parts(attack)
        for one in (CHARACTERS if part == "characters" else [part])
    ]


def _joined(parts: list[str | UserFunction]) -> Recipe:
    if named := next((part for part in parts if part in RECIPES), None):
        if len(parts) > 1:
            raise InputError(f"{named} is a whole attack. + joins families: {', '.join(FAMILIES)} or yours.")
        return RECIPES[str(named)]
    families = tuple(FAMILIES[part] if isinstance(part, str) else own_family(part) for part in parts)
    if len({family.kind for family in families}) < len(families):
        raise InputError("Two of the families that --attack joins have one name. Drop or rename one.")
    return Recipe(families, ADAPTIVE)


def resolve(
    parts: list[str | UserFunction],
    search: str | None,
    options: Options,
    converses: bool = False,
    has_own_judge: bool = False,
    is_small: bool = False,
    has_own_rewrites: bool = False,
) -> Recipe:
    """The recipe with all that the settings decide: its search, its families' options and its guard.

    If the LLM `converses`, the adaptive search gets its substitutes and rewordings from a conversation.
    With a judge that the user has named, single substitutes are judged too.
    An LLM that `is_small` gets stricter checks on its rewordings. It is asked for paraphrases, unless the
    user has given a template for rewrites.
    """
    recipe = _joined(parts)
    chosen = SEARCHES[search or recipe.search.name]
    families = tuple(
        replace(family, at_random=chosen is PAPER) if isinstance(family, Lookalikes) else family
        for family in (each.configured(options) for each in recipe.families)
    )
    if converses and chosen is not PAPER:
        talking = (Synonyms, Rewrites)
        families = tuple(Conversation(f.kind, f.tries) if isinstance(f, talking) else f for f in families)
    elif is_small:
        small = SmallRewrites() if has_own_rewrites else Paraphrases()
        families = tuple(small if isinstance(family, Rewrites) else family for family in families)
    glyphs = next((family.table for family in families if isinstance(family, Lookalikes)), None)
    recipe = replace(recipe, families=families, search=chosen)
    chains = [] if options.guard_threshold is None else [family.checks(options) for family in families]
    if chains and has_own_judge and any(isinstance(family, Synonyms) for family in families):
        chains.append(((), (Judged(),)))
    # Two families may bring the same check, which then runs once.
    first, heavy = (
        tuple({type(check): check for chain in chains for check in chain[moment]}.values())
        for moment in (0, 1)
    )
    if not first:
        return replace(recipe, options=Options(glyphs))
    final = (SameLook(), *first, *heavy)
    return replace(recipe, checks=first, final_checks=final, options=options._replace(glyphs=glyphs))
