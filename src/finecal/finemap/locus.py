"""What fine-mapping takes, and what it gives: a locus's candidates, and each signal's finding."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from finecal.arrays import BoolArray, FloatArray, IntArray
from finecal.effects.estimate import Estimate
from finecal.finemap.candidates.curvature import Curvature
from finecal.finemap.candidates.study import Study
from finecal.finemap.sets import CredibleSet


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Locus:
    """Arrays over every variant that could be causal, from the file, the panel or both."""

    z: FloatArray
    """As the file has it, or its size if it has no sign. NaN if the variant was not tested."""
    se: FloatArray
    """Known for every candidate. One that was not tested has that of its frequency."""
    weights: FloatArray
    """Relative prior probabilities."""
    heterozygosity: FloatArray
    positions: IntArray
    megabases: float
    studies: Sequence[Study] = ()
    """Each study's statistics apart, with its LD. None if there is no panel."""
    unsigned: BoolArray | None = None
    """Studies × candidates: where the sign of z is not known for the panel's allele."""
    curvature: Curvature = field(default_factory=Curvature)
    one_signal: bool = False
    """Whether the LD cannot be trusted to separate signals."""
    mismatch: str | None = None
    """The test that shows that the panel cannot serve at all, if one does."""


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Conditional:
    """The candidates' statistics given a locus's other signals. NaN where there are none."""

    z: FloatArray
    se: FloatArray
    others: Sequence[int] = ()
    """The variants that stand for the other signals."""


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Finding:
    """One signal. Its arrays are over the locus's candidates."""

    top: int
    pip: FloatArray
    """That each is its cause. The sum is the chance that it has one."""
    log_bayes_factors: FloatArray
    conditional: Conditional
    prior_sd: float
    """That of the standard set."""
    standard: CredibleSet
    adjusted: CredibleSet
    curve: FloatArray | None = None
    """The standard set's coverage: thresholds in the first row, and coverage in the second."""
    effect: Estimate | None = None
    """The top variant's expected z, if the model gave it."""
    capped: bool = False
    """Whether the adjusted set could not reach the level."""


@dataclass(frozen=True, slots=True, eq=False)
class Excluded:
    """Rows that their proxies contradict, with what each study said and what was expected."""

    variants: IntArray = field(default_factory=lambda: np.empty(0, dtype=np.intp))
    z: FloatArray = field(default_factory=lambda: np.empty(0))
    expected: FloatArray = field(default_factory=lambda: np.empty(0))
    flipped: BoolArray = field(default_factory=lambda: np.empty(0, dtype=np.bool_))
    """Whether each would fit with the opposite sign."""

    @classmethod
    def joined(cls, parts: Sequence["Excluded"]) -> "Excluded":
        arrays = [(e.variants, e.z, e.expected, e.flipped) for e in (cls(), *parts)]
        return cls(*map(np.concatenate, zip(*arrays, strict=True)))
