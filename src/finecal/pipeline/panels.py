"""A run's sources of LD, lined up with the GWAS."""

from collections.abc import Sequence

import polars as pl

from finecal.errors import naming
from finecal.pipeline.context import Context
from finecal.pipeline.gwas import Gwas
from finecal.pipeline.loci import Loci
from finecal.reference.panel import Panel
from finecal.reference.placement import match_by_id, shares_positions
from finecal.regions import RegionSet


def align_panels(
    panels: Sequence[Panel], gwas: Gwas, loci: Loci, context: Context
) -> Sequence[Panel]:
    """Panels that are ready to be read, in the GWAS's coordinates. Shared ones stay shared."""
    if not loci.regions:
        return panels
    aligned = {panel: _aligned(panel, gwas, loci, context) for panel in dict.fromkeys(panels)}
    return [aligned[panel] for panel in panels]


def _off_by_one(panel: Panel, gwas: Gwas, loci: Loci) -> str | None:
    """The cause and the cure, if the two count positions from 0 and from 1."""
    column = gwas.readings[0].layout.columns.get("pos", "NAME")
    for step, words, cure in (
        (1, "less", f"The file seems to count from 0, as BED does. Pass {naming(pos0=column)}."),
        (-1, "more", "Both must count from 1."),
    ):
        moved = (rows.with_columns(pl.col("pos") + step) for rows in gwas.rows(loci.regions[:5]))
        if shares_positions(panel, moved):
            return f"{gwas.name}: its positions are one {words} than those of {panel.name}. {cure}"
    return None


def _aligned(panel: Panel, gwas: Gwas, loci: Loci, context: Context) -> Panel:
    """Read the panel's index, and fall back on rsIDs if its positions are not the file's."""
    source = panel.source
    wanted = RegionSet(loci.read_from(source))

    def sites() -> pl.DataFrame:
        return gwas.store.within(wanted).select("chrom", "pos", "id")

    source = source.informed(gwas.rows(list(RegionSet(loci.regions))))
    ready = Panel(source.prepared(wanted))
    shared = shares_positions(ready, (rows for at in loci.regions for rows in gwas.rows([at])))
    if shared is False and (problem := _off_by_one(ready, gwas, loci)):
        return match_by_id(Panel(source), gwas.name, sites(), True, context.notes, problem)
    if shared:
        return ready
    return match_by_id(Panel(source), gwas.name, sites(), shared is not None, context.notes)
