"""Replicates of one locus in any number of studies, at summary or at individual level."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
import polars as pl

from finecal import defaults
from finecal.arrays import FloatArray, IntArray
from finecal.errors import Notes, require
from finecal.ld import LD
from finecal.meta.pooling import inverse_variance
from finecal.normal import neglog10p_of
from finecal.parallel import in_order, one_blas_thread
from finecal.reference.haplotypes import Haplotypes
from finecal.simulate.design import Array, Cause, Study
from finecal.simulate.individuals import analyse_people, sample_people
from finecal.simulate.population import STEPS, Population
from finecal.simulate.summary import expected_estimates, sampling_noise

Output = TypeVar("Output")
MOST_VARIANTS, MOST_REPLICATES = 50_000, 10**6
_ARRAY_MAF = 0.05
_PER_BLOCK = {False: 100, True: 4}  # replicates, at summary and at individual level


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Draws:
    """A design's replicates. `beta` and `se` are studies × replicates × variants, or NaN."""

    design: "Design"
    causal: IntArray
    effects: FloatArray
    beta: FloatArray
    se: FloatArray

    def __repr__(self) -> str:
        return "Draws({} studies × {:,} replicates × {:,} variants)".format(*self.beta.shape)

    def weights(self) -> FloatArray:
        return np.nan_to_num(1 / (self.se * self.se), copy=False)

    def pooled(self) -> tuple[FloatArray, FloatArray]:
        """The meta-analysis's z and se, replicates × variants."""
        beta, se = inverse_variance(np.nan_to_num(self.beta), self.weights())
        return beta / se, se

    def sumstats(self, replicate: int = 0, study: int = 0) -> pl.DataFrame:
        """One study's canonical table."""
        beta, se = (values[study, replicate].astype(np.float64) for values in (self.beta, self.se))
        cohort, population = self.design.studies[study], self.design.populations[study]
        table = self.design.haplotypes.variants.with_columns(
            eaf=population.observed.mean(axis=0) / STEPS, beta=beta, se=se, z=beta / se,
            neglog10p=neglog10p_of(beta / se), n=pl.lit(float(cohort.people)), info=population.info,
        )  # fmt: skip
        if not cohort.n:
            table = table.with_columns(n_effective=pl.lit(cohort.effective_n))
        return table.filter(np.isfinite(beta))


