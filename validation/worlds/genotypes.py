"""Coalescent genotypes for regions of 1 Mb, with the recombination of real ones."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import msprime
import numpy as np
import polars as pl

from validation.data import HAPLOTYPES
from validation.worlds.cache import cached, root

LENGTH = 1_000_000
RAREST = 0.005
MUTATION_RATE = 2.35e-8  # the one that the demography was fitted with
# Nobody is in two groups.
PEOPLE = {
    "european study": range(5000),
    "european panel": range(5000, 5500),
    "imputation reference": range(5500, 6500),
    "african study": range(6500, 11_500),
    "african panel": range(11_500, 12_000),
}
_EUROPEANS, _EVERYONE = 6500, 12_000


@dataclass(frozen=True, slots=True, eq=False)
class Region:
    """The variants that reach `RAREST` in either study. Genotypes count the derived allele."""

    seed: int
    variants: pl.DataFrame
    """`variant` (its row number), `offset` in base pairs, `derived` and `ancestral`."""
    packed: np.ndarray

    def haplotypes(self, people: range) -> np.ndarray:
        """Variants by haplotypes, two to a person."""
        first, skipped = divmod(2 * people.start, 8)
        bits = np.unpackbits(self.packed[:, first : -(-people.stop // 4)], axis=1)
        return bits[:, skipped : skipped + 2 * len(people)]

    def genotypes(self, people: range) -> np.ndarray:
        """Variants by people."""
        haplotypes = self.haplotypes(people)
        return haplotypes[:, ::2] + haplotypes[:, 1::2]


@dataclass(frozen=True, slots=True)
class Split:
    """Regions and seeds of its own, so that a method is not judged where it was developed."""

    name: str
    seed: int
    maps: tuple[int, ...]
    """Which megabases of the genetic map it draws on."""
    regions: int
    genome: int
    """The most blocks in one file."""
    scale: float
    """Multiplies each world's number of blocks."""

    def region(self, number: int) -> Region:
        """The region that fills the block with this number."""
        number %= self.regions
        seed, stretch = self.seed + number, self.maps[number % len(self.maps)]
        folder = root() / "genotypes" / f"{stretch}-{seed}"
        cached(folder, lambda draft: _simulate(stretch, seed, draft))
        packed = np.load(folder / "haplotypes.npy", mmap_mode="r")
        return Region(seed, pl.read_parquet(folder / "variants.parquet"), packed)

    def morgans(self, number: int) -> np.ndarray:
        """Where that region's variants lie on the genetic map."""
        rates = _recombination_maps()[self.maps[number % self.regions % len(self.maps)]]
        return rates.get_cumulative_mass(self.region(number).variants["offset"].to_numpy())


_DEVELOP_MAPS = tuple(range(0, 21, 3))
_REPORT_MAPS = tuple(stretch for stretch in range(21) if stretch % 3)
SPLITS = {
    split.name: split
    for split in (
        Split("develop", 1000, _DEVELOP_MAPS, regions=14, genome=400, scale=0.29),
        Split("report", 2000, _REPORT_MAPS, regions=28, genome=400, scale=1.25),
        Split("quick", 3000, _DEVELOP_MAPS, regions=3, genome=100, scale=0.05),
    )
}


def minor(frequency: np.ndarray) -> np.ndarray:
    return np.minimum(frequency, 1 - frequency)


def _out_of_africa() -> msprime.Demography:
    """Gutenkunst et al. (2009), table 1, with generations of 25 years."""
    model = msprime.Demography()
    for name, size, growth in (("YRI", 12_300, 0), ("CEU", 29_725, 0.004), ("CHB", 54_090, 0.0055)):
        model.add_population(name=name, initial_size=size, growth_rate=growth)
    for name, size in (("OOA", 2100), ("AMH", 12_300), ("ANC", 7300)):
        model.add_population(name=name, initial_size=size)
    for *pair, rate in (("YRI", "CEU", 3e-5), ("YRI", "CHB", 1.9e-5), ("CEU", "CHB", 9.6e-5)):
        model.set_symmetric_migration_rate(pair, rate)
    model.add_population_split(848, derived=["CEU", "CHB"], ancestral="OOA")
    model.add_symmetric_migration_rate_change(848, ["YRI", "OOA"], 25e-5)
    model.add_population_split(5600, derived=["YRI", "OOA"], ancestral="AMH")
    model.add_population_split(8800, derived=["AMH"], ancestral="ANC")
    return model


@cache
def _recombination_maps() -> list[msprime.RateMap]:
    """Each whole megabase that the HapMap map covers."""
    markers = pl.read_csv(HAPLOTYPES / "genetic_map.tsv.gz", separator="\t")
    gap = (pl.col("pos").diff().abs() > LENGTH / 3).fill_null(True)
    maps = []
    for stretch in markers.with_columns(stretch=gap.cum_sum()).partition_by("stretch"):
        position, morgans = stretch["pos"].to_numpy(), stretch["cM"].to_numpy() / 100
        for start in range(position[0], position[-1] - LENGTH, LENGTH):
            edges = np.unique(np.clip(position, start, start + LENGTH))
            rates = np.diff(np.interp(edges, position, morgans)) / np.diff(edges)
            maps.append(msprime.RateMap(position=edges - start, rate=rates))
    return maps


def _simulate(stretch: int, seed: int, folder: Path) -> None:
    trees = msprime.sim_ancestry(
        {"CEU": _EUROPEANS, "YRI": _EVERYONE - _EUROPEANS},
        demography=_out_of_africa(),
        recombination_rate=_recombination_maps()[stretch],
        random_seed=seed,
    )
    trees = msprime.sim_mutations(
        trees, rate=MUTATION_RATE, model=msprime.BinaryMutationModel(), random_seed=seed
    )
    studies = [PEOPLE["european study"], PEOPLE["african study"]]
    offsets, rows = [], []
    for site in trees.variants(copy=False):
        alleles = site.genotypes
        shares = [np.count_nonzero(alleles[2 * s.start : 2 * s.stop]) / 2 / len(s) for s in studies]
        if any(RAREST <= share <= 1 - RAREST for share in shares):
            offsets.append(int(site.site.position))
            rows.append(np.packbits(alleles.astype(bool)))
    # Two changes in three are transitions, as in people, so one SNP in six is A/T or C/G.
    rng, bases = np.random.default_rng(seed), np.array(list("ACGT"))
    ancestral = rng.integers(4, size=len(rows))
    derived = (ancestral + rng.choice([1, 2, 3], len(rows), p=[1 / 6, 2 / 3, 1 / 6])) % 4
    variants = {"offset": offsets, "derived": bases[derived], "ancestral": bases[ancestral]}
    pl.DataFrame(variants).with_row_index("variant").write_parquet(folder / "variants.parquet")
    np.save(folder / "haplotypes.npy", np.array(rows))
