"""Corrected effects for a table of summary statistics."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from finecal import defaults
from finecal.alleles import align, shared_key
from finecal.arrays import FloatArray
from finecal.effects.discovery import Discovery, Rows
from finecal.effects.estimate import Estimate
from finecal.effects.methods import METHODS, Method, check_valid
from finecal.effects.replication import Pair
from finecal.errors import Notes, counted, require, require_choice, require_fraction
from finecal.io.frames import as_frame, as_numbers
from finecal.meta.replication import check_replication
from finecal.normal import critical_z
from finecal.parallel import one_blas_thread

DEFAULT = "default"
# Other rows that are aligned along with a few, to show which strand the replication is on.
_STRAND_WITNESSES = 2000


def correct_effects(
    gwas: Any,
    *,
    method: str | Sequence[str] = DEFAULT,
    replication: Any = None,
    alpha: float = defaults.ALPHA,
    selected_elsewhere: bool = False,
    standard_errors: int = 0,
    seed: int = defaults.SEED,
    every_row: bool = True,
    trust: str | Sequence[str] = (),
) -> pl.DataFrame:
    """The table, in its own order, with effects corrected for the winner's curse.

    It needs `beta` and `se`, and uses `z`, `chrom` and `pos` where it has them. The default adds
    `beta_corrected` with its se and 95% interval, and `correction`, the method that suited the
    file. Each named method adds `beta_NAME`, which is null on rows that it is not defined for.
    `standard_errors` is a number of bootstrap rounds, for methods with no interval of their own.
    Without `every_row`, only significant rows are returned, unless the table is one of top hits.
    A replication that is a copy, shares people, or has other signs or units is refused, unless
    `trust` names that check.
    """
    names = list(dict.fromkeys([method] if isinstance(method, str) else method or [DEFAULT]))
    for name in names:
        require_choice("method", name, [DEFAULT, *METHODS])
    require_fraction("alpha", alpha)
    require(standard_errors == 0 or standard_errors > 1, "Standard errors need 2 rounds or more.")
    table, notes = as_frame(gwas), Notes()
    z, se, unit = _statistics(table, "The table")
    usable = np.isfinite(z)
    require(usable.any() or not len(table), "No row has an effect with its sign and error.")
    used = table
    if not usable.all():
        used, z, se, unit = table.filter(usable), z[usable], se[usable], unit[usable]
    sites = used.select("chrom", "pos") if {"chrom", "pos"} <= set(used.columns) else None
    pair = None if replication is None else _pairing(used, z, unit, as_frame(replication), notes)
    if replication is not None:
        check_replication(table, as_frame(replication), trust)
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
            columns |= _scattered(added, own, len(z)) if own is not rows else added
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


def _statistics(table: pl.DataFrame, source: str) -> tuple[FloatArray, FloatArray, FloatArray]:
    """z, se, and the effect that one unit of z stands for. z is NaN where a row is unusable."""
    require(
        {"beta", "se"} <= set(table.columns) or "z" in table.columns,
        f"{source} needs the columns beta and se. fc.read_sumstats gives them from any file.",
    )
    beta, se, stated = (
        as_numbers(table[name], source).to_numpy() if name in table else None
        for name in ("beta", "se", "z")
    )
    unknown = np.full(len(table), np.nan) if beta is None or se is None else se
    beta, se = (unknown if values is None else values for values in (beta, se))
    with np.errstate(divide="ignore", invalid="ignore"):
        z = beta / se
        if (se <= 0).any():
            z[se <= 0] = np.nan
        if stated is None:
            return z, se, se
        z = np.where(np.isnan(stated) | (beta == 0) | (se <= 0), z, stated)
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


def _scattered(columns: dict[str, pl.Series], rows: Any, length: int) -> dict[str, pl.Series]:
    return {
        name: values.clear(length).scatter(rows, values) if len(values) else values.clear(length)
        for name, values in columns.items()
    }


def _pairing(
    table: pl.DataFrame, z: FloatArray, unit: FloatArray, other: pl.DataFrame, notes: Notes
) -> Callable[[Rows], Pair]:
    """Look rows up in the replication, by variant, with its effects turned to the same allele."""
    table, other = (
        t.rename({"rsid": "id"}) if "rsid" in t and "id" not in t else t for t in (table, other)
    )
    require({"beta", "se"} <= set(other.columns), "The replication needs the columns beta and se.")
    key = shared_key(table, other)
    require(
        key or len(table) == len(other),
        "The replication shares neither positions nor IDs with the discovery, so they "
        "cannot be matched.",
    )
    named = [("effect_allele" in t and t["effect_allele"].count() > 0) for t in (table, other)]
    require(
        named[0] == named[1],
        "Only one of the discovery and the replication names effect alleles, so they "
        "cannot be aligned.",
    )
    differing = [column for column in key if table[column].dtype != other[column].dtype]
    table, other = (t.with_columns(pl.col(differing).cast(pl.String)) for t in (table, other))
    in_step = not named[0] and table.select(key).equals(other.select(key))

    def pair(rows: Rows) -> Pair:
        wanted = np.arange(len(table))[rows] if isinstance(rows, slice) else rows
        targets, signs = wanted, np.ones(len(wanted))
        if not in_step:
            aligned = np.union1d(
                wanted, np.arange(0, len(table), len(table) // _STRAND_WITNESSES + 1)
            )
            found = align(table[aligned], other, key)
            targets, signs = np.zeros(len(aligned), dtype=np.intp), np.full(len(aligned), np.nan)
            sure = found.settled | (not named[0])
            targets[found.rows], signs[found.rows[sure]] = found.targets, found.signs[sure]
            require(sure.any(), "No variant of the discovery was found in the replication.")
            places = aligned.searchsorted(wanted)
            targets, signs = targets[places], signs[places]
        beta, se = (
            as_numbers(other[name].gather(targets), "The replication").to_numpy()
            for name in ("beta", "se")
        )
        replicated = np.where(se > 0, signs * beta / unit[wanted], np.nan)
        if lacking := int(np.isnan(replicated).sum()):
            notes.add(
                f"{counted(lacking, 'variant')} of {len(wanted):,} could not be matched in the "
                "replication."
            )
        return Pair(z[wanted], replicated, (se / unit[wanted]) ** 2)

    return pair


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
