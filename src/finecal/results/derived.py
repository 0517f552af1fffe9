"""What follows from a result's other columns: a name for every variant, and odds ratios."""

import re
from dataclasses import replace
from typing import TypeVar

import polars as pl

from finecal.results.contents import Contents
from finecal.results.provenance import Record

Z_95 = 1.959964
# A linear model of a 0/1 trait has at most half the se of a log odds ratio, even in trait SDs.
# This lies between that half and 1.
_LEAST_SE_RATIO = 0.7
_SURVIVAL = re.compile(r"hazard|event|^hr$", re.IGNORECASE)

Whole = TypeVar("Whole", bound=Contents)


def variant_name() -> pl.Expr:
    """The ID, or else chrom:pos:other:effect, with as many of the alleles as are known."""
    parts = "chrom", "pos", "other_allele", "effect_allele"
    return pl.coalesce("id", pl.concat_str(parts, separator=":", ignore_nulls=True)).alias("id")


def with_derived(result: Whole) -> Whole:
    """The result with no ID left empty, and with odds ratios if its effects are log odds."""
    signals, variants = (
        table.with_columns(variant_name()) for table in (result.signals, result.variants)
    )
    if _in_log_odds(signals, result.record):
        margin = Z_95 * pl.col("se")
        raw = {
            "odds_ratio": pl.col("beta").exp(),
            "odds_ratio_low": (pl.col("beta") - margin).exp(),
            "odds_ratio_high": (pl.col("beta") + margin).exp(),
        }
        corrected = {
            f"odds_ratio_corrected{end}": pl.col(f"beta_corrected{end}").exp()
            for end in ("", "_low", "_high")
        }
        signals, variants = signals.with_columns(**raw, **corrected), variants.with_columns(**raw)
    known = result.variants.lazy(), result.lazy_evidence
    points = result.plots["points"]
    if points["id"].has_nulls():
        placed = points.join(signals.select("signal", "chrom"), on="signal", maintain_order="left")
        points = _named(placed, *known).drop("chrom")
    return replace(
        result,
        signals=signals,
        variants=variants,
        shortlist=_named(result.shortlist, *known),
        excluded=_named(result.excluded, *known),
        plots=result.plots | {"points": points},
    )


def _named(table: pl.DataFrame, *known: pl.LazyFrame) -> pl.DataFrame:
    """Rows that lack both an ID and alleles take those of the one unnamed variant at their site."""
    if not table["id"].has_nulls():
        return table
    site, alleles = ["chrom", "pos"], ["effect_allele", "other_allele"]
    unnamed = (
        pl.concat(other.filter(pl.col("id").is_null()).select(*site, *alleles) for other in known)
        .unique()
        .unique(site, keep="none")
        .collect()
    )
    found = table.join(unnamed, on=site, how="left", suffix="_there", maintain_order="left")
    if alleles[0] in table:
        found = found.with_columns(pl.coalesce(name, f"{name}_there") for name in alleles)
    return table.with_columns(found.select(variant_name()))


def _in_log_odds(signals: pl.DataFrame, record: Record) -> bool:
    """Whether every file gives odds ratios, or counts of cases that its standard errors fit."""
    files = [file["columns"] for file in record["sumstats"]]
    names = (columns.get(key, "") for columns in files for key in ("odds_ratio", "cases"))
    if any(map(_SURVIVAL.search, names)):
        return False
    if all("odds_ratio" in columns for columns in files):
        return True
    given = record["options"]["cases"]
    counts = given if isinstance(given, list) and len(given) > 1 else [given] * len(files)
    if not all(
        count or {"cases", "odds_ratio"} & set(columns)
        for count, columns in zip(counts, files, strict=True)
    ):
        return False
    if not any({"beta", "se", "variance"} & set(columns) for columns in files):
        return True  # Effects were derived from z and the counts, as log odds.
    information = pl.col("n_effective") * pl.col("eaf") * (1 - pl.col("eaf")) / 2
    ratio = signals.select((pl.col("se") * information.sqrt()).median()).item()
    return ratio is not None and ratio > _LEAST_SE_RATIO
