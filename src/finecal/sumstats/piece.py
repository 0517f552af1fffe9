"""One piece of a file: its columns by key, cleaned when they are asked for."""

import math
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from finecal.arrays import BoolArray, FloatArray
from finecal.io.frames import MISSING, as_numbers, as_text, by_distinct
from finecal.sumstats.complete import first_known
from finecal.sumstats.layout import Layout
from finecal.sumstats.statistics import read_p

_COUNTS = (
    "n", "n_effective", "half_n_effective", "cases", "controls", "effect_count", "allele_number",
)  # fmt: skip
_BASE_OF_DIGIT = dict(zip("1234", "ACGT", strict=True))
_SIGNS = {"+": "1", "-": "-1", "−": "-1"}
CI_WIDTH = 2 * 1.96


@dataclass(frozen=True, slots=True)
class Habits:
    """How a file writes things, as its first rows show."""

    decimal_comma: bool = False
    digits_for_bases: bool = False
    negative_logs: bool = False
    lacks_eaf: bool = False
    se_of_ratio: bool = False
    """Whether se is that of the odds ratio itself, and not of its logarithm."""
    error_scale: float = math.nan
    """In a file with effects and no se, se × √(2Nf(1 − f)) as its p-values imply it."""


@dataclass(frozen=True, slots=True, eq=False)
class Piece:
    source: str
    raw: pl.DataFrame
    layout: Layout
    habits: Habits
    _parsed: dict[tuple[str, bool], FloatArray] = field(default_factory=dict)

    def __contains__(self, key: str) -> bool:
        return key in self.layout.columns

    def __len__(self) -> int:
        return len(self.raw)

    def name(self, key: str) -> str:
        """The key's column, as the file names it."""
        return self.layout.columns[key]

    def column(self, key: str) -> pl.Series:
        if key not in self:
            return pl.Series(key, dtype=pl.String).extend_constant(None, len(self))
        values, form = self.raw[self.name(key)], self.layout.format
        if form.missing and key in ("chrom", "pos"):
            return as_text(values).replace(form.missing, None)
        if self.layout.is_packed(key):
            return as_text(values).str.extract(f"(?i)(?:^|;){form.packed[key]}=([^;]*)")
        return values

    def numbers(self, key: str) -> FloatArray:
        if key not in self:
            return np.full(len(self), np.nan)
        asked = key, self.habits.decimal_comma
        if asked not in self._parsed:
            self._parsed[asked] = self._parse(key)
        return self._parsed[asked]

    def _parse(self, key: str) -> FloatArray:
        values = self.column(key)
        if values.dtype == pl.String and key in ("p", "sign"):
            values = values.str.strip_chars_start("<= ") if key == "p" else values.replace(_SIGNS)
        comma = self.habits.decimal_comma
        return as_numbers(
            values, self.source, decimal_comma=comma, counts=key in _COUNTS
        ).to_numpy()

    def positive(self, key: str) -> FloatArray:
        values = self.numbers(key)
        return np.where((values > 0) & (values < np.inf), values, np.nan) if key in self else values

    def alleles(self, key: str) -> pl.Series:
        def clean(allele: str) -> str | None:
            allele = allele.strip().upper()
            if allele == "0" or (allele in MISSING and allele != "-"):
                return None
            if self.habits.digits_for_bases:
                return _BASE_OF_DIGIT.get(allele, allele)
            return "T" if allele == "TRUE" else allele  # R reads a column of T as true.

        return by_distinct(self.column(key), clean)

    def is_linear(self) -> BoolArray:
        """REGENIE's htp format has a beta for a linear model, and a ratio for any other."""
        models = by_distinct(self.column("model"), str.upper)
        return models.str.ends_with("-LR").fill_null(False).to_numpy()

    def effects(self) -> tuple[FloatArray, FloatArray]:
        """Beta and se, from whichever columns give them."""
        beta, se = self.numbers("beta"), self.numbers("se")
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = np.isnan(beta) & ("odds_ratio" in self)
            if "model" in self:
                ratio = ~self.is_linear()
                beta = np.where(ratio, np.log(np.maximum(beta, 0)), beta)
            elif ratio.any():
                beta = first_known(beta, np.log(np.maximum(self.numbers("odds_ratio"), 0)))
            if self.habits.se_of_ratio:
                se = se / self.numbers("odds_ratio")
            if "variance" in self:
                se = first_known(se, np.sqrt(np.maximum(self.numbers("variance"), 0)))
            if "ci_low" in self and np.isnan(se).any():
                low, high = self.numbers("ci_low"), self.numbers("ci_high")
                # Limits that do not lie around beta are those of the odds ratio.
                ratio |= (beta < low) | (beta > high)
                se = first_known(se, np.where(ratio, np.log(high / low), high - low) / CI_WIDTH)
        return beta, se

    def logged_p(self) -> FloatArray:
        """−log10 p, from a column that holds a logarithm."""
        logged = self.numbers("neglog10p") * (-1 if self.habits.negative_logs else 1)
        if "ln_p" in self:
            logged = first_known(logged, self.numbers("ln_p") / -math.log(10))
        return logged + 0.0

    def p_values(self) -> tuple[FloatArray, BoolArray]:
        """−log10 p, and whether it is only a bound."""
        logged = self.logged_p()
        if "p" not in self:
            return logged, np.zeros(len(self), dtype=np.bool_)
        neglog10p, bound = read_p(self.column("p"), self.source, self.habits.decimal_comma)
        if "neglog10p" not in self and "ln_p" not in self:
            return neglog10p, bound
        # No rounding of p moves its logarithm by 0.2, so a p that falls so short is at a floor.
        better = (~(neglog10p < 300) | (logged > neglog10p + 0.2)) & ~np.isnan(logged)
        return np.where(better, logged, neglog10p), bound & ~better
