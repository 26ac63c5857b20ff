"""A chat model whose requests can be abandoned. LangChain's own batches wait for their threads."""

from collections.abc import Callable, Coroutine, Iterator, Sequence
from typing import Any

from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessage
from langchain_core.runnables import Runnable

from llmattack.network.loop import as_finished, finish


class RemoteChat(Runnable[LanguageModelInput, AIMessage]):
    def __init__(self, ask: Callable[[LanguageModelInput], Coroutine[Any, Any, AIMessage]]) -> None:
        self._ask = ask

    def invoke(self, input: LanguageModelInput, *args: Any, **options: Any) -> AIMessage:
        return finish(self._ask(input))

    def batch_as_completed(
        self, inputs: Sequence[LanguageModelInput], *args: Any, **options: Any
    ) -> Iterator[tuple[int, Any]]:
        for place, future in as_finished(map(self._ask, inputs)):
            yield place, (options.get("return_exceptions") and future.exception()) or future.result()

    def batch(self, inputs: list[LanguageModelInput], *args: Any, **options: Any) -> list[AIMessage]:
        replies = dict(self.batch_as_completed(inputs, **options))
        return [replies[place] for place in range(len(inputs))]
