"""A study's people, a trait's causes, and the statistics of one region's many fresh draws."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.random import Generator

from validation.worlds.genotypes import RAREST, Region, minor

SIGNIFICANT = 5.4513  # p = 5e-8
# An effect's variance per allele goes as heterozygosity to this power (Schoech et al. 2019).
_SELECTION = -0.38
# The rate of causes differs among blocks, as a gamma variable of this shape.
_CLUSTERING = 4


@dataclass(frozen=True, slots=True, eq=False)
class Sample:
    """Some people, at the variants that reach `RAREST` among them."""

    variants: np.ndarray
    frequency: np.ndarray
    sd: np.ndarray
    unit: np.ndarray
    """Variants by people, centred and of length 1, so that LD is `unit @ unit.T`."""

    @classmethod
    def of(cls, region: Region, *groups: range) -> "Sample":
        """Each group is centred apart, as by a covariate for ancestry."""
        parts = [region.genotypes(group) for group in groups]
        copies = sum(part.sum(axis=1, dtype=np.int32) for part in parts)
        frequency = copies / 2 / sum(map(len, groups))
        variants = np.flatnonzero(minor(frequency) >= RAREST)
        return cls.standardised(variants, frequency[variants], [part[variants] for part in parts])

    @classmethod
    def standardised(
        cls, variants: np.ndarray, frequency: np.ndarray, parts: list[np.ndarray]
    ) -> "Sample":
        unit = np.hstack([p - p.mean(axis=1, keepdims=True, dtype=np.float32) for p in parts])
        length = np.sqrt(np.einsum("ij,ij->i", unit, unit))
        unit /= length[:, None]
        return cls(variants, frequency, length / unit.shape[1] ** 0.5, unit)

    def genetic_values(self, effects: np.ndarray) -> np.ndarray:
        """Draws by people, from draws by variants."""
        causes = effects.any(axis=0)
        return effects[:, causes].astype(np.float32) @ self.unit[causes]

    def expected_z(self, effects: np.ndarray) -> np.ndarray:
        return self.genetic_values(effects) @ self.unit.T

    def noise(self, draws: int, rng: Generator) -> np.ndarray:
        """Standard normal for each variant, and correlated as their genotypes are."""
        return rng.standard_normal((draws, self.unit.shape[1]), np.float32) @ self.unit.T


@dataclass(frozen=True, slots=True)
class Architecture:
    causes_per_mb: float
    mean_chi2: float
    """The mean over causes of the squared z that each would have alone."""

    def effects(self, variance: np.ndarray, draws: int, rng: Generator) -> np.ndarray:
        """Draws by variants, in units of z, given the genotypes' variances. Sizes are t₄."""
        rate = self.causes_per_mb * rng.gamma(_CLUSTERING, 1 / _CLUSTERING, (draws, 1))
        draw, cause = np.nonzero(rng.random((draws, len(variance))) < rate / len(variance))
        weight = variance ** (1 + _SELECTION)
        scale = np.sqrt(self.mean_chi2 * weight / weight.mean() / 2)  # t₄ has variance 2
        effects = np.zeros((draws, len(variance)), np.float32)
        effects[draw, cause] = scale[cause] * rng.standard_t(4, len(cause))
        return effects


def long(variants: np.ndarray, **columns: np.ndarray | float) -> pl.DataFrame:
    """One row for each `draw` and `variant`, from arrays that broadcast to draws by variants."""
    arrays = np.broadcast_arrays(*(np.asarray(column, np.float32) for column in columns.values()))
    draws = np.arange(len(arrays[0]), dtype=np.uint32)
    keys = {
        "draw": draws.repeat(len(variants)),
        "variant": np.tile(variants.astype(np.uint32), len(draws)),
    }
    values = {name: array.ravel() for name, array in zip(columns, arrays, strict=True)}
    return pl.DataFrame(keys | values, nan_to_null=True)


@dataclass(frozen=True, slots=True, eq=False)
class Draws:
    """Long tables for one region. Every effect is the derived allele's."""

    truth: pl.DataFrame
    """`effect` (0 unless causal), the marginal `true_beta`, and the `beta` and `se` that the
    user sees, which are null for an untested variant. `corrupted` may name a row's fault."""
    files: tuple[pl.DataFrame, ...]
    """Each study's statistics."""

    @classmethod
    def of_one_study(cls, rows: pl.DataFrame) -> "Draws":
        hidden = ("effect", "true_beta", "corrupted")
        return cls(rows, (rows.drop_nulls("beta").drop(hidden, strict=False),))
