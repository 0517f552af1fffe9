"""Plots across a run's signals."""

import numpy as np
import polars as pl

from finecal.report.figure import (
    BLUE,
    INK,
    SKY,
    Figure,
    Spec,
    category,
    diagonal,
    guide,
    marks,
    number,
    panel,
    tips,
)
from finecal.report.plots.signal import SET_COLOURS
from finecal.results.contents import Contents

_DOT = {"type": "point", "size": 45, "opacity": 0.75, "cursor": "pointer"}
_SIGNAL = {"signal": "Signal", "id": "Top variant"}
_SHORTLIST_POINTS = 400


def _square(low: float, high: float, **more: object) -> Spec:
    return {"domain": [low, high], "nice": False, "padding": 8, **(more or {"zero": False})}


def mass_and_coverage(result: Contents) -> Figure:
    """What each set claims, against how often such a set would hold the causal variant."""
    sets = pl.concat(
        result.signals.select(
            "signal", "id", set=pl.lit(name), mass=f"{name}_mass", coverage=f"{name}_coverage"
        )
        for name in SET_COLOURS
    ).drop_nulls("coverage")
    level = result.record["options"]["level"]
    lowest = [sets[name].to_numpy().min(initial=level) - 0.01 for name in ("mass", "coverage")]
    line, data = diagonal(max(lowest), 1)
    shape = {
        "field": "set",
        "type": "nominal",
        "title": None,
        "scale": {"domain": list(SET_COLOURS), "range": ["circle", "triangle"]},
    }
    dots = marks(
        "sets",
        _DOT,
        x=number("mass", "Mass", scale=_square(lowest[0], 1)),
        y=number("coverage", "Coverage", scale=_square(lowest[1], 1)),
        color=category("set", SET_COLOURS),
        shape=shape,
        tooltip=tips(**_SIGNAL, set="Set", mass="Mass:.3f", coverage="Coverage:.3f"),
    )
    data |= {"sets": sets, "level": pl.DataFrame({"coverage": [level]})}
    return Figure(panel(line, guide("level", y=number("coverage")), dots), data)


def set_sizes(result: Contents) -> Figure:
    """Each set's size before and after adjustment."""
    sizes = result.signals.drop_nulls("adjusted_coverage").select(
        "signal", "id", "standard_size", "adjusted_size"
    )
    largest = float(sizes.drop("signal", "id").to_numpy().max(initial=10))
    ticks = [
        step * 10**power for power in range(6) for step in (1, 3) if step * 10**power <= largest
    ]
    scales = {"scale": _square(1, largest, type="log"), "axis": {"values": ticks, "format": "d"}}
    line, data = diagonal(1, largest)
    dots = marks(
        "sizes", _DOT | {"color": BLUE},
        x=number("standard_size", "Variants in the standard set", **scales),
        y=number("adjusted_size", "Variants in the adjusted set", **scales),
        tooltip=tips(**_SIGNAL, standard_size="Standard:d", adjusted_size="Adjusted:d"),
    )  # fmt: skip
    return Figure(panel(line, dots), data | {"sizes": sizes})


def corrected_effects(result: Contents) -> Figure:
    """Each top variant's raw and corrected effect, for the allele that raises the trait."""
    sign = pl.when(pl.col("beta") < 0).then(-1).otherwise(1)
    names = {
        "raw": "beta",
        "corrected": "beta_corrected",
        "one": "beta_corrected_low",
        "other": "beta_corrected_high",
    }
    effects = result.signals.drop_nulls("beta_corrected").select(
        "signal", "id", **{k: pl.col(v) * sign for k, v in names.items()}
    )
    highest = float(effects["raw"].to_numpy().max(initial=0)) * 1.05
    line, data = diagonal(0, highest)
    x, y = (
        number("raw", "Raw effect", scale={"domain": [0, highest], "nice": False}),
        number("corrected", "Corrected effect, 95% interval"),
    )
    bars = marks(
        "effects",
        {"type": "rule", "color": SKY, "opacity": 0.7},
        x=x,
        y=y | {"field": "one"},
        y2={"field": "other"},
    )
    dots = marks(
        "effects",
        _DOT | {"color": BLUE},
        x=x,
        y=y,
        tooltip=tips(**_SIGNAL, raw="Raw:.3g", corrected="Corrected:.3g"),
    )
    return Figure(panel(line, bars, dots), data | {"effects": effects})


def shortlist(result: Contents) -> Figure:
    """How many causal variants to expect among the first so many of the shortlist."""
    ranked = result.shortlist.select("id", "expected_causal").with_row_index("tested", 1)
    if len(ranked) > _SHORTLIST_POINTS:
        ranked = ranked[
            np.unique(np.geomspace(1, len(ranked), _SHORTLIST_POINTS).round().astype(int)) - 1
        ]
    ticks = [step * 10**power for power in range(8) for step in (1, 3)]
    x = number(
        "tested",
        "Variants tested",
        scale={"type": "log", "nice": False},
        axis={"values": ticks, "format": ",d"},
    )
    curve = marks(
        "ranked",
        {"type": "line", "color": INK, "strokeWidth": 1.5, "point": {"size": 10, "color": INK}},
        x=x,
        y=number("expected_causal", "Expected causal variants"),
        tooltip=tips(
            tested="Variants tested:,d", expected_causal="Expected causal:.2f", id="Last added"
        ),
    )
    return Figure(panel(curve), {"ranked": ranked})
