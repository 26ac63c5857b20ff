"""How a search talks to the engine.

A search is a generator. It yields a request and is sent the answer, so it reads like pseudocode and is
tested with plain functions. The engine alone counts queries, and decides what a success is.
"""

import math
import random
from collections import Counter
from collections.abc import Callable, Generator, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from llmattack.agent.threat import Bounds
from llmattack.llm.chat import Inquiry, Turn
from llmattack.prompts.roles import Lesson, QuestionT, Role
from llmattack.text import FIELDS, Candidate, Edit, Span, words_of

ResultT = TypeVar("ResultT")


class Verdict(NamedTuple):
    """What the victim makes of a text, seen from the class that it gave the original."""

    flipped: bool
    margin: float
    """How far the text is from a flip: the logit of the original's class less that of the best other class.
    With a target, it is the best other logit less the target's. Without scores, it is 1 or -1."""
    logit: float
    probability: float
    graded: bool = True
    """Whether the answer says more than its label. Scores of exactly 0 and 1 do not."""


class Trial(NamedTuple):
    candidate: Candidate
    verdict: Verdict


class Score(NamedTuple):
    """Asks the victim about candidates, and is answered with a Verdict for each.

    The answer is shorter when the budget ends, and with `until_flip` it ends at the first flip.
    """

    candidates: Sequence[Candidate]
    until_flip: bool = False


class Confirm(NamedTuple):
    """Asks whether a flip counts. It does if the final checks pass it and the stock victim repeats it."""

    candidate: Candidate


class Ask(NamedTuple):
    """Asks a helper model, such as the LLM or the guard, and is answered with a result for each item."""

    service: Hashable
    items: Sequence[Any]


class OutOfBudgetError(Exception):
    """Raised inside a search at a request that it can't afford. It may still confirm what it has found."""


class Ending(NamedTuple):
    """Why a search stopped. The engine knows by itself whether it found a success."""

    reason: str
    held: bool = False
    """Whether the row was tried enough for a failure to count as evidence that the victim is robust."""
    stages: Mapping[str, str] = {}
    """Each stage that ran, with its own reason for stopping."""


Steps = Generator[Score | Confirm | Ask, Any, ResultT]


class Suggestion(NamedTuple):
    """A rewording that the LLM offered, and the candidate that it makes."""

    tactic: str
    text: str
    candidate: Candidate


class Harmless(NamedTuple):
    """Text that a filter should let through, for padding a row that it should catch."""

    words: tuple[str, ...]
    """The likeliest to look harmless come first."""
    texts: tuple[str, ...]


