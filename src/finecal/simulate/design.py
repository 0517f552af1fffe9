"""What a simulated study is: its cohorts, how they are genotyped, and what causes the trait."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from finecal import defaults
from finecal.arguments import as_array, checked
from finecal.arrays import BoolArray, FloatArray, IntArray
from finecal.errors import InputError, require, require_fraction
from finecal.simulate.population import LEAST_MAF, Population

MOST_PEOPLE = 10**8
_MOST_CAUSES, _ATTEMPTS = 1000, 200


@checked
@dataclass(frozen=True, kw_only=True)
class Study:
    """One simulated cohort. Give it `cases` and `controls`, or `n` for a quantitative trait.

    Parameters
    ----------
    population
        A population of the haplotypes' `panel`, or several joined by commas. By default, everyone.
    cases
        The number of people with the disease.
    controls
        The number without it.
    n
        The number of people, for a quantitative trait.

    Examples
    --------
    >>> fc.Study(cases=1000, controls=4000).effective_n
    3200.0
    """

    population: str | None = None
    cases: int | None = None
    controls: int | None = None
    n: int | None = None

    def __post_init__(self) -> None:
        sizes = (self.cases, self.controls) if self.n is None else (self.n,)
        require(
            (self.n is None or not (self.cases or self.controls))
            and all(size is not None and 2 <= size <= MOST_PEOPLE for size in sizes),
            f"A study needs cases and controls, or n, each from 2 to {MOST_PEOPLE:,}.",
        )

    @property
    def people(self) -> int:
        """Everyone in the cohort."""
        return self.n or (self.cases or 0) + (self.controls or 0)

    @property
    def effective_n(self) -> float:
        """`n`, or the size of a study with as many cases as controls and the same power."""
        return self.n or 4 * (self.cases or 0) * (self.controls or 0) / self.people


@checked
@dataclass(frozen=True, kw_only=True)
class Array:
    """Genotyping on an array, then imputation from the panel's other people.

    Parameters
    ----------
    sites
        The positions on the array. Without them, common variants are drawn at `density`.
    density
        Sites per megabase.
    failure
        The share of variants that each cohort loses.

    Examples
    --------
    >>> haplotypes = fc.read_haplotypes("example/panel.vcf.gz", region="20:2000000-2100000")
    >>> design = fc.Design(haplotypes, fc.Study(n=5000), array=fc.Array(density=300))
    >>> table = design.simulate(fc.Cause(beta=0.1)).sumstats()
    >>> table["info"].min() < 0.9  # Some variants are imputed poorly.
    True
    """

    sites: Sequence[int] | None = None
    density: float = defaults.ARRAY_DENSITY
    failure: float = 0.0

    def __post_init__(self) -> None:
        require(self.density > 0, "An array's density must be above zero.")
        require(0 <= self.failure < 1, "The share of variants that fail must lie between 0 and 1.")


@checked
@dataclass(frozen=True, kw_only=True)
class Cause:
    """The causal variants. Every study shares them, and each replicate draws them anew.

    Parameters
    ----------
    odds_ratio
        The effect of each copy of the risk allele, for a disease.
    beta
        Or its effect on a quantitative trait, in the trait's SDs.
    frequency
        The risk allele's frequency in the first study's population. By default, any common variant.
    count
        The number of causal variants.
    r2
        The least and the greatest r² between causal variants.
    prevalence
        The share of the population that has the disease.
    among
        For each of the haplotypes' variants, whether it may be causal. By default, all may.

    Examples
    --------
    >>> round(fc.Cause(odds_ratio=1.2, frequency=0.3).effect, 3)
    0.182
    """

    odds_ratio: float | None = None
    beta: float | None = None
    frequency: float | None = None
    count: int = 1
    r2: tuple[float, float] = (0.0, 1.0)
    prevalence: float = defaults.PREVALENCE
    among: BoolArray | None = None

    def __post_init__(self) -> None:
        require((self.odds_ratio is None) != (self.beta is None), "Give an odds ratio or a beta.")
        require(
            self.odds_ratio is None or 0.01 <= self.odds_ratio <= 100,
            "An odds ratio must lie between 0.01 and 100.",
        )
        require(abs(self.beta or 0) <= 10, "A beta is in trait SDs, and cannot be over 10.")
        require(
            1 <= self.count <= _MOST_CAUSES, f"There must be 1 to {_MOST_CAUSES:,} causal variants."
        )
        require(
            1 / MOST_PEOPLE <= self.prevalence <= 1 - 1 / MOST_PEOPLE,
            f"The prevalence must lie between 0 and 1, at least {1 / MOST_PEOPLE:g} from each.",
        )
        if self.frequency is not None:
            require_fraction("The risk allele's frequency", self.frequency)

    @property
    def effect(self) -> float:
        """The log odds ratio, or `beta`."""
        return math.log(self.odds_ratio) if self.odds_ratio else self.beta or 0.0


def draw_causes(
    cause: Cause, population: Population, replicates: int, rng: np.random.Generator
) -> tuple[IntArray, FloatArray]:
    """Causal variants and the effects of their effect alleles, each replicates × count."""
    variants, signs = _eligible(cause, population)
    picks = rng.integers(len(variants), size=(replicates, cause.count))
    if cause.count > 1:
        r2 = np.corrcoef(population.founders[:, variants].T).reshape(len(variants), -1) ** 2
        fits = (r2 >= cause.r2[0]) & (r2 <= cause.r2[1]) & (variants[:, None] != variants)
        picks = np.array([_linked(cause, fits, rng) for _ in range(replicates)])
    return variants[picks], cause.effect * signs[picks]


def _eligible(cause: Cause, population: Population) -> tuple[IntArray, IntArray]:
    if cause.among is not None:
        as_array("among", cause.among, dimensions=1, length=len(population.frequency))
    frequencies = np.array([population.frequency, 1 - population.frequency])
    allowed = (frequencies.min(axis=0) >= LEAST_MAF) & (
        True if cause.among is None else cause.among > 0
    )
    require(
        allowed.any(),
        f"{population.reference.name}: no variant that may be causal is common there.",
    )
    gaps = np.abs(frequencies - (frequencies if cause.frequency is None else cause.frequency))
    # Within a tenth of the rarer allele's frequency counts as that frequency.
    reach = 0.1 * min(cause.frequency or 1, 1 - (cause.frequency or 0))
    allele, variants = np.nonzero(allowed & (gaps <= reach + 1e-9))
    if not len(variants):
        available = frequencies[:, allowed]
        raise InputError(
            f"{population.reference.name}: no variant has a frequency near {cause.frequency:g}. "
            f"Frequencies run from {available.min():.3g} to {available.max():.3g}, and the "
            f"nearest is {available.flat[gaps[:, allowed].argmin()]:.3g}."
        )
    return variants, 1 - 2 * allele


def _linked(cause: Cause, fits: BoolArray, rng: np.random.Generator) -> list[int]:
    for _ in range(_ATTEMPTS):
        picks = [int(rng.integers(len(fits)))]
        while len(picks) < cause.count and (free := np.flatnonzero(fits[picks].all(axis=0))).size:
            picks.append(int(rng.choice(free)))
        if len(picks) == cause.count:
            return picks
    raise InputError(
        f"No {cause.count} variants of that frequency have r² from {cause.r2[0]:g} to "
        f"{cause.r2[1]:g}."
    )


def require_one_kind(studies: Sequence[Study], cause: Cause) -> None:
    require(
        all(bool(study.n) == (cause.odds_ratio is None) for study in studies),
        "An odds ratio goes with cases and controls, and a beta with n.",
    )


def intercept(
    scores: FloatArray, prevalence: float, weights: FloatArray | None = None
) -> FloatArray:
    """The log odds at a score of 0 that gives this prevalence. People are on the last axis."""
    low, high = logit(prevalence) - scores.max(axis=-1), logit(prevalence) - scores.min(axis=-1)
    for _ in range(24):
        middle = (low + high) / 2
        under = np.average(expit(scores + middle[..., None]), axis=-1, weights=weights) < prevalence
        low, high = np.where(under, middle, low), np.where(under, high, middle)
    return (low + high) / 2
