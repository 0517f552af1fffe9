"""How many more samples a finished study needs: to replicate a signal, or to shrink its set."""

import math
from typing import Any

import numpy as np
import polars as pl

from finecal import defaults
from finecal.arguments import checked
from finecal.arrays import FloatArray
from finecal.errors import log, require, require_fraction
from finecal.ld import LD
from finecal.simulate.power import least_ratio, replication_power

_LARGEST_REPLICATION, _LARGEST_GROWTH = 1e4, 100.0  # as multiples of the finished study
_FOLLOW_UP_REPLICATES = 400
_LEAST_RIVAL_MASS = 0.9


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
