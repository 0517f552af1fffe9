"""What all figures share: colours, the theme, and a few parts of charts."""

from __future__ import annotations

from collections.abc import Mapping

from finecal.report import alt

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, SKY, GREEN = "#0072b2", "#e69f00", "#56b4e9", "#009e73"
RED, PINK, PURPLE = "#d55e00", "#cc79a7", "#6a3d9a"
INK, SLATE, GREY, PALE = "#1f2933", "#52606d", "#7b8794", "#c4ccd4"
SET_COLOURS = {"standard": BLUE, "adjusted": ORANGE}
DASHES = [4, 3]
P_AXIS = "−log10 p"  # The figures' font has no subscripts.

THEME = {
    "font": "Helvetica, Arial, Liberation Sans, sans-serif",
    "view": {"stroke": None},
    "title": {"anchor": "start", "fontSize": 13, "color": INK},
    "axis": {
        "labelFontSize": 11,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "labelColor": INK,
        "titleColor": INK,
        "domainColor": GREY,
        "tickColor": GREY,
        "grid": False,
        "tickCount": 5,
        "labelOverlap": True,
        "labelSeparation": 4,
    },
    "axisY": {"minExtent": 34},
    "legend": {
        "orient": "top",
        "labelFontSize": 11,
        "labelLimit": 260,
        "titleFontSize": 11,
        "titleFontWeight": "normal",
        "titleOrient": "left",
        "columnPadding": 7,
        "labelOffset": 2,
        "symbolOpacity": 1,
        "offset": 10,
    },
    "point": {"filled": True, "opacity": 0.9},
}


def table(name: str) -> alt.Chart:
    """A chart of the figure's table of this name."""
    return alt.Chart(alt.NamedData(name))


def value(expression: str) -> alt.ExprRef:
    """One of the figure's values, or a Vega expression of them. `narrow` is true on a phone."""
    return alt.ExprRef(expression)


def layered(
    *charts: alt.Chart, width: int, height: int | alt.Step, title: alt.Title | None = None
) -> alt.LayerChart:
    """Charts on one pair of axes, the last on top."""
    panel = alt.LayerChart(layer=list(charts), width=width, height=height)
    return panel.properties(title=title) if title else panel


def once() -> alt.Chart:
    """A chart of one mark, which is placed by the figure's values."""
    return alt.Chart(alt.sequence(0, 1))


def each(looks: Mapping[str, object]) -> alt.Scale:
    """A scale that gives each category its colour, shape or dashes."""
    return alt.Scale(domain=list(looks), range=list(looks.values()))  # type: ignore[arg-type]


def guide(label: str | None = None, **ends: str) -> alt.Chart:
    """A dashed line for reference, such as `guide(y="level")`. With a label, it has a legend."""
    line = once().transform_calculate(**{f"guide_{end}": at for end, at in ends.items()})
    line = line.mark_rule(color=GREY, strokeDash=DASHES, clip=True, aria=False).encode(
        **{end: f"guide_{end}" + (":Q" if len(end) == 1 else "") for end in ends}
    )
    return line if label is None else dashed_as(label, line)


def dashed_as(label: str, line: alt.Chart) -> alt.Chart:
    """A grey line, dashed and named in a legend."""
    legend = alt.Legend(title=None, symbolStrokeColor=GREY, symbolSize=250)
    dashes = alt.StrokeDash("guide:N", scale=each({label: DASHES}), legend=legend)
    return line.transform_calculate(guide=repr(label)).encode(dashes)


def diagonal(low: str, high: str, label: str | None = None) -> alt.Chart:
    """The line of equality."""
    return guide(label, x=low, y=low, x2=high, y2=high)


def log_ticks(highest: float, steps: tuple[int, ...] = (1, 3)) -> list[int]:
    ticks = (step * 10**power for power in range(12) for step in steps)
    return [tick for tick in ticks if tick <= highest]
