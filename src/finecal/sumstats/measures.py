"""The size of z that a file's columns give, as a range that allows for their rounding."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np

from finecal.arrays import FloatArray
from finecal.normal import z_of
from finecal.sumstats.layout import P_VALUES
from finecal.sumstats.piece import CI_WIDTH, Piece

FEWEST_TO_JUDGE, FEWEST_TO_REFUSE = 3, 10
# Typical gaps between two z-scores, beyond their rounding: for one statistic written in two ways,
# for two tests that differ little, and for any two tests of the same data.
SAME_STATISTIC, SAME_TEST, SAME_DATA = 0.02, 0.1, 0.35
# Genomic control divides χ² by λ, which is seldom above 2.
_GENOMIC_CONTROL = math.sqrt(2)
_EXACT = 1 + 1e-4  # Programs take 1.96 to different lengths.


@dataclass(frozen=True, slots=True, eq=False)
class Measure:
    """The size of z in each row, as a range that allows for the rounding of its columns."""

    name: str
    low: FloatArray
    high: FloatArray

    @classmethod
    def of(cls, name: str, z: Callable[..., FloatArray], *columns: FloatArray) -> "Measure":
        ends = [(values - (half := rounding(values)), values + half) for values in columns]
        with np.errstate(all="ignore"):
            corners = np.array([z(*corner) for corner in product(*ends)])
        low, high = np.fmin.reduce(corners), np.fmax.reduce(corners)
        # A value that has no z, such as a p of 5, agrees with nothing.
        impossible = np.isnan(low) & np.isfinite(columns).all(axis=0)
        sizes = np.maximum(np.maximum(low, -high), 0), np.maximum(high, -low)
        return cls(name, *(np.where(impossible, np.inf, size) for size in sizes))

    def shared(self, other: "Measure") -> int:
        return int(np.count_nonzero(~np.isnan(self.low + other.low)))

    def gap(self, other: "Measure", scale: float = 1.0) -> float:
        """The median distance between the two, as a share of z where that is above 1."""
        rows = ~np.isnan(self.low + other.low)
        if rows.sum() < FEWEST_TO_JUDGE:
            return 0.0
        with np.errstate(invalid="ignore"):
            apart = np.maximum(self.low - other.high * scale, other.low * scale - self.high)
            gaps = np.maximum(apart, 0) / np.maximum(other.low * scale, 1)
        return float(np.median(np.nan_to_num(gaps[rows], nan=1e9, posinf=1e9)))

    def share_apart(self, other: "Measure") -> float:
        """The share of rows in which rounding cannot make the two equal."""
        rows = np.isfinite(self.high + other.high)
        apart = (self.low > other.high * _EXACT) | (other.low > self.high * _EXACT)
        return float(apart[rows].mean()) if rows.sum() >= FEWEST_TO_REFUSE else np.nan

    def is_controlled(self, other: "Measure") -> bool:
        """Whether one is the other times a constant, as genomic control would make it."""
        rows = (other.low > 0.5) & np.isfinite(self.high + other.high)
        if not rows.any():
            return False
        ratio = float(np.median((self.low + self.high)[rows] / (other.low + other.high)[rows]))
        close = 1 / _GENOMIC_CONTROL < ratio < _GENOMIC_CONTROL
        return close and self.gap(other, ratio) < SAME_STATISTIC


def rounding(values: FloatArray) -> FloatArray:
    """Half a unit of the last digit, whether the column has fixed decimals or fixed digits."""
    seen = np.unique(np.abs(values[np.isfinite(values) & (np.abs(values) > 1e-300)][:500]))
    if len(seen) < 2:
        return np.zeros(len(values))

    def half_unit(sizes: FloatArray) -> float:
        scaled = np.outer(10.0 ** np.arange(9), np.minimum(sizes, 1e15))
        whole = (np.abs(scaled - np.rint(scaled)) < 1e-10 * scaled).all(axis=1)
        return 0.5 * 10.0 ** -int(whole.argmax()) if whole.any() else 0.0

    def magnitude(sizes: FloatArray) -> FloatArray:
        return 10 ** np.floor(np.log10(np.abs(sizes).clip(1e-300, 1e300)))

    return np.maximum(half_unit(seen), half_unit(seen / magnitude(seen)) * magnitude(values))


def z_of_p(p: FloatArray) -> FloatArray:
    return z_of(-np.log10(np.where(p < 1.05, np.minimum(p, 1), np.nan)))


def _z_of_log10(logs: FloatArray) -> FloatArray:
    return z_of(np.abs(logs))


def _z_of_ln(logs: FloatArray) -> FloatArray:
    return z_of(np.abs(logs) / math.log(10))


def _z_of_limits(low: FloatArray, high: FloatArray) -> FloatArray:
    return np.log(low * high) / np.log(high / low) * CI_WIDTH / 2


SINGLE: dict[str, tuple[Callable[[FloatArray], FloatArray], str]] = {
    "z": (np.positive, "a z-score"),
    "chisq": (np.sqrt, "a χ²"),
    "p": (z_of_p, "a p-value"),
    "neglog10p": (_z_of_log10, "a log10 p-value"),
    "ln_p": (_z_of_ln, "a natural log"),
}


def is_se_of_ratio(sample: Piece) -> bool:
    """Some programs give the odds ratio's own se, which is the ratio times that of its log."""
    test = next((key for key in (*P_VALUES, "z", "ci_low") if key in sample), None)
    if not test or "beta" in sample or "odds_ratio" not in sample or "se" not in sample:
        return False
    columns = sample.positive("odds_ratio"), sample.positive("se")
    if test == "ci_low":
        limits = sample.positive("ci_low"), sample.positive("ci_high")
        stated = Measure.of("", _z_of_limits, *limits)
    else:
        stated = Measure.of("", SINGLE[test][0], sample.numbers(test))
    of_log, of_ratio = (
        Measure.of("", z, *columns).share_apart(stated)
        for z in (
            lambda ratio, se: np.log(ratio) / se,
            lambda ratio, se: np.log(ratio) * ratio / se,
        )
    )
    return of_ratio < 0.02 and of_log > 0.2
