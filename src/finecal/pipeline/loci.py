"""Where to look: significant variants with their flanks, in pieces of a workable length."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from finecal.errors import Notes, listed, require
from finecal.finemap.splitting import FLANK, LONG, pieces, stretch_leads
from finecal.normal import critical_z
from finecal.options.model import ModelOptions
from finecal.parallel import in_order
from finecal.pipeline.context import Context
from finecal.pipeline.gwas import Gwas
from finecal.pipeline.survey import Survey
from finecal.reference.panel import Panel
from finecal.reference.source import Source
from finecal.regions import Region, RegionSet
from finecal.sumstats.complete import z_size

MOST_VARIANTS = 250_000
# In less than this, most of what a window shows comes from causes outside it.
_SHORTEST_WINDOW = 200_000


@dataclass(frozen=True, slots=True, eq=False)
class Loci:
    regions: Sequence[Region]
    named: bool
    """Whether the user chose them, so that they stay as they are."""
    windows: Sequence[Region]
    """Other stretches of the genome, which show what the trait is like away from its loci."""

    def read_from(self, source: Source) -> list[Region]:
        """All the regions in which a run asks this source for LD."""
        return [*self.regions, *(self.windows if source.teaches_prior else ())]


def find_loci(gwas: Gwas, survey: Survey, named: Sequence[Region], context: Context) -> Loci:
    position = pl.col("pos").cast(pl.Int64)
    ends = {"start": (position - FLANK).clip(1), "end": position + FLANK}
    flanked = survey.significant.select(pl.col("chrom").cast(pl.String), **ends)
    regions = _with_variants(named, gwas, context.notes) if named else list(RegionSet(flanked))
    taken = list(RegionSet(regions))
    clear = (_longest_outside(window, taken) for window in (survey.windows if regions else ()))
    windows = [window for window in clear if window and gwas.count(window)]
    return Loci(regions, bool(named), windows)


def _longest_outside(window: Region, loci: Sequence[Region]) -> Region | None:
    """The loci are in order, and apart."""
    near = [at for at in loci if at.chrom == window.chrom and window.shared(at.start, at.end) >= 0]
    starts = [window.start, *(at.end + 1 for at in near)]
    ends = [*(at.start - 1 for at in near), window.end]
    start, end = max(zip(starts, ends, strict=True), key=lambda piece: piece[1] - piece[0])
    return Region(window.chrom, start, end) if end - start >= _SHORTEST_WINDOW else None


def split_loci(
    loci: Loci, gwas: Gwas, panels: Sequence[Panel], options: ModelOptions, context: Context
) -> Loci:
    """Cut each long chain of significant variants where the least signal reaches across."""

    def split(task: tuple[Region, pl.DataFrame]) -> list[Region]:
        chain, rows = task
        leads = stretch_leads(rows.with_columns(size=z_size(rows)), critical_z(options.alpha))
        return list(pieces(chain, leads, panels[0].match(leads).ld if panels else None))

    long = [chain for chain in loci.regions if chain.end - chain.start > LONG and not loci.named]
    parts = in_order(split, zip(long, gwas.rows(long), strict=True), context.threads)
    regions = {*loci.regions} - {*long} | {piece for several in parts for piece in several}
    return replace(loci, regions=sorted(regions, key=Region.order))


def _with_variants(regions: Sequence[Region], gwas: Gwas, notes: Notes) -> list[Region]:
    counts = {region: gwas.count(region) for region in regions}
    for region, count in counts.items():
        check_size(region, count)
    if empty := [region for region in regions if not counts[region]]:
        message = f"{gwas.name}: it has no variant in {listed(empty)}."
        require(len(empty) < len(regions), f"{message} Check the chromosome and the genome build.")
        notes.add(message)
    return [region for region in regions if counts[region]]


def check_size(region: Region, variants: int) -> None:
    require(
        variants <= MOST_VARIANTS,
        f"{region} has {variants:,} variants, and the limit for one locus is {MOST_VARIANTS:,}. "
        "Use `min_maf`, or shorter regions.",
    )
