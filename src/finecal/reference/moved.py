"""A source on another genome build, shown on the GWAS's through the rsIDs that both have."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from finecal.arrays import IntArray
from finecal.ld import LD
from finecal.reference.source import VARIANTS, Source, VariantIndex, nothing
from finecal.regions import Region, RegionSet

# Matched variants that are further apart than this say nothing of what lies between them.
_LONGEST_GAP = 1_000_000


class Moved(Source):
    """A variant between two matched ones moves as they do, and is left out if they differ.

    It is prepared from the start, for wherever there are matched variants.
    """

    def __init__(self, source: Source, matched: pl.DataFrame) -> None:
        """`matched` has `chrom`, `pos` in the GWAS, and `pos_panel`."""
        self.name, self.files, self.samples = source.name, source.files, source.samples
        self.teaches_prior, self.has_frequencies = source.teaches_prior, source.has_frequencies
        stretches = _stretches(matched)
        self._source = source.prepared(RegionSet(stretches))
        parts = [VARIANTS.to_frame().with_columns(pos_panel="pos")]
        for chrom, start, end, offset in stretches.rows():
            variants = self._source.listed(Region(chrom, start, end)).select(VARIANTS.names())
            parts.append(variants.with_columns(pos=pl.col("pos") + offset, pos_panel="pos"))
        self._variants = pl.concat(parts, rechunk=True)
        self._index = VariantIndex(self._variants)

    def variants(self, chroms: set[str] | None = None) -> Iterator[pl.DataFrame]:
        yield self._variants

    def listed(self, region: Region) -> pl.DataFrame:
        return self._index.within(region)

    def read(self, region: Region, positions: IntArray | None = None) -> tuple[pl.DataFrame, LD]:
        sites = self._index.within(region, positions).unique("pos_panel").sort("pos_panel")
        if not len(sites):
            return nothing(self.samples)
        there = sites["pos_panel"].to_numpy()
        variants, ld = self._source.read(Region(region.chrom, int(there[0]), int(there[-1])), there)
        here = sites["pos"].gather(there.searchsorted(variants["pos"].to_numpy()))
        variants, order = variants.with_columns(here), np.argsort(here.to_numpy(), kind="stable")
        return (variants, ld) if here.is_sorted() else (variants[order], ld.take(order))


def _stretches(matched: pl.DataFrame) -> pl.DataFrame:
    """The parts of the panel in which every matched variant has one offset."""
    there, offset = pl.col("pos_panel"), pl.col("offset")
    sites = matched.select("chrom", there, offset=pl.col("pos").cast(pl.Int64) - there)
    sites = sites.unique().unique(["chrom", "pos_panel"], keep="none").sort("chrom", there)
    breaks = (pl.col("chrom") != pl.col("chrom").shift()) | (offset.diff() != 0)
    run = (breaks | (there.diff() > _LONGEST_GAP)).fill_null(True).cum_sum().alias("run")
    ends = there.min().alias("start"), there.max().alias("end")
    runs = sites.group_by(run, maintain_order=True)
    return runs.agg(pl.col("chrom").first(), *ends, offset.first()).drop("run")
