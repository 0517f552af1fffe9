"""Variants that a file lists more than once."""

import numpy as np
import polars as pl

from finecal.arrays import IntArray
from finecal.sumstats.complete import z_size
from finecal.sumstats.store import Store

MOST_CONFLICTS, FEW_CONFLICTS = 0.2, 10
"""With more than this share of rows in conflict, and this many, a file holds several analyses."""
# Repeats whose z-scores differ by less than this share of their size say the same thing.
_SAME_Z = 1e-3
# Within this much z they are two measurements of one finding, as from two probes on an array.
_CLOSE_Z = 0.5
# A repeat with this many times the se, and an effect within this many se, is a smaller study's.
_SMALLER_STUDY, _COMPATIBLE = 1.25, 3
_FEW_DESCENTS = 0.01  # With more, the runs are too short for merging them to beat a fresh sort.
_SITE = ("chrom", "pos", "other_allele")


def _placed() -> pl.Expr:
    """Whether a row is known by its site. If not, it is by its ID."""
    return pl.all_horizontal(pl.col(_SITE).is_not_null())


def _identity() -> list[pl.Expr]:
    """What makes two rows one variant. A SNP's alleles have no order, but an indel's do."""
    effect, other = pl.col("effect_allele"), pl.col("other_allele")
    ordered = ((effect <= other) | (effect.str.len_bytes() != other.str.len_bytes())).fill_null(
        True
    )
    return [
        pl.col("chrom"),
        pl.col("pos"),
        pl.when(~_placed()).then("id").alias("name"),
        pl.when(ordered).then(effect).otherwise(other).alias("first"),
        pl.when(ordered).then(other).otherwise(effect).alias("second"),
    ]


def fingerprints(rows: pl.DataFrame, light: pl.DataFrame) -> IntArray:
    """Equal for rows that may be one variant, and 0 for rows that cannot be identified."""
    site = (light["chrom"].to_physical().cast(pl.UInt64) * 2**32 + light["pos"]).fill_null(0)
    prints = site.to_numpy(writable=True)
    if any(rows[name].has_nulls() for name in _SITE):
        unplaced = rows.select(~_placed()).to_series().to_numpy()
        prints += rows["id"].hash().to_numpy() * unplaced
        prints[unplaced & (rows["id"].is_null() & rows["effect_allele"].is_null()).to_numpy()] = 0
        prints[(rows["id"].is_null() & rows["pos"].is_null()).to_numpy()] = 0
    return prints


def drop_repeats(store: Store, prints: list[IntArray]) -> pl.DataFrame:
    """Keep one of each set of repeats that agree or nearly do, and none of those that conflict.

    Returns the rows that went, with `differs` and `conflict` to say why.
    """
    ordered = np.concatenate(prints)
    # A stable sort merges the runs that it finds, and most files are in order of position.
    in_runs = np.count_nonzero(ordered[1:] < ordered[:-1]) < len(ordered) * _FEW_DESCENTS
    ordered.sort(kind="stable" if in_runs else None)
    suspects = ordered[1:][ordered[1:] == ordered[:-1]]
    suspects = suspects[suspects > 0]
    del ordered
    found = []
    for number, (part, own) in enumerate(zip(store.parts, prints, strict=True)):
        places = np.empty(0, dtype=np.int64)
        if len(suspects):
            nearest = suspects.searchsorted(own).clip(max=len(suspects) - 1)
            places = np.flatnonzero(suspects[nearest] == own)
        if len(places):
            rows = store.rows(part, places)
            found.append(rows.with_columns(part=number, place=pl.Series(places)))
    if not found:
        return pl.DataFrame(schema={"differs": pl.Boolean, "conflict": pl.Boolean})
    identity = pl.struct(_identity())
    aligned = (
        pl.when(identity.struct.field("first").eq_missing(pl.col("effect_allele")))
        .then(1)
        .otherwise(-1)
    )
    rows = pl.concat(found).filter(identity.is_duplicated())
    rows = rows.with_columns(identity=identity, size=z_size(rows))
    z = pl.col("size") * (pl.col("z").sign() * aligned).fill_null(1)
    # A meta-analysis can hold one variant under two spellings, each from different studies.
    effect, se = pl.col("beta") * aligned, pl.col("se")
    compatible = (effect - effect.sort_by(se, nulls_last=True).first()).abs() < _COMPATIBLE * se
    smaller = (se > _SMALLER_STUDY * se.min()) & compatible
    rows = rows.with_columns(smaller=smaller.over("identity").fill_null(False))
    gap, gap_in_largest = (
        (x.max() - x.min()).over("identity") for x in (z, pl.when(~pl.col("smaller")).then(z))
    )
    # The largest sample is kept, then the more modest z, whatever the order of the rows.
    rows = (
        rows.sort(
            "smaller", -pl.col("n"), "size", "id", "effect_allele", "part", "place", nulls_last=True
        )
        .with_columns(
            differs=gap > _SAME_Z * (1 + pl.col("size")), conflict=gap_in_largest > _CLOSE_Z
        )
        .filter(pl.col("conflict") | ~pl.col("identity").is_first_distinct())
    )
    for (number,), gone in rows.partition_by("part", as_dict=True).items():
        store.drop(store.parts[number], gone["place"].to_numpy())
    return rows.select(*store.columns, "differs", "conflict")
