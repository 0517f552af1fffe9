"""Why the lead variant is causal less often here than van de Bunt et al. found.

Their strongest design is run on more haplotypes, and on haplotypes that are copied with errors.
"""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

import finecal as fc
from validation.data import REGIONS, region
from validation.pages import mean_and_error, table
from validation.van_de_bunt import PUBLISHED, cause_at, studies
from validation.worlds.genotypes import SPLITS, Split, minor

FREQUENCY, ODDS_RATIO, REPLICATES = 0.5, 1.5, 100
SIMULATED_PEOPLE, COPIES = (99, 503, 6500), 20
# The real regions have no rarer variants, and none could compete with a cause this common.
RAREST = 0.05


def _of_people(haplotypes: fc.Haplotypes, people: np.ndarray) -> fc.Haplotypes:
    """These people, who may be listed more than once, as one population."""
    alleles = haplotypes.alleles[(2 * people[:, None] + np.arange(2)).ravel()]
    samples = [str(number) for number in range(len(people))]
    phased = haplotypes.phased[people]
    return replace(haplotypes, alleles=alleles, samples=samples, phased=phased, panel=None)


def miscopied(haplotypes: fc.Haplotypes, rng: np.random.Generator) -> fc.Haplotypes:
    """Many copies of each haplotype, with the copying errors of Li and Stephens (2003)."""
    founders = len(haplotypes.alleles)
    theta = 1 / (1 / np.arange(1, founders)).sum()
    copies = _of_people(haplotypes, np.tile(np.arange(founders // 2), COPIES))
    errors = rng.random(copies.alleles.shape, dtype=np.float32) < theta / (founders + theta) / 2
    # Mosaics of more founders recombine less. A longer map keeps their rate as it was.
    return replace(copies, alleles=copies.alleles ^ errors, morgans=copies.morgans * COPIES)


def _real(name: str, seed: int) -> Iterator[tuple[str, fc.Haplotypes]]:
    everyone = region(name)
    ceu, eur = (_of_people(everyone, everyone.members(group)) for group in ("CEU", "EUR"))
    yield f"1000 Genomes, {len(ceu.alleles):,} (CEU)", ceu
    yield f"1000 Genomes, {len(eur.alleles):,} (EUR)", eur
    with_errors = miscopied(ceu, np.random.default_rng(seed))
    yield f"1000 Genomes, {len(ceu.alleles):,} (CEU), copied with errors", with_errors


def _simulated(split: Split, number: int) -> Iterator[tuple[str, fc.Haplotypes]]:
    simulated, people = split.region(number), max(SIMULATED_PEOPLE)
    alleles = simulated.haplotypes(range(people))
    common = np.flatnonzero(minor(alleles.mean(axis=1)) >= RAREST)
    variants = simulated.variants[common].select(
        chrom=pl.lit("1"),
        pos=pl.col("offset") + 1,
        id=pl.col("variant").cast(pl.String),
        effect_allele="derived",
        other_allele="ancestral",
    )
    everyone = fc.Haplotypes(
        name=f"msprime {simulated.seed}",
        variants=variants,
        alleles=np.ascontiguousarray(alleles[common].T),
        samples=[],
        phased=np.ones(people, dtype=bool),
        morgans=split.morgans(number)[common],
        panel=None,
    )
    for count in SIMULATED_PEOPLE:
        yield f"msprime, {2 * count:,}", _of_people(everyone, np.arange(count))


def with_perfect_proxy(haplotypes: fc.Haplotypes) -> float:
    """The share of the variants that can be the cause whose alleles another variant repeats."""
    alleles = haplotypes.alleles[:, minor(haplotypes.alleles.mean(axis=0)) >= 0.9 * FREQUENCY]
    patterns = pl.Series([row.tobytes() for row in np.packbits(alleles ^ alleles[0], axis=0).T])
    return patterns.is_duplicated().mean()


def _trial(haplotypes: fc.Haplotypes, seed: int) -> dict[str, float]:
    design = fc.Design(haplotypes, studies(european=None))
    trials = fc.try_strategies(
        design, cause_at(FREQUENCY, ODDS_RATIO), replicates=REPLICATES, seed=seed,
        strategies=["lead", "standard"], **PUBLISHED,
    )  # fmt: skip
    return {
        "causes with a perfect proxy": with_perfect_proxy(haplotypes),
        "lead is causal": trials.filter(strategy="lead")["holds"].mean(),
        "sets under ten variants": (trials.filter(strategy="standard")["size"] < 10).mean(),
    }


def run(options: Namespace) -> Iterator[tuple[str, str]]:
    names = ["TYK2"] if options.quick else REGIONS
    split = SPLITS["quick" if options.quick else "report"]
    sources = [_real(name, seed) for seed, name in enumerate(names)]
    sources += [_simulated(split, number) for number in range(split.regions)]
    regions = defaultdict(list)
    for seed, source in enumerate(sources):
        for label, haplotypes in source:
            regions[label].append(_trial(haplotypes, seed))
    rows = (
        {"haplotypes": label} | {s.name: mean_and_error(100 * s, 1) for s in pl.DataFrame(own)}
        for label, own in regions.items()
    )
    yield "founders", table(rows)
