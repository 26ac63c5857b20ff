"""The LLM as a service in one role. It sends prompts in batches, logs the replies and reads them."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from llmattack.llm.backend import Capability, Completion, LLMBackend, Messages, Request
from llmattack.prompts.non_answers import without_thinking
from llmattack.prompts.parser import after_start, holds_any
from llmattack.prompts.templates import Prompt
from llmattack.records.replies import Replies, Reply
from llmattack.settings import LLMChoice
from llmattack.text import in_turn

_FULL_BATCH = 32  # The embedded model writes this many replies in about twice the time of one.
_NO_REPLY = "(no answer)"  # Some servers refuse a conversation that has an empty message.


class Turn(NamedTuple):
    """An earlier exchange of a conversation: the role's question, and the logged reply to it."""

    question: Any
    reply: Reply


class Inquiry(NamedTuple):
    """A question that a search needs answered now."""

    question: Any
    upcoming: Iterable[Any] = ()
    """The questions that the search will ask next if it goes on. They may fill a half-empty batch."""
    earlier: Sequence[Turn] = ()
    """The conversation so far, oldest turn first."""
    seed: int = 0
    """Which sample is wanted, if the role samples. The same seed gives the same reply."""


class Answer(NamedTuple):
    items: list[Any]
    """What the role read from the reply. A refusal or an unreadable reply has no items."""
    reply: Reply


class Chat:
    """Answers the inquiries of one role with one model. Chats may share a back end, and a log of replies."""

    def __init__(self, backend: LLMBackend, choice: LLMChoice, prompt: Prompt, replies: Replies) -> None:
        self._backend, self._model, self._replies = backend, choice.model, replies
        self._prompt, self._role = prompt, prompt.role
        self._form = prompt.role.form(choice.decode)
        self._shape = prompt.role.shape if self._form == "json" else None
        self._is_served = choice.backend != "transformers"
        self._fill_to = _FULL_BATCH if not self._is_served and self._form != "topk" else 0
        self._with_secrets: dict[str, Reply] = {}  # These replies cannot be logged whole.

    def __call__(self, inquiries: Sequence[Inquiry]) -> list[Answer | BaseException]:
        """Return the answer to each inquiry, or what went wrong. A logged reply is never asked for again."""
        new: dict[str, tuple[Inquiry, Request]] = {}

        def plan(inquiry: Inquiry) -> str:
            key, request = self._request(inquiry)
            if self._known(key) is None:
                new[key] = (inquiry, request)
            return key

        keys = [plan(inquiry) for inquiry in inquiries]
        # When few rows are left, their next questions take the places in the batch that would stay empty.
        for inquiry in in_turn(map(_upcoming, inquiries)):
            if not 0 < len(new) < self._fill_to:
                break
            plan(inquiry)
        failures = self._ask(new)
        return [failures.get(key) or self._read(key, one) for key, one in zip(keys, inquiries, strict=True)]

    def messages(self, inquiry: Inquiry) -> Messages:
        """Return an inquiry's conversation. It has no system message, as Mistral's template takes none."""
        messages: Messages = []
        for question, reply in inquiry.earlier:
            start = "" if _was_not_prefilled(reply) else self._role.answer_start(question, self._form)
            written = start + without_thinking(reply["reply"], structured=bool(self._shape))
            messages += [("user", self._prompt.render(question)), ("assistant", written.strip() or _NO_REPLY)]
        messages.append(("user", self._prompt.render(inquiry.question)))
        if start := self._role.answer_start(inquiry.question, self._form):
            messages.append(("assistant", start))
        return messages

    def _request(self, inquiry: Inquiry) -> tuple[str, Request]:
        """Return the request for an inquiry, and the key under which its reply is logged.

        Stored run folders hold these keys, so what goes into one must not change.
        """
        messages, limits = self.messages(inquiry), self._role.limits(inquiry.question, self._form)
        sampling = [[limits.temperature, inquiry.seed]] if limits.temperature else []
        whole = json.dumps([self._model, self._form, messages, *limits.avoid, *sampling])
        key = hashlib.sha256(whole.encode()).hexdigest()[:32]
        # A seed that comes from the key differs between prompts, and does not depend on the batch.
        return key, Request(
            messages, limits, self._shape, int(key[:7], 16), self._prompt.opening(inquiry.question)
        )

    def _ask(self, new: dict[str, tuple[Inquiry, Request]]) -> dict[str, BaseException]:
        """Log the replies as they come, and return the failures by their keys."""
        keys, failures = list(new), {}
        requests = [request for _, request in new.values()]
        for index, outcome in self._backend.answer(requests, self._form):
            key = keys[index]
            if isinstance(outcome, BaseException):
                failures[key] = outcome
            else:
                self._log(key, new[key][0], outcome)
        return failures

    def _log(self, key: str, inquiry: Inquiry, completion: Completion) -> None:
        reply = Reply(
            key=key,
            role=self._role.name,
            reply=completion.text,
            finish_reason=completion.finish_reason,
            prompt_tokens=completion.prompt_tokens,
            completion_tokens=completion.completion_tokens,
        )
        if inquiry.earlier:
            reply["earlier"] = inquiry.earlier[-1].reply["key"]
        if completion.without:
            reply["without"] = [capability.value for capability in completion.without]
        if (hidden := self._backend.hide_secrets(completion.text)) != completion.text:
            # The altered text is logged under another key, so that it is never replayed. This process keeps
            # the whole reply in memory, and a resumed run asks the model again.
            self._with_secrets[key] = reply
            reply = reply | {"key": f"{key}-hidden", "reply": hidden}
        variables = self._role.variables(inquiry.question)
        self._replies.add(reply | {name: variables[name] for name in self._role.logged})  # type: ignore[arg-type]

    def _known(self, key: str) -> Reply | None:
        return self._replies.get(key) or self._with_secrets.get(key)

    def _read(self, key: str, inquiry: Inquiry) -> Answer:
        """Read the items of a reply, and check what the server did not enforce."""
        reply, question = self._known(key), inquiry.question
        assert reply is not None
        text, cut_off = reply["reply"], reply["finish_reason"] == "length"
        if Capability.PREFILL in reply.get("without", ()):
            text = after_start(text, self._role.answer_start(question, self._form))
        if self._shape:
            value = self._shape.read(text, cut_off)
            items = [] if value is None else self._role.unpack(question, value)
        else:
            items = self._role.parse(question, text, cut_off)
        # Even vLLM lets some banned words through, because it bans only one way to spell each in tokens.
        if self._is_served and (banned := self._role.limits(question, self._form).avoid):
            items = [item for item in items if not holds_any(item, banned)]
        return Answer(items, reply)


def _upcoming(inquiry: Inquiry) -> Iterable[Inquiry]:
    return (inquiry._replace(question=question) for question in inquiry.upcoming)


def _was_not_prefilled(reply: Reply) -> bool:
    """Whether the model wrote the start of this reply itself."""
    return not {Capability.PREFILL, Capability.LOGPROBS}.isdisjoint(reply.get("without", ()))
