"""Corrections side by side, against the truth or against a replication."""

import numpy as np
import polars as pl

from finecal import defaults
from finecal.arguments import checked
from finecal.effects.correct import statistics
from finecal.effects.methods import METHODS
from finecal.errors import require, require_fraction
from finecal.io.frames import as_frame, as_numbers
from finecal.normal import critical_z


def estimate_columns(table: pl.DataFrame) -> dict[str, str]:
    """The columns that `correct_effects` made, by method, after the uncorrected one."""
    columns = {"raw": "beta", "default": "beta_corrected"} | {
        name: f"beta_{name}" for name in METHODS
    }
    return {name: column for name, column in columns.items() if column in table}


def significant_rows(table: object, alpha: float) -> pl.DataFrame:
    table = as_frame(table)
    require_fraction("`alpha`", alpha)
    return table.filter(np.abs(statistics(table)[0]) >= critical_z(alpha))


@checked
def score_effects(
    corrected: object,
    *,
    truth: str | None = "true_beta",
    replication: tuple[str, str] | None = None,
    alpha: float = defaults.ALPHA,
) -> pl.DataFrame:
    """Measure each correction's error, against the truth or against a replication.

    Parameters
    ----------
    corrected
        A table from `correct_effects`. Only its significant variants are scored.
    truth
        The column of true effects.
    replication
        The columns of an independent sample's beta and se, to score against in place of `truth`.
    alpha
        The p-value under which a variant is significant.

    Returns
    -------
    polars.DataFrame
        One row for each method, and one for the raw effects. Against the truth it has `rmse`, and
        the mean bias of positive and of negative effects. Against a replication it has `mse`, the
        mean squared gap less the replication's own variance. Figures that end in `_z` are in units
        of each variant's se.

    Examples
    --------
    >>> study = fc.simulate_variants(50_000, n=20_000)
    >>> fc.score_effects(fc.correct_effects(study))["method"].to_list()
    ['raw', 'default']
    """
    table = significant_rows(corrected, alpha)
    require(replication or truth, "Give `truth` or `replication`.")
    needed = [*(replication or [str(truth)]), "beta", "se"]
    require(set(needed) <= set(table.columns), f"Scoring needs the columns {needed}.")
    used = dict.fromkeys([*needed, *estimate_columns(table).values()])
    table = pl.DataFrame([as_numbers(table[column], "The table") for column in used])
    beta, se = pl.col("beta"), pl.col("se")
    scores = []
    for name, column in estimate_columns(table).items():
        error = pl.col(column) - pl.col(needed[0])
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
