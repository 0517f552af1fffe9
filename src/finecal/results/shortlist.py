"""The variants of all signals in one ranking."""

import polars as pl

from finecal.results.schema import TABLES


def shortlist(variants: pl.DataFrame) -> pl.DataFrame:
    """Variants best first. One that several signals share has their probabilities combined."""
    pip = pl.col("pip")
    either = pl.when(pl.len() == 1).then(pip.first()).otherwise(1 - (1 - pip).product())
    return (
        variants.sort("pip", descending=True, maintain_order=True)
        .group_by("chrom", "pos", "id", "effect_allele", "other_allele", maintain_order=True)
        .agg(pl.col("signal", "tested").first(), either)
        .sort("pip", descending=True, maintain_order=True)
        .with_columns(expected_causal=pip.cum_sum())
        .select(TABLES["shortlist"].names())
    )
