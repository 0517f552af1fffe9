"""Each signal's cause: which signals there are, and where the posterior puts each one's cause."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from finecal.arrays import FloatArray, IntArray
from finecal.finemap.model.chain import Draws, Likelihood, draw, started
from finecal.finemap.model.prior import Prior
from finecal.finemap.model.sampler_kernel import Target, attribute
from finecal.finemap.preparation import LINKED, Prepared
from finecal.options.model import ModelOptions

# A chain can be caught for long where two variants together mimic one cause. So several are run,
# each from the deterministic fit, whose sizes and omissions are forgotten within a few sweeps.
# One in four starts from a rival fit, so that an explanation that is nearly as good is not missed.
_BURN_IN, _NAMING_CHAINS, _NAMING_SWEEPS = 2, 4, 8
# Under uneven weights, so many further places are tried as signals. Most then fail to be named.
_FAVOURED = 3
BATCHES = 8
"""The Monte Carlo error is measured between so many chains."""
# A sweep averages over a whole move, and is worth about this many independent draws.
_DRAWS_PER_SWEEP, _MOST_DOUBLINGS = 16, 3
# Work goes as sweeps × candidates × effects². A crowded locus is not doubled past this much,
# and its coverage's interval shows what that costs.
_MOST_WORK = 1e8
# A further signal is named if its chance of having no cause is at most this many times the misses
# that the level allows. Its set can then hold a cause nearly as often as was asked.
_DOUBT_PER_MISS = 2


@dataclass(frozen=True, slots=True, eq=False)
class Cause:
    """One signal's posterior, sweep by sweep. Variants are numbered as in the locus."""

    top: int
    """Its likeliest tested variant."""
    lead: int
    """Its variant in the deterministic fit, which may be untested."""
    candidates: IntArray
    """Those that belong to this signal."""
    places: FloatArray
    """Sweeps × its candidates: where its cause lies. A row of zeros if it has none."""
    others: IntArray
    """Sweeps × slots: the locus's other effects, or −1."""
    log_bayes_factor: float
    """The mean over all the locus's candidates."""
    moments: FloatArray
    """Sweeps × 2: the mean and variance of the top variant's expected z."""


@dataclass(frozen=True, slots=True, eq=False)
class Posterior:
    causes: Sequence[Cause]
    """Strongest first."""
    chances: FloatArray
    """That each candidate in the locus is causal, whichever signal it belongs to, if any."""


def sample(
    prepared: Prepared, prior: Prior, options: ModelOptions, rng: np.random.Generator
) -> Posterior:
    """Name the signals, which `rng` has no part in, and then sample their causes."""
    likelihood = Likelihood.of(prepared, options.prior_sd)
    slots = likelihood.slots(prior)
    target = likelihood.target(prior, slots)
    usual, rival = (
        likelihood.start(prior),
        likelihood.start(prior, prepared.regression.rival(prepared.tops)),
    )

    def chains(count: int, sweeps: int, rng: np.random.Generator) -> Draws:
        each = []
        for chain in range(count):
            state = started(target, slots, *(usual if chain % _NAMING_CHAINS else rival))
            draw(target, state, _BURN_IN, rng)
            each.append(draw(target, state, sweeps, rng))
        return Draws.joined(each)

    pilot = chains(_NAMING_CHAINS, _NAMING_SWEEPS, np.random.default_rng(0))
    doubt, replicates = min(_DOUBT_PER_MISS * (1 - options.level), 0.5), options.replicates
    tops, leads, owners = _name(prepared, target, pilot, options.max_signals, doubt)

    parts: list[Draws] = []
    told: list[tuple[IntArray, FloatArray, FloatArray, FloatArray]] = []
    sweeps = math.ceil(replicates / _DRAWS_PER_SWEEP / BATCHES)
    for doubling in range(_MOST_DOUBLINGS + 1):
        parts.append(chains(BATCHES * 2 ** max(doubling - 1, 0), sweeps, rng))
        told.append(attribute(target, parts[-1].variants, parts[-1].parts, tops, owners))
        places = np.concatenate([each[1] for each in told])
        # Enough when no pip is less sure than a coin's chance would be from so many draws.
        if monte_carlo_error(places).max() <= 0.5 / math.sqrt(replicates):
            break
        effects = (pilot.variants >= 0).sum(axis=1).mean()
        if 2 * places.size * effects**2 > _MOST_WORK:
            break
    held, _, factors, moments = map(np.concatenate, zip(*told, strict=True))
    draws, core = Draws.joined(parts), prepared.core
    variants = np.where(draws.variants >= 0, core[draws.variants], -1)
    causes = []
    for signal, top in enumerate(tops):
        own, has = np.flatnonzero(owners == signal), held[:, signal] >= 0
        others = np.where(np.arange(slots) == held[:, signal, None], -1, variants)
        factor = float(factors[has, signal].mean()) if has.any() else 0.0
        each = places[:, own].astype(np.float64)
        causes.append(
            Cause(
                int(core[top]),
                int(core[leads[signal]]),
                core[own],
                each,
                others,
                factor,
                moments[:, signal],
            )
        )
    chances = np.zeros(len(prepared.locus.z))
    chances[core] = draws.chances * prepared.inclusion
    return Posterior(causes, np.minimum(chances, 1))


