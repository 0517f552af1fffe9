"""What later steps need of the canonical table, derived where the file leaves it out."""

import numpy as np
import polars as pl

from finecal.arrays import FloatArray
from finecal.normal import z_of

_BETA_OVER_Z = (pl.col("beta") / pl.col("z")).abs()


def z_size(rows: pl.DataFrame) -> FloatArray:
    """|z|, which a row has even when it has no sign."""
    size = np.abs(rows["z"].to_numpy())
    if rows["z"].has_nulls():
        unsigned = np.isnan(size)
        size[unsigned] = z_of(rows["neglog10p"].to_numpy()[unsigned])
    return size


def minor_frequency(rows: pl.DataFrame) -> FloatArray:
    eaf = rows["eaf"].to_numpy()
    folded = np.minimum(eaf, 1 - eaf)
    return first_known(folded, rows["maf"].to_numpy()) if "maf" in rows else folded


def effective_n(rows: pl.DataFrame) -> FloatArray:
    n = rows["n"].to_numpy()
    return first_known(rows["n_effective"].to_numpy(), n) if "n_effective" in rows else n


def in_fixed_order(rows: pl.DataFrame) -> pl.DataFrame:
    """By position, and within one in an order that neither row order nor allele order changes."""
    alleles = ("effect_allele", "other_allele")
    return rows.sort(
        "pos", pl.min_horizontal(alleles), pl.max_horizontal(alleles), "id", "neglog10p"
    )


def short_name() -> pl.Expr:
    """What a message calls a row: its ID, or else its position."""
    return pl.coalesce("id", pl.format("{}:{}", "chrom", "pos"))


def first_known(first: FloatArray, second: FloatArray) -> FloatArray:
    return np.where(np.isnan(first), second, first)


def with_effects(rows: pl.DataFrame) -> pl.DataFrame:
    """Fill in `se` and `beta` from each other and z, or else from frequency and sample size.

    That gives log odds where cases and controls are known, and otherwise trait SDs.
    """
    if not (rows["se"].has_nulls() or rows["beta"].has_nulls()):
        return rows
    maf = pl.lit(pl.Series(minor_frequency(rows), nan_to_null=True))
    information = pl.col("n")
    if "n_effective" in rows.columns:
        information = (pl.col("n_effective") / 4).fill_null(information)
    modelled = (2 * information * maf * (1 - maf)) ** -0.5
    se = pl.coalesce("se", _usable(_BETA_OVER_Z), _usable(modelled))
    return rows.with_columns(se=se, beta=pl.coalesce("beta", pl.col("z") * se))


def with_errors(rows: pl.DataFrame) -> pl.DataFrame:
    """Fill in `se` in the units of the file's own beta.

    Where beta or z was rounded to 0, it is the se typical of the variant's frequency.
    """
    if not rows["se"].has_nulls():
        return rows
    maf = pl.lit(pl.Series(minor_frequency(rows), nan_to_null=True))
    se, spread = pl.coalesce("se", _usable(_BETA_OVER_Z)), _usable((maf * (1 - maf)).sqrt())
    return rows.with_columns(se=pl.coalesce(se, (se * spread).median() / spread, se.median()))


def _usable(size: pl.Expr) -> pl.Expr:
    return pl.when(size.is_finite() & (size > 0)).then(size)
