"""Where rows come from: delimited text, GWAS-VCF, Parquet, a workbook or a frame."""

import io
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import polars as pl

from finecal.errors import InputError, require
from finecal.io.delimited import MOST_COLUMNS, TextTable, Types, distinct_names
from finecal.io.files import Chunk, Input
from finecal.io.frames import as_frame, plain_name
from finecal.options.reading import ReadOptions
from finecal.sumstats.layout import header_score, several
from finecal.sumstats.store import ROWS_PER_PART

if TYPE_CHECKING:
    from fastexcel import ExcelReader

_ROWS_TO_SEARCH = 50
_VCF_FIXED = ["chrom", "pos", "id", "ref", "alt", "qual", "filter", "info", "format"]
_VCF_FIELDS = ("ES", "SE", "LP", "AF", "SS", "NS", "EZ", "SI", "NC")
_QTLTOOLS_PAIR = "phe_id phe_chr phe_from phe_to phe_strd n_var_in_cis dist_phe_var "
_QTLTOOLS_PAIR += "var_id var_chr var_from var_to"
# By the number of columns: in early versions, in later ones, and with --std-err.
_QTLTOOLS_STATISTICS = {14: "slope", 15: "r_squared slope", 16: "r_squared slope slope_se"}
_QTLTOOLS_ROW = re.compile(
    r"(\S+\t){2}(\d+\t){2}[-+]\t\d+\t-?\d+\t(\S+\t){2}(\d+\t){2}(?!\d\d)(\S+\t)+[01]"
)


class Source(Protocol):
    """A table in pieces. Pieces are taken in turn, and may be parsed on any thread."""

    name: str
    columns: list[str]
    selected: bool
    cases_and_controls: tuple[float, float] | None

    def pieces(self) -> Iterable[Chunk | int]: ...

    def parse(self, piece: Any, types: Types) -> pl.DataFrame: ...


class TextSource:
    selected = False
    cases_and_controls: tuple[float, float] | None = None

    def __init__(self, table: TextTable) -> None:
        self.name, self.columns = table.name, table.columns
        self.pieces, self.parse = table.chunks, table.parse


class VcfSource:
    """GWAS-VCF: one trait's fields become columns. FORMAT may change from row to row."""

    selected = True

    def __init__(self, table: TextTable, select: str | None) -> None:
        self.name, self.pieces, self._table = table.name, table.chunks, table
        self._format = table.columns[len(_VCF_FIXED) - 1]
        self._trait = _choose(table.name, table.columns[len(_VCF_FIXED) :], select)
        declared = [name for name in _VCF_FIELDS if f"##FORMAT=<ID={name}," in table.preamble]
        self._fields = declared or list(_VCF_FIELDS[:5])
        self.columns = [*table.columns[:5], *self._fields]
        self.cases_and_controls = _totals(table.preamble, self._trait)
        self._info = (
            table.columns[7]
            if re.search("(?i)##INFO=<ID=RSID,", table.preamble) or b"RSID=" in table.first.data
            else None
        )

    def parse(self, piece: Chunk, types: Types) -> pl.DataFrame:
        fixed = {name: kind for name, kind in types.items() if name not in self._fields}
        texts = dict.fromkeys(filter(None, (self._format, self._trait, self._info)), pl.String)
        raw = self._table.parse(piece, fixed | texts)
        if self._info and (ids := self.columns[2]) in fixed:
            rsid = pl.col(self._info).str.extract(r"(?:^|;)RSID=([^;]+)")
            raw = raw.with_columns(pl.coalesce(pl.col(ids).replace(".", None), rsid))
        layouts = {layout: layout.split(":") for layout in raw[self._format].drop_nulls().unique()}
        widest = max(map(len, layouts.values()), default=1)
        values = raw[self._trait].str.split_exact(":", widest - 1).struct.unnest()
        rows_of = {layout: raw[self._format] == layout for layout in layouts}

        def field(name: str) -> pl.Expr:
            found = (
                pl.when(rows_of[layout]).then(values[:, names.index(name)])
                for layout, names in layouts.items()
                if name in names
            )
            return pl.coalesce(*found, pl.lit(None, pl.String)).alias(name)

        return raw.select(field(name) if name in self._fields else raw[name] for name in types)


def _totals(preamble: str, trait: str) -> tuple[float, float] | None:
    """The cases and controls of a GWAS-VCF's trait, from its line in the header."""
    line = re.search(rf'(?m)^##(?:SAMPLE|trait)=<ID="?{re.escape(trait)}"?,.*', preamble)
    found = [
        re.search(rf"Total{name}=(\d+\.?\d*)", line[0] if line else "")
        for name in ("Cases", "Controls")
    ]
    cases, controls = (float(count[1]) if count else 0.0 for count in found)
    return (cases, controls) if cases and controls else None


