"""The panels of a regional plot. They share an axis, from the figure's value `first` to `last`."""

from __future__ import annotations

from collections import defaultdict

import numpy as np
import polars as pl

from finecal.arrays import IntArray
from finecal.report import alt
from finecal.report.style import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    P_AXIS,
    PALE,
    PURPLE,
    SLATE,
    each,
    layered,
    table,
    value,
)
from finecal.results.thinning import R2_STEPS

WIDTH = 620
# ColorBrewer's blue to red, which stays in order for colour-blind readers.
_R2_COLOURS = {
    "0–.2": "#4575b4",
    ".2–.4": "#abd9e9",
    ".4–.6": "#fee090",
    ".6–.8": "#fc8d59",
    ".8–1": "#d73027",
}
_UNKNOWN = "unknown"
_MOST_LANES, _COLUMNS = 6, 300
_CHARACTERS_ACROSS = {"wide": 90, "narrow": 44}  # of gene names


def along(field: str = "pos", *, labelled: bool = False) -> alt.X:
    x = alt.X(f"{field}:Q", title="Position (Mb)" if labelled else None)
    x = x.scale(domain=[value("first"), value("last")], nice=False, zero=False, padding=8)
    return x.axis(labels=labelled, labelExpr="format(datum.value / 1e6, '.4~f')")


def _where() -> list[alt.Tooltip]:
    return [
        alt.Tooltip("id:N", title="Variant"),
        alt.Tooltip("pos:Q", title="Position", format=",d"),
    ]


def association_panel(
    points: str,
    tops: str,
    *,
    has_ld: bool,
    title: str | list[str] = P_AXIS,
    measure: str = P_AXIS,
    height: int = 190,
    legend: bool = True,
    labelled: bool = False,
) -> alt.LayerChart:
    """−log10 p by position. The two names are of tables with `id`, `pos` and `neglog10p`.

    `points` also has `r2`. `tops` has `own`, which is false for another signal's top variant, and
    a `label` to print at `label_pos` above the panel, where it covers no point.
    `measure` is what tooltips call the height, if `neglog10p` holds something else.
    """
    x, y = along(labelled=labelled), alt.Y("neglog10p:Q", title=title).scale(nice=False, padding=6)
    tooltips = [*_where(), alt.Tooltip("neglog10p:Q", title=measure, format=".2f")]
    dots = (
        table(points)
        .transform_calculate(id="datum.id || 'at this position'")
        .mark_point(size=34, color=GREY, stroke=INK, strokeWidth=0.25, invalid=None, aria=False)
        .encode(x, y, tooltip=tooltips)
    )
    if has_ld:
        step = " + ".join(f"(datum.r2 >= {edge})" for edge in R2_STEPS)
        names = f"{list(_R2_COLOURS)}[{step}]"
        key = alt.Legend(
            title="r²",
            symbolStrokeWidth=0.25,
            symbolSize=50,
            columnPadding=value("narrow ? 2 : 7"),
            offset=16,
        )
        dots = dots.transform_calculate(
            linkage=f"isValid(datum.r2) ? {names} : '{_UNKNOWN}'"
        ).encode(
            alt.Fill(
                "linkage:N",
                scale=each(_R2_COLOURS | {_UNKNOWN: PALE}),
                legend=key if legend else None,
            ),
            alt.Order("r2:Q"),
            tooltip=[*tooltips, alt.Tooltip("r2:Q", title="r² with the top variant", format=".2f")],
        )
    marked = (
        table(tops).transform_calculate(kind="datum.own ? 'top variant' : 'other signal'").encode(x)
    )
    kinds = f"slice(['top variant', 'other signal'], 0, length(data('{tops}')))"
    colours = each({"top variant": PURPLE, "other signal": "white"})
    key = alt.Legend(title=None, values=value(kinds), symbolSize=90, symbolStrokeWidth=1, offset=16)
    diamonds = marked.mark_point(
        shape="diamond", size=110, opacity=1, stroke=INK, strokeWidth=1, cursor="pointer"
    ).encode(y, alt.Fill("kind:N", scale=colours, legend=key if legend else None), tooltip=tooltips)
    lines = marked.mark_rule(color=PALE, strokeDash=[2, 2], aria=False)
    layers = [lines, dots, diamonds]
    if legend:
        labels = marked.transform_filter("datum.label").mark_text(y=-5, fontSize=10, color=SLATE)
        layers.append(labels.encode(along("label_pos", labelled=labelled), text="label:N"))
    return layered(*layers, width=WIDTH, height=height).resolve_scale(fill="independent")


