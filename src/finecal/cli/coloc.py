"""The command that asks whether two traits share a cause."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import finecal
from finecal import defaults
from finecal.cli import options as o
from finecal.cli.flags import as_options, with_flags
from finecal.cli.terminal import progress_bar, show_table
from finecal.errors import counted, log
from finecal.options.coloc import COLOC_GROUPS

_SUMMARY = ("trait_1", "signal_1", "trait_2", "signal_2", "h3", "h4", "same_direction", "id")


@with_flags(*COLOC_GROUPS)
def coloc(
    first: Annotated[
        str,
        Argument(
            metavar="A",
            help="A results folder, a published table of log Bayes factors, or summary statistics.",
        ),
    ],
    second: Annotated[
        str,
        Argument(
            metavar="B", help="Any of the same. Summary statistics are fine-mapped at A's loci."
        ),
    ],
    out: o.OutFile,
    threads: o.Threads = None,
    report: Annotated[bool, Option(help="Write a page of plots beside the table.")] = True,
    **given: object,
) -> None:
    """Find which signals of two traits share a cause.

    A panel's and a file's options are for plain summary statistics. Give each once, or once for A
    and once for B. A single --select is for B.
    """
    from finecal.report.coloc_page import page_beside

    options = as_options(given, 2)
    with progress_bar() as progress:
        pairs = finecal.colocalise(
            first, second, out=out, threads=threads, report=report, progress=progress, **options
        )
    shown = pairs.with_columns(pairs["h3"].round(3), pairs["h4"].round(3))
    show_table(shown.select(*_SUMMARY, "p12_needed"))
    shared = (pairs["h4"] >= defaults.SHARED).sum()
    log.warning(
        f"Of {counted(len(pairs), 'pair')} of signals, {shared:,} probably "
        f"share{'s' * (shared == 1)} a cause (h4 ≥ {defaults.SHARED:g})."
    )
    if report and (page := page_beside(Path(out))):
        log.warning(f"Open {page}")
