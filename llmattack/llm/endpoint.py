"""Checking that a vLLM server answers and serves the model, before anything slow is loaded."""

import logging
import os
from dataclasses import dataclass
from typing import Any

import httpx

from llmattack.errors import InputError, ModelError, describe
from llmattack.records.files import public_url

log = logging.getLogger(__name__)

KEY_VARIABLE = "VLLM_API_KEY"
_CHECK_SECONDS = 4


@dataclass(frozen=True)
class Endpoint:
    url: str
    model: str
    weights: str
    """What the server says that it loaded under that name."""

    @property
    def provenance(self) -> dict[str, Any]:
        return {"name": self.model, "backend": "vllm", "weights": self.weights, "revision": None}


def api_key() -> str:
    return os.environ.get(KEY_VARIABLE, "").strip()


def how_to_get_a_server(model: str) -> str:
    return (
        f"Start a server on a machine with a GPU (vllm serve {model}) and give its address with --base-url; "
        "or install the extra (pip install '.[vllm]') and leave --base-url out, to have one started; "
        "or leave out --model and --base-url to use the embedded model."
    )


def connect(base_url: str, model: str) -> Endpoint:
    """Find the model on a server. The URL may be given with or without its /v1."""
    try:
        address = httpx.URL(base_url)
    except httpx.InvalidURL as error:
        raise InputError(f"The server's URL is not valid ({error}). Try http://localhost:8000/v1.") from None
    url = str(address.copy_with(path="/v1") if address.path == "/" else address).rstrip("/")
    shown = public_url(url)
    headers = {"Authorization": f"Bearer {api_key()}"} if api_key() else {}
    try:
        response = httpx.get(f"{url}/models", headers=headers, timeout=_CHECK_SECONDS)
    except (httpx.LocalProtocolError, UnicodeError):
        raise InputError(f"{KEY_VARIABLE} holds characters that a header can't. Set it again.") from None
    except httpx.HTTPError as error:
        raise ModelError(
            f"No vLLM server answers at {shown} ({describe(error, 80)}). {how_to_get_a_server(model)}"
        ) from None
    if response.status_code in (401, 403):
        raise ModelError(f"The server at {shown} refuses our key. Set {KEY_VARIABLE} to its --api-key.")
    try:
        served = {entry["id"]: entry.get("root") or entry["id"] for entry in response.json()["data"]}
    except (ValueError, KeyError, TypeError, AttributeError):
        raise ModelError(
            f"{shown} does not answer as a vLLM server does (HTTP {response.status_code} for its /models); "
            f"the URL usually ends in /v1. {how_to_get_a_server(model)}"
        ) from None
    if model not in served:
        raise InputError(
            f"The server at {shown} does not serve {model}. Give --model one of: {', '.join(served)}."
        )
    if served[model] != model:
        log.warning("The server answers as %s with the weights of %s.", model, served[model])
    return Endpoint(url, model, served[model])
