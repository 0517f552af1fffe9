"""The fused pass over one block of replicate studies.

A variant is in a replicate's set at threshold t exactly when the mass ranked strictly ahead of
it is at most t. So one number per replicate gives coverage at every threshold, with no sort.
"""

from typing import Any

import numpy as np

from finecal.arrays import BoolArray, FloatArray, IntArray
from finecal.jit import kernel

# To a type checker, a single-precision number is a float like any other.
f32: Any = np.float32
# Odds against the causal variant are capped at e to this power, far past any threshold.
_CAP = 24.0
# Log odds within this of each other are tied: float32 rounding, which grows with their size.
_TIE, _TIE_PER_LOG = 1e-4, 2e-6


@kernel
def _exp(x: float) -> float:
    """A polynomial, which vectorises as the library's exp does not. Error under 0.03%."""
    y = min(max(x, f32(-_CAP)), f32(_CAP)) * f32(1 / 64)
    p = f32(1 / 120) * y + f32(1 / 24)
    p = (((p * y + f32(1 / 6)) * y + f32(0.5)) * y + f32(1)) * y + f32(1)
    for _ in range(6):
        p *= p
    return p


@kernel
def _has_size(odds: FloatArray, count: int, needed: float, size: int) -> bool:
    """Whether it takes exactly `size` of the largest odds for their sum to pass `needed`."""
    low, high = f32(-_CAP - 1), f32(_CAP + 1)
    members = count
    for _ in range(18):
        middle = (low + high) * f32(0.5)
        cut = f32(np.exp(middle))
        mass, above = f32(0), np.int32(0)
        for i in range(count):
            mass += odds[i] if odds[i] > cut else f32(0)
            above = np.int32(above + np.int32(odds[i] > cut))
        if mass > needed:
            low, members = middle, int(above)
            if above < size:
                return False
        else:
            high = middle
            if above >= size:
                return False
            if members == above + 1:
                break
    return members == size


@kernel
def score_block(
    noise: FloatArray,  # pairs × variants, candidates first; each row is used with both signs
    first: int,  # the number of the block's first replicate
    strata: FloatArray,  # each replicate's stratum of the candidate's own noise
    own_sd: FloatArray,
    strides: IntArray,  # a candidate takes one pair of replicates in this many
    means: FloatArray,  # candidates × variants
    slopes: FloatArray,  # candidates × variants: regression of all noise on the candidate's own
    offset: FloatArray,
    gain: FloatArray,
    level: float,
    size: int,  # the set size to look out for, or 0
    ahead: FloatArray,  # the three outputs, replicates × candidates
    weight: FloatArray,
    same_size: BoolArray,
) -> None:
    pairs, depth = noise.shape
    odds = np.empty(depth, dtype=np.float32)
    for c in range(len(strides)):
        mean, slope = means[c], slopes[c]
        for pair in range((-first // 2 - c) % strides[c], pairs, strides[c]):
            row = noise[pair]
            for b in range(first + 2 * pair, first + 2 * pair + 2):
                sign = f32(1 - 2 * (b % 2))
                drawn = sign * row[c]
                shift = f32(own_sd[c] * strata[b]) - drawn
                causal = mean[c] + slope[c] * shift + drawn
                reference = offset[c] + gain[c] * causal * causal
                tie = f32(1 + _TIE) + f32(_TIE_PER_LOG) * abs(reference)
                total, before = f32(0), f32(0)
                for i in range(depth):
                    z = mean[i] + slope[i] * shift + sign * row[i]
                    odds[i] = value = _exp(offset[i] + gain[i] * z * z - reference)
                    total += value
                    before += value if value > tie else f32(0)
                ahead[b, c], weight[b, c] = before / total, 1
                if size:
                    same_size[b, c] = _has_size(odds, depth, f32(level) * total, size)
