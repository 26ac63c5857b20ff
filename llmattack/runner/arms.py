"""From settings to arms: every combination of the repeated flags that makes a difference."""

import hashlib
import logging
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import regex

from llmattack.agent.families import Options
from llmattack.agent.greedy import PAPER
from llmattack.agent.guard.score import DEFAULT_THRESHOLD
from llmattack.agent.recipes import CHARACTERS, FAMILIES, RECIPES, parts_of, resolve
from llmattack.agent.threat import Threat
from llmattack.defences import Defence, vocabulary_texts
from llmattack.engine.arm import Arm
from llmattack.llm.choices import ALIASES, is_small, judge_choice, llm_choices, short_name
from llmattack.prompts.roles import ASIDES, CONVERSATION, JUDGEMENTS, REWRITES, SUBSTITUTES
from llmattack.prompts.templates import BUILT_IN, Prompt
from llmattack.settings import DataSettings, GateSettings, LLMChoice, RunSettings, named_values
from llmattack.support.errors import InputError
from llmattack.support.files import public_url
from llmattack.support.functions import UserFunction, joined_parts
from llmattack.text.links import LINKS_AND_MARKUP

log = logging.getLogger(__name__)

_QUERIES_A_FAMILY = 300


def slug(readable: str, whole: str | None = None) -> str:
    """A safe part of a folder's name. With `whole`, a hash of that is added, so that names don't collide."""
    slug = re.sub(r"[^a-z0-9+]+", "-", readable.lower()).strip("-")[: 40 if whole else 120]
    return f"{slug}-{hashlib.sha256(whole.encode()).hexdigest()[:6]}" if whole else slug


def _llm_name(llm: LLMChoice, settings: RunSettings) -> list[str]:
    own_server = public_url(llm.base_url) if llm.base_url and llm.base_url != settings.base_url else ""
    plain = llm.model in ALIASES.values() and not own_server
    return [
        slug(short_name(llm.model), None if plain else llm.model + own_server),
        slug(Path(llm.prompt).stem, None if llm.prompt in BUILT_IN else llm.prompt),
        llm.decode,
    ]


def _threat(attack: str | UserFunction, settings: RunSettings) -> Threat:
    try:
        own = tuple(map(regex.compile, settings.protect))
    except regex.error as error:
        raise InputError(f"A --protect is no regular expression ({error}). Mend it.") from None
    as_published = (
        isinstance(attack, str) and attack in RECIPES and RECIPES[attack].search is PAPER and not own
    )
    usual = () if settings.no_protect or as_published else (LINKS_AND_MARKUP,)
    return Threat(usual + own, settings.edit, settings.max_edits, settings.max_length)


def plan_defences(settings: GateSettings) -> list[Defence]:
    """The defences. A --vocabulary file of the same type as the data is read with the data's flags."""
    data, reading = getattr(settings, "data", None), None
    if data and settings.vocabulary and Path(data).suffix == Path(settings.vocabulary).suffix:
        names = {"text_column", "pair_column", "no_header", "encoding"}
        reading = DataSettings(**settings.model_dump(include=names))
    vocabulary = vocabulary_texts(settings.vocabulary, reading)
    defences = [Defence(spec, vocabulary) for spec in settings.defence or ["none"]]
    if vocabulary and not any("vocabulary" in each.hashes for each in defences):
        raise InputError("--vocabulary is for --defence spelling. Add that, or drop it.")
    return defences


def _converses(llm: LLMChoice, settings: RunSettings) -> bool:
    """Whether the LLM gets a conversation. It doesn't with a template for substitutes or rewrites."""
    role = Prompt(llm.prompt).role
    return role == CONVERSATION or (role in (ASIDES, JUDGEMENTS) and not (is_small(llm) or settings.decode))


def _judge(llm: LLMChoice, settings: RunSettings) -> LLMChoice | None:
    judge = judge_choice(settings.judge, settings) if settings.judge else None
    if (
        judge
        and judge.backend == "vllm"
        and not judge.base_url
        and (llm.base_url or judge.model != llm.model)
    ):
        raise InputError("Only the attacking LLM's server can be started here. Give --judge NAME@URL.")
    return judge


