"""Cheap edits against a victim with scores: up to a flip, and then on to cheaper ones."""

import math
from collections.abc import Iterable
from itertools import takewhile

from llmattack.agent.adaptive.choices import Choices
from llmattack.agent.adaptive.feedback import Feedback
from llmattack.agent.adaptive.leads import promising_words
from llmattack.agent.adaptive.planner import Planner
from llmattack.agent.protocol import Steps, Trial
from llmattack.text import Candidate

_PROGRESS = 0.8  # the margin has to fall to this share within the search's patience
_SLOWED, _STALLED = 20, 30  # queries without progress: before a word may be edited twice, and before a sweep
_USUAL_PLAN, _STUCK_PLAN, _QUICK_PLAN = 100, 8, 2  # for so many answers, a forecast gives one more query
_MOST_AT_ONCE = 32
_WORTH_A_QUERY = 0.015  # edits that it is expected to save
_PRUNING, _FOR_EACH_EDIT, _MOST_PRUNING = 8, 6, 80  # queries in a row that may fail to save one


class _Climb:
    def __init__(self, feedback: Feedback, choices: Choices, planner: Planner) -> None:
        self._feedback, self._choices, self._planner = feedback, choices, planner
        self._reset()

    def _reset(self) -> None:
        self._lowest, self._ceiling = self._planner.lowest, self._planner.ceiling
        self._asked, self._swept = self._feedback.queries, False

    @property
    def _fruitless(self) -> int:
        return self._feedback.queries - self._asked

    def _ask(self, candidates: Iterable[Candidate]) -> Steps[None]:
        found = yield from self._feedback.measure(list(candidates))
        self._planner.note(found, self._feedback.attempt.bounds.allows)

    def _has_progressed(self) -> bool:
        planner = self._planner
        nearer = planner.flip is None and planner.lowest < _PROGRESS * self._lowest
        if progress := nearer or planner.ceiling < self._ceiling:
            self._reset()
        return progress

    @property
    def _bulk(self) -> int:
        """How many queries a forecast gives. More of them save its time, and are less well aimed."""
        attempt = self._feedback.attempt
        stuck = attempt.thorough and self._swept and self._planner.flip is None
        each = _QUICK_PLAN if attempt.quick_victim else _STUCK_PLAN if stuck else _USUAL_PLAN
        return min(1 + self._planner.known // each, _MOST_AT_ONCE)

    def _step(self, least: float) -> Steps[bool]:
        """Whether there was anything to ask that is worth more than `least`."""
        texts = self._planner.plan(least, self._bulk)
        yield from self._ask(map(self._choices.candidate, texts))
        # Several families have better things to try than a second change.
        if self._planner.flip is None and self._fruitless > _SLOWED and self._feedback.breadth == 1:
            self._choices.offer_more(self._planner.nearest())
        if self._fruitless > _STALLED and not self._swept:
            yield from self._sweep()
        return self._has_progressed() or bool(texts)

    def _sweep(self) -> Steps[None]:
        """A forecast may be sure of what it never tried. Once there is a flip, this hardly ever pays."""
        self._swept = True
        for text in takewhile(lambda _: self._planner.flip is None, self._planner.sweep()):
            yield from self._ask([self._choices.candidate(text)])

    def _widen(self) -> Steps[bool]:
        """Try every variant of each word in the nearest miss. Returns whether that found a nearer one."""
        feedback = self._feedback
        start = current = self._choices.candidate(self._planner.nearest())
        for word in sorted(self._choices.words, key=lambda word: not start.edit_at(word)):
            variants = feedback.variants(word)
            if edit := current.edit_at(word):
                variants = [*variants, *feedback.variants(word, edit)]
            yield from self._ask(filter(feedback.attempt.bounds.allows, map(current.plus, variants)))
            if self._has_progressed():
                return True
            if feedback.tires_of(self._fruitless):
                return False
            current = self._choices.candidate(self._planner.nearest())
        return current != start

    def find(self, briefly: bool) -> Steps[None]:
        feedback = self._feedback
        # A thorough search keeps the second half of its patience for widening.
        planned = feedback.patience // 2 if feedback.thorough else math.inf
        planned = _STALLED if feedback.attempt.quick_victim else planned
        while self._planner.flip is None:
            if self._fruitless > feedback.patience // 8 if briefly else feedback.tires_of(self._fruitless):
                return
            moved = self._fruitless <= planned and (yield from self._step(0))
            if not (moved or (yield from self._widen())):
                return

    def cheapen(self) -> Steps[None]:
        """The more edits a flip has, the likelier it is that a cheaper one lies far from it."""
        width = self._feedback.breadth**2
        while (edits := self._planner.ceiling) > 1:
            patience = width * min(_PRUNING + _FOR_EACH_EDIT * edits, _MOST_PRUNING)
            if self._fruitless > patience or not (yield from self._step(_WORTH_A_QUERY / width)):
                return


def climb(feedback: Feedback, start: Trial, *, briefly: bool = False) -> Steps[None]:
    """The start's edits of costly families stay. Feedback keeps the cheapest flip."""
    bounds = feedback.attempt.bounds
    if feedback.is_barred(base := feedback.costly_part(start.candidate)):
        return
    origin = yield from feedback.measure_one(base)
    if not (words := (yield from promising_words(feedback, origin, start))):
        return
    most, choices = bounds.threat.max_edits, Choices(feedback, words, base)
    planner = Planner(choices, math.inf if most is None else most - base.char_edits + 1, feedback.breadth)
    planner.note([origin, *feedback.trials], bounds.allows)
    climbed = base.edits, tuple(feedback.cheap), feedback.thorough
    if feedback.climbed.get(climbed) == planner.ceiling:
        return
    steps = _Climb(feedback, choices, planner)
    yield from steps.find(briefly)
    if planner.flip is not None:
        yield from steps.cheapen()
    if not briefly:
        feedback.climbed[climbed] = planner.ceiling
