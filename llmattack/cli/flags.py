"""Flags made from the settings' own declarations."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import typer

from llmattack.records.settings import Settings, flag

CommandT = TypeVar("CommandT", bound=Callable[..., None])


def _choices(annotation: Any) -> tuple[str, ...]:
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    return tuple(choice for part in get_args(annotation) for choice in _choices(part))


def flags_of(settings: type[Settings], **placeholders: str) -> Callable[[CommandT], CommandT]:
    """Give a command that takes `**values` an option for each setting. The settings check the values."""

    def option(name: str) -> inspect.Parameter:
        field = settings.model_fields[name]
        extra: Any = field.json_schema_extra
        kind: Any = str
        if field.annotation is bool:
            kind = bool
        elif get_origin(field.annotation) is list and "," not in (extra["metavar"] or ""):
            kind = list[str]
        default = f" Default: {field.default}." if field.default or type(field.default) is int else ""
        info = typer.Option(
            flag(name),
            help=(field.description or "").format(**placeholders) + default,
            metavar=extra["metavar"] or "|".join(_choices(field.annotation)) or None,
            rich_help_panel=extra["panel"],
            show_default=False,
        )
        return inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, info]
        )

    def decorate(command: CommandT) -> CommandT:
        own = [
            each for each in inspect.signature(command).parameters.values() if each.kind != each.VAR_KEYWORD
        ]
        parameters = [*own, *map(option, settings.model_fields)]
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return decorate
