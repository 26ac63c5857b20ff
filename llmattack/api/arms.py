"""From settings to arms: every combination of the repeated flags that makes a difference."""

import hashlib
import logging
import re
from pathlib import Path

from llmattack.agent.guard.score import DEFAULT_THRESHOLD
from llmattack.agent.protocol import LLM
from llmattack.agent.recipe import Recipe
from llmattack.agent.recipes import RECIPES
from llmattack.errors import InputError
from llmattack.llm.choices import ALIASES, llm_choices, short_name
from llmattack.prompts.templates import BUILT_IN
from llmattack.records.files import public_url
from llmattack.records.settings import Arm, Defence, LLMChoice, RunSettings, named_values

log = logging.getLogger(__name__)

_ADAPTIVE_BUDGET = 1000


def _slug(readable: str, whole: str | None = None) -> str:
    """A safe part of a folder's name. Where it can't say all, a hash of the `whole` keeps it apart."""
    slug = re.sub(r"[^a-z0-9]+", "-", readable.lower()).strip("-")[:40]
    return f"{slug}-{hashlib.sha256(whole.encode()).hexdigest()[:6]}" if whole else slug


def _name(attack: str, llm: LLMChoice | None, defence: Defence, settings: RunSettings) -> str:
    """Depends on the arm alone, so that it stays the same when others join it."""
    parts = [attack]
    if llm:
        own_server = public_url(llm.base_url) if llm.base_url and llm.base_url != settings.base_url else ""
        plain = llm.model in ALIASES.values() and not own_server
        parts += [
            _slug(short_name(llm.model), None if plain else llm.model + own_server),
            _slug(Path(llm.prompt).stem, None if llm.prompt in BUILT_IN else llm.prompt),
            llm.decode,
        ]
    return "_".join(parts if defence == "none" else [*parts, defence])


def _recipe(attack: str) -> Recipe:
    if attack not in RECIPES:
        raise InputError(f"There is no attack {attack!r}. Give --attack one of: {', '.join(RECIPES)}.")
    return RECIPES[attack]


def _arm(attack: str, llm: LLMChoice | None, defence: Defence, settings: RunSettings) -> Arm:
    recipe = RECIPES[attack]
    search = settings.search or recipe.search
    threshold = DEFAULT_THRESHOLD if settings.guard_threshold is None else settings.guard_threshold
    return Arm(
        name=_name(attack, llm, defence, settings),
        attack=attack,
        search=search,
        glyphs=(recipe.lookalikes.table or settings.glyphs) if recipe.lookalikes else None,
        guard_threshold=threshold if llm and settings.guard == "on" else None,
        budget=settings.budget or (_ADAPTIVE_BUDGET if search == "adaptive" else None),
        defence=defence,
        llm=llm,
    )


def plan_arms(settings: RunSettings) -> list[Arm]:
    """The arms, with each model's together so that it is loaded once."""
    recipes = {attack: _recipe(attack) for attack in settings.attack or ["hybrid"]}
    with_llm = [attack for attack, recipe in recipes.items() if LLM in recipe.services]
    ways: list[tuple[str, LLMChoice | None]] = [
        (attack, None) for attack in recipes if attack not in with_llm
    ]
    if with_llm:
        ways += [(attack, choice) for choice in llm_choices(settings) for attack in with_llm]
    elif settings.model or settings.prompt or settings.decode or settings.base_url:
        log.warning("%s asks no LLM, so the LLM's settings are not used.", " and ".join(recipes))
    used = {name for recipe in recipes.values() for name in recipe.resources}
    if unused := named_values("resource", settings.resource).keys() - used:
        raise InputError(f"None of these attacks uses a resource {min(unused)!r}. Drop that --resource.")
    defences: list[Defence] = list(dict.fromkeys(settings.defence)) or ["none"]
    return [_arm(attack, llm, defence, settings) for attack, llm in ways for defence in defences]