class Design:
    """Studies of one region. Building it does the work that all replicates share."""

    def __init__(
        self,
        haplotypes: Haplotypes,
        studies: Study | Sequence[Study],
        *,
        array: Array | None = None,
        seed: int = defaults.SEED,
        like: "Design | None" = None,
    ) -> None:
        """`array` is None for sequencing. A design `like` another reuses its populations."""
        self.haplotypes, self.array = haplotypes, array
        self.studies = [studies] if isinstance(studies, Study) else list(studies)
        require(self.studies, "A design needs at least one study.")
        require(
            len({bool(study.n) for study in self.studies}) == 1,
            "All studies must be of one kind of trait.",
        )
        require(
            len(haplotypes.variants) <= MOST_VARIANTS,
            f"{haplotypes.name}: it has {len(haplotypes.variants):,} variants, and the limit for a "
            f"simulated locus is {MOST_VARIANTS:,}. Choose a shorter `region`.",
        )
        typed = None if array is None else _array_sites(haplotypes, array, seed)
        self._known: dict[tuple[object, ...], Population] = like._known if like else {}
        notes, self.populations = Notes(), []
        for study in self.studies:
            key = (haplotypes, study.population, None if typed is None else typed.tobytes(), seed)
            if key not in self._known:
                self._known[key] = Population(haplotypes, study.population, notes, typed, seed)
            self.populations.append(self._known[key])

    @cached_property
    def panels(self) -> list[LD]:
        """For each study, LD as an analyst would have it: from some of its population."""
        lds = {
            p: LD.from_genotypes(p.pool[1][: defaults.PANEL_SAMPLES].T)
            for p in set(self.populations)
        }
        return [lds[population] for population in self.populations]

    def simulate(
        self,
        cause: Cause,
        *,
        replicates: int = 1,
        individuals: bool = False,
        seed: int = defaults.SEED,
        threads: int | None = None,
    ) -> Draws:
        """Summary statistics for every study, drawn directly or computed from `individuals`."""
        require(
            replicates * len(self.studies) * len(self.haplotypes.variants) <= 10**9,
            "That is over 1,000,000,000 estimates to hold at once. Simulate fewer replicates.",
        )
        blocks = list(
            self.map(lambda draws, _: draws, cause, replicates, individuals, seed, threads)
        )
        causal, effects = (
            np.concatenate([getattr(b, name) for b in blocks]) for name in ("causal", "effects")
        )
        beta, se = (
            np.concatenate([getattr(b, name) for b in blocks], axis=1) for name in ("beta", "se")
        )
        return Draws(self, causal, effects, beta, se)

    def people(
        self, cause: Cause, *, study: int = 0, seed: int = defaults.SEED
    ) -> tuple[FloatArray, FloatArray]:
        """One study's dosages, people × variants, and its trait."""
        rng = np.random.default_rng(seed)
        causal, effects = cause.draw(self.populations[0], 1, rng)
        genotypes, trait = sample_people(
            self.populations[study],
            self.studies[study],
            causal[0],
            effects[0],
            cause.prevalence,
            rng,
        )
        return genotypes / np.float32(STEPS), trait

    def map(
        self,
        function: Callable[[Draws, np.random.Generator], Output],
        cause: Cause,
        replicates: int,
        individuals: bool,
        seed: int,
        threads: int | None,
    ) -> Iterator[Output]:
        """Apply a function to the replicates a block at a time, so that few are in memory."""
        require(
            1 <= replicates <= MOST_REPLICATES, f"Simulate 1 to {MOST_REPLICATES:,} replicates."
        )
        require(
            bool(self.studies[0].n) == (cause.odds_ratio is None),
            "An odds ratio goes with cases and controls, and a beta with n.",
        )
        rng = np.random.default_rng(seed)
        causal, effects = cause.draw(self.populations[0], replicates, rng)
        starts = range(0, replicates, _PER_BLOCK[individuals])

        def block(task: tuple[int, np.random.Generator]) -> Output:
            rows, rng = slice(task[0], task[0] + starts.step), task[1]
            return function(
                self._draw(causal[rows], effects[rows], cause.prevalence, individuals, rng), rng
            )

        with one_blas_thread():
            for population in self.populations:
                population.prepare()
            yield from in_order(block, zip(starts, rng.spawn(len(starts)), strict=True), threads)

    def _draw(
        self,
        causal: IntArray,
        effects: FloatArray,
        prevalence: float,
        individuals: bool,
        rng: np.random.Generator,
    ) -> Draws:
        beta, se = np.empty(
            (2, len(self.studies), len(causal), len(self.haplotypes.variants)), np.float32
        )
        expected: dict[Study, tuple[FloatArray, FloatArray]] = {}
        for k, (study, population) in enumerate(zip(self.studies, self.populations, strict=True)):
            if individuals:
                for r in range(len(causal)):
                    people = sample_people(
                        population, study, causal[r], effects[r], prevalence, rng
                    )
                    beta[k, r], se[k, r] = analyse_people(study, *people)
            else:
                if study not in expected:
                    expected[study] = expected_estimates(
                        population, study, causal, effects, prevalence
                    )
                mean, se[k] = expected[study]
                beta[k] = mean + se[k] * sampling_noise(population, len(causal), rng)
            absent = np.broadcast_to(~population.analysed, beta[k].shape)
            if self.array and self.array.failure:
                absent = absent | (rng.random(absent.shape, dtype=np.float32) < self.array.failure)
            beta[k][absent] = se[k][absent] = np.nan
        return Draws(self, causal, effects, beta, se)


def _array_sites(haplotypes: Haplotypes, array: Array, seed: int) -> IntArray:
    positions = haplotypes.variants["pos"].to_numpy()
    if array.sites is not None:
        typed = np.flatnonzero(np.isin(positions, array.sites))
    else:
        common = np.flatnonzero(np.abs(haplotypes.alleles.mean(axis=0) - 0.5) <= 0.5 - _ARRAY_MAF)
        count = round(array.density * np.ptp(positions) / 1e6)
        typed = np.sort(np.random.default_rng(seed).permutation(common)[:count])
    require(
        len(typed) >= 2,
        f"The array has {len(typed)} of the variants of {haplotypes.name}, which lie from "
        f"{positions[0]:,} to {positions[-1]:,}. Imputation needs at least two.",
    )
    return typed
