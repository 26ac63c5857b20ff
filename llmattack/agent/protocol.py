"""How a search talks to the engine.

A search is a generator. It yields a request and is sent the answer, so it reads like pseudocode and is
tested with plain functions. The engine alone counts queries, and ends a search whose budget is used up.
"""

import random
from collections import Counter
from collections.abc import Callable, Generator, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from llmattack.records.settings import Arm
from llmattack.text import FIELDS, Candidate, Word, words_of

ResultT = TypeVar("ResultT")

LLM = "llm"
"""The service that answers an `Inquiry` with a `Suggestion`."""


class Verdict(NamedTuple):
    """What the victim makes of a text, seen from the class that it gave the original."""

    flipped: bool
    margin: float
    """That class's logit less the best other's. From a victim that gives labels alone, 1 or -1."""
    logit: float
    probability: float
    graded: bool = True
    """False where the answer says no more than its label: it has no scores, or only 0 and 1."""


class Trial(NamedTuple):
    candidate: Candidate
    verdict: Verdict


class Score(NamedTuple):
    """Answered with a Verdict for each candidate: fewer after a flip with `until_flip`, or out of budget."""

    candidates: Sequence[Candidate]
    until_flip: bool = False


class Confirm(NamedTuple):
    """Answered with whether the victim really flips. The last confirmed candidate is the row's result."""

    candidate: Candidate


class Ask(NamedTuple):
    """Answered with the service's result for each item."""

    service: Hashable
    items: Sequence[Any]


Steps = Generator[Score | Confirm | Ask, Any, ResultT]


@dataclass(frozen=True)
class Target:
    """A row as its search sees it."""

    original: Candidate
    verdict: Verdict
    arm: Arm
    rng: random.Random
    reach: tuple[int, ...] | None = None
    usage: Counter[str] = field(default_factory=Counter)
    """Counts that end up in the row."""
    memory: dict[Hashable, Any] = field(default_factory=dict)
    """What a recipe's parts keep between their calls."""
    upcoming: list[Word] = field(default_factory=list)
    """The words whose substitutes come next, where the search knows that beforehand."""

    @cached_property
    def words(self) -> list[Word]:
        return words_of(self.original.original)

    def is_read(self, word: Word) -> bool:
        return self.reach is None or word.start < self.reach[FIELDS.index(word.field)]


Ranking = Callable[[Target], Steps[list[Word]]]
"""The words to attack, the most important first."""

Substituter = Callable[[Target, Candidate, Word], Steps[list[Candidate]]]
"""The current candidate with one more edit, at this word, in each way worth trying."""

Guard = Callable[[Target, Sequence[Candidate]], Steps[list[Candidate]]]
"""Those candidates that may go to the victim, in the order in which to try them."""


class Setup(NamedTuple):
    """What a service is loaded with."""

    device: str
    precision: str
    resources: Mapping[str, str]


class Service(NamedTuple):
    """A helper model. `answer` takes the items of many rows at once."""

    answer: Callable[[list[Any]], Sequence[Any]]
    models: Mapping[str, Any]
    """What it loaded, for run.json."""


Loader = Callable[[Setup], Service]
"""A service's loader is also its name in `Ask`."""


def ask(service: Hashable, item: Any) -> Steps[Any]:
    (answer,) = yield Ask(service, [item])
    return answer


def trials(candidates: Sequence[Candidate], *, until_flip: bool = False) -> Steps[list[Trial]]:
    verdicts = (yield Score(candidates, until_flip)) if candidates else []
    return list(map(Trial, candidates, verdicts))


def try_until_flip(candidates: Sequence[Candidate]) -> Steps[tuple[Trial | None, list[Trial]]]:
    """Try candidates in order. Return the first confirmed flip, if any, and the trials that missed."""
    missed: list[Trial] = []
    while len(missed) < len(candidates):
        *earlier, last = yield from trials(candidates[len(missed) :], until_flip=True)
        missed += earlier
        if last.verdict.flipped and (yield Confirm(last.candidate)):
            return last, missed
        missed.append(last)
    return None, missed
