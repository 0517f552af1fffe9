"""Filling the cache ahead of a run, for machines that have no network."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from finecal import defaults
from finecal.arguments import checked
from finecal.errors import InputError, Notes, require
from finecal.io.files import PathLike
from finecal.options.declare import as_list, require_known, takes
from finecal.options.names import BUILDS, NAMED
from finecal.options.panel import PanelOptions
from finecal.options.reading import ReadOptions
from finecal.options.run import RunOptions
from finecal.parallel import one_blas_thread, thread_count
from finecal.pipeline.context import Context
from finecal.pipeline.gwas import read_gwas
from finecal.pipeline.inputs import given_regions, open_inputs
from finecal.pipeline.loci import find_loci
from finecal.pipeline.references import build_for_genes, fetch_panels, fetch_regions
from finecal.pipeline.survey import survey_file
from finecal.progress import Progress, no_progress
from finecal.reference.panel import Panel
from finecal.reference.remote.cache import Downloads
from finecal.reference.remote.ensembl import ensembl_chain, ensembl_genes
from finecal.reference.remote.holdings import holdings
from finecal.reference.remote.opening import open_reference
from finecal.reference.remote.rsids import fetch_rsids
from finecal.reference.remote.thousand_genomes import ThousandGenomes, likely_windows, whole_genome

# The cache holds all of 1000 Genomes' people, so any population fills it for every other.
_AS_PANEL = {"1kg": "1kg:EUR", "ukb": "ukb"}


@takes(ReadOptions)
@checked
def fetch(
    names: str | Sequence[str] = (),
    *,
    sumstats: object = None,
    regions: PathLike | None = None,
    build: str | None = None,
    chain: PathLike | None = None,
    alpha: float = defaults.ALPHA,
    threads: int | None = None,
    progress: Progress = no_progress,
    **options: object,
) -> pl.DataFrame:
    """Download public references into the cache, so that later runs need no network.

    Unlike a run, it does not stop at 20 GB. The variable FINECAL_CACHE moves the cache.

    Parameters
    ----------
    names
        Any of "1kg", "ukb" and "ensembl". With none, nothing is downloaded.
    sumstats
        Download what a run of this path or frame needs, or a run of each in a list.
    regions
        Download what a run of the regions in this BED file needs. With neither this nor
        `sumstats`, "1kg" is downloaded whole.
    build
        "GRCh37" or "GRCh38". By default it is found from `sumstats`, or both are provided for.
    chain
        A chain file to GRCh37, for files on any other build.
    alpha
        The significance threshold that the runs will use.
    threads
        By default, the cores that this job was given.
    progress
        Called with the name of a stage, the work done, and the total if that is known.
    {options}

    Returns
    -------
    polars.DataFrame
        What the cache now holds: each `reference`, what it `holds`, and its size in `bytes`.

    Examples
    --------
    >>> import finecal as fc
    >>> fc.fetch().columns
    ['reference', 'holds', 'bytes']
    """
    require_known(options, [ReadOptions])
    wanted, sources = [*dict.fromkeys(map(_known, as_list(names)))], as_list(sumstats)
    require(
        wanted or not (sources or regions), f"Name what to download: any of {', '.join(NAMED)}."
    )
    require(
        sources or regions or "ukb" not in wanted,
        "The whole of ukb takes terabytes. Name the `regions`, or the GWAS that it is for.",
    )
    asked = RunOptions.of(1, options | {"regions": regions, "build": build, "alpha": alpha})
    panels = [
        PanelOptions.of({"ld": _AS_PANEL[name], "chain": chain})
        for name in wanted
        if name in _AS_PANEL
    ]
    context = Context(Notes(), thread_count(threads), progress)
    downloads = Downloads(progress, limited=False)
    genes = "ensembl" in wanted
    for source in sources:
        _for_file(source, panels, genes, asked, context, downloads)
    if not sources:
        for panel in panels:
            _for_any_file(panel, asked, context, downloads)
        for each in ([build] if build else BUILDS) if genes else ():
            ensembl_genes(each, downloads)
    return holdings()


def _known(name: str) -> str:
    plain = name.partition(":")[0].strip().lower()
    if plain not in NAMED:
        raise InputError(f"{name!r} cannot be downloaded. Name any of {', '.join(NAMED)}.")
    return plain


def _for_file(
    source: object,
    wanted: Sequence[PanelOptions],
    genes: bool,
    asked: RunOptions,
    context: Context,
    downloads: Downloads,
) -> None:
    """Take a run's steps up to its downloads."""
    build, notes = asked.genome.build, context.notes
    panels = [
        Panel(open_reference(own, build, notes, context.threads, downloads)) for own in wanted
    ]
    inputs = replace(open_inputs([source], asked, context), panels=panels[:1])
    with one_blas_thread():
        gwas = read_gwas(inputs, asked, context)
        survey = survey_file(gwas, asked.model, True, context)
    loci = find_loci(gwas, survey, inputs.regions, context)
    if not loci.regions:
        notes.add(f"{gwas.name}: no variant is significant, so its run needs nothing more.")
        return
    build = fetch_panels(panels, gwas, loci, build)[1]
    if genes:
        ensembl_genes(build or build_for_genes(gwas, loci, downloads), downloads)


def _for_any_file(
    panel: PanelOptions, asked: RunOptions, context: Context, downloads: Downloads
) -> None:
    regions, build = given_regions(asked.genome), asked.genome.build
    if regions:
        for each in [build] if build or panel.chain else BUILDS:
            source = open_reference(panel, each, context.notes, context.threads, downloads)
            fetch_regions(source, regions, likely_windows())
    else:
        ThousandGenomes(panel, context.notes, downloads).fetch([], whole_genome())
        ensembl_chain(downloads)
        fetch_rsids(downloads)
