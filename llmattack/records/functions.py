"""A user's function in a Python file."""

import importlib.util
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from operator import attrgetter
from pathlib import Path
from typing import Any

from llmattack.errors import InputError, ModelError, describe


@contextmanager
def users_code() -> Iterator[None]:
    """It prints to stderr, as stdout is for results, and it can't end the program."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except SystemExit:
        raise ModelError("It called sys.exit.") from None


def source_file(name: str, flag: str) -> Path:
    path = Path(name).expanduser()
    if not path.is_file():
        raise InputError(f"The file {name} does not exist. Check the path in {flag}.")
    return path


def import_function(path: Path, name: str) -> Any:
    spec = importlib.util.spec_from_file_location(f"llmattack_user_{path.stem}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)  # so that it can import its neighbours
    try:
        with users_code():
            # Compiled afresh: Python's bytecode cache misses an edit made within the same second.
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        raise InputError(f"{path} fails on import ({describe(error)}). Mend it.") from error
    try:
        return attrgetter(name)(module)
    except AttributeError:
        found = [key for key, value in vars(module).items() if callable(value) and not key.startswith("_")]
        raise InputError(f"{path} has no {name!r}. Name one of: {', '.join(found)}.") from None
