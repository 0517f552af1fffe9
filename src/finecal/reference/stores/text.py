"""A matrix as text. It is parsed once, into a temporary file, so that memory stays small."""

import math
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from finecal.arrays import FloatArray
from finecal.errors import require
from finecal.io.delimited import TextTable
from finecal.io.files import Input, writing_scratch
from finecal.io.frames import MISSING, as_numbers
from finecal.reference.stores.cells import MOST_VARIANTS, Flat, require_size

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
# A triangle starts with a line of one number, and then a line of two.
_TRIANGLE = re.compile(rb"\s*(1(\.0*)?|-?nan)\s*[\r\n]\S+[ \t]\S+[ \t]*[\r\n]")


def open_text(path: Path) -> tuple[Flat, list[str]]:
    """The numbers, and the names of the rows if they have any."""
    names: list[str] = []
    is_triangle = bool(_TRIANGLE.match(next(Input(path).blocks(), b"")))
    with writing_scratch(), tempfile.TemporaryFile() as file:
        for numbers in _triangle(path) if is_triangle else _square(path, names):
            file.write(numbers.astype(np.float32).tobytes())
        file.flush()
        mapped = np.asarray(np.memmap(file, np.float32, "r"))
    if not is_triangle:
        return Flat(mapped, math.isqrt(len(mapped))), names
    size = math.isqrt(2 * len(mapped))
    require(
        size * (size + 1) == 2 * len(mapped),
        f"{path}: its rows do not make a triangle. It is ragged, or was cut short.",
    )
    return Flat(mapped, size, "lower"), names


def _triangle(path: Path) -> Iterator[FloatArray]:
    for chunk in Input(path).chunks():
        text = pl.Series("of LD", [chunk.data.decode(errors="replace")])
        yield as_numbers(text.str.extract_all(r"\S+")[0].alias("of LD"), str(path)).to_numpy()


def _square(path: Path, names: list[str]) -> Iterator[FloatArray]:
    def is_number(cell: str) -> bool:
        return bool(_NUMBER.fullmatch(cell)) or cell.upper() in MISSING

    def is_row(fields: list[str]) -> int:
        return bool(fields[0]) and any(fields[1:]) and all(map(is_number, fields[1:]))

    table = TextTable(path, is_row, has_header=False, most_columns=MOST_VARIANTS + 2)
    width, rows = len(table.columns), 0
    for chunk in table.chunks():
        cells = table.cells(chunk)
        if not rows:
            require(len(cells), f"{path}: it is neither genotypes nor an LD matrix.")
            named = not is_number(cells[0])
            padded = bool((cells.gather_every(width, width - 1) == "").all())
            require_size(path, size := width - named - padded)
        if named:
            names += cells.gather_every(width).to_list()
            cells = cells.scatter(np.arange(0, len(cells), width), None)
        numbers = as_numbers(cells.alias("of LD"), table.name).to_numpy().reshape(-1, width)
        rows += len(numbers)
        if rows > size:
            break
        yield numbers[:, named : width - padded]
    require(
        rows == size,
        f"{path}: an LD matrix must be square, but this has {size:,} columns and "
        + ("more rows." if rows > size else f"{rows:,} rows. It may have been cut short."),
    )
