"""Studies of simulated people, who may be in several. Nothing here uses finecal."""

from functools import cache

import numpy as np
import polars as pl

PEOPLE, VARIANTS = 1500, 20_000


@cache
def _genotypes():
    rng = np.random.default_rng(0)
    frequency = rng.uniform(0.1, 0.9, (VARIANTS, 1)).astype(np.float32)
    draws = (rng.random((VARIANTS, PEOPLE), np.float32) < frequency for _ in range(2))
    return np.add(*draws, dtype=np.int8)


def trait(seed, causes=0, heritability=0.0):
    """The first `causes` of every 200th variant are causal; or all are, if there are enough."""
    rng = np.random.default_rng(seed)
    if not causes:
        return rng.standard_normal(PEOPLE)
    causal = _genotypes()[:: min(200, VARIANTS // causes)][:causes].astype(np.float32)
    value = rng.choice([-1, 1], causes).astype(np.float32) @ causal
    value = (value - value.mean()) / value.std()
    return heritability**0.5 * value + (1 - heritability) ** 0.5 * rng.standard_normal(PEOPLE)


def study(values, first, last):
    """Least squares on each unlinked variant, in the people from `first` up to `last`."""
    x, n = _genotypes()[:, first:last].astype(np.float32), last - first
    y = (values[first:last] - values[first:last].mean()).astype(np.float32)
    mean = x.mean(axis=1)
    spread = np.einsum("ij,ij->i", x, x) - n * mean**2
    beta = x @ y / spread
    se = np.sqrt((y @ y / spread - beta**2) / (n - 2))
    number = np.arange(VARIANTS)
    sites = {"chrom": number // 1000 + 1, "pos": number % 1000 * 50_000 + 1, "id": number}
    return pl.DataFrame(sites | {"eaf": mean / 2, "beta": beta, "se": se}).with_columns(
        pl.col("eaf", "beta", "se").cast(pl.Float64),
        pl.col("chrom").cast(pl.String),
        id=pl.format("rs{}", "id"),
        effect_allele=pl.lit("A"),
        other_allele=pl.lit("G"),
        n=n,
    )
