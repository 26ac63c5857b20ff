"""A small model's two jobs in rewording a passage phrase by phrase: to offer phrases, and to rate one."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from llmattack.prompts.parser import parse_phrasings
from llmattack.prompts.roles import Form, Limits, Role

_WAYS = 4  # So many phrasings of each word are asked for.
_UNSEEN = -20.0  # The log-probability of an answer that is not among the likeliest tokens.
_BARE_ANSWER = 1.5  # The log-odds of a yes from a server that gives no probabilities.


class Phrasing(NamedTuple):
    passage: str
    listed: tuple[str, ...]
    """The words to say in other ways."""
    opposite: bool = False
    """Whether their opposites are wanted instead."""


class _Phrasings(Role[Phrasing]):
    """Lists other ways to say several words of a passage. Its items are pairs of a word and one such way."""

    name, built_in, logged = "phrasings", ("phrasings",), ("listed", "passage")
    samples = (Phrasing("The plot is thin.", ("plot", "thin")), Phrasing("Stocks fell", ("fell",)))

    def variables(self, question: Phrasing) -> dict[str, Any]:
        return question._asdict() | {"ways": _WAYS}

    def alike(self, question: Phrasing) -> Sequence[Any]:
        return [sample._replace(opposite=question.opposite) for sample in self.samples]

    def form(self, decode: Form) -> Form:
        return "text"

    def limits(self, question: Phrasing, form: Form) -> Limits:
        return Limits(4 * _WAYS * len(question.listed), stop_loops=True, lines=len(question.listed))

    def answer_start(self, question: Phrasing, form: Form) -> str:
        return f"{question.listed[0]}:"

    def parse(self, question: Phrasing, reply: str, cut_off: bool) -> list[tuple[str, str]]:
        return parse_phrasings(self.answer_start(question, "text") + reply, question.listed, cut_off)


class Change(NamedTuple):
    """One phrase for another, between a few words on either side."""

    before: str
    old: str
    new: str
    after: str


class _Ratings(Role[Change]):
    """Says whether one phrase can stand for another. Its item is the log-odds of a yes."""

    name, built_in, logged = "ratings", ("rating",), ("new", "old")
    samples = (Change("The plot is ", "thin", "slight", "."), Change("", "Stocks", "Shares", " fell"))

    def variables(self, question: Change) -> dict[str, Any]:
        return question._asdict()

    def form(self, decode: Form) -> Form:
        return "text"

    def limits(self, question: Change, form: Form) -> Limits:
        return Limits(1, logprobs=True)

    def answer_start(self, question: Change, form: Form) -> str:
        return "Answer:"

    def weigh(self, rivals: Mapping[str, float]) -> list[float]:
        return [rivals.get(" Yes", _UNSEEN) - rivals[" No"]] if " No" in rivals else []

    def parse(self, question: Change, reply: str, cut_off: bool) -> list[float]:
        return {"yes": [_BARE_ANSWER], "no": [-_BARE_ANSWER]}.get(reply.strip().lower(), [])


PHRASINGS, RATINGS = _Phrasings(), _Ratings()
