"""Tweedie's formula on a smoothed histogram of z (Ferguson 2013; Forde 2023).

The expected z is z + d/dz log f(z). The methods differ only in how they estimate log f.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, xlogy

from finecal.arrays import FloatArray
from finecal.effects.counts import CountFit, fit_counts
from finecal.effects.estimate import EXTREME_Z, Estimate, shrunk
from finecal.effects.splines import between, falling_basis, natural_basis, thin_plate_basis

_BINS = 119
_BOUNDARY_RANK = 10
_GAM_RANK = 10
_SMOOTHNESS = np.logspace(4, -6, 26)
_DISPERSIONS = np.logspace(0, 5, 11)


@dataclass(frozen=True, slots=True, eq=False)
class Histogram:
    centres: FloatArray
    counts: FloatArray
    z: FloatArray


def tweedie(z: FloatArray, log_density: Callable[[Histogram], FloatArray]) -> Estimate:
    ordinary = z if max(z.max(), -z.min()) <= EXTREME_Z else z[np.abs(z) <= EXTREME_Z]
    low = ordinary.min()
    width = (ordinary.max() - low) / _BINS
    place = (z - low) / width
    inside = place if ordinary is z else (ordinary - low) / width
    counts = np.bincount(inside.astype(np.intp), minlength=_BINS + 1).astype(np.float64)
    counts[_BINS - 1] += counts[_BINS]
    centres = low + width * (np.arange(_BINS) + 0.5)
    slope = np.gradient(log_density(Histogram(centres, counts[:_BINS], ordinary)), width)
    shift = shrunk(centres + slope, centres, enlarge=True) - centres
    shifts = between(shift, place - 0.5)
    return Estimate(shrunk(z + (shifts if ordinary is z else shifts * (np.abs(z) <= EXTREME_Z)), z))


def natural_spline(histogram: Histogram, freedoms: range, *, converge: bool) -> FloatArray:
    """The Poisson fit with the lowest AIC.

    The published estimator stops after one scoring step from the counts themselves: its tiny
    prior weights satisfy R's test of convergence at once. `converge` goes on to the maximum.
    """
    z, counts, centres = histogram.z, histogram.counts, histogram.centres
    # The extremes lie in the outermost bins, so only those are sorted.
    first, last = (
        int(side.cumsum().searchsorted(_BOUNDARY_RANK)) + 1 for side in (counts, counts[::-1])
    )
    low = np.sort(z[z <= centres[min(first, _BINS - 1)]])[:_BOUNDARY_RANK][-1]
    high = np.sort(z[z >= centres[::-1][min(last, _BINS - 1)]])[-_BOUNDARY_RANK:][0]
    fits = []
    for freedom in freedoms:
        basis = natural_basis(centres, np.linspace(low, max(high, low + 1e-3), freedom + 1))
        fits.append(fit_counts(counts, basis, np.zeros((freedom + 1,) * 2), converge=converge))
    return min(fits, key=lambda fit: fit.deviance + 2 * len(fit.coefficients)).log_mean


def gam_poisson(histogram: Histogram) -> FloatArray:
    """Smoothness minimises the unbiased risk estimate (Wood 2017)."""
    return _least_risk(_smoothness_path(histogram.counts, *thin_plate_basis(_BINS, _GAM_RANK)))


def gam_negative_binomial(histogram: Histogram) -> FloatArray:
    """Smoothness and dispersion maximise the restricted likelihood."""
    counts, spline = histogram.counts, thin_plate_basis(_BINS, _GAM_RANK)

    def at(size: float, smoothness: float, start: CountFit | None) -> tuple[float, CountFit]:
        fit = fit_counts(counts, spline[0], smoothness * spline[1], size=size, start=start)
        saturated = gammaln(counts + size) - gammaln(size) + xlogy(counts, counts / (counts + size))
        saturated -= size * np.log1p(counts / size)
        prior = (_GAM_RANK - 2) * np.log(smoothness) - fit.penalty
        return saturated.sum() + (prior - fit.deviance - fit.log_determinant) / 2, fit

    size, smoothness, fit = _DISPERSIONS[len(_DISPERSIONS) // 2], _SMOOTHNESS[0], None
    for _ in range(2):
        path = {value: (fit := at(size, value, fit and fit[1])) for value in _SMOOTHNESS}
        smoothness = max(path, key=lambda value: path[value][0])
        path = {value: at(value, smoothness, path[smoothness][1]) for value in _DISPERSIONS}
        size = max(path, key=lambda value: path[value][0])
    return path[size][1].log_mean


def shape_constrained(histogram: Histogram) -> FloatArray:
    """A density that falls away from zero on each side (Pya and Wood 2015)."""
    centres, counts = histogram.centres, histogram.counts
    log_density = np.log(counts + 0.1)
    changes = np.diff(np.eye(_GAM_RANK)[1:], axis=0)
    for side in (np.flatnonzero(centres < 0)[::-1], np.flatnonzero(centres >= 0)):
        if len(side) >= 4:
            basis = falling_basis(len(side), _GAM_RANK)
            path = _smoothness_path(counts[side], basis, changes.T @ changes, positive=True)
            log_density[side] = _least_risk(path)
    return log_density


def _least_risk(path: list[CountFit]) -> FloatArray:
    return min(path, key=lambda fit: fit.deviance + 2 * fit.freedom).log_mean


def _smoothness_path(
    counts: FloatArray, basis: FloatArray, roughness: FloatArray, *, positive: bool = False
) -> list[CountFit]:
    """Penalised fits from smooth to rough, each started from the one before."""
    path: list[CountFit] = []
    for smoothness in _SMOOTHNESS:
        start = path[-1] if path else None
        path.append(
            fit_counts(counts, basis, smoothness * roughness, start=start, positive=positive)
        )
    return path
