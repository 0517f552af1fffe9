"""Corrected effects for a table of summary statistics."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from finecal import defaults
from finecal.arguments import checked
from finecal.arrays import FloatArray, IntArray, Rows
from finecal.effects.discovery import Discovery
from finecal.effects.estimate import Estimate
from finecal.effects.methods import METHODS, Method, check_valid
from finecal.effects.pairing import pairing, with_keys
from finecal.effects.replication import Pair
from finecal.errors import Notes, require, require_choice, require_fraction
from finecal.io.frames import as_frame, as_numbers
from finecal.meta.replication import check_replication
from finecal.normal import critical_z
from finecal.parallel import one_blas_thread

DEFAULT = "default"
# No test gives a z this large, and its square must not overflow.
_LARGEST_Z = 1e12
_MOST_ROUNDS = 100_000


@checked
def correct_effects(
    gwas: object,
    *,
    method: str | Sequence[str] = DEFAULT,
    replication: object = None,
    alpha: float = defaults.ALPHA,
    selected_elsewhere: bool = False,
    standard_errors: int = 0,
    seed: int = defaults.SEED,
    every_row: bool = True,
    trust: str | Sequence[str] = (),
) -> pl.DataFrame:
    """Correct effects for the winner's curse.

    Parameters
    ----------
    gwas
        A Polars or pandas frame with `beta` and `se`: a whole GWAS, a region or a table of top
        hits. `z`, `chrom` and `pos` are used where it has them. The sign is that of `beta`.
    method
        `"default"`, which suits itself to the table, or the name of a published method, or a
        list of these. The manual's page on effects lists them.
    replication
        A frame with `beta` and `se` from an independent sample. Its rows are matched by position or
        by ID, and aligned by allele. Without those columns, two pandas frames are matched by their
        index, and other frames row by row.
    alpha
        The p-value under which variants were selected.
    selected_elsewhere
        Whether the variants were chosen in another sample, so that none needs correcting.
    standard_errors
        Rounds of the bootstrap, to give a standard error for the methods that have none.
    seed
        For the bootstrap.
    every_row
        If False, only significant rows are returned, unless the table is one of top hits.
    trust
        Checks to go past. A replication is refused if it is a `"copy"`, has `"overlap"` with the
        discovery, or has other `"signs"` or `"units"`.

    Returns
    -------
    polars.DataFrame
        The table, in its own order. The default adds `beta_corrected`, `se_corrected`, the 95%
        interval `beta_corrected_low` to `beta_corrected_high`, and `correction`, which names what
        was done. A published method adds `beta_NAME`, which is null where it is not defined.

    Examples
    --------
    >>> hits = pl.DataFrame({"beta": [0.11, -0.40], "se": [0.02, 0.02]})
    >>> fc.correct_effects(hits)["beta_corrected"].round(3).to_list()
    [0.1, -0.398]
    """
    names = list(dict.fromkeys([method] if isinstance(method, str) else method or [DEFAULT]))
    for name in names:
        require_choice("method", name, [DEFAULT, *METHODS])
    require_fraction("alpha", alpha)
    require(
        standard_errors == 0 or 2 <= standard_errors <= _MOST_ROUNDS,
        f"Standard errors need 2 rounds or more, and at most {_MOST_ROUNDS:,}.",
    )
    table, notes = as_frame(gwas), Notes()
    z, se, unit = statistics(table)
    usable = np.abs(z) < _LARGEST_Z
    require(usable.any() or not len(table), "No row has an effect with its sign and error.")
    used = table
    if not usable.all():
        used, z, se, unit = table.filter(usable), z[usable], se[usable], unit[usable]
    sites = used.select("chrom", "pos") if {"chrom", "pos"} <= set(used.columns) else None
    pair = None
    if replication is not None:
        keyed, other = with_keys(gwas, table, replication)
        pair = pairing(keyed if usable.all() else keyed.filter(usable), z, unit, other, notes)
        check_replication(keyed, other, trust)
    study = Discovery(z, se, sites, critical_z(alpha), seed, selected_elsewhere, pair)
    if not len(z):
        return table.with_columns(pl.lit(None, pl.Float64).alias(_column(name)) for name in names)

    every_row = every_row or selected_elsewhere or study.extent.top_hits
    rows: Rows = slice(None) if every_row else study.significant
    columns: dict[str, pl.Series] = {}
    with one_blas_thread():
        for name in names:
            if name == DEFAULT:
                estimate, correction = study.default(rows)
                columns |= _columns("corrected", estimate, unit[rows]) | {"correction": correction}
                if np.isnan(unit).any():
                    columns["z_corrected"] = pl.Series(estimate.mean)
                describe_default(study, notes)
                continue
            check_valid(name, study)
            only = METHODS[name].significant_only and not selected_elsewhere
            own = study.significant if only else rows
            estimate = METHODS[name].compute(study, own)
            if standard_errors and estimate.sd is None:
                estimate = replace(
                    estimate, sd=_bootstrap_sd(METHODS[name], study, own, standard_errors)
                )
            added = _columns(name, estimate, unit[own])
            columns |= added if own is rows else _scattered(added, study.significant, len(z))
    if not len(study.significant) and not selected_elsewhere:
        notes.add(f"No variant has p < {alpha:g}.")
    if not every_row:
        return used[study.significant].with_columns(**columns)
    if not usable.all():
        columns = _scattered(columns, np.flatnonzero(usable), len(table))
    return table.with_columns(**columns)


def describe_default(study: Discovery, notes: Notes) -> None:
    """Say so when the file is not whole, since that changes the correction."""
    if study.selected_elsewhere:
        return
    if study.extent.ragged:
        notes.add(
            f"This looks like a table of top hits, but {len(study.z) - len(study.significant):,} "
            f"of its {len(study.z):,} rows fall short of `alpha`, and were left as they are. If "
            "the variants were chosen in another sample, none is cursed: pass `selected_elsewhere`."
        )
    if not study.extent.whole and len(study.significant):
        notes.add(
            f"The file holds {study.extent}, so effects are corrected by {study.default_name}."
        )


def _column(name: str) -> str:
    return "beta_corrected" if name == DEFAULT else f"beta_{name}"


def statistics(table: pl.DataFrame) -> tuple[FloatArray, FloatArray, FloatArray]:
    """z, se, and the effect that one unit of z stands for. z is NaN where a row is unusable."""
    require(
        {"beta", "se"} <= set(table.columns) or "z" in table.columns,
        "The table needs the columns beta and se. fc.read_sumstats gives them from any file.",
    )
    beta, se, stated = (
        as_numbers(table[name], "The table").to_numpy() if name in table else None
        for name in ("beta", "se", "z")
    )
    unknown = np.full(len(table), np.nan) if beta is None or se is None else se
    beta, se = (unknown if values is None else values for values in (beta, se))
    impossible = (se <= 0) | (se == np.inf)
    with np.errstate(all="ignore"):
        z = beta / se
    if impossible.any():
        z[impossible] = np.nan
    if stated is None:
        return z, se, se
    # A z may have been made from a p-value, or be for the other allele. The effect has the sign.
    turned = np.sign(stated) * np.sign(beta) < 0
    if turned.any():
        stated = np.where(np.isnan(beta), np.nan, np.copysign(stated, beta))
    z = np.where(np.isnan(stated) | (beta == 0) | impossible, z, stated)
    return z, se, effect_per_z(beta, se, z)


def effect_per_z(beta: ArrayLike, se: ArrayLike, z: ArrayLike) -> FloatArray:
    """It is not se where z is from a better test than beta/se: z of 0 must still mean beta of 0."""
    with np.errstate(divide="ignore", invalid="ignore"):
        unit = np.abs(np.divide(beta, z))
    return np.where((unit > 0) & (unit < np.inf), unit, se)


def _columns(name: str, estimate: Estimate, unit: FloatArray) -> dict[str, pl.Series]:
    parts = {
        f"beta_{name}": estimate.mean,
        f"se_{name}": estimate.sd,
        f"beta_{name}_low": estimate.low,
        f"beta_{name}_high": estimate.high,
    }
    return {key: pl.Series(x * unit, nan_to_null=True) for key, x in parts.items() if x is not None}


def _scattered(columns: dict[str, pl.Series], rows: IntArray, length: int) -> dict[str, pl.Series]:
    return {
        name: values.clear(length).scatter(rows, values) if len(values) else values.clear(length)
        for name, values in columns.items()
    }


def _bootstrap_sd(method: Method, study: Discovery, rows: Rows, rounds: int) -> FloatArray:
    """The spread of a method's estimates when every z is drawn again around its own value."""
    rng = np.random.default_rng(study.seed)
    whole = study.pair(slice(None)) if study.pair and method.needs == "replication" else None
    total = squares = np.zeros(1)
    for _ in range(rounds):
        z = study.z + rng.standard_normal(len(study.z))
        again = replace(study, z=z, seed=rng)
        if whole:
            noise = np.sqrt(whole.variance) * rng.standard_normal(len(z))
            again.pair = Pair(z, whole.replicated + noise, whole.variance).__getitem__
        departure = method.compute(again, rows).mean - study.z[rows]
        total, squares = total + departure, squares + departure**2
    return np.sqrt(np.maximum(squares - total**2 / rounds, 0) / (rounds - 1))
