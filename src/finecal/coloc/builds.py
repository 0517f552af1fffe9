"""Bringing two sides to one genome build: as they are, through a chain, or by their rsIDs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from finecal.alleles import Alignment, align
from finecal.coloc.evidence import Side
from finecal.errors import Notes, require
from finecal.reference.chain import Blocks, Chain
from finecal.regions import Region

# On two builds, about one variant in a hundred falls on another by chance. On one build, even two
# different arrays have a tenth of their variants in common.
_LEAST_MATCHED = 0.05
_PROBES = 5


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Partner:
    """What must be known of the second side, which may not have been fine-mapped yet."""

    name: str
    covers: Callable[[Region], bool]
    variants: Callable[[Region], pl.DataFrame]
    """Some that it has in a region that it covers, with their alleles."""
    named: Callable[[pl.Series], pl.DataFrame]
    """The `chrom`, `pos` and `id` of its variants with these IDs."""


def lifted(region: Region, chain: Chain | None) -> Region | None:
    return chain.lift_region(region) if chain else region


def matched(first: pl.DataFrame, second: pl.DataFrame) -> Alignment | None:
    """Two loci's common variants. None if they have no more than two builds would."""
    pairs = align(first, second, ["pos"])
    within = (
        int(own["pos"].is_between(other["pos"].min(), other["pos"].max()).sum())
        for own, other in ((first, second), (second, first))
    )
    return pairs if len(pairs.rows) > _LEAST_MATCHED * min(within) else None


def find_chain(first: Side, second: Partner, given: Sequence[Chain], notes: Notes) -> Chain | None:
    """The chain from the first's build to the second's, or None if they are on one build."""
    tried = False
    for chain in [None, *given, *(chain.inverse() for chain in given)]:
        fits = _probe(first, second, chain)
        if sum(fits) > len(fits) / 2:
            if chain:
                notes.add(f"{first.name} was matched to {second.name} through {chain.name}.")
            return chain
        tried |= bool(fits)
    if (chain := _by_rsid(first, second)) and any(_probe(first, second, chain)):
        notes.add(
            f"{first.name} and {second.name} seem to be on different genome builds, so they were "
            "lined up by their rsIDs."
        )
        return chain
    require(
        not tried,
        f"{first.name} and {second.name} have hardly any variants in common where they overlap, so "
        "they are probably on different genome builds. Pass `lift`, a chain file between the two.",
    )
    return None


def _probe(first: Side, second: Partner, chain: Chain | None) -> list[bool]:
    """Whether variants match under this chain, at a few of the loci that both sides cover."""
    regions = ((place, lifted(place.region, chain)) for place in first.places)
    covered = {place: region for place, region in regions if region and second.covers(region)}
    chosen = list(covered)[:: len(covered) // _PROBES + 1]
    fits = []
    for evidence in first.read(chosen):
        ours = chain.lift(evidence.variants).drop_nulls("pos") if chain else evidence.variants
        theirs = second.variants(covered[evidence.place])
        if len(ours) and len(theirs) and spans_meet(ours, theirs):
            fits.append(matched(ours, theirs) is not None)
    return fits


def common_span(first: pl.DataFrame, second: pl.DataFrame) -> tuple[int, int]:
    """The stretch in which both have variants. It ends before it starts if there is none."""
    ours, theirs = (table["pos"].drop_nulls().to_numpy() for table in (first, second))
    return int(max(ours.min(), theirs.min())), int(min(ours.max(), theirs.max()))


def spans_meet(first: pl.DataFrame, second: pl.DataFrame) -> bool:
    start, end = common_span(first, second)
    return start <= end


def _by_rsid(first: Side, second: Partner) -> Chain | None:
    """Each run of rsIDs that has moved by the same distance is a block of a chain."""
    ours = first.sites.filter(pl.col("id").str.contains(r"^rs\d+$")).unique().collect()
    if ours.is_empty():
        return None
    theirs = second.named(ours["id"]).cast(dict(ours.schema))  # type: ignore[arg-type]
    both = (
        ours.join(theirs, ["chrom", "id"])
        .select("chrom", "pos", shift=pl.col("pos_right") - pl.col("pos"))
        .drop_nulls()
        .unique()
        .unique(["chrom", "pos"], keep="none")
        .sort("chrom", "pos")
    )
    if (both["shift"] == 0).sum() >= len(both) / 2:
        return None
    runs = both.group_by("chrom", "shift", run=pl.struct("chrom", "shift").rle_id()).agg(
        start=pl.col("pos").min(), size=pl.col("pos").max() - pl.col("pos").min() + 1
    )
    blocks = {}
    for (chrom,), own in runs.sort("run").group_by("chrom"):
        start, shift, size = own.select("start", "shift", "size").to_numpy().T
        blocks[str(chrom)] = Blocks(
            str(chrom), start, start + shift, size, np.zeros(len(own), bool)
        )
    return Chain("their rsIDs", blocks)
