"""What is asked of studies before they are pooled, or one is taken to replicate another."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from math import comb

import numpy as np
import polars as pl

from finecal.arrays import FloatArray
from finecal.errors import Notes, listed, naming
from finecal.meta.agreement import UNLIKE_SD, is_reversed, other_units, trait_sd_ratio
from finecal.meta.overlap import Overlap, is_near_copy, measure_overlap
from finecal.meta.pairs import pairs_in
from finecal.normal import critical_z
from finecal.options.checks import stop_unless_trusted

FALSE_STOPS = 0.001
"""The chance that one test stops sound studies, however many pairs they make."""
_FALSE_OVERLAP = 0.01
# Overlap that adds a tenth to every χ² should not be missed in silence.
_HARMFUL_EXCESS = 0.1
# Copies that were let through are given this much noise of their own, so that weights exist.
_LEAST_EIGENVALUE = 0.01

Both = tuple[int, int]


@dataclass(frozen=True, slots=True, eq=False)
class Comparison:
    """What was found of each two studies, by their numbers."""

    names: Sequence[str]
    overlaps: Mapping[Both, Overlap]
    copies: Sequence[Both]
    reversed: Sequence[Both]
    units: Mapping[Both, float]
    """How many times the first's effects the second's are, where that is clearly not 1."""
    unlike_sd: Mapping[Both, float]

    def named(self, both: Both) -> str:
        return " and ".join(self.names[study] for study in sorted(both))

    def shared(self, both: Both) -> str:
        return (
            f"The errors in {self.named(both)} have a correlation of "
            f"{self.overlaps[both].correlation:.2f}, so the two seem to share people."
        )

    def overlapping(self, alpha: float = _FALSE_OVERLAP) -> list[Both]:
        return [both for both, own in self.overlaps.items() if own.p < alpha / len(self.overlaps)]


def compare(
    compared: pl.DataFrame, names: Sequence[str], order: Sequence[int], *, by_effects: bool
) -> Comparison:
    """Compare each two studies, on the rows of `worth_comparing`."""
    alpha = FALSE_STOPS / comb(len(names), 2)
    critical = critical_z(alpha)
    overlaps, copies, turned, units, unlike = {}, [], [], {}, {}
    for first, second, pair in pairs_in(compared, order):
        both = first, second
        overlap = overlaps[both] = measure_overlap(pair)
        copies += [both] * is_near_copy(pair, alpha)
        turned += [both] * is_reversed(pair, critical)
        if by_effects:
            correlation = min(overlap.correlation, 1 - _LEAST_EIGENVALUE) * (
                overlap.p < _FALSE_OVERLAP
            )
            if ratio := other_units(pair, correlation, critical):
                units[both] = ratio
            elif (ratio := trait_sd_ratio(pair)) and not 1 / UNLIKE_SD < ratio < UNLIKE_SD:
                unlike[both] = ratio
    return Comparison(names, overlaps, copies, turned, units, unlike)


def stop_if_unfit(found: Comparison, trust: Collection[str], other_cure: str = "") -> None:
    """Stop at a near copy, reversed signs or other units. `other_cure` is for the units."""
    for both in found.copies[:1]:
        stop_unless_trusted(
            "copy",
            trust,
            f"The z-scores in {found.named(both)} are nearly the same, so one is a copy of the "
            "other, or has much the same people. They would be counted twice: use only one.",
        )
    if found.reversed:
        odd, others = _odd_one(found.reversed)
        stop_unless_trusted(
            "signs",
            trust,
            f"The effects in {found.names[odd]} have the opposite sign to those in "
            f"{listed(found.names[study] for study in others)}. Either the effects of one are for "
            "the other allele, or its trait is coded the other way round. Name the right allele "
            f"with {naming(effect_allele='NAME', other_allele='NAME')}.",
        )
    if found.units:
        odd, (other, *_) = _odd_one(list(found.units))
        ratio = found.units.get((other, odd)) or 1 / found.units[odd, other]
        stop_unless_trusted(
            "units",
            trust,
            f"The effects in {found.names[odd]} seem to be in other units: about {ratio:.2g} times "
            f"those in {found.names[other]}. Put beta and se on one scale{other_cure}.",
        )


def allow_for_overlap(
    found: Comparison, trust: Collection[str], notes: Notes
) -> tuple[FloatArray | None, list[dict[str, object]]]:
    """The correlation of the studies' errors, or None if independent; and a record of each pair."""
    shared = [] if "overlap" in trust else found.overlapping()
    correlation = np.eye(len(found.names))
    for both in shared:
        correlation[both] = correlation[both[::-1]] = found.overlaps[both].correlation
        notes.add(
            f"{found.shared(both)} The weights allow for it. If they share nobody, pass "
            '`trust="overlap"`.'
        )
    alpha = _FALSE_OVERLAP / len(found.overlaps)
    blind = [b for b, own in found.overlaps.items() if not own.sees(_HARMFUL_EXCESS, alpha)]
    if blind and "overlap" not in trust:
        which = "The studies" if len(blind) == len(found.overlaps) else "Some of the studies"
        notes.add(
            f"{which} have too little of the genome in common to measure overlap well. If they "
            "may share people, give their whole files, and choose a locus with `region`."
        )
    record: list[dict[str, object]] = [
        {
            "studies": [found.names[study] for study in sorted(both)],
            "correlation": own.correlation if own.tests else None,
            "se": own.se if own.tests else None,
            "allowed_for": both in shared,
        }
        for both, own in sorted(found.overlaps.items(), key=lambda item: sorted(item[0]))
    ]
    if not shared:
        return None, record
    # Pairs are measured apart, so together they may not be the correlations of anything.
    lacking = max(_LEAST_EIGENVALUE - np.linalg.eigvalsh(correlation)[0], 0)
    return (correlation + lacking * np.eye(len(correlation))) / (1 + lacking), record


def _odd_one(pairs: Sequence[Both]) -> tuple[int, list[int]]:
    """The study that is in most of these pairs, or the later one; and its partners in them."""
    counts = Counter(study for both in pairs for study in both)
    odd = max(counts, key=lambda study: (counts[study], study))
    return odd, sorted(sum(both) - odd for both in pairs if odd in both)
