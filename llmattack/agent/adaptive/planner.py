"""Which texts to ask about next: those that the forecast gives the best chance of a cheaper flip."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from llmattack.agent.adaptive.choices import Choices, Text
from llmattack.agent.adaptive.feedback import margin
from llmattack.agent.adaptive.forecast import Floats, Forecast, Moves
from llmattack.agent.protocol import Trial
from llmattack.text import Candidate

_DISCOUNT = 0.4  # each further edit takes this share off the worth of a first flip,
_RELAXING = 15  # and half of that after so many queries, times the breadth: a hard row takes any flip
_STRIDES = 4  # by which a query is improved, a word at a time
_MOST_TRIALS = 120  # that a forecast rests on. Its time grows with their cube.


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class Planner:
    def __init__(self, choices: Choices, ceiling: float, breadth: int) -> None:
        self._choices, self._forecast = choices, Forecast(choices)
        self._relaxing = _RELAXING * breadth
        self._texts: list[Text] = []
        self._margins: list[float] = []
        self._costs: list[int] = []
        self._tried: set[bytes] = set()
        self.ceiling = ceiling
        """Only a text that costs less is worth a query."""
        self.flip: Text | None = None
        """The cheapest that counts."""

    def note(self, trials: Iterable[Trial], counts: Callable[[Candidate], bool]) -> None:
        """The first trial of all is that of the choices' base."""
        for trial in trials:
            if (text := self._choices.note(trial.candidate)) is None or text.tobytes() in self._tried:
                continue
            cost = self._choices.cost(text)
            self._texts.append(text)
            self._margins.append(margin(trial))
            self._costs.append(cost)
            self._tried.add(text.tobytes())
            if trial.verdict.flipped and cost < self.ceiling and counts(trial.candidate):
                self.flip, self.ceiling = text, cost

    @property
    def known(self) -> int:
        return len(self._texts)

    def _nearest(self) -> int:
        within = np.array(self._costs) < self.ceiling + (self.flip is not None)
        return int(np.where(within, self._margins, np.inf).argmin())

    @property
    def lowest(self) -> float:
        return max(self._margins[self._nearest()], 0)

    def nearest(self) -> Text:
        """The text with the lowest margin, of those that are allowed and cost no more than the flip."""
        return self._texts[self._nearest()]

    def sweep(self) -> Iterator[Text]:
        """The nearest text with each edit taken back in turn, and then with one in each other word."""
        edited = np.flatnonzero(self.nearest()).tolist()
        for word in dict.fromkeys([*edited, *self._forecast.hopeful_words()]):
            text = self.nearest().copy()
            text[word] = 0 if text[word] else self._choices.first_of(word)
            if text.tobytes() not in self._tried and self._choices.cost(text) < self.ceiling:
                yield text

    def _learn(self) -> None:
        """From the first trial, the nearest ones and the latest."""
        margins, half = np.array(self._margins), _MOST_TRIALS // 2
        kept = np.arange(len(margins))
        if len(kept) > _MOST_TRIALS:
            kept = np.unique(
                np.concatenate([[0], np.abs(margins).argsort(kind="stable")[:half], kept[-half:]])
            )
        self._forecast.learn(np.array([self._texts[at] for at in kept.tolist()]), margins[kept])

    def _worth(self, moves: Moves) -> Floats:
        if self.flip is not None:
            return moves.chance * (self.ceiling - moves.cost)
        discount = _DISCOUNT / (1 + (self.known / self._relaxing) ** 2)
        return moves.chance * (1 - discount) ** moves.cost * (moves.cost < self.ceiling)

    def plan(self, least: float, count: int) -> list[Text]:
        """The next queries, of those that are worth more than `least`."""
        # These matrices are small, and BLAS's idle threads would spin on the cores that the victim needs.
        with _blas().limit(limits=1):
            self._learn()
            return self._best(least, count)

    def _best(self, least: float, count: int) -> list[Text]:
        found: dict[bytes, tuple[float, Text]] = {}

        def look_around(*starts: Text) -> Moves:
            moves = self._forecast.around(np.array(starts))
            worth, wanted = self._worth(moves), count
            for index in (-worth).argsort(kind="stable").tolist():
                if not wanted or worth[index] <= 0:
                    break
                if (key := (text := moves.text(index)).tobytes()) not in self._tried:
                    found[key], wanted = (worth[index], text), wanted - 1
            return moves

        def lighter(moves: Moves) -> list[Text]:
            """The first start without one of the two edits that it needs least."""
            drops = np.flatnonzero((moves.choices == 0) & (moves.starts[0, moves.words] > 0))
            return [moves.text(index) for index in drops[moves.margin[drops].argsort(kind="stable")[:2]]]

        if self.flip is None:
            look_around(self.nearest(), self._texts[0])
        else:
            # A swap of one edit for another is in reach of a text that has lost two.
            moves = look_around(self.flip, self.nearest(), self._texts[0])
            for _ in range(1 + (self.ceiling > 2)):
                moves = look_around(*(lighter(moves) or [self._texts[0]]))
        reached = 0.0
        for _ in range(_STRIDES):
            worth, text = max(found.values(), key=lambda each: each[0], default=(0.0, self._texts[0]))
            if worth <= reached * 1.000001:
                break
            reached = worth
            look_around(text)
        ranked = sorted(found.values(), key=lambda each: -each[0])
        return [text for worth, text in ranked[:count] if worth > least]
