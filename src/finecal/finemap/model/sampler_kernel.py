"""A collapsed Gibbs sampler over a locus's causes. docs/methods.md has the formulas.

Each slot is empty or holds one effect, whose size is integrated out. With the effects at A and
M = R[A,A] + diag(1/variance), a state keeps M⁻¹, each candidate's residual z, and the share of its
variance that is left. Adding or removing an effect changes each of those by one rank.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from finecal.arrays import FloatArray, IntArray
from finecal.jit import kernel

# To a type checker, a single-precision number is a float like any other.
f32: Any = np.float32
# Odds of e to minus this power, against the best candidate, are as good as none.
_NEGLIGIBLE = 60.0
_LOG_2 = math.log(2)
# No signal leaves less of a trait's variance than this, whatever an error in N may suggest.
_LEAST_RESIDUAL = 0.05


class Noise(NamedTuple):
    """What makes a residual z more or less noisy than 1."""

    error: float
    """1/n for a panel of n other people."""
    heterozygosity: FloatArray
    per_person: float
    """1/N for a quantitative trait, whose residual variance falls as effects are fitted."""
    least_left: float
    """With less of its variance left than this, a candidate is the same as a fitted effect."""


class Target(NamedTuple):
    """The posterior to be sampled."""

    z: FloatArray
    r: FloatArray
    noise: Noise
    weights: FloatArray
    """Each candidate's share of the causes."""
    scales: FloatArray
    """Its prior variance, as a multiple of those in the mixture."""
    variances: FloatArray
    mixture: FloatArray
    log_odds: float
    """That a slot holds an effect."""
    first: float = 0.0
    """What is added to that while no other slot does."""


class State(NamedTuple):
    variants: IntArray
    """Each slot's, or −1."""
    parts: IntArray
    """Each slot's part of the mixture."""
    inverse: FloatArray
    residual: FloatArray
    left: FloatArray
    fitted: FloatArray
    """One number: the χ² that the effects explain."""
    column: FloatArray
    """Room to work in, as are the next two."""
    mix: FloatArray
    used: IntArray


@kernel
def noise_level(
    z: FloatArray, residual: FloatArray, left: FloatArray, fitted: float, noise: Noise
) -> float:
    """The variance of a residual z, per unit that is left. All candidates share it.

    A panel errs by 1/√n times whatever was regressed out, and by more at a rare variant.
    """
    best, largest = -1, 0.0
    for j in range(len(z)):
        if left[j] > noise.least_left and residual[j] ** 2 > largest * left[j]:
            best, largest = j, residual[j] ** 2 / left[j]
    level = max(1 - (fitted + largest) * noise.per_person, _LEAST_RESIDUAL) + fitted * noise.error
    if best >= 0:
        level += (
            noise.error * (z[best] - residual[best]) ** 2 / noise.heterozygosity[best] / left[best]
        )
    return level


@kernel
def state_of(target: Target, variants: IntArray, parts: IntArray) -> State:
    count, slots = len(target.z), len(variants)
    state = State(
        np.full(slots, -1), np.zeros(slots, dtype=np.int64), np.zeros((slots, slots)),
        target.z.copy(), np.ones(count), np.zeros(1), np.empty(count), np.empty(slots),
        np.empty(slots, dtype=np.int64),
    )  # fmt: skip
    for slot in range(slots):
        if variants[slot] >= 0:
            _fill(target, state, slot, variants[slot], parts[slot])
    return state


@kernel
def _update(target: Target, state: State, gain: float) -> None:
    """Regress out (or with a negative gain, put back) the state's mix of its slots' variants."""
    column, mix, variants, r = state.column, state.mix, state.variants, target.r
    used, count, score = state.used, 0, 0.0
    for slot in range(len(mix)):
        if mix[slot]:
            used[count], count = slot, count + 1
            score += mix[slot] * target.z[variants[slot]]
            for other in range(len(mix)):
                state.inverse[slot, other] += gain * mix[slot] * mix[other]
    for j in range(len(column)):
        column[j] = 0
    for k in range(count % 4):
        row, size = variants[used[k]], mix[used[k]]
        for j in range(len(column)):
            column[j] += size * r[row, j]
    for k in range(count % 4, count, 4):  # Four rows at a time spare most passes over the column.
        slots = used[k], used[k + 1], used[k + 2], used[k + 3]
        a, b, c, d = variants[slots[0]], variants[slots[1]], variants[slots[2]], variants[slots[3]]
        sizes = mix[slots[0]], mix[slots[1]], mix[slots[2]], mix[slots[3]]
        for j in range(len(column)):
            column[j] += (
                sizes[0] * r[a, j] + sizes[1] * r[b, j] + sizes[2] * r[c, j] + sizes[3] * r[d, j]
            )
    residual, left = state.residual, state.left
    for j in range(len(column)):
        residual[j] -= gain * score * column[j]
        left[j] -= gain * column[j] * column[j]
    state.fitted[0] += gain * score * score


