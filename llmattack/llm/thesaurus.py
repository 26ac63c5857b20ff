"""The service that searches ask for substitutes: prompt, reply log, chat model and parser."""

import hashlib
import json
from collections.abc import Sequence
from typing import NamedTuple

from llmattack.llm.backend import LLMBackend
from llmattack.prompts.parser import parse_reply
from llmattack.prompts.templates import Prompt, answer_start
from llmattack.records.replies import Replies, Reply
from llmattack.records.settings import LLMChoice
from llmattack.text import Context

Messages = list[tuple[str, str]]


class Suggestion(NamedTuple):
    substitutes: list[str]
    reply: Reply


class Thesaurus:
    def __init__(self, backend: LLMBackend, choice: LLMChoice, prompt: Prompt, replies: Replies) -> None:
        self._chat = backend.chat(choice.decode, prompt.fixed_start)
        self._choice = choice
        self._prompt = prompt
        self._replies = replies

    def messages(self, context: Context) -> Messages:
        # No system message: Mistral's chat template has no place for one.
        messages = [("user", self._prompt.render(context))]
        if self._choice.decode == "topk":
            messages.append(("assistant", answer_start(context.word)))
        return messages

    def __call__(self, contexts: Sequence[Context]) -> list[Suggestion | Exception]:
        """Substitutes for each word, or what went wrong. No prompt is sent twice."""
        keys, new = [], {}
        for context in contexts:
            messages = self.messages(context)
            request = json.dumps([self._choice.model, self._choice.decode, messages])
            keys.append(hashlib.sha256(request.encode()).hexdigest()[:32])
            if self._replies.get(keys[-1]) is None:
                new[keys[-1]] = (context, messages)
        failures = self._ask(new)
        return [
            failures.get(key) or self._suggestion(key, each) for key, each in zip(keys, contexts, strict=True)
        ]

    def _ask(self, requests: dict[str, tuple[Context, Messages]]) -> dict[str, Exception]:
        """Log the replies as they come, and return the failures."""
        keys, failures = list(requests), {}
        answers = self._chat.batch_as_completed(
            [messages for _, messages in requests.values()], return_exceptions=True
        )
        for index, answer in answers:
            key = keys[index]
            if isinstance(answer, Exception):
                failures[key] = answer
                continue
            context, usage = requests[key][0], answer.usage_metadata
            self._replies.add(
                {
                    "key": key,
                    "word": context.word,
                    "sentence": context.sentence,
                    "reply": answer.text,
                    "finish_reason": answer.response_metadata.get("finish_reason"),
                    "prompt_tokens": usage["input_tokens"] if usage else 0,
                    "completion_tokens": usage["output_tokens"] if usage else 0,
                }
            )
        return failures

    def _suggestion(self, key: str, context: Context) -> Suggestion:
        reply = self._replies.get(key)
        assert reply is not None
        cut_off = reply["finish_reason"] == "length"
        return Suggestion(parse_reply(reply["reply"], context.word, cut_off=cut_off), reply)
