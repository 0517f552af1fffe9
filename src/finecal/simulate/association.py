"""Additive regression of a trait on each variant in turn."""

import math

import numpy as np
from numpy.typing import ArrayLike

from finecal.arguments import as_array, checked
from finecal.arrays import BoolArray, FloatArray, IntArray
from finecal.errors import InputError, listed, require
from finecal.jit import kernel

_VARIANTS_AT_ONCE = 64
_STEPS = 25
# Past this log odds ratio, the variant separates cases from controls and has no estimate.
_SEPARATED = 15.0
_LARGEST_BYTE = 255
_MOST_STEPS = 2**32
# Squares of a trait must not overflow.
_LARGEST_TRAIT = 1e100
# Dosages that were stored rounded can be this far past 0 or 2.
_ROUNDING = 0.01


@checked
def logistic_regression(
    genotypes: ArrayLike, is_case: ArrayLike, *, steps: int = 1
) -> tuple[FloatArray, FloatArray]:
    """Test each variant for association with a disease, with no covariates.

    Parameters
    ----------
    genotypes
        People × variants. Each is a count or a dosage of the effect allele, from 0 to 2. A person
        is left out of the variants at which they have NaN.
    is_case
        Each person's status: False and True, 0 and 1, or PLINK's 1 for a control and 2 for a case.
        People with NaN are left out.
    steps
        The value that stands for one allele, as 100 does for dosages stored in hundredths.

    Returns
    -------
    beta, se : numpy.ndarray
        Each variant's log odds ratio and its Wald standard error. Both are NaN for a variant
        that does not vary, or that separates cases from controls.

    Examples
    --------
    >>> genotypes = [[0], [0], [0], [1], [0], [1], [1], [1]]
    >>> beta, se = fc.logistic_regression(genotypes, [0, 0, 0, 0, 1, 1, 1, 1])
    >>> np.exp(beta).round(1), se.round(2)
    (array([9.]), array([1.63]))
    """
    genotypes, status = _people(genotypes, as_array("is_case", is_case, dimensions=1), steps)
    codes = np.unique(status).tolist()
    if codes not in ([0, 1], [1, 2]):
        raise InputError(
            "`is_case` must hold both controls and cases, as 0 and 1 or as 1 and 2, with NaN for "
            f"unknown. It holds {listed(f'{code:g}' for code in codes)}."
        )
    beta, se = np.full((2, genotypes.shape[1]), np.nan)
    cases = (status == codes[1]).view(np.uint8)
    if genotypes.dtype == np.uint8:
        _fit_counted(np.ascontiguousarray(genotypes), cases, 1 / steps, beta, se)
    else:
        _fit_dosages(np.ascontiguousarray(genotypes.T), cases, 1 / steps, beta, se)
    return beta, se


@checked
def linear_regression(
    genotypes: ArrayLike, trait: ArrayLike, *, steps: int = 1
) -> tuple[FloatArray, FloatArray]:
    """Test each variant for association with a quantitative trait, with no covariates.

    Parameters
    ----------
    genotypes
        People × variants. Each is a count or a dosage of the effect allele, from 0 to 2. A person
        is left out of the variants at which they have NaN.
    trait
        Each person's value. People with NaN are left out.
    steps
        The value that stands for one allele, as 100 does for dosages stored in hundredths.

    Returns
    -------
    beta, se : numpy.ndarray
        Each variant's effect per allele and its standard error. Both are NaN for a variant that
        does not vary.

    Examples
    --------
    >>> beta, se = fc.linear_regression([[0], [0.5], [1.5], [2]], [1.0, 1.4, 2.6, 3.0])
    >>> beta.round(2), se.round(2)
    (array([1.04]), array([0.06]))
    """
    genotypes, trait = _people(genotypes, as_array("trait", trait, dimensions=1), steps)
    centred = trait - trait.mean()
    people: FloatArray | int = len(trait)
    trait_sum, trait_squares = 0.0, centred @ centred
    if genotypes.dtype != np.uint8 and not (known := ~np.isnan(genotypes)).all():
        genotypes, people = np.where(known, genotypes, 0), known.sum(axis=0, dtype=np.float64)
        people[people < 3] = np.nan
        trait_sum, trait_squares = centred @ known, centred**2 @ known
    exact: np.dtype = np.dtype(np.int64 if genotypes.dtype == np.uint8 else np.float64)
    total = genotypes.sum(axis=0, dtype=exact) / steps
    squares = np.einsum("pv,pv->v", genotypes, genotypes, dtype=exact) / steps**2
    spread = squares - total**2 / people
    spread = np.where(spread > 1e-9 * squares, spread, np.nan)
    beta = (np.einsum("p,pv->v", centred, genotypes) / steps - trait_sum * total / people) / spread
    residual = np.maximum(trait_squares - trait_sum**2 / people - beta**2 * spread, 0)
    return beta, np.sqrt(residual / (people - 2) / spread)


