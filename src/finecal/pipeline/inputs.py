"""Opening what is quick to open, so that a mistake shows before the long read."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from finecal.errors import require
from finecal.options.genome import GenomeOptions
from finecal.options.names import reference_named
from finecal.options.run import RunOptions
from finecal.pipeline.context import Context
from finecal.reference.annotations import Annotation, read_annotations
from finecal.reference.bed import read_bed
from finecal.reference.genes import read_genes
from finecal.reference.panel import Panel
from finecal.reference.remote.cache import Downloads
from finecal.reference.remote.opening import open_reference
from finecal.regions import ANY_SPECIES, HUMAN, Region, Species

_CHROMOSOME = re.compile(r"\d+|X")


@dataclass(frozen=True, slots=True, eq=False)
class Inputs:
    sources: Sequence[object]
    """Each study's path or frame."""
    regions: Sequence[Region]
    """Those that the user named, if any."""
    annotations: Sequence[Annotation]
    genes: pl.DataFrame
    panels: Sequence[Panel]
    """One for each study, or none."""
    named: Sequence[object]
    """Whatever was named as a file, apart from the panels."""
    downloads: Downloads
    species: Species
    """Whose names for chromosomes all these were read with."""

    def files(self) -> list[Path]:
        given = [*self.named, *(file for panel in self.panels for file in panel.files)]
        return [*dict.fromkeys(Path(x) for x in given if isinstance(x, str | os.PathLike))]


def open_inputs(
    sources: Sequence[object], options: RunOptions, context: Context, species: Species | None = None
) -> Inputs:
    genome, stated = options.genome, {own.species for own in options.reading}
    species = species or (ANY_SPECIES if "other" in stated else HUMAN)
    annotations = read_annotations(genome.annotation, species)
    genes = None if reference_named("genes", genome.genes) else genome.genes
    downloads = Downloads(context.progress)
    return Inputs(
        sources,
        given_regions(genome, species),
        annotations,
        read_genes(genes, species),
        _open_panels(options, sources, context, downloads, species),
        [*sources, genome.regions, genes, *(each.path for each in annotations)],
        downloads,
        species,
    )


def for_species(inputs: Inputs, species: Species, options: RunOptions, context: Context) -> Inputs:
    """Only the GWAS shows that a run is not human. Then the other files are opened again."""
    if species == inputs.species:
        return inputs
    again = open_inputs(inputs.sources, options, context, species)
    return replace(again, regions=again.regions or inputs.regions)


def _open_panels(
    asked: RunOptions,
    sources: Sequence[object],
    context: Context,
    downloads: Downloads,
    species: Species,
) -> list[Panel]:
    """One panel for each study, or none. Studies with the same options share one."""
    options, build = asked.panels, asked.genome.build
    if not any(own.ld for own in options):
        return []
    for own in options:
        require(own.ld, "Give `ld` for every study, or for none.")
        require(
            not any(_is_sibling(str(own.ld), source) for source in sources),
            f"{own.ld}: give `ld` one pattern for all chromosomes, as 'chr{{chrom}}.bed'.",
        )
    panels = {
        own: Panel(open_reference(own, build, context.notes, context.threads, downloads, species))
        for own in dict.fromkeys(options)
    }
    return [panels[own] for own in options]


def _is_sibling(panel: str, source: object) -> bool:
    """Whether a source is another chromosome of the panel, as after a shell expands `chr*`."""
    if not isinstance(source, str | os.PathLike) or str(source) == panel:
        return False
    return _CHROMOSOME.sub("", str(source)) == _CHROMOSOME.sub("", panel)


def given_regions(options: GenomeOptions, species: Species = HUMAN) -> list[Region]:
    regions = {Region.parse(text, species) for text in options.region}
    if options.regions:
        bed = read_bed(options.regions, species).select("chrom", "start", "end")
        regions |= {Region(*row) for row in bed.rows()}
    return sorted(regions, key=Region.order)