def _arms_of(attack: Any, settings: RunSettings, select: str, defences: list[Defence]) -> list[Arm]:
    threshold = DEFAULT_THRESHOLD if settings.guard_threshold is None else settings.guard_threshold
    parts, options = parts_of(attack), Options(settings.glyphs, threshold if settings.guard == "on" else None)
    recipe = resolve(parts, settings.search, options)
    names = tuple(part.name if isinstance(part, UserFunction) else part for part in parts)
    name = "+".join(names)
    code = {f"family {part.name}": part.digest for part in parts if isinstance(part, UserFunction)}
    threat, arms = _threat(parts[0], settings), []
    llms: list[LLMChoice | None] = (
        [*llm_choices(settings, settings.attack == ["rewrite"])] if recipe.roles else [None]
    )
    for llm in llms:
        prompts: tuple[Prompt, ...] = ()
        if llm:  # A given prompt replaces the default of its own role. Only substitutes have a decoding.
            given, converses = Prompt(llm.prompt), _converses(llm, settings)
            recipe = resolve(
                parts,
                settings.search,
                options,
                converses,
                has_own_judge=bool(settings.judge),
                is_small=is_small(llm),
                has_own_rewrites=given.role == REWRITES,
            )
            roles = [*recipe.roles, *[JUDGEMENTS] * recipe.is_judged]
            prompts = tuple(given if role == given.role else Prompt(role.built_in[0]) for role in roles)
            llm = llm if given in prompts else replace(llm, prompt=prompts[0].name)
            llm = llm if SUBSTITUTES in recipe.roles else replace(llm, decode="text")
        for defence in defences:
            pieces = [slug(name, name if code else None), *(_llm_name(llm, settings) if llm else ())]
            pieces += [slug(defence.name, defence.name if defence.is_own else None)] if defence else []
            arms.append(
                Arm(
                    parts=names,
                    name_parts=tuple(pieces),
                    recipe=recipe,
                    code=code | defence.hashes,
                    budget=settings.budget or recipe.search.budget,
                    defence=defence,
                    llm=llm,
                    prompts=prompts,
                    seed=settings.seed,
                    select=select,
                    trim=bool(settings.task),
                    threat=threat,
                    judge=_judge(llm, settings) if llm and recipe.is_judged else None,
                )
            )
    return arms


def plan_arms(settings: RunSettings, select: str = "all") -> list[Arm]:
    """The arms, with each LLM's together so that it is loaded once."""
    arms: dict[str, Arm] = {}
    defences = plan_defences(settings)
    for arm in (
        each
        for attack in settings.attack or ["hybrid"]
        for each in _arms_of(attack, settings, select, defences)
    ):
        if arms.setdefault(arm.name, arm).code != arm.code:
            raise InputError(f"Two different functions of {arm.name} have one name. Rename one.")
    llms = list(dict.fromkeys([None, *(arm.llm for arm in arms.values())]))
    if not llms[1:] and (settings.model or settings.prompt or settings.decode or settings.base_url):
        log.warning("No attack here asks an LLM, so the LLM's settings are not used.")
    if llms[1:] and (
        idle := set(settings.prompt) - {each.name for arm in arms.values() for each in arm.prompts}
    ):
        raise InputError(
            f"{min(idle)} asks for {Prompt(min(idle)).role.name}, and none of these attacks does."
        )
    if settings.judge and not any(arm.judge for arm in arms.values()):
        raise InputError("--judge is for synonyms and rewordings with the guard on. Drop it, or add those.")
    used = {name for arm in arms.values() for name in arm.recipe.resources}
    if unused := named_values("resource", settings.resource).keys() - used:
        raise InputError(f"None of these attacks uses a resource {min(unused)!r}. Drop that --resource.")
    return sorted(arms.values(), key=lambda arm: llms.index(arm.llm))


def _preference(family: Any) -> tuple[int, str]:
    """Sorts the character families first, then the user's own by name, and last those that ask the LLM."""
    if UserFunction.is_named_by(family):
        return len(CHARACTERS), UserFunction(family, "--attack").name
    return list(FAMILIES).index(family) + (family not in CHARACTERS), ""


def audit_arms(settings: RunSettings, select: str) -> list[Arm]:
    """An audit's arms: each attack alone, and then all families together, behind each defence."""
    if any(len(each) > 1 for each in (settings.victim, settings.model, settings.prompt, settings.decode)):
        raise InputError("An audit takes one victim and one LLM. To compare several, repeat the flag in run.")
    usual = [name for name, family in FAMILIES.items() if family.by_default]
    given = [part for attack in settings.attack or usual for part in joined_parts(attack)]
    if settings.model and not any(resolve(parts_of(part), None, Options()).roles for part in given):
        given += ["synonym", "rewrite"]  # An LLM is named in order to be used.
    alone = list(
        dict.fromkeys(one for part in given for one in (CHARACTERS if part == "characters" else [part]))
    )
    families = sorted(
        (each for each in alone if each in FAMILIES or UserFunction.is_named_by(each)), key=_preference
    )
    attacks = [*alone, tuple(families)] if families[1:] else alone
    arms = plan_arms(settings.model_copy(update={"attack": attacks}), select)
    return sorted((_in_audit(arm, settings) for arm in arms), key=lambda arm: arm.together)


def _in_audit(arm: Arm, settings: RunSettings) -> Arm:
    """The families together have to try all that each tries alone, or a row that holds stays undecided."""
    if len(arm.parts) == 1:
        return arm
    needed = arm.budget and max(arm.budget, _QUERIES_A_FAMILY * len(arm.parts))
    return replace(arm, together=True, budget=settings.budget or needed)
