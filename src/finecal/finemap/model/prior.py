"""What is expected of a trait before a locus is looked at."""

from dataclasses import dataclass, field

import numpy as np

from finecal.arrays import FloatArray
from finecal.effects.built_in import VARIANCES, WEIGHTS

CAUSES_PER_MB = 3.0
"""About 10,000 in the genome, between a molecular trait and a highly polygenic one."""
FREQUENCY_POWER = 0.75
"""A cause's expected χ² goes as its heterozygosity to this power, as in the LDAK model."""
# Wild rows are expected near the sizes at which some were seen: within about a third.
_SPIKE_WIDTH = 0.3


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
    spikes: FloatArray = field(default_factory=lambda: np.empty((0, 2)))
    """The |z| of wild rows that were caught, and how many in each Mb each one stands for."""

    def record(self) -> dict[str, object]:
        return {
            "learned": self.learned,
            "causes_per_mb": float(self.rates.sum()),
            "inflation": self.inflation,
            "wild_rows_per_mb": float(self.spikes[:, 1].sum()),
            "weights": (self.rates / self.rates.sum()).tolist(),
            "variances": self.variances.tolist(),
        }

    def density(self, size: FloatArray, scales: FloatArray | None = None) -> FloatArray:
        """Causes per Mb and unit of |z|, at these sizes and multiples of the prior's variance."""
        own = self.variances if scales is None else scales[:, None] * self.variances
        variances = self.inflation * (1 + own)
        normals = np.exp(-0.5 * size[:, None] ** 2 / variances) * np.sqrt(2 / np.pi / variances)
        return normals @ self.rates

    def log_odds_of_wild(self, z: FloatArray, heterozygosity: FloatArray) -> FloatArray | None:
        """That each row is wild rather than a cause, by its z alone. None in a file with none."""
        if not len(self.spikes):
            return None
        size, (sizes, rates) = np.fmax(np.abs(z), 1), self.spikes.T
        near = np.exp(-0.5 * (np.log(size[:, None] / sizes) / _SPIKE_WIDTH) ** 2)
        wild = near @ rates / (size * _SPIKE_WIDTH * np.sqrt(2 * np.pi))
        causes = self.density(size, frequency_scales(heterozygosity))
        return np.log((wild + 1e-300) / (causes + 1e-100))


def frequency_scales(heterozygosity: FloatArray) -> FloatArray:
    """Each candidate's prior variance, as a multiple of its locus's mean."""
    powers = heterozygosity**FREQUENCY_POWER
    return powers / powers.mean()
