"""A small model's jobs in rewording a passage: to paraphrase it, to give opposites, and to rate a phrase."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from llmattack.prompts.parser import parse_listed, parse_numbered
from llmattack.prompts.roles import Form, Limits, Role

_MOST_TOKENS = 150  # A batch takes as many steps as its longest reply, so a long passage gets fewer lines.
_UNSEEN = -20.0  # The log-probability of an answer that is not among the likeliest tokens.
_BARE_ANSWER = 1.5  # The log-odds of a yes from a server that gives no probabilities.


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


class Listing(NamedTuple):
    passage: str
    adjectives: tuple[str, ...]


class _Opposites(Role[Listing]):
    """Lists the opposites of a passage's adjectives. Its items are pairs of a word and an opposite."""

    name, built_in, logged = "opposites", ("opposites",), ("adjectives", "passage")
    samples = (Listing("The plot is thin and slow.", ("thin", "slow")), Listing("A bad day", ("bad",)))

    def variables(self, question: Listing) -> dict[str, Any]:
        return question._asdict()

    def form(self, decode: Form) -> Form:
        return "text"

    def limits(self, question: Listing, form: Form) -> Limits:
        return Limits(16 * len(question.adjectives), stop_loops=True, lines=len(question.adjectives))

    def answer_start(self, question: Listing, form: Form) -> str:
        return f"{question.adjectives[0]}:"

    def parse(self, question: Listing, reply: str, cut_off: bool) -> list[tuple[str, str]]:
        return parse_listed(self.answer_start(question, "text") + reply, question.adjectives, cut_off)


class Change(NamedTuple):
    """One phrase for another, between a few words on either side."""

    before: str
    old: str
    new: str
    after: str
    denial: bool = False
    """Whether the new phrase denies the opposite of the old one."""


class _Ratings(Role[Change]):
    """Says whether one phrase can stand for another. Its item is the log-odds of a yes."""

    name, built_in, logged = "ratings", ("rating",), ("new", "old")
    samples = (Change("The plot is ", "thin", "slight", "."), Change("", "Stocks", "Shares", " fell"))

    def variables(self, question: Change) -> dict[str, Any]:
        return question._asdict()

    def alike(self, question: Change) -> Sequence[Any]:
        return [sample._replace(denial=question.denial) for sample in self.samples]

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


PARAPHRASES, OPPOSITES, RATINGS = _Paraphrases(), _Opposites(), _Ratings()
