"""What every format of genotypes provides, and the part shared by those that list variants."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from copy import copy
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from finecal.arrays import BoolArray, FloatArray, IntArray
from finecal.errors import require
from finecal.ld.calls import Genotyped, Packed
from finecal.ld.dosages import MOST_DOSAGES
from finecal.reference.source import VARIANTS, VariantIndex
from finecal.regions import Region, RegionSet, Species

MOST_CALLS = 10 * MOST_DOSAGES
"""In one locus. Hard calls take two bits each, and are held twice while they are counted."""
_GENOTYPES_AT_ONCE = 2**20


class GenotypeFile(ABC):
    """One file of genotypes. Once prepared, it may be read from several threads at once."""

    name: str
    path: Path
    samples: list[str]
    build: str | None = None

    @abstractmethod
    def variants(self, regions: RegionSet | None = None) -> Iterator[pl.DataFrame]:
        """The variants, without genotypes, in these regions or everywhere."""

    def prepared(self, regions: RegionSet, samples: IntArray) -> Self:
        """A copy that is ready to read these samples in these regions."""
        ready = copy(self)
        ready._prepare(regions, samples)
        return ready

    @abstractmethod
    def _prepare(self, regions: RegionSet, samples: IntArray) -> None: ...

    @abstractmethod
    def listed(self, region: Region) -> pl.DataFrame:
        """The variants of a prepared region, in order of position."""

    @abstractmethod
    def read(self, region: Region, positions: IntArray | None) -> tuple[pl.DataFrame, Genotyped]:
        """Those variants, or the ones at these positions, and their genotypes."""

    def haplotypes(self, region: Region) -> tuple[IntArray, BoolArray] | None:
        """Alleles, variants × samples × 2, and which samples are phased; None if none can be."""
        return None


class ListedFile(GenotypeFile):
    """A file whose list of variants is read once, keeping the regions that are needed."""

    def _prepare(self, regions: RegionSet, samples: IntArray) -> None:
        self._samples = samples
        self._index = VariantIndex(pl.concat([VARIANTS.to_frame(), *self.variants(regions)]))

    def listed(self, region: Region) -> pl.DataFrame:
        return self._index.within(region)

    def read(self, region: Region, positions: IntArray | None) -> tuple[pl.DataFrame, Genotyped]:
        variants = self._index.within(region, positions)
        require_fits(self.name, len(variants), len(self._samples), MOST_CALLS)
        if not len(variants):
            return variants, np.empty((0, len(self._samples)), dtype=np.float32)
        return variants, self._genotypes(variants["row"].to_numpy(), variants["alt"].to_numpy())

    @abstractmethod
    def _genotypes(self, rows: IntArray, alts: IntArray) -> Genotyped: ...


class DosageFile(ListedFile):
    """A listed file that may hold fractions of an allele, and gives them as floats."""

    def _genotypes(self, rows: IntArray, alts: IntArray) -> Genotyped:
        """Packed a few variants at a time, unless a fraction turns up."""
        people, parts = len(self._samples), []
        for start in range(0, len(rows), step := _GENOTYPES_AT_ONCE // people + 1):
            some = slice(start, start + step)
            if (packed := Packed.of(self._dosages(rows[some], alts[some]))) is None:
                require_fits(self.name, len(rows), people)
                return self._dosages(rows, alts)
            parts.append(packed.codes)
        return Packed(np.concatenate(parts), people)

    @abstractmethod
    def _dosages(self, rows: IntArray, alts: IntArray) -> FloatArray: ...


def variants_of(rows: list[tuple[object, ...]], species: Species) -> pl.DataFrame:
    frame = pl.DataFrame(rows, VARIANTS, orient="row")
    return frame.with_columns(chrom=species.chromosomes(frame["chrom"]))


def require_fits(name: str, variants: int, samples: int, most: int = MOST_DOSAGES) -> None:
    require(
        variants * samples <= most,
        f"{name}: {variants:,} variants in {samples:,} samples is over the limit of "
        f"{most:,} genotypes for one locus. Use fewer samples with `keep`.",
    )
