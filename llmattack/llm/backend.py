"""What the two back ends have in common."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol

import regex

from llmattack.lexicon import is_word
from llmattack.prompts.roles import COUNT
from llmattack.records.settings import Decode

if TYPE_CHECKING:
    from langchain_core.language_models import LanguageModelInput
    from langchain_core.messages import AIMessage
    from langchain_core.runnables import Runnable

    ChatModel = Runnable[LanguageModelInput, AIMessage]

MAX_TOKENS = {"text": 120, "json": 80}
TOP_TOKENS = 20  # the most that vLLM gives
PIECE_TOKENS = 3  # how many more tokens may complete a word piece

# vLLM refuses uniqueItems.
SCHEMA = {
    "type": "object",
    "properties": {"synonyms": {"type": "array", "items": {"type": "string"}, "maxItems": COUNT}},
    "required": ["synonyms"],
    "additionalProperties": False,
}


class LLMBackend(Protocol):
    provenance: dict[str, Any]
    """The model that really answers."""

    def chat(self, decode: Decode, fixed_start: str) -> "ChatModel":
        """A greedy chat model whose prompts all open with `fixed_start`.

        For `topk` the last message is the start of the answer, and the reply lists the likeliest next
        words, one a line.
        """
        ...


def word_starts(tokens: Sequence[str]) -> list[str]:
    """Those of the likeliest next tokens that can begin a word, one for each spelling."""
    starts: dict[str, str] = {}
    for token in tokens:
        if regex.fullmatch(r" ?\p{L}{2,}", token):
            starts.setdefault(token.strip().lower(), token)
    return list(starts.values())


def is_piece(token: str) -> bool:
    """Whether the model should finish this token. Short words such as "con" mostly begin longer ones."""
    return len(token.strip()) <= 3 or not is_word(token.strip())


def finished_word(piece: str, continuation: str) -> str | None:
    """The dictionary word that a piece and its continuation spell, if they do."""
    word = regex.split(r"\P{L}", piece.strip() + continuation, maxsplit=1)[0]
    return word if is_word(word) else None
