"""What is compared: each side's loci, and the evidence for the signals in each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from finecal.arrays import FloatArray
from finecal.regions import Region


@dataclass(frozen=True, slots=True)
class Place:
    """One trait's locus."""

    trait: str | None
    region: Region


@dataclass(frozen=True, slots=True)
class Signal:
    number: int
    top: str
    """The name of its top variant."""
    flags: str | None = None


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Evidence:
    """One trait's signals at one locus. Arrays are signals × variants, and NaN where unknown."""

    place: Place
    signals: Sequence[Signal]
    variants: pl.DataFrame
    lbf: FloatArray
    """The log Bayes factor for being the signal's cause. It is never unknown."""
    z: FloatArray
    """Given the other signals, where the source has that."""
    r: FloatArray
    """To the signal's top variant."""
    direction: FloatArray
    """1 if the effect allele goes with a higher trait through this signal, −1 if lower, or 0."""


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Side:
    """One side of a comparison. Its evidence is read a few loci at a time."""

    name: str
    places: Sequence[Place]
    read: Callable[[Sequence[Place]], list[Evidence]]
    sites: pl.LazyFrame
    """The `chrom`, `pos` and `id` of its variants, with repeats."""
