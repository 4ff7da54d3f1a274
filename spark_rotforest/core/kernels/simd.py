"""A tile: 32 float32 lanes that kernels treat as one value. LLVM lowers it to AVX-512, AVX2 or NEON.

The split search reads a tile as four octets: eight axes side by side, under four candidate thresholds.
Every operation rounds the same way on every processor, so a forest does not depend on where it grew.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

OCTET = 8
OCTETS = 4
LANES = OCTET * OCTETS
COUNT_BITS = 11

Tile: TypeAlias = Any
Lowering: TypeAlias = tuple[Any, Callable[..., Any]]

_INT = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(_INT, LANES)
_OCTET = ir.VectorType(ir.FloatType(), OCTET)
_MANTISSA_BITS = 23

# log2(1 + t) on [0, 1] as t * polynomial, highest power first: within 2e-4, and exact at both ends.
_LOG2_COEFFICIENTS = (-0.08213059, 0.3211887, -0.67778382, 1.43872571)

# The 19 exchanges that sort any eight numbers.
_SORTING_NETWORK = [
    divmod(pair, 10) for pair in (2, 13, 46, 57, 4, 15, 26, 37, 1, 23, 45, 67, 24, 35, 14, 36, 12, 34, 56)
]


class _TileType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Tile")


_tile = _TileType()


@register_model(_TileType)
class _TileModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _pointer(context: Any, builder: Any, array_type: Any, array: Any, offset: Any, vector: Any) -> Any:
    first = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(first, [offset]), vector.as_pointer())


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INT, len(lanes))(lanes))


def _repeat(builder: Any, scalar: Any, count: int = LANES) -> Any:
    vector = builder.insert_element(_OCTET(ir.Undefined), scalar, _INT(0))
    return _shuffle(builder, vector, vector, [0] * count)


def _join(builder: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    half = list(range(2 * OCTET))
    return _shuffle(builder, _shuffle(builder, a, b, half), _shuffle(builder, c, d, half), list(range(LANES)))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return _call(builder, f"llvm.fma.v{LANES}f32" if a.type == _FLOATS else "llvm.fma.f32", a.type, a, b, c)


@intrinsic
def splat(_: Any, scalar: Any) -> Lowering:
    """One number in every lane."""
    return _tile(types.float32), lambda context, builder, signature, args: _repeat(builder, args[0])


@intrinsic
def splat_octets(_: Any, first: Any, second: Any, third: Any, fourth: Any) -> Lowering:
    """One number in each octet."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _join(builder, *(_repeat(builder, scalar, OCTET) for scalar in args))

    return _tile(*[types.float32] * OCTETS), lower


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Lowering:
    """array[offset : offset + LANES]."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_pointer(context, builder, array, args[0], args[1], _FLOATS), align=4, typ=_FLOATS)

    return _tile(array, types.intp), lower


@intrinsic
def load_octets(_: Any, array: Any, first: Any, second: Any, third: Any, fourth: Any) -> Lowering:
    """The eight numbers at each of four offsets."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointers = [_pointer(context, builder, array, args[0], offset, _OCTET) for offset in args[1:]]
        return _join(builder, *(builder.load(pointer, align=4, typ=_OCTET) for pointer in pointers))

    return _tile(array, *[types.intp] * OCTETS), lower


@intrinsic
def store(_: Any, array: Any, offset: Any, tile: Any) -> Lowering:
    """array[offset : offset + LANES] = tile."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _pointer(context, builder, array, args[0], args[1], _FLOATS), align=4)
        return context.get_dummy_value()

    return types.void(array, types.intp, _tile), lower


@intrinsic
def store_octets(_: Any, array: Any, offset: Any, step: Any, tile: Any) -> Lowering:
    """Write octet i at offset + i * step."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        at = args[1]
        for first in range(0, LANES, OCTET):
            octet = _shuffle(builder, args[3], args[3], list(range(first, first + OCTET)))
            builder.store(octet, _pointer(context, builder, array, args[0], at, _OCTET), align=4)
            at = builder.add(at, args[2])
        return context.get_dummy_value()

    return types.void(array, types.intp, types.intp, _tile), lower


@intrinsic
def count_above(_: Any, counter: Any, a: Any, b: Any) -> Lowering:
    """Add one where a > b. A counter starts as splat(0) and holds int32 bits until `counted` reads it."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        minus_ones = builder.sext(builder.fcmp_ordered(">", args[1], args[2]), _INTS)
        return builder.bitcast(builder.sub(builder.bitcast(args[0], _INTS), minus_ones), _FLOATS)

    return _tile(_tile, _tile, _tile), lower


@intrinsic
def counted(_: Any, counter: Any) -> Lowering:
    """A counter's lanes as numbers."""
    return _tile(_tile), lambda context, builder, _, args: builder.sitofp(builder.bitcast(args[0], _INTS), _FLOATS)