def pip_panel(
    variants: str, *, has_adjusted: bool, has_untested: bool, labelled: bool
) -> alt.LayerChart:
    """Each listed variant's `pip`, by `in_standard`, `in_adjusted` and `tested`."""
    base = table(variants).encode(
        along(labelled=labelled), alt.Y("pip:Q", title="PIP").axis(tickCount=3)
    )
    names = ["neither", "standard", "adjusted", "both"] if has_adjusted else ["no", "yes"]
    colours = dict(zip(names, (PALE, BLUE, ORANGE, INK), strict=False))
    key = alt.Legend(title="In set", values=names[::-1], symbolSize=60)
    dots = (
        base.transform_calculate(
            set=f"{names}[datum.in_standard + {2 * has_adjusted} * datum.in_adjusted]"
        )
        .mark_point(size=46, opacity=1, stroke="white", strokeWidth=0.4, aria=False)
        .encode(
            alt.Fill("set:N", scale=each(colours), legend=key),
            alt.Order("pip:Q"),
            tooltip=[
                *_where(),
                alt.Tooltip("pip:Q", title="PIP", format=".3f"),
                alt.Tooltip("set:N", title="In set"),
            ],
        )
    )
    if has_untested:
        shapes = each({"tested": "circle", "not tested": "triangle"})
        key = alt.Legend(title=None, symbolSize=60, symbolFillColor=GREY)
        dots = dots.transform_calculate(kind="datum.tested ? 'tested' : 'not tested'")
        dots = dots.encode(alt.Shape("kind:N", scale=shapes, legend=key))
    stems = base.mark_rule(color=PALE, aria=False).encode(y2=alt.Y2Datum(0))
    return layered(stems, dots, width=WIDTH, height=90)


def gene_panel(genes: str) -> alt.LayerChart:
    """The genes of a table that `gene_lanes` made."""
    base = table(genes).transform_calculate(
        lane=f"min(narrow ? datum.narrow_lane : datum.wide_lane, {_MOST_LANES})",
        middle="narrow ? datum.narrow_middle : datum.wide_middle",
        label="datum.name + (datum.strand == '+' ? '→' : datum.strand == '-' ? '←' : '')",
    )
    base = base.encode(alt.Y("lane:O", axis=None), alt.Tooltip("name:N", title="Gene"))
    bodies = base.mark_rule(strokeWidth=4, strokeCap="square", color=SLATE, yOffset=6, aria=False)
    # Genes that find no lane share the last one, and keep their name for the tooltip.
    names = base.transform_filter(f"datum.lane < {_MOST_LANES}").mark_text(
        fontSize=10, fontStyle="italic", dy=-3
    )
    return layered(
        bodies.encode(along("start", labelled=True), x2="end"),
        names.encode(along("middle", labelled=True), text="label:N"),
        width=WIDTH,
        height=alt.Step(22),
    )


def stacked(*panels: alt.LayerChart) -> alt.VConcatChart:
    """Panels one above another, under the figure's value `heading`."""
    title = alt.Title(value("heading"), limit=value(f"narrow ? 320 : {WIDTH}"))
    return alt.vconcat(*panels, spacing=8, title=title).resolve_scale(
        fill="independent", shape="independent"
    )


def gene_lanes(genes: pl.DataFrame, regions: pl.DataFrame) -> pl.DataFrame:
    """The genes in each region of `chrom`, `first` and `last`, beside the region's other columns.

    Each gene takes the first lane where it and its name have room, in a wide plot and in a narrow
    one. The region's `nearest_gene`, if it has one, goes first, and then the longest.
    """
    later = [pl.col("name").ne_missing(pl.col("nearest_gene"))] * ("nearest_gene" in regions)
    inside = (
        regions.with_row_index("region")
        .join_where(
            genes.rename({"chrom": "on"}),
            pl.col("chrom") == pl.col("on"),
            pl.col("end") >= pl.col("first"),
            pl.col("start") <= pl.col("last"),
        )
        .sort("region", *later, pl.col("start") - pl.col("end"), "start", "name")
        .with_columns(pl.col("start", "end").clip("first", "last"), pl.col("name").fill_null(""))
    )
    region, first, last, start, end = inside["region", "first", "last", "start", "end"].to_numpy().T
    letters = inside["name"].str.len_chars().to_numpy() + 3
    for kind, across in _CHARACTERS_ACROSS.items():
        half = letters * (last - first) / across / 2
        middle = np.clip((start + end) / 2, first + half, last - half)
        ends = np.array([np.minimum(start, middle - half), np.maximum(end, middle + half)])
        lanes = _lanes(
            region, *((ends - first).clip(0) * _COLUMNS // (last - first + 1)).astype(int)
        )
        inside = inside.with_columns(
            pl.Series(f"{kind}_lane", lanes, pl.Int64),
            pl.Series(f"{kind}_middle", middle.astype(int)),
        )
    return inside.drop("region", "chrom", "on", "first", "last")


def _lanes(regions: IntArray, lefts: IntArray, rights: IntArray) -> list[int]:
    """A lane is a number with one bit for each of its columns that is taken."""
    lanes, taken = [], defaultdict[int, list[int]](lambda: [0] * (_MOST_LANES + 1))
    for region, left, right in zip(regions.tolist(), lefts.tolist(), rights.tolist(), strict=True):
        own, needed = taken[region], (2 << right) - (1 << left)
        lanes.append(next((k for k in range(_MOST_LANES) if not own[k] & needed), _MOST_LANES))
        own[lanes[-1]] |= needed
    return lanes
