"""The job of a small model that runs here: to paraphrase a sentence while its choice of words is steered."""

from typing import Any, NamedTuple

from llmattack.prompts.parser import parse_bare_line
from llmattack.prompts.roles import Form, Limits, Role


class Paraphrasing(NamedTuple):
    wording: str
    """The passage, or an earlier paraphrase of it."""
    favoured: tuple[tuple[str, float], ...] = ()
    """These steer the decoding, and are not in the prompt."""


class _Paraphrases(Role[Paraphrasing]):
    """Says a passage in other words, in one line."""

    name, built_in, logged = "paraphrases", ("paraphrases",), ("wording",)
    samples = (Paraphrasing("The plot is thin."), Paraphrasing("Stocks fell"))

    def variables(self, question: Paraphrasing) -> dict[str, Any]:
        return {"wording": " ".join(question.wording.split())}

    def limits(self, question: Paraphrasing, form: Form) -> Limits:
        """Let a paraphrase be about twice as long as its passage, at four bytes to a token."""
        return Limits(12 + len(question.wording.encode()) // 2, stop_loops=True, favoured=question.favoured)

    def answer_start(self, question: Paraphrasing, form: Form) -> str:
        """It has no quotation mark, because only a word that follows a space can be steered."""
        return "Reworded:"

    def parse(self, question: Paraphrasing, reply: str, cut_off: bool) -> list[str]:
        return parse_bare_line(reply, cut_off)


PARAPHRASES = _Paraphrases()
