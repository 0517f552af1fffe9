"""How kernels are compiled: serial, free of the GIL, and cached wherever a folder is writable.

Numba's cache does not notice edits in other files, so a kernel's helpers live in its own file.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])

# Sums may be reordered, which lets them vectorise. NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


def kernel(function: Function) -> Function:
    compiled = numba.njit(nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function)
    with suppress(RuntimeError):  # No folder is writable, so each process compiles its own.
        compiled.enable_caching()
    return cast(Function, compiled)