def _people(values: ArrayLike, trait: FloatArray, steps: int) -> tuple[np.ndarray, FloatArray]:
    """The people whose trait is known. Genotypes come back as bytes, where those hold them."""
    genotypes = as_array("genotypes", values, dimensions=2)
    require(1 <= steps <= _MOST_STEPS, f"`steps` must be from 1 to {_MOST_STEPS:,}.")
    require(
        len(genotypes) == len(trait),
        f"`genotypes` has {len(genotypes):,} rows, and the trait has {len(trait):,} values. "
        "Genotypes go in as people × variants.",
    )
    trait = trait.astype(np.float64)
    require(
        not (np.abs(trait) > _LARGEST_TRAIT).any(),
        "The trait has infinite or vast values. Write NaN for unknown.",
    )
    known: BoolArray = ~np.isnan(trait)
    if not known.all():
        genotypes, trait = genotypes[known], trait[known]
    require(len(trait) > 2, "A regression needs more than 2 people whose trait is known.")
    low, high = (float(end.reduce(genotypes, axis=None, initial=0)) for end in (np.fmin, np.fmax))
    require(
        low >= -_ROUNDING * steps and high <= (2 + _ROUNDING) * steps,
        f"`genotypes` must lie from 0 to {2 * steps}, and it holds {low if low < 0 else high:g}. "
        "Write NaN for a missing one.",
    )
    if low == 0 and high <= _LARGEST_BYTE:
        with np.errstate(invalid="ignore"):
            whole = genotypes.astype(np.uint8, copy=False)
        if genotypes.dtype.kind != "f" or np.array_equal(whole, genotypes):
            return whole, trait
    single = genotypes.dtype == np.float32
    return genotypes.astype(np.float32 if single else np.float64, copy=False), trait


@kernel
def _fit_dosages(
    by_variant: FloatArray, is_case: IntArray, unit: float, beta: FloatArray, se: FloatArray
) -> None:
    cells = np.ones((len(is_case), 3))
    for variant, dosages in enumerate(by_variant):
        used, varies = 0, False
        for person in range(len(is_case)):
            if not math.isnan(dosages[person]):
                cells[used, 0] = dosages[person] * unit
                cells[used, 1] = is_case[person]
                varies |= cells[used, 0] != cells[0, 0]
                used += 1
        if varies:
            beta[variant], se[variant] = _newton(cells, used)


@kernel
def _fit_counted(
    genotypes: IntArray, is_case: IntArray, unit: float, beta: FloatArray, se: FloatArray
) -> None:
    """A byte has few values, so people are counted by value first, and Newton works on counts."""
    counts = np.empty((2, _VARIANTS_AT_ONCE, 256), dtype=np.int32)
    cells = np.empty((256, 3))
    for start in range(0, genotypes.shape[1], _VARIANTS_AT_ONCE):
        counts[:] = 0
        width = min(_VARIANTS_AT_ONCE, genotypes.shape[1] - start)
        for person in range(len(genotypes)):
            row, table = genotypes[person, start : start + width], counts[is_case[person]]
            for v in range(width):
                table[v, row[v]] += 1
        for v in range(width):
            used = 0
            for value in range(256):
                people = counts[0, v, value] + counts[1, v, value]
                if people:
                    cells[used, 0] = value * unit
                    cells[used, 1] = counts[1, v, value]
                    cells[used, 2] = people
                    used += 1
            if used > 1:
                beta[start + v], se[start + v] = _newton(cells, used)


@kernel
def _newton(cells: FloatArray, used: int) -> tuple[float, float]:
    """Each row of `cells` is a dosage, the cases that have it, and the people who do."""
    cases = people = 0.0
    for cell in range(used):
        cases += cells[cell, 1]
        people += cells[cell, 2]
    level, slope = math.log(cases / (people - cases)), 0.0
    for _ in range(_STEPS):
        u0 = u1 = w0 = w1 = w2 = 0.0
        for cell in range(used):
            x = cells[cell, 0]
            risk = 1 / (1 + math.exp(-level - slope * x))
            residual, weight = (
                cells[cell, 1] - cells[cell, 2] * risk,
                cells[cell, 2] * risk * (1 - risk),
            )
            u0 += residual
            u1 += residual * x
            w0 += weight
            w1 += weight * x
            w2 += weight * x * x
        determinant = w0 * w2 - w1 * w1
        step = (w0 * u1 - w1 * u0) / determinant
        level += (w2 * u0 - w1 * u1) / determinant
        slope += step
        if not abs(slope) < _SEPARATED:
            break
        if abs(step) < 1e-6:
            return slope, math.sqrt(w0 / determinant)
    return math.nan, math.nan
