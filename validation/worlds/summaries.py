"""Large studies, drawn as z = R b + noise with the LD of the study's own people; and faults."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.random import Generator

from validation.worlds.genotypes import PEOPLE, Region, minor
from validation.worlds.traits import SIGNIFICANT, Architecture, Draws, Sample, long

EUROPEANS, AFRICANS = PEOPLE["european study"], PEOPLE["african study"]
COMMON = 0.05


@dataclass(frozen=True, slots=True)
class Gwas:
    """One study. With no fault it tests every variant, and every row is sound."""

    architecture: Architecture
    people: tuple[range, ...] = (EUROPEANS,)
    n: int = 200_000
    lacks: float = 0
    """The share of variants that are dropped at random."""
    tested_per_mb: int | None = None
    """Only so many common variants are tested."""
    inflation: float = 1
    """Of every χ², by standard errors that are too small."""
    corrupted_loci: float = 0
    """The share of significant blocks with one wild row and one flipped sign."""

    def __call__(self, region: Region, draws: int, rng: Generator) -> Draws:
        sample = Sample.of(region, *self.people)
        effects = self.architecture.effects(sample.sd**2, draws, rng)
        expected = sample.expected_z(effects)
        z = expected + sample.noise(draws, rng)
        faults = corrupt(z, self.corrupted_loci, rng)
        z[rng.random(z.shape) >= self._chance_of_a_test(sample)] = np.nan
        se = 1 / (sample.sd * self.n**0.5)
        rows = long(
            sample.variants,
            effect=effects * se,
            true_beta=expected * se,
            eaf=sample.frequency,
            beta=z * se,
            se=np.where(np.isnan(z), np.nan, se / self.inflation**0.5),
            n=self.n,
        )
        names = pl.Series([None, "wild", "flipped"]).gather(faults.ravel())
        return Draws.of_one_study(rows.with_columns(corrupted=names))

    def _chance_of_a_test(self, sample: Sample) -> np.ndarray | float:
        if self.tested_per_mb is None:
            return 1 - self.lacks
        common = minor(sample.frequency) >= COMMON
        return common * self.tested_per_mb / common.sum()


def corrupt(z: np.ndarray, share: float, rng: Generator) -> np.ndarray:
    """Spoil `z` in place. The result is 1 at a wild row and 2 at a flipped one.

    Any significant variant may be flipped, the cause too. Any other that is not near
    significance may go wild, to a |z| of 6 to 15, whether or not it has a proxy to expose it.
    """
    faults = np.zeros(z.shape, np.uint8)
    hits = np.abs(z) > SIGNIFICANT
    for draw in np.flatnonzero(hits.any(axis=1) & (rng.random(len(z)) < share)):
        flipped = rng.choice(np.flatnonzero(hits[draw]))
        wild = rng.choice(np.flatnonzero(np.abs(z[draw]) < 3))
        z[draw, flipped] *= -1
        z[draw, wild] = rng.choice([-1, 1]) * rng.uniform(6, 15)
        faults[draw, [wild, flipped]] = 1, 2
    return faults


@dataclass(frozen=True, slots=True)
class UnevenMeta:
    """Cohorts that each lack some variants, pooled into one file that gives no N."""

    architecture: Architecture
    cohorts: tuple[tuple[float, float], ...] = ((0.4, 0.05), (0.3, 0.2), (0.2, 0.3), (0.1, 0.4))
    """Each one's share of the people, and the share of variants that it lacks."""
    n: int = 200_000

    def __call__(self, region: Region, draws: int, rng: Generator) -> Draws:
        sample = Sample.of(region, EUROPEANS)
        effects = self.architecture.effects(sample.sd**2, draws, rng)
        expected = sample.expected_z(effects)
        information, score = np.zeros((2, *expected.shape))
        for share, lacks in self.cohorts:
            has = rng.random(expected.shape) >= lacks
            information += has * share
            score += has * (share * expected + share**0.5 * sample.noise(draws, rng))
        information[information == 0] = np.nan
        se = 1 / (sample.sd * self.n**0.5)
        rows = long(
            sample.variants,
            effect=effects * se,
            true_beta=expected * se,
            eaf=sample.frequency,
            beta=score / information * se,
            se=se / np.sqrt(information),
        )
        return Draws.of_one_study(rows)


@dataclass(frozen=True, slots=True)
class Cohorts(UnevenMeta):
    """The same cohorts, each as a file of its own."""

    def __call__(self, region: Region, draws: int, rng: Generator) -> Draws:
        sample = Sample.of(region, EUROPEANS)
        unit = 1 / (sample.sd * self.n**0.5)
        effects = self.architecture.effects(sample.sd**2, draws, rng)
        true_beta = sample.expected_z(effects) * unit
        truth, files = long(sample.variants, effect=effects * unit, true_beta=true_beta), []
        for share, lacks in self.cohorts:
            se = unit / share**0.5
            beta = true_beta + sample.noise(draws, rng) * se
            rows = long(sample.variants, eaf=sample.frequency, beta=beta, se=se, n=self.n * share)
            files.append(rows.filter(rng.random(len(rows)) >= lacks))
        pooled = _pooled(files, "beta")
        return Draws(truth.join(pooled, on=["draw", "variant"], how="left"), tuple(files))


@dataclass(frozen=True, slots=True)
class TwoAncestries:
    """A European and an African study that share their causes, but not the sizes of them."""

    architecture: Architecture
    sizes: tuple[int, int] = (120_000, 80_000)
    correlation: float = 0.8
    """Of a cause's effects per allele in the two."""

    @property
    def n(self) -> int:
        return sum(self.sizes)

    def __call__(self, region: Region, draws: int, rng: Generator) -> Draws:
        samples = [Sample.of(region, people) for people in (EUROPEANS, AFRICANS)]
        variance = np.zeros(len(region.variants))
        for sample, n in zip(samples, self.sizes, strict=True):
            variance[sample.variants] += sample.sd**2 * n / self.n
        shared = self.architecture.effects(variance, draws, rng) / np.sqrt(variance * self.n)
        studies = []
        for sample, n in zip(samples, self.sizes, strict=True):
            own = (1 - self.correlation) ** 0.5 * rng.standard_normal(shared.shape)
            effects = (shared * (self.correlation**0.5 + own))[:, sample.variants]
            se = 1 / (sample.sd * n**0.5)
            expected = sample.expected_z(effects / se)
            beta = (expected + sample.noise(draws, rng)) * se
            columns = {"eaf": sample.frequency, "beta": beta, "se": se, "n": n}
            studies.append(
                long(sample.variants, effect=effects, true_beta=expected * se, **columns)
            )
        truth = _pooled(studies, "effect", "true_beta", "beta")
        return Draws(truth, tuple(s.drop("effect", "true_beta") for s in studies))


def _pooled(studies: Sequence[pl.DataFrame], *columns: str) -> pl.DataFrame:
    """By inverse variance."""
    weight = pl.col("se") ** -2
    means = (pl.col(columns) * weight).sum() / weight.sum()
    return pl.concat(studies).group_by("draw", "variant").agg(means, se=weight.sum() ** -0.5)
