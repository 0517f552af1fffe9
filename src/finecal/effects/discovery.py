"""One GWAS as the corrections see it, and the default correction for it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from finecal.arrays import FloatArray, IntArray, Rows, Seed
from finecal.effects.built_in import BUILT_IN
from finecal.effects.estimate import Estimate, normal_estimate
from finecal.effects.extent import FEWEST_PLACES, Extent, measure_extent
from finecal.effects.mixture import Mixture, fit_mixture
from finecal.effects.replication import Pair


@dataclass(eq=False)
class Discovery:
    z: FloatArray
    se: FloatArray
    sites: pl.DataFrame | None
    critical: float
    seed: Seed = 0
    selected_elsewhere: bool = False
    pair: Callable[[Rows], Pair] | None = None
    """These rows with their replication, which is NaN where there is none."""

    @classmethod
    def without_rows(cls, critical: float, extent: Extent, mixture: Mixture) -> "Discovery":
        """A file of which only this is known. It can give `posterior`."""
        known = cls(np.empty(0), np.empty(0), None, critical)
        known.extent, known.mixture = extent, mixture
        return known

    def summary(self) -> "Discovery":
        return self.without_rows(self.critical, self.extent, self.mixture)

    @cached_property
    def size(self) -> FloatArray:
        return np.abs(self.z)

    @cached_property
    def significant(self) -> IntArray:
        return np.flatnonzero(self.size >= self.critical)

    @cached_property
    def extent(self) -> Extent:
        return measure_extent(self.size, self.sites, self.critical)

    @cached_property
    def learnable(self) -> bool:
        """Whether there are enough independent variants to fit a distribution of effects."""
        return not self.extent.region and self.extent.places >= FEWEST_PLACES

    @cached_property
    def mixture(self) -> Mixture:
        """The file's own distribution of effects or, failing that, the built-in one."""
        if not self.learnable:
            return BUILT_IN
        return fit_mixture(self.size, self.se, cut=self.extent.cut, clump=self.extent.clump)

    def posterior(self, z: FloatArray, se: FloatArray, noise: FloatArray | float = 1.0) -> Estimate:
        """The expected z of any variants, in the file or not, given their z and se.

        `noise` is the SD of z about its expectation, which a replication brings under 1.
        """

        def under(prior: Mixture) -> Estimate:
            return prior.posterior(z / noise, prior.scale(se) / noise).scaled(noise)

        own = under(self.mixture)
        if not (self.learnable and self.extent.top_hits):
            return own
        # Hits alone say little of the rest. The built-in prior counts for as many of them as the
        # shortest table that is learned from.
        return own.toward(under(BUILT_IN), FEWEST_PLACES / (FEWEST_PLACES + self.extent.places))

    @property
    def default_name(self) -> str:
        if self.selected_elsewhere:
            return "none"
        if not self.learnable:
            return "built_in_prior"
        return "mixture_truncated" if self.extent.cut else "mixture"

    def default(self, rows: Rows) -> tuple[Estimate, pl.Series]:
        """The best valid estimate for each row, and the name of the method that gave it."""
        z = self.z[rows]
        pooled, pooled_se = z, np.ones(len(z))
        replicated = np.zeros(len(z), dtype=np.bool_)
        if self.pair:
            pair = self.pair(rows)
            replicated = np.isfinite(pair.replicated)
            pooled, pooled_se = np.where(replicated, pair.pooled(), (z, pooled_se))
        estimate = normal_estimate(pooled.copy(), pooled_se.copy())
        cursed = np.zeros(len(z), dtype=np.bool_)
        if not self.selected_elsewhere:
            # Rows short of alpha in a table of top hits were not chosen by their own z.
            cursed = (np.abs(z) >= self.critical) | (not self.extent.ragged)
            se = self.se[rows][cursed]
            estimate.put(cursed, self.posterior(pooled[cursed], se, pooled_se[cursed]))
        method = self.default_name
        names = pl.Series("correction", ["none", "combined", method, f"{method}_with_replication"])
        return estimate, names.gather(2 * cursed + replicated)
