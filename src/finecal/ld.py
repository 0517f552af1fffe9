"""Linkage disequilibrium, kept as a factor X with R = X Xᵀ so that memory is linear."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from finecal.arrays import BoolArray, FloatArray, IntArray
from finecal.errors import InputError, counted, require
from finecal.jit import kernel
from finecal.parallel import one_blas_thread

# Factoring costs variants² × samples, which pays only for a small locus in a large panel.
_SAMPLES_PER_VARIANT_TO_FACTOR, _MOST_VARIANTS_TO_FACTOR = 8, 300
_SAMPLES_PER_CHUNK = 4096
_NUMBERS_AT_ONCE = 2**20
_RANK_TOLERANCE = 1e-7
# With less of its variance left than this, a variant is the same as what was regressed out.
_LEAST_LEFT = 1e-3
# The largest change to a correlation that counts as rounding, and that counts as a repair.
_ROUNDING, _LARGEST_REPAIR = 1e-4, 0.25


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class LD:
    """Correlations between variants. Build one with `from_genotypes` or `from_matrix`."""

    factor: FloatArray
    """One row of unit length per variant, or of zeros where its LD is unknown."""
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
        matrix, known, repairs = _complete_matrix(np.array(r, dtype=np.float64))
        with one_blas_thread():
            factor = _pivoted_cholesky(matrix)
            if np.abs(factor @ factor.T - matrix).max() > _ROUNDING:
                factor, repair = _nearest_factor(matrix)
                repairs.append(repair)
        factor = _unit_rows(factor * known[:, None])
        return cls(factor, known, samples or math.inf, tuple(repairs))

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
        return cls(side_by_side(weights), known, 1 / error if error else math.inf, (), causal)

    def __len__(self) -> int:
        return len(self.factor)

    def __repr__(self) -> str:
        return f"LD({counted(len(self), 'variant')}, samples={self.samples:g})"

    def rows(self, variants: int | IntArray | slice) -> FloatArray:
        """These variants' rows of the factor."""
        rows = self.factor[variants]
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
        step = _NUMBERS_AT_ONCE // self.factor.shape[1] + 1
        parts = (slice(start, start + step) for start in range(0, len(variants), step))
        return np.sum([weights[p].astype(np.float32) @ self.rows(variants[p]) for p in parts], 0)

    def correlations(self, variants: int | IntArray | slice) -> FloatArray:
        """These variants' rows of R."""
        products = self.rows(variants) @ self.factor.T
        return products if self.removed is None else products * self.removed[1]

    def columns(self, causal: IntArray) -> FloatArray:
        """For each of these causes, every variant's expected z per unit of the cause's own."""
        if self.causal_factor is None:
            return self.correlations(causal)
        return self.causal_factor[causal] @ self.factor.T

    def matrix(self) -> FloatArray:
        return self.correlations(slice(None))

    def take(self, variants: IntArray, signs: ArrayLike | None = None) -> "LD":
        """These variants in this order. A sign of -1 swaps the alleles; 0 makes LD unknown."""
        factor, known = self.rows(variants), self.known[variants]
        causal = None if self.causal_factor is None else self.causal_factor[variants]
        if signs is not None:
            known = known & np.not_equal(signs, 0)
            for rows in (factor,) if causal is None else (factor, causal):
                rows *= np.asarray(signs, dtype=np.float32)[:, None]
        return replace(self, factor=factor, known=known, causal_factor=causal, removed=None)

    def given(self, directions: FloatArray) -> "LD":
        """LD of what is left when these mixes of rows are regressed out. Nothing is copied."""
        basis = np.ascontiguousarray(np.linalg.qr(directions.T)[0].T, dtype=np.float32)
        left = 1 - np.square(self.factor @ basis.T).sum(axis=1)
        known = self.known & (left > _LEAST_LEFT)
        scale = known / np.sqrt(np.maximum(left, _LEAST_LEFT))
        return replace(self, known=known, causal_factor=None, removed=(basis, scale))


def standardize(dosages: FloatArray) -> tuple[LD, FloatArray, FloatArray]:
    """LD, allele frequencies and dosage variances. The float32 `dosages` become the factor."""
    variants, samples = dosages.shape
    mean, variance = _centre_and_scale(dosages)
    factor = dosages
    if 0 < variants < min(samples / _SAMPLES_PER_VARIANT_TO_FACTOR, _MOST_VARIANTS_TO_FACTOR):
        matrix = np.zeros((variants, variants))
        with one_blas_thread():
            for start in range(0, samples, _SAMPLES_PER_CHUNK):
                chunk = dosages[:, start : start + _SAMPLES_PER_CHUNK].astype(np.float64)
                matrix += chunk @ chunk.T
            factor = _unit_rows(_pivoted_cholesky(matrix))
    return LD(factor, variance > 0, samples), mean / 2, variance


