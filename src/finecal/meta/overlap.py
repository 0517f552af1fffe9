"""How far two studies' errors are correlated, as they are when the studies share people.

True effects correlate two studies' z too, but they cancel in the difference of the estimates.
Shared people alone make that difference vary less than the standard errors say.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtr, chdtri

from finecal.arrays import FloatArray, IntArray
from finecal.meta.pairs import BLOCK, Pair

COPY = 0.9
"""A study whose errors are correlated above this with another's is a near copy of it."""
# A mean over the human genome's common variants is as precise as one over about 60,000
# independent ones (Yang et al. 2015), which is one in 50 kb, or one in 100 rows of a dense file.
_BASES_PER_TEST, _ROWS_PER_TEST, _MOST_TESTS = 50_000, 100, 60_000
# With this many blocks, their scatter is measured instead. Fewer, longer ones outlast long LD.
_FEWEST_BLOCKS, _MOST_BLOCKS = 20, 100
# Under a frequency of 1%, z is often far from normal.
_LEAST_HETEROZYGOSITY = 0.02
# However close variants are, this many with unlike z are not all proxies of one or two.
_UNLIKE_VARIANTS, _TESTS_IN_UNLIKE = 10, 3


@dataclass(frozen=True, slots=True)
class Overlap:
    correlation: float
    """Of the two studies' errors. It is the share of people in common, if they are of one size."""
    se: float
    variance: float
    """Of the studies' difference, as a share of what independent studies would give."""
    tests: float
    """The number of independent variants that the measure is worth."""

    @property
    def p(self) -> float:
        """The chance of so small a difference between independent studies."""
        return float(chdtr(self.tests, self.tests * self.variance)) if self.tests else 1.0

    def sees(self, excess: float, alpha: float) -> bool:
        """Whether overlap that adds this much to the variance of pooled z is usually found."""
        return self.tests > 0 and chdtri(self.tests, 1 - alpha) > (1 - excess) * self.tests


def measure_overlap(pair: Pair) -> Overlap:
    pair = pair.take(pair.sampled & ~(pair.heterozygosity < _LEAST_HETEROZYGOSITY).any(axis=0))
    if len(pair.place) < _UNLIKE_VARIANTS:
        return Overlap(0.0, 1.0, 1.0, 0.0)
    weights = pair.contrast()
    first, second = weights * pair.z
    closeness = _closeness(first + second)
    variance = _variance(closeness.mean())
    tests = _measured_tests(closeness, pair.place) or _typical_tests(pair.place)
    # Tests that are merely conservative shrink the studies' sum as much as their difference.
    expected = min(1, (variance + _variance(_closeness(first - second).mean())) / 2)
    variance = variance / expected if expected else 1.0
    # What a correlation of 1 would take off that variance. It is 1 for studies of one size.
    leverage = float(-2 * weights.prod(axis=0).mean())
    correlation = float(np.clip((1 - variance) / leverage, -1, 1))
    return Overlap(correlation, variance * (2 / tests) ** 0.5 / leverage, variance, tests)


def is_near_copy(pair: Pair, alpha: float) -> bool:
    """Whether the two are much the same numbers, in whatever units and with either sign."""
    unlike = len(np.unique(abs(pair.z[0]).round(1)))
    if unlike < _UNLIKE_VARIANTS:
        return unlike > 1 and np.allclose(abs(pair.z[0]), abs(pair.z[1]), rtol=1e-3)
    pair = pair.take(pair.sampled)
    if not len(pair.place):
        return False
    tests = max(_typical_tests(pair.place), _TESTS_IN_UNLIKE)
    largest = min(1 - COPY, chdtri(tests, 1 - alpha) / tests)
    first, second = pair.z / 2**0.5
    differences = first - second, first + second, (pair.contrast() * pair.z).sum(axis=0)
    return any(_variance(_closeness(each).mean()) < largest for each in differences)


def _closeness(difference: FloatArray) -> FloatArray:
    """It is bounded, so that a few loci where the studies truly differ count for little."""
    return np.exp(-(difference**2) / 4)


def _variance(closeness: float) -> float:
    """Of a centred normal variable whose closeness has this mean."""
    return 2 * (max(float(closeness), 1e-6) ** -2 - 1)


def _typical_tests(place: IntArray) -> float:
    windows = len(np.unique(place[place >= 0] // _BASES_PER_TEST))
    return min(max(windows, len(place[place < 0]) / _ROWS_PER_TEST), _MOST_TESTS)


def _measured_tests(closeness: FloatArray, place: IntArray) -> float | None:
    """The degrees of freedom of a χ² that is as precise, from how much blocks differ."""
    block = np.cumsum(np.diff(place // BLOCK, prepend=place[0] // BLOCK) > 0)
    blocks = int(block[-1]) + 1
    mean = closeness.mean()
    if blocks < _FEWEST_BLOCKS or np.mean(place < 0) > 0.5 or not 0 < mean < 1:
        return None
    group = block * min(blocks, _MOST_BLOCKS) // blocks
    sums, shares = np.bincount(group, closeness - mean), np.bincount(group) / len(group)
    if shares.max() > 2 / _FEWEST_BLOCKS:  # One block has too much of the file.
        return None
    error = np.sqrt((sums**2 / (1 - shares)).sum()) / len(group)
    return 2 * (_variance(mean) * mean**3 / (4 * error)) ** 2 if error else None
