"""Correlation matrices as they are saved: checked, completed, and factored if need be."""

import numpy as np

from finecal.arrays import BoolArray, FloatArray, IntArray
from finecal.errors import InputError, counted, require
from finecal.jit import kernel
from finecal.parallel import one_blas_thread

_RANK_TOLERANCE = 1e-7
# The largest change to a correlation that counts as rounding, and that counts as a repair.
_ROUNDING, _LARGEST_REPAIR = 1e-4, 0.25
# Any part of a correlation matrix is one too, so a few parts of this size stand for the whole.
_PART, _PARTS = 200, 3
_TILE = 64  # A square of this side and its mirror image stay in the processor's cache.


def complete(matrix: FloatArray) -> tuple[BoolArray, list[str]]:
    """Check a square matrix, make it symmetric and fill its missing cells, in place.

    Returns which variants have LD, and what was repaired. The others' rows become zeros.
    """
    diagonal = matrix.diagonal().copy()
    above, below = _filled_triangles(matrix)
    largest, asymmetry, lacking = _symmetrise(matrix, above, below)
    known = (lacking < len(matrix) - 1) & (diagonal != 0)
    if not known.any():  # A variant has nothing to be correlated with, so the diagonal must tell.
        known = np.abs(diagonal) > 0
    require(
        largest <= 1.001 and not (np.abs(diagonal[known] - 1) > 0.01).any(),
        "The LD matrix does not hold correlations: it needs 1 on the diagonal, "
        "and values between -1 and 1.",
    )
    require(asymmetry < 0.01, "The LD matrix is not symmetric.")
    repairs = []
    if not known.all():
        matrix[~known] = matrix[:, ~known] = 0
        repairs.append(f"{counted(int((~known).sum()), 'variant')} had no LD in the matrix")
    np.fill_diagonal(matrix, known)
    if lacking.any() and (filled := _fill(matrix)):
        repairs.append(f"{counted(filled, 'missing correlation')} filled in")
    return known, repairs


def _fill(matrix: FloatArray) -> int:
    """A missing correlation is that along the strongest path through a third variant."""
    missing = np.isnan(matrix)
    matrix[missing] = 0
    for i in np.flatnonzero(missing.any(axis=1)):
        lacking = np.flatnonzero(missing[i, :i])
        paths = matrix[lacking] * matrix[i]
        best = paths[np.arange(len(lacking)), np.abs(paths).argmax(axis=1)]
        matrix[i, lacking] = matrix[lacking, i] = best
    return int(np.count_nonzero(missing)) // 2


@kernel
def _filled_triangles(matrix: FloatArray) -> tuple[bool, bool]:
    """Whether there are values above the diagonal, and below. Some files leave zeros in one."""
    above = below = False
    for i in range(len(matrix)):
        for j in range(len(matrix)):
            if abs(matrix[i, j]) > 0:
                above, below = above or j > i, below or j < i
        if above and below:
            break
    return above, below


@kernel
def _symmetrise(matrix: FloatArray, above: bool, below: bool) -> tuple[float, float, IntArray]:
    """The largest value, the largest gap between mirror images, and each row's missing cells."""
    count, largest, asymmetry = len(matrix), 0.0, 0.0
    lacking = np.zeros(count, dtype=np.int64)
    for top in range(0, count, _TILE):
        for left in range(0, top + 1, _TILE):
            for i in range(top, min(top + _TILE, count)):
                for j in range(left, min(left + _TILE, i)):
                    lower, upper = matrix[i, j], matrix[j, i]
                    if lower != lower or (above and not below):
                        lower = upper
                    if upper != upper or (below and not above):
                        upper = lower
                    if lower == lower:
                        largest = max(largest, abs(lower), abs(upper))
                        asymmetry = max(asymmetry, abs(lower - upper))
                    else:
                        lacking[i] += 1
                        lacking[j] += 1
                    matrix[i, j] = matrix[j, i] = (lower + upper) / 2
    return largest, asymmetry, lacking


def refuse_squares(matrix: FloatArray) -> None:
    """Unlinked variants scatter to both sides of zero in r, and never in r²."""
    near_zero = np.count_nonzero((matrix > 0) & (matrix < 0.05)) // 2
    many_values = len(np.unique(matrix[:200, :200].round(6))) > len(matrix[:200]) + 1
    if matrix.min(initial=0) >= 0 and near_zero >= 10 and many_values:
        raise InputError(
            "The LD matrix has no negative value, so it holds r² or |r|, and the signs are lost. "
            "Give signed correlations (PLINK 1.9: --r square --keep-allele-order)."
        )


def refuse_impossible(matrix: FloatArray) -> None:
    """Refuse a completed matrix if parts of it are far from any correlation matrix."""
    count = len(matrix)
    starts = np.unique(np.linspace(0, max(count - _PART, 0), _PARTS).astype(int))
    parts = [slice(start, start + _PART) for start in starts]
    if count > _PART:
        parts.append(slice(None, None, -(-count // _PART)))
    for part in parts:
        factor_of_matrix(matrix[part, part])


def factor_of_matrix(matrix: FloatArray) -> tuple[FloatArray, list[str]]:
    """The factor of a completed matrix, and the repair that it needed, if any."""
    if not len(matrix):
        return np.empty((0, 1), np.float32), []
    matrix = matrix.astype(np.float64)
    known = matrix.diagonal() != 0
    np.fill_diagonal(matrix, 1)
    repairs = []
    with one_blas_thread():
        factor = pivoted_cholesky(matrix)
        if np.abs(factor @ factor.T - matrix).max(initial=0) > _ROUNDING:
            factor, repair = _nearest_factor(matrix)
            repairs.append(repair)
    return unit_rows(factor * known[:, None]), repairs


def _nearest_factor(matrix: FloatArray) -> tuple[FloatArray, str]:
    values, vectors = np.linalg.eigh(matrix)
    kept = values > _RANK_TOLERANCE
    factor = unit_rows(vectors[:, kept] * np.sqrt(values[kept]))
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


def unit_rows(factor: FloatArray) -> FloatArray:
    factor = np.ascontiguousarray(factor, dtype=np.float32)
    lengths = np.sqrt(np.einsum("ij,ij->i", factor, factor))
    factor /= np.where(lengths > 0, lengths, 1)[:, None]
    return factor


def pivoted_cholesky(matrix: FloatArray) -> FloatArray:
    from scipy.linalg.lapack import dpstrf

    packed, pivots, rank, _ = dpstrf(matrix, tol=_RANK_TOLERANCE, lower=1)
    factor = np.empty((len(matrix), rank))
    factor[pivots - 1] = np.tril(packed[:, :rank])
    return factor
