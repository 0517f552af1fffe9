"""A source on another genome build, shown on the GWAS's through a chain."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from finecal.arrays import IntArray
from finecal.ld import LD
from finecal.reference.chain import Chain
from finecal.reference.source import VARIANTS, Source, nothing
from finecal.regions import Region, RegionSet


class Lifted(Source):
    """Its variants have the GWAS's positions and strand. Those that do not lift are left out."""

    def __init__(self, source: Source, chain: Chain, *files: Path) -> None:
        """`chain` goes from the GWAS's build to the source's. `files` are the user's own."""
        self.source, self.chain, self._back, self._own = source, chain, chain.inverse(), files
        self.name, self.files, self.samples = source.name, [*source.files, *files], source.samples
        self.teaches_prior, self.has_frequencies = source.teaches_prior, source.has_frequencies

    def variants(self, chroms: set[str] | None = None) -> Iterator[pl.DataFrame]:
        blocks = self.chain.blocks
        there = None if chroms is None else {blocks[c].chrom for c in chroms if c in blocks}
        return (self._back.lift(part).drop_nulls("pos") for part in self.source.variants(there))

    def informed(self, loci: Iterable[pl.DataFrame]) -> "Lifted":
        there = (self.chain.lift(rows).drop_nulls("pos").sort("pos") for rows in loci)
        return Lifted(self.source.informed(there), self.chain, *self._own)

    def prepared(self, regions: RegionSet) -> "Lifted":
        ready = self.source.prepared(RegionSet(self.chain.lift_regions(regions)))
        return Lifted(ready, self.chain, *self._own)

    def listed(self, region: Region) -> pl.DataFrame:
        there = self.chain.lift_region(region)
        return self._here(self.source.listed(there), region)[0] if there else VARIANTS.to_frame()

    def read(self, region: Region, positions: IntArray | None = None) -> tuple[pl.DataFrame, LD]:
        there = self.chain.lift_region(region)
        if there is None:
            return nothing(self.samples)
        if positions is not None:
            positions = np.unique(self.chain.blocks[region.chrom].lift(positions)[0])
        variants, ld = self.source.read(there, positions)
        variants, order = self._here(variants, region)
        return variants, ld if np.array_equal(order, np.arange(len(ld))) else ld.take(order)

    def _here(self, variants: pl.DataFrame, region: Region) -> tuple[pl.DataFrame, IntArray]:
        """Those that lift into the region, in their new order, and which rows they were."""
        lifted = self._back.lift(variants)
        inside = np.flatnonzero(RegionSet([region]).holds(lifted))
        order = inside[lifted["pos"].gather(inside).to_numpy().argsort(kind="stable")]
        return lifted[order], order
