"""BGEN files, with bgenix's index or without one, read through the `bgen` package."""

import glob
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing
from copy import copy
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from finecal.alleles import trimmed
from finecal.arrays import FloatArray, IntArray
from finecal.errors import InputError, refusing, require
from finecal.io.files import Input, open_binary
from finecal.reference.genotype_file import DosageFile, variants_of
from finecal.reference.source import VariantIndex
from finecal.regions import RegionSet, Species

if TYPE_CHECKING:
    from bgen.reader import BgenReader, BgenVar

_RECORDS_PER_BATCH = 200_000
_MAGIC = slice(16, 20)
_FAILURES = (ValueError, IndexError, OSError, RuntimeError, OverflowError, sqlite3.Error)


def bgen_companions(path: Path) -> list[Path]:
    """Its list of samples, if it has one. UK Biobank adds their number to that file's name."""
    found = [path.with_suffix(".sample"), *path.parent.glob(f"{glob.escape(path.stem)}_s*.sample")]
    return [file for file in found if file.exists()][:1]


class BgenFile(DosageFile):
    def __init__(self, path: Path, species: Species, threads: int | None) -> None:
        self.name, self.path, self._species = str(path), path, species
        with open_binary(path) as file:
            magic = file.read(_MAGIC.stop)[_MAGIC]
        require(magic in (b"bgen", bytes(4)), f"{path}: it is not a BGEN file.")
        self._indexed = self._indexed_chromosomes()
        with self._failures(), self._open() as reader:
            people = reader.header.nsamples
            unnamed = [f"unnamed, for lack of {path.stem}.sample"] * people
            self.samples = reader.samples if reader.header.has_sample_ids else unnamed
        for listing in bgen_companions(path):
            self.samples = _sample_ids(listing)
            require(
                len(self.samples) == people,
                f"{listing}: it lists {len(self.samples):,} samples, but {path} has {people:,}.",
            )

    def variants(self, regions: RegionSet | None = None) -> Iterator[pl.DataFrame]:
        with self._failures(), self._open() as reader:
            records = self._records(reader, regions)
            while batch := list(islice(records, _RECORDS_PER_BATCH)):
                yield self._frame(batch)

    def _prepare(self, regions: RegionSet, samples: IntArray) -> None:
        self._samples, self._lock = samples, threading.Lock()
        with self._failures():
            self._reader = self._open()  # Its records can be read only while it is open.
            self._held = list(self._records(self._reader, regions))
            self._index = VariantIndex(self._frame(self._held))

    def _dosages(self, rows: IntArray, alts: IntArray) -> FloatArray:
        dosages = np.empty((len(rows), len(self._samples)), dtype=np.float32)
        with self._lock, self._failures():
            for place, (row, alt) in enumerate(zip(rows.tolist(), alts.tolist(), strict=True)):
                record = copy(self._held[row])  # A record keeps all that it decodes.
                counts = record.alt_dosage if len(record.alleles) == 2 else _counts(record, alt)
                # A haploid call, such as a man's on X, counts twice.
                scale = np.float32(2) / record.ploidy.take(self._samples).clip(1)
                dosages[place] = counts.take(self._samples) * scale
        return dosages

    def _open(self) -> "BgenReader":
        from bgen import BgenReader

        return BgenReader(self.path, delay_parsing=True)

    def _records(self, reader: "BgenReader", regions: RegionSet | None) -> Iterator["BgenVar"]:
        known_as = self._species.chromosome
        if regions is None:
            return iter(reader)
        if self._indexed is None:
            return (r for r in reader if regions.overlaps(known_as(r.chrom) or "", r.pos, r.pos))
        places = (
            (name, at) for at in regions for name in self._indexed if known_as(name) == at.chrom
        )
        return (record for name, at in places for record in reader.fetch(name, at.start, at.end))

    def _frame(self, records: list["BgenVar"]) -> pl.DataFrame:
        rows: list[tuple[object, ...]] = []
        for row, record in enumerate(records):
            first, *others = (allele.upper() for allele in record.alleles)
            name = next((n for n in (record.rsid, record.varid) if n not in ("", ".")), None)
            for number, allele in enumerate(others, 1):
                rows.append((record.chrom, record.pos, name, *trimmed(allele, first), row, number))
        return variants_of(rows, self._species)

    def _indexed_chromosomes(self) -> list[str] | None:
        """As the index spells them, which is how they must be asked for. None without an index."""
        if not (index := Path(f"{self.path}.bgi")).exists():
            return None
        address, sizes = f"{index.absolute().as_uri()}?mode=ro", []
        try:
            with closing(sqlite3.connect(address, uri=True)) as database:
                names = database.execute("SELECT DISTINCT chromosome FROM Variant").fetchall()
                if database.execute("SELECT 1 FROM sqlite_master WHERE name='Metadata'").fetchall():
                    sizes = database.execute("SELECT file_size FROM Metadata").fetchall()
        except sqlite3.Error:
            raise InputError(f"{index}: it is damaged. Delete it, or make it again.") from None
        require(
            sizes in ([], [(self.path.stat().st_size,)]),
            f"{self.path}: it is truncated, or {index.name} is the index of another file.",
        )
        return [name for (name,) in names]

    def _failures(self) -> AbstractContextManager[None]:
        return refusing(
            lambda error: InputError(f"{self.name}: it is truncated or damaged ({error})."),
            *_FAILURES,
        )


def _sample_ids(path: Path) -> list[str]:
    """Under two lines of header, the person's ID follows the family's if there is one."""
    rows = [line.split() for line in Input(path).lines() if line.strip()]
    require(len(rows) > 2, f"{path}: it does not list samples.")
    column = int([name.upper() for name in rows[0][1:2]] in (["ID_2"], ["IID"]))
    return [fields[min(column, len(fields) - 1)] for fields in rows[2:]]


def _counts(record: "BgenVar", allele: int) -> FloatArray:
    """The expected copies of one allele, at a site with more than two."""
    chances, alleles, ploidy = record.probabilities, len(record.alleles), record.ploidy
    if record.is_phased:
        counts = np.nansum(chances[:, allele::alleles], axis=1)
    else:
        require(ploidy.max() <= 2, f"{record.rsid}: a polyploid site may have only two alleles.")
        copies = [(a == allele) + (b == allele) for b in range(alleles) for a in range(b + 1)]
        diploid = chances @ np.array(copies[: chances.shape[1]], np.float32)
        counts = np.where(ploidy == 1, chances[:, allele], diploid)
    return np.where(np.isnan(chances[:, 0]), np.nan, counts)
