"""Simulated repeats of one signal's study, with each plausible variant as the cause in turn."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from finecal.arrays import BoolArray, FloatArray, IntArray, Seed
from finecal.finemap.published.replicate_kernel import score_block
from finecal.ld import LD
from finecal.parallel import in_order

_CANDIDATE_PIP = 0.001
# A candidate with this much probability takes every replicate, and lesser ones their share.
_FULL_SHARE = 0.04
# A variant is simulated unless the causal one outweighs it, and all like it, by e to this power.
_MARGIN = 2.5
# The two of a pair share their noise, so it takes a few more to match independent replicates.
_PAIRS_PER_REPLICATE = 0.625
_PAIRS_PER_BLOCK = 320
# Depths this small cost less to simulate than a block of their own does.
_SHALLOW = 8
_PASS_COST = 40  # of one variant in one pair of replicates, in multiplications
# Below this many multiplications, threads cost more than they save.
_WORK_FOR_THREADS = 5e8
_TABLE_BITS = 20


@dataclass(frozen=True, slots=True, eq=False)
class Replicates:
    """Each array is replicates × candidates. Adjacent replicates share their noise."""

    mass_ahead: FloatArray
    weight: FloatArray
    same_size: BoolArray


def simulate(
    pip: FloatArray,
    offset: FloatArray,
    gain: FloatArray,
    log_weights: FloatArray,
    ld: LD,
    mean_z: float,
    *,
    replicates: int,
    seed: Seed,
    level: float,
    size: int = 0,
    threads: int | None = None,
) -> Replicates:
    """Replicate a signal whose log Bayes factors are `offset + gain × z²`.

    Replicates whose sets at `level` have `size` variants are marked.

    The causal variant's own noise is stratified, from low to high. The stronger it comes out,
    the fewer variants can rival it, so most replicates need only its neighbours.
    """
    rng = np.random.default_rng(seed)
    pairs = math.ceil(replicates * _PAIRS_PER_REPLICATE)
    candidates = np.flatnonzero(pip > min(_CANDIDATE_PIP, pip.max() / 4))
    candidates = candidates[:: math.ceil(len(candidates) * _CANDIDATE_PIP)]
    shares = pip[candidates] / pip[candidates].sum()
    strides = np.clip(_FULL_SHARE / shares, 1, max(1, pairs // 16)).astype(np.int64)
    tails = (np.arange(2 * pairs, 0, -1) - rng.uniform(1e-6, 1 - 1e-6, 2 * pairs)) / (2 * pairs)
    strata = -ndtri(tails)

    columns = ld.columns(candidates)
    closeness = np.where(ld.known, np.abs(columns).max(axis=0), -1)
    closeness[candidates] = 2
    order = np.argsort(-closeness, kind="stable")[: np.count_nonzero(ld.known)]
    offset, gain = (offset + log_weights)[order], gain[order]
    own_z = np.maximum(mean_z + strata[::2], 0)
    evidence = offset[: len(shares)].min() + gain[: len(shares)].min() * own_z**2
    depths = _depths(np.minimum(closeness[order], 1), log_weights[order], evidence, len(shares))
    order = order[: depths[0]]

    # Every variant is turned to agree with the first, and that one by its own genotypes, so that
    # no coding of alleles changes a draw.
    factor = ld.rows(order)
    signs = np.where(columns[0, order] < 0, np.float32(-1), np.float32(1))
    slopes = columns.take(order, axis=1) * signs[: len(shares), None] * signs
    means = slopes * np.float32(mean_z)
    factor *= signs[:, None] * np.sign(factor[0, np.abs(factor[0]).argmax()])
    if ld.causal_factor is not None:
        slopes = factor[: len(shares)] @ factor.T
    variance = slopes.diagonal().copy()
    slopes /= variance[:, None]
    ahead, weight = np.zeros((2, 2 * pairs, len(shares)), dtype=np.float32)
    same_size = np.zeros(ahead.shape, dtype=np.bool_)
    terms = offset.astype(np.float32), gain.astype(np.float32)

    def score(block: tuple[int, int, float]) -> None:
        start, stop, place = block
        noise = _normals(stop - start, factor.shape[1], place) @ factor[: depths[start]].T
        score_block(
            noise, 2 * start, strata, np.sqrt(variance), strides, means, slopes, *terms,
            level, size, ahead, weight, same_size,
        )  # fmt: skip

    blocks = [(start, stop, rng.random()) for start, stop in _blocks(depths)]
    work = depths.sum() * (factor.shape[1] + _PASS_COST * (1 / strides).sum())
    list(in_order(score, blocks, threads if work > _WORK_FOR_THREADS else 1))

    weight *= (shares / weight.sum(axis=0)).astype(np.float32)
    return Replicates(ahead, weight, same_size)


def _depths(
    closeness: FloatArray, log_weights: FloatArray, evidence: FloatArray, least: int
) -> IntArray:
    """How many of the closest variants can rival a cause with each amount of log evidence.

    A variant correlated r with a cause of z beats it with chance Φ(−z √((1 − r)/(1 + r))).
    """
    rivals = np.log1p(np.exp(log_weights).cumsum()) + _MARGIN
    reach = rivals * (1 + closeness) / np.maximum(1 - closeness, 1e-9)
    reach = np.maximum.accumulate(reach[::-1])
    return np.maximum(len(reach) - reach.searchsorted(evidence), least)


def _blocks(depths: IntArray) -> Iterator[tuple[int, int]]:
    """Runs of pairs that need about the same depth."""
    start = 0
    while start < len(depths):
        alike = np.count_nonzero(depths[start:] > depths[start] // 2 - _SHALLOW)
        stop = start + min(int(alike), _PAIRS_PER_BLOCK)
        yield start, stop
        start = stop


def _normals(rows: int, columns: int, place: float) -> FloatArray:
    """Standard normal noise: a stretch of a fixed table, since drawing it would be the main cost.

    Stretches that overlap are out of step with each other, which leaves their noise uncorrelated.
    """
    count = rows * columns
    table = _normal_table(max(_TABLE_BITS, count.bit_length() + 1))
    start = int(place * (len(table) - count))
    return table[start : start + count].reshape(rows, columns)


@lru_cache(maxsize=2)
def _normal_table(bits: int) -> FloatArray:
    return np.random.default_rng(bits).standard_normal(2**bits, dtype=np.float32)
