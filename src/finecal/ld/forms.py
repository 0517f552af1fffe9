"""The forms in which correlations are held. Each can give a block of them, or their factor."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from finecal.arrays import FloatArray, IntArray
from finecal.jit import kernel
from finecal.ld.matrices import factor_of_matrix, unit_rows

Index = int | IntArray | slice

_NUMBERS_AT_ONCE = 2**20
# With less of its variance left than this, a variant is the same as what was regressed out.
_LEAST_LEFT = 1e-3
# A direction that is this close to the span of the others adds only rounding error to it.
_LEAST_NEW = 1e-4


class Form(Protocol):
    def factor(self) -> FloatArray:
        """X with R = X Xᵀ: a row of unit length for each variant, or of zeros if it has no LD."""

    def between(self, rows: Index, columns: Index) -> FloatArray:
        """A block of R, as a new float32 array."""

    def paired(self, variants: IntArray, partners: IntArray) -> FloatArray:
        """Each variant's correlations with its own row of `partners`."""

    def take(self, variants: IntArray, signs: FloatArray) -> "Form":
        """These variants in this order, each times its sign."""


@dataclass(frozen=True, slots=True, eq=False)
class Factor:
    rows: FloatArray

    def factor(self) -> FloatArray:
        return self.rows

    def between(self, rows: Index, columns: Index) -> FloatArray:
        left = self.rows[rows]  # NumPy halves the work for a matrix times its own transpose.
        return left @ (left if columns is rows else self.rows[columns]).T

    def paired(self, variants: IntArray, partners: IntArray) -> FloatArray:
        return _products(self.rows, variants, partners)

    def take(self, variants: IntArray, signs: FloatArray) -> "Factor":
        rows = self.rows[variants]
        rows *= signs[:, None]
        return Factor(rows)


@dataclass(frozen=True, slots=True, eq=False)
class Block:
    """Some variants of a completed matrix, which is factored only if that is asked for."""

    matrix: FloatArray
    places: IntArray
    signs: FloatArray
    _factors: list[FloatArray] = field(default_factory=list)

    def factor(self) -> FloatArray:
        if not self._factors:
            self._factors.append(factor_of_matrix(self.between(slice(None), slice(None)))[0])
        return self._factors[0]

    def between(self, rows: Index, columns: Index) -> FloatArray:
        down, across = self.places[rows], self.places[columns]
        signs = self.signs[rows].ravel(), self.signs[columns].ravel()
        block = _cells(self.matrix, down.ravel(), across.ravel(), *signs)
        return block.reshape(down.shape + across.shape)

    def paired(self, variants: IntArray, partners: IntArray) -> FloatArray:
        cells = self.matrix[self.places[variants, None], self.places[partners]]
        return cells * self.signs[variants, None] * self.signs[partners]

    def take(self, variants: IntArray, signs: FloatArray) -> "Block":
        return Block(self.matrix, self.places[variants], self.signs[variants] * signs)


@dataclass(frozen=True, slots=True, eq=False)
class Residual:
    """What is left of another form when some directions are regressed out. Nothing is copied."""

    whole: Form
    basis: FloatArray
    scale: FloatArray
    """What restores each row to unit length, or 0 where nothing is left of it."""

    @classmethod
    def of(cls, form: Form, directions: FloatArray) -> "Residual":
        if isinstance(form, Residual):
            directions, form = np.vstack([form.basis, directions]), form.whole
        _, sizes, axes = np.linalg.svd(unit_rows(directions.copy()), full_matrices=False)
        basis, factor = np.ascontiguousarray(axes[sizes > _LEAST_NEW]), form.factor()
        left = np.einsum("ij,ij->i", factor, factor) - np.square(factor @ basis.T).sum(axis=1)
        return cls(form, basis, (left > _LEAST_LEFT) / np.sqrt(np.maximum(left, _LEAST_LEFT)))

    def rows(self, variants: Index) -> FloatArray:
        rows = self.whole.factor()[variants]
        rows = rows if rows.flags.owndata else rows.copy()
        # In place and a few at a time, since with a large panel they fill much of the memory.
        for part in np.array_split(np.atleast_2d(rows), rows.size // _NUMBERS_AT_ONCE + 1):
            part -= (part @ self.basis.T) @ self.basis
        rows *= self.scale[variants, None]
        return rows

    def factor(self) -> FloatArray:
        return self.rows(slice(None))

    def between(self, rows: Index, columns: Index) -> FloatArray:
        return self.rows(rows) @ self.whole.factor()[columns].T * self.scale[columns]

    def paired(self, variants: IntArray, partners: IntArray) -> FloatArray:
        return _products(self.factor(), variants, partners)

    def take(self, variants: IntArray, signs: FloatArray) -> Factor:
        return Factor(self.rows(variants) * signs[:, None])


@kernel
def _cells(
    matrix: FloatArray, down: IntArray, across: IntArray, first: FloatArray, second: FloatArray
) -> FloatArray:
    block = np.empty((len(down), len(across)), dtype=np.float32)
    for i in range(len(down)):
        row, sign = matrix[down[i]], first[i]
        for j in range(len(across)):
            block[i, j] = row[np.uint64(across[j])] * sign * second[j]
    return block


@kernel
def _products(rows: FloatArray, variants: IntArray, partners: IntArray) -> FloatArray:
    products = np.empty(partners.shape, dtype=np.float32)
    for i in range(len(variants)):
        own = rows[variants[i]]
        for j in range(partners.shape[1]):
            other, total = rows[partners[i, j]], np.float32(0)
            for sample in range(len(own)):
                total += own[sample] * other[sample]
            products[i, j] = total
    return products
