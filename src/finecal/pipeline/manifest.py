"""A batch's manifest: one trait per row, with `finecal run`'s options as columns."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polars as pl

from finecal.delimited import TextTable
from finecal.errors import InputError, listed, require, require_choice
from finecal.files import PathLike
from finecal.frames import MISSING, as_numbers, plain_name
from finecal.sumstats.options import parse_columns

_PATHS = ("sumstats", "ld", "keep", "panel", "ld_variants", "regions", "genes", "annotation")
_FRACTIONS = ("level", "alpha", "prior_sd", "min_info", "min_maf")
_NUMBERS = (*_FRACTIONS, "n", "cases", "controls", "ld_samples")
_WHOLE = ("max_signals", "replicates", "seed")
_TEXT = ("trait", "population", "region", "coverage_model", "uneven", "select", "column")
_OPTIONS = {plain_name(name): name for name in (*_PATHS, *_NUMBERS, *_WHOLE, *_TEXT)}
_OPTIONS |= {"name": "trait", "file": "sumstats", "path": "sumstats", "columns": "column"}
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


def as_options(cells: dict[str, str], base: Path) -> dict[str, Any]:
    """Arguments for `run`. Semicolons part several values, and paths start at the manifest."""
    options: dict[str, Any] = {}
    for name, cell in cells.items():
        values: list[Any] = [part.strip() for part in cell.split(";") if part.strip()]
        if name in _PATHS:
            values = [str(base / Path(value).expanduser()) for value in values]
        elif name in _NUMBERS or name in _WHOLE:
            require(
                name in _FRACTIONS or not any(map(_DOTTED_THOUSANDS.fullmatch, values)),
                f"The manifest: in {name}, the point in {cell} may part thousands or decimals. "
                "Write a whole number with no point.",
            )
            values = as_numbers(
                pl.Series(name, values), "The manifest", counts=name not in _FRACTIONS
            ).to_list()
            if name in _WHOLE:
                if not all(value is not None and value.is_integer() for value in values):
                    raise InputError(f"The manifest: {name} must be a whole number, not {cell}.")
                values = list(map(int, values))
        if name == "column":
            options["columns"] = parse_columns(values, cells["sumstats"].count(";") + 1)
        else:
            options[name] = values[0] if len(values) == 1 else values
    return options
