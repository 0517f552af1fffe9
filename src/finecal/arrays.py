"""Names for the arrays that functions take and give, and the memory that they come from."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.floating]
IntArray = NDArray[np.integer]
BoolArray = NDArray[np.bool_]
Rows = IntArray | BoolArray | slice
"""Some rows of an array."""
Seed = int | np.random.SeedSequence | np.random.Generator

# Just under the most that glibc will keep (M_MMAP_THRESHOLD in `man mallopt`).
_LARGEST_KEPT = 31 * 2**20


@cache
def reuse_freed_memory() -> None:
    """Once glibc has freed a large block, it keeps smaller ones for the next arrays.

    Until then each comes fresh from the system, page by page.
    """
    np.empty(_LARGEST_KEPT, np.uint8)
