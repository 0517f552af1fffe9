"""What a results folder holds, apart from its page: in memory, and as files."""

import io
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl

from finecal.errors import InputError, require
from finecal.io.files import Input, PathLike
from finecal.io.tables import read_tsv, write_tsv
from finecal.results.folder import RECORD
from finecal.results.migration import has_table, stored_schema, widened
from finecal.results.provenance import Record
from finecal.results.schema import EVIDENCE, FORMAT_VERSION, PLOTS, TABLES

PAGE = "report.html"
_FILES = {name: f"{name}.tsv" for name in TABLES} | {"evidence": "evidence.parquet"}
_FILES |= {name: f"plots/{name}.parquet" for name in PLOTS}
_SCHEMAS = TABLES | {"evidence": EVIDENCE} | PLOTS


def file_names(report: bool, version: int = FORMAT_VERSION) -> list[str]:
    return [file for name, file in _FILES.items() if has_table(name, version)] + [PAGE] * report


@dataclass(frozen=True, eq=False, repr=False)
class Contents:
    signals: pl.DataFrame
    variants: pl.DataFrame
    shortlist: pl.DataFrame
    excluded: pl.DataFrame
    studies: pl.DataFrame
    evidence: pl.DataFrame
    plots: dict[str, pl.DataFrame]
    record: Record

    @classmethod
    def of(cls, tables: Mapping[str, pl.DataFrame], record: Record) -> Self:
        """From tables by name. One that is not given is empty, and so is a column."""
        whole = {
            name: widened(tables[name], schema) if name in tables else schema.to_frame()
            for name, schema in _SCHEMAS.items()
        }
        plots = {name: whole.pop(name) for name in PLOTS}
        return cls(**whole, plots=plots, record=record)

    @classmethod
    def read(cls, folder: PathLike) -> Self:
        record = _read_record(Path(folder))
        version, tables = int(record["format_version"]), {}
        for name, file in _FILES.items():
            if has_table(name, version):
                path, schema = Path(folder) / file, stored_schema(name, _SCHEMAS[name], version)
                tables[name] = read_tsv(path, schema) if name in TABLES else _read_parquet(path)
        return cls.of(tables, record)

    def table_files(self) -> dict[str, bytes]:
        files = {}
        for name, file in _FILES.items():
            table, content = (
                self.plots[name] if name in PLOTS else getattr(self, name),
                io.BytesIO(),
            )
            write_tsv(table, content) if name in TABLES else table.write_parquet(content)
            files[file] = content.getvalue()
        return files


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
