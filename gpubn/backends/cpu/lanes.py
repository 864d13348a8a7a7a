"""Eight 64-bit integers, or eight doubles, as one numba value.

LLVM maps it to the vector registers that the processor has (AVX-512, AVX2, NEON), whereas its automatic
vectoriser gives up on most of our loops. Positions count elements from the start of a contiguous array.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 8
ALL_LANES = 2**WIDTH - 1

Lanes = Any  # what type checkers see; only compiled code ever holds one
Reals = Any

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_VECTOR, _DOUBLES = ir.VectorType(_I64, WIDTH), ir.VectorType(ir.DoubleType(), WIDTH)


class _LanesType(types.Type):
    pass


_LANES, _REALS = _LanesType("Lanes"), _LanesType("Reals")
register_model(_LanesType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR if kind == _LANES else _DOUBLES)
)


def _like(position: int) -> Callable[..., Any]:
    """For a result that has the kind of number of one argument."""

    def signature(*kinds: Any) -> Any:
        kind = getattr(kinds[position], "dtype", kinds[position])
        return (_REALS if kind in (types.float64, _REALS) else _LANES)(*kinds)

    return signature


def _splat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.Constant(ir.VectorType(value.type, WIDTH), ir.Undefined), value, _I32(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(_I32, WIDTH), None))


def _address(context: Any, builder: Any, kind: Any, array: Any, position: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [position])


def _load(builder: Any, address: Any) -> Any:
    return builder.load(builder.bitcast(address, ir.VectorType(address.type.pointee, WIDTH).as_pointer()), align=8)


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _define_operator(functions: tuple[Callable[..., Any], ...], instruction: str) -> None:
    """The same instruction with an f in front serves doubles."""

    def typing(_: Any) -> Any:
        return lambda a, b: a if a == b and isinstance(a, _LanesType) else None

    def emit(_: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, "f" * (signature.return_type == _REALS) + instruction)(*arguments)

    for function in functions:
        type_callable(function)(typing)
        lower_builtin(function, _LanesType, _LanesType)(emit)


_define_operator((operator.add, operator.iadd), "add")
_define_operator((operator.sub, operator.isub), "sub")
_define_operator((operator.mul, operator.imul), "mul")
_define_operator((operator.truediv,), "div")
_define_operator((operator.and_, operator.iand), "and_")
_define_operator((operator.or_, operator.ior), "or_")
_define_operator((operator.rshift,), "lshr")


def _operation(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make a numba function of one to three arguments from `emit(context, builder, argument types, *arguments)`."""

    def define(emit: Callable[..., Any]) -> Any:
        def typed(*kinds: Any) -> Any:
            kinds = tuple(types.int64 if isinstance(kind, types.Integer) else kind for kind in kinds)
            return result(*kinds), lambda context, builder, _, arguments: emit(context, builder, kinds, *arguments)

        # numba reads the number of arguments off the signature
        forms = (lambda _, a: typed(a), lambda _, a, b: typed(a, b), lambda _, a, b, c: typed(a, b, c))
        return intrinsic(forms[emit.__code__.co_argcount - 4])

    return define


@_operation(_like(0))
def splat(context: Any, builder: Any, kinds: Any, value: Any) -> Any:
    return _splat(builder, value)


@_operation(_like(0))
def load(context: Any, builder: Any, kinds: Any, array: Any, position: Any) -> Any:
    return _load(builder, _address(context, builder, kinds[0], array, position))


@_operation(types.void)
def store(context: Any, builder: Any, kinds: Any, array: Any, position: Any, value: Any) -> Any:
    """Doubles stored in an array of integers leave their bits."""
    address = _address(context, builder, kinds[0], array, position)
    builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=8)
    return context.get_dummy_value()


@_operation(types.void)
def prefetch(context: Any, builder: Any, kinds: Any, array: Any, position: Any) -> Any:
    """Into the second-level cache. A position past the end does no harm."""
    address = builder.bitcast(_address(context, builder, kinds[0], array, position), cgutils.voidptr_t)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _I32(0), _I32(2), _I32(1))
    return context.get_dummy_value()


@_operation(_LANES)
def popcount(context: Any, builder: Any, kinds: Any, value: Any) -> Any:
    return _call(builder, "llvm.ctpop.v8i64", _VECTOR, value)


@_operation(types.int64)
def total(context: Any, builder: Any, kinds: Any, value: Any) -> Any:
    return _call(builder, "llvm.vector.reduce.add.v8i64", _I64, value)


@_operation(types.int64)
def union(context: Any, builder: Any, kinds: Any, value: Any) -> Any:
    """The bitwise OR of the lanes."""
    return _call(builder, "llvm.vector.reduce.or.v8i64", _I64, value)


