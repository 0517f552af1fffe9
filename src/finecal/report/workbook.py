"""A result as one workbook, to serve as a paper's supplement."""

import io
import zipfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import polars as pl
from xlsxwriter import Workbook

from finecal.errors import require
from finecal.finemap.flags import FLAGS
from finecal.io.files import PathLike, replacing
from finecal.report.columns import COLUMNS
from finecal.report.findings import Findings, describe_signals, p_text, study_names
from finecal.report.methods import methods_paragraph, references
from finecal.results.contents import Contents
from finecal.results.derived import with_derived

_MOST_ROWS = 2**20 - 1  # under the heading, in Excel
_HIGHEST_AS_NUMBER = 300  # −log10 p. A spreadsheet would read a smaller p as 0.
_AUTHOR = "finecal"
# Widths are in characters, and heights in points.
_NARROWEST, _WIDEST, _TEXT_WIDTH, _LINE_HEIGHT, _TALLEST = 11, 32, 110, 15, 409


def write_workbook(result: Contents, path: PathLike) -> None:
    _check_output(Path(path))
    result = with_derived(result)
    signals = describe_signals(result)
    sheets = _sheets(result, signals)
    for name, table in sheets.items():
        require(
            len(table) <= _MOST_ROWS,
            f"{path}: {name} has {len(table):,} rows, and a sheet holds {_MOST_ROWS:,}. "
            f"Use {name}.tsv in the results folder.",
        )
    content = io.BytesIO()
    with Workbook(content, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        book.set_properties({"author": _AUTHOR})
        for name, table in sheets.items():
            _add_table(book, name, table)
        paragraph = methods_paragraph(result.record, Findings.of(signals))
        shown = {column for table in sheets.values() for column in table.columns}
        carried = {flag for flags in signals["flags"].to_list() for flag in flags}
        _add_text(
            book,
            {
                "Methods": [("", paragraph)],
                "References": [("", reference) for reference in references(paragraph)],
                "Key": [(c.heading, c.meaning) for name, c in COLUMNS.items() if name in shown],
                "Flags": [(flag, text) for flag, text in FLAGS.items() if flag in carried],
            },
        )
    with replacing(path) as file:
        file.write(content.getbuffer())


def _check_output(path: Path) -> None:
    """Only a workbook of finecal's, which nobody has saved since, is replaced."""
    require(path.suffix.lower() == ".xlsx", f"{path}: a workbook’s name must end in .xlsx.")
    require(not path.is_dir(), f"{path} is a folder. Give `out` the name of a file.")
    if not path.exists() or not path.stat().st_size:
        return
    properties = b""
    with suppress(OSError, KeyError, zipfile.BadZipFile), zipfile.ZipFile(path) as book:
        properties = book.read("docProps/core.xml")
    require(
        f"<cp:lastModifiedBy>{_AUTHOR}<".encode() in properties,
        f"{path} exists, and finecal was not the last to save it. Remove it, or choose another "
        "`out`.",
    )


def _sheets(result: Contents, signals: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """The tables, without the columns that are empty in this run. p is still −log10 p."""
    tables = {
        "signals": signals.with_columns(
            pl.when("adjusted").then(pl.col("^adjusted_.*$")),
            flags=pl.col("flags").list.join("; ").replace("", None),
            p="neglog10p",
            p_conditional="neglog10p_conditional",
        ),
        "variants": result.variants.with_columns(p="neglog10p"),
        "shortlist": result.shortlist.with_row_index("rank", 1),
    }
    if result.is_qtl:
        rank = pl.int_range(1, pl.len() + 1).over("trait")
        tables["shortlist"] = result.shortlist.with_columns(rank=rank)
        tables = {"traits": result.traits.with_columns(id="lead", p="neglog10p")} | tables
    if len(result.studies):
        top = signals.select("signal", "id", "effect_allele", "other_allele")
        tables["studies"] = result.studies.with_columns(study_names(result)).join(
            top, on="signal", maintain_order="left"
        )
    yes_or_no = pl.col(pl.Boolean).replace_strict({True: "yes", False: "no"}, default=None)
    return {
        name: table.select(
            column
            for column in COLUMNS
            if column in table and (table[column].count() or not len(table))
        ).with_columns(yes_or_no)
        for name, table in tables.items()
    }


def _add_table(book: Workbook, name: str, table: pl.DataFrame) -> None:
    sheet = book.add_worksheet(name)
    heading = book.add_format({"bold": True, "text_wrap": True, "valign": "bottom", "bottom": 1})
    sheet.set_row(0, 3 * _LINE_HEIGHT)
    sheet.freeze_panes(1, table.columns.index("id") + 1)
    sheet.autofilter(0, 0, len(table), table.width - 1)
    for place, values in enumerate(table):
        column, is_text = COLUMNS[values.name], values.dtype == pl.String
        width = values.drop_nulls().str.len_chars().to_numpy().max(initial=0) if is_text else 0
        form = book.add_format({"num_format": _number_format(values)})
        sheet.set_column(place, place, min(max(int(width), _NARROWEST) + 2, _WIDEST), form)
        sheet.write_string(0, place, column.heading, heading)
        is_p = values.name in ("p", "p_conditional")
        # write_string never makes a formula, a link or a date of its text.
        write = sheet.write_string if is_text else sheet.write_number
        for row, value in enumerate(values.to_list(), 1):
            if value is None:
                continue
            if is_p and value > _HIGHEST_AS_NUMBER:
                sheet.write_string(row, place, p_text(value), form)
            else:
                write(row, place, 10**-value if is_p else value, form)


def _number_format(values: pl.Series) -> str:
    """Effects in small units would be shown as 0."""
    form = COLUMNS[values.name].form
    is_effect = values.name.startswith(("beta", "se")) and values.dtype.is_float()
    return "0.00E+00" if is_effect and (values.abs() < 1e-3).any() else form


def _add_text(book: Workbook, parts: Mapping[str, Iterable[tuple[str, str]]]) -> None:
    sheet, row = book.add_worksheet("methods"), 0
    bold = book.add_format({"bold": True})
    wrapped = book.add_format({"text_wrap": True, "valign": "top"})
    sheet.set_column(0, 0, _WIDEST)
    sheet.set_column(1, 1, _TEXT_WIDTH)
    for title, entries in parts.items():
        for number, (term, text) in enumerate(entries):
            if not number:
                sheet.write_string(row + bool(row), 0, title, bold)
                row += 1 + bool(row)
            sheet.set_row(row, min(_LINE_HEIGHT * (len(text) // _TEXT_WIDTH + 1), _TALLEST))
            sheet.write_string(row, 0, term, wrapped)
            sheet.write_string(row, 1, text, wrapped)
            row += 1
