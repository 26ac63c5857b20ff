"""The service that searches ask for substitutes: prompt, reply log, chat model and parser."""

import hashlib
import json
from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

from llmattack.llm.backend import LLMBackend
from llmattack.prompts.parser import parse_reply
from llmattack.prompts.templates import Prompt, answer_start
from llmattack.records.replies import Replies, Reply
from llmattack.records.settings import LLMChoice
from llmattack.text import Context, Inquiry

Messages = list[tuple[str, str]]

# The embedded model writes this many replies in about twice the time of one.
_FULL_BATCH = 32


class Suggestion(NamedTuple):
    substitutes: list[str]
    reply: Reply


class Thesaurus:
    def __init__(self, backend: LLMBackend, choice: LLMChoice, prompt: Prompt, replies: Replies) -> None:
        self._chat = backend.chat(choice.decode, prompt.fixed_start)
        self._choice = choice
        self._prompt = prompt
        self._replies = replies
        self._fill_to = _FULL_BATCH if choice.backend == "transformers" and choice.writes else 0

    def messages(self, context: Context) -> Messages:
        # No system message: Mistral's chat template has no place for one.
        messages = [("user", self._prompt.render(context))]
        if self._choice.decode == "topk":
            messages.append(("assistant", answer_start(context.word)))
        return messages

    def __call__(self, inquiries: Sequence[Inquiry]) -> list[Suggestion | Exception]:
        """Substitutes for each word, or what went wrong. No prompt is sent twice."""
        new: dict[str, tuple[Context, Messages]] = {}

        def request(context: Context) -> str:
            messages = self.messages(context)
            whole = json.dumps([self._choice.model, self._choice.decode, messages])
            key = hashlib.sha256(whole.encode()).hexdigest()[:32]
            if self._replies.get(key) is None:
                new[key] = (context, messages)
            return key

        keys = [request(each.context) for each in inquiries]
        # When few rows are left, their next words take the places that would stay empty.
        for context in filter(None, chain.from_iterable(zip_longest(*(each.upcoming for each in inquiries)))):
            if not 0 < len(new) < self._fill_to:
                break
            request(context)
        failures = self._ask(new)
        return [
            failures.get(key) or self._suggestion(key, each.context)
            for key, each in zip(keys, inquiries, strict=True)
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
