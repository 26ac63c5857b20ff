"""Printing. Users' text stays text: no markup is read in it, and its control characters are spelled out."""

import json
import logging
import sys
from typing import Any

import regex
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

_UNPRINTABLE = regex.compile(r"[\p{Cc}\p{Cs}\p{Bidi_Control}\u2028\u2029]")
_WIDE = 10_000


def _console(stderr: bool) -> Console:
    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)
    if not console.is_terminal:
        console.width = _WIDE  # a pipe has no edge to wrap at
    return console


def out() -> Console:
    return _console(stderr=False)


def err() -> Console:
    return _console(stderr=True)


def printable(text: str, *, lines: bool = False) -> str:
    def spell(found: regex.Match[str]) -> str:
        return found[0] if lines and found[0] == "\n" else found[0].encode("unicode_escape").decode()

    return _UNPRINTABLE.sub(spell, text)


def say(text: str) -> None:
    out().print(printable(text, lines=True))


def complain(kind: str, message: str) -> None:
    style = "bold red" if kind == "error" else "bold yellow"
    err().print(Text.assemble((f"{kind}: ", style), printable(message, lines=True)))


def print_json(value: Any) -> None:
    sys.stdout.write(json.dumps(value, indent=2, allow_nan=False) + "\n")


def print_table(rows: list[list[str]], *, numbers: bool = True) -> None:
    console = out()
    table = Table(box=box.SIMPLE_HEAD if console.is_terminal else None, pad_edge=False, show_edge=False)
    for place, title in enumerate(rows[0]):
        table.add_column(
            Text(printable(title)), justify="right" if place and numbers else "left", overflow="fold"
        )
    for row in rows[1:]:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console.print()
    console.print(table, soft_wrap=False)


class _Handler(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._warned: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if record.levelno < logging.WARNING:
            err().print(printable(message), style="dim")
        elif message not in self._warned:
            self._warned.add(message)
            complain("warning", message)


def show_log() -> None:
    """Send the package's notes and warnings to stderr."""
    logger = logging.getLogger("llmattack")
    logger.handlers, logger.propagate = [_Handler()], False
    logger.setLevel(logging.INFO)
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="backslashreplace")  # a terminal that can't show a look-alike shows its code
