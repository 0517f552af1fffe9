"""Matrices as bare numbers: PLINK's .bin, and LDstore's .bcor."""

import struct
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from finecal.arrays import FloatArray
from finecal.errors import InputError, refusing, require
from finecal.io.files import open_binary, truncated
from finecal.reference.stores.cells import Flat, require_size
from finecal.regions import Species

BCOR_MAGIC = b"bcor"
# The version, the file's size, the people, the variants, the kind of number, and where they start.
_BCOR_HEADER = struct.Struct("<7sQIIBQ")
_BCOR_NUMBERS = ("<u2", "<u4", "<u8", "u1")
_BCOR_MISSING = 2.25  # The code for a missing value, once it is scaled like the others.


def open_plink_binary(path: Path, variants: int) -> Flat:
    """The file has no header, so its size tells its shape and its precision."""
    size = path.stat().st_size
    for kind in (np.dtype("<f4"), np.dtype("<f8")):
        if size == kind.itemsize * variants**2 > 0:
            return Flat(np.asarray(np.memmap(path, kind, "r")), variants)
        if size == kind.itemsize * variants * (variants + 1) // 2 > 0:
            return Flat(np.asarray(np.memmap(path, kind, "r")), variants, "lower")
    raise InputError(
        f"{path}: its {size:,} bytes are no square or triangle of {variants:,} variants. "
        "It is truncated, or does not belong with its list of variants."
    )


def open_bcor(path: Path, species: Species) -> tuple[Flat, pl.DataFrame, int]:
    """The correlations, the variants and the number of people."""
    with (
        open_binary(path) as file,
        refusing(lambda _: truncated(path), struct.error, ValueError, OverflowError),
    ):
        version, _, people, count, code, start = _BCOR_HEADER.unpack(file.read(_BCOR_HEADER.size))
        require(
            version == b"bcor1.1" and code < len(_BCOR_NUMBERS),
            f"{path}: only version 1.1 of .bcor is read, which LDstore 2 writes.",
        )
        require_size(path, count)
        rows = [_bcor_variant(file) for _ in range(count)]
        pairs = (count * (count - 1) // 2,)
        numbers = np.memmap(path, _BCOR_NUMBERS[code], "r", start, pairs)
    names = ["id", "pos", "chrom", "other_allele", "effect_allele"]
    variants = pl.DataFrame(rows, names, orient="row")
    variants = variants.with_columns(
        species.chromosomes(variants["chrom"]), row=pl.int_range(count)
    )
    return Flat(np.asarray(numbers), count, "above diagonal", _bcor_values), variants, people


def _bcor_variant(file: IO[bytes]) -> tuple[str, int, str, str, str]:
    def number(size: int) -> int:
        return int(struct.unpack("<H" if size == 2 else "<I", file.read(size))[0])

    def text(size: int) -> str:
        return file.read(number(size)).decode()

    file.seek(8, 1)  # the record's length and its number
    return text(2), number(4), text(2), text(4).upper(), text(4).upper()


def _bcor_values(codes: NDArray[np.generic]) -> FloatArray:
    values = codes.astype(np.float64) / 2.0 ** (8 * codes.itemsize - 2) - 1
    return np.where(values == _BCOR_MISSING, np.nan, values)
