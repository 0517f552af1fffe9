"""LD as every model sees it, whatever form it is held in."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from finecal.arrays import BoolArray, FloatArray, IntArray
from finecal.errors import counted, require
from finecal.ld.calls import Genotyped, Packed, count_calls
from finecal.ld.dosages import factor_of_dosages
from finecal.ld.forms import Block, Factor, Form, Index
from finecal.ld.matrices import complete, factor_of_matrix, refuse_impossible, refuse_squares

_NUMBERS_AT_ONCE = 2**20
# With less of its variance left than this, a variant is the same as what was regressed out.
_LEAST_LEFT = 1e-3


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class LD:
    """Correlations between variants. Build one with `from_genotypes` or `from_matrix`."""

    form: Form
    known: BoolArray
    samples: float = math.inf
    """The people it was measured in, which sets its error. Infinite if it is exact."""
    repairs: tuple[str, ...] = ()
    causal_factor: FloatArray | None = None
    """Rows for variants as causes, where a meta-analysis lacks them in some studies."""
    removed: tuple[FloatArray, FloatArray] | None = None
    """After `given`: the directions regressed out, and the scale that restores each row."""

    @classmethod
    def from_genotypes(cls, dosages: ArrayLike) -> "LD":
        """LD from a variants × samples array. NaN, or a negative integer code, is missing."""
        dosages = np.asarray(dosages)
        require(
            dosages.ndim == 2 and dosages.shape[1] > 1,
            f"Genotypes must be variants × samples, with two samples or more, not {dosages.shape}.",
        )
        factor = np.array(dosages, dtype=np.float32, order="C")
        if dosages.dtype.kind == "i" and dosages.max(initial=0) > 1:
            factor[dosages < 0] = np.nan
        return standardize(factor)[0]

    @classmethod
    def from_matrix(cls, r: ArrayLike, *, samples: float | None = None) -> "LD":
        """LD from signed correlations, measured in `samples` people.

        Missing cells and slightly negative eigenvalues are repaired, and listed in `repairs`.
        """
        matrix = np.array(r, dtype=np.float64, order="C")
        require(
            matrix.ndim == 2 and matrix.shape[0] == matrix.shape[1] > 0,
            f"An LD matrix must be square, not {matrix.shape}.",
        )
        known, filled = complete(matrix)
        refuse_squares(matrix[np.ix_(known, known)])
        factor, repaired = factor_of_matrix(matrix)
        return cls(Factor(factor), known, samples or math.inf, (*filled, *repaired))

    @classmethod
    def combine(
        cls,
        parts: Sequence["LD"],
        weights: FloatArray,
        full_weights: FloatArray | None = None,
    ) -> "LD":
        """LD of a sum over studies or populations; `weights` is parts × variants.

        `full_weights` are those that the variants would have if no study lacked any. A cause
        that one study lacks still moves its proxies there, which `columns` then accounts for.
        """
        present = np.array([part.known for part in parts])
        total = (weights * present).sum(axis=0)
        known = total > 0

        def side_by_side(row_weights: FloatArray) -> FloatArray:
            shares = np.divide(row_weights, total, out=np.zeros(present.shape), where=known)
            scales = np.sqrt(shares, dtype=np.float32)
            return np.hstack([p.factor * s[:, None] for p, s in zip(parts, scales, strict=True)])

        # Studies that share a panel share its errors, so they count as one sample.
        shares = weights.sum(axis=1) / (weights.sum() or 1)
        by_panel = {
            part: sum(s for p, s in zip(parts, shares, strict=True) if p is part) for part in parts
        }
        error = sum(share**2 / part.samples for part, share in by_panel.items())
        causal = None if full_weights is None else side_by_side(full_weights)
        form = Factor(side_by_side(weights))
        return cls(form, known, 1 / error if error else math.inf, (), causal)

    def __len__(self) -> int:
        return len(self.known)

    def __repr__(self) -> str:
        return f"LD({counted(len(self), 'variant')}, samples={self.samples:g})"

    @property
    def factor(self) -> FloatArray:
        """X with R = X Xᵀ: a row of unit length for each variant, or of zeros if it has no LD."""
        return self.form.factor() if self.removed is None else self.rows(slice(None))

    def rows(self, variants: Index) -> FloatArray:
        """These variants' rows of the factor."""
        rows = self.form.factor()[variants]
        if self.removed is None:
            return rows
        basis, scale = self.removed
        rows = rows if rows.flags.owndata else rows.copy()
        # In place and a few at a time, since with a large panel they fill much of the memory.
        for part in np.array_split(np.atleast_2d(rows), rows.size // _NUMBERS_AT_ONCE + 1):
            part -= (part @ basis.T) @ basis
        rows *= scale[variants, None]
        return rows

    def mixed(self, variants: IntArray, weights: FloatArray) -> FloatArray:
        """The weighted sum of these variants' rows, without a copy of them all."""
        step = _NUMBERS_AT_ONCE // self.form.factor().shape[1] + 1
        parts = (slice(start, start + step) for start in range(0, len(variants), step))
        return np.sum([weights[p].astype(np.float32) @ self.rows(variants[p]) for p in parts], 0)

    def between(self, rows: Index, columns: Index) -> FloatArray:
        """A block of R."""
        if self.removed is None:
            return self.form.between(rows, columns)
        return self.rows(rows) @ self.form.factor()[columns].T * self.removed[1][columns]

    def correlations(self, variants: Index) -> FloatArray:
        """These variants' rows of R."""
        return self.between(variants, slice(None))

    def columns(self, causal: IntArray) -> FloatArray:
        """For each of these causes, every variant's expected z per unit of the cause's own."""
        if self.causal_factor is None:
            return self.correlations(causal)
        return self.causal_factor[causal] @ self.factor.T

    def matrix(self) -> FloatArray:
        return self.correlations(slice(None))

    def take(self, variants: IntArray, signs: ArrayLike | None = None) -> "LD":
        """These variants in this order. A sign of -1 swaps the alleles; 0 makes LD unknown."""
        scales = (
            np.ones(len(variants), np.float32) if signs is None else np.asarray(signs, np.float32)
        )
        form = self.form.take(variants, scales) if self.removed is None else None
        form = form or Factor(self.rows(variants) * scales[:, None])
        causal = self.causal_factor
        causal = None if causal is None else causal[variants] * scales[:, None]
        known = self.known[variants] & (scales != 0)
        return replace(self, form=form, known=known, causal_factor=causal, removed=None)

    def given(self, directions: FloatArray) -> "LD":
        """LD of what is left when these mixes of rows are regressed out. Nothing is copied."""
        if self.removed is not None:
            directions = np.vstack([self.removed[0], directions])
        basis = np.ascontiguousarray(np.linalg.qr(directions.T)[0].T, dtype=np.float32)
        left = 1 - np.square(self.form.factor() @ basis.T).sum(axis=1)
        known = self.known & (left > _LEAST_LEFT)
        scale = known / np.sqrt(np.maximum(left, _LEAST_LEFT))
        return replace(self, known=known, causal_factor=None, removed=(basis, scale))


def standardize(dosages: FloatArray) -> tuple[LD, FloatArray, FloatArray]:
    """LD, allele frequencies and dosage variances. The float32 `dosages` become the factor."""
    factor, mean, variance = factor_of_dosages(dosages)
    return LD(Factor(factor), variance > 0, dosages.shape[1]), mean / 2, variance


def measure(genotypes: Genotyped) -> tuple[LD, FloatArray, FloatArray]:
    """What `standardize` gives, but from bit counts wherever every call is a hard one."""
    if not isinstance(genotypes, Packed):
        if (packed := Packed.of(genotypes)) is None:
            return standardize(np.ascontiguousarray(genotypes))
        genotypes = packed
    calls, mean, variance = count_calls(genotypes)
    return LD(calls, variance > 0, genotypes.people), mean / 2, variance


def from_block(block: FloatArray, samples: float) -> LD:
    """LD that keeps this float32 part of a stored matrix: checked and completed, not factored."""
    if not len(block):
        return from_sound_block(block, samples)
    repairs = complete(block)[1]
    refuse_impossible(block)
    return replace(from_sound_block(block, samples), repairs=tuple(repairs))


def from_sound_block(block: FloatArray, samples: float) -> LD:
    """The same for a block that is complete already, with zeros for variants that have no LD."""
    form = Block(block, np.arange(len(block)), np.ones(len(block), np.float32))
    return LD(form, block.diagonal() > 0, samples)
