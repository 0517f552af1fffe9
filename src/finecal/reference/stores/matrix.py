"""One ready matrix, with its list of variants."""

import re
from collections.abc import Iterable, Iterator
from copy import copy
from pathlib import Path

import numpy as np
import polars as pl

from finecal.arrays import IntArray
from finecal.errors import Notes, require
from finecal.io.files import open_binary
from finecal.ld import LD
from finecal.options.panel import PanelOptions
from finecal.reference.source import VARIANTS, Source, VariantIndex
from finecal.reference.stores.binary import BCOR_MAGIC, open_bcor, open_plink_binary
from finecal.reference.stores.cells import SAMPLED, Cells, Reader, require_size
from finecal.reference.stores.lists import as_variants, lists_for, read_lists
from finecal.reference.stores.numpy_files import MAGICS, open_numpy
from finecal.reference.stores.signs import Signs, oriented
from finecal.reference.stores.text import open_text
from finecal.regions import Region, Species


class Matrix(Source):
    """Only the block that a locus asks for is read, checked and completed."""

    teaches_prior = False

    def __init__(
        self, files: list[Path], reader: Reader, variants: pl.DataFrame, signs: Signs, notes: Notes
    ) -> None:
        self.name, self.files, self.samples = str(files[0]), files, reader.samples
        self._reader, self._signs, self._notes = reader, signs, notes
        self._variants, self._index = variants, VariantIndex(variants)

    def variants(self, chroms: set[str] | None = None) -> Iterator[pl.DataFrame]:
        yield self._variants

    def informed(self, loci: Iterable[pl.DataFrame]) -> "Matrix":
        variants, frames = self._variants, list(loci)
        rows = pl.concat(frames).cast({"chrom": pl.String, "pos": pl.Int64})
        if variants["pos"].has_nulls():
            sites = rows.select("id", "chrom", "pos").unique().unique("id", keep="none")
            found = variants.select("id").join(sites, on="id", how="left", maintain_order="left")
            variants = variants.with_columns(pl.coalesce(c, found[c]) for c in ("chrom", "pos"))
        informed = copy(self)
        informed._variants = oriented(variants, self._reader, rows, self._signs, self._notes)
        informed._index = VariantIndex(informed._variants)
        return informed

    def listed(self, region: Region) -> pl.DataFrame:
        return self._index.within(region)

    def read(self, region: Region, positions: IntArray | None = None) -> tuple[pl.DataFrame, LD]:
        variants = self._index.within(region, positions)
        return variants, self._reader.ld(variants["row"].to_numpy())


def open_matrix(path: Path, options: PanelOptions, species: Species, notes: Notes) -> Matrix:
    require(
        not re.search(r"\.vcor2?(\.bin|\.zst)?$", path.name),
        f"{path}: PLINK 2 writes r², or a table of pairs, under this name. Give a matrix of "
        "signed correlations (--r-unphased square ref-based).",
    )
    with open_binary(path) as file:
        start = file.read(8)
    cells: Cells
    if start.startswith(BCOR_MAGIC):
        cells, variants, people = open_bcor(path, species)
        variants, lists, samples = as_variants(variants), [], options.ld_samples or people
    else:
        lists = lists_for(path, options.ld_variants)
        cells, variants = _open_listed(path, start, lists, species)
        samples = require_samples(str(path), options.ld_samples)
    reader = Reader(str(path), cells, samples, notes)
    if cells.seekable:
        reader.ld(np.arange(0, len(cells), len(cells) // SAMPLED + 1), whole=True)
    signs = Signs(options.ld_signs, plink2=".vcor1" in path.suffixes)
    if start.startswith(BCOR_MAGIC) or not cells.seekable:  # LDstore and PolyFun count one column.
        signs = Signs(options.ld_signs or "listed", plink2=False)
    return Matrix([path, *lists], reader, variants, signs, notes)


def require_samples(name: str, samples: float | None) -> float:
    require(
        samples and samples > 1,
        f"{name}: an LD matrix needs the number of people that it was measured in. "
        "Pass `ld_samples`.",
    )
    return samples or 0


def _open_listed(
    path: Path, start: bytes, lists: list[Path], species: Species
) -> tuple[Cells, pl.DataFrame]:
    variants = read_lists(lists, species) if lists else as_variants(VARIANTS.to_frame())
    require_size(lists[0] if lists else path, len(variants))
    unlisted = f"{path}: its variants are not listed. Pass `ld_variants`."
    if start.startswith(MAGICS):
        cells = open_numpy(path)
    elif path.suffix == ".bin":
        require(lists, unlisted)
        cells = open_plink_binary(path, len(variants))
    else:
        cells, names = open_text(path)
        own = pl.DataFrame({"id": names}, {"id": pl.String})
        if not lists:
            variants = as_variants(own)
        elif variants["id"].is_unique().all() and variants["id"].sort().equals(own["id"].sort()):
            variants = as_variants(own.join(variants, on="id", maintain_order="left"))
    require_size(path, len(cells))
    require(lists or len(variants), unlisted)
    require(
        len(variants) == len(cells),
        f"{path}: it has {len(cells):,} rows, but {lists and lists[0]} lists "
        f"{len(variants):,} variants.",
    )
    return cells, variants
