"""Prefetching. A fold skips rows at random, and reading is twice as fast if the CPU is told the next ones."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from dimbal.kernels.jit import jit_inlined

_ROWS_AHEAD = 16
_CACHE_LINE = 64
_LEAD_BYTES = 512  # The CPU prefetches the rest of a longer row by itself.


@jit_inlined
def fetch_ahead(matrix: np.ndarray, rows: np.ndarray, place: int) -> None:
    row_bytes = matrix.strides[0]
    start = np.int64(matrix.ctypes.data) + np.int64(rows[min(place + _ROWS_AHEAD, len(rows) - 1)]) * row_bytes
    for offset in range(0, min(row_bytes, _LEAD_BYTES), _CACHE_LINE):
        _prefetch(start + offset)


@intrinsic
def _prefetch(typing_context: Any, address: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        word, pointer = ir.IntType(32), ir.IntType(8).as_pointer()
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        for_reading, keep_close, data_cache = word(0), word(3), word(1)
        builder.call(hint, [builder.inttoptr(arguments[0], pointer), for_reading, keep_close, data_cache])

    return types.void(types.int64), build
