"""A batch's manifest: one trait per row, with `finecal run`'s options as columns."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path

import polars as pl

from finecal.errors import InputError, listed, log, require
from finecal.io.delimited import TextTable
from finecal.io.files import PathLike
from finecal.io.frames import MISSING, as_numbers, plain_name
from finecal.options.checks import stop_unless_trusted
from finecal.options.declare import as_list, declared_in
from finecal.options.names import reference_named
from finecal.options.reading import parse_columns
from finecal.options.run import RUN_GROUPS

_DECLARED = {name: declared for name, declared, _ in declared_in(RUN_GROUPS)}
_DECLARED["sumstats"] = _DECLARED["ld"]
_PATHS = {name for name, declared in _DECLARED.items() if "path" in declared.kind}
_SYNONYMS = {"name": "trait", "file": "sumstats", "path": "sumstats", "column": "columns"}
_OPTIONS = {plain_name(name): name for name in ("trait", *_DECLARED)} | _SYNONYMS
_SWITCHES = dict.fromkeys(("true", "yes", "1"), True) | dict.fromkeys(("false", "no", "0"), False)
_DOTTED_THOUSANDS = re.compile(r"[1-9]\d{0,2}(\.\d{3})+")
_UNFIT_FOR_A_FOLDER = re.compile(r"^\W|[/\\\x00-\x1f]")
_LONGEST_FOLDER = 200  # bytes, of the 255 that file systems allow
# One wrong, missing or swapped letter in a word of five leaves it this similar.
_MISSPELT = 0.8


def read_manifest(path: PathLike, trust: Collection[str] = ()) -> dict[str, dict[str, str]]:
    """Each trait's cells, by option."""
    table = TextTable(path, lambda fields: sum(plain_name(name) in _OPTIONS for name in fields))
    cells = table.read()
    filled = [name for name in table.columns if cells[name].count()]
    columns = _columns(filled, str(path), trust)
    require("sumstats" in columns, f"{path}: it needs each trait's file in the column sumstats.")
    rows = [
        {option: cell for option, cell in row.items() if _is_given(option, cell)}
        for row in pl.DataFrame({o: cells[name] for o, name in columns.items()}).rows(named=True)
    ]
    rows = [row for row in rows if row]
    require(
        all("trait" in row or "sumstats" in row for row in rows),
        f"{path}: every row needs a file in the column sumstats.",
    )
    names = [row.pop("trait", "") or Path(row["sumstats"]).name.split(".")[0] for row in rows]
    repeated = [
        name for name, count in Counter(name.lower() for name in names).items() if count > 1
    ]
    require(
        not repeated,
        f"{path}: each trait needs a name of its own, and {listed(repeated)} is repeated.",
    )
    return dict(zip(names, rows, strict=True))


def _columns(names: Sequence[str], path: str, trust: Collection[str]) -> dict[str, str]:
    """Each option's column. Others are the user's own notes, unless they look like a slip."""
    columns: dict[str, str] = {}
    # An option's own name comes before another word for it.
    for name in sorted(names, key=lambda name: plain_name(name) in _SYNONYMS):
        option = _OPTIONS.get(plain_name(name))
        if option and option not in columns:
            columns[option] = name
        elif option and plain_name(name) not in _SYNONYMS:
            raise InputError(f"{path}: the columns {columns[option]} and {name} are one option.")
    unused = [name for name in names if name not in columns.values()]
    for name in unused:
        for close in get_close_matches(plain_name(name), _OPTIONS, n=1, cutoff=_MISSPELT):
            if _OPTIONS[close] not in columns:
                message = f"{path}: the column {name} is no option. Did you mean {_OPTIONS[close]}?"
                stop_unless_trusted("manifest", trust, message)
    if unused:
        log.warning(f"{path}: these columns are not options, and were not used: {listed(unused)}.")
    return columns


def _is_given(option: str, cell: str | None) -> bool:
    """A trait may be called Na or ND, though R's NA is no name."""
    if option == "trait":
        return cell not in (None, "", "NA")
    return cell is not None and cell.upper() not in MISSING


def folder_names(traits: Iterable[str], reserved: Collection[str]) -> dict[str, str]:
    """Each trait's folder: its own name, or as near to it as a file system allows."""
    plain = {
        trait: _UNFIT_FOR_A_FOLDER.sub("_", trait)
        .encode()[:_LONGEST_FOLDER]
        .decode(errors="ignore")
        for trait in traits
    }
    uses = Counter(name.lower() for name in [*plain.values(), *reserved])
    return {
        trait: name
        if (name == trait and name.lower() not in reserved) or uses[name.lower()] == 1
        else f"{name}-{hashlib.sha256(trait.encode()).hexdigest()[:6]}"
        for trait, name in plain.items()
    }


def anchored(options: Mapping[str, object], base: Path) -> dict[str, object]:
    """Options whose paths start at `base`, so that they mean the same on every machine."""

    def one(name: str, value: object) -> object:
        if isinstance(value, Mapping):
            return {one(name, path): fold for path, fold in value.items()}
        if not (value and isinstance(value, str | os.PathLike)) or reference_named(
            name, value, base
        ):
            return value
        return str(base / Path(value).expanduser())

    def each(name: str, value: object) -> object:
        several = isinstance(value, list | tuple)
        return [one(name, part) for part in as_list(value)] if several else one(name, value)

    return {name: each(name, value) if name in _PATHS else value for name, value in options.items()}


def as_options(cells: dict[str, str], base: Path) -> dict[str, object]:
    """Arguments for `run`. Semicolons part several values, and paths start at the manifest."""
    require("sumstats" in cells, "The manifest gives it no file in the column sumstats.")
    options: dict[str, object] = {}
    for name, cell in cells.items():
        texts = [part.strip() for part in cell.split(";") if part.strip()]
        if name == "columns":
            options[name] = parse_columns(texts, cells["sumstats"].count(";") + 1)
        else:
            values = _values(name, texts)
            options[name] = values[0] if len(values) == 1 else values
    return anchored(options, base)


def _values(name: str, texts: list[str]) -> Sequence[object]:
    kind = _DECLARED[name].kind
    if kind == "switch":
        return [_SWITCHES.get(text.lower(), text) for text in texts]
    if kind == "text" or name in _PATHS:
        return texts
    require(
        kind == "number" or not any(map(_DOTTED_THOUSANDS.fullmatch, texts)),
        f"The manifest: in {name}, the point in {';'.join(texts)} may part thousands or decimals. "
        "Write a whole number with no point.",
    )
    return as_numbers(pl.Series(name, texts), "The manifest", counts=kind != "number").to_list()
