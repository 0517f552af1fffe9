"""The five hypotheses for a pair of signals (Giambartolomei 2014; Wallace 2021).

H0: neither has a cause. H1, H2: only the first has, or only the second. H3: each has its own.
H4: they have the same one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields

import numpy as np
from scipy.special import softmax

from finecal import defaults
from finecal.arrays import BoolArray, FloatArray

CAUSAL = 1e-4
"""A variant's prior of being the cause of one signal alone: coloc's p1 and p2."""
BANDS = np.array([0.2, 0.4, 0.6, 0.8, 0.95])
"""The r² that part the bands of LD in which two distinct causes can lie. They are those of a
regional plot, and one more for the variants that few studies can tell apart."""


@dataclass(frozen=True, slots=True, eq=False)
class SharingPrior:
    p12: float = defaults.P12
    """A variant's prior of being the cause of both signals."""
    folds: FloatArray = field(default_factory=lambda: np.ones(len(BANDS) + 1))
    """How much likelier than chance a distinct cause is in each band of LD. coloc's are all 1."""
    causal: tuple[float, float] = (CAUSAL, CAUSAL)
    """p1 and p2. They do not change the odds of H4 to H3, so `p12` stays on coloc's scale."""
    pairs: int = 0
    """How many pairs it was estimated from."""
    interval: tuple[float, float] | None = None
    """Of an estimated p12, at 95%."""


@dataclass(frozen=True, slots=True, eq=False)
class Sums:
    """All that the hypotheses need of some pairs. Each array has a row for each pair."""

    log_totals: FloatArray
    """The log of each signal's summed Bayes factors."""
    log_same: FloatArray
    """The log chance that a draw from each signal's own posterior gives the same variant."""
    apart: FloatArray
    """The chance that the draws differ, in each band of LD between them."""
    room: FloatArray
    """The number of other variants in each band."""

    @classmethod
    def stack(cls, parts: Sequence["Sums"]) -> "Sums":
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def take(self, pairs: BoolArray) -> "Sums":
        return Sums(*(getattr(self, each.name)[pairs] for each in fields(self)))


def log_total(logs: FloatArray) -> FloatArray:
    """Over the last axis. SciPy's logsumexp takes several times as long on a locus."""
    most = logs.max(axis=-1)
    return most + np.log(np.exp(logs - most[..., None]).sum(axis=-1))


def sums_of(lbf: Sequence[FloatArray], r: Sequence[FloatArray]) -> Sums:
    """For every signal of one trait with every signal of another, the second's changing faster.

    Each trait has its log Bayes factors, and the variants' r to each top variant (NaN if that is
    not known). Both are signals × the variants that the traits have in common.
    """
    totals = [log_total(own) for own in lbf]
    logs = [own - total[:, None] for own, total in zip(lbf, totals, strict=True)]
    first, second = np.exp(logs[0]), np.exp(logs[1])
    # The LD between two causes is known only as that of one cause to the other's top variant. That
    # can be measured from either side, and the mean of the two does not depend on their order.
    views = _banded(first, second, r[0]), _banded(second, first, r[1]).swapaxes(1, 2)
    knows = np.isfinite(r[0]).any(axis=1, keepdims=True), np.isfinite(r[1]).any(axis=1)
    share = np.expand_dims((1.0 + knows[0] - knows[1]) / 2, -1)
    apart, room = (share * views[0] + (1 - share) * views[1]).reshape(2, -1, len(BANDS) + 1)
    return Sums(
        np.column_stack([totals[0].repeat(len(second)), np.tile(totals[1], len(first))]),
        np.concatenate([log_total(own + logs[1]) for own in logs[0]]),
        apart,
        room,
    )


def _banded(own: FloatArray, other: FloatArray, r: FloatArray) -> FloatArray:
    """`apart` and `room`, by own signal, other signal and band of LD to the own top variant."""
    bands = np.digitize(np.nan_to_num(r * r), BANDS)
    elsewhere = (bands[..., None] == np.arange(len(BANDS) + 1)) * (1 - own)[..., None]
    return np.array(np.broadcast_arrays(other @ elsewhere, elsewhere.sum(axis=1, keepdims=True)))


def _log_weights(sums: Sums, prior: SharingPrior) -> FloatArray:
    first, second = (sums.log_totals + np.log(prior.causal)).T
    apart = np.log(np.maximum(sums.apart @ prior.folds, np.finfo(float).tiny))
    same = sums.log_same + np.log(prior.p12 / CAUSAL**2)
    both = first + second
    return np.column_stack([np.zeros(len(both)), first, second, both + apart, both + same])


def probabilities(sums: Sums, prior: SharingPrior) -> FloatArray:
    """Pairs × the five hypotheses."""
    return softmax(_log_weights(sums, prior), axis=1)


def p12_needed(sums: Sums, prior: SharingPrior) -> FloatArray:
    """The p12 at which each pair would just count as shared. NaN if no probability is so high."""
    weights = _log_weights(sums, prior)
    odds = defaults.SHARED / (1 - defaults.SHARED)
    logs = np.log(prior.p12 * odds) + log_total(weights[:, :4]) - weights[:, 4]
    return np.exp(np.where(logs < 0, logs, np.nan))
