"""A comparison of two traits, from opening its sides to its table and page."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from finecal import defaults
from finecal.arguments import checked
from finecal.coloc.hypotheses import SharingPrior, Sums
from finecal.coloc.learning import FEWEST_PAIRS, estimate_prior
from finecal.coloc.pairs import COLUMNS, compare, tabulate
from finecal.errors import InputError, Notes, counted, listed
from finecal.io.files import PathLike, replacing
from finecal.io.tables import check_output, write_table
from finecal.options.coloc import COLOC_GROUPS, ColocOptions
from finecal.options.declare import as_list, declared_in, require_known, takes
from finecal.parallel import one_blas_thread, thread_count
from finecal.pipeline.context import Context
from finecal.pipeline.sides import Sides, open_sides
from finecal.progress import Progress, no_progress
from finecal.report.coloc_page import is_coloc_page, page_beside, render_coloc_page


@takes(*COLOC_GROUPS)
@checked
def colocalise(
    first: object,
    second: object,
    *,
    out: PathLike | None = None,
    report: bool = True,
    threads: int | None = None,
    progress: Progress = no_progress,
    **options: object,
) -> pl.DataFrame:
    """Find which signals of two traits share a cause.

    The options that describe a file or a panel are for plain summary statistics. Give each once,
    or as a list with a value for each side. A single `select` is for the second side.

    Parameters
    ----------
    first
        A `Result` or its folder, of one trait or of molecular QTLs; a table of log Bayes factors
        from the eQTL Catalogue or FinnGen; or summary statistics, which are fine-mapped first.
    second
        Any of the same. Summary statistics are fine-mapped at the first's loci, significant or not.
    out
        A file to write the table to.
    report
        Whether a page is written beside that file, with the same name and the ending .html.
    threads
        By default, the cores that this job was given. The table does not depend on it.
    progress
        Called with the name of a stage, the work done, and the total if that is known.
    {options}

    Returns
    -------
    polars.DataFrame
        One row for each pair of overlapping signals, the likeliest to share a cause first. `h4` is
        the probability that they do, and `h3` that each has its own.

    Examples
    --------
    >>> gwas, panel = fc.read_sumstats("example/gwas.tsv.gz"), "example/panel.vcf.gz"
    >>> result = fc.run(gwas, ld=panel, region="20:1000000-1900000")
    >>> opposite = gwas.with_columns(-gwas["beta"], -gwas["z"])
    >>> pairs = fc.colocalise(result, opposite, ld=panel)
    >>> pairs["h4"][0] > 0.9, pairs["same_direction"][0]
    (True, False)
    """
    require_known(options, COLOC_GROUPS)
    p12, context = ColocOptions.of(options).p12, Context(Notes(), thread_count(threads), progress)
    page = None if out is None else _claim(Path(out), report)
    with one_blas_thread(), TemporaryDirectory(prefix="finecal-") as scratch:
        sides = open_sides([first, second], options, Path(scratch), context)
        table, prior = _compared(sides, p12, context)
        if page and report:
            progress("Writing", 0, None)
            both = [sides.first, sides.second]
            text = render_coloc_page(
                table, both, sides.chain, prior, context.notes, _files(options)
            )
    if out is not None:
        write_table([table], out)
    if page and report:
        with replacing(page) as file:
            file.write(text.encode())
    elif page and is_coloc_page(page):
        page.unlink()  # It showed the table that has just been replaced.
    return table


def _files(options: Mapping[str, object]) -> list[str]:
    names = (name for name, declared, _ in declared_in(COLOC_GROUPS) if declared.kind == "path")
    return [str(path) for name in names for path in as_list(options.get(name)) if path]


def _claim(out: Path, report: bool) -> Path | None:
    """Refuse to write over what is not an earlier comparison. Returns the page's path, if any."""
    check_output(out, ("signal_1", "signal_2"), (), marker="h4")
    page = page_beside(out)
    if report and page and page.exists() and not is_coloc_page(page):
        raise InputError(
            f"{page} exists, and is not this command's own page. Remove it, or choose another "
            "`out`."
        )
    return page


def _compared(
    sides: Sides, p12: float | None, context: Context
) -> tuple[pl.DataFrame, SharingPrior]:
    notes, first, second = context.notes, sides.first, sides.second

    def progress(done: int) -> None:
        context.progress("Comparing", done, len(sides.loci))

    compared = compare([first, second], sides.loci, sides.chain, context.threads, progress)
    if compared.unmatched:
        places = listed(dict.fromkeys(place.region for place, _ in compared.unmatched))
        notes.add(f"The two sides have too few variants in common to be compared at {places}.")
    prior = SharingPrior(p12 or defaults.P12)
    if not compared.sums:
        notes.add(_why_none(sides))
        return COLUMNS.to_frame(), prior
    sums = Sums.stack(compared.sums)
    if p12 is None:
        # That a trait shares its causes with itself says nothing of other traits.
        traits = pl.concat(compared.rows).select(pl.col("trait_1").ne_missing(pl.col("trait_2")))
        prior = estimate_prior(sums.take(traits.to_series().to_numpy()) if sides.same else sums)
        notes.add(_described(prior))
    return tabulate(compared, sums, prior), prior


def _why_none(sides: Sides) -> str:
    first, second = sides.first.name, sides.second.name
    if not sides.first.places:
        return f"There is no signal in {first} to compare."
    return f"No signal of {first} overlaps one of {second}. If their builds differ, pass `lift`."


def _described(prior: SharingPrior) -> str:
    if not prior.interval:
        return (
            f"p12 is {prior.p12:g}, as in coloc: to estimate it takes {FEWEST_PAIRS} pairs of "
            "clear signals. p12_needed is the lowest at which a pair would count as shared."
        )
    low, high = prior.interval
    return (
        f"p12 was estimated as {prior.p12:.1e} ({low:.1e} to {high:.1e}), from "
        f"{counted(prior.pairs, 'pair')} of clear signals."
    )
