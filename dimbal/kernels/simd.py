"""A vector of float32 values that Numba keeps in registers, and the steps of distances and trees on it.

Numba vectorises loops over memory, but cannot carry a tile of sums in registers from one column to the
next. These are LLVM's portable vector operations, which it maps to AVX-512, AVX2 or NEON.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from dimbal.kernels.numba_internals import compiles_for, row_address

# The widest vector of which four sums fit in the registers. No result or stored array depends on it.
# It follows the compiler's target, as the cache does, so cached code always agrees with it.
LANES = 32 if compiles_for("avx512f") else 16

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_FUSED = ("contract",)


class _Vector(types.Type):
    pass


_vector = _Vector("vector")


@register_model(_Vector)
class _InRegisters(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _lanewise(result: Any, kinds: tuple[Any, ...], emit: Callable[..., Any]) -> tuple[Any, Any]:
    """An intrinsic's signature and code. An argument that is one number counts for every lane."""

    def generate(context: Any, code: Any, signature: Any, values: Any) -> Any:
        return emit(code, *(value if value.type == _VECTOR else _repeated(code, value) for value in values))

    return result(*(kind if kind == _vector else types.float32 for kind in kinds)), generate


def _repeated(code: Any, value: Any) -> Any:
    first = code.insert_element(_VECTOR(None), value, ir.IntType(32)(0))
    return code.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _address(context: Any, code: Any, signature: Any, values: Any) -> Any:
    return row_address(context, code, signature.args[0], values[0], values[1], _VECTOR)


@intrinsic
def load(typing: Any, matrix: Any, row: Any) -> Any:
    """One row of a C-ordered float32 matrix with `LANES` columns."""

    def generate(context: Any, code: Any, signature: Any, values: Any) -> Any:
        return code.load(_address(context, code, signature, values), align=4)

    return _vector(matrix, types.intp), generate


@intrinsic
def store(typing: Any, matrix: Any, row: Any, lanes: Any) -> Any:
    def generate(context: Any, code: Any, signature: Any, values: Any) -> None:
        code.store(values[2], _address(context, code, signature, values), align=4)

    return types.void(matrix, types.intp, lanes), generate


@intrinsic
def zeros(typing: Any) -> Any:
    return _lanewise(_vector, (), lambda code: _VECTOR(None))


@intrinsic
def plus(typing: Any, total: Any, values: Any) -> Any:
    return _lanewise(_vector, (total, values), lambda code, total, values: code.fadd(total, values))


@intrinsic
def where_below(typing: Any, values: Any, limit: Any, below: Any, otherwise: Any) -> Any:
    """`np.where(values < limit, below, otherwise)`"""

    def emit(code: Any, values: Any, limit: Any, below: Any, otherwise: Any) -> Any:
        return code.select(code.fcmp_ordered("<", values, limit), below, otherwise)

    return _lanewise(_vector, (values, limit, below, otherwise), emit)


@intrinsic
def plus_square(typing: Any, total: Any, ours: Any, theirs: Any) -> Any:
    """`total + (ours - theirs) ** 2`"""

    def emit(code: Any, total: Any, ours: Any, theirs: Any) -> Any:
        gap = code.fsub(ours, theirs)
        return code.fadd(total, code.fmul(gap, gap, flags=_FUSED), flags=_FUSED)

    return _lanewise(_vector, (total, ours, theirs), emit)


@intrinsic
def plus_product(typing: Any, total: Any, ours: Any, theirs: Any) -> Any:
    """`total + ours * theirs`"""

    def emit(code: Any, total: Any, ours: Any, theirs: Any) -> Any:
        return code.fadd(total, code.fmul(ours, theirs, flags=_FUSED), flags=_FUSED)

    return _lanewise(_vector, (total, ours, theirs), emit)


