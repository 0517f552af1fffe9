"""Replicates of one locus in any number of studies, at summary or at individual level."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np

from finecal import defaults
from finecal.arguments import checked
from finecal.arrays import FloatArray, IntArray
from finecal.errors import Notes, require, require_index
from finecal.ld import LD
from finecal.parallel import in_order, one_blas_thread
from finecal.reference.haplotypes import Haplotypes
from finecal.simulate.design import Array, Cause, Study, draw_causes, require_one_kind
from finecal.simulate.draws import Draws
from finecal.simulate.individuals import analyse_people, sample_people
from finecal.simulate.population import STEPS, Population
from finecal.simulate.summary import expected_estimates, sampling_noise

Output = TypeVar("Output")
MOST_VARIANTS, MOST_REPLICATES = 50_000, 10**6
_ARRAY_MAF = 0.05
_PER_BLOCK = {False: 100, True: 4}  # replicates, at summary and at individual level


@checked
class Design:
    """Simulated studies of one region. Making one does the work that all its replicates share.

    Parameters
    ----------
    haplotypes
        The region, from `read_haplotypes`. People are drawn as mosaics of these.
    studies
        A cohort, or several to meta-analyse.
    array
        How the cohorts are genotyped. By default they are sequenced.
    seed
        For the array's sites, and for the people who stand for each population.
    like
        An earlier design, whose work on the same populations is reused.

    Examples
    --------
    >>> haplotypes = fc.read_haplotypes("example/panel.vcf.gz", region="20:2000000-2100000")
    >>> cohort = fc.Study(cases=2000, controls=2000)
    >>> len(fc.Design(haplotypes, [cohort, cohort]).panels)
    2
    """

    def __init__(
        self,
        haplotypes: Haplotypes,
        studies: Study | Sequence[Study],
        *,
        array: Array | None = None,
        seed: int = defaults.SEED,
        like: "Design | None" = None,
    ) -> None:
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

    @checked
    def simulate(
        self,
        cause: Cause,
        *,
        replicates: int = 1,
        individuals: bool = False,
        seed: int = defaults.SEED,
        threads: int | None = None,
    ) -> Draws:
        """Simulate summary statistics for every study.

        Parameters
        ----------
        cause
            The causal variants, which each replicate draws anew.
        replicates
            Repeats of the whole design.
        individuals
            Whether to simulate people and regress on them. It is far slower than drawing the
            statistics directly.
        seed
            The same seed gives the same draws.
        threads
            By default, the cores that this job was given. The results do not depend on it.

        Returns
        -------
        Draws
            Every study's estimates in every replicate, and the truth.

        Examples
        --------
        >>> haplotypes = fc.read_haplotypes("example/panel.vcf.gz", region="20:2000000-2100000")
        >>> design = fc.Design(haplotypes, fc.Study(n=10_000))
        >>> design.simulate(fc.Cause(beta=0.1, count=2), replicates=5).causal.shape
        (5, 2)
        """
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

    @checked
    def people(
        self, cause: Cause, *, study: int = 0, seed: int = defaults.SEED
    ) -> tuple[FloatArray, FloatArray]:
        """Simulate one study's people.

        Parameters
        ----------
        cause
            The causal variants.
        study
            Which of the design's studies, counting from 0.
        seed
            The same seed gives the same people.

        Returns
        -------
        dosages, trait : numpy.ndarray
            People × variants, from 0 to 2, and each person's trait, which is 1 for a case.

        Examples
        --------
        >>> haplotypes = fc.read_haplotypes("example/panel.vcf.gz", region="20:2000000-2100000")
        >>> design = fc.Design(haplotypes, fc.Study(cases=100, controls=300))
        >>> dosages, trait = design.people(fc.Cause(odds_ratio=1.5))
        >>> len(dosages), int(trait.sum())
        (400, 100)
        """
        require_index("study", study, len(self.studies))
        require_one_kind(self.studies, cause)
        rng = np.random.default_rng(seed)
        causal, effects = draw_causes(cause, self.populations[0], 1, rng)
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
        require_one_kind(self.studies, cause)
        rng = np.random.default_rng(seed)
        causal, effects = draw_causes(cause, self.populations[0], replicates, rng)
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
