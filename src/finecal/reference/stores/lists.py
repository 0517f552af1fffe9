"""The list of a matrix's variants."""

import re
from pathlib import Path

import polars as pl

from finecal.errors import listed, require
from finecal.io.delimited import TextTable
from finecal.io.files import Input
from finecal.io.frames import as_positions, plain_name
from finecal.reference.plink import VariantList
from finecal.reference.source import VARIANTS
from finecal.regions import HUMAN, Species
from finecal.sumstats.formats import NAMES

_SUFFIXES = (".vars", ".bim", ".pvar", ".variants", ".variants.tsv", ".snplist", ".z", ".gz")
# Which of the two alleles is counted does not matter, as long as it is always the same column.
_LIST_NAMES = {
    "chrom": NAMES["chrom"],
    "pos": NAMES["pos"],
    "id": NAMES["id"],
    "effect_allele": [*NAMES["effect_allele"], *NAMES["alt"], "allele1"],
    "other_allele": [*NAMES["other_allele"], *NAMES["ref"], "allele2"],
}


def lists_for(path: Path, given: str | None) -> list[Path]:
    """The lists of a matrix: the one given, or one beside it. PLINK 2's own comes first."""
    stem = Path(re.sub(r"\.(gz|zst)$", "", str(path)))
    bases = (stem, stem.with_suffix(""), Path(str(stem).removesuffix(".ld.bin")))
    beside = (Path(f"{base}{suffix}") for suffix in _SUFFIXES for base in bases)
    found = [file for file in beside if file != path and file.exists()]
    own = [file for file in found[:1] if file.suffix == ".vars"]
    return [*dict.fromkeys(own + ([Path(given)] if given else found[len(own) :][:1]))]


def read_lists(paths: list[Path], species: Species) -> pl.DataFrame:
    """Variants with their `row`. A second list describes the IDs of the first, in any order."""
    variants = read_list(paths[0], species)
    if len(paths) == 1:
        return variants
    ids, described = variants["id"], read_list(paths[1], species)
    if described["id"].equals(ids) or (not described["id"].count() and len(described) == len(ids)):
        return described
    unclear = ids.filter(ids.is_duplicated() | ~ids.is_in(described["id"].implode()))
    require(
        len(unclear) < len(ids) / 2,
        f"{paths[0]}: most IDs are repeated, or are not in {paths[1]}: {listed(unclear, 3)}.",
    )
    described = described.drop("row").filter(
        pl.col("id").is_unique(), ~pl.col("id").is_in(unclear.implode())
    )
    return variants.select("id", "row").join(described, on="id", how="left", maintain_order="left")


def read_list(path: Path, species: Species = HUMAN) -> pl.DataFrame:
    """One row for each of the matrix's."""
    if not {".bim", ".pvar"} & set(path.suffixes):
        return as_variants(_read_table(path, species))
    variants = pl.concat(VariantList(path, species).scan(None))
    # PLINK gives a site with several ALT alleles one row, which is of none of them in particular.
    lone = pl.when(pl.col("row").is_unique()).then(pl.exclude("row"))
    return as_variants(variants.with_columns(lone).unique("row").sort("row"))


def as_variants(rows: pl.DataFrame) -> pl.DataFrame:
    rows = pl.concat([VARIANTS.to_frame(), rows], how="diagonal_relaxed")
    return rows.with_columns(row=pl.int_range(pl.len()), eaf=pl.lit(None, pl.Float64))


def _read_table(path: Path, species: Species) -> pl.DataFrame:
    known = {name for names in _LIST_NAMES.values() for name in names}
    lines = [line.strip() for line in Input(path).lines() if line.strip()]
    # One ID may be several joined, as rs1;rs2, but then not in every line.
    if not all(re.search(r"[\s,;]", line) for line in lines[-100:]) and not any(
        sum(plain_name(name) in known for name in re.split(r"[\s,;]", line)) > 1
        for line in lines[:100]
    ):
        return pl.DataFrame({"id": [line for line in lines if plain_name(line) not in known]})
    table = TextTable(path, lambda fields: sum(plain_name(name) in known for name in fields))
    by_name = {plain_name(column): column for column in table.columns}
    found = {key: [by_name[n] for n in names if n in by_name] for key, names in _LIST_NAMES.items()}
    require(
        found["id"] or (found["chrom"] and found["pos"]),
        f"{path}: a list of variants needs a header with id, or chrom and pos, and the alleles.",
    )
    rows = table.read().select(**{key: columns[0] for key, columns in found.items() if columns})
    if found["chrom"] and found["pos"]:
        rows = rows.with_columns(
            species.chromosomes(rows["chrom"]), as_positions(rows["pos"], table.name)
        )
    else:
        rows = rows.drop("chrom", "pos", strict=False)
    return rows.with_columns(pl.col("^.*_allele$").str.to_uppercase())
