"""Cheap edits against a victim with scores: up to a flip, and then on to cheaper ones."""

import math

from llmattack.agent.adaptive.choices import Choices, Text
from llmattack.agent.adaptive.feedback import Feedback
from llmattack.agent.adaptive.leads import promising_words
from llmattack.agent.adaptive.planner import Planner
from llmattack.agent.protocol import Steps, Trial

_PROGRESS = 0.8  # the margin has to fall to this share within the search's patience
_STALLED = 30  # queries without progress
_WORTH_A_QUERY = 0.015  # edits that it is expected to save
_PRUNING = 40  # queries in a row that may fail to save one


class _Climb:
    def __init__(self, feedback: Feedback, choices: Choices, planner: Planner) -> None:
        self._feedback, self._choices, self._planner = feedback, choices, planner
        self._progressed()

    def _progressed(self) -> None:
        self._lowest, self._ceiling = self._planner.lowest, self._planner.ceiling
        self._asked, self._swept = self._feedback.queries, False

    @property
    def _fruitless(self) -> int:
        return self._feedback.queries - self._asked

    def _ask(self, texts: list[Text]) -> Steps[None]:
        found = yield from self._feedback.measure(list(map(self._choices.candidate, texts)))
        self._planner.note(found, self._feedback.attempt.bounds.allows)

    def _step(self, least: float) -> Steps[bool]:
        """Whether there was anything to ask that is worth more than `least`."""
        planner = self._planner
        yield from self._ask(texts := planner.plan(least))
        if self._fruitless > _STALLED and not self._swept:  # a forecast may be sure of what it never tried
            self._swept = True
            for text in planner.sweep():
                yield from self._ask([text])
        nearer = planner.flip is None and planner.lowest < _PROGRESS * self._lowest
        if nearer or planner.ceiling < self._ceiling:
            self._progressed()
            return True
        return bool(texts)

    def find(self, briefly: bool) -> Steps[None]:
        feedback, planner = self._feedback, self._planner
        while planner.flip is None:
            if self._fruitless > feedback.patience // 8 if briefly else feedback.tires_of(self._fruitless):
                return
            if feedback.thorough and self._fruitless > feedback.patience // 2:
                self._choices.stack(planner.nearest())
            if not ((yield from self._step(0)) or self._choices.stack(planner.nearest())):
                return

    def cheapen(self) -> Steps[None]:
        breadth = self._feedback.breadth
        while self._planner.ceiling > 1 and self._fruitless <= _PRUNING * breadth**2:
            if not (yield from self._step(_WORTH_A_QUERY / breadth**2)):
                return


def climb(feedback: Feedback, start: Trial, *, briefly: bool = False) -> Steps[None]:
    """The start's edits of costly families stay. Feedback keeps the cheapest flip."""
    bounds = feedback.attempt.bounds
    base = start.candidate.minus(*filter(feedback.is_cheap, start.candidate.edits))
    origin = yield from feedback.measure_one(base)
    if not (words := (yield from promising_words(feedback, origin, start))):
        return
    most, choices = bounds.threat.max_edits, Choices(feedback, words, base)
    planner = Planner(choices, math.inf if most is None else most - base.char_edits + 1, feedback.breadth)
    planner.note([origin, *(trial for trial in feedback.trials if trial.candidate != base)], bounds.allows)
    steps = _Climb(feedback, choices, planner)
    yield from steps.find(briefly)
    if planner.flip is not None:
        yield from steps.cheapen()
