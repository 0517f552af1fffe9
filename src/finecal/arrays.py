"""Names for the array types that signatures use."""

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.floating]
IntArray = NDArray[np.integer]
BoolArray = NDArray[np.bool_]
Rows = IntArray | BoolArray | slice
"""Some rows of an array."""
Seed = int | np.random.SeedSequence | np.random.Generator
