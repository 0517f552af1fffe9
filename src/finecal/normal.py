"""Between z-scores and two-sided p-values, in logs so that neither overflows."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_ndtr, ndtr, ndtri, ndtri_exp

from finecal import defaults
from finecal.arrays import FloatArray

_LOG_2, _LOG_10 = math.log(2), math.log(10)
# Up to this z, a p-value fits even a single-precision number, and is quicker found than its log.
_PLAIN_Z = 12


def neglog10p_of(z: ArrayLike) -> FloatArray:
    size = np.abs(np.asarray(z))
    logs = np.asarray(np.log(2 * ndtr(-np.minimum(size, _PLAIN_Z))))
    far = size > _PLAIN_Z
    logs[far] = log_ndtr(-np.asarray(size)[far]) + _LOG_2
    return np.abs(logs) / _LOG_10


def z_of(neglog10p: ArrayLike) -> FloatArray:
    """The size of the z-score that has this p-value."""
    return np.abs(ndtri_exp(np.multiply(neglog10p, -_LOG_10) - _LOG_2))


def critical_z(alpha: float) -> float:
    return float(-ndtri(alpha / 2))


def log_chance_significant(mean: ArrayLike, critical: float) -> FloatArray:
    """log P(|Z| > critical) for a normal Z with this mean and an SD of 1."""
    mean = np.asarray(mean)
    return np.logaddexp(log_ndtr(mean - critical), log_ndtr(-mean - critical))


SIGNIFICANT_Z = critical_z(defaults.ALPHA)
"""Of genome-wide significance, for the checks that do not depend on a run's own `alpha`."""
