"""A run's panel, lined up with some of its blocks, and each trait's candidates in it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from finecal.arrays import FloatArray
from finecal.batch.qtl.screening import distinct
from finecal.batch.qtl.shelf import Block, Shelf, stored
from finecal.errors import InputError, Notes
from finecal.finemap.candidates.curvature import Curvature
from finecal.finemap.model.screen import band_of
from finecal.options.run import RunOptions
from finecal.pipeline.candidates import Candidates, gather
from finecal.pipeline.context import Context
from finecal.pipeline.frequencies import check_frequencies
from finecal.pipeline.gwas import Gwas
from finecal.pipeline.inputs import Inputs, open_inputs
from finecal.pipeline.loci import Loci, check_size
from finecal.pipeline.panels import align_panels
from finecal.pipeline.references import fetch_panels
from finecal.reference.covariates import Adjusted, Covariates, read_covariates
from finecal.reference.genotypes import Genotypes
from finecal.reference.held import Held
from finecal.reference.panel import Panel
from finecal.reference.source import Source
from finecal.regions import Region, RegionSet
from finecal.results.derived import variant_name
from finecal.results.folder import Checkpoints
from finecal.sumstats.formats import QTLTOOLS
from finecal.sumstats.reader import Reading
from finecal.sumstats.store import Store
from finecal.sumstats.traits import degrees_of_freedom, with_t


@dataclass(frozen=True, slots=True, eq=False)
class Job:
    """All that a worker needs to be told."""

    shelf: Shelf
    sites: Checkpoints
    options: RunOptions
    covariates: Covariates | None
    folds: FloatArray
    """For each band of distance."""

    def panel(self, blocks: Sequence[Block], context: Context) -> Panel:
        """The panel, ready for these blocks."""
        options = replace(self.options, genome=replace(self.options.genome, genes=None))
        source = open_inputs([], options, context, self.shelf.species).panels[0].source
        if self.covariates and isinstance(source, Genotypes):
            source = Adjusted(source, self.covariates)
        gwas, loci = self.as_gwas(blocks)
        fetched, _ = fetch_panels([Panel(source)], gwas, loci, options.genome.build)
        panels = align_panels(fetched, gwas, loci, context)
        check_frequencies(gwas, panels, loci.regions, options.reading)
        return panels[0]

    def as_gwas(self, blocks: Sequence[Block]) -> tuple[Gwas, Loci]:
        """The blocks' variants and windows, as a run would line a panel up with them."""
        shelf, store = self.shelf, Store()
        windows = {window for block in blocks for window in block.windows().values()}
        wanted, parts = RegionSet(windows), []
        for block in blocks:
            rows = stored(self.sites, block.number)["sites"]
            parts.append(rows.filter(wanted.holds(rows)))
        for rows in pl.concat(parts, how="diagonal").partition_by("chrom"):
            store.add(distinct(rows))
        reading = Reading(shelf.name, store, Store(), shelf.survey, species=shelf.species)
        gwas = Gwas(shelf.name, [reading], store, store.light(), store.spans())
        return gwas, Loci(sorted(windows, key=Region.order), True, ())

    def traits(self, block: Block, panel: Panel) -> Iterator["Trait"]:
        """Neighbours share one reading of the genotypes, with the covariates taken out once."""
        if panel.source.has_frequencies:
            panel = Panel(Held(panel.source, block.region))
        windows = block.windows()
        for name, rows, _ in self.shelf.rows(block):
            yield Trait(name, windows[name], rows, panel, self)


@dataclass(frozen=True, slots=True, eq=False)
class Trait:
    name: str
    window: Region
    rows: pl.DataFrame
    panel: Panel
    job: Job

    def candidates(self) -> tuple[Candidates, float | None]:
        """Its candidates, and the degrees of freedom of its tests if the file shows them."""
        check_size(self.window, len(self.rows))
        job, rows, options = self.job, self.rows, self.job.options
        has_se, samples = "se" in job.shelf.survey.layout.columns, self.panel.samples
        shown = degrees_of_freedom(rows) if has_se else None
        # A file that takes its alleles from the panel was mapped in it, or in some of its people.
        everyone = job.shelf.named_by_panel and round(shown or 0) + 2 == samples
        in_sample = bool(options.panels[0].in_sample or job.covariates or everyone)
        stated = float(np.fmax.reduce(rows["n"].to_numpy(), initial=0))
        people = stated or (samples if in_sample else shown and shown + 2)
        freedom = shown or (people and people - 2 - _count(job.covariates))
        # With an se and a p that is not a t test's, z stays as any run would take it.
        is_t = freedom and (shown or not has_se)
        if freedom and is_t:
            rows = with_t(rows, freedom, from_p=not has_se)
        if people and not stated:
            rows = rows.with_columns(n=float(people))  # QTL mappers test every variant in everyone.
        options = replace(options, panels=(replace(options.panels[0], in_sample=in_sample),))
        human = job.shelf.species.human
        found = gather(self.window, rows, [self.panel], (), options, human, even=True)

        table, locus = found.table, found.locus
        if not stated:
            table = table.with_columns(n=pl.lit(None, pl.Float64))
        if table["id"].has_nulls():
            table = table.with_columns(variant_name())
        if freedom and (is_t or math.isfinite(locus.curvature.people)):
            widening = (1 + np.nan_to_num(locus.z) ** 2 / freedom) ** -0.5
            locus = replace(locus, curvature=Curvature(freedom, widening=widening))
        distance = np.interp(locus.positions, rows["pos"], rows["distance"])
        weights = locus.weights * job.folds[band_of(distance)]
        # With every window taken as one megabase, the prior's rates are for each trait.
        locus = replace(locus, weights=weights, megabases=1.0)
        return replace(found, table=table, locus=locus), shown


def _count(covariates: Covariates | None) -> int:
    return covariates.basis.shape[1] if covariates else 0


def open_covariates(path: str | None, inputs: Inputs) -> Covariates | None:
    if not path:
        return None
    source: Source = inputs.panels[0].source
    if not isinstance(source, Genotypes):
        raise InputError(
            "`covariates` are regressed out of the study's own genotypes, so `ld` must be those, "
            "as PLINK, VCF, BCF or BGEN files on the same genome build."
        )
    return read_covariates(path, source.people())


def as_mapped(covariates: Covariates | None, shelf: Shelf, notes: Notes) -> Covariates | None:
    """QTLtools takes covariates out of the traits alone, so its statistics have the plain LD."""
    if not covariates or shelf.survey.layout.format != QTLTOOLS:
        return covariates
    notes.add(
        f"{shelf.name}: QTLtools leaves the covariates in the genotypes, so {covariates.name} only "
        "chose the people."
    )
    return replace(covariates, basis=covariates.basis[:, :0])
