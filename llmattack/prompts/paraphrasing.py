"""A small model's job in rewording a passage, which is to paraphrase it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from llmattack.prompts.parser import parse_numbered
from llmattack.prompts.roles import Form, Limits, Role

_MOST_TOKENS = 150  # A batch takes as many steps as its longest reply, so a long passage gets fewer lines.


class Paraphrasing(NamedTuple):
    passage: str
    listed: tuple[str, ...]
    """The words that the victim leans on."""
    casual: bool = False
    """Whether everyday wording is wanted. The listed words are then banned in decoding."""


class _Paraphrases(Role[Paraphrasing]):
    """Says a whole passage in several other ways, in a numbered list."""

    name, built_in, logged = "paraphrases", ("paraphrases",), ("passage", "casual")
    samples = (Paraphrasing("The plot is thin.", ("thin",)), Paraphrasing("Stocks fell", ()))

    def variables(self, question: Paraphrasing) -> dict[str, Any]:
        return question._asdict()

    def alike(self, question: Paraphrasing) -> Sequence[Any]:
        return [sample._replace(casual=question.casual) for sample in self.samples]

    def form(self, decode: Form) -> Form:
        return "text"

    def limits(self, question: Paraphrasing, form: Form) -> Limits:
        """A word in capitals may be a keyword to send, such as STOP, so that spelling is never banned."""
        lines, banned = (2, question.listed) if question.casual else (3, ())
        spellings = dict.fromkeys(one for word in banned for one in (word.lower(), word.capitalize()))
        tokens = min(lines * (12 + len(question.passage.encode()) // 2), _MOST_TOKENS)
        return Limits(tokens, tuple(spellings), stop_loops=True, lines=lines)

    def answer_start(self, question: Paraphrasing, form: Form) -> str:
        return "1."

    def parse(self, question: Paraphrasing, reply: str, cut_off: bool) -> list[str]:
        return parse_numbered(self.answer_start(question, "text") + reply, cut_off)


PARAPHRASES = _Paraphrases()
