"""A figure: one Vega-Lite spec that serves the page, notebooks and files."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from finecal.errors import require_choice
from finecal.io.files import PathLike, replacing

Spec = dict[str, Any]
VEGA_LITE = "6.4"

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, SKY, GREEN, RED, PINK = (
    "#0072b2",
    "#e69f00",
    "#56b4e9",
    "#009e73",
    "#d55e00",
    "#cc79a7",
)
INK, GREY, PALE = "#1f2933", "#7b8794", "#c4ccd4"

_THEME = {
    "font": "Helvetica, Arial, Liberation Sans, sans-serif",
    "view": {"stroke": None},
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
        "titleFontSize": 11,
        "titleFontWeight": "normal",
        "titleOrient": "left",
        "columnPadding": 7,
        "labelOffset": 2,
        "offset": 8,
        "symbolOpacity": 1,
    },
    "point": {"filled": True, "opacity": 0.9},
}


@dataclass(frozen=True, eq=False, repr=False)
class Figure:
    """It shows itself in a notebook, and `save` writes SVG, PDF or PNG."""

    layout: Spec
    data: dict[str, pl.DataFrame]

    def to_dict(self) -> Spec:
        """The whole Vega-Lite spec, which Altair can also take and restyle."""
        datasets = {name: json.loads(frame.write_json()) for name, frame in self.data.items()}
        return themed(self.layout) | {"datasets": datasets}

    def save(self, path: PathLike) -> None:
        kind = Path(path).suffix.lower().lstrip(".")
        require_choice("kind of figure", kind, ("svg", "pdf", "png"))
        image = self._convert(kind, **({"scale": 3, "ppi": 72} if kind == "png" else {}))
        with replacing(path) as file:
            file.write(image.encode() if isinstance(image, str) else image)

    def _repr_svg_(self) -> str:
        return str(self._convert("svg"))

    def _convert(self, kind: str, **options: Any) -> str | bytes:
        import vl_convert

        convert = getattr(vl_convert, f"vegalite_to_{kind}")
        return convert(self.to_dict(), vl_version=VEGA_LITE, allowed_base_urls=[], **options)


def themed(layout: Spec) -> Spec:
    schema = f"https://vega.github.io/schema/vega-lite/v{VEGA_LITE.split('.')[0]}.json"
    return {"$schema": schema, "config": _THEME, **layout}


def number(field: str, title: str | None = None, **more: Any) -> Spec:
    return {"field": field, "type": "quantitative", **({"title": title} if title else {}), **more}


def category(field: str, colours: dict[str, str], title: str | None = None, **more: Any) -> Spec:
    scale = {"domain": list(colours), "range": list(colours.values())}
    return {"field": field, "type": "nominal", "title": title, "scale": scale, **more}


def tips(**fields: str) -> list[Spec]:
    """Tooltips, from `field="Title"` or, for a number, `field="Title:format"`."""
    parts = {field: text.partition(":") for field, text in fields.items()}
    return [
        number(field, title, format=form)
        if form
        else {"field": field, "type": "nominal", "title": title}
        for field, (title, _, form) in parts.items()
    ]


def marks(data: str, mark: Spec, **encoding: Any) -> Spec:
    return {"data": {"name": data}, "mark": mark, "encoding": encoding}


def guide(data: str, **encoding: Any) -> Spec:
    """A dashed line for reference."""
    return marks(
        data, {"type": "rule", "color": GREY, "strokeDash": [4, 3], "clip": True}, **encoding
    )


def diagonal(low: float, high: float) -> tuple[Spec, dict[str, pl.DataFrame]]:
    """The line of equality, and its data."""
    line = guide(
        "diagonal", x=number("low"), y=number("low"), x2={"field": "high"}, y2={"field": "high"}
    )
    return line, {"diagonal": pl.DataFrame({"low": [low], "high": [high]})}


def panel(*layers: Spec, width: int = 300, height: int = 230) -> Spec:
    return {"layer": list(layers), "width": width, "height": height}
