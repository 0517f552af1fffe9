"""Ways of choosing variants for the lab, tried on simulated replicates."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from finecal import defaults
from finecal.arguments import as_array, checked
from finecal.arrays import FloatArray, IntArray
from finecal.errors import require, require_choice, require_fraction
from finecal.finemap.candidates.completion import complete
from finecal.finemap.candidates.shares import rescaling, shares_from_sizes, whole_weights
from finecal.finemap.candidates.study import Study
from finecal.finemap.posterior import posterior
from finecal.finemap.sets import SMALL_SET, credible_set
from finecal.finemap.signals import adjust, find_signals
from finecal.io.frames import as_frame, as_text
from finecal.ld import LD, from_sound_block
from finecal.normal import critical_z, neglog10p_of
from finecal.simulate.design import Cause
from finecal.simulate.draws import Draws
from finecal.simulate.studies import Design

STRATEGIES = ("lead", "r2>0.5", "r2>0.8", "r2>0.9", "standard", "adjusted")
# Each trial's own error averages out over the trials, so it needs few replicates.
_COVERAGE_REPLICATES = 200
# A variant that would fall short of this with all the samples is not worth completing.
_LEAST_CHI2 = 4.0
# The sampler asks for much of R in every replicate, so it is made once if it fits in 150 MB.
_MOST_IN_MATRIX = 6000


@checked
def try_strategies(
    design: Design,
    cause: Cause,
    *,
    replicates: int = defaults.REPLICATES,
    strategies: Sequence[str] = STRATEGIES,
    level: float = defaults.LEVEL,
    alpha: float = defaults.ALPHA,
    prior_sd: float | None = None,
    weights: FloatArray | None = None,
    coverage_model: str = defaults.COVERAGE_MODELS[0],
    uneven: str = defaults.UNEVEN_RULES[0],
    individuals: bool = False,
    seed: int = defaults.SEED,
    threads: int | None = None,
) -> pl.DataFrame:
    """Try ways of choosing variants for the lab, on simulated replicates of a design.

    Parameters
    ----------
    design
        The studies, which are meta-analysed in each replicate.
    cause
        The causal variants.
    replicates
        Repeats of the whole design.
    strategies
        Any of `"lead"`; `"r2>0.5"`, `"r2>0.8"` and `"r2>0.9"`, for the lead and its proxies;
        `"standard"` and `"adjusted"`, for those credible sets; and `"separated"`, which joins the
        standard sets of all the signals that can be told apart.
    level
        The coverage that sets should have.
    alpha
        The p-value under which a variant is significant.
    prior_sd
        The SD of a causal effect. By default it is not fixed.
    weights
        Each variant's relative prior probability of being causal.
    coverage_model
        How adjusted sets are made: `"selection"` or `"published"`.
    uneven
        What is done with variants that some cohorts lost: `"impute"`, `"rescale"` or `"none"`.
    individuals
        Whether to simulate people and regress on them.
    seed
        The same seed gives the same trials.
    threads
        By default, the cores that this job was given. The results do not depend on it.

    Returns
    -------
    polars.DataFrame
        One row for each replicate and strategy: the set's `size`, the number of causal variants
        that it `holds`, and the lead's `neglog10p` and whether it is `significant`.

    Examples
    --------
    >>> haplotypes = fc.read_haplotypes("example/panel.vcf.gz", region="20:2000000-2100000")
    >>> design = fc.Design(haplotypes, fc.Study(n=50_000))
    >>> trials = fc.try_strategies(design, fc.Cause(beta=0.1), replicates=3, strategies=["lead"])
    >>> trials["size"].to_list()
    [1, 1, 1]
    """
    for strategy in strategies:
        require_choice("strategy", strategy, [*STRATEGIES, "separated"])
    require_choice("rule for uneven sample size", uneven, defaults.UNEVEN_RULES)
    require(strategies, "Name at least one strategy.")
    require_fraction("`alpha`", alpha)
    if weights is not None:
        as_array("weights", weights, dimensions=1, length=len(design.haplotypes.variants))
    panels, ld = design.panels, _shared_ld(design)
    sampled = "adjusted" in strategies and coverage_model != "published"
    whole = sampled and len(ld) <= _MOST_IN_MATRIX
    for_adjusting = from_sound_block(ld.matrix(), ld.samples) if whole else ld

    def sets(
        z: FloatArray, se: FloatArray, prior: FloatArray, rng: np.random.Generator
    ) -> Iterator[IntArray]:
        lead = int(np.abs(z).argmax())
        shared_options: dict[str, Any] = {"prior_sd": prior_sd, "weights": prior}
        r2 = (
            np.where(prior > 0, ld.correlations(lead) ** 2, 0)
            if any("r2" in s for s in strategies)
            else prior
        )
        for strategy in strategies:
            if strategy == "lead":
                yield np.array([lead])
            elif strategy == "standard":
                yield credible_set(posterior(z, se, **shared_options), level=level).indices
            elif strategy == "adjusted":
                yield adjust(
                    z, se, for_adjusting, level=level, model=coverage_model,
                    replicates=_COVERAGE_REPLICATES, seed=rng, threads=1, **shared_options,
                ).adjusted.indices  # fmt: skip
            elif strategy == "separated":
                signals = find_signals(z, se, ld, **shared_options)
                each = [credible_set(signal.pip, level=level).indices for signal in signals]
                yield np.unique(np.concatenate([np.empty(0, np.intp), *each]))
            else:
                yield np.union1d(np.flatnonzero(r2 > float(strategy[3:])), [lead])

    def block(draws: Draws, rng: np.random.Generator) -> list[tuple[str, int, int, float]]:
        rows = []
        for causal, (z, se) in zip(draws.causal, _analysed(draws, panels, uneven), strict=True):
            present = np.isfinite(z)
            z, se = np.where(present, z, 0), np.where(present, se, 1)
            prior = present * (1.0 if weights is None else weights)
            for strategy, members in zip(strategies, sets(z, se, prior, rng), strict=True):
                holds = int((members[:, None] == causal).sum())
                rows.append((strategy, len(members), holds, float(np.abs(z).max())))
        return rows

    rows = [
        row
        for part in design.map(block, cause, replicates, individuals, seed, threads)
        for row in part
    ]
    trials = pl.DataFrame(rows, ["strategy", "size", "holds", "lead_z"], orient="row")
    return trials.select(
        (pl.int_range(pl.len()) // len(strategies)).alias("replicate"),
        "strategy",
        "size",
        "holds",
        neglog10p=neglog10p_of(trials["lead_z"].to_numpy()),
        significant=pl.col("lead_z") >= critical_z(alpha),
    )


@checked
def summarise_strategies(trials: object) -> pl.DataFrame:
    """Sum up each strategy over its trials.

    Parameters
    ----------
    trials
        The table from `try_strategies`, or some of its rows.

    Returns
    -------
    polars.DataFrame
        For each strategy: `simulated_power`; `coverage`, the share of sets that hold a cause;
        `median_size` and `size_90`; `under_ten`, the share of sets that small; and `success`, the
        share that are both small and right. Columns that end in `_error` are Monte Carlo errors.

    Examples
    --------
    >>> trials = pl.DataFrame(
    ...     {"strategy": "standard", "size": [3, 40], "holds": [1, 1], "significant": True}
    ... )
    >>> fc.summarise_strategies(trials).select("coverage", "success").row(0)
    (1.0, 0.5)
    """
    table, numbers = as_frame(trials, "`trials`"), ("size", "holds", "significant")
    require({"strategy", *numbers} <= set(table.columns), "`trials` must be from try_strategies.")
    table = table.select(
        as_text(table["strategy"]),
        *(
            pl.Series(name, as_array(name, table[name], dimensions=1, finite=True))
            for name in numbers
        ),
    ).with_columns(pl.col("size", "holds").cast(pl.Float64), pl.col("significant").cast(pl.Boolean))
    size, count = pl.col("size"), pl.len()

    def share(name: str, event: pl.Expr) -> dict[str, pl.Expr]:
        return {
            name: event.mean(),
            f"{name}_error": (event.mean() * (1 - event.mean()) / count).sqrt(),
        }

    def quantile(name: str, at: float) -> dict[str, pl.Expr]:
        # Half the distance between the order statistics one binomial SD to either side.
        reach = (at * (1 - at) * count).sqrt()
        low, high = (
            size.sort().get(
                (at * (count - 1) + side * reach).round().clip(0, count - 1).cast(pl.Int64)
            )
            for side in (-1, 1)
        )
        return {name: size.quantile(at, "linear"), f"{name}_error": (high - low) / 2}

    holds, small = pl.col("holds") > 0, size < SMALL_SET
    return table.group_by("strategy", maintain_order=True).agg(
        **share("simulated_power", pl.col("significant")),
        **share("coverage", holds),
        **quantile("median_size", 0.5),
        **quantile("size_90", 0.9),
        **share("under_ten", small),
        **share("success", holds & small),
    )


def _shared_ld(design: Design) -> LD:
    """The meta-analysis's LD when no study lacks a variant that its population has."""
    totals: dict[LD, FloatArray] = {}
    for study, population, ld in zip(
        design.studies, design.populations, design.panels, strict=True
    ):
        totals[ld] = (
            totals.get(ld, 0) + study.effective_n * population.variance * population.analysed
        )
    return LD.combine(list(totals), np.array(list(totals.values())))


