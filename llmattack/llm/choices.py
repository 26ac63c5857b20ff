"""Model names and their defaults."""

import difflib
import os
import re
from itertools import product

import psutil

from llmattack.network.urls import WRAPPING, checked_url, resembles_url
from llmattack.settings import Backend, Decode, LLMChoice, LLMSettings
from llmattack.support.errors import InputError

EMBEDDED = "HuggingFaceTB/SmolLM2-360M-Instruct"
SERVED = {
    "mistral": "mistralai/Mistral-7B-Instruct-v0.3",
    "llama3": "meta-llama/Meta-Llama-3-8B-Instruct",
}
LOCAL = {
    "embedded": EMBEDDED,
    "embedded-large": "HuggingFaceTB/SmolLM2-1.7B-Instruct",
    "embedded-3b": "HuggingFaceTB/SmolLM3-3B",
}
ALIASES = SERVED | LOCAL

_MEMORY_FOR_3B = 23 * 2**30  # A run in 32 bits takes up to 21 GiB, of which the weights are 12.
_CAPABLE_MODEL_DEFAULTS: tuple[str, Decode] = ("agent", "text")
_SMALL_MODEL_DEFAULTS: tuple[str, Decode] = ("context", "topk")  # see docs/results.md


def name_and_url(spec: str, base_url: str | None, flag: str = "--model") -> tuple[str, str | None]:
    name, *own = re.split(rf"@(?=[{WRAPPING}]*https?://)", spec, maxsplit=1, flags=re.IGNORECASE)
    name = name.strip(WRAPPING)
    if resembles_url(name) and not os.path.exists(name):  # noqa: PTH110 (never raises)
        raise InputError(f"{flag} takes NAME, or NAME@URL with a URL that starts with http:// or https://.")
    if own:
        return name, checked_url(own[0], f"The URL in {flag}")
    return name, checked_url(base_url, "--base-url") if base_url else None


def _choices_for(spec: str | None, settings: LLMSettings) -> list[LLMChoice]:
    name, url = name_and_url(spec or "embedded", settings.base_url)
    backend: Backend = settings.backend or ("transformers" if name in LOCAL and not url else "vllm")
    if url and backend == "transformers":
        raise InputError("--backend transformers runs the model here, so it takes no server URL. Drop one.")
    unknown = name not in ALIASES and not url and "/" not in name
    if unknown and (close := difflib.get_close_matches(name.lower(), ALIASES, n=1)):
        raise InputError(f"There is no model {name!r}. Did you mean --model {close[0]}?")
    model = ALIASES.get(name, name)
    prompt, decode = _SMALL_MODEL_DEFAULTS if model in LOCAL.values() else _CAPABLE_MODEL_DEFAULTS
    prompt = (
        _SMALL_MODEL_DEFAULTS[0] if settings.decode else prompt
    )  # Only single substitutes have a decoding.
    return [
        LLMChoice(model, backend, url, *way, alias=name if name in SERVED else None)
        for way in product(settings.prompt or [prompt], settings.decode or [decode])
    ]


def _has_room_for_3b() -> bool:
    return bool(psutil.virtual_memory().total >= _MEMORY_FOR_3B)


def llm_choices(settings: LLMSettings, only_rewrites: bool = False) -> list[LLMChoice]:
    """Every combination of model, prompt and decoding, with each model's together.

    For a command that asks `only_rewrites`, the default is the embedded model that writes them best.
    """
    is_worth_it = only_rewrites and not settings.base_url and _has_room_for_3b()
    specs: list[str | None] = [*settings.model] or ["embedded-3b" if is_worth_it else None]
    return list(dict.fromkeys(choice for spec in specs for choice in _choices_for(spec, settings)))


def judge_choice(spec: str, settings: LLMSettings) -> LLMChoice:
    """The model that --judge names. --base-url is its server too, unless it is an embedded model."""
    is_local = name_and_url(spec, None, "--judge")[0] in LOCAL
    own = {"prompt": ["judge"], "decode": ["text"], "backend": None} | (
        {"base_url": None} if is_local else {}
    )
    return _choices_for(spec, settings.model_copy(update=own))[0]


def is_small(llm: LLMChoice) -> bool:
    return llm.model in LOCAL.values()


def short_name(model: str) -> str:
    return next(
        (alias for alias, full in SERVED.items() if full == model), model.rstrip("/").rpartition("/")[2]
    )
