"""The one way that kernels are compiled.

Hand Dask a plain function that calls the kernel, never the kernel: a pickled kernel compiles again.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numba
import numpy as np
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])


def jit(function: F, **options: Any) -> F:
    """Compile on first use, release the GIL, and keep the machine code on disk where that is possible."""
    compile_it = partial(numba.njit, function, nogil=True, error_model="numpy", **options)
    try:
        return compile_it(cache=True)
    except RuntimeError:  # Numba found no writable cache folder, as in a read-only container.
        return compile_it()


def jit_reordered(function: F) -> F:
    """As `jit`, with sums free to be reordered into vector instructions. NaN and infinity keep working."""
    return jit(function, fastmath={"reassoc", "contract"})


def jit_in_place(function: F) -> F:
    """As `jit`, for kernels that make no arrays: passing arrays around then costs no reference counting."""
    return jit(function, _nrt=False, no_cfunc_wrapper=True)


def jit_step(function: F, **options: Any) -> F:
    """As `jit_in_place`, for what only kernels call. With no entry from Python it compiles much faster."""
    options |= {"_nrt": False, "no_cfunc_wrapper": True, "no_cpython_wrapper": True}
    return register_jitable(error_model="numpy", **options)(function)


def jit_inlined(function: F) -> F:
    """As `jit_step`, where a call with many arrays would cost more than the step itself."""
    return jit_step(function, forceinline=True)


def frozen(array: np.ndarray, dtype: Any = None) -> np.ndarray:
    """A read-only, C-ordered view. Numba compiles once per layout and per writability; this makes it one."""
    view = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view
