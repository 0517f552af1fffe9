"""The forms in which correlations are held. Each can give a block of them, or their factor."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from finecal.arrays import FloatArray, IntArray
from finecal.jit import kernel
from finecal.ld.matrices import factor_of_matrix

Index = int | IntArray | slice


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
        block = self.matrix.take(self.places[rows], axis=0).take(self.places[columns], axis=-1)
        block *= self.signs[columns]
        block *= self.signs[rows, None] if block.ndim == 2 else self.signs[rows]
        return block

    def paired(self, variants: IntArray, partners: IntArray) -> FloatArray:
        cells = self.matrix[self.places[variants, None], self.places[partners]]
        return cells * self.signs[variants, None] * self.signs[partners]

    def take(self, variants: IntArray, signs: FloatArray) -> "Block":
        return Block(self.matrix, self.places[variants], self.signs[variants] * signs)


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