def monte_carlo_error(values: FloatArray) -> FloatArray:
    """Of the mean over the first axis, which is the sweeps."""
    means = values.reshape(BATCHES, -1, *values.shape[1:]).mean(axis=1)
    return means.std(axis=0, ddof=1) / math.sqrt(BATCHES)


def _name(
    prepared: Prepared, target: Target, draws: Draws, most: int, doubt: float
) -> tuple[IntArray, IntArray, IntArray]:
    """The signals' top variants and leads, and each candidate's signal or −1.

    They are the deterministic fit's effects. The likeliest to have no cause goes, and leaves its
    candidates to the others, until one is left or none has more than this `doubt`.
    """
    regression, tested = prepared.regression, prepared.observed.usable[prepared.core]
    tops = list(prepared.tops) or [int(regression.chi2([]).argmax())]
    strengths = [regression.chi2(tops[:k] + tops[k + 1 :])[top] for k, top in enumerate(tops)]
    leads = np.array(tops)[np.argsort(-np.array(strengths), kind="stable")]
    # Uneven weights can put a cause where χ² alone does not, so those places stand too.
    for _ in range(_FAVOURED if np.ptp(prepared.locus.weights) else 0):
        spare = draws.chances * (
            tested & (prepared.inclusion == 1) & (_owners(prepared, leads) < 0)
        )
        leads = np.append(leads, spare.argmax()) if spare.any() else leads
    while True:
        owners = _owners(prepared, leads)
        signals, drawn = np.arange(len(leads)), np.append(owners, -1)[draws.variants]
        real = (drawn[..., None] == signals).any(axis=1).mean(axis=0)
        real *= np.isin(signals, owners[tested])  # Its top variant must be a tested one.
        if len(leads) == 1 or real.min() >= 1 - doubt:
            break
        leads = np.delete(leads, len(leads) - 1 - real[::-1].argmin())
    leads, owners = leads[:most], np.where(owners < most, owners, -1)
    pip, named = attribute(target, draws.variants, draws.parts, leads, owners)[1].mean(axis=0), []
    for signal, lead in enumerate(leads):
        own = np.where((owners == signal) & tested, pip, -1)
        own = own if own.max() > 0 else target.r[lead] ** 2 * tested
        named.append(int((own >= own.max() * (1 - 1e-3)).argmax()))
    return np.array(named), leads, owners


def _owners(prepared: Prepared, leads: IntArray) -> IntArray:
    r2 = prepared.completed.r[leads] ** 2 * (prepared.inclusion == 1)
    owners = np.where(r2.max(axis=0) >= LINKED, r2.argmax(axis=0), -1)
    owners[leads] = np.arange(len(leads))
    return owners
