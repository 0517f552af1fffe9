"""What is expected of a trait before a locus is looked at."""

from dataclasses import dataclass, field

import numpy as np

from finecal.arrays import FloatArray
from finecal.effects.built_in import VARIANCES, WEIGHTS

CAUSES_PER_MB = 3.0
"""About 10,000 in the genome, between a molecular trait and a highly polygenic one."""
FREQUENCY_POWER = 0.75
"""A cause's expected χ² goes as its heterozygosity to this power, as in the LDAK model."""


@dataclass(frozen=True, eq=False)
class Prior:
    """Causes fall at random, and each one's expected z is drawn from a mixture of normals."""

    rates: FloatArray = field(default_factory=lambda: CAUSES_PER_MB * WEIGHTS)
    """Causes per Mb in each part of the mixture."""
    variances: FloatArray = field(default_factory=VARIANCES.copy)
    inflation: float = 1.0
    """The variance of z where there is no cause at all."""
    learned: bool = False
    empty: float | None = None
    """The chance that a locus has no cause at all, if that is not left to the rates."""

    def record(self) -> dict[str, object]:
        return {
            "learned": self.learned,
            "causes_per_mb": float(self.rates.sum()),
            "inflation": self.inflation,
            "weights": (self.rates / self.rates.sum()).tolist(),
            "variances": self.variances.tolist(),
        }

    def density(self, size: FloatArray) -> FloatArray:
        """Causes per Mb and unit of |z|, at these sizes."""
        variances = self.inflation * (1 + self.variances)
        return np.exp(-0.5 * size[:, None] ** 2 / variances) @ (
            self.rates * np.sqrt(2 / np.pi / variances)
        )
