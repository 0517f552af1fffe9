"""Tested variants with no LD: only their marginal z, frequency and place can speak for them."""

from collections.abc import Sequence

import numpy as np

from finecal.arrays import BoolArray, FloatArray
from finecal.finemap.candidates.study import largest_r
from finecal.finemap.locus import Locus
from finecal.finemap.model.prior import Prior

# Variants with more r² than this to a top variant are its close proxies.
_PROXY = 0.5
# Two z-scores differ by this much by chance alone, one time in a thousand.
_SLACK = 3.3
# A variant's best proxy in a panel typically has r of 0.95, and so lacks this share of its z.
_LACKS = 0.05
# Close proxies lie within about this distance of each other.
_REACH = 100_000


def odds_of_being_cause(
    locus: Locus,
    off_panel: BoolArray,
    top: int,
    r: FloatArray,
    strength: float,
    top_share: float,
    prior: Prior,
) -> FloatArray:
    """The odds that each off-panel variant is a signal's cause, against all those in the panel.

    `r` is to the top variant, which has `top_share` of the signal and the conditional z `strength`.
    Among the signal's own proxies, a variant's odds follow from its z as any other's do. But its z
    may instead be from another signal, as far as the panel's variants with such a z are.
    """
    size, bound = np.abs(locus.z), largest_r(locus.heterozygosity, locus.heterozygosity[top])
    near = locus.positions[(r**2 > _PROXY) | (np.arange(len(r)) == top)]
    possible = (locus.positions > near.min() - _REACH) & (locus.positions < near.max() + _REACH)
    possible &= (size[top] < bound * size + _SLACK) & (bound**2 > _PROXY / 2)
    rivals = np.flatnonzero(possible & off_panel & (locus.weights > 0))
    gap, odds = size[rivals] - size[top], np.zeros(len(size))
    logs = (np.maximum(strength + gap, 0) ** 2 - strength**2) / 2 / prior.inflation
    as_proxy = top_share * np.exp(np.clip(logs, -200, 200))

    # How many variants of other signals have about that z, per unit of z; and how many causes.
    unlinked = np.sort(size[possible & ~off_panel & (r**2 <= _PROXY)])
    crowd = unlinked.searchsorted(size[rivals] + 0.5) - unlinked.searchsorted(size[rivals] - 0.5)
    crowd = crowd + prior.density(size[rivals]) * (np.ptp(near) + 2 * _REACH) / 1e6
    width = 1 + _LACKS * size[top]
    as_cause = 1 / (np.pi * width * (1 + (gap / width) ** 2))
    weights = locus.weights[rivals] / max(locus.weights[top], 1e-300)
    odds[rivals] = weights / (1 / as_proxy + crowd / as_cause)
    return odds


def unexplained(locus: Locus, among: BoolArray, by: Sequence[int]) -> BoolArray:
    """Those of these variants whose z is more than any of the others could give them."""
    size = np.abs(locus.z)
    for variant in by:
        bound = largest_r(locus.heterozygosity, locus.heterozygosity[variant])
        among = among & (size > bound * size[variant] + _SLACK)
    return among
