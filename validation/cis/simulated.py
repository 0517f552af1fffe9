"""Simulated genes on coalescent genotypes. Nothing about them has the form of finecal's prior."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from validation.cis.study import Study
from validation.worlds.genotypes import LENGTH, PEOPLE, Split, minor

PEOPLE_IN_STUDY, FACTORS, WINDOW, RAREST = 300, 30, 500_000, 0.02
_STUDY = range(PEOPLE_IN_STUDY)
_NEAR, _TYPICAL_SHARE = 15_000, 0.06


@dataclass(frozen=True, eq=False)
class Genome:
    """A split's regions, end to end on one chromosome."""

    variants: pl.DataFrame
    study: np.ndarray
    panel: np.ndarray
    """The genotypes of 500 other people."""

    @classmethod
    def of(cls, split: Split) -> "Genome":
        variants, study, panel = [], [], []
        for number in range(split.regions):
            region = split.region(number)
            genotypes = region.genotypes(_STUDY)
            pos = pl.col("offset") + number * LENGTH + 1
            own = region.variants.select(chrom=pl.lit("1"), pos=pos, ref="ancestral", alt="derived")
            kept = minor(genotypes.mean(axis=1) / 2) >= RAREST
            variants.append(own.filter(kept))
            study.append(genotypes[kept])
            panel.append(region.genotypes(PEOPLE["european panel"])[kept])
        return cls(pl.concat(variants), np.vstack(study), np.vstack(panel))


def simulate(
    genome: Genome, genes: int, share: float, rng: np.random.Generator
) -> tuple[Study, pl.DataFrame]:
    """A study in which this share of genes have causes, and each cause's `trait` and `id`.

    Such a gene has one cause, and then another with probability 0.4, and so on. A cause's chance
    falls with distance from the gene's start as a power. The share of variance that the first
    explains is log-normal about 6%, and each later one's median is half of the last's. Hidden
    factors, which are the covariates, add as much variance as all else.
    """
    positions = genome.variants["pos"].to_numpy()
    starts = np.sort(rng.integers(WINDOW, positions[-1] - WINDOW, genes))
    names = [f"gene{number}" for number in range(genes)]
    factors = rng.standard_normal((FACTORS, PEOPLE_IN_STUDY))
    expression, causes = rng.standard_normal((genes, PEOPLE_IN_STUDY)), []
    for gene in np.flatnonzero(rng.random(genes) < share):
        distance = np.abs(positions - starts[gene])
        chances = (distance <= WINDOW) * (1 + distance / _NEAR) ** -1.5
        chosen = rng.choice(len(positions), rng.geometric(0.6), False, chances / chances.sum())
        shares = rng.lognormal(np.log(_TYPICAL_SHARE / 2 ** np.arange(len(chosen))), 1.0)
        shares *= min(0.8 / shares.sum(), 1)
        effects = rng.choice([-1, 1], len(chosen)) * shares**0.5 / genome.study[chosen].std(axis=1)
        expression[gene] = expression[gene] * (1 - shares.sum()) ** 0.5
        expression[gene] += effects @ genome.study[chosen]
        causes += [(names[gene], variant) for variant in chosen.tolist()]
    expression += rng.standard_normal((genes, FACTORS)) @ factors / FACTORS**0.5
    table = pl.DataFrame({"trait": names, "chrom": "1", "start": starts})
    people = [f"person{number}" for number in _STUDY]
    study = Study(people, genome.variants, genome.study, table, expression, factors, WINDOW)
    truth = pl.DataFrame(causes, {"trait": pl.String, "variant": pl.Int64}, orient="row")
    return study, truth.select("trait", id=study.ids[truth["variant"]])