@kernel
def _fill(target: Target, state: State, slot: int, variant: int, part: int) -> None:
    mix, variants = state.mix, state.variants
    for each in range(len(mix)):
        mix[each] = 0
    for other in range(len(mix)):
        if variants[other] >= 0:
            r = target.r[variant, variants[other]]
            for each in range(len(mix)):
                mix[each] -= state.inverse[other, each] * r
    mix[slot], variants[slot], state.parts[slot] = 1, variant, part
    variance = target.variances[part] * target.scales[variant]
    _update(target, state, 1 / (max(state.left[variant], 1e-9) + 1 / variance))


@kernel
def _empty(target: Target, state: State, slot: int) -> None:
    inverse = state.inverse
    for other in range(len(inverse)):
        state.mix[other] = inverse[slot, other]
    _update(target, state, -1 / inverse[slot, slot])
    for other in range(len(inverse)):
        inverse[slot, other] = inverse[other, slot] = 0
    state.variants[slot] = -1


@kernel
def _exp(x: float) -> float:
    """For x up to 0: a power of two times Taylor's series. The library's is not vectorised."""
    x = max(x, f32(-_NEGLIGIBLE))
    power = np.rint(x * f32(1 / _LOG_2))
    y = x - power * f32(_LOG_2)
    series = ((f32(1 / 120) * y + f32(1 / 24)) * y + f32(1 / 6)) * y + f32(0.5)
    return ((series * y + f32(1)) * y + f32(1)) * np.int32(np.int32(power) + 127 << 23).view(f32)


@kernel
def _evidence(target: Target, state: State, work: FloatArray, odds: FloatArray) -> float:
    """Put each candidate's chance of being one more effect in `odds`; return the log Bayes factor.

    `work` has three rows, which are left as `_term` needs them.
    """
    residual, left, least = state.residual, state.left, target.noise.least_left
    level = noise_level(target.z, residual, left, state.fitted[0], target.noise)
    unit, half, behind, weights = work[0], work[1], work[2], target.weights
    widest, best, column = target.variances.max(), 0.0, state.column
    for j in range(len(odds)):
        open_ = left[j] > least and weights[j] > 0
        unit[j] = target.scales[j] * max(left[j], least) / level
        column[j] = 0.5 * residual[j] ** 2 / (max(left[j], least) * level) if open_ else 0.0
        odds[j] = 0
    for j in range(len(odds)):
        if column[j] > best:
            best = max(best, column[j] - column[j] / (1 + widest * unit[j]))
    for j in range(len(odds)):
        half[j], behind[j] = column[j], column[j] - best
    for part in range(len(target.variances)):
        variance, share = f32(target.variances[part]), f32(target.mixture[part])
        for j in range(len(odds)):
            odds[j] += share * _term(variance, unit[j], half[j], behind[j])
    total = 0.0
    for j in range(len(odds)):
        odds[j] *= weights[j] if left[j] > least else 0.0
        total += odds[j]
    if total <= 0:
        return -np.inf
    for j in range(len(odds)):
        odds[j] /= total
    return best + math.log(total)


@kernel
def _term(variance: float, unit: float, half: float, behind: float) -> float:
    """A Bayes factor under one normal, relative to the best candidate's."""
    kept = f32(1) / (f32(1) + variance * unit)
    return np.sqrt(kept) * _exp(min(behind - half * kept, f32(0)))


@kernel
def _draw(odds: FloatArray, uniform: float) -> int:
    last, wanted = 0, uniform * odds.sum()
    for j in range(len(odds)):
        if odds[j] > 0:
            last, wanted = j, wanted - odds[j]
            if wanted < 0:
                break
    return last


@kernel
def _credit(chances: FloatArray, odds: FloatArray, owed: float, variants: IntArray) -> float:
    """Share out so many further effects, before the state changes. Returns what is then owed."""
    if owed:
        for j in range(len(odds)):
            chances[j] += owed * odds[j]
        for held in variants:  # A variant in two slots is still only one cause.
            if held >= 0:
                copies = 0
                for other in variants:
                    copies += other == held
                chances[held] -= owed * odds[held] / (1 + copies)
    return 0.0


