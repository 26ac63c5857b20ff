"""Prompt templates: ours by name, users' by path. All run in a sandbox."""

import hashlib
import os
import re
from pathlib import Path

import jinja2
import jinja2.meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from llmattack.errors import InputError, describe
from llmattack.text import Context

BUILT_IN = ("context", "steps", "list")
VARIABLES = ("word", "sentence", "before", "after", "count")
COUNT = 10

_ENVIRONMENT = ImmutableSandboxedEnvironment(undefined=jinja2.StrictUndefined, autoescape=False)
_PROBES = (Context("The plot is ", "thin", "."), Context("", "Stocks", " fell sharply today"))


class Prompt:
    """A template that has been checked: it compiles, knows its variables, and depends on the word."""

    def __init__(self, name: str, source: str | None = None) -> None:
        self.name = name
        self._source = source = _read(name) if source is None else source
        self.digest = hashlib.sha256(source.encode()).hexdigest()
        comment = re.match(r"\s*\{#(.*?)#\}", source, re.DOTALL)
        self.description = comment[1].strip() if comment else ""
        try:
            unknown = jinja2.meta.find_undeclared_variables(_ENVIRONMENT.parse(source)) - set(VARIABLES)
            self._template = _ENVIRONMENT.from_string(source)
        except jinja2.TemplateSyntaxError as error:
            raise InputError(
                f"{name}, line {error.lineno}, is not valid Jinja: {error.message} Mend it."
            ) from None
        if unknown:
            raise InputError(
                f"{name} uses the unknown variable {min(unknown)!r}. It can use: {', '.join(VARIABLES)}."
            )
        samples = [self.render(context) for context in _PROBES]
        if len(set(samples)) == 1:
            raise InputError(f"{name} is the same for every word. Use {{{{ word }}}} in it.")
        self.fixed_start = os.path.commonprefix(samples)  # noqa: RUF071 (these are no paths)
        """The text that every prompt opens with, which a model needs to read only once."""

    def __reduce__(self) -> tuple[type["Prompt"], tuple[str, str]]:
        return Prompt, (self.name, self._source)  # a compiled template can't travel to a worker

    def render(self, context: Context) -> str:
        try:
            return self._template.render(sentence=context.sentence, count=COUNT, **context._asdict()).strip()
        except Exception as error:
            raise InputError(
                f"{self.name} can't be rendered ({describe(error)}). Mend the template."
            ) from None


def answer_start(word: str) -> str:
    """What `topk` puts in the model's mouth, so that its next token begins a substitute."""
    return f'Synonyms of "{word}":'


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
