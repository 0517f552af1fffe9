"""Credible sets: the shortest run of top variants whose mass passes a threshold."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from finecal import defaults
from finecal.arguments import checked
from finecal.arrays import FloatArray, IntArray
from finecal.errors import counted, require, require_fraction

SMALL_SET = 10
"""A set with fewer variants than this is one that a lab can test."""
TIE = 1e-6
"""Probabilities within this fraction of each other are equal, and share their fate."""


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class CredibleSet:
    """The top variants of one signal.

    Parameters
    ----------
    indices
        Its variants, best first.
    mass
        The sum of their probabilities.
    threshold
        The mass that it had to pass.
    coverage
        The probability that it holds a causal variant, if that was checked.
    coverage_interval
        The 95% interval of the Monte Carlo error in that.
    coverage_given_size
        Under the published model, coverage among the repeats whose set has this size.

    Examples
    --------
    >>> len(fc.credible_set([0.5, 0.3, 0.2], level=0.7))
    2
    """

    indices: IntArray
    mass: float
    threshold: float
    coverage: float | None = None
    coverage_interval: tuple[float, float] | None = None
    coverage_given_size: float | None = None

    def __len__(self) -> int:
        return len(self.indices)

    def __repr__(self) -> str:
        parts = [counted(len(self), "variant"), f"mass {self.mass:.3f}"]
        if self.coverage is not None and self.coverage_interval is not None:
            low, high = self.coverage_interval
            parts.append(f"coverage {self.coverage:.3f} ({low:.3f} to {high:.3f})")
        indices = np.array2string(self.indices, separator=", ", threshold=12)
        return f"CredibleSet({', '.join(parts)}, threshold {self.threshold:.3f}: {indices})"


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Adjustment:
    """One signal's standard and adjusted sets. They are the same set if coverage is unknown.

    Parameters
    ----------
    pip
        The probability that each variant is the signal's cause.
    prior_sd
        The prior SD of the effect that the standard set rests on.
    standard
        The textbook set.
    adjusted
        The smallest set that holds the cause as often as was asked.
    mass_without_ld
        The part of `pip` on variants whose LD is unknown.
    mean_z
        The expected size of z at the cause.
    capped
        Whether no set reaches the level, since the signal may not be real.
    curve
        What `coverage_at` evaluates.

    Examples
    --------
    >>> sets = fc.adjust([8.0, 2.0], 0.02, fc.LD.from_matrix(np.eye(2)))
    >>> sets.adjusted.indices, round(sets.standard.coverage, 2)
    (array([0]), 1.0)
    """

    pip: FloatArray
    prior_sd: float
    standard: CredibleSet
    adjusted: CredibleSet
    mass_without_ld: float
    mean_z: float
    capped: bool = False
    curve: Callable[[FloatArray], FloatArray] | None = None

    @checked
    def coverage_at(self, thresholds: ArrayLike) -> FloatArray:
        """The coverage of standard sets that are built with other thresholds.

        Parameters
        ----------
        thresholds
            The masses that the sets must pass.

        Returns
        -------
        numpy.ndarray
            The coverage at each, or NaN if it is unknown.

        Examples
        --------
        >>> fc.adjust([8.0, 2.0], 0.02, fc.LD.from_matrix(np.eye(2))).coverage_at([0.9]).round(2)
        array([1.])
        """
        at = np.asarray(thresholds, dtype=np.float64)
        return self.curve(at) if self.curve else np.full(at.shape, np.nan)

    def __repr__(self) -> str:
        return f"Adjustment(\n  standard={self.standard},\n  adjusted={self.adjusted},\n)"


@checked
def credible_set(pip: ArrayLike, *, level: float = defaults.LEVEL) -> CredibleSet:
    """The standard credible set. Variants with equal probabilities enter it together.

    Parameters
    ----------
    pip
        The probability that each variant is the cause.
    level
        The mass that the set must pass.

    Returns
    -------
    CredibleSet
        The shortest run of top variants that passes it.

    Examples
    --------
    >>> fc.credible_set([0.02, 0.9, 0.07, 0.01])
    CredibleSet(2 variants, mass 0.970, threshold 0.950: [1, 2])
    """
    pip = np.asarray(pip, dtype=np.float64)
    require_fraction("The level", level)
    require(
        pip.ndim == 1 and pip.size and pip.min() >= 0 and pip.sum() < 1.001,
        "pip must hold one probability per variant, which sum to at most 1.",
    )
    return set_at(pip, level)


def set_at(pip: FloatArray, threshold: float, tie: float = TIE) -> CredibleSet:
    # Variants below this hold too little between them to be needed, which spares sorting them.
    contenders = np.flatnonzero(pip >= 0.5 * (pip.sum() - threshold) / len(pip))
    order = contenders[np.argsort(-pip[contenders], kind="stable")]
    ranked = pip[order]
    mass = ranked.cumsum()
    last = min(int(mass.searchsorted(threshold, side="right")), len(order) - 1)
    size = np.count_nonzero(ranked >= ranked[last] * (1 - tie))
    return CredibleSet(order[:size], min(float(mass[size - 1]), 1.0), threshold)
