"""What the LLM is asked for. A role has its templates, their variables and a parser of the replies."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from llmattack.prompts.parser import parse_reply
from llmattack.text import Context

QuestionT = TypeVar("QuestionT")

COUNT = 10  # the paper's


@dataclass(frozen=True)
class Role(ABC, Generic[QuestionT]):
    """It has no state, so a copy that has travelled to a worker equals the original."""

    name: ClassVar[str]
    built_in: ClassVar[tuple[str, ...]]
    samples: ClassVar[tuple[Any, ...]]
    """Two questions with nothing in common, to try a template on."""
    logged: ClassVar[tuple[str, ...]]
    """The variables that go into replies.jsonl. A template has to depend on the first."""

    @abstractmethod
    def variables(self, question: QuestionT) -> dict[str, Any]: ...

    @abstractmethod
    def answer_start(self, question: QuestionT, decode: str) -> str | None:
        """What is put in the model's mouth."""

    @abstractmethod
    def parse(self, question: QuestionT, reply: str, cut_off: bool) -> list[str]: ...


class _Substitutes(Role[Context]):
    name, built_in, logged = "substitutes", ("context", "steps", "list"), ("word", "sentence")
    samples = (Context("The plot is ", "thin", "."), Context("", "Stocks", " fell sharply today"))

    def variables(self, question: Context) -> dict[str, Any]:
        return question._asdict() | {"sentence": question.sentence, "count": COUNT}

    def answer_start(self, question: Context, decode: str) -> str | None:
        return f'Synonyms of "{question.word}":' if decode == "topk" else None

    def parse(self, question: Context, reply: str, cut_off: bool) -> list[str]:
        return parse_reply(reply, question.word, cut_off=cut_off)


SUBSTITUTES = _Substitutes()
