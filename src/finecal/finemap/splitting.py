"""Cutting a long chain of significant variants into loci that do not affect each other."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from finecal.arrays import FloatArray
from finecal.ld import LD
from finecal.regions import Region

FLANK = 500_000
# A chain over the first length is split if it has a weak link, and one over the second anyway.
LONG, _LONGEST = 3_000_000, 10_000_000
# A link is weak if no signal would show through it with more than this z.
_WEAK_LINK = 4.5
# Long chains are judged by their top variant in each stretch of this length.
_STRETCH = 50_000
_LD_RANGE = 100_000  # where there is no panel, LD is taken to fall by e over this distance


def stretch_leads(rows: pl.DataFrame, critical: float) -> pl.DataFrame:
    """The top variant by `size` of each stretch, with its `first` and `last` significant site."""
    position, stretch = pl.col("pos"), pl.col("pos") // _STRETCH
    return (
        rows.filter(pl.col("size") >= critical * (1 - 1e-6))
        .with_columns(first=position.min().over(stretch), last=position.max().over(stretch))
        .sort("size", descending=True, maintain_order=True)
        .filter(stretch.is_first_distinct())
        .sort("pos")
    )


def pieces(chain: Region, leads: pl.DataFrame, ld: LD | None) -> Iterator[Region]:
    cuts = (leads["last"].to_numpy()[:-1] + leads["first"].to_numpy()[1:]) // 2
    links = _links(leads, ld)
    waiting = [chain]
    while waiting:
        region = waiting.pop()
        length = region.end - region.start
        possible = (cuts > region.start + FLANK) & (cuts < region.end - FLANK)
        inside = np.flatnonzero(possible & ((links <= _WEAK_LINK) | (length > _LONGEST)))
        if length <= LONG or not len(inside):
            yield region
            continue
        cut = int(cuts[inside[links[inside].argmin()]])
        waiting += [
            Region(chain.chrom, region.start, cut),
            Region(chain.chrom, cut + 1, region.end),
        ]


def _links(leads: pl.DataFrame, ld: LD | None) -> FloatArray:
    """The largest z that LD carries across each gap between leads."""
    positions, size = leads["pos"].to_numpy(), leads["size"].to_numpy()
    distance = np.abs(positions[:, None] - positions)
    r = np.exp(-distance / _LD_RANGE)
    if ld is not None:
        # What sampling alone would give is taken off. Distance still breaks ties.
        measured = np.maximum(np.abs(ld.matrix()) - 2 / np.sqrt(ld.samples), 0)
        r = np.where(ld.known & ld.known[:, None], measured + r / 10, r)
    reach = np.triu(r * np.maximum(size[:, None], size) * (distance < LONG), 1)
    reach = np.maximum.accumulate(np.maximum.accumulate(reach)[:, ::-1], axis=1)[:, ::-1]
    return reach.diagonal(1)
