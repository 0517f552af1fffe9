"""Fixed-effects meta-analysis: inverse variance, or weighted z where effects are lacking."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import chdtrc

from finecal.alleles import align, shared_key
from finecal.arrays import FloatArray, IntArray
from finecal.errors import Notes, require
from finecal.normal import neglog10p_of

_IDENTITY = ["chrom", "pos", "id", "effect_allele", "other_allele"]
_DIRECTIONS = np.frombuffer(b"-0+?", dtype=np.uint8)


@dataclass(frozen=True, slots=True, eq=False)
class _Placed:
    """A study's rows, and where they are in the union of all studies' variants."""

    rows: pl.DataFrame
    places: IntArray
    signs: IntArray

    def spread(self, values: FloatArray, length: int) -> FloatArray:
        full = np.full(length, np.nan)
        full[self.places] = values
        return full


def inverse_variance(beta: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The pooled effect and its se, over the first axis. A weight of 0 marks a missing study."""
    total = weights.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.einsum("k...,k...->...", weights, beta) / total, total**-0.5


def pool(
    studies: Sequence[pl.DataFrame],
    names: Sequence[str],
    notes: Notes,
    *,
    by_effects: bool,
    keep_studies: bool = False,
) -> pl.DataFrame:
    """Pool canonical tables. Each variant takes the alleles of the first study that has it.

    With `keep_studies`, the columns `z_K` and `weight_K` hold study K's part in each row.
    """
    usable = ("beta", "se") if by_effects else ("z",)
    variants, placed = _union([study.drop_nulls(usable) for study in studies], names, notes)
    length = len(variants)

    def stacked(column: pl.Expr, *, signed: bool = False) -> FloatArray:
        values = (
            study.rows.select(column.cast(pl.Float64)).to_series().to_numpy() for study in placed
        )
        return np.array(
            [
                s.spread(v * s.signs if signed else v, length)
                for s, v in zip(placed, values, strict=True)
            ]
        )

    n = stacked(pl.col("n"))
    effective = stacked(pl.coalesce(pl.col("^n_effective$"), "n"))
    if by_effects:
        effect, weights = stacked(pl.col("beta"), signed=True), stacked(pl.col("se")) ** -2
    else:
        weights = effective
        effect = stacked(pl.col("z"), signed=True) / np.sqrt(weights)
    present = np.isfinite(effect)
    effect, weights = np.where(present, effect, 0), np.where(present, weights, 0)
    beta, se = inverse_variance(effect, weights)
    q, freedom = (weights * (effect - beta) ** 2).sum(axis=0), present.sum(axis=0) - 1

    def mean(values: FloatArray) -> FloatArray:
        return inverse_variance(np.nan_to_num(values), weights * np.isfinite(values))[0]

    unknown, several = np.full(length, np.nan), freedom > 0
    columns = {
        "eaf": 0.5 + mean(stacked(pl.col("eaf") - 0.5, signed=True)),
        "beta": beta if by_effects else unknown,
        "se": se if by_effects else unknown,
        "z": beta / se,
        "neglog10p": neglog10p_of(beta / se),
        "n": np.where(present, n, 0).sum(axis=0),
        "info": mean(stacked(pl.col("info"))),
        "direction": _directions(effect, present),
        "het_p": np.where(several, chdtrc(np.maximum(freedom, 1), q), 1.0),
        "het_q": q * several,
        "het_i2": 100 * several * np.maximum(1 - freedom / np.maximum(q, 1e-12), 0),
        "studies": freedom + 1,
    }
    if any("n_effective" in study for study in studies):
        columns["n_effective"] = np.where(present, effective, 0).sum(axis=0)
    if any("prior_weight" in study for study in studies):
        given = pl.coalesce(pl.col("^prior_weight$"), pl.col("n") * None)
        columns["prior_weight"] = mean(stacked(given))
    for number in range(len(studies)) if keep_studies else ():
        columns[f"z_{number}"] = effect[number] * np.sqrt(weights[number])
        columns[f"weight_{number}"] = weights[number]
    series = (pl.Series(name, values, nan_to_null=True) for name, values in columns.items())
    return variants.select(_IDENTITY).with_columns(series).filter(freedom >= 0)


def _directions(effect: FloatArray, present: FloatArray) -> pl.Series:
    codes = _DIRECTIONS[np.where(present, np.sign(effect) + 1, 3).astype(np.intp)]
    words = np.ascontiguousarray(codes.T).view(f"S{len(effect)}").ravel()
    return pl.Series(words, dtype=pl.Binary).cast(pl.String)


def _union(
    studies: Sequence[pl.DataFrame], names: Sequence[str], notes: Notes
) -> tuple[pl.DataFrame, list[_Placed]]:
    variants, placed = studies[0].select(*_IDENTITY, "eaf").clear(), []
    for study, name in zip(studies, names, strict=True):
        places, signs = np.full(len(study), -1), np.ones(len(study), dtype=np.int64)
        keep, new = np.ones(len(study), dtype=np.bool_), study.select(variants.columns)
        if len(variants) and len(study):
            key = shared_key(study, variants)
            require(
                key, f"{name}: it shares neither positions nor rsIDs with the studies before it."
            )
            pairs = align(study, variants, key)
            places[pairs.rows], signs[pairs.rows] = pairs.targets, pairs.signs
            keep[pairs.rows[~pairs.settled]] = False
            if not keep.all():
                notes.add(
                    f"{name}: A/T and C/G variants whose strand cannot be told were left out of it."
                )
            if key == ["id"] and variants["pos"].count() and study["pos"].count():
                new = new.with_columns(pos=pl.lit(None, pl.Int64))
                notes.add(
                    f"{name}: it is on another genome build than {names[0]}, so it was matched by "
                    "rsID. Variants that only it has get no position."
                )
            variants = _filled(variants, new[pairs.rows], pairs.targets)
        absent = np.flatnonzero(places < 0)
        places[absent] = len(variants) + np.arange(len(absent))
        variants = pl.concat([variants, new[absent]], rechunk=True)
        placed.append(_Placed(study.filter(keep), places[keep], signs[keep]))
    return variants, placed


def _filled(variants: pl.DataFrame, others: pl.DataFrame, places: IntArray) -> pl.DataFrame:
    """Take positions and IDs that earlier studies lacked from a later one."""
    for name in ("chrom", "pos", "id"):
        if variants[name].has_nulls() and len(places):
            theirs = variants[name].clear(len(variants)).scatter(places, others[name])
            variants = variants.with_columns(pl.col(name).fill_null(theirs))
    return variants
