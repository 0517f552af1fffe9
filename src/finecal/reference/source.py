"""A source of LD: asked for a region, it gives all its variants there and their LD."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from finecal.arrays import IntArray
from finecal.ld import LD, from_block
from finecal.regions import Region, RegionSet, chromosome_groups

# One row per ALT allele. Dosages count the effect allele; `alt` is its number in the record.
VARIANTS = pl.Schema(
    {
        "chrom": pl.String, "pos": pl.Int64, "id": pl.String,
        "effect_allele": pl.String, "other_allele": pl.String, "row": pl.Int64, "alt": pl.Int64,
    }
)  # fmt: skip


class Source(ABC):
    """Genotypes, a matrix or a store of matrices. No method changes what a source answers."""

    name: str
    files: Sequence[Path]
    samples: float
    """The people that its LD was measured in."""
    build: str | None = None
    teaches_prior: bool = True
    """False if it must not be asked about the windows away from the loci."""
    has_frequencies: bool = False

    @abstractmethod
    def variants(self, chroms: set[str] | None = None) -> Iterator[pl.DataFrame]:
        """Every variant, in batches. Those of other chromosomes than these may be skipped."""

    def prepared(self, regions: RegionSet) -> "Source":
        """A source that is ready to be asked about these regions, from several threads at once."""
        return self

    def informed(self, loci: Iterable[pl.DataFrame]) -> "Source":
        """A source that has taken what its list lacks, such as positions, from a GWAS's rows."""
        return self

    @abstractmethod
    def listed(self, region: Region) -> pl.DataFrame:
        """The variants of a prepared region, in order of position."""

    @abstractmethod
    def read(self, region: Region, positions: IntArray | None = None) -> tuple[pl.DataFrame, LD]:
        """Those variants, or only the ones at these positions, with `eaf`; and their LD."""


def nothing(samples: float) -> tuple[pl.DataFrame, LD]:
    """What a source gives for a region where it has no variants."""
    variants = VARIANTS.to_frame().with_columns(eaf=pl.lit(None, pl.Float64))
    return variants, from_block(np.empty((0, 0), np.float32), samples)


class VariantIndex:
    """Variants, looked up by position."""

    def __init__(self, variants: pl.DataFrame) -> None:
        self._none, self._length = variants.clear(), len(variants)
        self._index = {}
        placed = variants.drop_nulls("pos") if variants["pos"].has_nulls() else variants
        for chrom, rows in chromosome_groups(placed["chrom"]).items():
            own = placed[rows]
            own = own if own["pos"].is_sorted() else own.sort("pos", maintain_order=True)
            self._index[chrom] = own, own["pos"].to_numpy()

    def __len__(self) -> int:
        return self._length

    def within(self, region: Region, positions: IntArray | None = None) -> pl.DataFrame:
        if region.chrom not in self._index:
            return self._none
        variants, own = self._index[region.chrom]
        first, last = own.searchsorted([region.start, region.end + 1])
        variants = variants.slice(first, last - first)
        if positions is None:
            return variants
        return variants.filter(np.isin(own[first:last], positions))
