"""A prepared locus as a posterior to sample, and a chain of draws from it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from finecal.arrays import FloatArray, IntArray
from finecal.finemap.model.prior import Prior, frequency_scales
from finecal.finemap.model.sampler_kernel import Noise, State, Target, state_of, sweep
from finecal.finemap.preparation import Prepared

# Enough slots that their number is no limit: the causes expected fill under a quarter of them.
_FEWEST_SLOTS, _SLOTS_PER_CAUSE = 20, 4
# A sweep's cost grows as the square of the causes. Past this many, the smallest are left out.
_MOST_CAUSES = 60


@dataclass(frozen=True, slots=True, eq=False)
class Likelihood:
    """What a locus brings to its posterior. It holds no genotypes, so many fit in memory."""

    z: FloatArray
    r: FloatArray
    noise: Noise
    weights: FloatArray
    scales: FloatArray
    megabases: float
    tops: Sequence[int]

    @classmethod
    def of(cls, prepared: Prepared, prior_sd: float | None) -> "Likelihood":
        """With `prior_sd`, a candidate's scale is its whole prior variance."""
        locus, core = prepared.locus, prepared.core
        if prior_sd is None:
            scales = frequency_scales(locus.heterozygosity)[core] * prepared.known
        else:
            scales = (prior_sd / completed_se(prepared)[core]) ** 2
        weights = locus.weights[core] / locus.weights.sum() / prepared.inclusion
        z, r, noise = prepared.completed.z, prepared.completed.r, prepared.regression.noise
        return cls(z, r, noise, weights, scales, locus.megabases, prepared.tops)

    def expected_causes(self, prior: Prior) -> FloatArray:
        """In each part of the mixture."""
        causes = prior.rates * self.megabases
        if causes.sum() <= _MOST_CAUSES:
            return causes
        larger = causes[::-1].cumsum()[::-1] - causes
        return np.clip(_MOST_CAUSES - larger, 0, causes)

    def target(self, prior: Prior, slots: int, inflation: float = 1.0) -> Target:
        """`inflation` is what z has not been divided by yet."""
        causes = self.expected_causes(prior)
        total = float(causes.sum())
        first = 0.0
        if prior.empty is not None:
            none = slots * math.log1p(-total / slots)
            first = math.log(1 / prior.empty - 1) + none - math.log(-math.expm1(none))
        return Target(
            self.z / math.sqrt(inflation), self.r, self.noise, self.weights, self.scales,
            prior.variances, causes / total, math.log(total / (slots - total)), first,
        )  # fmt: skip

    def slots(self, prior: Prior) -> int:
        wanted = math.ceil(_SLOTS_PER_CAUSE * self.expected_causes(prior).sum())
        return max(_FEWEST_SLOTS, wanted) + len(self.tops)

    def start(self, prior: Prior, tops: Sequence[int] | None = None) -> tuple[IntArray, IntArray]:
        """These variants, or the deterministic fit's, each with the widest part of the mixture."""
        variants = np.array(self.tops if tops is None else tops, dtype=np.int64)
        return variants, np.full(len(variants), len(prior.variances) - 1)


def completed_se(prepared: Prepared) -> FloatArray:
    """Each candidate's se once the samples that it lacks have been predicted."""
    se, core = prepared.locus.se.copy(), prepared.core
    tested = np.sum([s.tested_weight[core] for s in prepared.observed.studies], 0)
    whole = prepared.completed.information / prepared.known
    se[core] *= np.sqrt(np.where(tested > 0, tested, whole) / prepared.completed.information)
    return se


@dataclass(frozen=True, slots=True, eq=False)
class Draws:
    variants: IntArray
    """Sweeps × slots; −1 for an empty slot."""
    parts: IntArray
    chances: FloatArray
    """That each candidate is causal."""

    @classmethod
    def joined(cls, each: Sequence["Draws"]) -> "Draws":
        variants, parts = [one.variants for one in each], [one.parts for one in each]
        chances = np.average([one.chances for one in each], 0, list(map(len, variants)))
        return cls(np.concatenate(variants), np.concatenate(parts), chances)


def started(target: Target, slots: int, variants: IntArray, parts: IntArray) -> State:
    """The state with these effects, of which those at −1 are none."""
    held = np.flatnonzero(variants >= 0)[:slots]
    both = np.full((2, slots), -1)
    both[:, : len(held)] = variants[held], parts[held]
    return state_of(target, both[0], both[1])


def draw(target: Target, state: State, sweeps: int, rng: np.random.Generator) -> Draws:
    """Move the state on by so many sweeps."""
    return Draws(*sweep(target, state, rng.random((sweeps, len(state.variants), 3))))
