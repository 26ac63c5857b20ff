"""Prompt templates: ours by name, users' by path. All run in a sandbox."""

import hashlib
import json
import os
import re
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
import jinja2.meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from llmattack.prompts.paraphrasing import PARAPHRASES
from llmattack.prompts.roles import ASIDES, CONVERSATION, JUDGEMENTS, REWRITES, SUBSTITUTES, Role
from llmattack.support.errors import InputError, describe

ROLES: tuple[Role[Any], ...] = (SUBSTITUTES, REWRITES, ASIDES, CONVERSATION, JUDGEMENTS, PARAPHRASES)
BUILT_IN = [name for role in ROLES for name in role.built_in]

_ENVIRONMENT = ImmutableSandboxedEnvironment(undefined=jinja2.StrictUndefined, autoescape=False)
# A text in a JSON string can't end its own quotes, so a model can tell it from the prompt's instructions.
_ENVIRONMENT.filters["quoted"] = partial(json.dumps, ensure_ascii=False)


class Template:
    """A Jinja file that compiles."""

    def __init__(self, name: str, source: str | None = None) -> None:
        self.name = name
        self._source = source = _read(name) if source is None else source
        self.digest = hashlib.sha256(source.encode()).hexdigest()
        try:
            self.used = jinja2.meta.find_undeclared_variables(_ENVIRONMENT.parse(source))
            self._template = _ENVIRONMENT.from_string(source)
        except jinja2.TemplateSyntaxError as error:
            raise InputError(
                f"{name}, line {error.lineno}, is not valid Jinja: {error.message} Mend it."
            ) from None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.name, self._source)  # a compiled template can't travel to a worker

    def check_variables(self, known: list[str]) -> None:
        if unknown := self.used - set(known):
            raise InputError(
                f"{self.name} uses the unknown variable {min(unknown)!r}. It can use: {', '.join(known)}."
            )

    def fill(self, variables: dict[str, Any]) -> str:
        try:
            return self._template.render(variables).strip()
        except Exception as error:
            raise InputError(f"{self.name} can't be rendered ({describe(error)}). Mend it.") from None


class Prompt(Template):
    """A template for the attacking LLM, which depends on the question. Its variables give its role."""

    def __init__(self, name: str, source: str | None = None) -> None:
        super().__init__(name, source)
        comment = re.match(r"\s*\{#(.*?)#\}", self._source, re.DOTALL)
        self.description = comment[1].strip() if comment else ""
        self.role = role = max(
            ROLES, key=lambda each: len(self.used & each.variables(each.samples[0]).keys())
        )
        self.variables = list(role.variables(role.samples[0]))
        self.check_variables(self.variables)
        samples = list(map(self.render, role.samples))
        if len(set(samples)) == 1 or (role is not ROLES[0] and role.logged[0] not in self.used):
            raise InputError(
                f"{name} is the same for every {role.logged[0]}. Use {{{{ {role.logged[0]} }}}} in it."
            )

    def opening(self, question: Any) -> str:
        """The text that this prompt and many others open with, which a model needs to read only once."""
        return os.path.commonprefix(list(map(self.render, self.role.alike(question))))  # noqa: RUF071 (no paths)

    def render(self, question: Any) -> str:
        return self.fill(self.role.variables(question))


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
