"""report.html: one file that needs no network, built from a result's tables alone."""

import base64
import gzip
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import polars as pl
from markupsafe import Markup

from finecal.errors import InputError, counted
from finecal.finemap.flags import FLAGS
from finecal.finemap.sets import SMALL_SET
from finecal.io.files import replacing
from finecal.report import plots
from finecal.report.figure import VEGA_LITE, themed
from finecal.report.plots.signal import SignalData, coverage_layout, regional_layout
from finecal.results.contents import Contents

_GLOBALS = "window.vegaEmbed = vegaEmbed;"
_ROWS_IN_NOTEBOOK = 20
_MOST_SEARCHABLE = 200  # of each signal's variants


def render_page(result: Contents) -> str:
    signals = result.signals
    shown = {"manhattan": plots.manhattan, "qq": plots.qq}
    if signals["adjusted_coverage"].count():
        shown |= {"coverage": plots.mass_and_coverage, "sizes": plots.set_sizes}
    if signals["beta_corrected"].count():
        shown["effects"] = plots.corrected_effects
    if len(result.shortlist) > 1:
        shown["shortlist"] = plots.shortlist
    figures = {name: plot(result) for name, plot in shown.items()}
    layouts = {name: figure.layout for name, figure in figures.items()} | {
        "curve": coverage_layout()
    }
    for has_ld in (False, True):
        for has_genes in (False, True):
            layouts[f"regional-{has_ld:d}{has_genes:d}"] = regional_layout(
                has_ld=has_ld, has_genes=has_genes
            )
    by_signal = SignalData(result)
    data = {name: figure.data for name, figure in figures.items()} | {
        f"signal-{n}": by_signal[n] for n in signals["signal"]
    }
    content = {
        "layouts": {name: themed(layout) for name, layout in layouts.items()},
        "data": {name: _packed(frames) for name, frames in data.items()},
    }
    page = _templates().get_template("page.html")
    return page.render(
        _context(result), figures=figures, content=content, vega=Markup(_vega_script())
    ).lstrip()


def render_summary(result: Contents) -> str:
    """The findings and the first signals, for a notebook."""
    context = _context(result)
    return (
        _templates()
        .get_template("summary.html")
        .render(context, rows=context["signals"][:_ROWS_IN_NOTEBOOK])
    )


def _context(result: Contents) -> dict[str, Any]:
    members = result.variants.group_by("signal").agg(
        members=pl.col("id").head(_MOST_SEARCHABLE).drop_nulls().str.join(" ")
    )
    signals = result.signals.join(
        members, on="signal", how="left", maintain_order="left"
    ).with_columns(
        flags=pl.col("flags").str.split(";").fill_null([]),
        name=pl.coalesce("id", pl.format("{}:{}", "chrom", "pos")),
        size=pl.coalesce("adjusted_size", "standard_size"),
    )
    rows = signals.rows(named=True)
    flagged = {flag: [row["signal"] for row in rows if flag in row["flags"]] for flag in FLAGS}
    names = [Path(source["file"]).name for source in result.record["sumstats"]]
    return {
        "record": result.record,
        "options": result.record["options"],
        "title": ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else ""),
        "signals": rows,
        "sizes": sorted(
            signals.filter(~pl.col("flags").list.contains("few_variants"))["size"].drop_nulls()
        ),
        "small_set": SMALL_SET,
        "checked": signals["adjusted_coverage"].count(),
        "shrinkage": (1 - signals["beta_corrected"] / signals["beta"])
        .filter(signals["beta"] != 0)
        .median(),
        "notes": [_without_folders(note, result.record) for note in result.record["notes"]],
        "flags": FLAGS,
        "flagged": {flag: numbers for flag, numbers in flagged.items() if numbers},
    }


def _without_folders(note: str, record: dict[str, Any]) -> str:
    """A page is sent to others, who need not learn where the files were kept."""
    for source in (*record["inputs"], *record["panels"]):
        note = note.replace(source["file"], Path(source["file"]).name)
    return note


def _packed(frames: dict[str, pl.DataFrame]) -> str:
    """Frames as compressed JSON, which the page unpacks only when it draws them."""
    text = "{" + ",".join(f'"{name}":{frame.write_json()}' for name, frame in frames.items()) + "}"
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=3, mtime=0)).decode()


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("finecal.report")
    templates = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    templates.filters |= {
        "counted": counted,
        "shown": lambda value, form=".3g": (
            "" if value is None else format(value, form).replace("e-0", "e-").replace("-", "−")
        ),
        "file_name": lambda path: Path(path).name,
    }
    return templates


@cache
def _vega_script() -> str:
    """Vega as one script. Bundling it takes a second, so the result is kept for later runs."""
    import platformdirs
    import vl_convert

    name = f"vega-{vl_convert.get_vega_version()}-{VEGA_LITE}.js"
    kept = platformdirs.user_cache_path("finecal") / name
    with suppress(OSError):
        return kept.read_text(encoding="utf-8")
    script = (
        vl_convert.javascript_bundle(_GLOBALS, vl_version=VEGA_LITE)
        .replace("</script", r"<\/script")
        .replace("<!--", r"\x3C!--")
    )
    with suppress(InputError), replacing(kept, durable=True) as file:
        file.write(script.encode())
    return script
