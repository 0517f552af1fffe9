"""The probability that each variant is the cause of one signal."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from finecal.arguments import checked
from finecal.arrays import FloatArray
from finecal.errors import require

NULL_PRIOR = 1e-4
"""Each variant's prior of being causal, when "nothing here is causal" is a hypothesis too."""

_LARGEST_Z = 1e6
_PRIOR_STEPS = 20
_PRIOR_TOLERANCE = 1e-3
# Variants this far behind the best, in logs, cannot move the estimate of the prior.
_NEGLIGIBLE = 12.0


@dataclass(frozen=True, slots=True, eq=False)
class SingleEffect:
    """Wakefield's posterior for one cause."""

    pip: FloatArray
    log_bayes_factors: FloatArray
    log_weights: FloatArray
    """Scaled to a mean weight of 1."""
    prior_sd: float


@checked
def posterior(
    z: ArrayLike,
    se: ArrayLike,
    *,
    prior_sd: float | None = None,
    weights: ArrayLike | None = None,
    null: bool = False,
) -> FloatArray:
    """Posterior probabilities from Wakefield's (2009) Bayes factors (Maller 2012).

    Parameters
    ----------
    z
        Each variant's z. Its sign does not matter.
    se
        Each variant's standard error, or one for all.
    prior_sd
        The SD of a causal effect, in the units of `se`. By default, it is estimated.
    weights
        Relative prior probabilities.
    null
        Whether the hypothesis that nothing is causal competes too. It then holds what the
        result's sum lacks of 1.

    Returns
    -------
    numpy.ndarray
        The probability that each variant is the one cause.

    Examples
    --------
    >>> fc.posterior([6.0, 5.5, 1.0], [0.03, 0.03, 0.03], prior_sd=0.2).round(3)
    array([0.943, 0.057, 0.   ])
    """
    fitted = single_effect(*as_locus(z, se, weights), prior_sd)
    if not null:
        return fitted.pip
    none_causal = 1 - len(fitted.pip) * NULL_PRIOR
    require(none_causal > 0, f"The null hypothesis needs under {1 / NULL_PRIOR:,.0f} variants.")
    evidence = fitted.log_bayes_factors + fitted.log_weights + math.log(NULL_PRIOR)
    return normalised(np.append(evidence, math.log(none_causal)))[:-1]


def as_locus(
    z: ArrayLike, se: ArrayLike, weights: ArrayLike | None
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Check a caller's arrays."""
    z = np.asarray(z, dtype=np.float64)
    require(z.ndim == 1 and z.size, "z must hold one value per variant, and at least one.")
    require(np.isfinite(z).all(), "z has missing or infinite values. Leave those variants out.")
    require(np.abs(z).max() < _LARGEST_Z, f"No z can be over {_LARGEST_Z:,.0f}.")
    se = _per_variant("se", se, len(z))
    require(1e-100 < se.min() <= se.max() < 1e100, "Every se must be above zero.")
    weights = _per_variant("weights", 1 if weights is None else weights, len(z))
    require(weights.min() >= 0 and weights.any(), "Weights cannot be negative, or all zero.")
    return z, se, weights


def _per_variant(name: str, values: ArrayLike, count: int) -> FloatArray:
    values = np.asarray(values, dtype=np.float64)
    require(values.shape in ((), (count,)), f"z has {count} values, but {name} has {values.size}.")
    require(np.isfinite(values).all(), f"{name} has missing or infinite values.")
    return values if values.ndim else np.full(count, values)


def bayes_factor_terms(se: FloatArray, prior_sd: float) -> tuple[FloatArray, FloatArray]:
    """The offset and gain in: log Bayes factor = offset + gain × z²."""
    ratio = (prior_sd / se) ** 2
    return -0.5 * np.log1p(ratio), 0.5 * ratio / (1 + ratio)


def single_effect(
    z: FloatArray, se: FloatArray, weights: FloatArray, prior_sd: float | None
) -> SingleEffect:
    require(weights.any(), "Every variant here has a prior weight of zero.")
    logs = np.log(weights / weights.mean(), where=weights > 0, out=np.full(len(z), -np.inf))
    prior_sd = _estimate_prior_sd(z, se, logs) if prior_sd is None else prior_sd
    require(0 < prior_sd < 1e100, f"`prior_sd` must be above 0, not {prior_sd:g}.")
    offset, gain = bayes_factor_terms(se, prior_sd)
    factors = offset + gain * z * z
    return SingleEffect(normalised(logs + factors), factors, logs, prior_sd)


def normalised(evidence: FloatArray) -> FloatArray:
    """Probabilities from their logs."""
    odds = np.exp(evidence - evidence.max())
    return odds / odds.sum()


def _estimate_prior_sd(z: FloatArray, se: FloatArray, log_weights: FloatArray) -> float:
    """Maximum marginal likelihood, by iterating the equation that holds at the maximum.

    The floor is the best variant's own se. An effect that small leaves the posterior diffuse.
    """
    best_possible = 0.5 * z * z + log_weights
    top = best_possible.argmax()
    near = np.flatnonzero(best_possible >= best_possible[top] - _NEGLIGIBLE)
    squares, variance, log_weights = z[near] ** 2, se[near] ** 2, log_weights[near]
    excess = (squares - 1) * variance
    floor = se[top] ** 2
    prior = max(floor * (z[top] ** 2 - 1), floor)
    for _ in range(_PRIOR_STEPS):
        offset, gain = bayes_factor_terms(se[near], math.sqrt(prior))
        share = normalised(log_weights + offset + gain * squares) / (1 + variance / prior) ** 2
        previous, prior = prior, max(share @ excess / share.sum(), floor)
        if abs(prior - previous) < _PRIOR_TOLERANCE * prior:
            break
    return math.sqrt(prior)
