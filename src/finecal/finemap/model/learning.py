"""The prior, learned from some of a file's loci and some of the rest, by stochastic EM."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from finecal.arrays import FloatArray
from finecal.finemap.locus import Locus
from finecal.finemap.model.chain import Likelihood, draw, started
from finecal.finemap.model.prior import Prior
from finecal.finemap.preparation import Prepared, prepare
from finecal.options.model import ModelOptions
from finecal.parallel import in_order

# The estimates level off within the first half of the rounds. The second half is averaged.
_ROUNDS, _SWEEPS = 30, 2
# EM creeps where small effects are hard to see. So in the first half, a step of up to this factor
# is taken so many times over. That moves no fixed point.
_MOST_STEP, _HASTE = 1.1, 4
# With fewer causes than this in a megabase, a sweep is too short for threads to gain anything.
_CAUSES_FOR_THREADS = 10
BUILT_IN_MEGABASES = 10.0
"""The built-in prior counts for this much genome: more than one region, and little of a GWAS."""
# Inflation is measured in windows of about a hundred independent variants each.
_FEWEST_WINDOWS = 10
# A wild row is this far past twice its expected z. Fewer than so many may be a panel's mistakes.
_SPIKE, _FEWEST_SPIKES = 4.0, 5
# A panel that has under this share of a region's variants lies elsewhere.
_LEAST_MATCHED = 0.25
# The prior is learned with every example's R in memory, which this holds to 16 MB for each.
_MOST_CANDIDATES = 2000


@dataclass(frozen=True, slots=True, eq=False)
class Example:
    likelihood: Likelihood
    leverage: FloatArray
    """Each candidate's weight in measuring inflation. All 0 in a locus, which was selected."""
    spikes: FloatArray
    """The |z| of its wild rows."""

    @classmethod
    def of(cls, prepared: Prepared, prior_sd: float | None, *, selected: bool) -> "Example":
        """Causes raise χ² in proportion to LD score, and inflation does not. So the variants
        with the least LD tell the two apart best, and they repeat each other least."""
        r, stands_for = prepared.completed.r, 1 / prepared.inclusion
        leverage = np.zeros(len(r))
        if not selected:
            chance = prepared.observed.error * stands_for.sum()
            scores = np.square(r) @ stands_for.astype(np.float32) - stands_for + 1 - chance
            leverage = stands_for * prepared.observed.usable[prepared.core] / np.maximum(scores, 1)
        size, expected = np.abs(prepared.excluded.z), np.abs(prepared.excluded.expected)
        return cls(Likelihood.of(prepared, prior_sd), leverage, size[size > 2 * expected + _SPIKE])


def example_of(
    locus: Locus, variants: int, options: ModelOptions, *, selected: bool
) -> Example | None:
    """None if it cannot teach the prior, as when too few of so many `variants` have LD."""
    matched = np.any([study.usable for study in locus.studies], axis=0).sum()
    if matched <= _LEAST_MATCHED * variants or locus.one_signal or locus.mismatch:
        return None
    prepared = prepare(locus, Prior(), options.uneven)
    if len(prepared.core) > _MOST_CANDIDATES:
        return None
    return Example.of(prepared, options.prior_sd, selected=selected)


def learn(
    examples: Sequence[Example], stands_for: FloatArray, built_in: Prior, threads: int | None = None
) -> Prior:
    """`stands_for` is how many like it each example stands for. No seed changes the result."""
    chains = [example.likelihood.start(built_in) for example in examples]
    generators = [np.random.default_rng(number) for number in range(len(examples))]
    has_windows = sum(example.leverage.any() for example in examples) >= _FEWEST_WINDOWS
    prior, history = built_in, []

    def tally(number: int) -> FloatArray:
        likelihood, leverage = examples[number].likelihood, examples[number].leverage
        slots = likelihood.slots(prior)
        target = likelihood.target(prior, slots, prior.inflation)
        state = started(target, slots, *chains[number])
        draws = draw(target, state, _SWEEPS, generators[number])
        chains[number] = state.variants, state.parts
        counts = np.bincount(draws.parts[draws.variants >= 0], minlength=len(prior.rates)) / _SWEEPS
        exposure = likelihood.expected_causes(prior) / prior.rates * likelihood.weights.sum()
        if prior.empty is not None:  # The rates then describe only the loci that have a cause.
            some = -np.expm1(-likelihood.expected_causes(prior).sum())
            exposure *= (draws.variants >= 0).any(axis=1).mean() / some
        left = np.maximum(state.left, 0) * (1 + state.fitted[0] * likelihood.noise.error)
        return np.concatenate([counts, exposure, [leverage @ state.residual**2, leverage @ left]])

    def share(first: int) -> list[FloatArray]:
        return [tally(number) for number in range(first, min(first + step, len(examples)))]

    step = len(examples) // 8 + 1
    for turn in range(_ROUNDS):
        busy = prior.rates.sum() > _CAUSES_FOR_THREADS
        shares = in_order(share, range(0, len(examples), step), threads if busy else 1)
        totals = stands_for @ np.array([row for rows in shares for row in rows])
        (counts, exposure), (squares, expected) = np.split(totals[:-2], 2), totals[-2:]
        rates = (counts + BUILT_IN_MEGABASES * built_in.rates) / (exposure + BUILT_IN_MEGABASES)
        if turn < _ROUNDS // 2:
            rates *= np.clip(rates / prior.rates, 1 / _MOST_STEP, _MOST_STEP) ** (_HASTE - 1)
        inflation = max(prior.inflation * squares / expected, 1.0) if has_windows else 1.0
        prior = replace(prior, rates=rates, inflation=inflation, learned=True)
        history.append(prior)
    late = history[_ROUNDS // 2 :]
    rates = np.mean([each.rates for each in late], axis=0)
    inflation = float(np.mean([each.inflation for each in late]))
    return replace(prior, rates=rates, inflation=inflation, spikes=_spikes(examples, stands_for))


def _spikes(examples: Sequence[Example], stands_for: FloatArray) -> FloatArray:
    rates = stands_for / (stands_for @ [example.likelihood.megabases for example in examples])
    rows = [(z, rate) for each, rate in zip(examples, rates, strict=True) for z in each.spikes]
    return np.array(rows) if len(rows) >= _FEWEST_SPIKES else np.empty((0, 2))
