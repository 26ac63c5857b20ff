"""Print the command reference, with the flags in the groups that --help has. `make docs` saves it."""

from itertools import groupby

import typer

from llmattack.cli.commands import app


def row(parameter):
    value = "" if getattr(parameter, "is_flag", False) else parameter.metavar or ""
    name = f"{parameter.opts[0]} {value}".strip() if parameter.opts[0].startswith("-") else value
    return "| `{}` | {} |".format(*(text.replace("|", "\\|") for text in (name, parameter.help or "")))


def section(name, command, rows_of_run):
    yield f"## `llmattack {name}`\n\n{command.help}"
    groups = {}
    for panel, parameters in groupby(command.params, lambda each: each.rich_help_panel or "General"):
        groups.setdefault(panel, []).extend(map(row, parameters))
    if name == "audit":
        yield "It takes the flags of `run`, but for this one."
        groups = {"Attack": [each for each in groups["Attack"] if each not in rows_of_run]}
    for panel, rows in groups.items():
        yield "\n".join([f"| {panel} | |", "|---|---|", *rows])


commands = typer.main.get_command(app).commands
shared = set(map(row, commands["run"].params))
blocks = (block for name, command in commands.items() for block in section(name, command, shared))
print("# Command reference", *blocks, sep="\n\n")
