"""What `run` gives back."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

from llmattack.errors import InputError, LLMAttackError
from llmattack.evaluation.gate import GateResult, llm_failed, write_junit
from llmattack.records.folder import Run
from llmattack.records.manifest import Manifest
from llmattack.records.rows import Row
from llmattack.records.summary import Summary

_FEWEST_REPLIES = 20  # a working model may have nothing to offer for a few words


def is_broken(run: Run) -> bool:
    """Whether the arm's LLM plainly doesn't work."""
    return llm_failed(run.summary) and run.summary["llm_calls"] >= _FEWEST_REPLIES


@dataclass(frozen=True)
class Result:
    folder: Path
    runs: list[Run]
    """One for each arm."""
    comparison: dict[str, Any] | None
    """The content of comparison.json, where there are several arms."""
    checks: list[GateResult]
    """The gate's verdict on each arm, with `fail_above`."""

    @property
    def summary(self) -> Summary:
        """A lone arm's summary.json."""
        return self._lone().summary

    def rows(self) -> Iterator[Row]:
        """A lone arm's rows, in the data's order."""
        return self._lone().rows()

    @property
    def exit_status(self) -> int:
        """What the command would exit with."""
        errors = any(run.summary["errors"] or is_broken(run) for run in self.runs)
        return max([3 if errors else 0, *(check.exit_status for check in self.checks)])

    def _lone(self) -> Run:
        if len(self.runs) > 1:
            raise InputError("This result has several arms. Take one of its `runs`.")
        return self.runs[0]


class Watcher:
    """Follows a run as it goes. This one does nothing."""

    def started(self, manifest: Manifest, folder: Path, done: int) -> None:
        """An arm's models are loaded, and `done` of its rows stand from before."""

    def finished(self, row: Row) -> None:
        """A row has been written."""

    def stopped(self) -> None:
        """The arm has ended, in whatever way."""


class _Gated(Protocol):
    @property
    def checks(self) -> list[GateResult]: ...


GatedT = TypeVar("GatedT", bound=_Gated)


def with_junit(values: Mapping[str, Any], command: Callable[[], GatedT]) -> GatedT:
    """Run a command. Whatever becomes of it, its --junit file never holds an earlier verdict."""

    def report(checks: list[GateResult]) -> None:
        if isinstance(junit := values.get("junit"), str | Path):
            with suppress(OSError):  # gone first, in case the write fails
                Path(junit).expanduser().unlink()
            write_junit(Path(junit).expanduser(), checks)

    report([GateResult("run", 3, "The run did not finish.")])
    try:
        result = command()
    except LLMAttackError as error:
        report([GateResult("run", error.exit_status, str(error))])
        raise
    report(result.checks)
    return result