@intrinsic
def add_packed_above(_: Any, packed: Any, a: Any, b: Any, term: Any) -> Lowering:
    """Add a term's bits, as int32, where a > b."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        chosen = builder.and_(
            builder.sext(builder.fcmp_ordered(">", args[1], args[2]), _INTS), builder.bitcast(args[3], _INTS)
        )
        return builder.bitcast(builder.add(builder.bitcast(args[0], _INTS), chosen), _FLOATS)

    return _tile(_tile, _tile, _tile, _tile), lower


@intrinsic
def unpacked(_: Any, packed: Any) -> Lowering:
    """The numbers in each lane's high bits, and in its low COUNT_BITS."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(args[0], _INTS)
        parts = builder.ashr(bits, _INTS([COUNT_BITS] * LANES)), builder.and_(bits, _INTS([2**COUNT_BITS - 1] * LANES))
        return context.make_tuple(builder, signature.return_type, [builder.sitofp(part, _FLOATS) for part in parts])

    return types.UniTuple(_tile, 2)(_tile), lower


@intrinsic
def where_above(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Lowering:
    """Lane by lane: `then` if a > b, else `otherwise`."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", args[0], args[1]), args[2], args[3])

    return _tile(_tile, _tile, _tile, _tile), lower


@intrinsic
def largest(_: Any, tile: Any) -> Lowering:
    """The greatest lane."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        rest, width = args[0], LANES
        while width > 1:
            width //= 2
            low, high = (_shuffle(builder, rest, rest, list(range(at, at + width))) for at in (0, width))
            rest = builder.select(builder.fcmp_ordered(">", low, high), low, high)
        return builder.extract_element(rest, _INT(0))

    return types.float32(_tile), lower


@intrinsic
def find_lane(_: Any, tile: Any, scalar: Any) -> Lowering:
    """The first lane that equals a number, or LANES."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        matches = builder.bitcast(builder.fcmp_ordered("==", args[0], _repeat(builder, args[1])), _INT)
        return builder.zext(builder.cttz(matches, cgutils.false_bit), cgutils.intp_t)

    return types.intp(_tile, types.float32), lower


@intrinsic
def every_other(_: Any, first: Any, second: Any, is_upper: Any) -> Lowering:
    """Sort eight octets lane by lane, and keep the lower or upper of each successive pair."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        starts = range(0, 2 * LANES, OCTET)
        octets = [_shuffle(builder, args[0], args[1], list(range(at, at + OCTET))) for at in starts]
        for low, high in _SORTING_NETWORK:
            a, b = octets[low], octets[high]
            octets[low] = builder.select(builder.fcmp_ordered("<", a, b), a, b)
            octets[high] = builder.select(builder.fcmp_ordered(">", a, b), a, b)
        return builder.select(args[2], _join(builder, *octets[1::2]), _join(builder, *octets[::2]))

    return _tile(_tile, _tile, types.boolean), lower


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Lowering:
    """a * b + c with one rounding, for tiles or for float32."""
    return a(a, a, a), lambda context, builder, signature, args: _fma(builder, *args)


@intrinsic
def log2(_: Any, tile: Any) -> Lowering:
    """An approximate logarithm of non-negative lanes. It is finite at zero, so 0 * log2(0) is 0."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.sub(builder.bitcast(args[0], _INTS), _INTS([127 << _MANTISSA_BITS] * LANES))
        exponent = builder.sitofp(builder.ashr(bits, _INTS([_MANTISSA_BITS] * LANES)), _FLOATS)
        mantissa = builder.sitofp(builder.and_(bits, _INTS([(1 << _MANTISSA_BITS) - 1] * LANES)), _FLOATS)
        # The mantissa stays a whole number; the coefficients absorb its scale.
        powers = range(len(_LOG2_COEFFICIENTS), 0, -1)
        scaled = [c * 2.0 ** (-_MANTISSA_BITS * power) for c, power in zip(_LOG2_COEFFICIENTS, powers, strict=True)]
        result, *addends = (_FLOATS([coefficient] * LANES) for coefficient in scaled)
        for addend in (*addends, exponent):
            result = _fma(builder, result, mantissa, addend)
        return result

    return _tile(_tile), lower


def _define_operator(function: Callable[..., Any], instruction: str) -> None:
    type_callable(function)(lambda context: lambda a, b: _tile if a == b == _tile else None)
    lower_builtin(function, _TileType, _TileType)(
        lambda context, builder, signature, args: getattr(builder, instruction)(*args)
    )


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
