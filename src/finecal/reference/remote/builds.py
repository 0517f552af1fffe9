"""Which human genome build a file is on, from where a named reference has its variants."""

from collections.abc import Sequence

import polars as pl

from finecal.alleles import align
from finecal.options.names import BUILDS
from finecal.reference.chain import Chain
from finecal.reference.lifted import Lifted
from finecal.reference.remote.ensembl import CHAIN, ensembl_chain
from finecal.reference.remote.named import Named
from finecal.reference.remote.tabix import STEP
from finecal.reference.source import Source
from finecal.reference.windows import fixed_sample
from finecal.regions import Region, RegionSet

# A few stretches have the same positions on both builds, so it takes a majority of several.
_PROBES = 9
# On the right build most variants match. On the wrong one a few in a hundred do, by chance.
_LEAST_SHARED = 0.25


def on_build(source: Named, build: str) -> Source:
    """A named source as a file on this build sees it."""
    chain = chain_from(build, source)
    return Lifted(source, chain) if chain else source


def chain_from(build: str, source: Named) -> Chain | None:
    return None if build == source.build else ensembl_chain(source.downloads)


def probes(variants: pl.DataFrame, regions: Sequence[Region]) -> list[Region]:
    """Short stretches that hold some of these variants, inside the regions.

    A run reads those regions anyway, so a second run finds its probes in the cache.
    """
    position = pl.col("pos").cast(pl.Int64)
    inside = variants.select(pl.col("chrom").cast(pl.String), position)
    steps = (
        inside.filter(RegionSet(regions).holds(inside))
        .group_by("chrom", ((position - 1) // STEP).alias("step"))
        .agg(start=position.min(), end=position.max())
    )
    return fixed_sample((Region(*row) for row in steps.drop("step").rows()), _PROBES)


def find_build(source: Named, sample: dict[Region, pl.DataFrame]) -> str | None:
    """The build on which most probes' rows match, or None. One in the cache is tried first."""

    def places(build: str) -> dict[Region, Region]:
        chain = chain_from(build, source)
        lifted = {probe: chain.lift_region(probe) if chain else probe for probe in sample}
        return {probe: there for probe, there in lifted.items() if there}

    def in_cache(build: str) -> bool:
        liftable = build == source.build or CHAIN.path.exists()
        return liftable and all(map(source.has_list, places(build).values()))

    def fits(build: str) -> bool:
        chain, where, votes = chain_from(build, source), places(build), []
        for probe, listed in zip(where, source.lists(list(where.values())), strict=True):
            rows = chain.lift(sample[probe]) if chain else sample[probe]
            if possible := min(len(rows), len(listed)):
                matched = len(align(rows, listed, ["pos"]).rows)
                votes.append(matched >= _LEAST_SHARED * possible)
        return sum(votes) > len(votes) / 2

    return next(filter(fits, sorted(BUILDS, key=in_cache, reverse=True)), None)
