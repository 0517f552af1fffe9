"""A sample that needs no random numbers, so that no seed changes it."""

import numpy as np

from finecal.arrays import BoolArray, FloatArray


def systematic_sample(chances: FloatArray) -> BoolArray:
    """Those at which the running sum of the chances passes another half-integer."""
    return np.diff(np.floor(np.cumsum(chances) + 0.5), prepend=0) > 0
