"""The steps of forward selection among each target's proxies, by Gram-Schmidt."""

import math
from typing import NamedTuple

import numpy as np

from finecal.arrays import BoolArray, FloatArray, IntArray
from finecal.jit import kernel

RIDGE = 0.003
"""Even a perfect proxy's z differs from its variant's, by rounding and by missing calls."""
_LEAST_GAIN = 1e-4
_ROUNDING = 0.01  # of r², when r has two decimals
_TIE = 1e-5  # Perfect proxies' gains differ by less than this in single precision.
# A positive float's bits rise with it. All but these last ones give its bin.
_FINE_BITS, _BINS = 20, 2**11
_LEAST_SCORE = 1e-30  # Any other variant ranks above a target that is not its own proxy.


class Selection(NamedTuple):
    """Each array has a row for each target."""

    covariance: FloatArray
    """What is left of each proxy's covariance with the target."""
    variance: FloatArray
    """What is left of each proxy."""
    offered: BoolArray
    chance: FloatArray
    """The share of what is left of the target that each proxy must explain to be taken."""
    left: FloatArray
    chosen: IntArray
    """By step, as are the rest."""
    basis: FloatArray
    sizes: FloatArray
    triangle: FloatArray

    @classmethod
    def of(cls, r: FloatArray, variance: FloatArray, chance: FloatArray, steps: int) -> "Selection":
        targets, pool = r.shape
        return cls(
            r.copy(), variance, r != 0, chance, np.ones(targets),
            np.zeros((targets, steps), dtype=np.intp), np.empty((targets, steps, pool)),
            np.zeros((targets, steps)), np.tile(np.eye(steps), (targets, 1, 1)),
        )  # fmt: skip


@kernel
def best_proxies(
    r: FloatArray, precision: FloatArray, targets: IntArray, own: BoolArray, size: int
) -> IntArray:
    """For each row, the variants with most r² times precision, in order. The first of a tie wins.

    A target is among them where `own` says so. Scores are counted into bins, and only those in
    the bin at the edge are ranked.
    """
    pool, count = np.empty((len(r), size), np.intp), r.shape[1]
    scores, edge = np.empty(count, np.float32), np.empty(count, np.intp)
    bits, bins = scores.view(np.uint32), np.empty(_BINS, np.int32)
    for row in range(len(r)):
        for j in range(count):
            scores[j] = r[row, j] * r[row, j] * precision[j] + np.float32(_LEAST_SCORE)
        scores[targets[row]] = 2 if own[row] else 0
        bins.fill(0)
        for j in range(count):
            bins[(bits[j] >> _FINE_BITS) % _BINS] += 1
        last, above = _BINS - 1, 0
        while above + bins[last] < size:
            last, above = last - 1, above + bins[last]
        near = 0
        for j in range(count):
            if (bits[j] >> _FINE_BITS) % _BINS >= last:
                edge[near], near = j, near + 1
        # The least score that is taken is found bit by bit.
        least = last << _FINE_BITS
        for bit in range(_FINE_BITS - 1, -1, -1):
            passing = 0
            for k in range(near):
                passing += bits[edge[k]] >= least | 1 << bit
            least |= (passing >= size) << bit
        ties, taken = size, 0
        for k in range(near):
            ties -= bits[edge[k]] > least
        for k in range(near):
            tied = bits[edge[k]] == least
            if taken < size and (bits[edge[k]] > least or (tied and ties > 0)):
                pool[row, taken], taken, ties = edge[k], taken + 1, ties - tied
    return pool


@kernel
def choose(selection: Selection, going: IntArray, step: int) -> BoolArray:
    """Set each of these targets' next proxy. False for one that no proxy adds to."""
    adds = np.empty(len(going), np.bool_)
    for place, target in enumerate(going):
        most, left = -1.0, selection.left[target]
        for proxy in range(selection.offered.shape[1]):
            gain = selection.covariance[target, proxy] ** 2 / selection.variance[target, proxy]
            needed = max(selection.chance[target, proxy] * left, _LEAST_GAIN)
            # A stored matrix that was rounded can offer to explain more than there is.
            sound = selection.offered[target, proxy] and needed < gain < left + _ROUNDING
            # Perfect proxies tie, so that the first is taken on any machine.
            if sound and np.rint(gain / _TIE) > most:
                most, selection.chosen[target, step] = np.rint(gain / _TIE), proxy
        adds[place] = most >= 0
    return adds


@kernel
def regress_out(selection: Selection, going: IntArray, step: int, columns: FloatArray) -> None:
    """`columns` has each chosen proxy's covariance with its pool."""
    for place, target in enumerate(going):
        best, column, basis = (
            selection.chosen[target, step],
            columns[place],
            selection.basis[target],
        )
        covariance, variance = selection.covariance[target], selection.variance[target]
        length = math.sqrt(variance[best])
        size = covariance[best] / length
        for earlier in range(step):
            part = selection.triangle[target, earlier, step] = basis[earlier, best]
            for proxy in range(len(column)):
                column[proxy] -= part * basis[earlier, proxy]
        selection.triangle[target, step, step], selection.sizes[target, step] = length, size
        for proxy in range(len(column)):
            new = basis[step, proxy] = column[proxy] / length
            covariance[proxy] -= new * size
            rest = variance[proxy] - new * new
            selection.offered[target, proxy] &= rest > RIDGE / 2  # Only rounding leaves less.
            variance[proxy] = max(rest, RIDGE)
        selection.left[target] -= size * size
        selection.offered[target, best] = False
