"""The test's own z, from whichever statistics a row has, and the check that they agree."""

import math

import numpy as np
import polars as pl

from finecal.arrays import BoolArray, FloatArray
from finecal.errors import InputError, naming
from finecal.io.frames import as_numbers, tidy_numbers
from finecal.normal import neglog10p_of, z_of

SMALLEST_FLOAT = 1e-300
# Values that programs print in place of any smaller p: R's, and the limits of number types.
_FLOORS = -np.log10([2e-16, 2.2e-16, 1.17549e-38, 1e-99, 1e-300, 2.22507e-308, 4.94066e-324])
_FEWEST_TO_JUDGE, _FEWEST_TO_REFUSE = 3, 10
# Typical relative gaps between two z-scores: from rounding, and from two tests of the same data.
_SAME_TEST, _SAME_DATA = 0.1, 0.35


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
        printed, exact = neglog10p[rows], neglog10p_of(rival[rows])
        fits = ~np.isfinite(printed) | _rounds_to(exact, printed, printed_as_log)
        beyond = np.flatnonzero(~fits & (exact > printed) & ((printed > 15) | bound[rows]))
        floored = np.abs(printed[beyond, None] - _FLOORS).min(axis=1) < 1e-4
        fits[beyond] = floored | bound[rows[beyond]] | (np.abs(printed[beyond] - 315) < 8)
        size[rows[fits]] = np.abs(rival[rows[fits]])
    rest = np.isnan(size)
    size[rest] = z_of(neglog10p[rest])
    return size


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


def check_agreement(
    source: str, names: dict[str, str], effect: FloatArray, se: FloatArray, p: FloatArray
) -> str | None:
    """Compare beta/se with p, both as the file has them. Returns a note, or raises the cause."""
    effect_key = "odds_ratio" if "beta" not in names else "beta"
    e, s, p_name = (names.get(key, key) for key in (effect_key, "se", "p"))
    with np.errstate(all="ignore"):
        beta = np.log(effect) if effect_key == "odds_ratio" else effect
        wald, from_p = np.abs(beta / se), z_of(-np.log10(np.where(p > 0, p, np.nan)))
        from_p[p > 1] = np.nan
        causes = {
            f"{s} seems to be a variance. Pass {naming(variance=s)}.":
                (np.abs(beta / np.sqrt(se)), from_p),
            f"{e} seems to be an odds ratio. Pass {naming(odds_ratio=e)}.":
                (np.abs(np.log(beta) / se), from_p),
            f"{e} seems to be a log odds ratio or a beta. Pass {naming(beta=e)}.":
                (np.abs(effect / se), from_p),
            f"{e} seems to be a z-score. Pass {naming(z=e)}.": (np.abs(effect), from_p),
            f"{e} and {s} seem to be swapped. Pass {naming(**{effect_key: s}, se=e)}.":
                (np.abs(se / beta), from_p),
            f"{p_name} seems to be a log10 p-value. Pass {naming(neglog10p=p_name)}.":
                (wald, z_of(np.abs(p))),
            f"{p_name} seems to be a natural log. Pass {naming(ln_p=p_name)}.":
                (wald, z_of(np.abs(p) / math.log(10))),
            f"{p_name} seems to be one-sided. Pass {naming(p='')} to leave it unread.":
                (wald, z_of(-np.log10(2 * np.minimum(p, 1 - p)))),
        }  # fmt: skip
    rows = np.isfinite(effect) & np.isfinite(se) & (se != 0) & np.isfinite(p) & (p != 0)
    if rows.sum() < _FEWEST_TO_JUDGE:
        return None

    def gap(first: FloatArray, second: FloatArray) -> float:
        with np.errstate(invalid="ignore"):
            gaps = (np.abs(first - second) / np.maximum(second, 1))[rows]
        return float(np.median(np.nan_to_num(gaps, nan=1e9, posinf=1e9)))

    found = gap(wald, from_p)
    if found < _SAME_TEST:
        return None
    problem = f"{source}: {p_name} and {e}/{s} disagree throughout."
    cause = min(causes, key=lambda cause: gap(*causes[cause]))
    if gap(*causes[cause]) < _SAME_TEST / 4:
        raise InputError(f"{problem} {cause}")
    if found < _SAME_DATA or rows.sum() < _FEWEST_TO_REFUSE:
        return (
            f"{problem} They may come from different tests, or one may have had genomic control. "
            f"z was taken from {p_name}."
        )
    raise InputError(
        f"{problem} They may belong to different traits or units. Name the right columns, or "
        f"pass {naming(p='')} to use the effect and its se alone."
    )


def check_effect_scale(
    source: str, names: dict[str, str], effect: FloatArray, se: FloatArray
) -> None:
    """Catch an odds ratio taken for a beta, or the reverse, where no p-value would show it."""
    rows = np.isfinite(effect)
    effect, se = effect[rows], se[rows]
    if "beta" not in names and len(effect) and (effect < 0).mean() > 0.2:
        name = names["odds_ratio"]
        raise InputError(
            f"{source}: {name} has negative values, so it is not an odds ratio. "
            f"Pass {naming(beta=name)} if it is a log odds ratio."
        )
    if "beta" in names and len(effect) >= _FEWEST_TO_REFUSE and effect.min() > 0:
        name = names["beta"]
        if abs(np.median(effect) - 1) < 0.1 and (effect > 10 * se).mean() > 0.5:
            raise InputError(
                f"{source}: {name} is always positive and close to 1, so it seems to be an odds "
                f"ratio. Pass {naming(odds_ratio=name)}."
            )
