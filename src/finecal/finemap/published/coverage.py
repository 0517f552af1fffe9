"""How often a credible set would hold the causal variant, and the set that holds it enough."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from finecal.arrays import FloatArray, Seed
from finecal.finemap.posterior import SingleEffect, bayes_factor_terms
from finecal.finemap.published.replicates import Replicates, simulate
from finecal.finemap.sets import Adjustment, CredibleSet, set_at
from finecal.ld import LD
from finecal.parallel import one_blas_thread

# With more of the mass than this on variants that lack LD, coverage is not known.
_MOST_MASS_WITHOUT_LD = 0.5
# Coverage given the size needs about this many replicates with sets of that size.
_FEWEST_OF_SIZE = 30


def simulate_coverage(
    plain: SingleEffect,
    z: FloatArray,
    se: FloatArray,
    ld: LD | None,
    *,
    level: float,
    replicates: int,
    seed: Seed,
    given_size: bool,
    threads: int | None,
    mean_z: float | None = None,
) -> Adjustment:
    """Repeat the study with each plausible variant as the cause, and see how often sets hold it."""
    pip, standard = plain.pip, set_at(plain.pip, level)
    mean_z = float(pip @ np.abs(z)) if mean_z is None else mean_z
    without_ld = 1.0 if ld is None else min(float(pip[~ld.known].sum()), 1.0)
    if ld is None or without_ld > _MOST_MASS_WITHOUT_LD:
        return Adjustment(pip, plain.prior_sd, standard, standard, without_ld, mean_z)
    with one_blas_thread():
        draws = simulate(
            pip * ld.known, *bayes_factor_terms(se, plain.prior_sd), plain.log_weights, ld, mean_z,
            replicates=replicates, seed=seed, level=level, size=len(standard) if given_size else 0,
            threads=threads,
        )  # fmt: skip
    ahead, covered = _curve(draws)
    threshold = float(ahead[min(int(covered.searchsorted(level)), len(ahead) - 1)])
    standard = _with_coverage(standard, draws)
    if given_size:
        standard = replace(standard, coverage_given_size=_coverage_given_size(draws, level))
    adjusted = _with_coverage(set_at(pip, threshold), draws)
    curve = partial(_step, ahead, covered)
    return Adjustment(pip, plain.prior_sd, standard, adjusted, without_ld, mean_z, curve=curve)


def _step(ahead: FloatArray, covered: FloatArray, thresholds: FloatArray) -> FloatArray:
    return np.append(0, covered)[ahead.searchsorted(thresholds, side="right")]


def _curve(draws: Replicates) -> tuple[FloatArray, FloatArray]:
    """Every threshold at which coverage steps up, and the coverage there."""
    used = np.flatnonzero(draws.weight)
    ahead = draws.mass_ahead.ravel()[used]
    order = ahead.argsort()
    covered = draws.weight.ravel()[used[order]].cumsum(dtype=np.float64)
    return ahead[order], covered / covered[-1]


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
    return replace(credible, coverage=coverage, coverage_interval=interval)


def _coverage_given_size(draws: Replicates, level: float) -> float | None:
    if np.count_nonzero(draws.same_size.any(axis=1)) < _FEWEST_OF_SIZE:
        return None
    weight = draws.weight[draws.same_size].astype(np.float64)
    return float(weight[draws.mass_ahead[draws.same_size] <= level].sum() / weight.sum())
