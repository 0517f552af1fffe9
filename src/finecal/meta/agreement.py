"""Whether studies agree in the sign and the units of their effects."""

import numpy as np
import polars as pl

from finecal.arrays import BoolArray, FloatArray
from finecal.meta.pairs import STRONG_Z, Pair, at_leads
from finecal.normal import SIGNIFICANT_Z

# Two standard errors past significance, the winner's curse of a table of top hits is slight.
_UNCURSED_Z = SIGNIFICANT_Z + 2
# Covariates and imputation quality move a trait's apparent SD by less than this factor.
UNLIKE_SD = 1.5
# Ancestry and ascertainment seldom move it, or the effects of a few loci, by this factor.
_FAR = 3.0
# Log odds imply an SD of 1/√(φ(1 − φ)) for a share φ of cases. That is 2 or more, less rounding.
_LEAST_SD_OF_LOG_ODDS = 1.8


def is_reversed(pair: Pair, critical: float) -> bool:
    """Whether one study's signals point the other way in the other study."""
    looks = (
        at_leads(pair, own, other, threshold)
        for own, other in (pair.z, pair.z[::-1])
        for threshold in (STRONG_Z, SIGNIFICANT_Z)
    )
    return any(_combined(seen) < -critical for seen in looks)


def trait_sd_ratio(pair: Pair) -> float | None:
    """The second study's trait SD over the first's, as their se, N and frequencies imply."""
    first, second = _implied_sd(pair)
    known = np.isfinite(first) & np.isfinite(second) & (first > 0) & (second > 0)
    return float(np.exp(np.median(np.log(second[known] / first[known])))) if known.any() else None


def other_units(pair: Pair, correlation: float, critical: float) -> float | None:
    """The second study's unit over the first's, if they clearly differ."""
    ratio = trait_sd_ratio(pair)
    if ratio is None:
        return _far_effects(pair, correlation, critical)
    fold = max(ratio, 1 / ratio)
    if fold < UNLIKE_SD:
        return None
    same, scaled = (abs(_excess(pair, r, correlation, SIGNIFICANT_Z)) for r in (1, ratio))
    if same > max(critical, 2 * scaled):
        return ratio
    # Without signals to judge by, two diseases' SDs may differ through their shares of cases.
    log_odds = np.nanmedian(_implied_sd(pair), axis=1).min() > _LEAST_SD_OF_LOG_ODDS
    return ratio if fold > _FAR and not log_odds and scaled < max(critical, same) else None


def truly_differ(rows: pl.DataFrame, alpha: float) -> BoolArray:
    """Which pooled rows have studies that differ at `alpha`, in sign and not merely in size."""
    if "het_p" not in rows:
        return np.zeros(len(rows), dtype=np.bool_)
    differ = pl.col("het_p") < alpha
    if "direction" in rows:
        direction = pl.col("direction").cast(pl.String)
        both_ways = direction.str.contains("+", literal=True) & direction.str.contains("-")
        differ &= both_ways.fill_null(True)
    return rows.select(differ.fill_null(False)).to_series().to_numpy()


def _implied_sd(pair: Pair) -> FloatArray:
    """Where a study gives no frequency, the other's serves, or else a half."""
    heterozygosity = np.where(
        np.isnan(pair.heterozygosity), pair.heterozygosity[::-1], pair.heterozygosity
    )
    return pair.se * np.sqrt(pair.n * np.nan_to_num(heterozygosity, nan=0.5))


def _far_effects(pair: Pair, correlation: float, critical: float) -> float | None:
    """With no sample sizes, only the effects can tell: both have them, and one's are far larger."""
    larger = _excess(pair, _FAR, correlation, _UNCURSED_Z) > critical
    smaller = _excess(pair, 1 / _FAR, correlation, _UNCURSED_Z) < -critical
    both = all(
        _combined(at_leads(pair, own, other, SIGNIFICANT_Z)) > critical
        for own, other in (pair.z, pair.z[::-1])
    )
    if not (both and (larger or smaller)):
        return None
    first, second = abs(pair.z * pair.se)[:, (abs(pair.z) > STRONG_Z).all(axis=0)]
    return float(np.median(second / first)) if len(first) else None


def _excess(pair: Pair, ratio: float, correlation: float, threshold: float) -> float:
    """A z-score for the second study's effects being over `ratio` times the first's."""
    (a, b), (first, second) = abs(pair.contrast(ratio)), pair.z
    # Loci are chosen on the best common estimate, which is independent of the difference.
    spread = np.sqrt(1 - 2 * correlation * a * b)
    common = (b - correlation * a) * first + (a - correlation * b) * second
    common /= spread * np.sqrt(1 - correlation**2)
    return _combined(at_leads(pair, common, (b * second - a * first) / spread, threshold))


def _combined(seen: FloatArray) -> float:
    """Stouffer's z, unless most loci lean the other way: one odd locus is not a whole file."""
    if not len(seen) or np.median(seen) * seen.sum() <= 0:
        return 0.0
    return float(seen.sum() / len(seen) ** 0.5)
