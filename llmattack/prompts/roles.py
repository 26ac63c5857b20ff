"""What the LLM is asked for. A role has its templates, their variables and a parser of the replies."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import regex

from llmattack.prompts.parser import parse_line, parse_reply
from llmattack.text import Context

QuestionT = TypeVar("QuestionT")

COUNT = 10  # the paper's


class Limits(NamedTuple):
    """On a reply. A small model that is only asked to avoid a word mostly writes it all the same."""

    tokens: int | None = None
    avoid: tuple[str, ...] = ()
    logprobs: bool = False


@dataclass(frozen=True)
class Role(ABC, Generic[QuestionT]):
    """It has no state, so a copy that has travelled to a worker equals the original."""

    name: ClassVar[str]
    built_in: ClassVar[tuple[str, ...]]
    samples: ClassVar[tuple[Any, ...]]
    """Two questions with nothing in common, to try a template on."""
    logged: ClassVar[tuple[str, ...]]
    """The variables that go into replies.jsonl. A template has to depend on the first."""

    def decode(self, chosen: str) -> str:
        """Only substitutes have a choice. A `line` goes on from `answer_start` to the end of its line."""
        return "line"

    def limits(self, question: QuestionT) -> Limits:
        return Limits()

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

    def decode(self, chosen: str) -> str:
        return chosen

    def variables(self, question: Context) -> dict[str, Any]:
        return question._asdict() | {"sentence": question.sentence, "count": COUNT}

    def answer_start(self, question: Context, decode: str) -> str | None:
        return f'Synonyms of "{question.word}":' if decode == "topk" else None

    def parse(self, question: Context, reply: str, cut_off: bool) -> list[str]:
        return parse_reply(reply, question.word, cut_off=cut_off)


class Rewording(NamedTuple):
    passage: str
    style: str
    words: tuple[str, ...]
    """Those that carry the victim's decision."""


class _Rewrites(Role[Rewording]):
    name, built_in, logged = "rewrites", ("direct", "examples"), ("passage", "style")
    samples = (
        Rewording("The plot is thin.", "plain English", ("thin",)),
        Rewording("Stocks fell", "slang", ()),
    )

    def variables(self, question: Rewording) -> dict[str, Any]:
        return question._asdict()

    def answer_start(self, question: Rewording, decode: str) -> str:
        return 'Rewritten: "'

    def limits(self, question: Rewording) -> Limits:
        """English has four characters to a token, so this leaves room for half as much again."""
        spellings = (one for word in question.words for one in (word, word.lower(), word.capitalize()))
        return Limits(8 + len(question.passage.encode()) * 3 // 8, tuple(dict.fromkeys(spellings)))

    def parse(self, question: Rewording, reply: str, cut_off: bool) -> list[str]:
        return parse_line(reply, cut_off)


class Remark(NamedTuple):
    text: str
    opens: bool


class _Asides(Role[Remark]):
    name, built_in, logged = "asides", ("remark",), ("text", "wanted")
    samples = (Remark("The plot is thin.", True), Remark("Stocks fell", False))

    def variables(self, question: Remark) -> dict[str, Any]:
        return {"text": question.text, "wanted": "an opener" if question.opens else "a closing remark"}

    def answer_start(self, question: Remark, decode: str) -> str:
        return 'Opener: "' if question.opens else 'Closing remark: "'

    def limits(self, question: Remark) -> Limits:
        return Limits(12)

    def parse(self, question: Remark, reply: str, cut_off: bool) -> list[str]:
        """Its first clause: a model often goes on into the text."""
        clauses = (regex.split(r"[,.:;!?]", line)[0].strip() for line in parse_line(reply, cut_off=False))
        return list(filter(None, clauses))


SUBSTITUTES, REWRITES, ASIDES = _Substitutes(), _Rewrites(), _Asides()
ROLES: tuple[Role[Any], ...] = (SUBSTITUTES, REWRITES, ASIDES)
