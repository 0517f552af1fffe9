"""The command that fills the cache, and shows what is in it."""

from typing import Annotated

from typer import Argument, Option

import finecal
from finecal import defaults
from finecal.cli import options as o
from finecal.cli.flags import as_options, with_flags
from finecal.cli.terminal import progress_bar, show_table
from finecal.errors import log
from finecal.options.names import BUILDS, NAMED
from finecal.options.reading import ReadOptions


@with_flags(ReadOptions)
def fetch(
    names: Annotated[
        list[str] | None, Argument(metavar="[NAME]...", help=f"Any of {', '.join(NAMED)}.")
    ] = None,
    sumstats: Annotated[
        list[str] | None,
        Option("--for", metavar="SUMSTATS", help="What a run of this file needs. May be repeated."),
    ] = None,
    regions: Annotated[
        str | None, Option(metavar="BED", help="What a run of these regions needs.")
    ] = None,
    build: Annotated[
        str | None,
        Option(metavar="|".join(BUILDS), help="By default, it is found, or both are provided for."),
    ] = None,
    chain: Annotated[str | None, o.file("A chain file to GRCh37, for any other build.")] = None,
    alpha: o.Alpha = defaults.ALPHA,
    threads: o.Threads = None,
    **given: object,
) -> None:
    """Download public references for machines with no network, and show what the cache holds.

    With no name, nothing is downloaded. Give a file the options that its run will have.
    """
    import polars as pl

    from finecal.reference.remote.cache import cache_folder, in_bytes

    with progress_bar() as progress:
        held = finecal.fetch(
            names or (), sumstats=sumstats, regions=regions, build=build, chain=chain, alpha=alpha,
            threads=threads, progress=progress, **as_options(given, 1),
        )  # fmt: skip
    if len(held):
        sizes = pl.Series("size", map(in_bytes, held["bytes"]))
        show_table(held.drop("bytes").with_columns(sizes))
    total = f"holds {in_bytes(held['bytes'].sum())}" if len(held) else "is empty"
    log.warning(f"The cache {cache_folder()} {total}.")
