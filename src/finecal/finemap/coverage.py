"""How often a credible set would hold the causal variant, and the set that holds it enough."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from finecal import defaults
from finecal.arrays import FloatArray, Seed
from finecal.effects.conditional import conditional_posterior
from finecal.errors import require, require_choice, require_fraction
from finecal.finemap.posterior import (
    as_locus,
    bayes_factor_terms,
    check_ld,
    log_evidence,
    normalised,
)
from finecal.finemap.replicates import Replicates, Truth, simulate
from finecal.finemap.sets import CredibleSet, set_at
from finecal.ld import LD
from finecal.normal import critical_z
from finecal.options.model import check_replicates
from finecal.parallel import one_blas_thread

# Under `selection`, 1 − threshold stays between these multiples of 1 − level.
_LOOSEST, _STRICTEST = 1.5, 0.1
# With more of the mass than this on variants that lack LD, coverage is not known.
_MOST_MASS_WITHOUT_LD = 0.5
# Coverage given the size needs about this many replicates with sets of that size.
_FEWEST_OF_SIZE = 30


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Adjustment:
    """One signal's standard and adjusted sets. They are the same set if coverage is unknown."""

    pip: FloatArray
    prior_sd: float
    standard: CredibleSet
    adjusted: CredibleSet
    mass_without_ld: float
    mean_z: float
    """The causal variant's expected |z| in the replicates."""
    capped: bool = False
    """Whether the level called for a higher threshold than the model allows."""
    replicates: Replicates | None = None

    def coverage_at(self, thresholds: ArrayLike) -> FloatArray:
        """The coverage of sets built with each of these thresholds."""
        if self.replicates is None:
            return np.full(np.shape(thresholds), np.nan)
        ahead, covered = _curve(self.replicates)
        return np.append(0, covered)[ahead.searchsorted(thresholds, side="right")]

    def __repr__(self) -> str:
        return f"Adjustment(\n  standard={self.standard},\n  adjusted={self.adjusted},\n)"


def adjust(
    z: ArrayLike,
    se: ArrayLike,
    ld: LD | None,
    *,
    level: float = defaults.LEVEL,
    prior_sd: float | None = None,
    weights: ArrayLike | None = None,
    model: str = defaults.COVERAGE_MODELS[0],
    replicates: int = defaults.REPLICATES,
    seed: Seed = defaults.SEED,
    alpha: float | None = defaults.ALPHA,
    mean_z: float | None = None,
    background: float = 0.0,
    dispersion: float = 1.0,
    blended: float = 0.0,
    given_size: bool = False,
    threads: int | None = None,
) -> Adjustment:
    """Check the coverage of one signal's credible set by simulation, and adjust the set.

    `published` is the model of Hutchinson, Watson and Wallace (2020). `selection` also allows
    for the signal having been chosen by passing `alpha` (None if it was not). With `given_size`,
    coverage is also measured among replicate sets of the observed size.

    `run` estimates the rest from the whole GWAS. `mean_z` is the causal variant's expected |z|.
    `background` is τ in the noise's covariance, R + τR². `dispersion` flattens the posterior,
    and `blended` is the chance that the set misses because the signal has several causes.
    """
    z, se, log_weights = as_locus(z, se, weights)
    require_fraction("The level", level)
    require_choice("coverage model", model, defaults.COVERAGE_MODELS)
    check_replicates(replicates)
    require(dispersion >= 1, "The dispersion cannot be under 1.")
    root = math.sqrt(dispersion)
    evidence, prior_sd = log_evidence(z / root, se * root, log_weights, prior_sd)
    offset, gain = bayes_factor_terms(se * root, prior_sd)
    pip = normalised(evidence)[0]
    standard = set_at(pip, level)
    if model == "published":
        truth = Truth(float(pip @ np.abs(z)) if mean_z is None else mean_z)
    else:
        truth = replace(_selected_truth(z, pip, alpha, mean_z, background), blended=blended)
    if ld is not None:
        check_ld(ld, len(z))
    without_ld = 1.0 if ld is None else min(float(pip[~ld.known].sum()), 1.0)
    if ld is None or without_ld > _MOST_MASS_WITHOUT_LD:
        return Adjustment(pip, prior_sd, standard, standard, without_ld, truth.mean_z)

    with one_blas_thread():
        draws = simulate(
            pip * ld.known,
            offset,
            gain / dispersion,
            log_weights,
            ld,
            truth,
            replicates=replicates,
            seed=seed,
            level=level,
            size=len(standard) if given_size else 0,
            threads=threads,
        )
    ahead, covered = _curve(draws)
    threshold = wanted = float(ahead[min(int(covered.searchsorted(level)), len(ahead) - 1)])
    if model == "selection":
        threshold = min(max(wanted, 1 - _LOOSEST * (1 - level)), 1 - _STRICTEST * (1 - level))
    standard = _with_coverage(standard, draws)
    if given_size:
        standard = replace(standard, coverage_given_size=_coverage_given_size(draws, level))
    adjusted = _with_coverage(set_at(pip, threshold), draws)
    capped = wanted > threshold
    return Adjustment(pip, prior_sd, standard, adjusted, without_ld, truth.mean_z, capped, draws)


