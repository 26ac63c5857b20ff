"""A user's family: a function from a word to its replacements, as itself or as file.py:name."""

import hashlib
import inspect
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from llmattack.agent.families import Respelling
from llmattack.errors import InputError, describe
from llmattack.records.files import hash_path
from llmattack.records.functions import import_function, source_file, users_code
from llmattack.text import PROBE


class OwnFunction:
    def __init__(self, source: str | Callable[[str], Any]) -> None:
        self._source = self._function = source
        self.digest = ""
        """Of its code, so that a folder is not resumed with another."""
        if isinstance(source, str):
            file, _, self.name = source.rpartition(":")
            path = source_file(file, "--attack")
            self._function, self.digest = import_function(path, self.name), hash_path(path)
        else:
            self.name = getattr(source, "__name__", type(source).__name__).strip("<>")
            with suppress(OSError, TypeError):  # not every function has a source
                self.digest = hashlib.sha256(inspect.getsource(source).encode()).hexdigest()
        if self.name == PROBE or not callable(self._function):
            raise InputError(f"{source} can't be a family. Give a function, with another name than {PROBE}.")

    def __reduce__(self) -> tuple[Any, ...]:
        return OwnFunction, (self._source,)  # a worker imports the file for itself

    def __call__(self, word: str) -> list[str]:
        assert callable(self._function)
        try:
            with users_code():
                found = self._function(word)
                found = list(found) if isinstance(found, Iterable) and not isinstance(found, str) else found
        except Exception as error:
            raise InputError(f"The family {self.name} fails on {word[:40]!r} ({describe(error)}).") from None
        if not (isinstance(found, list) and all(isinstance(each, str) for each in found)):
            raise InputError(f"The family {self.name} gave {repr(found)[:60]}, not a list of texts.")
        return found

    def family(self) -> Respelling:
        return Respelling(self.name, f"your own {self.name}", self, stacks=False)
