"""Fixed-effects meta-analysis: inverse variance, or weighted z, with or without shared people."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import chdtrc, erfc

from finecal.arrays import BoolArray, FloatArray, IntArray
from finecal.meta.lineup import Lineup
from finecal.normal import neglog10p_of

STUDY_COLUMNS = ("beta", "se", "eaf", "n")
_DIRECTIONS = np.frombuffer(b"-0+?", dtype=np.uint8)


@dataclass(frozen=True, slots=True, eq=False)
class Statistics:
    """What is pooled, as studies by variants. NaN marks what a study lacks."""

    effect: FloatArray
    se: FloatArray
    """When z-scores are pooled, it is one over the root of the sample size."""
    eaf: FloatArray
    n: FloatArray
    n_effective: FloatArray
    by_effects: bool

    @classmethod
    def of(cls, lineup: Lineup, *, by_effects: bool) -> "Statistics":
        n = effective = lineup.values("n")
        if any("n_effective" in study for study in lineup.studies):
            effective = lineup.values("n_effective", "n")
        se = lineup.values("se") if by_effects else effective**-0.5
        effect = lineup.signs * (lineup.values("beta") if by_effects else lineup.values("z") * se)
        return cls(effect, se, lineup.frequencies(), n, effective, by_effects)


def inverse_variance(beta: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The pooled effect and its se, over the first axis. A weight of 0 marks a missing study."""
    total = weights.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.einsum("k...,k...->...", weights, beta) / total, 1 / np.sqrt(total)


def pool(
    lineup: Lineup,
    given: Statistics,
    correlation: FloatArray | None = None,
    *,
    keep_studies: bool = False,
) -> pl.DataFrame:
    """The canonical table of the meta-analysis. `correlation` is that of the studies' errors.

    With `keep_studies`, `z_K` and `weight_K` hold study K's part in each row, so that the pooled
    z is Σ √weight z / √Σ weight. `beta_K`, `se_K`, `eaf_K` and `n_K` are what the study gave.
    """
    present = np.isfinite(given.effect)
    effect, precision = np.where(present, given.effect, 0), np.where(present, 1 / given.se, 0)
    weights, worth = precision**2, present.astype(np.float64)
    if correlation is None:
        beta, se = inverse_variance(effect, weights)
        q = (weights * (effect - beta) ** 2).sum(axis=0)
    else:
        alone, weights = weights, decoupled_weights(precision, correlation)
        np.divide(weights, alone, out=worth, where=present)
        beta, se = inverse_variance(effect, weights)
        q = _generalised_q(effect * precision, precision, correlation)
    z, freedom = beta / se, present.sum(axis=0) - 1

    def mean(values: FloatArray) -> FloatArray:
        known = np.isfinite(values)
        return (
            inverse_variance(np.where(known, values, 0), weights * known)[0]
            if known.any()
            else unknown
        )

    def people(n: FloatArray) -> FloatArray:
        """As many as would be as precise, in studies that shared nobody."""
        return (np.where(present, n, 0) * worth).sum(axis=0)

    unknown, several = np.full(len(z), np.nan), freedom > 0
    columns = {
        "eaf": mean(given.eaf),
        "beta": beta if given.by_effects else unknown,
        "se": se if given.by_effects else unknown,
        "z": z,
        "neglog10p": neglog10p_of(z),
        "n": people(given.n),
        "info": mean(lineup.values("info")),
        "direction": _directions(effect, present),
        "het_p": _chi_square_tail(q * several, freedom),
        "het_q": q * several,
        "het_i2": 100 * several * np.maximum(1 - freedom / np.maximum(q, 1e-12), 0),
        "studies": freedom + 1,
    }
    if any("n_effective" in study for study in lineup.studies):
        columns["n_effective"] = people(given.n_effective)
    if any("prior_weight" in study for study in lineup.studies):
        columns["prior_weight"] = mean(lineup.values("prior_weight"))
    if keep_studies:
        own = given.effect, given.se
        if not given.by_effects:
            own = lineup.signs * lineup.values("beta"), lineup.values("se")
        parts = dict(zip(STUDY_COLUMNS, (*own, given.eaf, given.n), strict=True))
        parts |= {"z": effect * np.sqrt(weights), "weight": weights}
        columns |= {
            f"{name}_{k}": row for name, rows in parts.items() for k, row in enumerate(rows)
        }
    series = [pl.Series(name, values, nan_to_null=True) for name, values in columns.items()]
    pooled = lineup.variants.hstack(series)
    return pooled if (freedom >= 0).all() else pooled.filter(freedom >= 0)


def decoupled_weights(precision: FloatArray, correlation: FloatArray) -> FloatArray:
    """Weights under which correlated studies pool as if they were independent.

    They are the row sums of the inverse covariance (Lin and Sullivan 2009; Han et al. 2016).
    `precision` is 1/se, or 0 for a missing study. A study whose weight would be negative adds
    nothing that the others lack, so it is left out, and the others are weighed again.
    """
    weights, used = np.zeros_like(precision), precision > 0
    pending = np.arange(precision.shape[1])
    while len(pending):
        for variants, inverse in _inverses(used[:, pending], correlation):
            own = precision[:, pending[variants]]
            weights[:, pending[variants]] = own * (inverse @ own)
        pending = pending[(weights[:, pending] < 0).any(axis=0)]
        used[weights[:, pending].argmin(axis=0), pending] = False
    return weights


def _generalised_q(z: FloatArray, precision: FloatArray, correlation: FloatArray) -> FloatArray:
    """Cochran's Q, for studies with correlated errors."""
    q = np.zeros(z.shape[1])
    for variants, inverse in _inverses(precision > 0, correlation):
        own, scale = z[:, variants], precision[:, variants]
        common = np.zeros(len(variants))
        total = (scale * (inverse @ scale)).sum(axis=0)
        np.divide((own * (inverse @ scale)).sum(axis=0), total, out=common, where=total > 0)
        residual = own - common * scale
        q[variants] = (residual * (inverse @ residual)).sum(axis=0)
    return q


def _inverses(used: BoolArray, correlation: FloatArray) -> Iterator[tuple[IntArray, FloatArray]]:
    """The variants that use the same studies, and the inverse correlation of those studies."""
    order = np.lexsort(np.packbits(used, axis=0))
    changes = np.flatnonzero(np.diff(used[:, order], axis=1).any(axis=0)) + 1
    for variants in np.split(order, changes) if len(order) else ():
        own, inverse = np.ix_(*[used[:, variants[0]]] * 2), np.zeros_like(correlation)
        inverse[own] = np.linalg.inv(correlation[own])
        yield variants, inverse


def _chi_square_tail(q: FloatArray, freedom: IntArray) -> FloatArray:
    tail = erfc(np.sqrt(q / 2))  # For two studies, this is many times quicker.
    more = freedom > 1
    tail[more] = chdtrc(freedom[more], q[more])
    return tail


def _directions(effect: FloatArray, present: BoolArray) -> pl.Series:
    codes = _DIRECTIONS[np.where(present, np.sign(effect) + 1, 3).astype(np.intp)]
    words = np.ascontiguousarray(codes.T).view(f"S{len(effect)}").ravel()
    return pl.Series(words, dtype=pl.Binary).cast(pl.String)
