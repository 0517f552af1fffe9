"""The canonical table as GWAS-SSF, the GWAS Catalog's format."""

import re
from pathlib import Path

import polars as pl

from finecal.errors import require
from finecal.io.files import Input
from finecal.sumstats.complete import with_effects

MISSING = "#NA"
COLUMNS = (
    "chromosome", "base_pair_location", "effect_allele", "other_allele", "beta", "standard_error",
    "effect_allele_frequency", "neg_log_10_p_value", "rsid", "n", "info",
)  # fmt: skip
_CODES = {"X": "23", "Y": "24", "MT": "25"}


def metadata_files(path: str) -> list[Path]:
    """Those that lie beside a file."""
    stems = dict.fromkeys([path, path.removesuffix(".gz"), f"{path}.gz"])
    return [file for stem in stems if (file := Path(f"{stem}-meta.yaml")).is_file()]


def zero_based_by(path: str) -> str | None:
    """The name of the metadata file beside this one, if it says that positions count from 0."""
    for metadata in metadata_files(path):
        said = (re.match(r"coordinate_system\s*:\W*0-based", x) for x in Input(metadata).lines())
        return metadata.name if any(said) else None
    return None


def as_ssf(rows: pl.DataFrame, source: str, *, human: bool = True) -> pl.DataFrame:
    """p is written as its negative log, which the format allows, so that none is lost to zero."""
    rows = with_effects(rows)
    needed = ("chrom", "pos", "effect_allele", "other_allele", "beta", "se")
    lacking = [name for name in needed if len(rows) and not rows[name].count()]
    require(
        not lacking, f"{source}: GWAS-SSF needs {', '.join(lacking)}, which the file does not give."
    )
    name = pl.col("id")
    values: tuple[pl.Expr | str, ...] = (
        pl.col("chrom").replace(_CODES if human else {}),
        "pos",
        "effect_allele",
        "other_allele",
        "beta",
        "se",
        "eaf",
        "neglog10p",
        pl.when(name.str.contains(r"^rs\d+$")).then(name),
        pl.col("n").round().cast(pl.Int64),
        "info",
    )
    return rows.select(**dict(zip(COLUMNS, values, strict=True)))
