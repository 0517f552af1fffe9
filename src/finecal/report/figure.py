"""A figure: one Vega-Lite spec that serves the page, notebooks and files.

Charts are written in Altair, and hold no data. They name their tables, and read single values,
such as an axis's range, as parameters. So a `layout` is the same in every run, and can be kept:
importing Altair and building a page's charts would add 0.4 s to each run.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, wraps
from pathlib import Path
from typing import Any, ParamSpec

import polars as pl

from finecal.arguments import checked
from finecal.errors import require_choice
from finecal.io.files import PathLike, replacing
from finecal.report import alt
from finecal.report.kept import kept
from finecal.report.style import THEME

Spec = dict[str, Any]
Options = ParamSpec("Options")
VEGA_LITE = "6.4"


@dataclass(frozen=True, eq=False, repr=False)
class Figure:
    """A plot. It shows itself in a notebook, and `save` writes it as an image.

    Parameters
    ----------
    layout
        A Vega-Lite spec with no data.
    data
        The tables that the layout names.
    values
        The single values that it reads as parameters.

    Examples
    --------
    >>> import finecal as fc
    >>> list(fc.plots.calibration([0.1, 0.9], [False, True]).data)
    ['bins']
    """

    layout: Spec
    data: Mapping[str, pl.DataFrame]
    values: Mapping[str, object] = field(default_factory=dict)

    def to_dict(self) -> Spec:
        """The whole Vega-Lite spec, which `altair.Chart.from_dict` can take and restyle.

        Returns
        -------
        dict
            The layout, with its theme and data.

        Examples
        --------
        >>> import finecal as fc
        >>> list(fc.plots.calibration([0.1, 0.9], [False, True]).to_dict()["datasets"])
        ['bins']
        """
        values = {"narrow": False, **self.values}
        return themed(self.layout) | {
            "datasets": {name: json.loads(rows.write_json()) for name, rows in self.data.items()},
            "params": [{"name": name, "value": value} for name, value in values.items()],
        }

    @checked
    def save(self, path: PathLike) -> None:
        """Write the figure as an image.

        Parameters
        ----------
        path
            A name that ends in .svg, .pdf or .png.

        Examples
        --------
        >>> fc.plots.calibration([0.1, 0.9], [False, True]).save("figure.svg")
        """
        kind = Path(path).suffix.lower().lstrip(".")
        require_choice("kind of figure", kind, ("svg", "pdf", "png"))
        image = self._convert(kind, **({"scale": 3, "ppi": 72} if kind == "png" else {}))
        with replacing(path) as file:
            file.write(image.encode() if isinstance(image, str) else image)

    def _repr_svg_(self) -> str:
        return str(self._convert("svg"))

    def _convert(self, kind: str, **options: float) -> str | bytes:
        import vl_convert

        convert = getattr(vl_convert, f"vegalite_to_{kind}")
        return convert(self.to_dict(), vl_version=VEGA_LITE, allowed_base_urls=[], **options)


def themed(layout: Spec) -> Spec:
    schema = f"https://vega.github.io/schema/vega-lite/v{VEGA_LITE.split('.')[0]}.json"
    return {"$schema": schema, "config": THEME, **layout}


def spec_of(chart: alt.TopLevelMixin) -> Spec:
    """The chart alone, without whatever theme the user has given Altair."""
    return chart.to_dict(validate=False, context={"top_level": False})


def layout(build: Callable[Options, alt.TopLevelMixin]) -> Callable[Options, Spec]:
    """Keep a chart's spec for later runs. Its options must be few, and never the user's data."""

    @wraps(build)
    def spec(*given: Options.args, **named: Options.kwargs) -> Spec:
        key = repr((_source(), build.__module__, build.__name__, given, named))
        name = f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.json"
        return json.loads(kept(name, lambda: json.dumps(spec_of(build(*given, **named)))))

    return spec


@cache
def _source() -> str:
    """It changes with any edit to the code that layouts are written in."""
    files = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
