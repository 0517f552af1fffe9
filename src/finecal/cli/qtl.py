"""The command for many molecular traits."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from finecal.cli import options as o
from finecal.cli.flags import as_options, with_flags
from finecal.cli.terminal import progress_bar, show_table
from finecal.errors import Notes, counted, log
from finecal.options.qtl import QTL_GROUPS


@with_flags(*QTL_GROUPS)
def qtl(
    sumstats: Annotated[
        list[str],
        Argument(
            metavar="FILE...",
            help="Every pair of a trait and a variant near it, from the eQTL Catalogue, GTEx, "
            "tensorQTL or QTLtools. Several files, as for chromosomes, are one study.",
        ),
    ],
    out: o.OutFolder,
    scheduler: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="A running Dask scheduler. By default, this machine."),
    ] = None,
    threads: o.Threads = None,
    report: o.Report = True,
    **given: object,
) -> None:
    """Fine-map the cis-QTLs of many molecular traits, into one folder."""
    from finecal.batch.qtl.run import write_qtl
    from finecal.parallel import thread_count
    from finecal.pipeline.context import Context

    with progress_bar() as progress:
        context = Context(Notes(), thread_count(threads), progress)
        result = write_qtl(sumstats, out, as_options(given, 1), report, scheduler, context)
    reported = result.traits.filter("reported").sort("neglog10p", descending=True)
    show_table(reported["trait", "chrom", "lead", "neglog10p", "probability", "signals"])
    counts, fdr = result.record["counts"], result.record["options"]["fdr"]
    where = f"Open {Path(out) / 'report.html'}" if report else f"The tables are in {out}"
    log.warning(
        f"{counted(counts['signals'], 'signal')} in {counts['reported']:,} of "
        f"{counted(counts['traits'], 'trait')}, at a false discovery rate of {fdr:g}. {where}"
    )
    if failed := len(result.record["failures"]):
        log.error(f"Error: {counted(failed, 'trait')} failed. {Path(out) / 'traits.tsv'} says why.")
        raise Exit(2)
