"""LD as every model sees it, whatever form it is held in."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from finecal.arguments import as_array, checked
from finecal.arrays import BoolArray, FloatArray, IntArray
from finecal.errors import InputError, counted, require
from finecal.ld.calls import Genotyped, Packed, count_calls
from finecal.ld.dosages import factor_of_dosages, with_missing_as_nan
from finecal.ld.forms import Block, Factor, Form, Index, Residual
from finecal.ld.matrices import complete, factor_of_matrix, refuse_impossible, refuse_squares


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class LD:
    """Correlations between variants. Build one with `from_genotypes` or `from_matrix`.

    Parameters
    ----------
    form
        How the correlations are held.
    known
        Whether each variant has LD. One that does not vary has none.
    samples
        The people that it was measured in, which sets its error. Infinite if it is exact.
    repairs
        What was changed to make a matrix a valid one.
    causal_factor
        Rows for variants as causes, where a meta-analysis lacks them in some studies.

    Examples
    --------
    >>> fc.LD.from_genotypes([[0, 1, 2, 1], [1, 1, 1, 1]]).known.tolist()
    [True, False]
    """

    form: Form
    known: BoolArray
    samples: float = math.inf
    repairs: tuple[str, ...] = ()
    causal_factor: FloatArray | None = None

    @classmethod
    @checked
    def from_genotypes(cls, dosages: ArrayLike) -> "LD":
        """LD among the people of a panel.

        Parameters
        ----------
        dosages
            Variants × samples. A missing call counts as the variant's mean. Write it as NaN, or
            as a code such as −1, −9, −127, 9 or 255. Where no value is above 1, −1 is a genotype.

        Returns
        -------
        LD
            With `samples` set to the number of columns.

        Examples
        --------
        >>> import finecal as fc
        >>> fc.LD.from_genotypes([[0, 1, 2, -9], [2, 1, 0, 1]]).matrix().round(2).tolist()
        [[1.0, -1.0], [-1.0, 1.0]]
        """
        dosages = as_array("dosages", dosages, dimensions=2)
        require(
            len(dosages) and dosages.shape[1] > 1,
            f"`dosages` must be variants × samples, with two samples or more, not {dosages.shape}.",
        )
        return measure(with_missing_as_nan(dosages))[0]

    @classmethod
    @checked
    def from_matrix(cls, r: ArrayLike, *, samples: float | None = None) -> "LD":
        """LD from a matrix of correlations.

        Missing cells and slightly negative eigenvalues are repaired, and listed in `repairs`.

        Parameters
        ----------
        r
            Signed correlations, or one triangle of them. A matrix of r² is refused.
        samples
            The people that they were measured in. By default, they are taken to be exact.

        Returns
        -------
        LD
            In which a variant whose row is all NaN has no LD.

        Examples
        --------
        >>> import finecal as fc
        >>> fc.LD.from_matrix([[1, -0.5], [-0.5, 1]], samples=500)
        LD(2 variants, samples=500)
        """
        matrix = np.array(r, dtype=np.float64, order="C")
        require(
            matrix.ndim == 2 and matrix.shape[0] == matrix.shape[1] > 0,
            f"An LD matrix must be square, not {matrix.shape}.",
        )
        require(samples is None or samples > 1, "`samples` must be a number of people, above 1.")
        require(not np.isinf(matrix).any(), "The LD matrix has infinite values.")
        known, filled = complete(matrix)
        require(known.any(), "The LD matrix holds no correlations: every row is missing or zero.")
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
        return self.form.factor()

    def rows(self, variants: Index) -> FloatArray:
        """These variants' rows of the factor."""
        form = self.form
        return form.rows(variants) if isinstance(form, Residual) else form.factor()[variants]

    def between(self, rows: Index, columns: Index) -> FloatArray:
        """A block of R."""
        return self.form.between(rows, columns)

    def correlations(self, variants: Index) -> FloatArray:
        """Some variants' correlations with every variant, without making the whole matrix.

        Parameters
        ----------
        variants
            One variant's number, a list of them, a mask or a slice.

        Returns
        -------
        numpy.ndarray
            Their rows of the matrix.

        Examples
        --------
        >>> import finecal as fc
        >>> fc.LD.from_matrix([[1, -0.5], [-0.5, 1]]).correlations(0).round(2).tolist()
        [1.0, -0.5]
        """
        return self.between(self._numbers(variants), slice(None))

    def columns(self, causal: IntArray) -> FloatArray:
        """For each of these causes, every variant's expected z per unit of the cause's own."""
        if self.causal_factor is None:
            return self.correlations(causal)
        return self.causal_factor[causal] @ self.factor.T

    def matrix(self) -> FloatArray:
        """All the correlations.

        Returns
        -------
        numpy.ndarray
            Variants × variants, with zeros for a variant that has no LD.

        Examples
        --------
        >>> import finecal as fc
        >>> fc.LD.from_genotypes([[0, 1, 2], [0, 0, 0]]).matrix().round(2).tolist()
        [[1.0, 0.0], [0.0, 0.0]]
        """
        return self.between(slice(None), slice(None))

    def take(self, variants: Index, signs: ArrayLike | None = None) -> "LD":
        """The LD of some variants.

        Parameters
        ----------
        variants
            Their numbers in the order that is wanted, a mask or a slice.
        signs
            For each, 1, or −1 to count its other allele, or 0 to leave it without LD.

        Returns
        -------
        LD
            Of those variants.

        Examples
        --------
        >>> import finecal as fc
        >>> ld = fc.LD.from_matrix([[1, -0.5], [-0.5, 1]])
        >>> ld.take([1, 0], [1, -1]).correlations(0).round(2).tolist()
        [1.0, 0.5]
        """
        variants = np.atleast_1d(self._numbers(variants))
        signs = np.ones(len(variants)) if signs is None else signs
        signs = as_array("signs", signs, dimensions=1, length=len(variants))
        require(((np.abs(signs) == 1) | (signs == 0)).all(), "`signs` must each be 1, −1 or 0.")
        scales, causal = signs.astype(np.float32), self.causal_factor
        return replace(
            self,
            form=self.form.take(variants, scales),
            known=self.known[variants] & (scales != 0),
            causal_factor=None if causal is None else causal[variants] * scales[:, None],
        )

    def given(self, directions: ArrayLike) -> "LD":
        """The LD that is left when some variants are regressed out, as well as any earlier ones.

        Parameters
        ----------
        directions
            Those variants' rows of `factor`, or weighted sums of rows.

        Returns
        -------
        LD
            In which those variants, and their perfect proxies, have no LD.

        Examples
        --------
        >>> import finecal as fc
        >>> ld = fc.LD.from_matrix([[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]])
        >>> ld.given(ld.factor[[0]]).known.tolist()
        [False, True, True]
        """
        rows = np.atleast_2d(as_array("directions", directions, finite=True))
        width = self.rows(slice(0)).shape[1]
        require(
            rows.shape[1:] == (width,) and np.abs(rows).max(initial=0) < 1e9,
            f"`directions` must be rows of `factor`, which have {width:,} numbers each.",
        )
        form = Residual.of(self.form, rows.astype(np.float32))
        return replace(self, form=form, known=self.known & (form.scale > 0), causal_factor=None)

    def _numbers(self, variants: Index) -> IntArray:
        try:
            numbers = np.asarray(np.arange(len(self))[variants])
            if numbers.ndim <= 1:
                return numbers
        except (IndexError, TypeError, ValueError, OverflowError):
            pass
        raise InputError(f"`variants` must be whole numbers below {len(self):,}, or a mask.")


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
