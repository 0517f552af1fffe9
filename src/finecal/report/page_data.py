"""The tables inside report.html. It is mailed alone, so they must be whole and small."""

import math

import polars as pl

from finecal.alleles import VARIANT
from finecal.finemap.flags import FLAGS
from finecal.report.document import packed, templates
from finecal.report.figure import Spec
from finecal.report.plots.signal import (
    coverage_layout,
    regional_kinds,
    regional_layout,
    studies_layout,
)
from finecal.report.signal_data import signal_tables, signal_values
from finecal.results.contents import Contents

SIGNALS_IN_PART = 20
"""Signals are packed so many at a time, and a part is unpacked when one of them is opened."""
# Beyond this many signals, each one's plots keep fewer of the variants that it does not list.
_SIGNALS_IN_FULL = 100
_FIGURES = 4  # significant ones


def page_data(result: Contents, signals: pl.DataFrame) -> tuple[dict[str, Spec], dict[str, str]]:
    """The layouts that the signals need, and the packed tables. `signals` is described."""
    if signals.is_empty():
        return {}, {}
    lists = _lists(result, signals)
    coarseness = math.sqrt(max(len(signals) / _SIGNALS_IN_FULL, 1))
    tables = signal_tables(result, coarseness)
    kinds = regional_kinds(tables | {"variants": lists["variants"].drop_nulls("signal")})
    names = {kind: f"regional-{number}" for number, kind in enumerate(sorted(set(kinds.values())))}
    layouts = {name: regional_layout(*kind) for kind, name in names.items()}
    if len(tables["curve"]):
        layouts["curve"] = coverage_layout()
    if tables["studies"]["beta"].count():
        layouts["studies"] = studies_layout()

    lists["genes"] = tables["genes"].select("signal", "name")
    tables["values"] = signal_values(result)
    tables["about"] = signals.select(
        "signal",
        layout=pl.Series([names.get(kinds.get(n, ())) for n in signals["signal"]], dtype=pl.String),
        html=pl.Series(_descriptions(result, signals, tables["studies"])),
    )
    part = ((pl.col("signal") - 1) // SIGNALS_IN_PART).alias("part")
    parts = {
        name: table.with_columns(part).partition_by("part", as_dict=True, include_key=False)
        for name, table in tables.items()
    }
    data = {
        f"part-{key[0]}": packed(
            {name: own.get(key, tables[name].clear()) for name, own in parts.items()}
        )
        for key in parts["about"]
    }
    return layouts, data | {"lists": packed(lists)}


def _lists(result: Contents, signals: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """What is searched and downloaded. The shortlist points to rows of `variants`."""
    adjusted = pl.col("signal").is_in(signals.filter("adjusted")["signal"].implode())
    variants = result.variants.with_columns(in_adjusted=pl.when(adjusted).then("in_adjusted"))
    key = ["signal", *(name for name in VARIANT if result.shortlist[name].count())]
    key += ["trait"] * ("trait" in variants)
    outside = result.shortlist.join(
        variants, on=key, how="anti", nulls_equal=True, maintain_order="left"
    )
    variants = pl.concat([variants, outside.drop("pip", "expected_causal")], how="diagonal")
    rows = variants.select(key).with_row_index("row").unique(key, keep="first")
    shortlist = result.shortlist.join(
        rows, on=key, how="left", nulls_equal=True, maintain_order="left"
    )
    tables = {
        "variants": variants,
        "shortlist": shortlist.select("row", "pip"),
        "excluded": result.excluded,
        "signals": signals.select(
            "signal", "id", "chrom", "locus_start", "locus_end", "nearest_gene", "flags",
            *["trait"] * ("trait" in signals),
        ),
    }  # fmt: skip
    return {name: _rounded(table) for name, table in tables.items()}


def _rounded(table: pl.DataFrame) -> pl.DataFrame:
    """A logarithm keeps its decimals, since they are the digits of p."""
    numbers = pl.col(pl.Float64).exclude("neglog10p").round_sig_figs(_FIGURES)
    return table.with_columns(numbers, pl.col("^neglog10p$").round(3))


def _descriptions(result: Contents, signals: pl.DataFrame, studies: pl.DataFrame) -> list[str]:
    template = templates().get_template("signal.html")
    by_signal = studies.rows_by_key("signal", named=True)
    level = result.record["options"]["level"]
    best = result.variants.unique("signal", keep="first").select(
        "signal", best=pl.struct("id", "pip", "tested")
    )
    signals = signals.join(best, on="signal", how="left", maintain_order="left")
    return [
        template.render(s=row, studies=by_signal.get(row["signal"], []), level=level, flags=FLAGS)
        for row in signals.rows(named=True)
    ]
