"""Each variant of a discovery with its row in a replication."""

from collections.abc import Callable

import numpy as np
import polars as pl

from finecal.alleles import align, shared_key
from finecal.arrays import FloatArray, Rows
from finecal.effects.replication import Pair
from finecal.errors import Notes, counted, require
from finecal.io.frames import as_frame, as_numbers, as_text

# Other rows that are aligned along with a few, to show which strand the replication is on.
_STRAND_WITNESSES = 2000


def with_keys(gwas: object, table: pl.DataFrame, replication: object) -> list[pl.DataFrame]:
    """Both tables, with columns that they can be matched on. `table` is `gwas` as Polars has it.

    Failing positions and IDs, a pandas index serves as the ID, and then the row's number.
    """
    tables = [
        t.rename({"rsid": "id"}) if "rsid" in t and "id" not in t else t
        for t in (table, as_frame(replication, "The replication"))
    ]
    if shared_key(*tables):
        return tables
    given = list(zip((gwas, replication), tables, strict=True))
    first, second = (_labels(*each) for each in given)
    if any(labels is not None and labels.dtype == pl.String for labels in (first, second)):
        first, second = (_labels(*each, use_ids=True) for each in given)
    if first is None or second is None or first.dtype != second.dtype:
        require(
            len(tables[0]) == len(tables[1]),
            "The replication shares neither positions nor IDs with the discovery, so they "
            "cannot be matched.",
        )
        first = second = pl.int_range(len(table), eager=True)
    elif first.equals(second):
        first = second = pl.int_range(len(table), eager=True)
    else:
        # Row numbers that were reset in one frame alone would match the wrong variants.
        renumbered = first.dtype.is_integer() and not first.sort().equals(second.sort())
        require(
            first.is_unique().all()
            and second.is_unique().all()
            and not (renumbered and len(first) == len(second)),
            "The two frames have indexes that repeat or disagree, so their rows cannot be "
            "matched. Give each a column named id.",
        )
    return [
        t.drop("pos", strict=False).with_columns(id=ids.cast(pl.String))
        for t, ids in zip(tables, (first, second), strict=True)
    ]


def _labels(given: object, table: pl.DataFrame, use_ids: bool = False) -> pl.Series | None:
    """What names a table's rows: its pandas index or, if the other's is of names, its IDs."""
    index = getattr(given, "index", None)
    if index is not None and index.dtype.kind not in "iu":
        return pl.Series([str(label) for label in index], dtype=pl.String)
    if use_ids and "id" in table:
        return as_text(table["id"])
    return None if index is None else pl.Series(index.to_numpy(), dtype=pl.Int64)


def pairing(
    table: pl.DataFrame, z: FloatArray, unit: FloatArray, other: pl.DataFrame, notes: Notes
) -> Callable[[Rows], Pair]:
    """Look rows up in the replication, by variant, with its effects turned to the same allele."""
    require({"beta", "se"} <= set(other.columns), "The replication needs the columns beta and se.")
    key = shared_key(table, other) or ["id"]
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
