"""Which of many traits have any cause near them, from each one's strongest effect.

A trait's evidence is its mean Bayes factor for one effect, over its variants and the effect's
sizes. Without a cause that has expectation 1 at most, whatever the LD, so no panel is needed.
As in TORUS (Wen 2016), the share of traits with a cause, and where it lies, are fitted to them all.
"""

from dataclasses import dataclass

import numpy as np

from finecal.arrays import FloatArray, IntArray

EDGES = np.array([2, 5, 10, 20, 50, 100, 200, 500, 1000]) * 1000
"""Between bands of distance from the gene's start. One more band is for an unknown distance."""
BANDS = len(EDGES) + 2
SIZES, SPREAD = 3 * 1.25 ** np.arange(10), 0.125
"""The mean |z| of each size of effect, and its SD as a share of that: half a step.

None is near zero. Such effects cannot be told from none, so a prior that has them can take any
number of traits with no cause for traits with a small one, and report them.
"""
# Ten imagined traits, of which nine have no signal, keep that share cautious (Stephens 2017).
_IMAGINED, _IMAGINED_WITH_SIGNAL = 10, 1
_MOST_ROUNDS, _SETTLED = 2000, 1e-5


def band_of(distance: FloatArray) -> IntArray:
    return np.where(np.isnan(distance), BANDS - 1, EDGES.searchsorted(np.abs(distance), "right"))


def evidence(z: FloatArray, weights: FloatArray, distance: FloatArray) -> FloatArray:
    """All that one trait says. Each band has its share of the weights, and then for each size of
    effect the log of that share times its mean Bayes factor."""
    means, bands, shares = SIZES[:, None], band_of(distance), weights / weights.sum()
    variances = 1 + (SPREAD * means) ** 2
    # An effect has either sign, and the one against z adds next to nothing.
    logs = (z * z - (np.abs(z) - means) ** 2 / variances - np.log(4 * variances)) / 2
    factors = np.exp(logs - logs.max()) * shares
    sums = np.column_stack([np.bincount(bands, each, BANDS) for each in factors])
    logs = np.log(np.maximum(sums, 1e-300)) + logs.max()
    return np.column_stack([np.bincount(bands, shares, BANDS), logs])


@dataclass(frozen=True, slots=True, eq=False)
class Screen:
    share: float
    """Of traits that have a signal."""
    folds: FloatArray
    """A variant's relative chance of being a cause, in each band."""
    causes: FloatArray
    """The share of the traits' strongest causes that lie in each band."""
    probabilities: FloatArray
    """That each trait has a signal."""


def screen(traits: FloatArray) -> Screen:
    """Fit the prior to each trait's `evidence`, by EM."""
    shares, logs = traits[:, :, 0], traits[:, :, 1:]
    peaks = np.maximum(logs.max(axis=(1, 2)), 0)
    factors, none = np.exp(logs - peaks[:, None, None]), np.exp(-peaks)
    factors = factors.reshape(len(traits), -1)
    share, folds = _IMAGINED_WITH_SIGNAL / _IMAGINED, np.ones(BANDS)
    sizes = np.full(len(SIZES), 1 / len(SIZES))
    probabilities = np.zeros(len(traits))
    for _ in range(_MOST_ROUNDS):
        prior, totals = np.outer(folds, sizes), shares @ folds
        some = share * (factors @ prior.ravel()) / totals
        either = some + (1 - share) * none
        counts = prior * (share / totals / either @ factors).reshape(prior.shape)
        before, probabilities = probabilities, some / either
        if np.abs(probabilities - before).max() < _SETTLED:
            break
        share = (counts.sum() + _IMAGINED_WITH_SIGNAL) / (len(traits) + _IMAGINED)
        # One imagined cause of each size, and in each band, keeps them even until traits differ.
        sizes = (counts.sum(axis=0) + 1) / (counts.sum() + len(SIZES))
        folds = (counts.sum(axis=1) + 1) / (probabilities / totals @ shares + 1)
    folds = folds / (shares.mean(axis=0) @ folds)
    return Screen(float(share), folds, counts.sum(axis=1) / counts.sum(), probabilities)


def q_values(probabilities: FloatArray) -> FloatArray:
    """The expected share with no signal, among the traits that are at least as likely as each.

    A trait that is likelier to have none keeps that chance, so that sure traits cannot carry it in.
    """
    doubts = np.sort(1 - probabilities)
    means = doubts.cumsum() / np.arange(1, len(doubts) + 1)
    return np.where(doubts > 0.5, doubts, means)[
        doubts.searchsorted(1 - probabilities, "right") - 1
    ]
