"""The variants of all signals in one ranking."""

import polars as pl

from finecal.alleles import VARIANT


def ranked(shortlist: pl.DataFrame) -> pl.DataFrame:
    """The loci's variants, best first. One in two overlapping regions stands once."""
    return (
        shortlist.sort("pip", descending=True, maintain_order=True)
        .unique(VARIANT, keep="first", maintain_order=True)
        .with_columns(expected_causal=pl.col("pip").cum_sum())
    )
