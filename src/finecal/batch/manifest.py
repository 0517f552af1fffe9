"""A batch's manifest: one trait per row, with `finecal run`'s options as columns."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import polars as pl

from finecal.errors import listed, require, require_choice
from finecal.io.delimited import TextTable
from finecal.io.files import PathLike
from finecal.io.frames import MISSING, as_numbers, plain_name
from finecal.options.declare import declared_in
from finecal.options.reading import parse_columns
from finecal.options.run import RUN_GROUPS

_DECLARED = {name: declared for name, declared, _ in declared_in(RUN_GROUPS)}
_DECLARED["sumstats"] = _DECLARED["ld"]
_OPTIONS = {plain_name(name): name for name in ("trait", *_DECLARED)}
_OPTIONS |= {"name": "trait", "file": "sumstats", "path": "sumstats", "column": "columns"}
_SWITCHES = dict.fromkeys(("true", "yes", "1"), True) | dict.fromkeys(("false", "no", "0"), False)
_DOTTED_THOUSANDS = re.compile(r"[1-9]\d{0,2}(\.\d{3})+")
_SAFE_NAME = re.compile(r"\w[^/\\\x00-\x1f]{0,150}")


def read_manifest(path: PathLike, reserved: Iterable[str]) -> dict[str, dict[str, str]]:
    """Each trait's cells, by option. A trait's name is its folder's."""
    table = TextTable(path, lambda fields: sum(plain_name(name) in _OPTIONS for name in fields))
    cells = table.read()
    columns = [
        name for name in table.columns if not name.startswith("column ") or cells[name].count()
    ]
    for name in columns:
        require_choice(
            f"column in {path}:",
            _OPTIONS.get(plain_name(name), name),
            dict.fromkeys(_OPTIONS.values()),
        )
    rows = [
        {
            _OPTIONS[plain_name(name)]: cell
            for name, cell in row.items()
            if cell and cell.upper() not in MISSING
        }
        for row in cells.select(columns).rows(named=True)
    ]
    require(
        rows and all("sumstats" in row for row in rows),
        f"{path}: every row needs a file in the column sumstats.",
    )
    names = [row.pop("trait", Path(row["sumstats"]).name.split(".")[0]) for row in rows]
    repeated = [
        name for name, count in Counter(name.lower() for name in names).items() if count > 1
    ]
    require(
        not repeated,
        f"{path}: each trait needs a name of its own, and {listed(repeated)} is repeated.",
    )
    for name in names:
        require(
            _SAFE_NAME.fullmatch(name) and name.lower() not in reserved,
            f"{path}: the trait {name!r} cannot name a folder.",
        )
    return dict(zip(names, rows, strict=True))


def as_options(cells: dict[str, str], base: Path) -> dict[str, object]:
    """Arguments for `run`. Semicolons part several values, and paths start at the manifest."""
    options: dict[str, object] = {}
    for name, cell in cells.items():
        texts = [part.strip() for part in cell.split(";") if part.strip()]
        if name == "columns":
            options[name] = parse_columns(texts, cells["sumstats"].count(";") + 1)
        else:
            values = _values(name, texts, base)
            options[name] = values[0] if len(values) == 1 else values
    return options


def _values(name: str, texts: list[str], base: Path) -> Sequence[object]:
    kind = _DECLARED[name].kind
    if kind in ("path", "weighted path"):
        return [str(base / Path(text).expanduser()) for text in texts]
    if kind == "switch":
        return [_SWITCHES.get(text.lower(), text) for text in texts]
    if kind == "text":
        return texts
    require(
        kind == "number" or not any(map(_DOTTED_THOUSANDS.fullmatch, texts)),
        f"The manifest: in {name}, the point in {';'.join(texts)} may part thousands or decimals. "
        "Write a whole number with no point.",
    )
    return as_numbers(pl.Series(name, texts), "The manifest", counts=kind != "number").to_list()
