"""The prior of sharing, estimated from many pairs.

Signals reach a comparison by being strong, which says nothing of where their causes lie. So pairs
in which both signals are clear show where one cause lies given the other: at the same variant, in a
band of LD with it, or elsewhere. Pairs in which one is clear then show how often the other has a
cause at all.
"""

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import softmax

from finecal import defaults
from finecal.arrays import FloatArray
from finecal.coloc.hypotheses import BANDS, CAUSAL, SharingPrior, Sums, log_total

FEWEST_PAIRS = 50
"""Under coloc's p12 about ten of these share a cause, which fixes p12 to within a factor of 2."""
# A signal is clear if, on its own, it is at least nine times as likely to have a cause as not.
_CLEAR = np.log(9 / CAUSAL)
# The SD of each estimate's log about coloc's value, before any pair is seen. At two SD, p12 runs
# from 1e-7 to 3e-4, which covers the values that Wallace (2020) thinks plausible.
_SPREAD = 2.0


def estimate_prior(sums: Sums) -> SharingPrior:
    """coloc's own prior, if there are too few pairs to learn from."""
    clear = sums.take((sums.log_totals > _CLEAR).all(axis=1))
    count, default = len(clear.log_same), defaults.P12 / CAUSAL**2
    if count < FEWEST_PAIRS:
        return SharingPrior()
    # The places of the second cause are each band, and then the first cause itself.
    apart, room = np.log(np.maximum([clear.apart, clear.room], np.finfo(float).tiny))
    found = np.column_stack([apart, clear.log_same + np.log(default)])
    open_ = np.column_stack([room, np.full(count, np.log(default))])

    def scores(logs: FloatArray) -> FloatArray:
        logs = np.append(0, logs)
        return (softmax(found + logs, axis=1) - softmax(open_ + logs, axis=1))[:, 1:]

    def loss(logs: FloatArray) -> tuple[float, FloatArray]:
        fit = (log_total(found + np.append(0, logs)) - log_total(open_ + np.append(0, logs))).sum()
        return logs @ logs / 2 / _SPREAD**2 - fit, logs / _SPREAD**2 - scores(logs).sum(axis=0)

    # LD does not keep causes apart, so no fold is under 1.
    bounds = [(0.0, None)] * len(BANDS) + [(None, None)]
    logs = minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds, tol=1e-12).x
    information = scores(logs).T @ scores(logs) + np.eye(len(logs)) / _SPREAD**2
    factor = float(np.exp(1.96 * np.sqrt(np.linalg.inv(information)[-1, -1])))
    p12 = float(defaults.P12 * np.exp(logs[-1]))
    folds = np.exp(np.append(0, logs[:-1]))
    first, second = (_causal(sums, side, folds, p12 / CAUSAL**2) for side in (0, 1))
    return SharingPrior(p12, folds, (first, second), count, (p12 / factor, p12 * factor))


def _causal(sums: Sums, side: int, folds: FloatArray, same: float) -> float:
    """One side's p1 or p2, from the pairs in which the other side's signal is clear.

    It is never raised above coloc's. Signals that were kept for being strong would seem to show
    that every locus has a cause, and a partner with none would then be taken for a weak one.
    """
    sums = sums.take(sums.log_totals[:, 1 - side] > _CLEAR)
    apart = np.log(np.maximum(sums.apart @ folds, np.finfo(float).tiny))
    found = sums.log_totals[:, side] + np.logaddexp(apart, sums.log_same + np.log(same))
    both = np.array([found, np.log(sums.room @ folds + same)]) + np.log(CAUSAL)

    def loss(log: float) -> float:
        fitted, whole = np.logaddexp(0, both + log).sum(axis=1)
        return float(log**2 / 2 / _SPREAD**2 - fitted + whole)

    return float(CAUSAL * np.exp(min(minimize_scalar(loss).x, 0)))