@kernel
def sweep(
    target: Target, state: State, uniforms: FloatArray
) -> tuple[IntArray, IntArray, FloatArray]:
    """Empty and refill each slot in turn, once for each of the sweeps × slots × 3 `uniforms`.

    Returns each sweep's variants and parts, and each candidate's mean chance of being a cause.
    """
    sweeps, slots, _ = uniforms.shape
    variants, parts = np.empty((2, sweeps, slots), dtype=np.int64)
    work, odds = np.empty((3, len(target.z)), dtype=f32), np.zeros(len(target.z), dtype=f32)
    chances, terms = np.zeros(len(odds)), np.empty(len(target.variances), dtype=f32)
    current, filled, owed = False, 0.0, 0.0
    for turn in range(sweeps):
        for slot in range(slots):
            if state.variants[slot] >= 0:
                owed = _credit(chances, odds, owed, state.variants)
                _empty(target, state, slot)
                current = False
            if not current:  # While empty slots stay empty, the chances stay as they are.
                before = target.log_odds + (target.first if state.variants.max() < 0 else 0.0)
                filled = 1 / (1 + np.exp(-before - _evidence(target, state, work, odds)))
                current = True
            owed += filled
            if uniforms[turn, slot, 0] < filled:
                j = _draw(odds, uniforms[turn, slot, 1])
                for part in range(len(terms)):
                    term = _term(f32(target.variances[part]), work[0, j], work[1, j], work[2, j])
                    terms[part] = target.mixture[part] * term
                owed = _credit(chances, odds, owed, state.variants)
                _fill(target, state, slot, j, _draw(terms, uniforms[turn, slot, 2]))
                current = False
        for slot in range(slots):
            variants[turn, slot], parts[turn, slot] = state.variants[slot], state.parts[slot]
    _credit(chances, odds, owed, state.variants)
    for j in range(len(odds)):
        chances[j] /= sweeps
    return variants, parts, chances


@kernel
def _expected_z(target: Target, state: State, variant: int) -> tuple[float, float]:
    """The mean and variance of a variant's expected z, given these effects.

    The fitted value carries the panel's error and the marginal z does not, so only a part of the
    residual is taken for noise. What the prior shrinks from the nearest effect has little error.
    """
    r, shrunk, room = 0.0, 0.0, 0.0
    for other in state.variants:
        if other >= 0 and abs(target.r[variant, other]) > abs(r):
            r, shrunk, room = target.r[variant, other], state.residual[other], state.left[other]
    error = state.fitted[0] * target.noise.error
    own, rest = 1 / (1 + error * room), 1 / (1 + error)
    noise = own * r * shrunk + rest * (state.residual[variant] - r * shrunk)
    known = own * r * r * room + rest * max(state.left[variant] - r * r * room, 0)
    return target.z[variant] - noise, 1 - known


@kernel
def attribute(
    target: Target, variants: IntArray, parts: IntArray, tops: IntArray, owners: IntArray
) -> tuple[IntArray, FloatArray, FloatArray, FloatArray]:
    """What each sweep says of each signal. `owners` gives each candidate's signal, or −1.

    A signal's cause is the effect among its candidates that adds most to its top variant's z.
    Returns, by sweep and signal: that effect's slot or −1; where among the signal's candidates it
    would lie, given all the others (by sweep and candidate); its log Bayes factor; and the mean
    and variance of the top variant's expected z.
    """
    sweeps, count = len(variants), len(target.z)
    causes = np.full((sweeps, len(tops)), -1)
    places, factors = np.zeros((sweeps, count), dtype=f32), np.zeros((sweeps, len(tops)))
    moments = np.zeros((sweeps, len(tops), 2))
    work, odds = np.empty((3, count), dtype=f32), np.empty(count, dtype=f32)
    for turn in range(sweeps):
        state = state_of(target, variants[turn], parts[turn])
        most = np.zeros(len(tops))
        for slot, variant in enumerate(state.variants):
            signal, size = owners[variant], 0.0
            if variant < 0 or signal < 0:
                continue
            for other in range(len(state.variants)):  # The inverse is 0 at an empty slot.
                size += state.inverse[slot, other] * target.z[state.variants[other]]
            adds = abs(size * target.r[variant, tops[signal]])
            if adds > most[signal]:
                causes[turn, signal], most[signal] = slot, adds
        for signal, top in enumerate(tops):
            moments[turn, signal, 0], moments[turn, signal, 1] = _expected_z(target, state, top)
        for signal, slot in enumerate(causes[turn]):
            if slot >= 0:
                _empty(target, state, slot)
                factor, own = _evidence(target, state, work, odds), 0.0
                for j in range(count):
                    own += odds[j] if owners[j] == signal else 0.0
                for j in range(count):
                    places[turn, j] += odds[j] / own if owners[j] == signal and own > 0 else 0.0
                factors[turn, signal] = factor + math.log(own) if own > 0 else 0.0
                _fill(target, state, slot, variants[turn, slot], parts[turn, slot])
    return causes, places, factors, moments
