"""Plots of the whole GWAS."""

import json
import math
from typing import Any

import numpy as np
import polars as pl

from finecal.regions import chromosome_order
from finecal.report.figure import (
    GREY,
    INK,
    ORANGE,
    Figure,
    Spec,
    category,
    guide,
    marks,
    number,
    panel,
    tips,
)
from finecal.results.contents import Contents

P_AXIS = "−log₁₀ p"
# Above this, one signal would flatten all the others, so the axis is compressed.
_HIGHEST_LINEAR = 60


def manhattan(result: Contents) -> Figure:
    """Every variant's p along the genome, with the signals marked."""
    points = result.plots["manhattan"]
    spans = points.group_by("chrom").agg(start=pl.col("pos").min(), end=pl.col("pos").max()).rows()
    spans.sort(key=lambda span: chromosome_order(span[0]))
    names, starts, ends = (np.array(column) for column in zip(*spans, strict=True))
    lengths = (ends - starts + 1) / 1e6
    lengths += lengths.sum() / 300
    origins = np.zeros(1) if len(names) == 1 else lengths.cumsum() - lengths - starts / 1e6

    def by_chromosome(values: Any) -> pl.Expr:
        return pl.col("chrom").replace_strict(names.tolist(), values.tolist(), default=None)

    x = (by_chromosome(origins) + pl.col("pos") / 1e6).round(4)
    axis: Spec = {"title": f"Chromosome {names[0]} (Mb)"}
    if len(names) > 1:
        middles = (lengths.cumsum() - lengths / 2).round(4).tolist()
        label = f"{json.dumps(names.tolist())}[indexof({json.dumps(middles)}, datum.value)]"
        axis = {
            "title": "Chromosome",
            "values": middles,
            "labelExpr": label,
            "ticks": False,
            "labelPadding": 6,
        }
        axis |= {"labelOverlap": "greedy", "tickCount": len(middles)}
    ends_at = [origins[0] + starts[0] / 1e6, origins[-1] + ends[-1] / 1e6]
    along = number(
        "x", axis=axis, scale={"domain": ends_at, "nice": False, "zero": False, "padding": 8}
    )
    threshold = -math.log10(result.record["options"]["alpha"])
    height = _p_axis("y", max(points["neglog10p"].to_numpy().max(), threshold))
    shade = category("band", {"a": "#52606d", "b": "#9aa5b1"}, legend=None)
    signal_mark = {
        "type": "point",
        "shape": "diamond",
        "size": 90,
        "color": ORANGE,
        "stroke": INK,
        "strokeWidth": 0.7,
        "cursor": "pointer",
    }
    layout = panel(
        marks(
            "variants",
            {"type": "circle", "size": 14, "opacity": 1, "aria": False},
            x=along,
            y=height,
            color=shade,
        ),
        guide("threshold", y=number("y")),
        marks(
            "signals",
            signal_mark,
            x=along,
            y=height,
            tooltip=tips(signal="Signal", id="Top variant", locus="Locus", y=f"{P_AXIS}:.1f"),
        ),
        width=760,
        height=240,
    )
    y = pl.col("neglog10p").round(2)
    data = {
        "variants": points.select(x=x, y=y, band=by_chromosome(np.resize(["a", "b"], len(names)))),
        "threshold": pl.DataFrame({"y": [threshold]}),
        "signals": result.signals.select("signal", "id", "locus", x=x, y=y),
    }
    return Figure(layout, data)


def qq(result: Contents) -> Figure:
    """Observed p-values against those expected with no effect anywhere."""
    points = result.plots["qq"].select(pl.all().round(3))
    expected, observed = points.to_numpy().max(axis=0)
    # The axis may be compressed, so the line of equality is drawn through points.
    equal = {"type": "line", "color": GREY, "strokeDash": [4, 3], "strokeWidth": 1}
    line = marks("quantiles", equal, x=number("expected"), y=number("expected"))
    height = _p_axis("observed", max(expected, observed)) | {"title": f"Observed {P_AXIS}"}
    dots = marks(
        "quantiles",
        {"type": "circle", "size": 14, "color": "#52606d", "opacity": 1},
        x=number("expected", f"Expected {P_AXIS}"),
        y=height,
    )
    return Figure(panel(dots, line, width=240, height=240), {"quantiles": points})


def _p_axis(field: str, highest: float) -> Spec:
    if highest <= _HIGHEST_LINEAR:
        return number(field, P_AXIS, scale={"domain": [0, highest * 1.06], "nice": False})
    ticks = [0] + [
        step * 10**power
        for power in range(1, 12)
        for step in (1, 2, 5)
        if step * 10**power <= highest
    ]
    scale = {"type": "symlog", "constant": 10, "domain": [0, highest * 1.2], "nice": False}
    return number(field, P_AXIS, scale=scale, axis={"values": ticks, "tickCount": len(ticks)})
