"""Turning what users hand over, or wrote in a cell, into Polars values."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from finecal.arrays import IntArray
from finecal.errors import InputError, require

MISSING = (
    "", "NA", "N/A", "#NA", "#N/A", "<NA>", "NAN", "-NAN", "+NAN", "-NAN(IND)", "NULL", "NONE",
    ".", "-", "--", "–", "—", "?", "NR", "ND", "N.A.", "\\N", "MISSING",
    "#NUM!", "#DIV/0!", "#VALUE!",
)  # fmt: skip
_GROUPED = r"^[-+]?[1-9]\d{{0,2}}(?:{group}\d{{3}})+(?:{point}\d*){optional}$"


def as_frame(table: Any, name: str = "The table") -> pl.DataFrame:
    """A Polars frame from a Polars or pandas one, or a dict of columns."""
    if isinstance(table, pl.LazyFrame):
        return table.collect()
    if isinstance(table, pl.DataFrame):
        return table
    is_pandas = hasattr(table, "iloc") and hasattr(table, "columns")
    require(is_pandas or isinstance(table, dict), f"{name} must be a Polars or pandas frame.")
    try:
        if not is_pandas:
            return pl.DataFrame(table)
        # Numbers and words in one column, as a spreadsheet leaves them, are read as text.
        mixed = [key for key, kind in table.dtypes.items() if kind == "O" and _mixed(table[key])]
        return pl.from_pandas(table.astype(dict.fromkeys(mixed, "string")))
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{name} cannot be read as a table ({error}).") from None


def _mixed(column: object) -> bool:
    from pandas.api.types import infer_dtype

    return infer_dtype(column) in ("mixed", "mixed-integer")


def rows_at(table: pl.DataFrame, rows: IntArray, columns: Sequence[str] = ()) -> pl.DataFrame:
    """These rows, of these columns or all. Indexing a frame wakes threads, which takes longer."""
    places = pl.Series(rows.astype(np.uint32))
    return pl.DataFrame([table[name][places] for name in columns or table.columns])


def plain_name(name: str) -> str:
    """A column's name without case or punctuation, so that `P-value` is `p.value`."""
    return "".join(filter(str.isalnum, name.lower()))


def by_distinct(values: pl.Series, clean: Callable[[str], str | None]) -> pl.Series:
    """Clean a text column that repeats a few values, most often already clean."""
    values = as_text(values)
    distinct = [only] if (only := only_value(values)) else values.unique().drop_nulls()
    changes = {old: new for old in distinct if (new := clean(old)) != old}
    return values.replace(changes) if changes else values


def only_value(values: pl.Series) -> str | None:
    """The one value that all rows have, as the chromosome in a batch of a sorted file does."""
    ends = {values[row] for row in range(0, len(values), len(values) // 4 + 1)}
    same = len(ends) == 1 and not values.has_nulls() and (values == values[0]).all()
    return values[0] if same else None


def as_text(values: pl.Series) -> pl.Series:
    if values.dtype.is_float():  # pandas holds whole numbers as floats once one is missing.
        values = values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    require(not values.dtype.is_nested(), f"Column {values.name} holds lists, not values.")
    return values.cast(pl.String)


def tidy_numbers(
    text: pl.Series, *, decimal_comma: bool = False, counts: bool = False
) -> pl.Series:
    """Numbers as journals and spreadsheets spell them, as a parser needs them.

    In `counts`, a lone mark before three digits parts thousands. Elsewhere it is the decimal mark.
    """
    text = text.str.normalize("NFKC").str.to_uppercase().str.replace_all(r"[\s'’`]", "")
    text = text.scatter(text.is_in(MISSING).arg_true(), None)
    if not text.count():
        return text
    text = text.str.replace_all("[−–]", "-")
    text = text.str.replace(r"^(<?[\d.,]+)[X×*·]10\^?\(?([-+]?\d+)\)?$", "${1}E${2}")
    text = text.str.replace(r"^([-+]?[\d.,]+)D([-+]?\d+)$", "${1}E${2}")
    text = text.str.replace(r"^([-+]?[\d.,]+)%$", "${1}E-2").str.replace(r"^\(([\d.,]+)\)$", "-$1")
    group, point = (r"\.", ",") if decimal_comma else (",", r"\.")
    grouped = text.str.contains(_GROUPED.format(group=group, point=point, optional="?" * counts))
    text = text.str.replace_all(group, "").zip_with(grouped.fill_null(False), text)
    return text.str.replace(",", ".", literal=True)


def as_numbers(
    values: pl.Series, source: str, *, decimal_comma: bool = False, counts: bool = False
) -> pl.Series:
    """Floats, with null for every spelling of missing. Other text is refused, not skipped."""
    if values.dtype.is_numeric():
        floats = values.cast(pl.Float64).rechunk()
        return floats.fill_nan(None) if floats.is_nan().any() else floats
    text = as_text(values)
    numbers = (text.str.replace(",", ".", literal=True) if decimal_comma else text).cast(
        pl.Float64, strict=False
    )
    odd = numbers.is_null() & text.is_not_null()
    if decimal_comma and counts:
        odd |= text.str.contains(".", literal=True).fill_null(False)
    if odd.any():
        rows = odd.arg_true()
        spellings = text.gather(rows).unique(maintain_order=True)
        tidy = tidy_numbers(spellings, decimal_comma=decimal_comma, counts=counts)
        parsed = tidy.cast(pl.Float64, strict=False)
        unreadable = spellings.filter(parsed.is_null() & tidy.is_not_null())
        if len(unreadable):
            raise InputError(
                f"{source}: column {values.name} holds {unreadable[0][:40]!r}, which is not a "
                "number. Correct it, or write NA."
            )
        numbers = numbers.scatter(rows, text.gather(rows).replace_strict(spellings, parsed))
    return numbers.fill_nan(None)


def as_positions(values: pl.Series, source: str) -> pl.Series:
    """Whole base pairs. `1e+05` and `1,234,567` are; megabases and rounded values are refused."""
    if values.dtype.is_integer():
        return values.cast(pl.Int64)
    text = values.dtype == pl.String
    if text and (whole := values.cast(pl.Int64, strict=False)).null_count() == values.null_count():
        return whole
    dotted = text and values.str.contains(r"^\d+(\.\d{3}){2}|,\d{1,2}$|,\d+[eE]").any()
    numbers = as_numbers(values, source, decimal_comma=bool(dotted), counts=True)
    # A position saved as 4.54119e+07 is whole only up to the rounding of the float.
    broken = values.filter(((numbers - numbers.round()).abs() > 1e-4) | (numbers.abs() > 2**53))
    if len(broken):
        raise InputError(
            f"{source}: column {values.name} holds {broken[0]!r}, which is not a position in "
            "whole base pairs."
        )
    rounded = numbers.filter(values.str.contains("[eE]")) if text else numbers.clear()
    require(
        len(rounded) < 5
        or len(rounded) < len(numbers) / 2
        or rounded.n_unique() > len(rounded) / 2,
        f"{source}: positions in column {values.name} were rounded to a few digits, as "
        "spreadsheets do. Save them again as whole numbers.",
    )
    return numbers.round().cast(pl.Int64)
