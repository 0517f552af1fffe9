"""The variants of all signals in one ranking."""

import polars as pl


def ranked(shortlist: pl.DataFrame) -> pl.DataFrame:
    """The loci's variants, best first. One in two overlapping regions stands once."""
    return (
        shortlist.sort("pip", descending=True, maintain_order=True)
        .unique(
            ["chrom", "pos", "id", "effect_allele", "other_allele"],
            keep="first",
            maintain_order=True,
        )
        .with_columns(expected_causal=pl.col("pip").cum_sum())
    )
