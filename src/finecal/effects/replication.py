"""Estimates from a discovery and a replication together.

Everything is in units of the discovery's standard error.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, logsumexp

from finecal.arrays import FloatArray, Rows
from finecal.effects.conditional import maximise
from finecal.effects.estimate import INTERVAL, Estimate
from finecal.effects.splines import smooth
from finecal.normal import critical_z, log_chance_significant

_FEWEST_TO_SMOOTH = 6
# Ranks this close together are as good as tied, and leave z no room to vary.
_TIED = 1e-6


@dataclass(frozen=True, slots=True, eq=False)
class Pair:
    z: FloatArray
    replicated: FloatArray
    variance: FloatArray
    """Of the replication's estimate."""

    def __getitem__(self, rows: Rows) -> "Pair":
        return Pair(self.z[rows], self.replicated[rows], self.variance[rows])

    def pooled(self) -> tuple[FloatArray, FloatArray]:
        """The inverse-variance mean and its standard error."""
        share = self.variance / (1 + self.variance)
        return share * self.z + (1 - share) * self.replicated, np.sqrt(share)


def replication_mle(pair: Pair, critical: float) -> Estimate:
    """The maximum and likelihood-ratio interval given selection (Zhong and Prentice 2008)."""
    pooled, se = pair.pooled()

    def log_likelihood(mean: FloatArray) -> FloatArray:
        return -0.5 * ((pooled - mean) / se) ** 2 - log_chance_significant(mean, critical)

    best = maximise(log_likelihood, pooled)
    width = critical_z(2 * INTERVAL[0])
    floor = log_likelihood(best) - width**2 / 2
    ends = []
    for direction in (-1, 1):
        inside, outside = best, best + direction * (np.abs(pooled) + 10)
        for _ in range(40):
            middle = (inside + outside) / 2
            likely = log_likelihood(middle) > floor
            inside, outside = np.where(likely, middle, inside), np.where(likely, outside, middle)
        ends.append(inside)
    return Estimate(best, (ends[1] - ends[0]) / (2 * width), *ends)


def replication_mse(pair: Pair, critical: float) -> Estimate:
    """The pooled estimate and the conditional maximum, weighted by their squared errors."""
    pooled, se = pair.pooled()
    best = replication_mle(pair, critical).mean
    return Estimate(best + (pooled - best) * se**2 / (se**2 + (pooled - best) ** 2))


def umvcue(pair: Pair, critical: float) -> Estimate:
    """The replication's expectation given the pooled estimate and each variant's rank.

    Bowden and Dudbridge (2009). The last rank is bounded below by the threshold itself.
    """
    size = np.abs(pair.z)
    order = size.argsort()
    bounds = np.concatenate([[min(critical, size.min(initial=np.inf))], size[order], [np.inf]])
    below, above = np.empty((2, len(size)))
    below[order], above[order] = bounds[:-2], np.maximum(bounds[2:], bounds[:-2] + _TIED)
    pooled = pair.pooled()[0]
    sd = 1 / np.sqrt(1 + pair.variance)
    # Given the pooled estimate, z is normal, cut to one interval on each side of zero.
    low, high = (np.array([below, -above]) - pooled) / sd, (np.array([above, -below]) - pooled) / sd
    mirror = np.where(low > 0, -1, 1)
    low, high = np.sort([mirror * low, mirror * high], axis=0)
    log_mass = log_ndtr(high) + np.log(-np.expm1(log_ndtr(low) - log_ndtr(high)))
    total = logsumexp(log_mass, axis=0) + 0.5 * np.log(2 * np.pi)
    excess = (mirror * (np.exp(-0.5 * low**2 - total) - np.exp(-0.5 * high**2 - total))).sum(axis=0)
    return Estimate(pooled - pair.variance * sd * excess)


def mse_minimizer(pair: Pair, se: FloatArray | None) -> Estimate:
    """Weigh the discovery by its variance plus squared bias (Ferguson 2017).

    Given the discovery's `se`, the bias in the trait's own units is smoothed over z.
    """
    bias = pair.z - pair.replicated
    if se is not None and len(bias) >= _FEWEST_TO_SMOOTH:
        bias = smooth(pair.z, bias * se, at=pair.z) / se
    share = pair.variance / (pair.variance + 1 + bias**2)
    return Estimate(share * pair.z + (1 - share) * pair.replicated)
