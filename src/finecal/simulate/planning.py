"""How large a new study must be: power and the size of sets, over a grid of designs."""

import math
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from finecal import defaults
from finecal.arguments import checked
from finecal.errors import InputError, require
from finecal.options.declare import as_list
from finecal.reference.haplotypes import Haplotypes
from finecal.reference.samples import parse_mix
from finecal.simulate.design import Array, Cause, Study, draw_causes
from finecal.simulate.power import power
from finecal.simulate.strategies import STRATEGIES, summarise_strategies, try_strategies
from finecal.simulate.studies import Design

_MOST_CELLS = 10_000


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
