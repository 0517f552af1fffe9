"""The numbers of a stored matrix, of which only the block that a locus uses is read."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from finecal.arrays import FloatArray, IntArray
from finecal.errors import InputError, Notes, require
from finecal.ld import LD, from_block
from finecal.ld.matrices import refuse_squares

MOST_VARIANTS = 50_000
SAMPLED = 500
"""So many variants, spread through a matrix, show whether it holds signed correlations."""
# Among fewer variants than this, all correlations can be positive by chance.
_ENOUGH_TO_SHOW_SIGNS = 100


class Cells(Protocol):
    @property
    def seekable(self) -> bool:
        """False if every block costs a pass over the whole file."""

    def __len__(self) -> int: ...

    def block(self, rows: IntArray) -> FloatArray:
        """A new float32 square for these ascending rows. One triangle may be left as zeros."""


@dataclass(frozen=True, slots=True, eq=False)
class Flat:
    """Numbers row after row, most often mapped from a file."""

    numbers: NDArray[np.generic]
    size: int
    shape: Literal["square", "lower", "above diagonal"] = "square"
    decode: Callable[[NDArray[np.generic]], NDArray[np.generic]] = np.asarray
    seekable: ClassVar[bool] = True

    def __len__(self) -> int:
        return self.size

    def block(self, rows: IntArray) -> FloatArray:
        block, rows = np.eye(len(rows), dtype=np.float32), rows.astype(np.int64)
        for place, row in enumerate(rows.tolist()):
            if self.shape == "square":
                start, part = row * self.size, slice(None)
            elif self.shape == "lower":
                start, part = row * (row + 1) // 2, slice(place + 1)
            else:
                start, part = row * self.size - (row + 1) * (row + 2) // 2, slice(place + 1, None)
            block[place, part] = self.decode(self.numbers.take(start + rows[part]))
        return block


def require_size(path: Path, variants: int) -> None:
    require(
        variants <= MOST_VARIANTS,
        f"{path}: it has {variants:,} variants, and the limit is {MOST_VARIANTS:,}.",
    )


class Reader:
    """Gives the checked LD of some rows of one matrix."""

    def __init__(self, name: str, cells: Cells, samples: float, notes: Notes) -> None:
        self.name, self.samples, self._cells, self._notes = name, samples, cells, notes
        self._last: tuple[IntArray, LD] | None = None

    def ld(self, rows: IntArray, *, whole: bool = False) -> LD:
        """LD in the order of these rows. `whole` says that they stand for all of the matrix."""
        held, last = np.unique(rows), self._last
        if last and np.isin(held, last[0]).all():
            held, ld = last
        else:
            self._last = last = None  # Its memory is freed first.
            ld = self._read(held, whole)
            self._last = None if self._cells.seekable else (held, ld)
        return ld.take(held.searchsorted(rows))

    def _read(self, rows: IntArray, whole: bool) -> LD:
        block = self._cells.block(rows)
        try:
            ld = from_block(block, self.samples)
            known = np.flatnonzero(ld.known)
            if whole or len(known) >= _ENOUGH_TO_SHOW_SIGNS:
                spread = known[:: len(known) // SAMPLED + 1]
                refuse_squares(ld.between(spread, spread))
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None
        if any("filled" in repair for repair in ld.repairs):
            self._notes.add(f"{self.name} was repaired: missing correlations were filled in.")
        return ld
