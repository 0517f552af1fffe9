"""Simulated genomes, and a run's findings beside their truth."""

from collections.abc import Sequence
from typing import Any

import polars as pl

import finecal as fc

BLOCKS = 4000
ARCHITECTURES = {
    "sparse": {"causal": 1000, "heritability": 0.3, "n": 50_000},
    "10,000 causal": {"causal": 10_000, "heritability": 0.4, "n": 100_000},
    "10,000, heavy tails": {"causal": 10_000, "heritability": 0.4, "n": 400_000, "shape": "heavy"},
    "25,000 causal": {"causal": 25_000, "heritability": 0.25, "n": 200_000},
    "40,000, heavy tails": {"causal": 40_000, "heritability": 0.5, "n": 450_000, "shape": "heavy"},
}


def genome(
    haplotypes: Sequence[fc.Haplotypes], architecture: str, blocks: int, seed: int, **more: Any
) -> Any:
    """This many blocks of a whole genome with that architecture."""
    whole, share = ARCHITECTURES[architecture], blocks / BLOCKS
    part = {"causal": round(whole["causal"] * share), "heritability": whole["heritability"] * share}
    options = {"population": "EUR", "blocks": blocks, "seed": seed} | whole | part | more
    return fc.simulate_genome(haplotypes, **options)


def with_truth(result: fc.Result, sumstats: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The signals, with whether each set holds a causal variant, and the variants, with `causal`.

    `mass_ahead` is that of the variants ranked before the first causal one, or 1.
    """
    truth = sumstats.select("id", "true_beta", causal=pl.col("causal_beta") != 0)
    variants = result.variants.join(truth, on="id", maintain_order="left")
    causal, pip = pl.col("causal"), pl.col("pip")
    ahead = pip.filter(pip > pip.filter(causal).max() * (1 + 1e-6)).sum()
    held = variants.group_by("signal").agg(
        standard_holds=(causal & pl.col("in_standard")).any(),
        adjusted_holds=(causal & pl.col("in_adjusted")).any(),
        mass_ahead=pl.when(causal.any()).then(ahead).otherwise(1.0),
        pips=pip,
    )
    signals = result.signals.join(held, on="signal").join(truth, on="id").sort("signal")
    return signals.with_columns(secondary=~pl.col("locus").is_first_distinct()), variants


def flagged(*flags: str) -> pl.Expr:
    return pl.col("flags").str.contains_any(list(flags)).fill_null(False)
