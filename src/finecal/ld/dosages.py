"""Genotypes as a factor X of their correlations, R = X Xᵀ, so that memory is linear."""

import math

import numpy as np
from numpy.typing import NDArray

from finecal.arrays import FloatArray
from finecal.errors import require
from finecal.jit import kernel
from finecal.ld.matrices import pivoted_cholesky, unit_rows
from finecal.parallel import one_blas_thread

MOST_DOSAGES = 10**9
"""In one locus. They take four bytes each, and are held twice while they are aligned."""
# Factoring costs variants² × samples, which pays only for a small locus in a large panel.
_SAMPLES_PER_VARIANT_TO_FACTOR, _MOST_VARIANTS_TO_FACTOR = 8, 300
_SAMPLES_PER_CHUNK = 4096
# PLINK's and bed-reader's codes for a missing call, and the least such code above 2: EIGENSTRAT's.
_MISSING_CODES, _LEAST_HIGH_CODE = (-9, -127), 9


def with_missing_as_nan(dosages: NDArray[np.generic]) -> FloatArray:
    """A float32 copy. Dosages that are centred, or are of a polyploid, stay as they are."""
    with np.errstate(over="ignore"):
        values = np.array(dosages, dtype=np.float32, order="C")
    odd = np.unique(values[(values < 0) | (values > 2)])
    require(np.abs(odd).max(initial=0) < 1e9, "`dosages` has infinite or impossible values.")
    below, above = odd[odd < 0], odd[odd > 0]
    codes = [code for code in below if code in _MISSING_CODES or not (below % 1).any()]
    if -1 in codes and not ((values > 1) & (values <= 2)).any():  # The coding −1, 0 and 1.
        codes.remove(-1)
    require(
        above.tolist() != [3],
        "`dosages` has the value 3, which may stand for a missing call. Write NaN for those, or "
        "divide a triploid's dosages by 3.",
    )
    if len(above) == 1 and above[0] >= _LEAST_HIGH_CODE:
        codes.append(above[0])
    for code in codes:
        values[values == code] = np.nan
    return values


def factor_of_dosages(dosages: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The factor, which takes over these float32 dosages, and their means and variances."""
    variants, samples = dosages.shape
    mean, variance = _centre_and_scale(dosages)
    factor = dosages
    if 0 < variants < min(samples / _SAMPLES_PER_VARIANT_TO_FACTOR, _MOST_VARIANTS_TO_FACTOR):
        matrix = np.zeros((variants, variants))
        with one_blas_thread():
            for start in range(0, samples, _SAMPLES_PER_CHUNK):
                chunk = dosages[:, start : start + _SAMPLES_PER_CHUNK].astype(np.float64)
                matrix += chunk @ chunk.T
            factor = unit_rows(pivoted_cholesky(matrix))
    return factor, mean, variance


@kernel
def _centre_and_scale(dosages: FloatArray) -> tuple[FloatArray, FloatArray]:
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
