"""`run`: check the inputs, load the models, attack each arm's rows, and write the folder."""

import hashlib
import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from llmattack.agent.recipes import coverage
from llmattack.engine.arm import Arm
from llmattack.engine.cluster import Workers, ray_workers
from llmattack.engine.local import Engine
from llmattack.engine.referee import Job
from llmattack.errors import InputError, LLMAttackError, ModelError, OutageError
from llmattack.evaluation import gate
from llmattack.records import folder as folders
from llmattack.records.data import Dataset, open_data, single_text
from llmattack.records.files import write_json
from llmattack.records.folder import IdSet, Run, RunWriter
from llmattack.records.manifest import Manifest, Model
from llmattack.records.replies import ReplyLog
from llmattack.records.settings import RunSettings
from llmattack.runner.arms import plan_arms
from llmattack.runner.cautions import caution
from llmattack.runner.comparing import write_reports
from llmattack.runner.evidence import answers_otherwise, changed_answers
from llmattack.runner.llms import Servers, check_available, choose_precision
from llmattack.runner.manifest import (
    check_resumable,
    check_rows,
    describe_arm,
    same_victim,
    versions_with_this,
)
from llmattack.runner.models import Models
from llmattack.runner.result import Result, Watcher
from llmattack.victims.spec import VictimSpec

log = logging.getLogger(__name__)

DEMO_DATA = Path(__file__).parents[1] / "demo" / "sentences.csv"
DEMO_VICTIM = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def run(data: str | Path | None = None, victim: Any = None, **settings: Any) -> Result:
    """Do what `llmattack run` does. Each flag is a keyword, and a repeated flag is a list.

    `victim` may also be a function from a list of texts (tuples for pairs) to a row of class
    probabilities, or a label, for each. `attack` may be a function from a word to its replacements.
    Raises InputError or ModelError where the command would stop with a message. Rows that end in error
    and a tripped gate show in `Result.exit_status`.
    """
    return run_watched({"data": data, "victim": victim, **settings}, Watcher())


def run_watched(values: Mapping[str, Any], watcher: Watcher, servers: Servers | None = None) -> Result:
    """`servers` outlive the run, for a caller that has more to come."""

    def report(checks: list[gate.GateResult]) -> None:
        if isinstance(junit := values.get("junit"), str | Path):
            with suppress(OSError):  # gone first, or CI would read an earlier verdict if the write fails
                Path(junit).expanduser().unlink()
            gate.write_junit(Path(junit).expanduser(), checks)

    report([gate.GateResult("run", 3, "The run did not finish.")])
    try:
        result = _Runner(RunSettings.parse(values), watcher, servers).run()
    except LLMAttackError as error:
        report([gate.GateResult("run", error.exit_status, str(error))])
        raise
    report(result.checks)
    return result


def _open_data(settings: RunSettings) -> Dataset:
    if settings.text is not None:
        return single_text(tuple(text for text in (settings.text, settings.text_pair) if text is not None))
    source = str(DEMO_DATA) if settings.data is None else settings.data
    return open_data(source, settings, labelled=not settings.ignore_labels)


def _default_folder(settings: RunSettings, spec: VictimSpec, data: Dataset, arms: list[Arm]) -> Path:
    """The same command's unfinished run, or else a new folder: the victim may have changed unseen."""
    command = repr((settings.model_dump(exclude={"victim"}), spec.name, spec.digest(), data.digest))
    attack = "arms" if arms[1:] else arms[0].name.partition("_")[0]
    stem = f"{attack}-{hashlib.sha256(command.encode()).hexdigest()[:8]}"
    for number in count(1):
        folder = Path("runs") / (stem if number == 1 else f"{stem}-{number}")
        runs = [Run(path) for path in folders.lay_out(folder, [arm.name for arm in arms])]
        done = all(folders.has_every_row(run) and not run.summary["errors"] for run in runs)
        if not folder.exists() or (spec.kind != "object" and not done):
            break
    return folder


def _summed_up(folder: Path) -> Run:
    run = Run(folder)
    write_json(folder / folders.SUMMARY, run.summary)
    return run


@dataclass
class _Plan:
    """An arm on its way."""

    arm: Arm
    folder: Path
    manifest: Manifest
    done: IdSet