class FrameSource:
    cases_and_controls: tuple[float, float] | None = None

    def __init__(self, name: str, frame: pl.LazyFrame, *, selected: bool = False) -> None:
        self.name, self.selected, self._frame = name, selected, frame
        self.columns = frame.collect_schema().names()
        self._rows = frame.select(pl.len()).collect().item()

    def pieces(self) -> Iterator[int]:
        return iter(range(0, max(self._rows, 1), ROWS_PER_PART))

    def parse(self, piece: int, types: Types) -> pl.DataFrame:
        wanted = (pl.nth(self.columns.index(name)) for name in types)
        try:
            return self._frame.slice(piece, ROWS_PER_PART).select(wanted).collect()
        except (pl.exceptions.PolarsError, OSError):
            raise _damaged(self.name, "Parquet file") from None


def open_source(table: object, options: ReadOptions) -> tuple[Source, Input | None]:
    """Tell a file's kind by its first bytes, whatever it is called."""
    if not isinstance(table, str | os.PathLike):
        return FrameSource("The table", as_frame(table, "Summary statistics").lazy()), None
    file = Input(table)
    if file.starts_with(b"PAR1"):
        content = Path(table) if Path(table).is_file() else io.BytesIO(file.read())
        try:
            return FrameSource(file.name, pl.scan_parquet(content, glob=False)), None
        except (pl.exceptions.PolarsError, OSError):
            raise _damaged(file.name, "Parquet file") from None
    if file.starts_with(b"PK\x03\x04") or file.starts_with(b"\xd0\xcf\x11\xe0"):
        return _workbook(file, options), None
    text = TextTable(file, lambda fields: header_score(fields, options), implied=_qtltools_header)
    if [plain_name(name) for name in text.columns[: len(_VCF_FIXED)]] == _VCF_FIXED:
        return VcfSource(text, options.select), file
    return TextSource(text), file


def _qtltools_header(row: list[str]) -> list[str]:
    """QTLtools' nominal pass has a header only if chunk 0 was asked for."""
    statistics = _QTLTOOLS_STATISTICS.get(len(row))
    if not (statistics and _QTLTOOLS_ROW.fullmatch("\t".join(row))):
        return []
    return f"{_QTLTOOLS_PAIR} nom_pval {statistics} best_hit".split()


def _choose(source: str, names: list[str], select: str | None) -> str:
    require(names, f"{source}: it holds no statistics.")
    chosen = [name for name in names if not select or plain_name(name) == plain_name(select)]
    if len(chosen) != 1:
        raise several(source, names, select)
    return chosen[0]


def _damaged(source: str, kind: str) -> InputError:
    return InputError(f"{source}: this {kind} is damaged or truncated.")


def _workbook(file: Input, options: ReadOptions) -> FrameSource:
    import fastexcel

    try:
        book = fastexcel.read_excel(file.read())
        sheets = {name: _sheet(book, name, options) for name in book.sheet_names}
    except fastexcel.FastExcelError:
        raise InputError(
            f"{file.name}: this is a damaged workbook, or a zip archive, which must be unpacked."
        ) from None
    tables = [name for name, (score, _) in sheets.items() if score >= 2] or list(sheets)[:1]
    several_tables = len(tables) > 1
    name = _choose(file.name, tables, options.select if several_tables else None)
    return FrameSource(file.name, sheets[name][1].lazy(), selected=several_tables)


def _sheet(book: "ExcelReader", name: str, options: ReadOptions) -> tuple[int, pl.DataFrame]:
    """A sheet's table as text, and how much its header looks like one."""
    # As text, fastexcel rounds numbers to nine decimals, so those are read as numbers too.
    text, numbers = (
        book.load_sheet(name, header_row=None, dtypes=kind).to_polars()
        for kind in ("string", "float")
    )
    require(text.width <= MOST_COLUMNS, f"Sheet {name} has over {MOST_COLUMNS:,} columns.")
    rows = [[(cell or "").strip() for cell in row] for row in text.head(_ROWS_TO_SEARCH).rows()]
    if not rows:
        return 0, text
    scores = [header_score(row, options) for row in rows]
    header = scores.index(max(scores))

    def cells(column: str) -> pl.Series:
        written = text[column].str.strip_chars().replace("", None)
        exact = numbers[column].cast(pl.String).str.strip_suffix(".0")
        typed = written.str.contains(r"^-?\d+(\.\d{0,8}[1-9])?$") & exact.is_not_null()
        return exact.zip_with(typed.fill_null(False), written)

    table = pl.DataFrame([cells(column) for column in text.columns]).slice(header + 1)
    table = table.filter(pl.any_horizontal(pl.all().is_not_null()))
    table.columns = distinct_names(rows[header])
    return scores[header], table