@dataclass(frozen=True)
class Attempt:
    """The attack on one row: what its search starts from, and what it counts on the way."""

    original: Candidate
    verdict: Verdict
    budget: int | None
    rng: random.Random
    reach: tuple[int, ...] | None = None
    """How many characters of each text the victim reads, where that is known."""
    bounds: Bounds = field(default_factory=Bounds)
    queries_left: Callable[[], float] = lambda: math.inf
    """How many more queries the engine will answer."""
    reading: Callable[[Sequence[str]], Sequence[Hashable]] | None = None
    """What the victim reads of each word, where that is known."""
    usage: Counter[str] = field(default_factory=Counter)
    refusals: Counter[str] = field(default_factory=Counter)
    quick_victim: bool = False
    """Whether a query takes less time than choosing it well."""
    memory: dict[Hashable, Any] = field(default_factory=dict)
    """What a recipe's parts keep between their calls."""
    weights: dict[Span, float] = field(default_factory=dict)
    """The most that an edit of each place has lowered the margin."""
    classes: tuple[str, str | None] = ("", None)
    """The names of the class to leave, and of the one to reach if that is known."""
    lessons: tuple[Lesson, ...] = ()
    harmless: Harmless | None = None
    """It is None unless the victim is a filter, and this row is of the class that it catches."""
    suggestions: list[Suggestion] = field(default_factory=list)
    stock: dict[Edit, bool] = field(default_factory=dict)
    """The edits that the phrase book has offered, each with whether the book is sure that it fits."""
    answer_to: Callable[[Candidate], Verdict | None] = lambda candidate: None
    """What the victim has said of a candidate, if it has been asked."""
    refused: dict[tuple[Edit, ...], str] = field(default_factory=dict)
    """Why a check refused a candidate, by its edits."""
    reasons: dict[tuple[Edit, ...], str] = field(default_factory=dict)
    """What the judge said of a candidate in its own words."""
    upcoming: list[Span] = field(default_factory=list)
    """The places that will be asked about next, where the search knows that beforehand."""

    @cached_property
    def words(self) -> list[Span]:
        """The words that the threat model lets the attack edit."""
        return list(filter(self.bounds.is_open, words_of(self.original.original)))

    def outcome_of(self, candidate: Candidate) -> tuple[str, float | None]:
        """A sentence on what became of a suggestion, and its margin if the victim gave one."""
        if not candidate.edits:
            return "It changes no word.", None
        verdict, refusal = self.answer_to(candidate), self.refused.get(candidate.edits)
        score = round(verdict.margin, 1) if verdict and verdict.graded else None
        fooled = "It fooled the classifier" if verdict and verdict.flipped else ""
        if refusal:
            opening = f"{fooled}, but was refused" if fooled else "It was refused"
            return f"{opening}: {refusal}. {self.reasons.get(candidate.edits, '')}".strip(), score
        if not self.bounds.allows(candidate):
            return "It was refused: it moves a link or another protected part, or changes too much.", None
        return (
            f"{fooled}." if fooled else "It did not fool the classifier." if verdict else "It was not tried.",
            score,
        )

    def is_read(self, place: Span) -> bool:
        """Whether the victim reads as far as this place, which may be the empty span at the end of a text."""
        index = FIELDS.index(place.field)
        return self.reach is None or min(place.start, place.end - 1) < self.reach[index]


class Setup(NamedTuple):
    """What a service is loaded with."""

    device: str
    precision: str
    resources: Mapping[str, str]


class Service(NamedTuple):
    """A helper model. `answer` takes the items of many rows at once."""

    name: str
    answer: Callable[[list[Any]], Sequence[Any]]
    models: Mapping[str, Any]
    """The models that it loaded, for run.json."""


Loader = Callable[[Setup], Service]
"""Loads a service. `Ask` names a service by its loader, and the LLM by a role."""


def ask(service: Hashable, item: Any) -> Steps[Any]:
    (answer,) = yield Ask(service, [item])
    return answer


def ask_llm(
    attempt: Attempt,
    role: Role[QuestionT],
    questions: Sequence[QuestionT],
    upcoming: Iterable[QuestionT] = (),
) -> Steps[list[list[Any]]]:
    """Ask the LLM, count its tokens, and return the items that were read from each reply."""
    answers = (yield Ask(role, [Inquiry(question, upcoming) for question in questions])) if questions else []
    return [_counted(attempt, *answer) for answer in answers]


def converse(
    attempt: Attempt, role: Role[QuestionT], question: QuestionT, turns: list[Turn]
) -> Steps[list[Any]]:
    """Ask the next question of a conversation, add it to `turns`, and return the items of the reply."""
    items, reply = yield from ask(role, Inquiry(question, (), tuple(turns), attempt.rng.randrange(2**31)))
    turns.append(Turn(question, reply))
    return _counted(attempt, items, reply)


def _counted(attempt: Attempt, items: list[Any], reply: Mapping[str, Any]) -> list[Any]:
    tokens = {name: reply[name] for name in ("prompt_tokens", "completion_tokens")}
    attempt.usage.update(tokens, llm_calls=1, unusable_replies=int(not items))
    return items


def trials(candidates: Sequence[Candidate], *, until_flip: bool = False) -> Steps[list[Trial]]:
    verdicts = (yield Score(candidates, until_flip)) if candidates else []
    return list(map(Trial, candidates, verdicts))
