"""The interface that the two back ends share: requests go in, and completions come out."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Any, NamedTuple, Protocol

from llmattack.prompts.roles import Form, Limits
from llmattack.prompts.shapes import Shape
from llmattack.text import encodable

Messages = list[tuple[str, str]]
"""The speaker, "user" or "assistant", and the text of each message in a conversation."""

FILTERED = "content_filter"
"""The `finish_reason` of a reply that the service's content filter blocked."""


def as_turns(messages: Messages, in_parts: bool = False) -> list[dict[str, Any]]:
    """A conversation as servers and chat templates take it. Some need each text in a list of parts."""
    texts = ((role, encodable(text)) for role, text in messages)
    return [
        {"role": role, "content": [{"type": "text", "text": text}] if in_parts else text}
        for role, text in texts
    ]


class Capability(StrEnum):
    """Something beyond plain chat completions, which a server may lack. The embedded model lacks none."""

    TEMPERATURE = "temperature"
    PREFILL = "prefill"
    STOP = "stop"
    BAD_WORDS = "bad_words"
    LOGPROBS = "logprobs"
    MANY_LOGPROBS = "top_logprobs_20"
    JSON_SCHEMA = "json_schema"
    SEED = "seed"
    THINKING_SWITCH = "chat_template_kwargs"


class Request(NamedTuple):
    messages: Messages
    """If the last message is the assistant's, it is a prefill, which the model continues."""
    limits: Limits = Limits()
    shape: type[Shape] | None = None
    """The structure to which decoding is held."""
    seed: int = 0
    """The seed of the sampling, at a temperature above 0."""
    opening: str = ""
    """The text with which the first message opens, and with which many other requests do too."""


class Completion(NamedTuple):
    """What a model wrote in reply to one request, unchanged."""

    text: str
    finish_reason: str | None = "stop"
    prompt_tokens: int = 0
    completion_tokens: int = 0
    logprobs: Sequence[dict[str, Any]] = ()
    """Each token that was written and its likeliest rivals, where the request asked for them."""
    refused: bool = False
    """Whether the server marked the reply as a refusal. The text is then empty."""
    without: tuple[Capability, ...] = ()
    """The capabilities that the request wanted, and that the reply may have been written without."""
    model: str = ""
    """The model that a server says wrote the reply."""

    @property
    def cut_off(self) -> bool:
        return self.finish_reason == "length"


Answers = Iterable[tuple[int, Completion | BaseException]]


class LLMBackend(Protocol):
    provenance: dict[str, Any]
    """The name and the weights of the model that really answers, for run.json."""

    def hide_secrets(self, text: str) -> str:
        """Return a reply as it may be shown or stored: without any key or password that it echoes."""
        ...

    def answer(self, requests: list[Request], form: Form) -> Answers:
        """Yield each request's index with its completion or its failure, in the order in which they finish.

        A `line` ends at the first line break. A `topk` reply lists the words that are likeliest to follow the
        prefill, one on each line.
        """
        ...
