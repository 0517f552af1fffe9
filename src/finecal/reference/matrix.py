"""A ready LD matrix, as text or NumPy, with its list of variants."""

import re
from collections.abc import Iterator
from copy import copy
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import polars as pl

from finecal.arrays import FloatArray, IntArray
from finecal.errors import InputError, Notes, require
from finecal.io.delimited import MOST_COLUMNS, TextTable
from finecal.io.files import Input
from finecal.io.frames import MISSING, as_numbers, as_positions, plain_name
from finecal.ld import LD, from_block
from finecal.ld.matrices import refuse_squares
from finecal.options.panel import PanelOptions
from finecal.reference.plink import VariantList
from finecal.reference.source import VARIANTS, Source, VariantIndex
from finecal.regions import Region, chromosomes
from finecal.sumstats.formats import NAMES

_LIST_SUFFIXES = (".bim", ".pvar", ".variants", ".variants.tsv", ".vars", ".snplist", ".z")
# Which of the two alleles is counted does not matter, as long as it is always the same column.
_LIST_NAMES = {
    "chrom": NAMES["chrom"],
    "pos": NAMES["pos"],
    "id": NAMES["id"],
    "effect_allele": [*NAMES["effect_allele"], *NAMES["alt"], "allele1"],
    "other_allele": [*NAMES["other_allele"], *NAMES["ref"], "allele2"],
}
_SAMPLED = 500  # variants, spread through a matrix, that are checked when it is opened
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


class Matrix(Source):
    """Only the block that a locus asks for is read, checked and completed."""

    complete = False

    def __init__(
        self,
        files: list[Path],
        cells: FloatArray,
        variants: pl.DataFrame,
        samples: float,
        notes: Notes,
    ) -> None:
        self.name, self.files, self.samples = str(files[0]), files, samples
        self._cells, self._notes = cells, notes
        self._variants = variants.with_columns(
            row=pl.int_range(pl.len()), eaf=pl.lit(None, pl.Float64)
        )
        self._index = VariantIndex(self._variants)
        self._ld(np.arange(0, len(cells), len(cells) // _SAMPLED + 1), whole=True)

    @property
    def has_positions(self) -> bool:
        return not self._variants["pos"].has_nulls()

    def variants(self, chroms: set[str] | None = None) -> Iterator[pl.DataFrame]:
        yield self._variants

    def placed(self, sites: pl.DataFrame) -> "Matrix":
        sites = sites.select("id", "chrom", "pos").unique().unique("id", keep="none")
        found = self._variants.select("id").join(sites, on="id", how="left", maintain_order="left")
        placed = copy(self)
        placed._variants = self._variants.with_columns(
            pl.coalesce(name, found[name].cast(VARIANTS[name])) for name in ("chrom", "pos")
        )
        placed._index = VariantIndex(placed._variants)
        return placed

    def listed(self, region: Region) -> pl.DataFrame:
        return self._index.within(region)

    def read(self, region: Region, positions: IntArray | None = None) -> tuple[pl.DataFrame, LD]:
        variants = self._index.within(region, positions)
        rows, places = np.unique(variants["row"].to_numpy(), return_inverse=True)
        return variants, self._ld(rows).take(places)

    def _ld(self, rows: IntArray, whole: bool = False) -> LD:
        try:
            ld = from_block(np.array(self._cells[np.ix_(rows, rows)], np.float32), self.samples)
            if whole:
                refuse_squares(ld.take(np.flatnonzero(ld.known)).matrix())
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None
        if any("filled" in repair for repair in ld.repairs):
            self._notes.add(f"{self.name} was repaired: missing correlations were filled in.")
        return ld


def open_matrix(path: Path, options: PanelOptions, notes: Notes) -> Matrix:
    matrix, row_names = _read_numbers(path)
    samples, variant_list = options.ld_samples or 0, options.ld_variants
    require(
        samples > 1,
        f"{path}: an LD matrix needs the number of people that it was measured in. "
        "Pass `ld_samples`.",
    )
    stem = Path(str(path).removesuffix(".gz"))
    bases = (stem, stem.with_suffix(""))
    beside = (Path(f"{base}{suffix}") for suffix in _LIST_SUFFIXES for base in bases)
    listing = Path(variant_list) if variant_list else next(filter(Path.exists, beside), None)
    require(listing or row_names, f"{path}: its variants are not listed. Pass `ld_variants`.")
    variants = _read_variants(listing) if listing else pl.DataFrame({"id": row_names})
    variants = pl.concat([VARIANTS.to_frame(), variants], how="diagonal_relaxed")
    require(
        len(variants) == len(matrix),
        f"{path}: it has {len(matrix):,} rows, but {listing} lists {len(variants):,} variants.",
    )
    return Matrix([path, *filter(None, [listing])], matrix, variants, samples, notes)


def _read_numbers(path: Path) -> tuple[FloatArray, list[str]]:
    file = Input(path)
    if file.starts_with(b"\x93NUMPY") or file.starts_with(b"PK\x03\x04"):
        return _read_numpy(path), []

    def is_row(fields: list[str]) -> int:
        numeric = (_NUMBER.fullmatch(cell) or cell.upper() in MISSING for cell in fields[1:])
        return bool(fields[0]) and any(fields[1:]) and all(numeric)

    table = TextTable(file, is_row, has_header=False)
    width, names = len(table.columns), []
    blocks: list[FloatArray] = []
    for chunk in table.chunks():
        cells = table.cells(chunk)
        if not blocks:
            require(len(cells), f"{path}: it is neither genotypes nor an LD matrix.")
            named = not (_NUMBER.fullmatch(cells[0]) or cells[0].upper() in MISSING)
            padded = (cells.gather_every(width, width - 1) == "").all()
        if named:
            names += cells.gather_every(width).to_list()
            cells = cells.scatter(np.arange(0, len(cells), width), None)
        numbers = as_numbers(cells.alias("of LD"), table.name).to_numpy().reshape(-1, width)
        blocks.append(numbers[:, int(named) : width - int(padded)])
        require(sum(map(len, blocks)) <= width, f"{path}: an LD matrix must be square.")
    return np.concatenate(blocks), names


def _read_numpy(path: Path) -> FloatArray:
    try:
        stored = np.load(path, mmap_mode="r", allow_pickle=False)
        arrays = [stored] if isinstance(stored, np.ndarray) else list(stored.values())
    except (ValueError, EOFError, OSError, BadZipFile):
        raise InputError(f"{path}: this NumPy file is damaged, truncated or pickled.") from None
    square = [a for a in arrays if a.ndim == 2 and a.shape[0] == a.shape[1] and a.dtype.kind == "f"]
    require(len(square) == 1, f"{path}: it must hold one square matrix of correlations.")
    require(
        len(square[0]) <= MOST_COLUMNS,
        f"{path}: it has {len(square[0]):,} variants, and the limit is {MOST_COLUMNS:,}.",
    )
    return square[0]


def _read_variants(path: Path) -> pl.DataFrame:
    if {".bim", ".pvar"} & set(path.suffixes):
        return pl.concat(VariantList(path).scan(None)).sort("row")
    known = {name for names in _LIST_NAMES.values() for name in names}
    lines = [line.strip() for line in Input(path).lines() if line.strip()]
    if not any(re.search(r"[\s,;]", line) for line in lines):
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
        rows = rows.with_columns(chromosomes(rows["chrom"]), as_positions(rows["pos"], table.name))
    else:
        rows = rows.drop("chrom", "pos", strict=False)
    return rows.with_columns(pl.col("^.*_allele$").str.to_uppercase())
