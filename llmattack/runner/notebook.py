"""Following a run in a notebook, where a terminal's bar would print a line for each step."""

import sys
import time
from html import escape
from pathlib import Path
from typing import Any

from llmattack.records.manifest import Manifest
from llmattack.records.rows import Row
from llmattack.runner.result import Watcher

_SECONDS = 0.2  # between updates


class _NotebookWatcher(Watcher):
    def __init__(self) -> None:
        self._output: Any = None

    def _show(self, html: str) -> None:
        display: Any = sys.modules["IPython"].display.display
        self._output = self._output or display({"text/html": ""}, raw=True, display_id=True)
        self._output.update({"text/html": html}, raw=True)
        self._shown_at = time.monotonic()

    def _draw(self) -> None:
        bar = f'<progress value="{self._done}" max="{self._total}"></progress>'
        self._show(f"{bar} {self._done:,} of {self._total:,} rows: {escape(self._name)}")

    def started(self, manifest: Manifest, folder: Path, done: int) -> None:
        self._name, self._total, self._done = manifest["name"], manifest["data"]["chosen"], done
        self._draw()

    def finished(self, row: Row) -> None:
        self._done += 1
        if time.monotonic() - self._shown_at > _SECONDS:
            self._draw()

    def stopped(self) -> None:
        self._draw()


def watcher_here() -> Watcher:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return _NotebookWatcher() if hasattr(shell, "kernel") else Watcher()