@intrinsic
def least(typing: Any, values: Any) -> Any:
    """The least of the lanes, in every lane. NaN counts as minus infinity."""

    def emit(code: Any, values: Any) -> Any:
        lowest, picks = _VECTOR([float("-inf")] * LANES), ir.VectorType(ir.IntType(32), LANES)
        values = code.select(code.fcmp_ordered(">", values, lowest), values, lowest)
        for bit in range(LANES.bit_length() - 1):
            others = code.shuffle_vector(values, values, picks([lane ^ 1 << bit for lane in range(LANES)]))
            values = code.select(code.fcmp_ordered("<", values, others), values, others)
        return values

    return _lanewise(_vector, (values,), emit)


@intrinsic
def plus_mismatch(typing: Any, total: Any, ours: Any, theirs: Any, penalty: Any) -> Any:
    """`total + penalty * (ours != theirs)`"""

    def emit(code: Any, total: Any, ours: Any, theirs: Any, penalty: Any) -> Any:
        return code.fadd(total, code.select(code.fcmp_unordered("!=", ours, theirs), penalty, _VECTOR(None)))

    return _lanewise(_vector, (total, ours, theirs, penalty), emit)


@intrinsic
def clipped(typing: Any, values: Any, low: Any, high: Any) -> Any:
    def emit(code: Any, values: Any, low: Any, high: Any) -> Any:
        raised = code.select(code.fcmp_ordered(">", values, low), values, low)
        return code.select(code.fcmp_ordered("<", raised, high), raised, high)

    return _lanewise(_vector, (values, low, high), emit)


def _compared(operator: str, kinds: tuple[Any, Any]) -> tuple[Any, Any]:
    """A bit for each lane in which the comparison holds, or meets NaN."""

    def emit(code: Any, left: Any, right: Any) -> Any:
        bits = code.bitcast(code.fcmp_unordered(operator, left, right), ir.IntType(LANES))
        return code.zext(bits, ir.IntType(64))

    return _lanewise(types.int64, kinds, emit)


@intrinsic
def not_above(typing: Any, values: Any, limits: Any) -> Any:
    return _compared("<=", (values, limits))


@intrinsic
def equal_to(typing: Any, values: Any, value: Any) -> Any:
    return _compared("==", (values, value))


def _as_integers(code: Any, lanes: Any, bits: int = 32) -> Any:
    return code.bitcast(lanes, ir.VectorType(ir.IntType(bits), LANES * 32 // bits))


@intrinsic
def plus_products(typing: Any, total: Any, ours: Any, theirs: Any) -> Any:
    """Each lane's bits are an int32 in `total`, and two int16 in the others. Adds the two products."""

    def emit(code: Any, total: Any, ours: Any, theirs: Any) -> Any:
        wide, picks = ir.VectorType(ir.IntType(32), 2 * LANES), ir.VectorType(ir.IntType(32), LANES)
        products = code.mul(*(code.sext(_as_integers(code, pairs, 16), wide) for pairs in (ours, theirs)))
        halves = (code.shuffle_vector(products, products, picks([*range(i, 2 * LANES, 2)])) for i in (0, 1))
        return code.bitcast(code.add(code.add(*halves), _as_integers(code, total)), _VECTOR)

    return _lanewise(_vector, (total, ours, theirs), emit)


@intrinsic
def repeated(typing: Any, value: Any) -> Any:
    return _lanewise(_vector, (value,), lambda code, lanes: lanes)


@intrinsic
def any_at_least(typing: Any, values: Any, limits: Any) -> Any:
    """Each lane's bits are an int32."""

    def emit(code: Any, values: Any, limits: Any) -> Any:
        holds = code.icmp_signed(">=", _as_integers(code, values), _as_integers(code, limits))
        return code.icmp_unsigned("!=", code.bitcast(holds, ir.IntType(LANES)), ir.IntType(LANES)(0))

    return _lanewise(types.boolean, (values, limits), emit)


@intrinsic
def count_bits(typing: Any, bits: Any) -> Any:
    return bits(bits), lambda context, code, signature, values: code.ctpop(values[0])


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set. There must be one."""

    def generate(context: Any, code: Any, signature: Any, values: Any) -> Any:
        return code.cttz(values[0], ir.IntType(1)(1))

    return types.int64(types.int64), generate
