"""Corrections side by side, against the truth or against a replication."""

from typing import Any

import polars as pl

from finecal import defaults
from finecal.effects.methods import METHODS
from finecal.errors import require
from finecal.io.frames import as_frame
from finecal.normal import critical_z


def estimate_columns(table: pl.DataFrame) -> dict[str, str]:
    """The columns that `correct_effects` made, by method, after the uncorrected one."""
    columns = {"raw": "beta", "default": "beta_corrected"} | {
        name: f"beta_{name}" for name in METHODS
    }
    return {name: column for name, column in columns.items() if column in table}


def significant_rows(table: Any, alpha: float) -> pl.DataFrame:
    table = as_frame(table)
    z = pl.col("z") if "z" in table else pl.col("beta") / pl.col("se")
    return table.filter(z.abs() >= critical_z(alpha))


def score_effects(
    corrected: Any,
    *,
    truth: str | None = "true_beta",
    replication: tuple[str, str] | None = None,
    alpha: float = defaults.ALPHA,
) -> pl.DataFrame:
    """One row per method in a table from `correct_effects`, over its significant variants.

    Against the column `truth`: RMSE, and mean bias for positive and negative effects apart.
    Against `replication`, the columns of an independent beta and se: `mse`, the mean squared gap
    less the replication's own variance. Figures that end in `_z` are in units of each `se`.
    """
    table = significant_rows(corrected, alpha)
    needed = list(replication or [truth])
    require(set(needed) <= set(table.columns), f"Scoring needs the columns {needed}.")
    beta, se = pl.col("beta"), pl.col("se")
    scores = []
    for name, column in estimate_columns(table).items():
        error = pl.col(column) - pl.col(str(needed[0]))
        if replication:
            excess = error**2 - pl.col(replication[1]) ** 2
            figures = {"mse": excess.mean(), "mse_z": (excess / se**2).mean()}
        else:
            figures = {
                "rmse": (error**2).mean().sqrt(),
                "rmse_z": ((error / se) ** 2).mean().sqrt(),
                "bias_positive": error.filter(beta > 0).mean(),
                "bias_negative": error.filter(beta < 0).mean(),
                "bias_z": (error * beta.sign() / se).mean(),
            }
        scores.append(table.select(method=pl.lit(name), variants=error.count(), **figures))
    return pl.concat(scores)
