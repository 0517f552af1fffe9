"""One run over many molecular traits, step by step."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from finecal.arguments import checked
from finecal.batch.cluster import cluster
from finecal.batch.qtl.assembly import STREAMED, describe_panel, write_long_tables
from finecal.batch.qtl.fitting import Fitter, learn_prior
from finecal.batch.qtl.scene import Job, as_mapped, open_covariates
from finecal.batch.qtl.screening import screen_traits
from finecal.batch.qtl.shelf import Block, restricted, shelve
from finecal.errors import InputError, Notes, counted, listed, require
from finecal.io.files import PathLike
from finecal.options.declare import as_list, require_known, takes
from finecal.options.names import reference_named
from finecal.options.qtl import QTL_GROUPS, QtlOptions
from finecal.options.run import RunOptions
from finecal.parallel import one_blas_thread, thread_count
from finecal.pipeline.context import Context
from finecal.pipeline.inputs import Inputs, for_species, open_inputs
from finecal.pipeline.references import build_for_genes
from finecal.pipeline.result import Result, load
from finecal.pipeline.tabulation import Tables
from finecal.progress import Progress, no_progress
from finecal.reference.genes import genes_in, with_nearest_genes
from finecal.reference.remote.ensembl import ensembl_genes
from finecal.regions import RegionSet
from finecal.results.contents import FILES, PAGE, file_names
from finecal.results.folder import Checkpoints, Folder
from finecal.results.provenance import Record, fingerprint, provenance

MOST_DRAWN = 200
"""The folder keeps what figures and plans need for this many traits: the strongest."""
_OWN = ("fdr", "covariates")


@takes(*QTL_GROUPS)
@checked
def run_qtl(
    sumstats: object,
    *,
    out: PathLike | None = None,
    report: bool = True,
    scheduler: str | None = None,
    threads: int | None = None,
    progress: Progress = no_progress,
    **options: object,
) -> Result:
    """Fine-map the cis-QTLs of many molecular traits, such as every gene's expression.

    Parameters
    ----------
    sumstats
        A path or a frame with every pair of a trait and a variant near it, from the eQTL
        Catalogue, GTEx, tensorQTL or QTLtools. A list of them, as for chromosomes, is one study.
    out
        A folder to write the results to. An interrupted run resumes from the traits it finished,
        and the evidence stays there until it is asked for.
    report
        Whether that folder gets report.html.
    scheduler
        The address of a running Dask scheduler, whose workers see `ld` and `out`.
    threads
        By default, the cores that this job was given. The results do not depend on it.
    progress
        Called with the name of a stage, the work done, and the total if that is known.
    {options}

    Returns
    -------
    Result
        Its `traits` has each trait's probability of a signal. The other tables are of the traits
        that were reported, and start with a column `trait`.

    Examples
    --------
    >>> rows = fc.read_sumstats("example/gwas.tsv.gz").filter(pl.col("pos") < 1_900_000)
    >>> result = fc.run_qtl(rows.with_columns(trait=pl.lit("GENE1")), ld="example/panel.vcf.gz")
    >>> result.traits.select("trait", "reported", "signals").rows()
    [('GENE1', True, 1)]
    """
    context = Context(Notes(), thread_count(threads), progress)
    if out is not None:
        write_qtl(as_list(sumstats), out, options, report, scheduler, context)
        return load(out)
    require(scheduler is None, "`scheduler` needs `out`, a folder that the workers can see.")
    with TemporaryDirectory() as folder:
        write_qtl(as_list(sumstats), folder, options, False, None, context)
        result = load(folder)
        return replace(result, lazy_evidence=result.evidence.lazy())


def write_qtl(
    sources: Sequence[object],
    out: PathLike,
    given: Mapping[str, object],
    report: bool,
    scheduler: str | None,
    context: Context,
) -> Result:
    """Write the folder. The result lacks the rows of the tables that grow long."""
    require_known(given, QTL_GROUPS)
    require(sources, "Give at least one file of summary statistics.")
    own = QtlOptions.of(given)
    options = RunOptions.of(1, {name: value for name, value in given.items() if name not in _OWN})
    require(options.panels[0].ld, "Give `ld`: the study's own genotypes, or another LD panel.")
    if scheduler is not None:
        with cluster(scheduler):  # So that a wrong address shows before the long read.
            options = _for_workers(options)
    inputs = open_inputs(sources, options, context)
    covariates = open_covariates(own.covariates, inputs)
    files = [*inputs.files(), *([Path(own.covariates)] if own.covariates else [])]
    with one_blas_thread(), Folder(out, file_names(report, qtl=True), files) as folder:
        parts, sites = (
            _absolute(Checkpoints(folder.staged(n), folder.path)) for n in ("rows", "sites")
        )
        shelved = shelve(sources, options.reading[0], inputs.panels[0].source, parts, context)
        shelf, blocks = shelved.shelf, shelved.blocks
        inputs = for_species(inputs, shelf.species, options, context)
        screened = screen_traits(shelf, blocks, sites, own.fdr, context)
        covariates = as_mapped(covariates, shelf, context.notes)
        job = Job(shelf, sites, options, covariates, screened.fitted.folds)
        prior = learn_prior(job, blocks, screened, context)

        record = provenance(options, files)
        record |= {"sumstats": shelved.files, "pooling": None}
        record["options"] |= {name: getattr(own, name) for name in _OWN}
        estimates: Record = {"prior": prior.record(), "annotations": []}
        estimates["effect_correction"] = "built_in_prior"  # For a signal that is not sampled.
        record |= {"estimates": estimates, "qtl": screened.record()}
        kept = folder.checkpoints(fingerprint([record, shelved.digest], files, []))
        strongest = pl.col("neglog10p").rank("ordinal", descending=True) <= MOST_DRAWN
        reported = screened.traits.filter("reported").select("trait", drawn=strongest)
        blocks, fitter = restricted(blocks, reported), Fitter(job, prior, _absolute(kept))
        fitter.fit(blocks, scheduler, context)

        context.progress("Writing", 0, None)
        tables, excluded = write_long_tables(blocks, fitter, folder)
        record["excluded"] = dict(sorted(excluded.items()))
        result = _assembled(tables, screened.traits, record, job, blocks, inputs, context.notes)
        written = {FILES[name] for name in (*STREAMED, "evidence")}
        rest = {name: data for name, data in result.table_files().items() if name not in written}
        if report:
            evidence = pl.scan_parquet(folder.staged(FILES["evidence"]), glob=False)
            rest[PAGE] = replace(result, lazy_evidence=evidence).page().encode()
        folder.publish(result.record, rest)
    return result


def _absolute(checkpoints: Checkpoints) -> Checkpoints:
    return replace(checkpoints, path=checkpoints.path.resolve())


def _for_workers(options: RunOptions) -> RunOptions:
    """A worker has a working folder of its own."""
    panel = options.panels[0]
    paths = {
        name: str(Path(value).absolute())
        for name, declared in panel.declarations().items()
        if declared.kind == "path" and (value := getattr(panel, name))
        if not reference_named(name, value)
    }
    return replace(options, panels=(panel.of(vars(panel) | paths),))


def _assembled(
    tables: Tables,
    traits: pl.DataFrame,
    record: Record,
    job: Job,
    blocks: Sequence[Block],
    inputs: Inputs,
    notes: Notes,
) -> Result:
    fits, panel = tables.pop("fits"), inputs.panels[0]
    failed = fits.drop_nulls("error")
    if len(failed) and len(failed) == len(fits) and failed["traceback"][0] is None:
        raise InputError(failed["error"][0])
    for (error,), own in failed.group_by("error", maintain_order=True):
        notes.add(f"{counted(len(own), 'trait')} failed ({listed(own['trait'], 3)}): {error}")
    if not len(fits):
        notes.add(
            f"No trait has a signal at a false discovery rate of {record['options']['fdr']:g}."
        )
    genes, build = inputs.genes, job.options.genome.build
    if blocks and reference_named("genes", job.options.genome.genes):
        build = build or build_for_genes(*job.as_gwas(blocks[:5]), inputs.downloads)
        genes = ensembl_genes(build, inputs.downloads)
    drawn = [block.traits.filter("drawn")["chrom", "start", "end"] for block in blocks]
    tables |= {
        "traits": traits.join(
            fits["trait", "signals", "error"], "trait", "left", maintain_order="left"
        ),
        "signals": with_nearest_genes(tables["signals"], genes),
        "genes": genes_in(RegionSet(pl.concat(drawn) if drawn else []), genes),
    }
    samples = len(job.covariates.people) if job.covariates else panel.samples
    return Result.of(
        tables,
        record
        | {
            "build": build,
            "panels": [describe_panel(panel.name, samples, job.covariates, fits, notes)],
            "counts": {
                "variants": int(traits["variants"].sum()),
                "traits": len(traits),
                "reported": len(fits),
                "loci": len(fits) - len(failed),
                "signals": len(tables["signals"]),
            },
            "failures": dict(failed["trait", "error"].rows()),
            "tracebacks": dict(
                failed.drop_nulls("traceback")["trait", "traceback"].head(10).rows()
            ),
            "notes": list(notes),
        },
    )
