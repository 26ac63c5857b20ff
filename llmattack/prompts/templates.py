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
from llmattack.prompts.roles import ROLES

BUILT_IN = [name for role in ROLES for name in role.built_in]

_ENVIRONMENT = ImmutableSandboxedEnvironment(undefined=jinja2.StrictUndefined, autoescape=False)


class Prompt:
    """A template that has been checked: it compiles, knows its variables, and depends on the question.

    The variables that it uses give its role.
    """

    def __init__(self, name: str, source: str | None = None) -> None:
        self.name = name
        self._source = source = _read(name) if source is None else source
        self.digest = hashlib.sha256(source.encode()).hexdigest()
        comment = re.match(r"\s*\{#(.*?)#\}", source, re.DOTALL)
        self.description = comment[1].strip() if comment else ""
        try:
            used = jinja2.meta.find_undeclared_variables(_ENVIRONMENT.parse(source))
            self._template = _ENVIRONMENT.from_string(source)
        except jinja2.TemplateSyntaxError as error:
            raise InputError(
                f"{name}, line {error.lineno}, is not valid Jinja: {error.message} Mend it."
            ) from None
        self.role = role = max(
            ROLES, key=lambda each: len(used.intersection(each.variables(each.samples[0])))
        )
        self.variables = list(role.variables(role.samples[0]))
        if unknown := used - set(self.variables):
            raise InputError(
                f"{name} uses the unknown variable {min(unknown)!r}. It can use: {', '.join(self.variables)}."
            )
        samples = list(map(self.render, role.samples))
        if len(set(samples)) == 1 or (role is not ROLES[0] and role.logged[0] not in used):
            raise InputError(
                f"{name} is the same for every {role.logged[0]}. Use {{{{ {role.logged[0]} }}}} in it."
            )
        self.fixed_start = os.path.commonprefix(samples)  # noqa: RUF071 (these are no paths)
        """The text that every prompt opens with, which a model needs to read only once."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Prompt, (self.name, self._source)  # a compiled template can't travel to a worker

    def render(self, question: Any) -> str:
        try:
            return self._template.render(self.role.variables(question)).strip()
        except Exception as error:
            raise InputError(f"{self.name} can't be rendered ({describe(error)}). Mend it.") from None


def _read(name: str) -> str:
    path = Path(__file__).with_name(f"{name}.jinja") if name in BUILT_IN else Path(name).expanduser()
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(
            f"Can't read the prompt {name!r}: {error.strerror}. Give {', '.join(BUILT_IN)} or a Jinja file."
        ) from None
    except UnicodeError:
        raise InputError(f"The prompt {name} is not UTF-8 text. Save it as UTF-8.") from None
