"""What every page is made of. A page is one file that needs no network.

A page's template extends base.html, and places each of its figures with `parts.figure`. They are
drawn when it opens, each with buttons to save it. Its own script goes in the block `script`, where
`content`, `unpack`, `draw`, `queue` (figures.js) and the helpers of tables.js are in scope.
"""

import base64
import gzip
import json
from collections.abc import Mapping
from functools import cache

import jinja2
import polars as pl
from markupsafe import Markup

from finecal.errors import counted
from finecal.report.figure import VEGA_LITE, Figure, Spec, themed
from finecal.report.findings import file_name, p_text, percent
from finecal.report.kept import KeptTemplates, kept
from finecal.report.wording import column_label, flag_label, in_words

_GLOBALS = "window.vegaEmbed = vegaEmbed;"


def render_document(
    template: str,
    *,
    title: str,
    figures: Mapping[str, Figure],
    layouts: Mapping[str, Spec] | None = None,
    data: Mapping[str, str] | None = None,
    **context: object,
) -> str:
    """`layouts`, and `data` that was `packed`, are for what the page's own script draws."""
    drawn = {
        name: {
            "layout": themed(figure.layout),
            "values": figure.values,
            "tables": packed(figure.data),
        }
        for name, figure in figures.items()
    }
    content = {
        "title": title,
        "figures": drawn,
        "layouts": {name: themed(layout) for name, layout in (layouts or {}).items()},
        "data": data or {},
    }
    page = templates().get_template(template)
    vega = Markup(_vega_script())
    return page.render(context, title=title, figures=figures, content=content, vega=vega).lstrip()


def packed(tables: Mapping[str, pl.DataFrame]) -> str:
    """Tables as compressed columns of JSON, which the page unpacks only when it needs them."""
    columns = (
        f"{json.dumps(name)}:{table.select(pl.all().implode()).write_ndjson()}"
        for name, table in tables.items()
    )
    text = "{" + ",".join(columns) + "}"
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=4, mtime=0)).decode()


def shown(value: float | None, form: str = ".3g") -> str:
    text = "" if value is None else format(value, form)
    return text.removesuffix(".").replace("e-0", "e-").replace("-", "−")


@cache
def templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("finecal.report")
    environment = jinja2.Environment(
        loader=loader,
        bytecode_cache=KeptTemplates(),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = (counted, shown, file_name, p_text, percent, in_words, flag_label, column_label)
    environment.filters |= {function.__name__: function for function in filters}
    return environment


@cache
def _vega_script() -> str:
    """Vega as one script. Bundling it takes a second."""
    import vl_convert

    def bundle() -> str:
        script = vl_convert.javascript_bundle(_GLOBALS, vl_version=VEGA_LITE)
        return script.replace("</script", r"<\/script").replace("<!--", r"\x3C!--")

    return kept(f"vega-{vl_convert.get_vega_version()}-{VEGA_LITE}.js", bundle)
