"""A GWAS of independent variants, for testing corrections of the winner's curse."""

from collections.abc import Callable

import numpy as np
import polars as pl

from finecal import defaults
from finecal.arguments import checked
from finecal.arrays import FloatArray
from finecal.errors import require, require_choice, require_fraction

MOST_VARIANTS = 10**8
_MOST_PEOPLE = 10**10
BIMODAL_MEAN = 2.5
TAIL_FREEDOM = 4
SHAPES: dict[str, Callable[[np.random.Generator, int], FloatArray]] = {
    "normal": lambda rng, count: rng.standard_normal(count),
    "heavy": lambda rng, count: rng.standard_t(TAIL_FREEDOM, count),
    "bimodal": lambda rng, count: rng.choice([-1, 1], count) * rng.normal(BIMODAL_MEAN, 1, count),
}


def require_people(n: float) -> None:
    require(2 < n < _MOST_PEOPLE, f"A sample needs more than 2 people, and under {_MOST_PEOPLE:,}.")


@checked
def simulate_variants(
    variants: int = defaults.INDEPENDENT_VARIANTS,
    *,
    heritability: float = defaults.HERITABILITY,
    causal_share: float = defaults.CAUSAL_SHARE,
    n: float = defaults.INDEPENDENT_N,
    replication_n: float | None = None,
    shape: str = "normal",
    seed: int = defaults.SEED,
) -> pl.DataFrame:
    """Simulate a GWAS of independent variants, for a quantitative trait with a variance of 1.

    Parameters
    ----------
    variants
        How many. Their frequencies are uniform from 1% to 50%.
    heritability
        The share of the trait's variance that they explain.
    causal_share
        The share of them that have an effect.
    n
        The sample size.
    replication_n
        The size of a second, independent sample.
    shape
        The distribution of effects per allele: `"normal"`, `"heavy"` (t with 4 degrees of freedom)
        or `"bimodal"`.
    seed
        The same seed gives the same table.

    Returns
    -------
    polars.DataFrame
        `id`, `eaf`, `beta`, `se`, `n` and `true_beta`. With `replication_n` it also has
        `beta_replication` and `se_replication`.

    Examples
    --------
    >>> study = fc.simulate_variants(1000, causal_share=0.05)
    >>> (study["true_beta"] != 0).sum()
    50
    """
    require(1 <= variants <= MOST_VARIANTS, f"Simulate 1 to {MOST_VARIANTS:,} variants.")
    require_fraction("The heritability", heritability)
    require(0 <= causal_share <= 1, "The share of causal variants must lie between 0 and 1.")
    require_people(n)
    require_people(replication_n or n)
    require_choice("shape", shape, SHAPES)
    rng = np.random.default_rng(seed)
    frequency = rng.uniform(0.01, 0.5, variants)
    variance = 2 * frequency * (1 - frequency)
    causal = rng.choice(variants, round(causal_share * variants), replace=False)
    effects, truth = SHAPES[shape](rng, len(causal)), np.zeros(variants)
    if len(causal):
        truth[causal] = effects * np.sqrt(heritability / (variance[causal] * effects**2).sum())

    def sample(people: float) -> tuple[FloatArray, FloatArray]:
        se = np.sqrt((1 - variance * truth**2) / ((people - 2) * variance))
        return truth + se * rng.standard_normal(variants), se

    beta, se = sample(n)
    table = pl.DataFrame(
        {"eaf": frequency, "beta": beta, "se": se, "n": float(n), "true_beta": truth}
    )
    if replication_n:
        beta, se = sample(replication_n)
        table = table.with_columns(beta_replication=beta, se_replication=se)
    return table.select(pl.format("v{}", pl.int_range(1, variants + 1)).alias("id"), pl.all())
