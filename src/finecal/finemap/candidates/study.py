"""One study's statistics over a locus's candidates, and several studies' taken together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from finecal.arrays import BoolArray, FloatArray, IntArray
from finecal.ld import LD

# Shares are measured to about this fraction.
_SAME_SHARE = 0.03


def largest_r(heterozygosity: FloatArray, other: FloatArray) -> FloatArray:
    """The most that variants with these two variances can be correlated.

    Where a file has no frequencies, it bounds the z of a variant tested in fewer people too.
    """
    ratio = heterozygosity / other
    return np.sqrt(np.minimum(ratio, 1 / ratio))


@dataclass(frozen=True, eq=False, kw_only=True)
class Study:
    """Arrays over the candidates. z is for the alleles that the LD counts."""

    z: FloatArray
    """NaN where the study has none that can be used."""
    share: FloatArray
    """The part of the study's sample that each z rests on."""
    weight: FloatArray
    """The information that each candidate would have in the whole sample."""
    ld: LD
    heterozygosity: FloatArray
    """2p(1 − p) in the panel."""
    error: float
    """1/n, if the LD errs as it would in a panel of n other people. 0 if it is the study's own."""
    maybe_imputed: BoolArray | bool = False
    """Where the share may be that of a poor imputation, and not a part of the sample."""
    wild: FloatArray | None = None
    """The log odds that each row is wild rather than a cause, before its proxies are looked at."""

    @cached_property
    def usable(self) -> BoolArray:
        return np.isfinite(self.z) & self.ld.known

    @cached_property
    def whole_z(self) -> FloatArray:
        """An estimate of the z that the whole sample would have given; 0 where there is none."""
        return np.where(self.usable, self.z / np.sqrt(self.share), 0)

    @cached_property
    def tested_weight(self) -> FloatArray:
        """The information that each candidate has in the samples that it was tested in."""
        return self.weight * self.share * self.usable

    @cached_property
    def noise(self) -> FloatArray:
        """The variance of that estimate, from the samples that it lacks."""
        return np.where(self.usable, 1 / self.share - 1, np.inf)

    @cached_property
    def usable_noise(self) -> FloatArray:
        """The same, with 0 where there is no estimate."""
        return np.where(self.usable, self.noise, 0)

    def shared_noise(self, variants: IntArray, others: IntArray) -> FloatArray:
        """The covariance of that noise, over r.

        Rows with one share lack the same samples. Otherwise the smaller sample may lie inside the
        larger, or be unrelated to it, and the truth is taken to be halfway between.
        """
        first, second = self.usable_noise[variants], self.usable_noise[others]
        gaps = np.log(self.share[variants] / self.share[others]) / _SAME_SHARE
        return (np.sqrt(first * second) * np.exp(-0.5 * gaps**2) + np.minimum(first, second)) / 2

    def without(self, variants: IntArray | BoolArray) -> "Study":
        z = self.z.copy()
        z[variants] = np.nan
        return replace(self, z=z)


def with_ld(studies: Sequence[Study]) -> BoolArray:
    """The candidates that have LD in any study's panel."""
    return np.any([study.ld.known for study in studies], axis=0)


@dataclass(frozen=True, eq=False)
class Observed:
    """The studies' pooled z as it was observed, with its correlations. Nothing is predicted."""

    studies: Sequence[Study]

    @cached_property
    def _parts(self) -> FloatArray:
        """How much of each pooled z is each study's whole-sample z: studies × candidates."""
        weights = np.array([study.tested_weight for study in self.studies])
        shares = np.array([study.share for study in self.studies])
        return np.sqrt(weights * shares / np.maximum(weights.sum(axis=0), 1e-300))

    @cached_property
    def z(self) -> FloatArray:
        return np.einsum("sj,sj->j", self._parts, [study.whole_z for study in self.studies])

    @cached_property
    def usable(self) -> BoolArray:
        return self._parts.sum(axis=0) > 0

    @cached_property
    def sizes(self) -> FloatArray:
        """Each study's share of the locus's information."""
        totals = np.array([study.weight.sum() for study in self.studies])
        return totals / max(totals.sum(), 1e-300)

    @cached_property
    def heterozygosity(self) -> FloatArray:
        return self.sizes @ np.array([study.heterozygosity for study in self.studies])

    @cached_property
    def error(self) -> float:
        """Studies that share a panel share its errors, which therefore add before squaring."""
        by_panel: dict[LD, float] = {}
        for study, size in zip(self.studies, self.sizes, strict=True):
            by_panel[study.ld] = by_panel.get(study.ld, 0) + size * study.error**0.5
        return float(sum(error**2 for error in by_panel.values()))

    def correlations(self, variants: IntArray) -> FloatArray:
        """These variants' rows of the correlations between pooled z-scores."""
        rows = self._mixed(variants, self._parts, slice(None))
        rows[np.arange(len(variants)), variants] = 1
        return rows

    def linkage(self, variants: IntArray, others: IntArray | slice = slice(None)) -> FloatArray:
        """Their correlations with other candidates if no study lacked any: LD as such."""
        weights = np.array([study.weight * study.ld.known for study in self.studies])
        return self._mixed(
            variants, np.sqrt(weights / np.maximum(weights.sum(axis=0), 1e-300)), others
        )

    def _mixed(self, variants: IntArray, parts: FloatArray, others: IntArray | slice) -> FloatArray:
        rows = {
            ld: ld.between(variants, others) for ld in dict.fromkeys(s.ld for s in self.studies)
        }
        each = zip(self.studies, parts, strict=True)
        return np.sum(
            [rows[study.ld] * part[others] * part[variants, None] for study, part in each], 0
        )
