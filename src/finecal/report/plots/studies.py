"""Plots for corrected effects, simulations and plans."""

from itertools import cycle

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from finecal import defaults
from finecal.arguments import as_array, checked
from finecal.effects.scoring import estimate_columns, significant_rows
from finecal.errors import require, require_choice
from finecal.io.frames import as_frame, as_numbers, as_text
from finecal.report import alt
from finecal.report.figure import Figure, spec_of
from finecal.report.style import BLUE, GREEN, INK, ORANGE, PINK, RED, SKY, diagonal, each, guide
from finecal.report.style import table as chart_of

_PALETTE = (BLUE, ORANGE, GREEN, PINK, SKY, RED, INK)
_SHAPES = ("circle", "triangle", "square", "diamond", "cross", "triangle-down")
_DENSITY_POINTS = 200
_MOST_BINS = 1000


def _against_truth(corrected: object, truth: str, alpha: float) -> pl.DataFrame:
    """The significant variants' true, raw and corrected effects, as numbers."""
    table = significant_rows(corrected, alpha)
    needs = f"This plot needs significant variants, and their columns beta and {truth}."
    require({truth, "beta"} <= set(table.columns), needs)
    columns = dict.fromkeys([truth, *estimate_columns(table).values()])
    table = pl.DataFrame([as_numbers(table[name], "The table") for name in columns])
    table = table.select(pl.when(pl.all().is_finite()).then(pl.all()).name.keep())
    table = table.drop_nulls([truth, "beta"])
    require(len(table), needs)
    return table.select(column for column in table if column.count())


@checked
def errors_by_method(
    corrected: object, *, truth: str = "true_beta", alpha: float = defaults.ALPHA
) -> Figure:
    """Box plots of each method's error on the significant variants. Above 0 is an overstatement.

    Parameters
    ----------
    corrected
        A table from `correct_effects`, with the true effects.
    truth
        The column of true effects.
    alpha
        The p-value under which a variant is significant.

    Returns
    -------
    Figure
        It shows itself in a notebook, and `save` writes it.

    Examples
    --------
    >>> corrected = fc.correct_effects(fc.simulate_variants(2000, n=20_000))
    >>> fc.plots.errors_by_method(corrected).save("errors.svg")
    """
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


@checked
def effect_densities(
    corrected: object,
    *,
    truth: str = "true_beta",
    method: str = "default",
    alpha: float = defaults.ALPHA,
) -> Figure:
    """The sizes of the significant variants' true, raw and corrected effects.

    Parameters
    ----------
    corrected
        A table from `correct_effects`, with the true effects.
    truth
        The column of true effects.
    method
        The method whose corrected effects are drawn.
    alpha
        The p-value under which a variant is significant.

    Returns
    -------
    Figure
        It shows itself in a notebook, and `save` writes it.

    Examples
    --------
    >>> corrected = fc.correct_effects(fc.simulate_variants(2000, n=20_000))
    >>> fc.plots.effect_densities(corrected).save("densities.svg")
    """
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


@checked
def calibration(
    predicted: ArrayLike, observed: ArrayLike, *, bins: int = 10, title: str = "pip"
) -> Figure:
    """How often events happened, with 95% intervals, by bins of their predicted probability.

    Parameters
    ----------
    predicted
        Each event's probability.
    observed
        Whether it happened.
    bins
        The number of bins, which are of equal width.
    title
        What the probabilities are called on the axis.

    Returns
    -------
    Figure
        It shows itself in a notebook, and `save` writes it.

    Examples
    --------
    >>> fc.plots.calibration([0.1, 0.2, 0.9], [False, False, True]).save("calibration.svg")
    """
    predicted = as_array("predicted", predicted, dimensions=1, finite=True).astype(float)
    observed = as_array("observed", observed, dimensions=1, length=len(predicted), finite=True)
    require(1 <= bins <= _MOST_BINS, f"`bins` must be from 1 to {_MOST_BINS:,}.")
    table = pl.DataFrame({"predicted": predicted, "observed": observed.astype(float)})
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


@checked
def plan(table: object, *, strategy: str | None = None) -> Figure:
    """Median set size, and success (a set under ten that holds the cause), against power.

    Parameters
    ----------
    table
        From `plan_study`.
    strategy
        The strategy to draw. By default, the table's last.

    Returns
    -------
    Figure
        It shows itself in a notebook, and `save` writes it.

    Examples
    --------
    >>> haplotypes = fc.read_haplotypes("example/panel.vcf.gz", region="20:2000000-2100000")
    >>> table = fc.plan_study(
    ...     haplotypes, n=[5000, 20_000], frequency=0.3, odds_ratio=1.2,
    ...     strategies=["standard"], replicates=20,
    ... )
    >>> fc.plots.plan(table).save("plan.svg")
    """
    table = as_frame(table)
    texts, numbers = ("strategy", "ancestry", "genotyping"), ("power", "median_size", "success")
    require(
        len(table) and {*texts, *numbers} <= set(table.columns), "`table` must be from plan_study."
    )
    table = pl.DataFrame(
        [as_text(table[name]) for name in texts]
        + [as_numbers(table[name], "`table`") for name in numbers]
    )
    strategy = strategy or str(table["strategy"][-1])
    require_choice("strategy", strategy, table["strategy"].drop_nulls().unique(maintain_order=True))
    design = pl.concat_str("ancestry", "genotyping", separator=", ", ignore_nulls=True)
    table = table.filter(strategy=strategy).select(*numbers, design=design)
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
