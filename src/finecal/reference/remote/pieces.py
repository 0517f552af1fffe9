"""A chromosome's genotypes in the cache: stretches of it, with two bits for every person's call."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from finecal.alleles import trimmed
from finecal.arrays import IntArray
from finecal.jit import kernel
from finecal.reference.remote.cache import reading, storing
from finecal.reference.remote.tabix import STEP
from finecal.reference.source import VARIANTS
from finecal.regions import Region

CELL = 64 * STEP
"""No piece reaches across a multiple of this many bases, which bounds its size."""
_NAME = re.compile(r"(\d+)-(\d+)\.arrow")
_RECORD = re.compile(
    rb"[^\t\n]+\t(\d+)\t([^\t\n]+)\t([^\t\n]+)\t([^\t\n]+)\t(?:[^\t\n]*\t){3}GT\S*\t"
)
_SITES = VARIANTS.to_frame().drop("chrom", "row").schema
_MISSING, _CODES = 1, (3, 2, 0)  # as in a .bed file, for none, one and two copies
_TAB, _COLON, _DOT, _ZERO, _BAR, _SLASH = b"\t:.0|/"


@dataclass(frozen=True, slots=True)
class Pieces:
    """Each file holds every variant from the first position in its name to the second."""

    folder: Path

    @property
    def samples_path(self) -> Path:
        return self.folder / "samples.txt"

    def samples(self) -> tuple[str, ...]:
        """The people, in the order of their calls."""
        with reading(self.samples_path, ValueError):
            names, _ = self.samples_path.read_text().split("\n")
        return tuple(names.split("\t"))

    def gaps(self, region: Region) -> list[Region]:
        """What the cache lacks of a region, in whole steps of the index and within cells."""
        at, end = (region.start - 1) // STEP * STEP + 1, -(-region.end // STEP) * STEP
        gaps = []
        for first, last, _ in [*self._cover(Region(region.chrom, at, end)), (end + 1, end, None)]:
            while at < first:
                gaps.append(Region(region.chrom, at, min(first - 1, -(-at // CELL) * CELL)))
                at = gaps[-1].end + 1
            at = last + 1
        return gaps

    def bases(self, region: Region) -> int:
        return sum(last - first + 1 for first, last, _ in self._cover(region))

    def keep(self, region: Region, variants: pl.DataFrame) -> None:
        with storing(self.folder / f"{region.start}-{region.end}.arrow") as file:
            variants.write_ipc(file, compression="zstd")

    def read(self, region: Region, *, calls: bool) -> Iterator[pl.DataFrame]:
        """The region's variants in order, with or without the column `calls`."""
        for first, last, path in self._cover(region):
            with reading(path, pl.exceptions.PolarsError):
                piece = pl.read_ipc(path.read_bytes(), columns=None if calls else _SITES.names())
            start, stop = piece["pos"].to_numpy().searchsorted([first, last + 1])
            part = piece.slice(start, stop - start)
            yield part.with_columns(chrom=pl.lit(region.chrom), row=pl.lit(0, pl.Int64))

    def _cover(self, region: Region) -> Iterator[tuple[int, int, Path]]:
        """The part of the region to take from each piece. Two runs may have kept one part twice."""
        names = (_NAME.fullmatch(path.name) for path in self.folder.glob("*.arrow"))
        at = max(region.start, 1)
        for first, last, name in sorted((int(n[1]), int(n[2]), n[0]) for n in names if n):
            first, last = max(first, at), min(last, region.end)
            if first <= last:
                yield first, last, self.folder / name
                at = last + 1


def parse(texts: Iterable[bytes], region: Region, people: int) -> pl.DataFrame:
    """A VCF's records that start in a region, one row for each ALT allele.

    Raises ValueError if it is not a VCF of so many people.
    """
    rows: list[tuple[object, ...]] = []
    width = -(-people // 4)
    calls, pos = [np.empty((0, width), dtype=np.uint8)], 0
    for text in texts:
        at, cells = 0, []
        while at < len(text) and pos <= region.end:
            if not (record := _RECORD.match(text, at)):
                raise ValueError
            pos, at = int(record[1]), text.index(b"\n", record.end()) + 1
            if region.start <= pos <= region.end and record[4] != b".":
                name = None if record[2] == b"." else record[2].decode()
                ref, alts = record[3].decode().upper(), record[4].decode().upper()
                for number, alt in enumerate(alts.split(","), 1):
                    rows.append((pos, name, *trimmed(alt, ref), number))
                    cells.append((record.end(), at - 1, number))
        calls.append(np.empty((len(cells), width), dtype=np.uint8))
        if cells and not _pack(np.frombuffer(text, np.uint8), np.array(cells), people, calls[-1]):
            raise ValueError
        if pos > region.end:
            break
    packed = pl.Series("calls", np.concatenate(calls), dtype=pl.Array(pl.UInt8, width))
    return pl.DataFrame(rows, _SITES, orient="row").with_columns(packed)


@kernel
def _pack(text: IntArray, cells: IntArray, people: int, packed: IntArray) -> bool:
    """Count one allele in each line's calls. False if a line has too many or too few.

    A haploid call, such as a man's on X, counts twice, as it does in a VCF of the user's own.
    """
    counts = np.zeros(4 * packed.shape[1], dtype=np.uint8)
    for row in range(len(cells)):
        at, end, allele = cells[row]
        for person in range(people):
            if at >= end:
                return False
            if at + 3 < end and text[at + 3] == _TAB and text[at + 1] == _BAR:  # Nearly all are.
                one, other = text[at] - _ZERO, text[at + 2] - _ZERO
                at += 4
            else:
                one, at = _allele(text, at)
                other = one
                if text[at] == _BAR or text[at] == _SLASH:
                    other, at = _allele(text, at + 1)
                while at < end and text[at] != _TAB:
                    at += 1
                at += 1
            counts[person] = (
                _CODES[(one == allele) + (other == allele)] if min(one, other) >= 0 else _MISSING
            )
        if at <= end:
            return False
        for byte in range(packed.shape[1]):
            a, b, c, d = (
                counts[4 * byte],
                counts[4 * byte + 1],
                counts[4 * byte + 2],
                counts[4 * byte + 3],
            )
            packed[row, byte] = a | b << 2 | c << 4 | d << 6
    return True


@kernel
def _allele(text: IntArray, at: int) -> tuple[int, int]:
    """An allele's number, or −1 if it is missing, and the place after it."""
    if text[at] == _DOT:
        return -1, at + 1
    number = 0
    while _ZERO <= text[at] < _COLON:
        number, at = 10 * number + text[at] - _ZERO, at + 1
    return number, at
