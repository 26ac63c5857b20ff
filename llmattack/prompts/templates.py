"""Prompt templates: ours by name, users' by path. All run in a sandbox."""

import hashlib
import os
import re
from pathlib import Path
from typing import Any

import jinja2
import jinja2.meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from llmattack.errors import InputError, describe
from llmattack.prompts.roles import Role

_ENVIRONMENT = ImmutableSandboxedEnvironment(undefined=jinja2.StrictUndefined, autoescape=False)


class Prompt:
    """A template that has been checked: it compiles, knows its variables, and depends on the question."""

    def __init__(self, name: str, role: Role[Any], source: str | None = None) -> None:
        self.name, self.role, self.variables = name, role, list(role.variables(role.samples[0]))
        self._source = source = _read(name, role) if source is None else source
        self.digest = hashlib.sha256(source.encode()).hexdigest()
        comment = re.match(r"\s*\{#(.*?)#\}", source, re.DOTALL)
        self.description = comment[1].strip() if comment else ""
        try:
            unknown = jinja2.meta.find_undeclared_variables(_ENVIRONMENT.parse(source)) - set(self.variables)
            self._template = _ENVIRONMENT.from_string(source)
        except jinja2.TemplateSyntaxError as error:
            raise InputError(
                f"{name}, line {error.lineno}, is not valid Jinja: {error.message} Mend it."
            ) from None
        if unknown:
            raise InputError(
                f"{name} uses the unknown variable {min(unknown)!r}. It can use: {', '.join(self.variables)}."
            )
        samples = list(map(self.render, role.samples))
        if len(set(samples)) == 1:
            raise InputError(
                f"{name} is the same for every {role.logged[0]}. Use {{{{ {role.logged[0]} }}}} in it."
            )
        self.fixed_start = os.path.commonprefix(samples)  # noqa: RUF071 (these are no paths)
        """The text that every prompt opens with, which a model needs to read only once."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Prompt, (self.name, self.role, self._source)  # a compiled template can't travel to a worker

    def render(self, question: Any) -> str:
        try:
            return self._template.render(self.role.variables(question)).strip()
        except Exception as error:
            raise InputError(f"{self.name} can't be rendered ({describe(error)}). Mend it.") from None


def _read(name: str, role: Role[Any]) -> str:
    path = Path(__file__).with_name(f"{name}.jinja") if name in role.built_in else Path(name).expanduser()
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(
            f"Can't read the prompt {name!r}: {error.strerror}. "
            f"Give {', '.join(role.built_in)} or a Jinja file."
        ) from None
    except UnicodeError:
        raise InputError(f"The prompt {name} is not UTF-8 text. Save it as UTF-8.") from None