@_operation(types.int64)
def less(context: Any, builder: Any, kinds: Any, a: Any, b: Any) -> Any:
    """A bit for each lane in which a < b."""
    flags = builder.fcmp_ordered("<", a, b) if kinds[0] == _REALS else builder.icmp_signed("<", a, b)
    return builder.zext(builder.bitcast(flags, ir.IntType(WIDTH)), _I64)


@_operation(_like(1))
def choose(context: Any, builder: Any, kinds: Any, lanes: Any, a: Any, b: Any) -> Any:
    """a in the lanes whose bit is set, b in the others."""
    flags = builder.bitcast(builder.trunc(lanes, ir.IntType(WIDTH)), ir.VectorType(ir.IntType(1), WIDTH))
    return builder.select(flags, a, b)


@_operation(_LANES)
def minimum(context: Any, builder: Any, kinds: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.icmp_signed("<", a, b), a, b)


def _gather(builder: Any, table: Any, index: Any) -> Any:
    found = ir.Constant(ir.VectorType(table.type.pointee, WIDTH), ir.Undefined)
    for lane in map(_I32, range(WIDTH)):
        entry = builder.load(builder.gep(table, [builder.extract_element(index, lane)]))
        found = builder.insert_element(found, entry, lane)
    return found


@_operation(_like(0))
def gather(context: Any, builder: Any, kinds: Any, array: Any, position: Any, index: Any) -> Any:
    """`array[position + index]`."""
    return _gather(builder, _address(context, builder, kinds[0], array, position), index)


@_operation(_REALS)
def root(context: Any, builder: Any, kinds: Any, value: Any) -> Any:
    return _call(builder, "llvm.sqrt.v8f64", _DOUBLES, value)


def _permute(builder: Any, table: Any, index: Any, first: int, size: int) -> Any:
    """Look up among `size` entries held in registers, 16 to an instruction."""
    if size == 2 * WIDTH:
        low, high = (_load(builder, builder.gep(table, [_I64(at)])) for at in (first, first + WIDTH))
        return _call(builder, "llvm.x86.avx512.vpermi2var.q.512", _VECTOR, low, index, high)
    half = size // 2
    upper = builder.icmp_signed("!=", builder.and_(index, _VECTOR([half] * WIDTH)), _VECTOR(None))
    return builder.select(upper, *(_permute(builder, table, index, at, half) for at in (first + half, first)))


@_operation(_LANES)
def look_up(context: Any, builder: Any, kinds: Any, array: Any, index: Any, largest: Any) -> Any:
    """`array[index]`, where no index exceeds `largest`. The array must have 64 entries or more."""
    table = _address(context, builder, kinds[0], array, _I64(0))
    if "+avx512f" not in context.codegen().magic_tuple()[2].split(","):
        return _gather(builder, table, index)
    found = cgutils.alloca_once(builder, _VECTOR)
    done = builder.append_basic_block()
    for size in (16, 32, 64):
        with builder.if_then(builder.icmp_signed("<", largest, _I64(size))):
            builder.store(_permute(builder, table, index, 0, size), found)
            builder.branch(done)
    builder.store(_gather(builder, table, index), found)
    builder.branch(done)
    builder.position_at_end(done)
    return builder.load(found)


@_operation(types.int64)
def lowest_bit(context: Any, builder: Any, kinds: Any, word: Any) -> Any:
    """The position of the lowest set bit of one word."""
    return builder.cttz(word, ir.IntType(1)(0))


@_operation(types.int64)
def count_bits(context: Any, builder: Any, kinds: Any, word: Any) -> Any:
    return builder.ctpop(word)


@_operation(types.void)
def clear_bits(context: Any, builder: Any, kinds: Any, array: Any, position: Any, bits: Any) -> Any:
    """Atomic, since threads clear bits in each other's rows."""
    address = _address(context, builder, kinds[0], array, position)
    builder.atomic_rmw("and", address, builder.not_(bits), "monotonic")
    return context.get_dummy_value()


@_operation(types.int64)
def bits_of(context: Any, builder: Any, kinds: Any, value: Any) -> Any:
    return builder.bitcast(value, _I64)


@_operation(types.float64)
def float_of(context: Any, builder: Any, kinds: Any, value: Any) -> Any:
    return builder.bitcast(value, ir.DoubleType())


@_operation(types.float64)
def fma(context: Any, builder: Any, kinds: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c of three floats, rounded once."""
    return _call(builder, "llvm.fma.f64", ir.DoubleType(), a, b, c)
