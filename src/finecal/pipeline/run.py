"""One run, from summary statistics to credible sets and corrected effects, step by step."""

from collections.abc import Sequence
from contextlib import closing, nullcontext
from dataclasses import replace

from finecal.arguments import checked
from finecal.errors import Notes
from finecal.io.files import PathLike
from finecal.options.declare import as_list, takes
from finecal.options.run import RUN_GROUPS, RunOptions
from finecal.parallel import one_blas_thread, thread_count
from finecal.pipeline.assembly import assemble, describe_run, fingerprint_of
from finecal.pipeline.context import Context
from finecal.pipeline.estimates import estimate
from finecal.pipeline.fitting import fit_loci
from finecal.pipeline.gwas import Gwas, read_gwas
from finecal.pipeline.inputs import Inputs, for_species, open_inputs
from finecal.pipeline.loci import find_loci, split_loci
from finecal.pipeline.references import line_up
from finecal.pipeline.result import Result
from finecal.pipeline.scene import Scene, processes_for
from finecal.pipeline.survey import survey_file
from finecal.progress import Progress, no_progress
from finecal.results.contents import file_names
from finecal.results.folder import Folder


@takes(*RUN_GROUPS)
@checked
def run(
    sumstats: object,
    *,
    out: PathLike | None = None,
    report: bool = True,
    threads: int | None = None,
    progress: Progress = no_progress,
    **options: object,
) -> Result:
    """Fine-map a GWAS: find its signals, their credible sets and their corrected effects.

    With several studies, an option that describes a file or a panel is given once for all of
    them, or as a list with one value for each.

    Parameters
    ----------
    sumstats
        A path or a frame, or a list of them to meta-analyse. A path uses less memory.
    out
        A folder to write the results to. An interrupted run resumes from the loci it finished.
    report
        Whether that folder gets report.html.
    threads
        By default, the cores that this job was given. The results do not depend on it.
    progress
        Called with the name of a stage, the work done, and the total if that is known.
    {options}

    Returns
    -------
    Result
        The tables and the record of the run.

    Examples
    --------
    >>> fc.run("example/gwas.tsv.gz", ld="example/panel.vcf.gz", region="20:1000000-1900000")
    Result(1 signal in 1 locus)
    """
    sources: Sequence[object] = as_list(sumstats)
    asked = RunOptions.of(len(sources), options)
    context = Context(Notes(), thread_count(threads), progress)
    inputs = open_inputs(sources, asked, context)
    claim = nullcontext() if out is None else Folder(out, file_names(report), inputs.files())
    with one_blas_thread(), claim as folder:
        result = analyse(inputs, read_gwas(inputs, asked, context), asked, context, folder)
        if folder:
            progress("Writing", 0, None)
            folder.publish(result.record, result.files(report, context.threads))
    return result


def analyse(
    inputs: Inputs, gwas: Gwas, options: RunOptions, context: Context, folder: Folder | None
) -> Result:
    inputs = for_species(inputs, gwas.species, options, context)
    survey = survey_file(gwas, options.model, bool(inputs.panels), context)
    loci = find_loci(gwas, survey, inputs.regions, context)
    with closing(processes_for(loci, inputs.panels, context.threads)) as processes:
        gwas = gwas.narrowed([*loci.regions, *loci.windows])
        inputs, gwas, panels, references = line_up(inputs, gwas, loci, options, context)
        loci = split_loci(loci, gwas, panels, options.model, context)
        scene = Scene(gwas, panels, inputs.annotations, options, processes)
        estimates = estimate(scene, loci, survey, context)
        record = describe_run(options, inputs, gwas, panels, survey, estimates) | references
        kept = folder.checkpoints(fingerprint_of(record, inputs, gwas, loci)) if folder else None
        scene = replace(scene, annotations=estimates.annotations)
        fits = fit_loci(scene, loci.regions, estimates.prior, survey.discovery, kept, context)
    return assemble(record, fits, gwas, loci, survey, inputs, options, context)
