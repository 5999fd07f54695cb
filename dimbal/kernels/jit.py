"""The one way that kernels are compiled.

Give Dask a plain function that calls the kernel, never the kernel: a pickled kernel compiles again.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
from numba.extending import register_jitable

from dimbal.kernels.numba_internals import KERNEL, NO_ALLOCATION, STEP, cache_on_disk

F = TypeVar("F", bound=Callable[..., Any])


def jit(function: F, **options: Any) -> F:
    """Compile on first use, release the GIL, and keep the machine code on disk where that is possible."""
    kernel = numba.njit(function, nogil=True, error_model="numpy", **KERNEL, **options)
    cache_on_disk(kernel)
    return kernel


def jit_in_place(function: F) -> F:
    """As `jit`, for kernels that make no arrays. They count no references, and compile twice as fast."""
    return jit(function, **NO_ALLOCATION)


def jit_reordered(function: F) -> F:
    """As `jit_in_place`, with sums free to be reordered into vector instructions. NaN and infinity work."""
    return jit(function, **NO_ALLOCATION, fastmath={"reassoc", "contract"})


def jit_step(function: F, **options: Any) -> F:
    """As `jit_in_place`, for what only kernels call. With no entry from Python it compiles much faster."""
    return register_jitable(error_model="numpy", **NO_ALLOCATION, **STEP, **options)(function)


def jit_inlined(function: F) -> F:
    """As `jit_step`, where a call with many arrays would cost more than the step itself."""
    return jit_step(function, forceinline=True)


def frozen(array: np.ndarray, dtype: Any = None) -> np.ndarray:
    """A read-only, C-ordered view. Numba would compile again for each layout and writability."""
    view = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view
