"""A MkDocs hook that writes the API reference from the docstrings, each time the site is built.

finecal loads its names lazily and fills in declared options at run time, so the package is
imported and inspected. Its source alone would not show either.
"""

import inspect
import textwrap
from collections.abc import Callable, Iterator
from functools import cached_property
from types import ModuleType

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from numpydoc.docscrape import NumpyDocString, Parameter

import finecal as fc

PAGE = "reference.md"
INTERNAL = {
    "Design": {"map"},
    "Haplotypes": {"listed_positions", "members", "take"},
    "LD": {"between", "columns", "combine", "mixed", "rows"},
    "Result": {"files", "of", "page", "read", "table_files"},
}
"""Methods that finecal's other modules need, and users do not."""
_OPENING = """# API reference

The examples assume `import finecal as fc`, `import numpy as np` and `import polars as pl`, and the
folder that `finecal example --out example` writes. [The guide](api.md) shows how the parts fit.
"""


def on_files(files: Files, config: MkDocsConfig) -> Files:
    files.append(File.generated(config, PAGE, content=reference()))
    return files


def public(module: ModuleType = fc, prefix: str = "fc") -> Iterator[tuple[str, Callable]]:
    """Every public function, class and method, by the name that users call it by."""
    for name in sorted(module.__all__, key=str.lower):
        value, full_name = getattr(module, name), f"{prefix}.{name}"
        if isinstance(value, ModuleType):
            yield from public(value, full_name)
        elif callable(value):
            yield full_name, value
            for member in _members(value):
                if inspect.isroutine(method := getattr(value, member)) and callable(method):
                    yield f"{full_name}.{member}", method


def parameters(value: Callable) -> list[inspect.Parameter]:
    """Those that a user passes."""
    if isinstance(value, type) and issubclass(value, Exception):
        return []
    every = inspect.signature(value).parameters.values()
    return [p for p in every if p.name != "self" and not p.name.startswith("_")]


def parsed(value: object) -> NumpyDocString:
    return NumpyDocString(inspect.getdoc(value) or "")


def reference() -> str:
    entries = dict(public())
    index = [
        f"| [`{name}`](#{name}) | {' '.join(parsed(value)['Summary'])} |"
        for name, value in entries.items()
        if name.rpartition(".")[0] not in entries
    ]
    parts = [_OPENING, "\n".join(["| Name | What it does |", "|---|---|", *index])]
    for name, value in entries.items():
        parts += _entry(name, value, method=name.rpartition(".")[0] in entries)
    return "\n\n".join(filter(None, parts)) + "\n"


def _members(value: Callable) -> list[str]:
    """A class's public names, with those that it inherits from finecal's other classes."""
    classes = [c for c in getattr(value, "__mro__", ()) if c.__module__.startswith("finecal")]
    names = dict.fromkeys(name for c in classes for name in vars(c) if not name.startswith("_"))
    return [name for name in names if name not in INTERNAL.get(value.__name__, ())]


def _entry(name: str, value: Callable, *, method: bool) -> list[str]:
    text = parsed(value)
    members = {member: getattr(value, member) for member in _members(value)}
    properties = [
        Parameter(member, "", inspect.getdoc(attribute).splitlines())
        for member, attribute in members.items()
        if isinstance(attribute, property | cached_property) and attribute.__doc__
    ]
    return [
        f"{'###' if method else '##'} {name} {{ #{name} }}",
        _code(_signature(name, value)),
        *("\n".join(text[part]) for part in ("Summary", "Extended Summary")),
        _listing("Parameters", text["Parameters"]),
        _listing("Attributes", text["Attributes"] + properties),
        _listing("Returns", text["Returns"]),
        _listing("Raises", text["Raises"]),
        "\n".join(text["Notes"]),
        _code("\n".join(text["Examples"])),
    ]


def _signature(name: str, value: Callable) -> str:
    """Without annotations, since the prose says what each parameter takes."""
    plain = [
        p.replace(annotation=p.empty, default=... if inspect.isroutine(p.default) else p.default)
        for p in parameters(value)
    ]
    signature = f"{name}{inspect.Signature(plain)}".replace("=Ellipsis", "=...")
    return textwrap.fill(signature, 88, subsequent_indent="    ", break_on_hyphens=False)


def _listing(title: str, items: list[Parameter]) -> str:
    lines = [f"- `{item.name or item.type}`: {' '.join(item.desc)}" for item in items]
    return "\n".join([f"**{title}**", "", *lines]) if lines else ""


def _code(text: str) -> str:
    return f"```python\n{text}\n```" if text else ""