def _analysed(draws: Draws, panels: list[LD], rule: str) -> Iterator[tuple[FloatArray, FloatArray]]:
    """Each replicate's pooled z and se, with the variants that some cohorts lost dealt with."""
    design, pooled = draws.design, zip(*draws.pooled(), strict=True)
    if rule == "none" or not (design.array and design.array.failure):
        yield from pooled
        return
    sizes = np.array([study.effective_n for study in design.studies])
    variances = np.array(
        [population.variance * population.analysed for population in design.populations]
    )
    weights = draws.weights()
    for replicate, (z, se) in enumerate(pooled):
        own = weights[:, replicate].astype(np.float64)
        if rule == "rescale":
            root = rescaling(shares_from_sizes(sizes @ (own > 0)))
            yield z / root, se * root
            continue
        scores = draws.beta[:, replicate] / draws.se[:, replicate]
        studies = [
            Study(
                z=np.where(weight > 0, score, np.nan), share=np.ones(len(z)), ld=ld, error=0,
                weight=whole_weights(weight, np.maximum(variance, 1e-9)) * (variance > 0),
                heterozygosity=variance,
            )
            for score, weight, variance, ld in zip(scores, own, variances, panels, strict=True)
        ]  # fmt: skip
        whole, tested = sum(study.weight for study in studies), own.sum(axis=0)
        lacking = (whole > tested * (1 + 1e-6)) & (z * z * whole > _LEAST_CHI2 * tested)
        if (targets := np.flatnonzero(lacking)).size:
            z, se, completed = z.copy(), se.copy(), complete(studies, targets, ~lacking[targets])
            z[targets], se[targets] = completed.z, completed.information**-0.5
        yield z, se
