"""The commands that make results folders: run, example, report and batch."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import finecal
from finecal import defaults
from finecal.cli import options as o
from finecal.cli.flags import as_options, with_flags
from finecal.cli.summary import summarise
from finecal.cli.terminal import progress_bar, show_table
from finecal.errors import counted, log
from finecal.options.run import RUN_GROUPS


@with_flags(*RUN_GROUPS)
def run(
    sumstats: o.SeveralSumstats,
    out: o.OutFolder,
    threads: o.Threads = None,
    report: o.Report = True,
    **given: object,
) -> None:
    """Find loci and signals, with adjusted credible sets and corrected effects.

    With several files, give a panel's or a file's options once for all, or once for each.
    """
    options = as_options(given, len(sumstats))
    with progress_bar() as progress:
        result = finecal.run(
            sumstats, out=out, threads=threads, report=report, progress=progress, **options
        )
    summarise(result, out, report)


def example(
    out: o.OutFolder = "finecal-example", threads: o.Threads = None, report: o.Report = True
) -> None:
    """Run the bundled study, and leave its input files beside the results."""
    from finecal.pipeline.example import GWAS, PANEL

    with progress_bar() as progress:
        result = finecal.example(out, threads=threads, report=report, progress=progress)
    summarise(result, out, report)
    words = ["finecal", "run", str(Path(out) / GWAS), "--ld", str(Path(out) / PANEL), "--out", out]
    log.warning(f"That was: {shlex.join(words)}")


def report(
    folder: Annotated[str, Argument(metavar="DIR", help="A results folder.")], genes: o.Genes = None
) -> None:
    """Build report.html again from a results folder."""
    from finecal.pipeline.result import rebuild_report

    log.warning(f"Wrote {rebuild_report(folder, genes)}.")


def batch(
    manifest: Annotated[
        str,
        Argument(metavar="MANIFEST", help="A table of trait, sumstats, and any of run's options."),
    ],
    out: o.OutFolder,
    scheduler: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="A running Dask scheduler. By default, this machine."),
    ] = None,
    ld: Annotated[
        str | None, Option(metavar="REF", help="The LD panel for traits that name none.")
    ] = None,
    genes: o.Genes = None,
    trust: Annotated[
        list[str] | None, Option(metavar="CHECK", help="Go on past a check that stopped it.")
    ] = None,
    seed: o.Seed = defaults.SEED,
    threads: Annotated[
        int | None, Option(min=1, help="In all on this machine, or for each trait on a cluster.")
    ] = None,
    report: o.Report = True,
) -> None:
    """Run many traits, each into its own folder, with one table of all signals."""
    given = dict(locals())
    with progress_bar() as progress:
        traits = finecal.batch(
            **given, progress=lambda done, total: progress("Traits", done, total)
        ).traits
    show_table(traits.drop("error", "folder"))
    if failed := traits["error"].count():
        log.error(
            f"Error: {counted(failed, 'trait')} of {len(traits):,} failed. "
            f"{Path(out) / 'traits.tsv'} says why."
        )
        raise Exit(2)
