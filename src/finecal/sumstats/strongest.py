"""A file's strongest rows, where number formats give out: p stops at a floor, or becomes zero."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from finecal.arrays import BoolArray, FloatArray, IntArray
from finecal.errors import Notes, counted, listed, naming
from finecal.normal import SIGNIFICANT_Z, neglog10p_of, z_of
from finecal.options.checks import stop_unless_trusted
from finecal.regions import RegionSet
from finecal.sumstats.complete import short_name
from finecal.sumstats.layout import P_VALUES, Layout
from finecal.sumstats.statistics import is_usual_floor
from finecal.sumstats.store import Store

# This many rows below the strongest show how closely the file's statistics usually agree.
_RUNNERS_UP = 20
# A gap is unusual at this many times theirs, and beyond this share of z.
_UNUSUAL, _ROUNDING = 3, 1e-4
_LOWEST_FLOOR_Z = 3.0
_NEAR = 250_000


@dataclass(frozen=True, slots=True, eq=False)
class Strongest:
    """What one batch knows of them."""

    rows: IntArray
    """Among the batch's usable rows."""
    printed: FloatArray
    spare: FloatArray
    """The largest z that each one's other statistics give."""
    lost: pl.DataFrame
    """Unusable rows that seem to be significant."""
    modelled: int


def strongest_rows(
    printed: FloatArray,
    rivals: list[FloatArray],
    keep: BoolArray,
    lost: pl.DataFrame,
    modelled: int,
) -> Strongest:
    """The rows that share the batch's greatest printed statistic, and the runners-up."""
    rows = np.flatnonzero(keep & (printed > 1) & (printed < np.inf))
    values = printed[rows]
    below = values[values < values.max(initial=0)]
    if len(below) > _RUNNERS_UP:
        rows = rows[values >= np.partition(below, -_RUNNERS_UP)[-_RUNNERS_UP]]
    sizes = np.abs([rival[rows] for rival in rivals])
    spare = np.fmax.reduce(np.where(np.isinf(sizes), np.nan, sizes))
    places = rows - np.flatnonzero(~keep).searchsorted(rows)
    return Strongest(places, printed[rows], spare, lost, modelled)


def mend_strongest(
    source: str, store: Store, batches: Sequence[Strongest], layout: Layout,
    trust: Sequence[str], notes: Notes,
) -> None:  # fmt: skip
    """Lift the rows that lie on a floor, and stop if a signal's best rows cannot be used.

    `batches` has one entry for each of the store's parts.
    """
    key = next((key for key in (*P_VALUES, "z", "chisq") if key in layout.columns), None)
    if modelled := sum(batch.modelled for batch in batches):
        notes.add(
            f"{source}: p is too small for the file in {counted(modelled, 'row')}, whose se was "
            "taken from frequency and sample size."
        )
    _require_none_lost(source, store, pl.concat(b.lost for b in batches), layout, trust)
    printed, spare = (
        np.concatenate([getattr(b, n) for b in batches]) for n in ("printed", "spare")
    )
    if key is None or not len(printed):
        return
    peak, column = printed.max(), layout.columns[key]
    level = z_of(printed) if key in P_VALUES else printed
    at = printed == peak
    if level.max() < _LOWEST_FLOOR_Z:
        return
    value = (
        f"{10 ** (np.ceil(peak) - peak):.3g}e-{np.ceil(peak):.0f}" if key == "p" else f"{peak:g}"
    )
    if np.isnan(spare[at]).all():
        if key in P_VALUES and _is_bare_floor(peak, int(at.sum()), printed[~at]):
            stop_unless_trusted(
                "strongest_rows", trust,
                f"{source}: {column} goes no further than {value}, which {at.sum():,} rows share, "
                f"so the strongest variants cannot be told apart. {_cure(layout)}",
            )  # fmt: skip
        return
    rest = np.flatnonzero(~at & np.isfinite(spare))
    rest = rest[np.lexsort((spare[rest], -printed[rest]))[:_RUNNERS_UP]]
    excess = spare / level - 1
    mantissa = 10 ** (np.ceil(peak) - peak) if key == "p" else peak
    is_round = abs(mantissa - round(mantissa)) < 1e-6 or bool(is_usual_floor(np.array([peak]))[0])
    if not _is_floor(excess[at & np.isfinite(spare)], excess[rest], is_round):
        return
    lifted = 0
    for number, batch in enumerate(batches):
        rows = (batch.printed == peak) & (batch.spare > level.max())
        if rows.any():
            store.amend(number, partial(_lifted, batch.rows[rows], batch.spare[rows]))
            lifted += int(rows.sum())
    if np.nanmax(excess[at]) > 0.01:
        notes.add(
            f"{source}: {column} goes no further than {value}, so z was taken from the other "
            f"statistics in {counted(lifted, 'row')}."
        )


