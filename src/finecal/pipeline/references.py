"""Bringing references to the GWAS: its build, what must be downloaded, and what must be lifted."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from finecal.errors import InputError, Notes, counted, require
from finecal.options.names import reference_named
from finecal.options.panel import PanelOptions
from finecal.options.run import RunOptions
from finecal.pipeline.completion import complete_from_panel
from finecal.pipeline.context import Context
from finecal.pipeline.frequencies import check_frequencies
from finecal.pipeline.gwas import Gwas
from finecal.pipeline.inputs import Inputs
from finecal.pipeline.loci import Loci
from finecal.pipeline.panels import align_panels
from finecal.reference.lifted import Lifted
from finecal.reference.panel import Panel
from finecal.reference.remote.builds import find_build, on_build, probes
from finecal.reference.remote.cache import Downloads
from finecal.reference.remote.ensembl import ensembl_genes
from finecal.reference.remote.named import Named
from finecal.reference.remote.thousand_genomes import ThousandGenomes
from finecal.reference.source import Source
from finecal.reference.windows import WINDOW, window
from finecal.regions import Region


class LinedUp(NamedTuple):
    inputs: Inputs
    """With its genes, if they were named."""
    gwas: Gwas
    """With what the panel added."""
    panels: Sequence[Panel]
    record: dict[str, object]


def line_up(
    inputs: Inputs, gwas: Gwas, loci: Loci, options: RunOptions, context: Context
) -> LinedUp:
    fetched, build = fetch_panels(inputs.panels, gwas, loci, options.genome.build)
    panels = align_panels(fetched, gwas, loci, context)
    unlifted = _count_unlifted(panels, gwas, loci, context.notes)
    check_frequencies(gwas, panels, loci.regions, options.reading)
    gwas, taken = complete_from_panel(gwas, panels, loci, context)
    if loci.regions and reference_named("genes", options.genome.genes):
        stated = next(filter(None, (panel.source.build for panel in panels)), None)
        build = build or stated or build_for_genes(gwas, loci, inputs.downloads)
        inputs = replace(inputs, genes=ensembl_genes(build, inputs.downloads))
    return LinedUp(
        inputs, gwas, panels, {"build": build, "not_lifted": unlifted, "from_panel": taken}
    )


def fetch_panels(
    panels: Sequence[Panel], gwas: Gwas, loci: Loci, build: str | None
) -> tuple[list[Panel], str | None]:
    """The panels, with the named ones downloaded and on the file's build; and that build."""
    placed = {}
    for panel in dict.fromkeys(panels) if loci.regions else ():
        source = panel.source
        if _named(source):
            _require_human(gwas, source.name)
        if isinstance(source, Named):
            build = build or _build_of(gwas, loci, source)
            placed[panel] = Panel(on_build(source, build))
        fetch_regions(placed.get(panel, panel).source, loci.regions, loci.windows)
    return [placed.get(panel, panel) for panel in panels], build


def fetch_regions(source: Source, loci: Sequence[Region], windows: Sequence[Region]) -> None:
    """Download what a source lacks of these regions, if it is a named one."""
    # Whole windows, since another trait's loci will leave other parts of them.
    windows = [window(at.chrom, at.start // WINDOW) for at in windows if source.teaches_prior]
    if isinstance(source, Lifted):
        loci, windows = source.chain.lift_regions(loci), source.chain.lift_regions(windows)
    if named := _named(source):
        named.fetch(loci, windows)


def build_for_genes(gwas: Gwas, loci: Loci, downloads: Downloads) -> str:
    """With no panel to tell the build, a sample of 1000 Genomes does."""
    _require_human(gwas, "ensembl")
    return _build_of(gwas, loci, ThousandGenomes(PanelOptions(ld="1kg:EUR"), Notes(), downloads))


def _named(source: Source) -> Named | None:
    inner = source.source if isinstance(source, Lifted) else source
    return inner if isinstance(inner, Named) else None


def _require_human(gwas: Gwas, reference: str) -> None:
    require(
        gwas.human,
        f"{gwas.name} is not human, and {reference} is. Give a file for your species in its place.",
    )


def _build_of(gwas: Gwas, loci: Loci, source: Named) -> str:
    read = loci.read_from(source)
    chosen = probes(gwas.light, [region for region in read if source.covers(region)])
    require(
        chosen,
        f"{source.name} has no LD for any locus of {gwas.name}, such as {loci.regions[0]}. "
        "Use another panel.",
    )
    if build := find_build(source, dict(zip(chosen, gwas.rows(chosen), strict=True))):
        return build
    raise InputError(
        f"{gwas.name}: its variants are not where GRCh37 has them, nor where GRCh38 does. Check "
        "that positions count from 1, and that the right columns were read as alleles. For another "
        "build, pass a `chain` from it to GRCh37. If you know the build, pass `build`."
    )


def _count_unlifted(panels: Sequence[Panel], gwas: Gwas, loci: Loci, notes: Notes) -> int | None:
    """How many variants in the loci do not lift. None if nothing is lifted."""
    counts = []
    for panel in dict.fromkeys(panels) if loci.regions else ():
        if isinstance(source := panel.source, Lifted):
            lifted = [source.chain.lift(rows)["pos"] for rows in gwas.rows(loci.regions)]
            counts.append(sum(positions.null_count() for positions in lifted))
            notes.add(
                f"{gwas.name} was matched to {source.name} through {source.chain.name}. Of "
                f"{counted(sum(map(len, lifted)), 'variant')} in the loci, {counts[-1]:,} did not "
                "lift, and so have no LD. Results keep the file's positions."
            )
    return max(counts, default=None)
