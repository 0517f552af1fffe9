"""The variants on which studies are compared, and two studies at those that they share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import combinations

import numpy as np
import polars as pl

from finecal.arrays import BoolArray, FloatArray, IntArray
from finecal.meta.pooling import Statistics

STRONG_Z = 3.0
"""Every variant that reaches this in some study is compared, and a sample of the rest."""
BLOCK = 1_000_000
"""Variants further apart than this are taken to be in no LD."""
# Several for each independent test in the genome, so that more would add little.
_SAMPLED = 300_000
_CHROMOSOME_STRIDE = 2**33


@dataclass(frozen=True, slots=True, eq=False)
class Pair:
    """Arrays are the two studies by their shared variants, in the genome's order."""

    place: IntArray
    """Base pairs along all chromosomes laid far apart, or −1 if unknown."""
    sampled: BoolArray
    """Whether it is in a sample that was drawn without looking at z."""
    z: FloatArray
    se: FloatArray
    heterozygosity: FloatArray
    n: FloatArray

    def take(self, variants: BoolArray | IntArray) -> "Pair":
        return Pair(*(getattr(self, field.name)[..., variants] for field in fields(self)))

    def contrast(self, ratio: float = 1) -> FloatArray:
        """Unit weights for the two z that cancel any effect, if the second study's is `ratio`
        times the first's.
        """
        first, second = ratio * self.se[0], self.se[1]
        return np.array([first, -second]) / np.hypot(first, second)


def in_sample(variants: pl.DataFrame, size: int | IntArray) -> BoolArray:
    """Which variants are drawn from a file of this size. The order of rows is of no account."""
    key = "pos" if variants["pos"].count() > len(variants) / 2 else "id"
    return variants[key].hash().to_numpy() / 2**64 * size < _SAMPLED


def worth_comparing(
    variants: pl.DataFrame, given: Statistics, sizes: Sequence[int]
) -> pl.DataFrame:
    """The variants to compare, with each study's numbers. `sizes` are the whole files' rows."""
    z = given.effect / given.se
    present = np.isfinite(z)
    sampled = np.logical_or.reduce(present & in_sample(variants, np.array(sizes)[:, None]))
    kept = np.flatnonzero((present.sum(axis=0) > 1) & (sampled | (abs(z) > STRONG_Z).any(axis=0)))
    eaf = given.eaf[:, kept]
    numbers = {
        "z": z[:, kept],
        "se": given.se[:, kept],
        "heterozygosity": 2 * eaf * (1 - eaf),
        "n": given.n_effective[:, kept],
    }
    return variants["chrom", "pos"][kept].with_columns(
        sampled=sampled[kept],
        **{f"{name}_{k}": row for name, rows in numbers.items() for k, row in enumerate(rows)},
    )


def pairs_in(compared: pl.DataFrame, order: Sequence[int]) -> Iterator[tuple[int, int, Pair]]:
    """Each two studies' numbers, and the pair itself, from the rows of `worth_comparing`."""
    chrom = pl.col("chrom").cast(pl.String).rank("dense").cast(pl.Int64)
    place = (chrom * _CHROMOSOME_STRIDE + pl.col("pos")).fill_null(-1)
    compared = compared.with_columns(place=place).sort("place", maintain_order=True)
    for both in combinations(order, 2):
        z, se, heterozygosity, n = (
            np.array([compared[f"{name}_{study}"].to_numpy() for study in both])
            for name in ("z", "se", "heterozygosity", "n")
        )
        places, sampled = (compared[name].to_numpy() for name in ("place", "sampled"))
        pair = Pair(places, sampled, z, se, heterozygosity, n)
        yield *both, pair.take(np.flatnonzero(np.isfinite(z).all(axis=0)))


def at_leads(pair: Pair, chooser: FloatArray, seen: FloatArray, threshold: float) -> FloatArray:
    """For each locus where `chooser` passes the threshold, `seen` in the direction of `chooser`.

    If `seen` is standard normal and independent of `chooser`, these are independent, and vary
    no more than it does. Each is a median over the lead's proxies, so no one row decides it.
    """
    strong = np.flatnonzero(abs(chooser) > threshold)
    if not len(strong):
        return np.empty(0)
    size, place = abs(chooser[strong]), pair.place[strong]
    # A proxy with r² of a half has this share of its lead's z.
    proxy = pl.col("size") >= 0.5**0.5 * pl.col("size").max()
    leads = (
        pl.DataFrame(
            {"size": size, "place": place, "seen": seen[strong] * np.sign(chooser[strong])}
        )
        .group_by(block=pl.col("place") // BLOCK, maintain_order=True)
        .agg(pl.col("size").max(), pl.col("seen").filter(proxy).median())
    )
    block, size = leads["block"].to_numpy(), leads["size"].to_numpy()
    adjacent, rising = np.diff(block) == 1, np.diff(size) > 0
    shoulder = np.append(adjacent & rising, False) | np.append(False, adjacent & ~rising)
    # In a table of top hits, `seen` was chosen for being large. It counts only as the weaker one.
    seen = leads["seen"].to_numpy()
    return seen[~shoulder & (abs(seen) <= size)]
