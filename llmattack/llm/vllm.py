"""The vLLM back end: LangChain's OpenAI client, set up as vLLM needs it."""

import threading
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import openai
from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessage, convert_to_messages
from langchain_core.messages.ai import add_usage
from langchain_core.runnables import RunnableLambda
from langchain_openai import ChatOpenAI
from pydantic import SecretStr

from llmattack.errors import ModelError, OutageError, describe
from llmattack.llm.backend import (
    MAX_TOKENS,
    PIECE_TOKENS,
    SCHEMA,
    TOP_TOKENS,
    finished_word,
    is_piece,
    word_starts,
)
from llmattack.llm.endpoint import Endpoint, api_key
from llmattack.records.files import public_url
from llmattack.records.settings import Decode, LLMSettings

if TYPE_CHECKING:
    from llmattack.llm.backend import Chat

_PREFILLED = {"continue_final_message": True, "add_generation_prompt": False}
_FAIL_FAST_SECONDS = 1.0


class VLLMBackend:
    def __init__(self, endpoint: Endpoint, settings: LLMSettings) -> None:
        self.provenance = endpoint.provenance
        self._url = public_url(endpoint.url)
        self._slots = threading.Semaphore(settings.concurrency)
        self._concurrency = settings.concurrency
        self._outage: tuple[float, OutageError] | None = None
        # The client retries by itself, and honours Retry-After.
        self._client = ChatOpenAI(
            model=endpoint.model,
            base_url=endpoint.url,
            api_key=SecretStr(api_key() or "none"),  # without one, it would send OPENAI_API_KEY
            default_headers={"OpenAI-Organization": "", "OpenAI-Project": ""},  # and these two
            temperature=0,
            timeout=settings.timeout,
            max_retries=settings.retries,
            use_responses_api=False,
        )

    def chat(self, decode: Decode, fixed_start: str) -> "Chat":
        def ask(messages: LanguageModelInput) -> AIMessage:
            if decode == "topk":
                return self._likeliest_words(messages)
            body: dict[str, Any] = {"max_tokens": MAX_TOKENS[decode]}
            if decode == "json":
                # In extra_body, because LangChain's own structured output raises on a reply that is cut off.
                schema = {"name": "Synonyms", "schema": SCHEMA, "strict": True}
                body["response_format"] = {"type": "json_schema", "json_schema": schema}
            return self._request(messages, extra_body=body)

        return RunnableLambda(ask).with_config(max_concurrency=self._concurrency)

    def _request(self, messages: LanguageModelInput, **options: Any) -> AIMessage:
        with self._slots:
            # Once a request has used up its retries, those queued behind it needn't each wait for the same.
            if self._outage and time.monotonic() - self._outage[0] < _FAIL_FAST_SECONDS:
                raise OutageError(*self._outage[1].args)
            try:
                return self._client.invoke(messages, **options)
            except openai.BadRequestError as error:
                raise ModelError(f"The LLM server refused a prompt ({self._describe(error)}).") from None
            except Exception as error:
                outage = OutageError(f"The LLM server at {self._url} failed ({self._describe(error)}).")
                self._outage = (time.monotonic(), outage)
                raise outage from None

    @staticmethod
    def _describe(error: Exception) -> str:
        key = api_key()
        return describe(error, limit=2000).replace(key or "\0", "[hidden]")[:300]

    def _likeliest_words(self, prompt: LanguageModelInput) -> AIMessage:
        assert isinstance(prompt, Sequence)
        *question, start = convert_to_messages(prompt)
        first = self._request(
            [*question, start],
            extra_body=_PREFILLED | {"max_tokens": 1},
            logprobs=True,
            top_logprobs=TOP_TOKENS,
        )
        try:
            tokens = [
                top["token"] for top in first.response_metadata["logprobs"]["content"][0]["top_logprobs"]
            ]
        except (KeyError, IndexError, TypeError):
            raise OutageError(
                f"The LLM server at {self._url} gives no logprobs. Use --decode text."
            ) from None
        # A SentencePiece vocabulary writes the space before a word as "▁".
        starts = word_starts([token.replace("▁", " ") for token in tokens])
        pieces = [token for token in starts if is_piece(token)]

        def finish(piece: str) -> AIMessage:
            body = _PREFILLED | {"max_tokens": PIECE_TOKENS}
            return self._request([*question, AIMessage(f"{start.text} {piece.strip()}")], extra_body=body)

        endings = dict(zip(pieces, RunnableLambda(finish).batch(pieces), strict=True))
        usage = first.usage_metadata
        for ending in endings.values():
            usage = add_usage(usage, ending.usage_metadata)
        words = [finished_word(token, endings[token].text if token in endings else "") for token in starts]
        return AIMessage(
            "\n".join(filter(None, words)), usage_metadata=usage, response_metadata={"finish_reason": "stop"}
        )