@kernel
def _centre_and_scale(dosages: Any) -> tuple[Any, Any]:
    """Give each row mean 0 and length 1, in place, with missing values at the mean."""
    variants, samples = dosages.shape
    means, variances = np.empty(variants), np.empty(variants)
    for i in range(variants):
        row = dosages[i]
        origin = np.float32(0)  # Sums from one of the row's own values are exact for calls.
        for s in range(samples):
            if row[s] == row[s]:
                origin = row[s]
                break
        count = total = squares = np.float32(0)
        for s in range(samples):
            called = row[s] == row[s]
            value = row[s] - origin if called else np.float32(0)
            count += np.float32(1) if called else np.float32(0)
            total += value
            squares += value * value
        shift = np.float64(total) / count
        spread = squares - total * shift if squares else 0.0
        means[i], variances[i] = origin + shift, spread / count if spread else 0.0
        centre, scale = np.float32(shift), np.float32(1 / math.sqrt(spread) if spread > 0 else 0)
        for s in range(samples):
            row[s] = (row[s] - origin - centre) * scale if row[s] == row[s] else np.float32(0)
    return means, variances


def _unit_rows(factor: FloatArray) -> FloatArray:
    factor = np.ascontiguousarray(factor, dtype=np.float32)
    lengths = np.sqrt(np.einsum("ij,ij->i", factor, factor))
    factor /= np.where(lengths > 0, lengths, 1)[:, None]
    return factor


def _pivoted_cholesky(matrix: FloatArray) -> FloatArray:
    from scipy.linalg.lapack import dpstrf

    packed, pivots, rank, _ = dpstrf(matrix, tol=_RANK_TOLERANCE, lower=1)
    factor = np.empty((len(matrix), rank))
    factor[pivots - 1] = np.tril(packed[:, :rank])
    return factor


def _complete_matrix(matrix: FloatArray) -> tuple[FloatArray, BoolArray, list[str]]:
    """Check that a matrix holds signed correlations, and fill in its missing cells."""
    require(
        matrix.ndim == 2 and matrix.shape[0] == matrix.shape[1] > 0,
        f"An LD matrix must be square, not {matrix.shape}.",
    )
    for empty_half in (np.triu(matrix, 1), np.tril(matrix, -1)):
        if not empty_half.any():  # One triangle was saved, and zeros in the other.
            matrix = matrix + matrix.T - np.diag(np.diag(matrix))
            break
    matrix = np.where(np.isnan(matrix), matrix.T, matrix)
    missing = np.isnan(matrix)
    diagonal = np.diag(matrix)
    known = (missing.sum(axis=1) < max(len(matrix) - 1, 1)) & (diagonal != 0)
    matrix[missing] = 0
    require(
        np.abs(matrix).max() <= 1.001 and not (np.abs(diagonal[known] - 1) > 0.01).any(),
        "The LD matrix does not hold correlations: it needs 1 on the diagonal, "
        "and values between -1 and 1.",
    )
    require(np.abs(matrix - matrix.T).max() < 0.01, "The LD matrix is not symmetric.")
    _refuse_squares(matrix[np.ix_(known, known)])
    matrix = (matrix + matrix.T) / 2
    matrix[~known] = matrix[:, ~known] = 0
    np.fill_diagonal(matrix, 1)
    repairs = []
    if not known.all():
        repairs.append(f"{counted(int((~known).sum()), 'variant')} had no LD in the matrix")
    np.fill_diagonal(missing, False)
    missing &= known & known[:, None]
    for i in np.flatnonzero(missing.any(axis=1)):
        # A missing correlation is that along the strongest path through a third variant.
        lacking = np.flatnonzero(missing[i, :i])
        paths = matrix[lacking] * matrix[i]
        best = paths[np.arange(len(lacking)), np.abs(paths).argmax(axis=1)]
        matrix[i, lacking] = matrix[lacking, i] = best
    if missing.any():
        repairs.append(f"{counted(int(missing.sum()) // 2, 'missing correlation')} filled in")
    return matrix, known, repairs


def _refuse_squares(matrix: FloatArray) -> None:
    """Unlinked variants scatter to both sides of zero in r, and never in r²."""
    near_zero = np.count_nonzero((matrix > 0) & (matrix < 0.05)) // 2
    many_values = len(np.unique(matrix[:200, :200].round(6))) > len(matrix[:200]) + 1
    if matrix.min(initial=0) >= 0 and near_zero >= 10 and many_values:
        raise InputError(
            "The LD matrix has no negative value, so it holds r² or |r|, and the signs are lost. "
            "Give signed correlations (PLINK 1.9: --r square --keep-allele-order)."
        )


def _nearest_factor(matrix: FloatArray) -> tuple[FloatArray, str]:
    values, vectors = np.linalg.eigh(matrix)
    kept = values > _RANK_TOLERANCE
    factor = _unit_rows(vectors[:, kept] * np.sqrt(values[kept]))
    change = np.abs(factor @ factor.T - matrix).max()
    require(
        change <= _LARGEST_REPAIR,
        f"The LD matrix is far from any correlation matrix (smallest eigenvalue {values[0]:.2g}). "
        "It may mix allele codings, or have small values cut to zero.",
    )
    return factor, (
        f"negative eigenvalues (down to {values[0]:.2g}) set to zero, "
        f"which moved no correlation by more than {change:.2g}"
    )
