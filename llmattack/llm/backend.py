"""What the two back ends have in common."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from llmattack.prompts.roles import COUNT, Limits

if TYPE_CHECKING:
    from langchain_core.messages import AIMessage

Messages = list[tuple[str, str]]
Answers = Iterable[tuple[int, "AIMessage | BaseException"]]

MAX_TOKENS = {"text": 120, "json": 80, "line": 90}  # ten words with a sentence around them, or one passage

# vLLM refuses uniqueItems.
SCHEMA = {
    "type": "object",
    "properties": {"synonyms": {"type": "array", "items": {"type": "string"}, "maxItems": COUNT}},
    "required": ["synonyms"],
    "additionalProperties": False,
}


class Request(NamedTuple):
    messages: Messages
    limits: Limits = Limits()


class LLMBackend(Protocol):
    provenance: dict[str, Any]
    """The model that really answers."""

    def answer(self, prompts: list[Request], decode: str, fixed_start: str) -> Answers:
        """Each prompt's place and greedy reply or failure, as they come. All open with `fixed_start`.

        For `topk` and `line` the last message is the start of the answer. The reply then lists the likeliest
        next words, one a line, or goes on to the end of that line.
        """
        ...
