"""What a results folder holds, apart from its page: in memory, and as files."""

import io
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl

from finecal.errors import InputError, require
from finecal.io.files import Input, PathLike
from finecal.io.tables import read_tsv, write_tsv
from finecal.results.folder import RECORD
from finecal.results.provenance import Record
from finecal.results.schema import FORMAT_VERSION, PLOTS, TABLES

PAGE = "report.html"
_TABLE_FILES = {name: f"{name}.tsv" for name in TABLES}
_PLOT_FILES = {name: f"plots/{name}.parquet" for name in PLOTS}


def file_names(report: bool) -> list[str]:
    return [*_TABLE_FILES.values(), *_PLOT_FILES.values(), *[PAGE] * report]


@dataclass(frozen=True, eq=False, repr=False)
class Contents:
    signals: pl.DataFrame
    variants: pl.DataFrame
    shortlist: pl.DataFrame
    excluded: pl.DataFrame
    plots: dict[str, pl.DataFrame]
    record: Record

    def table_files(self) -> dict[str, bytes]:
        files = {name: io.BytesIO() for name in file_names(False)}
        for name, file in _TABLE_FILES.items():
            write_tsv(getattr(self, name), files[file])
        for name, file in _PLOT_FILES.items():
            self.plots[name].write_parquet(files[file])
        return {name: file.getvalue() for name, file in files.items()}

    @classmethod
    def read(cls, folder: PathLike) -> Self:
        folder = Path(folder)
        record = _read_record(folder)
        tables = {name: read_tsv(folder / f, TABLES[name]) for name, f in _TABLE_FILES.items()}
        plots = {name: _read_parquet(folder / file) for name, file in _PLOT_FILES.items()}
        return cls(**tables, plots=plots, record=record)


def _read_record(folder: Path) -> Record:
    require(
        (folder / RECORD).is_file(),
        f"{folder}: it holds no finished run ({RECORD} is missing). Run finecal there, or again.",
    )
    try:
        record: Record = json.loads(Input(folder / RECORD).read())
        version = int(record["format_version"])
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{folder / RECORD}: it is damaged, or is not finecal's.") from None
    require(
        version <= FORMAT_VERSION,
        f"{folder}: its format_version is {version}, from finecal {record.get('version')}, and "
        f"this finecal reads up to {FORMAT_VERSION}. Upgrade finecal.",
    )
    record.pop("files", None)
    return record


def _read_parquet(path: Path) -> pl.DataFrame:
    try:
        return pl.read_parquet(Input(path).read())
    except pl.exceptions.PolarsError:
        raise InputError(f"{path}: it is damaged.") from None
