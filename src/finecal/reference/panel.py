"""A source of LD as a GWAS sees it: in the GWAS's coordinates, and matched to its rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from finecal.alleles import VARIANT, Alignment, align
from finecal.arrays import BoolArray, FloatArray, IntArray
from finecal.ld import LD, from_block
from finecal.reference.source import Source
from finecal.regions import Region

_COLUMNS = [*VARIANT, "eaf"]


@dataclass(frozen=True, slots=True, eq=False)
class Match:
    """A panel's LD for some variants of a GWAS: in their order, and for their effect alleles."""

    ld: LD
    frequency: FloatArray
    settled: BoolArray
    """False where the panel lacks the variant, or where which allele is which is a guess."""
    found: BoolArray
    site_found: BoolArray

    @classmethod
    def of(cls, pairs: Alignment, rows: int, ld: LD, frequency: FloatArray) -> "Match":
        """`pairs` joins so many `rows` to the panel's variants, whose LD and frequency follow."""

        def spread(values: object, rest: object, at: IntArray = pairs.rows) -> np.ndarray:
            full = np.full(rows, rest)
            full[at] = values
            return full

        if not len(ld):
            ld = from_block(np.zeros((1, 1), dtype=np.float32), ld.samples)
        return cls(
            ld=ld.take(spread(pairs.targets, 0), spread(pairs.signs, 0)),
            frequency=spread(pairs.frequencies(frequency), np.nan),
            settled=spread(pairs.settled, False),
            found=spread(True, False),
            site_found=spread(True, False, pairs.same_site),
        )

    @property
    def signed(self) -> BoolArray:
        """Where the variant has LD whose sign can be trusted."""
        return self.settled & self.ld.known


@dataclass(frozen=True, slots=True, eq=False)
class Panel:
    """Once its source is prepared, it may be read from several threads at once."""

    source: Source

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def files(self) -> Sequence[Path]:
        return self.source.files

    @property
    def samples(self) -> float:
        return self.source.samples

    def read(self, region: Region) -> tuple[pl.DataFrame, LD]:
        """All the variants in a region, in order of position, and LD for their effect alleles."""
        variants, ld = self.source.read(region)
        if (variants["id"] == ".").any():
            variants = variants.with_columns(pl.col("id").replace(".", None))
        return variants[_COLUMNS], ld

    def match(self, rows: pl.DataFrame) -> Match:
        """LD for these rows alone, which are of one chromosome."""
        positions = np.unique(rows["pos"].drop_nulls().to_numpy())
        span = Region(rows["chrom"][0], int(positions[0]), int(positions[-1]))
        variants, ld = self.source.read(span, positions)
        return Match.of(align(rows, variants, ["pos"]), len(rows), ld, variants["eaf"].to_numpy())
