"""Declared options as flags, and Python's names for them as the command spells them."""

import ast
import inspect
import re
import shlex
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated

from typer import Option

from finecal.cli.options import count, number
from finecal.options.declare import Declaration, Function, Group, Kind, declared_in
from finecal.options.reading import parse_columns

_RENAMED = {"columns": "--column", "every_row": "--all"}
_MENTION = re.compile(r"`([a-z][a-z0-9_]*)(?:=([^`]+))?`")
_FORMS: dict[Kind, tuple[type, Callable[[str], float] | None, str | None]] = {
    "path": (str, None, "FILE"),
    "weighted path": (str, None, "FILE"),
    "text": (str, None, "NAME"),
    "columns": (str, None, "KEY=NAME"),
    "people": (float, number, "N"),
    "whole": (int, count, "N"),
    "number": (float, None, None),
    "switch": (bool, None, None),
}


def flag(name: str) -> str:
    return _RENAMED.get(name, f"--{name.replace('_', '-')}")


def as_flags(message: str) -> str:
    """Respell each parameter that a message names in backticks.

    >>> as_flags('Pass `min_maf`, `threads=1` or `columns={"p": "P VALUE"}`.')
    "Pass --min-maf, --threads 1 or --column 'p=P VALUE'."
    """

    def respelt(mention: re.Match[str]) -> str:
        name, value = flag(mention[1]), mention[2] or True
        with suppress(ValueError, SyntaxError):
            value = ast.literal_eval(mention[2] or "True")
        if value is True:
            return name
        words = [f"{k}={v}" for k, v in value.items()] if isinstance(value, dict) else [str(value)]
        return " ".join(f"{name} {shlex.quote(word)}" for word in words)

    return _MENTION.sub(respelt, message)


def with_flags(*groups: type[Group]) -> Callable[[Function], Function]:
    """Give a command a flag for each of these options. It receives them as `**given`."""

    def decorate(command: Function) -> Function:
        signature = inspect.signature(command)
        own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        flags = [_parameter(*declared) for declared in declared_in(groups)]
        command.__annotations__ |= {p.name: p.annotation for p in flags}
        command.__signature__ = signature.replace(parameters=own + flags)  # type: ignore[attr-defined]
        return command

    return decorate


def as_options(given: dict[str, object], files: int) -> dict[str, object]:
    """A command's flags as the Python API takes them."""
    columns = given.get("columns")
    return given | {"columns": parse_columns(columns, files) if isinstance(columns, list) else None}


def _parameter(name: str, declared: Declaration, per_study: bool) -> inspect.Parameter:
    kind, parser, metavar = _FORMS[declared.kind]
    text = as_flags(declared.help)
    if declared.kind == "columns":
        text += " 2:KEY=NAME is for the second file alone."
    repeats = declared.several or (per_study and kind is not bool)
    details = Option(
        flag(name),
        parser=parser,
        metavar=declared.metavar or "|".join(declared.choices) or metavar,
        help=text,
    )
    annotation: object = (list[kind] if repeats else kind) | None  # type: ignore[valid-type]
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None if repeats else declared.default,
        annotation=Annotated[annotation, details],
    )
