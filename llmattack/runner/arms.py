"""From settings to arms: every combination of the repeated flags that makes a difference."""

import hashlib
import logging
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from llmattack.agent.families import Options
from llmattack.agent.families.own import OwnFunction
from llmattack.agent.guard.score import DEFAULT_THRESHOLD
from llmattack.agent.recipes import parts_of, resolve
from llmattack.engine.arm import Arm
from llmattack.errors import InputError
from llmattack.llm.choices import ALIASES, llm_choices, short_name
from llmattack.prompts.roles import SUBSTITUTES
from llmattack.prompts.templates import BUILT_IN, Prompt
from llmattack.records.files import public_url
from llmattack.records.settings import Defence, LLMChoice, RunSettings, named_values

log = logging.getLogger(__name__)

_UNDEFENDED: list[Defence] = ["none"]


def _slug(readable: str, whole: str | None = None) -> str:
    """A safe part of a folder's name. Where it can't say all, a hash of the `whole` keeps it apart."""
    slug = re.sub(r"[^a-z0-9+]+", "-", readable.lower()).strip("-")[: 40 if whole else 120]
    return f"{slug}-{hashlib.sha256(whole.encode()).hexdigest()[:6]}" if whole else slug


def _llm_name(llm: LLMChoice, settings: RunSettings) -> list[str]:
    own_server = public_url(llm.base_url) if llm.base_url and llm.base_url != settings.base_url else ""
    plain = llm.model in ALIASES.values() and not own_server
    return [
        _slug(short_name(llm.model), None if plain else llm.model + own_server),
        _slug(Path(llm.prompt).stem, None if llm.prompt in BUILT_IN else llm.prompt),
        llm.decode,
    ]


def _arms_of(attack: Any, settings: RunSettings, select: str) -> list[Arm]:
    threshold = DEFAULT_THRESHOLD if settings.guard_threshold is None else settings.guard_threshold
    parts = parts_of(attack)
    recipe = resolve(
        parts, settings.search, Options(settings.glyphs, threshold if settings.guard == "on" else None)
    )
    name = "+".join(part.name if isinstance(part, OwnFunction) else part for part in parts)
    code = {f"family {part.name}": part.digest for part in parts if isinstance(part, OwnFunction)}
    budget, trim, arms = settings.budget or recipe.search.budget, bool(settings.task), []
    llms: list[LLMChoice | None] = [*llm_choices(settings)] if recipe.roles else [None]
    for llm in llms:
        prompts: tuple[Prompt, ...] = ()
        if llm:  # a prompt takes the place of its own role's default, and only substitutes have a decoding
            given = Prompt(llm.prompt)
            prompts = tuple(
                given if role == given.role else Prompt(role.built_in[0]) for role in recipe.roles
            )
            llm = llm if given in prompts else replace(llm, prompt=prompts[0].name)
            llm = llm if SUBSTITUTES in recipe.roles else replace(llm, decode="text")
        for defence in settings.defence or _UNDEFENDED:
            # The name depends on the arm alone, so that it stays the same when others join it.
            pieces = [
                _slug(name, name if code else None),
                *(_llm_name(llm, settings) if llm else ()),
            ]
            own = "_".join(pieces if defence == "none" else [*pieces, defence])
            arms.append(
                Arm(own, name, recipe, code, budget, defence, llm, prompts, settings.seed, select, trim)
            )
    return arms


def plan_arms(settings: RunSettings, select: str = "all") -> list[Arm]:
    """The arms, with each LLM's together so that it is loaded once."""
    arms: dict[str, Arm] = {}
    for arm in (
        each for attack in settings.attack or ["hybrid"] for each in _arms_of(attack, settings, select)
    ):
        if arms.setdefault(arm.name, arm).code != arm.code:
            raise InputError(f"Two different families are named {arm.attack}. Rename one.")
    llms = list(dict.fromkeys([None, *(arm.llm for arm in arms.values())]))
    if not llms[1:] and (settings.model or settings.prompt or settings.decode or settings.base_url):
        log.warning("No attack here asks an LLM, so the LLM's settings are not used.")
    if llms[1:] and (
        idle := set(settings.prompt) - {each.name for arm in arms.values() for each in arm.prompts}
    ):
        raise InputError(
            f"{min(idle)} asks for {Prompt(min(idle)).role.name}, and none of these attacks does."
        )
    used = {name for arm in arms.values() for name in arm.recipe.resources}
    if unused := named_values("resource", settings.resource).keys() - used:
        raise InputError(f"None of these attacks uses a resource {min(unused)!r}. Drop that --resource.")
    return sorted(arms.values(), key=lambda arm: llms.index(arm.llm))
