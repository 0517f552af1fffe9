"""The distribution of true effects, fitted to all variants, and posteriors under it.

It is a mixture of normals (Stephens 2017), in units of z, whose scale may depend on se.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from finecal.arrays import FloatArray, Rows
from finecal.effects.estimate import INTERVAL, Estimate

# The prior's scale, in the trait's units, goes as se to one of these powers.
_POWERS = (0.0, 0.5, 1.0)
# Bins of |z| are this wide at the cut, and grow by _BIN_GROWTH of their distance from it.
_BIN, _BIN_GROWTH = 0.05, 0.025
_SE_BIN, _SE_BINS = 0.3, 41
_ROWS_AT_ONCE = 2**18
_NARROWEST, _SD_RATIO = 0.3, math.sqrt(2)
# Components off zero, for traits whose effects cluster: their first mean, spacing and width.
_FIRST_MEAN, _MEAN_RATIO, _MEAN_WIDTH, _LAST_MEAN = 1.5, 1.2, 0.15, 40.0
# They are used only if they add this much log likelihood.
_EVIDENCE_FOR_CLUSTERS = 6.0
# A cut file cannot rest on components so narrow that it would take more variants than this.
_MOST_VARIANTS = 3e6
_TABLE_Z, _TABLE_SCALES = 600, 24


@dataclass(frozen=True, slots=True, eq=False)
class Mixture:
    """A symmetric prior: half of each component's weight is at +mean, and half at −mean."""

    weights: FloatArray
    means: FloatArray
    sds: FloatArray
    power: float
    typical_se: float

    def record(self) -> dict[str, object]:
        parts = {"weights": self.weights, "means": self.means, "sds": self.sds}
        lists = {name: values.tolist() for name, values in parts.items()}
        return lists | {"se_power": self.power, "typical_se": self.typical_se}

    def scale(self, se: FloatArray) -> FloatArray:
        """What the components are multiplied by, for variants with these standard errors."""
        return np.where(np.isnan(se), 1.0, (se / self.typical_se) ** (self.power - 1))

    def posterior(self, z: FloatArray, scale: FloatArray) -> Estimate:
        """Exact for some thousands of variants; beyond that, interpolated from a table."""
        size = np.abs(z)
        if len(z) <= _TABLE_Z * _TABLE_SCALES // 2:
            values = self._summaries(size, scale)
        else:
            values = self._interpolated(size, scale)
        mean, upper, low, high = values
        return Estimate(mean, upper - mean, low, high).signed(z)

    def components(self, z: FloatArray, scale: FloatArray) -> tuple[FloatArray, ...]:
        """The posterior's weights, means and SDs, each variants × components."""
        both = self.means > 0
        weights = np.append(self.weights / (1 + both), self.weights[both] / 2)
        means = np.outer(scale, np.append(self.means, -self.means[both]))
        variances = np.outer(scale, np.append(self.sds, self.sds[both])) ** 2
        gap = z[:, None] - means
        logs = np.log(weights) - 0.5 * (np.log1p(variances) + gap**2 / (1 + variances))
        shares = np.exp(logs - logs.max(axis=1, keepdims=True))
        shrinkage = variances / (1 + variances)
        return (
            shares / shares.sum(axis=1, keepdims=True),
            means + shrinkage * gap,
            np.sqrt(shrinkage),
        )

    def _summaries(self, z: FloatArray, scale: FloatArray) -> list[FloatArray]:
        return summarise(*self.components(z, scale))

    def _interpolated(self, size: FloatArray, scale: FloatArray) -> list[FloatArray]:
        rows, columns = np.log1p(size / 4), np.log(scale)
        axes = [
            np.linspace(x.min(), x.max() + 1e-6, count)
            for x, count in ((rows, _TABLE_Z), (columns, _TABLE_SCALES if np.ptp(columns) else 2))
        ]
        node_z, node_scale = (
            x.ravel() for x in np.meshgrid(4 * np.expm1(axes[0]), np.exp(axes[1]), indexing="ij")
        )
        tables = [(v - node_z).astype(np.float32) for v in self._summaries(node_z, node_scale)]
        (row, down), (column, across) = (
            np.divmod(((x - axis[0]) / (axis[1] - axis[0])).astype(np.float32), 1)
            for x, axis in zip((rows, columns), axes, strict=True)
        )
        width = len(axes[1])
        corner = np.minimum(row, _TABLE_Z - 2).astype(np.intp) * width
        corner += np.minimum(column, width - 2).astype(np.intp)
        values = []
        for table in tables:
            near, far = (
                part[corner] * (1 - across) + part[1:][corner] * across
                for part in (table, table[width:])
            )
            values.append(size + (near + (far - near) * down))
        return values


