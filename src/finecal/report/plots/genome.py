"""Plots of the whole GWAS."""

from __future__ import annotations

import math

import numpy as np
import polars as pl

from finecal.arguments import checked
from finecal.regions import chromosome_order
from finecal.report import alt
from finecal.report.figure import Figure, layout
from finecal.report.style import (
    GREY,
    INK,
    ORANGE,
    P_AXIS,
    SLATE,
    dashed_as,
    each,
    guide,
    layered,
    log_ticks,
    table,
    value,
)
from finecal.results.contents import Contents
from finecal.results.derived import variant_name

# Above this, one signal would flatten all the others, so the axis is compressed.
_HIGHEST_LINEAR = 60


@checked
def manhattan(result: Contents) -> Figure:
    """Every variant's p along the genome, with the signals marked.

    Parameters
    ----------
    result
        What `run` or `load` returned.

    Returns
    -------
    Figure
        It shows itself in a notebook, and `save` writes it.

    Examples
    --------
    >>> fc.plots.manhattan(fc.load("example")).save("manhattan.svg")
    """
    points = result.plots["manhattan"]
    spans = points.group_by("chrom").agg(start=pl.col("pos").min(), end=pl.col("pos").max()).rows()
    spans.sort(key=lambda span: chromosome_order(span[0]))
    names, starts, ends = (np.array(column) for column in zip(*spans, strict=True))
    lengths = (ends - starts + 1) / 1e6
    lengths += lengths.sum() / 300
    origins = np.zeros(1) if len(names) == 1 else lengths.cumsum() - lengths - starts / 1e6

    def by_chromosome(values: np.ndarray) -> pl.Expr:
        return pl.col("chrom").replace_strict(names.tolist(), values.tolist(), default=None)

    x = (by_chromosome(origins) + pl.col("pos") / 1e6).round(4)
    y = pl.col("neglog10p").round(2)
    threshold = -math.log10(result.record["options"]["alpha"])
    highest = max(points["neglog10p"].to_numpy().max(), threshold)
    data = {
        "variants": points.select(x=x, y=y, band=by_chromosome(np.arange(len(names)) % 2)),
        "signals": result.signals.select("signal", variant_name(), "locus", x=x, y=y),
    }
    values = _p_values(highest) | {
        "threshold": threshold,
        "ends": [origins[0] + starts[0] / 1e6, origins[-1] + ends[-1] / 1e6],
        "names": names.tolist(),
        "middles": (lengths.cumsum() - lengths / 2).round(4).tolist(),
    }
    options = len(names) > 1, bool(highest > _HIGHEST_LINEAR), len(result.signals) > 0
    return Figure(_manhattan(*options), data, values)


@layout
def _manhattan(several: bool, compressed: bool, has_signals: bool) -> alt.LayerChart:
    x = alt.X("x:Q", title=None).scale(domain=value("ends"), nice=False, zero=False, padding=8)
    if several:
        x = x.axis(
            values=value("middles"), labelExpr="names[indexof(middles, datum.value)]",
            tickCount=value("length(middles)"), labelOverlap="greedy", ticks=False, labelPadding=6,
        )  # fmt: skip
    y = _p_axis("y", P_AXIS, compressed)
    band = alt.Color(
        "band:N", scale=alt.Scale(domain=[0, 1], range=[SLATE, "#9aa5b1"]), legend=None
    )
    variants = table("variants").mark_circle(size=14, opacity=1, aria=False).encode(x, y, band)
    signals = (
        table("signals")
        .transform_calculate(kind="'signal'")
        .mark_point(size=90, fill=ORANGE, stroke=INK, strokeWidth=0.7, cursor="pointer")
        .encode(
            x,
            y,
            alt.Shape("kind:N", scale=each({"signal": "diamond"}), title=None),
            tooltip=[
                alt.Tooltip("signal:N", title="Signal"),
                alt.Tooltip("id:N", title="Top variant"),
                alt.Tooltip("locus:N", title="Locus"),
                alt.Tooltip("y:Q", title=P_AXIS, format=".1f"),
            ],
        )
    )
    # An axis's own title cannot be a value.
    words = "Chromosome" if several else value("'Chromosome ' + names[0] + ' (Mb)'")
    title = alt.Title(words, orient="bottom", anchor="middle", fontSize=12, fontWeight="normal")
    layers = [variants, guide("significance threshold", y="threshold"), *[signals] * has_signals]
    return layered(*layers, title=title, width=760, height=220)


@checked
def qq(result: Contents) -> Figure:
    """Observed p-values against those expected with no effect anywhere.

    Parameters
    ----------
    result
        What `run` or `load` returned.

    Returns
    -------
    Figure
        It shows itself in a notebook, and `save` writes it.

    Examples
    --------
    >>> fc.plots.qq(fc.load("example")).save("qq.svg")
    """
    points = result.plots["qq"].select(pl.all().round(3))
    highest = float(points.to_numpy().max())
    return Figure(_qq(highest > _HIGHEST_LINEAR), {"quantiles": points}, _p_values(highest))


@layout
def _qq(compressed: bool) -> alt.LayerChart:
    base = table("quantiles").encode(alt.X("expected:Q", title=f"Expected {P_AXIS}"))
    dots = base.mark_circle(size=14, color=SLATE, opacity=1, aria=False).encode(
        _p_axis("observed", f"Observed {P_AXIS}", compressed)
    )
    # The axis may be compressed, so the line of equality is drawn through points.
    line = dashed_as("no effect", base.mark_line(color=GREY, strokeWidth=1).encode(y="expected:Q"))
    return layered(dots, line, width=240, height=236)


def _p_values(highest: float) -> dict[str, object]:
    ticks = [tick for tick in log_ticks(highest, (1, 2, 5)) if tick >= 10]
    return {"highest": highest, "ticks": [0, *ticks]}


def _p_axis(field: str, title: str, compressed: bool) -> alt.Y:
    if not compressed:
        return alt.Y(f"{field}:Q", title=title).scale(
            domain=[0, value("highest * 1.06")], nice=False
        )
    return (
        alt.Y(f"{field}:Q", title=f"{title} (compressed scale)")
        .scale(type="symlog", constant=10, domain=[0, value("highest * 1.2")], nice=False)
        .axis(values=value("ticks"), tickCount=value("length(ticks)"))
    )
