"""Model names and their defaults."""

import difflib
import re
from itertools import product

from llmattack.errors import InputError
from llmattack.records.settings import Backend, Decode, LLMChoice, LLMSettings

EMBEDDED = "HuggingFaceTB/SmolLM2-360M-Instruct"
SERVED = {
    "mistral": "mistralai/Mistral-7B-Instruct-v0.3",
    "llama3": "meta-llama/Meta-Llama-3-8B-Instruct",
}
LOCAL = {"embedded": EMBEDDED, "embedded-large": "HuggingFaceTB/SmolLM2-1.7B-Instruct"}
ALIASES = SERVED | LOCAL

_PAPER_DEFAULTS: tuple[str, Decode] = ("context", "text")
_SMALL_MODEL_DEFAULTS: tuple[str, Decode] = ("context", "topk")  # see docs/results.md


def _choices_for(spec: str | None, settings: LLMSettings) -> list[LLMChoice]:
    name, url = (*re.split(r"@(?=https?://)", spec or "embedded", maxsplit=1), settings.base_url)[:2]
    assert name is not None
    backend: Backend = settings.backend or ("transformers" if name in LOCAL and not url else "vllm")
    if url and backend == "transformers":
        raise InputError("--backend transformers runs the model here, so it takes no server URL. Drop one.")
    if url and not re.match(r"https?://[^/]", url):
        raise InputError("A server's URL starts with http:// or https://, as in http://localhost:8000/v1.")
    unknown = name not in ALIASES and not url and "/" not in name
    if unknown and (close := difflib.get_close_matches(name.lower(), ALIASES, n=1)):
        raise InputError(f"There is no model {name!r}. Did you mean --model {close[0]}?")
    model = ALIASES.get(name, name)
    prompt, decode = _SMALL_MODEL_DEFAULTS if model in LOCAL.values() else _PAPER_DEFAULTS
    return [
        LLMChoice(model, backend, url, *way)
        for way in product(settings.prompt or [prompt], settings.decode or [decode])
    ]


def llm_choices(settings: LLMSettings) -> list[LLMChoice]:
    """Every combination of model, prompt and decoding, with each model's together."""
    specs: list[str | None] = [*settings.model] or [None]
    return list(dict.fromkeys(choice for spec in specs for choice in _choices_for(spec, settings)))


def short_name(model: str) -> str:
    return next(
        (alias for alias, full in SERVED.items() if full == model), model.rstrip("/").rpartition("/")[2]
    )
