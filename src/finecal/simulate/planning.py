"""How large a study must be: a new one over a grid of designs, or a finished one's follow-up."""

import math
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from finecal import defaults
from finecal.arguments import checked
from finecal.arrays import FloatArray
from finecal.errors import InputError, log, require, require_fraction
from finecal.ld import LD
from finecal.options.declare import as_list
from finecal.reference.haplotypes import Haplotypes
from finecal.reference.samples import parse_mix
from finecal.simulate.design import Array, Cause, Study, draw_causes
from finecal.simulate.power import least_ratio, power, replication_power
from finecal.simulate.strategies import STRATEGIES, summarise_strategies, try_strategies
from finecal.simulate.studies import Design

_MOST_CELLS = 10_000
_LARGEST_REPLICATION, _LARGEST_GROWTH = 1e4, 100.0  # as multiples of the finished study
_FOLLOW_UP_REPLICATES = 400
_LEAST_RIVAL_MASS = 0.9


@checked
def plan_study(
    haplotypes: Haplotypes,
    *,
    n: int | Sequence[int],
    frequency: float | Sequence[float],
    odds_ratio: float | Sequence[float] | None = None,
    beta: float | Sequence[float] | None = None,
    ancestry: str | Sequence[str] | None = None,
    genotyping: str | Sequence[str] = "sequence",
    sites: Sequence[int] | None = None,
    density: float = Array.density,
    cohorts: int = 1,
    controls_per_case: float = 1.0,
    prevalence: float = Cause.prevalence,
    strategies: Sequence[str] = STRATEGIES,
    replicates: int = defaults.REPLICATES,
    level: float = defaults.LEVEL,
    alpha: float = defaults.ALPHA,
    seed: int = defaults.SEED,
    threads: int | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> pl.DataFrame:
    """Simulate power and the size of sets, for every combination of the values given.

    Parameters
    ----------
    haplotypes
        The region, from `read_haplotypes`.
    n
        Total sample sizes. Each is shared out by `ancestry`, and then equally among `cohorts`.
    frequency
        Frequencies of the risk allele.
    odds_ratio
        Its odds ratios, for a disease.
    beta
        Or its effects on a quantitative trait, in SDs.
    ancestry
        Populations of the haplotypes' `panel`, such as `"EUR"`, or mixes, as `"EUR:0.5,AFR:0.5"`.
    genotyping
        `"sequence"`, `"array"`, or `"array:0.05"` for a share of variants that each cohort loses.
    sites
        The positions on the array. Without them, common variants are drawn at `density`.
    density
        The array's sites per megabase.
    cohorts
        The cohorts that each ancestry is split into.
    controls_per_case
        The case ratio.
    prevalence
        The share of the population that has the disease.
    strategies
        The ways of choosing variants, as in `try_strategies`.
    replicates
        Simulated studies for each combination.
    level
        The coverage that sets should have.
    alpha
        The p-value under which a variant is significant.
    seed
        The same seed gives the same table.
    threads
        By default, the cores that this job was given. The results do not depend on it.
    progress
        Called with the number of combinations that are done, and their total.

    Returns
    -------
    polars.DataFrame
        One row for each combination and strategy, with its `power` and the figures of
        `summarise_strategies`.

    Examples
    --------
    >>> haplotypes = fc.read_haplotypes("example/panel.vcf.gz", region="20:2000000-2100000")
    >>> table = fc.plan_study(
    ...     haplotypes, n=[5000, 10_000], frequency=0.3, odds_ratio=1.2,
    ...     strategies=["standard"], replicates=20,
    ... )
    >>> table["power"].round(2).to_list()
    [0.11, 0.71]
    """
    require((odds_ratio is None) != (beta is None), "Give `odds_ratio` or `beta`.")
    require(
        cohorts >= 1 and controls_per_case > 0,
        "`cohorts` and `controls_per_case` must be above zero.",
    )
    effect = "odds_ratio" if beta is None else "beta"
    grid = {
        effect: [float(value) for value in as_list(odds_ratio if beta is None else beta)],
        "frequency": as_list(frequency), "n": as_list(n),
        "ancestry": as_list(ancestry) or [None], "genotyping": as_list(genotyping),
    }  # fmt: skip
    total = math.prod(map(len, grid.values()))
    require(total, "Give at least one effect, `frequency` and `n`.")
    require(
        total <= _MOST_CELLS, f"The grid has {total:,} cells, and the limit is {_MOST_CELLS:,}."
    )
    cells, design = [], None
    for values in product(*grid.values()):  # Every cell is checked before any is simulated.
        cell: dict[str, Any] = dict(zip(grid, values, strict=True))
        cause = Cause(**{effect: cell[effect]}, frequency=cell["frequency"], prevalence=prevalence)
        studies = split_sample(
            cell["n"], cell["ancestry"], cohorts, controls_per_case if beta is None else None
        )
        array = parse_genotyping(cell["genotyping"], sites, density)
        design = Design(haplotypes, studies, array=array, seed=seed, like=design)
        draw_causes(cause, design.populations[0], 1, np.random.default_rng(seed))
        cells.append((cell, cause, design))
    tables = []
    for done, (cell, cause, design) in enumerate(cells, 1):
        trials = try_strategies(
            design,
            cause,
            replicates=replicates,
            strategies=strategies,
            level=level,
            alpha=alpha,
            seed=seed,
            threads=threads,
        )
        described = pl.DataFrame(
            [cell | {"power": power(design.studies, cause, alpha=alpha)}],
            schema_overrides={"ancestry": pl.String},
        )
        tables.append(
            described.join(summarise_strategies(trials), how="cross", maintain_order="left_right")
        )
        progress(done, total)
    return pl.concat(tables)


def split_sample(
    n: int, ancestry: str | None, cohorts: int, controls_per_case: float | None
) -> list[Study]:
    mix = list(parse_mix(ancestry).items()) if ancestry else [(None, 1.0)]
    studies = []
    for population, share in mix:
        people = round(n * (share or 1 / len(mix)) / cohorts)
        if controls_per_case is None:
            study = Study(population=population, n=people)
        else:
            cases = round(people / (1 + controls_per_case))
            study = Study(population=population, cases=cases, controls=people - cases)
        studies += [study] * cohorts
    return studies


def parse_genotyping(text: str, sites: Sequence[int] | None, density: float) -> Array | None:
    kind, _, failure = text.lower().partition(":")
    if kind == "sequence" and not failure:
        return None
    if kind == "array" and (not failure or failure.replace(".", "", 1).isdecimal()):
        return Array(sites=sites, density=density, failure=float(failure or 0))
    raise InputError(
        f"Unknown genotyping {text!r}. Available: sequence, array, and array:0.05 for a "
        "share that fails."
    )


@checked
def plan_follow_up(
    result: Any,
    *,
    power: float = 0.8,
    alpha: float = 0.05,
    controls_per_case: float | None = None,
    set_size: int = 10,
    seed: int = defaults.SEED,
) -> pl.DataFrame:
    """Find the new samples that would replicate each signal of a result, and shrink its set.

    Parameters
    ----------
    result
        From `run` or `load`.
    power
        The chance with which a replication should succeed. It is averaged over the posterior of the
        corrected effect.
    alpha
        The p-value under which a signal counts as replicated.
    controls_per_case
        The new study's case ratio, for a disease. By default, 1.
    set_size
        The size to bring the median standard set under.
    seed
        The same seed gives the same table.

    Returns
    -------
    polars.DataFrame
        One row for each signal. `replication_ratio` is the size of an independent study, and
        `resolution_ratio` that of a sample to add, as multiples of the finished study's effective
        size. Where that is known, both are also given in people. A goal out of reach is null.

    Examples
    --------
    >>> needs = fc.plan_follow_up(fc.load("example"))
    >>> (needs["replication_ratio"] < 1).all()
    True
    """
    require(hasattr(result, "plots"), "Give a result, as from fc.run or fc.load(folder).")
    require_fraction("`power`", power)
    require_fraction("`alpha`", alpha)
    require(set_size >= 2, "`set_size` must be 2 or more.")
    require(
        controls_per_case is None or controls_per_case > 0,
        "`controls_per_case` must be above zero.",
    )
    rivals = result.plots["rivals"].partition_by("signal", as_dict=True)
    level, replication, resolution = result.record["options"]["level"], [], []
    for signal, mean, sd, size in result.signals.select(
        "signal", "z_corrected", "se_z_corrected", "standard_size"
    ).rows():

        def replicates(ratio: float, mean: float = mean, sd: float = sd) -> bool:
            return replication_power(mean, sd, ratio, alpha) >= power

        replication.append(
            None if mean is None else least_ratio(replicates, _LARGEST_REPLICATION, 40)
        )
        rng = np.random.default_rng([seed, signal])
        done = size is not None and size < set_size
        resolution.append(0.0 if done else _growth(rivals.get((signal,)), level, set_size, rng))

    table = result.signals.with_columns(
        replication_ratio=pl.Series(replication, dtype=pl.Float64),
        resolution_ratio=pl.Series(resolution, dtype=pl.Float64),
    )
    has_odds = any("odds_ratio" in file["columns"] for file in result.record["sumstats"])
    binary = has_odds or controls_per_case is not None or table["n_effective"].count() > 0
    # An se implies a sample size only in known units, which log odds are.
    from_se = 2 / (pl.col("eaf") * (1 - pl.col("eaf")) * pl.col("se") ** 2)
    finished = pl.col("n_effective").fill_null(from_se) if binary else pl.col("n")
    k = controls_per_case or 1.0
    if table.select(finished.has_nulls()).item():
        log.warning(
            "The study's size is not known, so needs are given as multiples of it. For people, "
            "run it again with `n`, or with `cases` and `controls`."
        )
    if any(grown is None and (n,) not in rivals for n, grown in enumerate(resolution, 1)):
        log.warning("Sets can be planned only for signals that have LD (a run with `ld`).")
    columns = []
    for goal in ("replication", "resolution"):
        needed = pl.col(f"{goal}_ratio") * finished
        cases, controls = needed * (1 + 1 / k) / 4, needed * (1 + k) / 4
        people = (
            {"n": cases.ceil() + controls.ceil(), "cases": cases, "controls": controls}
            if binary
            else {"n": needed}
        )
        columns += [
            pl.col(f"{goal}_ratio"),
            *(
                x.ceil().cast(pl.Int64, strict=False).alias(f"{goal}_{name}")
                for name, x in people.items()
            ),
        ]
    return table.select(
        "signal", "chrom", "pos", "id", "beta", "beta_corrected", "standard_size", *columns
    )


def _growth(
    rivals: pl.DataFrame | None, level: float, set_size: int, rng: np.random.Generator
) -> float | None:
    """The least new sample, as a multiple of the old, that makes half the sets small enough."""
    if rivals is None or rivals["pip"].sum() < _LEAST_RIVAL_MASS:
        return None
    pip, z = rivals["pip"].to_numpy(), rivals["z"].to_numpy()
    # The cause is drawn by `pip`, but a standard set knows only z and the prior weights.
    # Format 1 kept no weights, and its `pip` was the standard set's.
    log_prior = (
        np.log(np.maximum(pip, 1e-300)) - z**2 / 2
        if rivals["weight"].has_nulls()
        else np.log(np.maximum(rivals["weight"].to_numpy(), 1e-300))
    )
    ld = LD.from_matrix(np.array(rivals["r"].to_list()))
    causal = rng.choice(len(pip), _FOLLOW_UP_REPLICATES, p=pip / pip.sum())
    mean: FloatArray = rivals["mean_z"][0] * ld.correlations(causal)
    noise = rng.standard_normal((len(causal), ld.factor.shape[1])) @ ld.factor.T

    def small_enough(ratio: float) -> bool:
        pooled = (z + ratio * mean + math.sqrt(ratio) * noise) ** 2 / (1 + ratio)
        evidence = log_prior + pooled / 2
        odds = -np.sort(-np.exp(evidence - evidence.max(axis=1, keepdims=True)), axis=1)
        return bool(np.mean(odds[:, : set_size - 1].sum(axis=1) > level * odds.sum(axis=1)) >= 0.5)

    return least_ratio(small_enough, _LARGEST_GROWTH, 12)
