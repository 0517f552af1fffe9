"""`finecal plan`: from haplotypes for a new study, or from a results folder for its follow-up."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import finecal
from finecal import defaults
from finecal.cli import options as o
from finecal.cli.flags import flag
from finecal.cli.terminal import progress_bar, show_table
from finecal.errors import listed, log, require

if TYPE_CHECKING:
    import polars as pl

_FOLLOW_UP = ("power", "set_size")
_GRID = (
    "odds_ratio", "beta", "frequency", "n", "ancestry", "genotyping", "sites", "density", "cohorts",
    "prevalence", "replicates", "level", "region", "panel", "genetic_map", "figure",
)  # fmt: skip
_SHOWN = ("power", "coverage", "median_size", "size_90", "under_ten")


def _values(text: str) -> object:
    return Option(metavar="X,Y", help=text)


def plan(
    source: Annotated[
        str,
        Argument(
            metavar="HAPLOTYPES|DIR",
            help="A panel to simulate on, or a results folder to follow up.",
        ),
    ],
    out: Annotated[str, o.file("The table to write. By default, standard output.")] = "-",
    odds_ratio: Annotated[list[str] | None, _values("Odds ratios to try.")] = None,
    beta: Annotated[
        list[str] | None, _values("Or effects on a quantitative trait, in SDs.")
    ] = None,
    frequency: Annotated[list[str] | None, _values("Risk allele frequencies.")] = None,
    n: Annotated[list[str] | None, Option("--n", metavar="X,Y", help="Total sample sizes.")] = None,
    ancestry: Annotated[
        list[str] | None,
        Option(
            "--ancestry",
            "--population",
            metavar="MIX",
            help="A population in --panel, or a mix such as EUR:0.5,AFR:0.5. Repeat it.",
        ),
    ] = None,
    genotyping: Annotated[
        list[str] | None, _values("sequence, array, or array:0.05 for a share that fails.")
    ] = None,
    sites: o.Sites = None,
    density: Annotated[
        float | None,
        Option(
            help="The array's sites per Mb, if they are not listed.  [default: "
            f"{defaults.ARRAY_DENSITY:g}]"
        ),
    ] = None,
    cohorts: Annotated[
        int | None, Option(help="Cohorts that each ancestry is split into.  [default: 1]")
    ] = None,
    prevalence: Annotated[
        float | None, Option(help=f"The disease's prevalence.  [default: {defaults.PREVALENCE}]")
    ] = None,
    replicates: Annotated[
        int | None, o.whole(f"Simulated studies for each cell.  [default: {defaults.REPLICATES}]")
    ] = None,
    level: Annotated[
        float | None,
        Option(help=f"The coverage that sets should have.  [default: {defaults.LEVEL}]"),
    ] = None,
    region: o.Span = None,
    panel: o.SampleList = None,
    genetic_map: o.GeneticMap = None,
    figure: Annotated[
        str | None, o.file("Also draw set size and success against power: .svg, .pdf or .png.")
    ] = None,
    power: Annotated[
        float | None, Option(help="For a folder: the power to replicate with.  [default: 0.8]")
    ] = None,
    set_size: Annotated[
        int | None, Option(help="For a folder: the size to bring sets under.  [default: 10]")
    ] = None,
    alpha: Annotated[
        float | None,
        Option(help="The significance threshold.  [default: 5e-8, or 0.05 for a folder]"),
    ] = None,
    controls_per_case: Annotated[float | None, Option(help="The case ratio.  [default: 1]")] = None,
    seed: o.Seed = defaults.SEED,
    threads: o.Threads = None,
) -> None:
    """Power and set sizes over a grid of designs, or the samples that a result needs next."""
    given = {
        name: value
        for name, value in locals().items()
        if value is not None and name not in ("source", "out")
    }
    from finecal.io.tables import check_output, write_table

    is_folder = Path(source).is_dir()
    misplaced = [flag(name) for name in (_GRID if is_folder else _FOLLOW_UP) if name in given]
    require(
        not misplaced,
        f"{listed(misplaced)} does not apply to "
        f"{'a results folder' if is_folder else 'haplotypes'}.",
    )
    check_output(
        out,
        (),
        [source, panel, genetic_map, sites],
        marker="replication_ratio" if is_folder else "simulated_power",
    )
    if is_folder:
        given.pop("threads")
        table = finecal.plan_follow_up(finecal.load(source), **given)
        shown = table.select("signal", "id", "standard_size", "^re.*_(ratio|n)$")
    else:
        table = _grid(source, given)
        shown = table.filter(strategy="adjusted").select(*table.columns[:5], *_SHOWN)
    write_table([table], out)
    if out != "-":
        show_table(shown)
        log.warning(f"Wrote {out}.")


def _grid(source: str, given: dict[str, Any]) -> "pl.DataFrame":
    figure = given.pop("figure", None)
    require(
        not (figure and Path(figure).exists()),
        f"{figure} exists. Remove it, or choose another --figure.",
    )
    for name, kind in (
        ("odds_ratio", float),
        ("beta", float),
        ("frequency", float),
        ("n", o.count),
        ("genotyping", str),
    ):
        if name in given:
            given[name] = o.split(given[name], kind, flag(name))
    require(
        "n" in given and "frequency" in given,
        "Planning from haplotypes needs --n, --frequency, and --odds-ratio or --beta.",
    )
    haplotypes = finecal.read_haplotypes(
        source, **{name: given.pop(name, None) for name in ("region", "panel", "genetic_map")}
    )
    if "sites" in given:
        given["sites"] = haplotypes.listed_positions(given["sites"])
    with progress_bar() as progress:
        table = finecal.plan_study(
            haplotypes, **given, progress=lambda done, total: progress("Designs", done, total)
        )
    if figure:
        finecal.plots.plan(table).save(figure)
    return table
