"""The commands that write one table: convert, meta and effects."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

import finecal
from finecal import defaults
from finecal.cli import options as o
from finecal.cli.flags import as_options, with_flags
from finecal.cli.terminal import progress_bar
from finecal.errors import Notes, counted, log, require, require_choice
from finecal.options.pooling import PoolOptions
from finecal.options.reading import ReadOptions

if TYPE_CHECKING:
    from finecal.sumstats.studies import Studies

_FORMATS = ("canonical", "gwas-ssf")
Format = Annotated[str, Option("--format", metavar="|".join(_FORMATS), help="The layout to write.")]


@with_flags(ReadOptions)
def convert(
    sumstats: o.Sumstats,
    out: o.OutFile,
    layout: Format = _FORMATS[0],
    threads: o.Threads = None,
    **given: object,
) -> None:
    """Write any GWAS file as the canonical table, or as GWAS-SSF."""
    _convert([sumstats], out, layout, threads, given)


@with_flags(PoolOptions, ReadOptions)
def meta(
    sumstats: o.SeveralSumstats,
    out: o.OutFile,
    layout: Format = _FORMATS[0],
    threads: o.Threads = None,
    **given: object,
) -> None:
    """Meta-analyse studies with fixed effects."""
    require(len(sumstats) > 1, "A meta-analysis needs two studies or more.")
    _convert(sumstats, out, layout, threads, given)


@with_flags(ReadOptions)
def effects(
    sumstats: o.Sumstats,
    out: o.OutFile,
    method: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="Add a published method's estimate, such as fiqt or conditional_mle.",
        ),
    ] = None,
    replication: Annotated[
        str | None,
        o.file("An independent study, to use too. Name its columns with --column 2:KEY=NAME."),
    ] = None,
    every_row: Annotated[
        bool, Option("--all", help="Write every row, not only the significant ones.")
    ] = False,
    alpha: o.Alpha = defaults.ALPHA,
    selected_elsewhere: Annotated[
        bool,
        Option(
            "--selected-elsewhere",
            help="The variants were chosen in another sample, so none is cursed.",
        ),
    ] = False,
    standard_errors: Annotated[
        int,
        Option(
            metavar="ROUNDS", help="Bootstrap standard errors for methods that have no interval."
        ),
    ] = 0,
    seed: o.Seed = defaults.SEED,
    threads: o.Threads = None,
    **given: object,
) -> None:
    """Correct effect sizes for the winner's curse."""
    from finecal.effects.correct import DEFAULT
    from finecal.effects.methods import METHODS
    from finecal.io.tables import check_output, write_table
    from finecal.sumstats.canonical import COLUMNS
    from finecal.sumstats.complete import with_effects
    from finecal.sumstats.reader import read

    methods = [
        name.strip().lower().replace("-", "_")
        for names in method or ()
        for name in names.split(",")
    ]
    for name in methods:
        require_choice("method", name, METHODS)
    files = [sumstats, *filter(None, [replication])]
    check_output(out, COLUMNS, files, marker="beta_corrected")
    options = ReadOptions.for_each(len(files), as_options(given, len(files)))
    discovery, *other = (
        with_effects(
            read(file, own, Notes(), rows_in_memory=float("inf"), threads=threads).store.frame()
        )
        for file, own in zip(files, options, strict=True)
    )
    table = finecal.correct_effects(
        discovery,
        method=[DEFAULT, *methods],
        replication=other[0] if other else None,
        alpha=alpha,
        selected_elsewhere=selected_elsewhere,
        standard_errors=standard_errors,
        seed=seed,
        every_row=every_row,
        trust=options[0].trust,
    )
    write_table([table], out)
    used = ", ".join(table["correction"].drop_nulls().unique(maintain_order=True))
    log.warning(
        f"Wrote {counted(len(table), 'variant')} to {out}." + f" Correction: {used}." * bool(used)
    )


def _convert(
    files: list[str], out: str, layout: str, threads: int | None, given: dict[str, object]
) -> None:
    from finecal.io.tables import check_output, write_table
    from finecal.sumstats import ssf
    from finecal.sumstats.canonical import COLUMNS
    from finecal.sumstats.studies import read_studies

    layout = layout.lower()
    require_choice("format", layout, _FORMATS)
    check_output(out, COLUMNS if layout == "canonical" else ssf.COLUMNS, files)
    options = ReadOptions.for_each(len(files), as_options(given, len(files)))
    with progress_bar() as progress:
        studies = read_studies(
            files,
            options,
            Notes(),
            pooling=PoolOptions.of(given),
            threads=threads,
            progress=lambda done: progress("Reading", done, None),
        )
        if layout == "canonical":
            write_table(studies.store.batches(), out)
        else:
            human = all(reading.species.human for reading in studies.readings)
            write_table(
                (ssf.as_ssf(rows, studies.name, human=human) for rows in studies.store.batches()),
                out,
                missing=ssf.MISSING,
            )
    _describe(studies)
    log.warning(f"Wrote {counted(len(studies.store), 'variant')} to {out}.")


def _describe(studies: "Studies") -> None:
    for reading in studies.readings:
        columns = ", ".join(f"{key}={name}" for key, name in reading.layout.columns.items())
        log.warning(f"{reading.name}: read as {reading.layout.format.name}, with {columns}.")
