"""Matrices that NumPy or SciPy saved, among them PolyFun's."""

import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from finecal.arrays import FloatArray, IntArray
from finecal.errors import InputError, refusing, require
from finecal.jit import kernel
from finecal.reference.stores.cells import Cells, Flat, require_size

MAGICS = (b"\x93NUMPY", b"PK\x03\x04")
_ENTRIES_AT_ONCE = 2**17


def open_numpy(path: Path) -> Cells:
    with _failures(path):
        stored = np.load(path, mmap_mode="r", allow_pickle=False)
        if not isinstance(stored, np.ndarray) and {"format", "shape", "data"} <= set(stored):
            return Sparse(path)
        arrays = [stored] if isinstance(stored, np.ndarray) else list(stored.values())
    square = [a for a in arrays if a.ndim == 2 and a.shape[0] == a.shape[1] and a.dtype.kind == "f"]
    require(len(square) == 1, f"{path}: it must hold one square matrix of correlations.")
    return Flat(np.asarray(square[0]).ravel("K"), len(square[0]))


def require_whole_archive(path: Path) -> None:
    """Check an .npz file against its own checksums."""
    with _failures(path), ZipFile(path) as archive:
        if archive.testzip():
            raise ValueError
    open_numpy(path)


class Sparse:
    """A SciPy sparse matrix: R, a triangle of it, or PolyFun's A with R = A + Aᵀ."""

    seekable = False

    def __init__(self, path: Path) -> None:
        self._path = path
        with _failures(path), np.load(path) as stored:
            shape, self._listed = stored["shape"].tolist(), {"row", "col"} <= set(stored)
        require(len(shape) == 2 and shape[0] == shape[1], f"{path}: an LD matrix must be square.")
        self._size = int(shape[0])
        require_size(path, self._size)

    def __len__(self) -> int:
        return self._size

    def block(self, rows: IntArray) -> FloatArray:
        block, places = np.zeros((len(rows), len(rows)), np.float32), np.full(self._size, -1)
        places[rows] = np.arange(len(rows))
        with _failures(self._path):
            for down, across, values in self._entries() if len(rows) else ():
                fits = len(down) == len(across) == len(values)
                whole = down.dtype.kind == across.dtype.kind == "i"
                floats = values.astype(np.float32, copy=False)
                if not (fits and whole and _scatter(down, across, floats, places, block)):
                    raise ValueError
        if not (block.diagonal() > 0.75).any():
            np.fill_diagonal(block, 2 * block.diagonal())
        return block

    def _entries(self) -> Iterator[tuple[IntArray, IntArray, FloatArray]]:
        """A few at a time, since all of a window's would take gigabytes."""
        if not self._listed:
            from scipy.sparse import load_npz

            entries = load_npz(self._path).tocoo()
            yield entries.row, entries.col, entries.data
            return
        with ZipFile(self._path) as archive:
            parts = [_pieces(archive, f"{name}.npy") for name in ("row", "col", "data")]
            yield from zip(*parts, strict=True)


def _pieces(archive: ZipFile, name: str) -> Iterator[NDArray[np.generic]]:
    with archive.open(name) as file:
        first = npy.read_magic(file) == (1, 0)
        kind = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(file)[2]
        while data := file.read(_ENTRIES_AT_ONCE * kind.itemsize):
            yield np.frombuffer(data, kind).astype(kind.newbyteorder("="), copy=False)


@kernel
def _scatter(
    down: IntArray, across: IntArray, values: FloatArray, places: IntArray, block: FloatArray
) -> bool:
    """Add the entries that have a place in the block. False if one lies outside the matrix."""
    for entry in range(len(values)):
        row, column = down[entry], across[entry]
        if min(row, column) < 0 or max(row, column) >= len(places):
            return False
        if places[row] >= 0 and places[column] >= 0:
            block[places[row], places[column]] += values[entry]
    return True


def _failures(path: Path) -> AbstractContextManager[None]:
    problem = InputError(f"{path}: this NumPy file is damaged, truncated or pickled.")
    return refusing(
        lambda _: problem, ValueError, KeyError, EOFError, OSError, BadZipFile, zlib.error
    )
