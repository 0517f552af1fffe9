"""What a results folder holds, apart from its page: in memory, and as files."""

import io
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Self

import polars as pl

from finecal.errors import InputError, require
from finecal.io.files import Input, PathLike
from finecal.io.tables import read_tsv, write_tsv
from finecal.results.folder import RECORD
from finecal.results.migration import has_table, stored_schema, widened
from finecal.results.provenance import Record
from finecal.results.schema import EVIDENCE, FORMAT_VERSION, PLOTS, TABLES, TRAITS, with_trait

PAGE = "report.html"
FILES = {name: f"{name}.tsv" for name in (*TABLES, "traits")} | {"evidence": "evidence.parquet"}
FILES |= {name: f"plots/{name}.parquet" for name in PLOTS}


def schemas(qtl: bool) -> dict[str, pl.Schema]:
    """A folder's tables. One of molecular QTLs also says which trait each row is of."""
    tables = TABLES | {"evidence": EVIDENCE}
    if qtl:
        tables = {name: with_trait(schema) for name, schema in tables.items()} | {"traits": TRAITS}
    return tables | PLOTS


def file_names(report: bool, version: int = FORMAT_VERSION, *, qtl: bool = False) -> list[str]:
    return [FILES[name] for name in schemas(qtl) if has_table(name, version)] + [PAGE] * report


@dataclass(frozen=True, eq=False, repr=False)
class Contents:
    signals: pl.DataFrame
    variants: pl.DataFrame
    shortlist: pl.DataFrame
    excluded: pl.DataFrame
    studies: pl.DataFrame
    traits: pl.DataFrame
    lazy_evidence: pl.LazyFrame
    """That of many traits may not fit in memory, and stays on disk until rows are asked for."""
    plots: dict[str, pl.DataFrame]
    record: Record
    _called: ClassVar[str] = "a result, as from fc.run or fc.load"

    @cached_property
    def evidence(self) -> pl.DataFrame:
        return self.lazy_evidence.collect()

    @property
    def is_qtl(self) -> bool:
        return "qtl" in self.record

    @classmethod
    def of(cls, tables: Mapping[str, pl.DataFrame], record: Record) -> Self:
        """From tables by name. One that is not given is empty, and so is a column."""
        whole = {
            name: widened(tables[name], schema) if name in tables else schema.to_frame()
            for name, schema in ({"traits": TRAITS} | schemas("qtl" in record)).items()
        }
        plots = {name: whole.pop(name) for name in PLOTS}
        evidence = whole.pop("evidence").lazy()
        return cls(**whole, lazy_evidence=evidence, plots=plots, record=record)

    @classmethod
    def read(cls, folder: PathLike) -> Self:
        record = _read_record(Path(folder))
        version, tables = int(record["format_version"]), {}
        qtl = "qtl" in record
        for name, schema in schemas(qtl).items():
            if has_table(name, version) and not (qtl and name == "evidence"):
                path, stored = Path(folder) / FILES[name], stored_schema(name, schema, version)
                tables[name] = read_tsv(path, stored) if path.suffix == ".tsv" else _parquet(path)
        whole = cls.of(tables, record)
        if qtl:
            return replace(whole, lazy_evidence=_scanned(Path(folder) / FILES["evidence"]))
        return whole

    def table_files(self) -> dict[str, bytes]:
        files = {}
        for name in schemas(self.is_qtl):
            table, content = (
                self.plots[name] if name in PLOTS else getattr(self, name),
                io.BytesIO(),
            )
            file = FILES[name]
            if file.endswith(".tsv"):
                write_tsv(table, content)
            else:
                table.write_parquet(content, compression_level=1)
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


def _parquet(path: Path) -> pl.DataFrame:
    try:
        return pl.read_parquet(Input(path).read())
    except pl.exceptions.PolarsError:
        raise InputError(f"{path}: it is damaged.") from None


def _scanned(path: Path) -> pl.LazyFrame:
    rows = pl.scan_parquet(path.resolve(), glob=False)
    try:
        rows.collect_schema()
    except (pl.exceptions.PolarsError, OSError):
        raise InputError(f"{path}: it is missing or damaged.") from None
    return rows
