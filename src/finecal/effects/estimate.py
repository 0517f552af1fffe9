"""What a correction returns, on the scale of z."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from finecal.arrays import FloatArray, Rows

INTERVAL = (0.025, 0.975)
EXTREME_Z = 38.0
"""Past this there is no curse to speak of, and one such z would crowd the rest into a few bins."""


@dataclass(frozen=True, slots=True, eq=False)
class Estimate:
    """Estimates of each variant's expected z, with their uncertainty if the method has any."""

    mean: FloatArray
    sd: FloatArray | None = None
    low: FloatArray | None = None
    high: FloatArray | None = None

    def parts(self) -> list[FloatArray]:
        return [part for part in (self.mean, self.sd, self.low, self.high) if part is not None]

    def __getitem__(self, rows: Rows) -> "Estimate":
        return Estimate(*(part[rows] for part in self.parts()))

    def put(self, rows: Rows, other: "Estimate") -> None:
        for part, values in zip(self.parts(), other.parts(), strict=True):
            part[rows] = values

    def scaled(self, scale: FloatArray | float) -> "Estimate":
        return Estimate(*(part * scale for part in self.parts()))

    def toward(self, other: "Estimate", share: float) -> "Estimate":
        """A weighted mean of the two, part by part, in which `other` has this share."""
        pairs = zip(self.parts(), other.parts(), strict=True)
        return Estimate(*(own + share * (theirs - own) for own, theirs in pairs))

    def spread(self, rows: Rows, length: int) -> "Estimate":
        """These estimates at these rows, and NaN at the others."""
        whole = Estimate(*(np.full(length, np.nan) for _ in self.parts()))
        whole.put(rows, self)
        return whole

    def signed(self, z: FloatArray) -> "Estimate":
        """Turn estimates for |z| into estimates for z."""
        assert self.low is not None and self.high is not None
        negative = z < 0
        return Estimate(
            np.where(negative, -self.mean, self.mean),
            self.sd,
            np.where(negative, -self.high, self.low),
            np.where(negative, -self.low, self.high),
        )


def shrunk(estimate: FloatArray, z: FloatArray, *, enlarge: bool = False) -> FloatArray:
    """Hold an estimate to the sign of z and, unless it may `enlarge` z, to its size."""
    limit = np.copysign(np.inf, z) if enlarge else z
    return np.minimum(np.maximum(estimate, np.minimum(limit, 0)), np.maximum(limit, 0))


def normal_estimate(mean: FloatArray, sd: FloatArray) -> Estimate:
    low, high = ndtri(INTERVAL)
    return Estimate(mean, sd, mean + low * sd, mean + high * sd)
