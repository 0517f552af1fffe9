"""The test's own z, from whichever statistics a row has."""

import math

import numpy as np
import polars as pl

from finecal.arrays import BoolArray, FloatArray
from finecal.io.frames import as_numbers, tidy_numbers
from finecal.normal import neglog10p_of, z_of

SMALLEST_FLOAT = 1e-300
# Values that programs print in place of any smaller p: R's, and the limits of number types.
_FLOORS = -np.log10(
    [2e-16, 2.2e-16, 2.22e-16, 2.22045e-16, 1.11e-16, 1.11022e-16, 1.17549e-38, 1.4013e-45, 1e-99,
     1e-300, 2.22507e-308, 4.94066e-324]
)  # fmt: skip


def read_p(column: pl.Series, source: str, decimal_comma: bool) -> tuple[FloatArray, BoolArray]:
    """−log10 p, however small p is, and whether it is only a bound, as in `<1e-300`."""
    bound = np.zeros(len(column), dtype=np.bool_)
    if column.dtype == pl.String and (marked := column.str.starts_with("<")).any():
        bound, column = marked.fill_null(False).to_numpy(), column.str.strip_chars_start("<= ")
    p = as_numbers(column, source, decimal_comma=decimal_comma).to_numpy()
    with np.errstate(divide="ignore", invalid="ignore"):
        neglog10p = np.where(p < 0, -1, 0.0 - np.log10(p))
    tiny = np.flatnonzero((p < SMALLEST_FLOAT) & (p >= 0))
    if len(tiny) and column.dtype == pl.String:
        parts = tidy_numbers(column.gather(tiny), decimal_comma=decimal_comma).str.split_exact(
            "E", 1
        )
        mantissa, exponent = (part.cast(pl.Float64, strict=False) for part in parts.struct.unnest())
        neglog10p[tiny] = (-mantissa.log10() - exponent.fill_null(0)).to_numpy()
    return neglog10p, bound


def own_z(
    neglog10p: FloatArray,
    bound: BoolArray,
    printed_as_log: bool,
    rivals: list[FloatArray],
) -> FloatArray:
    """The size of z: the p-value's, unless a rival statistic explains it and has more digits.

    A rival that rounds to the printed p is the same test, so it is used. One that does not is
    either rounded itself, or a poorer test than the saddlepoint or Firth one behind p.
    """
    size = np.full(len(neglog10p), np.nan)
    for rival in rivals:
        rows = np.flatnonzero(np.isnan(size) & np.isfinite(rival))
        printed, own = neglog10p[rows], np.abs(rival[rows])
        exact = neglog10p_of(own)
        fits = ~np.isfinite(printed) | _rounds_to(exact, printed, printed_as_log)
        beyond = np.flatnonzero(~fits & (exact > printed) & ((printed > 15) | bound[rows]))
        fits[beyond] = is_usual_floor(printed[beyond]) | bound[rows[beyond]]
        size[rows] = np.where(fits, own, np.nan)
    rest = np.flatnonzero(np.isnan(size))
    size[rest] = z_of(neglog10p[rest])
    return size


def is_usual_floor(neglog10p: FloatArray) -> BoolArray:
    """Between 1e-307 and 1e-324 a float loses its digits, so any value there may be one."""
    return (np.abs(neglog10p[:, None] - _FLOORS).min(axis=1) < 1e-4) | (
        np.abs(neglog10p - 315.5) < 8.5
    )


def _rounds_to(exact: FloatArray, printed: FloatArray, printed_as_log: bool) -> BoolArray:
    """Whether `printed` could be `exact` to fewer digits. Both are −log10 p."""
    with np.errstate(all="ignore"):
        if not printed_as_log:
            exponent = np.ceil(printed - 1e-12)
            exact, printed = (np.exp((exponent - x) * math.log(10)) for x in (exact, printed))
        gap = np.maximum(2 * np.abs(exact - printed), 1e-12)
        unit = np.exp(np.ceil(np.log10(gap)) * math.log(10))
        digits = printed / unit
        return (gap <= 1) & ((gap < 1e-9) | (np.abs(digits - np.rint(digits)) * unit < 1e-11))
