"""What every panel format provides, and the part shared by those that list their variants."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from finecal.arrays import BoolArray, FloatArray, IntArray
from finecal.errors import require
from finecal.regions import RegionSet

# One row per ALT allele. Dosages count the effect allele; `alt` is its number in the record.
VARIANTS = pl.Schema(
    {
        "chrom": pl.String, "pos": pl.Int64, "id": pl.String,
        "effect_allele": pl.String, "other_allele": pl.String, "row": pl.Int64, "alt": pl.Int64,
    }
)  # fmt: skip
# A locus's dosages take four bytes each, and are held twice while they are aligned.
MOST_GENOTYPES = 10**9


class Source(ABC):
    """One file of genotypes. `read` may be called from several threads at once."""

    name: str
    files: list[Path]
    samples: list[str]
    build: str | None = None

    @abstractmethod
    def variants(self, regions: RegionSet | None = None) -> Iterator[pl.DataFrame]:
        """The variants, without genotypes, in these regions or everywhere."""

    @abstractmethod
    def prepare(self, regions: RegionSet, samples: IntArray) -> None:
        """Do, once, whatever reading these samples in these regions needs."""

    @abstractmethod
    def read(self, chrom: str, positions: IntArray) -> tuple[pl.DataFrame, FloatArray]:
        """The variants at these sorted positions, and their float32 dosages, NaN if missing."""

    @abstractmethod
    def count(self, chrom: str, start: int, end: int) -> int:
        """How many variants lie between these positions."""

    def haplotypes(self, chrom: str, positions: IntArray) -> tuple[IntArray, BoolArray] | None:
        """Alleles, variants × samples × 2, and which samples are phased; None if none can be."""
        return None


class ListedSource(Source):
    """A source whose list of variants is read once, keeping the regions that are needed."""

    def prepare(self, regions: RegionSet, samples: IntArray) -> None:
        self._samples = samples
        self._set_index(pl.concat([VARIANTS.to_frame(), *self.variants(regions)]))

    def read(self, chrom: str, positions: IntArray) -> tuple[pl.DataFrame, FloatArray]:
        variants = self._at(chrom, positions)
        require_fits(self.name, len(variants), len(self._samples))
        if not len(variants):
            return variants, np.empty((0, len(self._samples)), dtype=np.float32)
        return variants, self._dosages(variants["row"].to_numpy(), variants["alt"].to_numpy())

    def count(self, chrom: str, start: int, end: int) -> int:
        return len(self._between(chrom, start, end))

    @abstractmethod
    def _dosages(self, rows: IntArray, alts: IntArray) -> FloatArray: ...

    def _set_index(self, variants: pl.DataFrame) -> None:
        parts = variants.partition_by("chrom", as_dict=True)
        ordered = {
            c: p if p["pos"].is_sorted() else p.sort("pos", maintain_order=True)
            for (c,), p in parts.items()
        }
        self._index = {chrom: (part, part["pos"].to_numpy()) for chrom, part in ordered.items()}

    def _between(self, chrom: str, start: int, end: int) -> pl.DataFrame:
        if chrom not in self._index:
            return VARIANTS.to_frame()
        variants, positions = self._index[chrom]
        first, last = positions.searchsorted([start, end + 1])
        return variants.slice(first, last - first)

    def _at(self, chrom: str, positions: IntArray) -> pl.DataFrame:
        variants = self._between(chrom, positions[0], positions[-1])
        own = variants["pos"].to_numpy()
        wanted = positions[positions.searchsorted(own)] == own
        return variants if wanted.all() else variants.filter(wanted)


def require_fits(name: str, variants: int, samples: int) -> None:
    require(
        variants * samples <= MOST_GENOTYPES,
        f"{name}: {variants:,} variants in {samples:,} samples is over the limit of "
        f"{MOST_GENOTYPES:,} genotypes for one locus. Use fewer samples with `keep`.",
    )


def trimmed(ref: str, alt: str) -> tuple[str, str]:
    """Drop the padding that a multi-allelic record adds to the ends of its alleles."""
    while min(len(ref), len(alt)) > 1 and ref[-1] == alt[-1]:
        ref, alt = ref[:-1], alt[:-1]
    return ref, alt
