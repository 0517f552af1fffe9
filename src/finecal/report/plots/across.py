"""Plots across a run's signals."""

from __future__ import annotations

import numpy as np
import polars as pl

from finecal.arguments import checked
from finecal.errors import require
from finecal.report import alt
from finecal.report.figure import Figure, layout
from finecal.report.style import (
    BLUE,
    INK,
    SET_COLOURS,
    SKY,
    diagonal,
    each,
    guide,
    layered,
    log_ticks,
    table,
    value,
)
from finecal.results.contents import Contents
from finecal.results.derived import variant_name

_SHORTLIST_POINTS = 400
_WIDTH, _HEIGHT = 300, 230


def _signals(name: str) -> alt.Chart:
    return table(name).mark_point(size=45, opacity=0.75, color=BLUE, cursor="pointer")


def _tooltips(*more: alt.Tooltip) -> list[alt.Tooltip]:
    return [
        alt.Tooltip("signal:N", title="Signal"),
        alt.Tooltip("id:N", title="Top variant"),
        *more,
    ]


@checked
def mass_and_coverage(result: Contents) -> Figure:
    """Each set's mass, against the chance that it holds the causal variant.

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
    >>> fc.plots.mass_and_coverage(fc.load("example")).save("mass_and_coverage.svg")
    """
    sets = pl.concat(
        result.signals.select(
            "signal",
            variant_name(),
            set=pl.lit(name),
            mass=f"{name}_mass",
            coverage=f"{name}_coverage",
        )
        for name in SET_COLOURS
    ).drop_nulls("coverage")
    require(len(sets), "No signal has a coverage to plot: that needs an LD panel.")
    level = result.record["options"]["level"]
    lowest = [sets[name].to_numpy().min(initial=level) - 0.01 for name in ("mass", "coverage")]
    return Figure(_mass_and_coverage(), {"sets": sets}, {"level": level, "lowest": lowest})


@layout
def _mass_and_coverage() -> alt.LayerChart:
    x, y = (
        alt.Scale(domain=[value(f"lowest[{k}]"), 1], nice=False, zero=False, padding=8)
        for k in (0, 1)
    )
    legend = alt.Legend(title=None, labelExpr="datum.label + ' set'")
    dots = _signals("sets").encode(
        alt.X("mass:Q", title="Mass", scale=x),
        alt.Y("coverage:Q", title="Coverage", scale=y),
        alt.Color("set:N", scale=each(SET_COLOURS), legend=legend),
        alt.Shape(
            "set:N", scale=each({"standard": "circle", "adjusted": "triangle"}), legend=legend
        ),
        tooltip=_tooltips(
            alt.Tooltip("set:N", title="Set"),
            alt.Tooltip("mass:Q", title="Mass", format=".3f"),
            alt.Tooltip("coverage:Q", title="Coverage", format=".3f"),
        ),
    )
    return layered(guide("coverage asked for", y="level"), dots, width=_WIDTH, height=_HEIGHT)


@checked
def set_sizes(result: Contents) -> Figure:
    """The size of each signal's adjusted set, against that of its standard set.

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
    >>> fc.plots.set_sizes(fc.load("example")).save("set_sizes.svg")
    """
    sizes = result.signals.drop_nulls("adjusted_coverage").select(
        "signal", variant_name(), "standard_size", "adjusted_size"
    )
    require(len(sizes), "No signal has a checked set to plot: that needs an LD panel.")
    largest = float(sizes.drop("signal", "id").to_numpy().max(initial=10))
    return Figure(_set_sizes(), {"sizes": sizes}, {"largest": largest, "ticks": log_ticks(largest)})


@layout
def _set_sizes() -> alt.LayerChart:
    scale = alt.Scale(type="log", domain=[1, value("largest")], nice=False, padding=8)
    axis = alt.Axis(values=value("ticks"), format=",d")
    x, y = (f"Variants in the {name} set (log scale)" for name in SET_COLOURS)
    dots = _signals("sizes").encode(
        alt.X("standard_size:Q", title=x, scale=scale, axis=axis),
        alt.Y("adjusted_size:Q", title=y, scale=scale, axis=axis),
        tooltip=_tooltips(
            alt.Tooltip("standard_size:Q", title="Standard set"),
            alt.Tooltip("adjusted_size:Q", title="Adjusted set"),
        ),
    )
    return layered(dots, diagonal("1", "largest", "same size"), width=_WIDTH, height=_HEIGHT)


@checked
def corrected_effects(result: Contents) -> Figure:
    """Each top variant's raw and corrected effect, for the allele that raises the trait.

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
    >>> fc.plots.corrected_effects(fc.load("example")).save("corrected_effects.svg")
    """
    sign = pl.when(pl.col("beta") < 0).then(-1).otherwise(1)
    effects = result.signals.drop_nulls("beta_corrected").select(
        "signal", variant_name(), pl.col("beta", "^beta_corrected.*$") * sign
    )
    require(len(effects), "No signal has an effect to plot: the file gave none.")
    highest = float(effects["beta"].to_numpy().max()) * 1.05
    return Figure(_corrected_effects(), {"effects": effects}, {"highest": highest})


@layout
def _corrected_effects() -> alt.LayerChart:
    x = alt.X("beta:Q", title="Raw effect").scale(domain=[0, value("highest")], nice=False)
    title = "Corrected effect, 95% interval"
    bars = table("effects").mark_rule(color=SKY, opacity=0.7, aria=False)
    bars = bars.encode(x, alt.Y("beta_corrected_low:Q", title=title), y2="beta_corrected_high")
    dots = _signals("effects").encode(
        x,
        alt.Y("beta_corrected:Q", title=title),
        tooltip=_tooltips(
            alt.Tooltip("beta:Q", title="Raw", format=".3g"),
            alt.Tooltip("beta_corrected:Q", title="Corrected", format=".3g"),
        ),
    )
    line = diagonal("0", "highest", "no winner’s curse")
    return layered(line, bars, dots, width=_WIDTH, height=_HEIGHT)


@checked
def shortlist(result: Contents) -> Figure:
    """How many causal variants to expect among the first so many of the shortlist.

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
    >>> fc.plots.shortlist(fc.load("example")).save("shortlist.svg")
    """
    ranked = result.shortlist.select("id", "expected_causal").with_row_index("rank", 1)
    if len(ranked) > _SHORTLIST_POINTS:
        ranks = np.geomspace(1, len(ranked), _SHORTLIST_POINTS).round().astype(int)
        ranked = ranked[np.unique(ranks) - 1]
    return Figure(_shortlist(), {"ranked": ranked}, {"ticks": log_ticks(len(result.shortlist))})


@layout
def _shortlist() -> alt.Chart:
    x = alt.X("rank:Q", title="Variants followed up (log scale)").scale(type="log", nice=False)
    return (
        table("ranked")
        .mark_line(color=INK, strokeWidth=1.5, point=alt.OverlayMarkDef(size=10, color=INK))
        .encode(
            x.axis(values=value("ticks"), format=",d"),
            alt.Y("expected_causal:Q", title="Expected causal variants"),
            tooltip=[
                alt.Tooltip("rank:Q", title="Variants", format=",d"),
                alt.Tooltip("expected_causal:Q", title="Expected causal", format=".2f"),
                alt.Tooltip("id:N", title="Last added"),
            ],
        )
        .properties(width=_WIDTH, height=_HEIGHT)
    )