def _selected_truth(
    z: FloatArray, pip: FloatArray, alpha: float | None, mean_z: float | None, background: float
) -> Truth:
    require(background >= 0, "The background cannot be negative.")
    if alpha is not None:
        require_fraction("alpha", alpha)
    size = np.abs(z)
    critical = critical_z(alpha) if alpha and size.max() >= critical_z(alpha) else 0.0
    if mean_z is None:
        mean_z = float(pip @ size)
        if critical:
            mean_z = float(
                conditional_posterior(np.array([max(mean_z, critical)]), critical).mean[0]
            )
    return Truth(mean_z, critical, background)


def _curve(draws: Replicates) -> tuple[FloatArray, FloatArray]:
    """Every threshold at which coverage steps up, and the coverage there."""
    used = np.flatnonzero(draws.weight)
    ahead = draws.mass_ahead.ravel()[used]
    order = ahead.argsort()
    covered = draws.weight.ravel()[used[order]].cumsum(dtype=np.float64)
    return ahead[order], covered * ((1 - draws.blended) / covered[-1])


def _with_coverage(credible: CredibleSet, draws: Replicates) -> CredibleSet:
    """Add coverage, with Wilson's interval for as many independent trials as its spread shows."""
    pairs = len(draws.weight) // 2
    missed = draws.weight * (draws.mass_ahead > credible.threshold)
    misses, trials = (a.reshape(pairs, -1).sum(axis=1, dtype=float) for a in (missed, draws.weight))
    coverage = 1 - float(misses.sum() / trials.sum())
    variance = float(((misses - (1 - coverage) * trials) ** 2).sum() / trials.sum() ** 2)
    spread = coverage * (1 - coverage)
    slack = 1.96**2 * (variance / spread if variance > 0 and spread > 0 else 0.5 / pairs)
    centre = (coverage + slack / 2) / (1 + slack)
    half = math.sqrt(slack * spread + slack**2 / 4) / (1 + slack)
    interval = max(min(centre - half, coverage), 0.0), min(max(centre + half, coverage), 1.0)
    single = 1 - draws.blended
    return replace(
        credible,
        coverage=coverage * single,
        coverage_interval=(interval[0] * single, interval[1] * single),
    )


def _coverage_given_size(draws: Replicates, level: float) -> float | None:
    if np.count_nonzero(draws.same_size.any(axis=1)) < _FEWEST_OF_SIZE:
        return None
    weight = draws.weight[draws.same_size].astype(np.float64)
    return (1 - draws.blended) * float(
        weight[draws.mass_ahead[draws.same_size] <= level].sum() / weight.sum()
    )
