"""A run's sources of LD, lined up with the GWAS."""

from collections.abc import Sequence

from finecal.pipeline.context import Context
from finecal.pipeline.gwas import Gwas
from finecal.pipeline.loci import Loci
from finecal.reference.panel import Panel
from finecal.reference.placement import match_by_id, shares_positions
from finecal.regions import RegionSet


def align_panels(
    panels: Sequence[Panel], gwas: Gwas, loci: Loci, context: Context
) -> Sequence[Panel]:
    """Read each panel's index, and fall back on rsIDs if its positions are not the file's."""
    wanted = RegionSet([*loci.regions, *loci.windows])
    for panel in dict.fromkeys(panels) if loci.regions else ():
        panel.prepare(wanted)
        one_by_one = (rows for locus in loci.regions for rows in gwas.rows([locus]))
        shared = shares_positions(panel, one_by_one)
        if not shared:
            rows = gwas.store.within(wanted).select("chrom", "pos", "id")
            match_by_id(panel, gwas.name, rows, shared is not None, context.notes)
    return panels
