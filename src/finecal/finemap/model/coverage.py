"""The posterior probability that a set holds a cause, and the smallest set that reaches a level."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from finecal.arrays import FloatArray, IntArray
from finecal.finemap.model.causes import BATCHES, Cause, monte_carlo_error
from finecal.finemap.sets import CredibleSet, set_at

# The sampler works in single precision, in which perfect proxies differ by up to this fraction.
_TIE = 1e-3
_REACH = float(stdtrit(BATCHES - 1, 0.975))


@dataclass(frozen=True, slots=True, eq=False)
class Coverage:
    """One signal's posterior: a part that was sampled, and a part that is known exactly."""

    exact: FloatArray
    """That each candidate is the cause, in the second part."""
    cause: Cause | None = None

    @property
    def pip(self) -> FloatArray:
        pip = self.exact.copy()
        if self.cause:
            pip[self.cause.candidates] += self.cause.places.mean(axis=0) * (1 - self.exact.sum())
        return pip

    def held(self, order: IntArray, sizes: IntArray) -> FloatArray:
        """Sweeps × sizes: the chance that the first so many in this order hold a cause."""
        exact = np.append(0, self.exact[order].cumsum())[sizes]
        if not self.cause:
            return np.tile(np.minimum(exact, 1), (BATCHES, 1))
        rank = np.full(len(self.exact) + 1, len(order))
        rank[order] = np.arange(len(order))
        ranks = rank[self.cause.candidates]
        inside = np.flatnonzero(ranks < sizes.max())
        inside = inside[np.argsort(ranks[inside])]
        ahead = np.zeros((len(self.cause.places), len(inside) + 1))
        ahead[:, 1:] = self.cause.places[:, inside].cumsum(axis=1)
        sampled = ahead[:, ranks[inside].searchsorted(sizes)]
        by_another = rank[self.cause.others].min(axis=1)[:, None] < sizes
        return np.minimum(np.maximum(sampled, by_another) * (1 - self.exact.sum()) + exact, 1)

    def judged(self, credible: CredibleSet) -> CredibleSet:
        """The set with its coverage, and the 95% interval of the sampler's own error."""
        held = self.held(credible.indices, np.array([len(credible)]))[:, 0]
        coverage, reach = float(held.mean()), _REACH * float(monte_carlo_error(held))
        interval = max(coverage - reach, 0.0), min(coverage + reach, 1.0)
        return replace(credible, coverage=coverage, coverage_interval=interval)

    def curve(self, pip: FloatArray, thresholds: FloatArray) -> FloatArray:
        """The coverage of the sets that these probabilities give at each threshold."""
        order = set_at(pip, thresholds.max()).indices
        ranked = pip[order]
        last = np.minimum(ranked.cumsum().searchsorted(thresholds, side="right"), len(order) - 1)
        sizes = np.searchsorted(-ranked, -ranked[last] * (1 - 1e-6), side="right")
        return self.held(order, sizes).mean(axis=0)

    def adjusted(self, pip: FloatArray, level: float) -> tuple[CredibleSet, bool]:
        """The adjusted set, and whether it falls short of the level.

        It is the fewest of the signal's variants that hold a cause so often. If none would, the
        signal may not be real. Nothing is gained by padding its set, which has `level` of its mass.
        """
        order = np.argsort(-pip, kind="stable")[: max(np.count_nonzero(pip), 1)]
        # A set holds a cause at least as often as its sampled mass says,
        # so longer ones need not be tried.
        order = order[: self.pip[order].cumsum().searchsorted(level * (1 + _TIE)) + 1]
        reached = self.held(order, np.arange(1, len(order) + 1)).mean(axis=0) >= level
        threshold = level * float(pip.sum())
        if reached.any():
            ahead = order[: reached.argmax() + 1]
            low, high = float(pip[ahead[:-1]].sum()), float(pip[ahead].sum())
            threshold = level if low < level < high else (low + high) / 2
        return self.judged(set_at(pip, threshold, _TIE)), not reached.any()