def summarise(shares: FloatArray, means: FloatArray, sds: FloatArray) -> list[FloatArray]:
    """Each row's mixture of normals as its mean, mean + SD, and the ends of its interval."""
    mean = (shares * means).sum(axis=1)
    sd = np.sqrt((shares * (sds**2 + (means - mean[:, None]) ** 2)).sum(axis=1))
    precision = 1 / np.maximum(sds, 1e-9)
    ends = []
    for tail in INTERVAL:
        low, high = mean - 6.5 * sd, mean + 6.5 * sd  # Cantelli's inequality bounds the quantile.
        for _ in range(16):
            middle = (low + high) / 2
            under = (shares * ndtr((middle[:, None] - means) * precision)).sum(axis=1) < tail
            low, high = np.where(under, middle, low), np.where(under, high, middle)
        # A point mass at zero is often the quantile, and then the interval must hold it.
        ends.append(np.where((low <= 0) & (high >= 0), 0.0, (low + high) / 2))
    return [mean, mean + sd, *ends]


def fit_mixture(
    size: FloatArray, se: FloatArray, *, cut: float = 0.0, clump: float = 1.0
) -> Mixture:
    """Maximum likelihood, for variants that are present only if their |z| passed `cut`.

    `clump` is how many significant variants there are for each independent one.
    """
    known = len(se) - np.count_nonzero(np.isnan(se))
    typical_se = float(np.partition(se, known // 2)[known // 2]) if known else 1.0
    cells = _Cells(size, se, typical_se, cut)
    fits = {}
    for power in _POWERS if len(cells.log_se) > 1 else _POWERS[-1:]:
        scale = np.exp(cells.log_se * (power - 1))
        reach = max((cells.high / scale[cells.group]).max(), 4.0)
        sds = np.append(0, _geometric(_NARROWEST, reach * _SD_RATIO, _SD_RATIO))
        means = _geometric(_FIRST_MEAN, min(reach, _LAST_MEAN), _MEAN_RATIO)
        means, sds = np.append(0 * sds, means), np.append(sds, _MEAN_WIDTH * means)
        chance, passing = cells.chances(scale, means, sds)
        possible = cells.totals @ passing / cells.totals.sum() * _MOST_VARIANTS > min(
            cells.totals.sum(), 1e3
        )
        for handicap, family in ((0, means == 0), (_EVIDENCE_FOR_CLUSTERS * clump, means >= 0)):
            use = np.flatnonzero(family & possible)
            weights, score = _maximise(cells.counts, chance[:, use], cells.totals, passing[:, use])
            use, weights = use[weights > 0], weights[weights > 0]
            fits[score - handicap] = Mixture(weights, means[use], sds[use], power, typical_se)
    return fits[max(fits)]


def _geometric(first: float, last: float, ratio: float) -> FloatArray:
    return first * ratio ** np.arange(math.ceil(math.log(last / first, ratio)) + 1)


class _Cells:
    """Counts of variants by |z| and se. Only cells with some variant are kept."""

    def __init__(self, size: FloatArray, se: FloatArray, typical_se: float, cut: float) -> None:
        self.cut = cut
        knee = _BIN / _BIN_GROWTH
        bins = int(math.log1p((size.max() - cut) / knee) / _BIN_GROWTH) + 2
        counts, sums = np.zeros(bins * _SE_BINS), np.zeros(_SE_BINS)
        for start in range(0, len(size), _ROWS_AT_ONCE):
            beyond = size[start : start + _ROWS_AT_ONCE] - cut
            log_se = np.log(se[start : start + _ROWS_AT_ONCE] / typical_se)
            log_se[np.isnan(log_se)] = 0
            if cut:
                beyond, log_se = beyond[beyond >= 0], log_se[beyond >= 0]
            group = np.clip(log_se / _SE_BIN + _SE_BINS / 2, 0, _SE_BINS - 1).astype(np.intp)
            cell = (np.log(1 + beyond / knee) / _BIN_GROWTH).astype(np.intp) + bins * group
            counts += np.bincount(cell, minlength=len(counts))
            sums += np.bincount(group, log_se, _SE_BINS)
        totals = counts.reshape(_SE_BINS, bins).sum(axis=1)
        table = counts.reshape(_SE_BINS, bins)[totals > 0]
        self.totals, self.log_se = totals[totals > 0], sums[totals > 0] / totals[totals > 0]
        self.group, place = np.nonzero(table)
        self.counts = table[self.group, place]
        self.low, self.high = (cut + knee * np.expm1(_BIN_GROWTH * (place + k)) for k in (0, 1))

    def chances(
        self, scale: FloatArray, means: FloatArray, sds: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Under each component: the chance of each cell, and of passing the cut at each se."""
        centre, spread = np.outer(scale, means), np.sqrt(1 + np.outer(scale, sds) ** 2)

        def beyond(edge: FloatArray | float, rows: Rows) -> FloatArray:
            return ndtr((centre[rows] - edge) / spread[rows]) + ndtr(
                (-centre[rows] - edge) / spread[rows]
            )

        cell = beyond(self.low[:, None], self.group) - beyond(self.high[:, None], self.group)
        return np.maximum(cell, 1e-100), beyond(self.cut, slice(None))


def _maximise(
    counts: FloatArray, chance: FloatArray, totals: FloatArray, passing: FloatArray
) -> tuple[FloatArray, float]:
    """Weights that maximise Σ counts × log(chance · w) − Σ totals × log(passing · w).

    Each step bounds the second sum by its tangent, and solves a quadratic model of the first
    with non-negative least squares.
    """
    from scipy.optimize import nnls

    def score(weights: FloatArray) -> float:
        with np.errstate(divide="ignore", invalid="ignore"):
            return float(counts @ np.log(chance @ weights) - totals @ np.log(passing @ weights))

    weights = 1 / (totals @ passing)
    for _ in range(20):  # EM steps bring even the rarest component to its order of magnitude.
        weights *= (
            (counts / (chance @ weights)) @ chance / ((totals / (passing @ weights)) @ passing)
        )
    best = score(weights)
    for _ in range(100):
        ratios = chance / (chance @ weights)[:, None]
        curvature = ratios.T @ (counts[:, None] * ratios)
        pull = 2 * counts @ ratios - (totals / (passing @ weights)) @ passing
        unit = 1 / np.sqrt(curvature.diagonal() + 1e-100)
        root = np.linalg.cholesky(curvature * np.outer(unit, unit) + 1e-10 * np.eye(len(unit)))
        target = np.linalg.solve(root, np.maximum(unit * pull, -1e6))
        proposal = unit * nnls(root.T, target, maxiter=100 * len(unit))[0]
        for step in 0.5 ** np.arange(12):
            trial = weights + step * (proposal - weights)
            if (gain := score(trial) - best) > 0 and (ratios @ trial).min() > 0.01:
                weights, best = trial, best + gain
                break
        else:
            break
        if gain < 1e-3 and step == 1:
            break
    share = weights * (totals @ passing)
    weights = np.where(share > 1e-3 * share.sum() / counts.sum(), weights, 0)
    return weights / weights.sum(), best
