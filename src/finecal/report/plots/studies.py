"""Plots for corrected effects, simulations and plans."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from finecal import defaults
from finecal.effects.scoring import estimate_columns, significant_rows
from finecal.errors import require
from finecal.io.frames import as_frame
from finecal.report.figure import (
    BLUE,
    GREEN,
    INK,
    ORANGE,
    PINK,
    RED,
    SKY,
    Figure,
    category,
    diagonal,
    guide,
    marks,
    number,
    panel,
    tips,
)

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
    y = {"field": "method", "type": "nominal", "sort": None, "title": None}
    title = "Overstatement of the true effect (quartiles and central 95%)"
    layout = panel(
        guide("zero", x=number("x")),
        marks(
            "boxes",
            {"type": "rule", "color": INK},
            y=y,
            x=number("low", title),
            x2={"field": "high"},
        ),
        marks(
            "boxes",
            {"type": "bar", "color": SKY, "height": 13},
            y=y,
            x=number("q1", title),
            x2={"field": "q3"},
        ),
        marks(
            "boxes",
            {"type": "tick", "color": INK, "size": 13, "thickness": 2},
            y=y,
            x=number("median", title),
        ),
        width=420,
        height=22 * len(data),
    )
    return Figure(layout, {"boxes": data, "zero": pl.DataFrame({"x": [0]})})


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
    dashes = {
        "field": "kind",
        "type": "nominal",
        "title": None,
        "scale": {"domain": list(columns), "range": [[1, 0], [2, 2], [7, 3]]},
    }
    colour = category("kind", dict(zip(columns, (INK, ORANGE, BLUE), strict=True)))
    lines = marks(
        "curves",
        {"type": "line"},
        x=number("effect", "Size of effect"),
        y=number("density", "Density"),
        color=colour,
        strokeDash=dashes,
    )
    return Figure(panel(lines, width=420), {"curves": pl.concat(curves)})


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
    line, data = diagonal(0, 1)
    x, y = number("predicted", f"Mean {title} in the bin"), number("observed", "Share observed")
    bars = marks(
        "bins", {"type": "rule", "color": BLUE}, x=x, y=y | {"field": "low"}, y2={"field": "high"}
    )
    dots = marks("bins", {"type": "point", "color": BLUE}, x=x, y=y, tooltip=tips(count="Count:,d"))
    return Figure(
        panel(line, bars, dots, width=260, height=260), data | {"bins": table.sort("bin")}
    )


def plan(table: Any, *, strategy: str | None = None) -> Figure:
    """Median set size, and success (a set under ten that holds the cause), against power."""
    table = as_frame(table)
    table = table.filter(strategy=strategy or table["strategy"][-1])
    design = pl.concat_str("ancestry", "genotyping", separator=", ", ignore_nulls=True)
    table = table.select("power", "median_size", "success", design=design)
    designs = table["design"].unique(maintain_order=True).to_list()
    colour = category(
        "design", {name: _PALETTE[i % len(_PALETTE)] for i, name in enumerate(designs)}
    )
    shape = {
        "field": "design",
        "type": "nominal",
        "title": None,
        "scale": {"domain": designs, "range": list(_SHAPES)},
    }
    x = number("power", "Power", scale={"domain": [0, 1], "padding": 8})
    heights = (
        number("median_size", "Median variants in the set", scale={"type": "log"}),
        number("success", "Success", scale={"domain": [0, 1]}),
    )
    panels = [
        panel(marks("cells", {"type": "point", "size": 55}, x=x, y=y, color=colour, shape=shape))
        for y in heights
    ]
    return Figure({"hconcat": panels}, {"cells": table})
