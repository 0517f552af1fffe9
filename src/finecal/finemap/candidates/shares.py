"""The share of a study's sample that each variant was tested in."""

import numpy as np

from finecal.arrays import BoolArray, FloatArray

# At high power, lacking even 1% of the samples loses a cause to its proxies. Half that does not.
_COMPLETE = 0.995
# The whole sample is not quite the largest, so that one wrong N does not shrink all the others.
_WHOLE = 0.99
_LEAST_TO_RESCALE = 0.7
# se² × heterozygosity varies by about this share at one sample size, from Hardy-Weinberg's error.
_STEADY = 0.03
# A panel's frequencies also differ from a study's by drift: twice Fst, within one continent.
_DRIFT = 0.01
# The variance between ancestries, over that squared gap, if the panel's is 90% of the study.
_MIXING = 9
_LEVELS, _ROUNDS, _FITTED_ROWS = 40, 30, 400
_FARTHEST = 27.5  # No level is less likely than e to minus this power, so that none is impossible.


def sample_shares(
    n: FloatArray, se: FloatArray, maf: FloatArray, panel_frequency: FloatArray, panel_people: float
) -> tuple[FloatArray, BoolArray]:
    """From a study's N, and from its standard errors with the best frequencies.

    A variant that was imputed poorly has a large se, and says as little as one in a part of the
    sample would. The second array marks those whose share is less than N accounts for.
    """
    panel_maf = np.minimum(panel_frequency, 1 - panel_frequency)
    own, measured_in = maf, np.inf
    if np.isfinite(maf).sum() <= np.isfinite(se).sum() / 2:
        own, measured_in = panel_maf, panel_people
    # In N people, a variant's variance also strays from 2p(1 − p) by about √(2/N) of itself.
    steady = (
        float(np.sqrt(_STEADY**2 + 2 / np.fmax.reduce(n, initial=0))) if (n > 0).any() else _STEADY
    )
    counted, shown = shares_from_sizes(n), shares_from_errors(se, own, measured_in, steady)
    if (shown < 1).any():
        shown = np.minimum(shown + _lost_to_mixing(maf, panel_maf, panel_people), 1)
    unexplained = shown < counted * np.where(counted < 1, np.exp(-3 * steady), 1)
    return np.where(unexplained, shown, counted), unexplained


def _lost_to_mixing(maf: FloatArray, panel_maf: FloatArray, panel_people: float) -> FloatArray:
    """The share of 2p(1 − p) that may lie between a study's ancestries, where no test uses it.

    That shows where its frequency is further from the panel's than chance allows (Wahlund 1928).
    """
    gaps = np.nan_to_num((maf - panel_maf) ** 2 / np.maximum(maf * (1 - maf), 1e-9))
    return np.where(gaps > 3**2 / (2 * panel_people), _MIXING * gaps, 0)


def whole_weights(weights: FloatArray, heterozygosity: FloatArray) -> FloatArray:
    """A variant that a study lacks, at weight 0, gets the usual weight for its frequency."""
    known = weights > 0
    usual = np.median(weights[known] / heterozygosity[known]) if known.any() else 1.0
    return np.where(known, weights, usual * heterozygosity)


def errors_for_all(se: FloatArray, maf: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Every candidate's heterozygosity and se, each from the other where it is not known."""
    heterozygosity, precision = 2 * maf * (1 - maf), se**-2.0
    both = (heterozygosity > 0) & (precision > 0)
    if both.any():
        ratio = np.median(precision[both] / heterozygosity[both])
    else:  # The most precise variants are the common ones.
        ratio = 2 * np.nanquantile(precision, 0.9) if (precision > 0).any() else 1.0
    heterozygosity = np.where(heterozygosity > 0, heterozygosity, precision / ratio)
    known = heterozygosity > 0
    usual = np.median(heterozygosity[known]) if known.any() else 0.5
    heterozygosity = np.clip(np.where(known, heterozygosity, usual), 1e-6, 0.5)
    return heterozygosity, np.where(se > 0, se, (ratio * heterozygosity) ** -0.5)


def shares_from_sizes(n: FloatArray) -> FloatArray:
    """1 where the size is unknown."""
    known = n > 0
    if not known.any():
        return np.ones(len(n))
    shares = np.where(known, n, np.inf) / np.quantile(n[known], _WHOLE, method="higher")
    return np.where(shares < _COMPLETE, shares, 1.0)


def shares_from_errors(
    se: FloatArray, maf: FloatArray, people: float, steady: float = _STEADY
) -> FloatArray:
    """1/se² goes as sample size times heterozygosity. `maf` was measured in so many `people`.

    That leaves each size uncertain. So the locus's distribution of sizes is fitted, and each
    variant takes its posterior mean: where the sizes are all alike, every share is then 1.
    """
    known = (se > 0) & (maf > 0)
    if known.sum() < 2:
        return np.ones(len(se))
    variance = maf[known] * (1 - maf[known])
    logs = -np.log(se[known] ** 2 * variance)
    doubt = (3 if np.isfinite(people) else 1.5) * steady
    if np.ptp(logs) < doubt:
        return np.ones(len(se))
    gap = 1 / (2 * people) + _DRIFT * np.isfinite(people)
    noise = steady**2 + (1 - 4 * variance) / variance * gap
    precise = noise <= np.median(noise)
    low, high = np.quantile(logs[precise], [0.02, 0.98])
    levels = np.linspace(low, high, _LEVELS)
    likelihood = (logs - low).astype(np.float32) - (levels - low).astype(np.float32)[:, None]
    likelihood *= likelihood
    likelihood *= (-0.5 / noise).astype(np.float32)
    likelihood = np.exp(np.maximum(likelihood, -_FARTHEST, out=likelihood), out=likelihood).T
    some = likelihood[:: len(logs) // _FITTED_ROWS + 1].astype(np.float64)
    prior = np.ones(len(levels))
    for _ in range(_ROUNDS):
        prior *= 1 / (some @ prior) @ some / len(some)
    # A variant may be unlike all the others, and then its own size is the best guess.
    odd = np.sqrt(noise) / len(logs)
    prior = np.where(prior > 1e-20, prior, 0)  # Smaller numbers are slow in single precision.
    total, moment = np.array([prior, prior * (levels - low)], np.float32) @ likelihood.T
    fitted = low + (moment + odd * (logs - low)) / (total + odd)
    # Gaps that the noise could have made are no evidence of missing samples.
    gaps = np.minimum(fitted - np.quantile(fitted[precise], 0.9), 0)
    shares = np.ones(len(se))
    # They count by degrees, since a step would part two variants that have the same samples.
    shares[known] = np.exp(gaps * np.clip(-gaps / doubt - 1, 0, 1))
    return shares


def rescaling(shares: FloatArray) -> FloatArray:
    """What z is divided by under van de Bunt's (2015) rule, which reaches down to 70%."""
    return np.sqrt(np.where(shares >= _LEAST_TO_RESCALE, shares, 1.0))