class _Runner:
    """One call of `run`. The quick checks all come before the first slow step."""

    def __init__(self, settings: RunSettings, watcher: Watcher, servers: Servers | None) -> None:
        self.settings, self.watcher, self._servers = settings, watcher, servers
        self.data = _open_data(settings)
        self.spec = VictimSpec.parse(DEMO_VICTIM if settings.victim is None else settings.victim)
        self.select = settings.select or ("correct" if self.data.labels else "all")
        self.arms = plan_arms(settings, self.select)
        if self.select != "all" and not self.data.labels:
            raise InputError(f"--select {self.select} needs labels, and none were read. Use --select all.")
        llms = [arm.llm for arm in self.arms if arm.llm]
        if settings.ray_address and any(llm.backend == "vllm" and not llm.base_url for llm in llms):
            raise InputError("A cluster's workers can't reach a server started here. Give --base-url.")
        check_available(llms, settings)
        self.folder = Path(
            settings.out or _default_folder(settings, self.spec, self.data, self.arms)
        ).expanduser()

    def run(self) -> Result:
        with ExitStack() as stack:
            stack.enter_context(folders.locked(self.folder))
            places = folders.lay_out(self.folder, [arm.name for arm in self.arms])
            self.precision = self._precision(places)
            plans = [self._plan(arm, place) for arm, place in zip(self.arms, places, strict=True)]
            rough = self.spec.runs_on_torch and any(arm.recipe.search.rough for arm in self.arms)
            self.models = Models(self.settings, self.spec, self.precision, rough)
            stack.enter_context(closing(self.models))
            self.models.victim.refuse_seen(self.data)
            self.labels = self.models.match_labels(self.data, trim=bool(self.settings.task))
            self._check_selection()
            self._check_victim(plans)
            self.servers = self._servers or stack.enter_context(Servers(self.folder / "vllm.log"))
            for plan in plans:
                with nullcontext() if plan.folder == self.folder else folders.locked(plan.folder):
                    self._run_arm(plan, None if plan is plans[0] else Run(plans[0].folder))
            checks = [
                self._gate(plan, rate) for plan in plans if (rate := self.settings.fail_above) is not None
            ]
            runs = [_summed_up(plan.folder) for plan in plans]
            for run in runs:
                caution(run)
            return Result(self.folder, runs, write_reports(self.folder, runs), checks)

    def _gate(self, plan: _Plan, rate: float) -> gate.GateResult:
        run, tried = Run(plan.folder), coverage(plan.arm.recipe)
        changed = partial(self.models.ask_again, run, changed_answers)
        otherwise = partial(self.models.ask_again, run, answers_otherwise)
        return gate.GateResult(plan.arm.name, *gate.verdict(run, rate, tried, changed, otherwise))

    def _check_selection(self) -> None:
        if self.select == "positive" and "1" not in map(str, self.labels.values()):
            raise InputError(
                f"--select positive attacks class 1, and no row has it. The rows' labels are "
                f"{', '.join(list(self.labels)[:10])}. Name the classes in order with --labels."
            )

    def _check_victim(self, plans: list[_Plan]) -> None:
        """Its name and its file may be the same while the model behind them is another."""
        places = [self.folder / name for name in folders.arm_names(self.folder)] or [self.folder]
        for run in (Run(place) for place in places if (place / folders.MANIFEST).exists()):
            same = same_victim(run.manifest, plans[0].manifest)
            if same and (change := self.models.ask_again(run, changed_answers)):
                raise InputError(
                    f"The victim has changed since {run.folder} was run: {change}. Choose another --out."
                )

    def _precision(self, places: list[Path]) -> str:
        """The precision that this folder's runs have used so far, or else the one that measures best."""
        gaining = [place for arm, place in zip(self.arms, places, strict=True) if self._gains(arm)]
        if self.settings.precision == "full" or not gaining:
            return "full"
        earlier = (
            Run(place).manifest["precision"] for place in gaining if (place / folders.MANIFEST).exists()
        )
        return next(earlier, None) or choose_precision(self.settings)

    def _gains(self, arm: Arm) -> bool:
        return arm.gains_from_16_bits(self.spec.runs_on_torch)

    def _plan(self, arm: Arm, folder: Path) -> _Plan:
        precision = self.precision if self._gains(arm) else "full"
        manifest = describe_arm(arm, self.settings, self.spec, self.data, precision)
        plan = _Plan(arm, folder, manifest, folders.done_ids(folder))
        check_resumable(folder, manifest, self.data, plan.done)
        if plan.done:
            check_rows(Run(folder), self.data)
        return plan

    def _jobs(self, done: IdSet, first: Run | None) -> Iterator[Job]:
        earlier = first.rows() if first else iter(())
        for example in self.data:
            selected_by = next(earlier, None)  # the first arm has a row for every example
            if example.id not in done:
                label = None if example.label is None else self.labels[str(example.label)]
                undefended = selected_by.undefended_predicted if selected_by else None
                yield Job(replace(example, label=label), undefended)

    def _engine(self, plan: _Plan) -> AbstractContextManager[Engine | Workers]:
        arm = replace(plan.arm, llm=plan.arm.llm and self.servers.serving(plan.arm.llm, self.settings))
        replies = ReplyLog(plan.folder / folders.REPLIES)
        if self.settings.workers or self.settings.ray_address:
            return ray_workers(partial(self.models.builder, arm), replies, self.settings)
        return nullcontext(self.models.engine(arm, replies))

    def _run_arm(self, plan: _Plan, first: Run | None) -> None:
        victim = self.models.victim
        plan.manifest["models"]["victim"] = Model(**victim.provenance, labels=list(victim.labels))  # type: ignore[typeddict-item]
        if len(plan.done) == self.data.count:
            check_resumable(plan.folder, plan.manifest, self.data, plan.done)
            log.warning("%s is already finished: these are its stored results.", plan.folder)
            return
        with self._engine(plan) as engine:
            plan.manifest["models"].update(engine.models)
            check_resumable(plan.folder, plan.manifest, self.data, plan.done)
            plan.manifest["versions"] = versions_with_this(plan.folder, plan.done)
            writer = RunWriter(plan.folder, plan.manifest)
            folders.record_arm(self.folder, plan.folder)
            self.watcher.started(plan.manifest, plan.folder, len(plan.done))
            start = time.perf_counter()
            try:
                for row in engine.attack(self._jobs(plan.done, first)):
                    writer.add(row)
                    writer.save_totals(engine.totals | {"seconds": time.perf_counter() - start})
                    self.watcher.finished(row)
            except OutageError as error:
                raise ModelError(
                    f"{error} The run has stopped, and its finished rows are kept in {plan.folder}. "
                    "Once the server is back, the same command finishes it."
                ) from None
            finally:
                writer.save_totals(engine.totals | {"seconds": time.perf_counter() - start}, final=True)
                self.watcher.stopped()
                _summed_up(plan.folder)
