"""Plots for corrected effects, simulations and plans."""

from itertools import cycle
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from finecal import defaults
from finecal.effects.scoring import estimate_columns, significant_rows
from finecal.errors import require
from finecal.io.frames import as_frame
from finecal.report import alt
from finecal.report.figure import Figure, spec_of
from finecal.report.style import BLUE, GREEN, INK, ORANGE, PINK, RED, SKY, diagonal, each, guide
from finecal.report.style import table as chart_of

_PALETTE = (BLUE, ORANGE, GREEN, PINK, SKY, RED, INK)
_SHAPES = ("circle", "triangle", "square", "diamond", "cross", "triangle-down")
_DENSITY_POINTS = 200


def _against_truth(corrected: Any, truth: str, alpha: float) -> pl.DataFrame:
    table = significant_rows(corrected, alpha)
    require(
        truth in table and len(table),
        f"This plot needs significant variants, and their column {truth}.",
    )
    return table


def errors_by_method(
    corrected: Any, *, truth: str = "true_beta", alpha: float = defaults.ALPHA
) -> Figure:
    """Box plots of each method's error on the significant variants. Above 0 is an overstatement."""
    table, boxes = _against_truth(corrected, truth, alpha), []
    for method, column in estimate_columns(table).items():
        errors = ((table[column] - table[truth]) * table["beta"].sign()).drop_nulls().to_numpy()
        boxes.append((method, *np.quantile(errors, [0.025, 0.25, 0.5, 0.75, 0.975])))
    data = pl.DataFrame(boxes, ["method", "low", "q1", "median", "q3", "high"], orient="row")
    base = chart_of("boxes").encode(alt.Y("method:N", sort=None, title=None))
    title = "Overstatement of the true effect (quartiles and central 95%)"
    chart = alt.layer(
        guide(x="0"),
        base.mark_rule(color=INK).encode(alt.X("low:Q", title=title), x2="high"),
        base.mark_bar(color=SKY, height=13).encode(alt.X("q1:Q", title=title), x2="q3"),
        base.mark_tick(color=INK, size=13, thickness=2).encode(alt.X("median:Q", title=title)),
        width=420,
        height=22 * len(data),
    )
    return Figure(spec_of(chart), {"boxes": data})


def effect_densities(
    corrected: Any,
    *,
    truth: str = "true_beta",
    method: str = "default",
    alpha: float = defaults.ALPHA,
) -> Figure:
    """The sizes of the significant variants' true, raw and corrected effects."""
    table = _against_truth(corrected, truth, alpha)
    estimates = estimate_columns(table)
    require(method in estimates, f"The table has no estimates by {method}.")
    columns = {"true": truth, "raw": "beta", "corrected": estimates[method]}
    sizes = {
        name: (table[column] * table["beta"].sign()).drop_nulls().to_numpy()
        for name, column in columns.items()
    }
    everything = np.concatenate(list(sizes.values()))
    width = max(everything.std() * len(table) ** -0.2, 1e-12)  # Scott's rule
    grid = np.linspace(everything.min() - 3 * width, everything.max() + 3 * width, _DENSITY_POINTS)
    step = grid[1] - grid[0]
    kernel = np.exp(-0.5 * ((grid[:, None] - grid) / max(width, step)) ** 2)
    curves = []
    for name, values in sizes.items():
        density = kernel @ np.bincount(
            np.rint((values - grid[0]) / step).astype(int), minlength=len(grid)
        )
        curves.append(
            pl.DataFrame({"effect": grid, "density": density / density.sum() / step, "kind": name})
        )
    colours = each({"true": INK, "raw": ORANGE, "corrected": BLUE})
    dashes = each({"true": [1, 0], "raw": [2, 2], "corrected": [7, 3]})
    lines = (
        chart_of("curves")
        .mark_line()
        .encode(
            alt.X("effect:Q", title="Size of effect"),
            alt.Y("density:Q", title="Density"),
            alt.Color("kind:N", title=None, scale=colours),
            alt.StrokeDash("kind:N", title=None, scale=dashes),
        )
    )
    return Figure(spec_of(lines.properties(width=420, height=230)), {"curves": pl.concat(curves)})


def calibration(
    predicted: ArrayLike, observed: ArrayLike, *, bins: int = 10, title: str = "pip"
) -> Figure:
    """How often events happened, with 95% intervals, by bins of their predicted probability."""
    table = pl.DataFrame(
        {"predicted": np.asarray(predicted, float), "observed": np.asarray(observed, float)}
    )
    share = pl.col("observed").mean()
    # Agresti and Coull's interval, which does not vanish at 0 or 1.
    centre = (pl.col("observed").sum() + 2) / (pl.len() + 4)
    half = 1.96 * (centre * (1 - centre) / (pl.len() + 4)).sqrt()
    table = table.group_by((pl.col("predicted") * bins).floor().clip(0, bins - 1).alias("bin")).agg(
        pl.col("predicted").mean(),
        share,
        low=(centre - half).clip(0),
        high=(centre + half).clip(0, 1),
        count=pl.len(),
    )
    base = chart_of("bins").encode(alt.X("predicted:Q", title=f"Mean {title} in the bin"))
    bars = base.mark_rule(color=BLUE).encode(alt.Y("low:Q", title="Share observed"), y2="high")
    dots = base.mark_point(color=BLUE).encode(
        alt.Y("observed:Q", title="Share observed"), alt.Tooltip("count:Q", title="Count")
    )
    chart = alt.layer(diagonal("0", "1"), bars, dots, width=260, height=260)
    return Figure(spec_of(chart), {"bins": table.sort("bin")})


def plan(table: Any, *, strategy: str | None = None) -> Figure:
    """Median set size, and success (a set under ten that holds the cause), against power."""
    table = as_frame(table)
    table = table.filter(strategy=strategy or table["strategy"][-1])
    design = pl.concat_str("ancestry", "genotyping", separator=", ", ignore_nulls=True)
    table = table.select("power", "median_size", "success", design=design)
    designs = table["design"].unique(maintain_order=True).to_list()
    colours, shapes = (each(dict(zip(designs, cycle(looks)))) for looks in (_PALETTE, _SHAPES))
    dots = (
        chart_of("cells")
        .mark_point(size=55)
        .properties(width=300, height=230)
        .encode(
            alt.X("power:Q", title="Power").scale(domain=[0, 1], padding=8),
            alt.Color("design:N", title=None, scale=colours),
            alt.Shape("design:N", title=None, scale=shapes),
        )
    )
    size = alt.Y("median_size:Q", title="Median variants in the set (log scale)").scale(type="log")
    success = alt.Y("success:Q", title="Success").scale(domain=[0, 1])
    return Figure(spec_of(dots.encode(size) | dots.encode(success)), {"cells": table})