def _is_floor(excess: FloatArray, usual: FloatArray, is_round: bool) -> bool:
    """Whether the greatest printed value stands for others that are greater still.

    `excess` is the share by which the other statistics' z exceeds it, in each row that has it.
    They may do so for a good reason, as when p is from a t or saddlepoint test. But then the
    runners-up do too, rows with one p have one z, and that p is no round number.
    """
    widest = _UNUSUAL * np.abs(usual).max(initial=0) + _ROUNDING
    scatter = _UNUSUAL * np.abs(np.diff(usual)).max(initial=0) + _ROUNDING
    if is_round and len(usual) >= _UNUSUAL and excess.max() > widest:
        return True
    return bool(np.ptp(excess) > scatter and np.median(excess) > -widest)


def _is_bare_floor(peak: float, rows: int, rest: FloatArray) -> bool:
    """The same for a file with nothing but p, where perfect proxies also share a value."""
    if rows >= 2 and is_usual_floor(np.array([peak]))[0] and not 308 < peak < 323:
        return True
    powers_of_ten = np.abs((logs := np.append(peak, rest)) - np.rint(logs)) < 1e-9
    significant = z_of(peak) > SIGNIFICANT_Z
    return bool(rows >= 3 and significant and powers_of_ten[0] and powers_of_ten.mean() < 0.5)


def _lifted(places: IntArray, sizes: FloatArray, rows: pl.DataFrame) -> pl.DataFrame:
    z = pl.Series(sizes) * rows["z"].gather(places).sign()
    return rows.with_columns(
        rows["z"].clone().scatter(places, z),
        rows["neglog10p"].clone().scatter(places, neglog10p_of(sizes)),
    )


def _require_none_lost(
    source: str, store: Store, lost: pl.DataFrame, layout: Layout, trust: Sequence[str]
) -> None:
    """A failed test can look significant too, but it has no se and no significant neighbour."""
    if not len(lost):
        return
    significant = pl.concat(p.light.filter(pl.col("size") > SIGNIFICANT_Z) for p in store.parts)
    pos = pl.col("pos").cast(pl.Int64)
    flanked = significant.drop_nulls("pos").select(
        pl.col("chrom").cast(pl.String), start=pos - _NEAR, end=pos + _NEAR
    )
    real = pl.Series(RegionSet(flanked).holds(lost)) | (
        lost["pos"].is_null() & bool(len(significant))
    )
    if "se" not in layout.columns:
        has_effect = {"beta", "odds_ratio"} & set(layout.columns)
        real |= lost["neglog10p"].is_infinite() & ((lost["beta"] != 0) if has_effect else True)
    if len(lost := lost.filter(real)):
        names = lost.select(short_name()).drop_nulls()
        such_as = f" ({listed(names.to_series(), 3)})" if len(names) else ""
        stop_unless_trusted(
            "strongest_rows", trust,
            f"{source}: {counted(len(lost), 'row')} among the strongest cannot be used{such_as}, "
            "since p or se is zero, missing or out of range, or z is infinite. Without them, a "
            f"credible set would miss its best variants. {_cure(layout)}",
        )  # fmt: skip


def _cure(layout: Layout) -> str:
    if "se" in layout.columns:
        return f"Write those rows with more digits, or pass {naming(se='')} to go by p alone."
    effects = f", or an allele frequency with {naming(eaf='NAME')}" * ("beta" in layout.columns)
    return (
        "Use a file with beta and se, z or −log10 p. If this one has them, name them as in "
        f"{naming(se='NAME')}{effects}."
    )
