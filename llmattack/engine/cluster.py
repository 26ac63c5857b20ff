"""The engine on Ray workers. They attack chunks of rows, and this process alone writes the run folder."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from llmattack.engine.local import Engine
from llmattack.engine.referee import Job
from llmattack.errors import InputError, LLMAttackError, ModelError, describe
from llmattack.records.replies import Reply, ReplyBuffer, ReplyLog
from llmattack.records.rows import Row
from llmattack.records.settings import RunSettings

Build = Callable[[ReplyBuffer], Engine]

_RESTARTS = 3  # a worker that dies more often is killed by its rows, and would be again
# With the dashboard and usage reports off, Ray's API server still asks the clouds' metadata addresses
# where it runs. Under a proxy with no host, those requests fail before they connect.
_NO_REQUESTS = {"http_proxy": "http://", "no_proxy": "", "NO_PROXY": ""}


@dataclass
class _Done:
    rows: list[Row] = field(default_factory=list)
    replies: list[Reply] = field(default_factory=list)
    totals: Counter[str] = field(default_factory=Counter)
    failure: LLMAttackError | None = None


class _Worker:
    """Ray builds a lost worker again, and gives it its chunk again."""

    def __init__(self, references: list[Any]) -> None:
        import ray

        self._build: Build
        self._build, known = ray.get(references)
        self._replies = ReplyBuffer(known)
        self._engine: Engine | None = None

    def _loaded(self) -> Engine:
        self._engine = self._engine or self._build(self._replies)
        return self._engine

    def models(self) -> dict[str, Any] | LLMAttackError:
        try:
            return self._loaded().models
        except LLMAttackError as error:
            return error

    def attack(self, jobs: list[Job]) -> _Done:
        done = _Done()
        try:
            engine = self._loaded()
            before = engine.totals
            try:
                for row in engine.attack(jobs):
                    done.rows.append(row)
            finally:
                done.totals.update(engine.totals)
                done.totals.subtract(before)
        except LLMAttackError as error:
            done.failure = error
        done.replies = self._replies.drain()
        return done


class Workers:
    def __init__(self, pool: Any, models: dict[str, Any], replies: ReplyLog, chunk_size: int) -> None:
        self.models = models
        self._pool = pool
        self._replies = replies
        self._chunk_size = chunk_size
        self._totals: Counter[str] = Counter()

    @property
    def totals(self) -> dict[str, float]:
        return dict(self._totals)

    def attack(self, jobs: Iterable[Job]) -> Iterator[Row]:
        waiting = iter(jobs)
        while True:
            while self._pool.has_free() and (chunk := list(islice(waiting, self._chunk_size))):
                self._pool.submit(lambda worker, jobs: worker.attack.remote(jobs), chunk)
            if not self._pool.has_next():
                return
            done: _Done = self._pool.get_next_unordered()
            for reply in done.replies:
                self._replies.add(reply)
            self._totals.update(done.totals)
            yield from done.rows
            if done.failure:
                raise done.failure


@contextmanager
def _connected(address: str | None) -> Iterator[Any]:
    """Ray, on the cluster at `address`, or on a local instance that keeps to loopback."""
    if not address:
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # on any system, this means loopback
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "warning")
    try:
        import ray
    except ImportError:
        raise InputError(
            "--workers and --ray-address need Ray. Install the extra: pip install '.[ray]'"
        ) from None
    if ray.is_initialized():  # the caller's own
        yield ray
        return
    options: dict[str, Any] = (
        {"address": address} if address else {"address": "local", "include_dashboard": False}
    )
    environment = dict(os.environ)
    try:
        os.environ.update(_NO_REQUESTS)
        ray.init(**options, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise ModelError(f"Ray can't be reached ({describe(error, 150)}). Check --ray-address.") from None
    finally:
        for name in _NO_REQUESTS:
            del os.environ[name]
        os.environ.update(environment)
    try:
        yield ray
    finally:
        ray.shutdown()


@contextmanager
def ray_workers(build: Callable[[int], Build], replies: ReplyLog, settings: RunSettings) -> Iterator[Workers]:
    """`build` is given the number of workers. Without --workers: one for each GPU, or else for each node."""
    with _connected(settings.ray_address) as ray, ExitStack() as stack:
        resources = ray.cluster_resources()
        gpus = 0 if settings.device == "cpu" else int(resources.get("GPU", 0))
        count = settings.workers or gpus or sum(node["Alive"] for node in ray.nodes())
        cores = resources.get("CPU", 1) / count
        # A local instance's workers would inherit what Ray was started under.
        variables = {name: os.environ.get(name, "") for name in _NO_REQUESTS if not settings.ray_address}
        actor = ray.remote(_Worker).options(
            num_cpus=min(cores, 1),
            num_gpus=gpus and 1 / -(-count // gpus),
            max_restarts=_RESTARTS,
            max_task_retries=_RESTARTS,
            scheduling_strategy="SPREAD",
            runtime_env={"env_vars": variables | {"OMP_NUM_THREADS": str(max(1, int(cores)))}},
        )
        references = [ray.put(build(count)), ray.put(list(replies))]  # held here, for a worker that restarts
        workers = [actor.remote(references) for _ in range(count)]
        for worker in workers:
            stack.callback(ray.kill, worker)
        try:
            models = ray.get([worker.models.remote() for worker in workers])
            if failure := next((each for each in models if isinstance(each, LLMAttackError)), None):
                raise failure
            yield Workers(ray.util.ActorPool(workers), models[0], replies, settings.batch_size)
        except ray.exceptions.RayError as error:
            raise ModelError(
                f"A Ray worker failed for good ({describe(error, 200)}). Finished rows are kept. "
                "Check the workers' memory and installation, and give the same command again."
            ) from None
