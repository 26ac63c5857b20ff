"""The engine in this process."""

import time
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

from llmattack.engine.oracle import Oracle
from llmattack.engine.referee import CLASSIFY, CONFIRM, SCORE, UNDEFENDED, Job, Rules, referee
from llmattack.engine.scheduler import Answerer, interleave
from llmattack.records.rows import Row


class RowSource(Protocol):
    """An engine, here or spread over workers."""

    models: dict[str, Any]
    """The helper models that it loaded, by role."""

    @property
    def totals(self) -> dict[str, float]:
        """The texts sent to the victim so far, and the seconds spent in it and in each helper."""
        ...

    def attack(self, jobs: Iterable[Job]) -> Iterator[Row]:
        """Yield rows as they finish."""
        ...


class Engine:
    """Attacks rows for one arm. `undefended` is `oracle` itself where there is no defence."""

    def __init__(
        self,
        rules: Rules,
        oracle: Oracle,
        undefended: Oracle,
        helpers: Mapping[Hashable, Answerer],
        models: dict[str, Any],
        at_once: int,
    ) -> None:
        self.models = models
        self._rules = rules
        self._oracle = oracle
        self._oracles = {oracle, undefended}
        self._at_once = at_once
        self._services: dict[Hashable, Answerer] = {
            CONFIRM: oracle.confirm,
            CLASSIFY: oracle.classify,
            UNDEFENDED: undefended.classify,
            SCORE: oracle.score,
        }
        self._seconds: dict[str, float] = {}
        self._services |= {name: self._timed(name, answer) for name, answer in helpers.items()}
        for each in self._oracles:
            each.seconds = 0.0  # the first call, made at start-up, is part of loading

    def _timed(self, service: Hashable, answer: Answerer) -> Answerer:
        name = f"seconds_{getattr(service, '__name__', service)}"

        def timed(items: list[Any]) -> Sequence[Any]:
            start = time.perf_counter()
            answers = answer(items)
            self._seconds[name] = self._seconds.get(name, 0) + time.perf_counter() - start
            return answers

        return timed

    @property
    def totals(self) -> dict[str, float]:
        return self._seconds | {
            "seconds_victim": sum(oracle.seconds for oracle in self._oracles),
            "texts_sent": sum(oracle.texts_sent for oracle in self._oracles),
        }

    def attack(self, jobs: Iterable[Job]) -> Iterator[Row]:
        victim = self._oracle.victim
        tasks = ((referee(job, self._rules, victim), sum(map(len, job.example.texts))) for job in jobs)
        return interleave(tasks, self._services, self._at_once)
