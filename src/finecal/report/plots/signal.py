"""Plots of one signal."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

import polars as pl

from finecal.arguments import checked
from finecal.errors import listed, require
from finecal.report import alt
from finecal.report.figure import Figure, layout
from finecal.report.plots.locus import association_panel, gene_panel, pip_panel, stacked
from finecal.report.signal_data import only, signal_tables, signal_values
from finecal.report.style import (
    BLUE,
    DASHES,
    GREY,
    INK,
    ORANGE,
    P_AXIS,
    each,
    guide,
    layered,
    once,
    table,
    value,
)
from finecal.results.contents import Contents


@checked
def regional(result: Contents, signal: int = 1) -> Figure:
    """A signal's locus: −log10 p, the same given any other signals, `pip` and the sets, and genes.

    Parameters
    ----------
    result
        What `run` or `load` returned.
    signal
        The signal's number.

    Returns
    -------
    Figure
        It shows itself in a notebook, and `save` writes it.

    Examples
    --------
    >>> fc.plots.regional(fc.load("example"), 2).save("regional.svg")
    """
    data, values = _of_signal(result, signal)
    require(len(data["points"]), f"Signal {signal} has nothing to plot: its locus failed.")
    return Figure(regional_layout(*regional_kinds(data)[signal]), data, values)


def regional_kinds(tables: Mapping[str, pl.DataFrame]) -> dict[int, tuple[bool, ...]]:
    """The options of `regional_layout`, for each signal that has points."""
    points, variants = tables["points"], tables["variants"]
    having = (
        points.drop_nulls("r2"), tables["conditional"], variants.filter("in_adjusted"),
        variants.filter(~pl.col("tested")), tables["genes"],
    )  # fmt: skip
    signals = [set(rows["signal"].unique()) for rows in having]
    return {n: tuple(n in some for some in signals) for n in points["signal"].unique().sort()}


@layout
def regional_layout(
    has_ld: bool, has_conditional: bool, has_adjusted: bool, has_untested: bool, has_genes: bool
) -> alt.VConcatChart:
    association = partial(association_panel, has_ld=has_ld, height=150 if has_conditional else 200)
    panels = [association("points", "tops")]
    if has_conditional:
        title = [P_AXIS, "given the other signals"]
        panels.append(association("conditional", "conditional_tops", title=title, legend=False))
    panels.append(
        pip_panel(
            "variants", has_adjusted=has_adjusted, has_untested=has_untested, labelled=not has_genes
        )
    )
    return stacked(*panels, *[gene_panel("genes")] * has_genes)


@checked
def coverage_curve(result: Contents, signal: int = 1) -> Figure:
    """The coverage that a standard set would have at each threshold, beside the adjusted set's.

    Parameters
    ----------
    result
        What `run` or `load` returned.
    signal
        The signal's number.

    Returns
    -------
    Figure
        It shows itself in a notebook, and `save` writes it.

    Examples
    --------
    >>> fc.plots.coverage_curve(fc.load("example")).save("coverage_curve.svg")
    """
    data, values = _of_signal(result, signal)
    require(
        len(data["curve"]),
        f"Signal {signal} has no coverage: that needs LD, and most of the variants around it.",
    )
    return Figure(coverage_layout(), {"curve": data["curve"]}, values)


@layout
def coverage_layout() -> alt.LayerChart:
    x = alt.X("threshold:Q", title="Threshold of mass").scale(domain=[value("min(0.5, level)"), 1])
    y = alt.Y("coverage:Q", title="Coverage").scale(zero=False, domainMax=1, padding=4, nice=False)
    names = (
        "standard set, at each threshold",
        "standard set, as reported",
        "adjusted set",
        "coverage asked for",
    )
    curve, reported, adjusted, asked = map(repr, names)

    def looks(*values: object) -> alt.Scale:
        return each(dict(zip(names, values, strict=True)))

    key = alt.Legend(
        title=None, direction="vertical", symbolSize=90, symbolFillColor=BLUE, symbolStrokeWidth=1.5
    )
    stroke = alt.Stroke("mark:N", scale=looks(BLUE, BLUE, ORANGE, GREY), legend=key)
    dashes = alt.StrokeDash("mark:N", scale=looks([1, 0], [1, 0], [1, 0], DASHES), legend=key)
    shape = alt.Shape("mark:N", scale=looks("stroke", "circle", "stroke", "stroke"), legend=key)
    rule = once().mark_rule(strokeWidth=1.5).encode(y, stroke, dashes)
    steps = table("curve").mark_line(strokeWidth=1.5, clip=True).encode(x, y, stroke, dashes)
    dot = once().mark_point(size=70, fill=BLUE, opacity=1).encode(x, y, stroke, shape)
    return layered(
        dot.transform_calculate(mark=reported, threshold="level", coverage="standard"),
        rule.transform_calculate(mark=asked, coverage="level"),
        rule.transform_calculate(mark=adjusted, coverage="adjusted"),
        steps.transform_calculate(mark=curve),
        title=_caption(),
        width=260,
        height=170,
    )


@checked
def study_effects(result: Contents, signal: int = 1) -> Figure:
    """Each study's effect at a signal's top variant, in a meta-analysis.

    Parameters
    ----------
    result
        What `run` returned for several files.
    signal
        The signal's number.

    Returns
    -------
    Figure
        It shows itself in a notebook, and `save` writes it.

    Examples
    --------
    >>> haplotypes = fc.read_haplotypes("example/panel.vcf.gz", region="20:2000000-2100000")
    >>> draws = fc.Design(haplotypes, [fc.Study(n=20_000)] * 2).simulate(fc.Cause(beta=0.15))
    >>> result = fc.run([draws.sumstats(study=0), draws.sumstats(study=1)])
    >>> fc.plots.study_effects(result).save("study_effects.svg")
    """
    data, values = _of_signal(result, signal)
    require(data["studies"]["beta"].count(), "This plot needs a meta-analysis of effects.")
    return Figure(studies_layout(), {"studies": data["studies"]}, values)


@layout
def studies_layout() -> alt.LayerChart:
    title = "Effect, 95% interval"
    base = table("studies").encode(
        alt.Y("study:N", sort=None, title=None).axis(labelLimit=120, labelOverlap=False)
    )
    bars = base.mark_rule(color=INK, invalid="break-paths-show-domains").encode(
        alt.X("low:Q", title=title), x2="high"
    )
    dots = base.mark_point(size=70, color=INK, opacity=1).encode(
        alt.X("beta:Q", title=title),
        alt.Shape(
            "pooled:N",
            scale=alt.Scale(domain=[False, True], range=["square", "diamond"]),
            legend=None,
        ),
    )
    return layered(bars, dots, guide(x="0"), title=_caption(), width=260, height=alt.Step(20))


def _caption() -> alt.Title:
    return alt.Title(value("caption"), limit=280)


def _of_signal(result: Contents, signal: int) -> tuple[dict[str, pl.DataFrame], dict[str, object]]:
    numbers = result.signals["signal"].to_list()
    require(signal in numbers, f"There is no signal {signal}. The signals are {listed(numbers)}.")
    result = only(result, [signal])
    tables = signal_tables(result) | {"variants": result.variants}
    values = signal_values(result).row(by_predicate=pl.col("signal") == signal, named=True)
    del values["signal"]
    return {name: rows.filter(signal=signal) for name, rows in tables.items()}, values
