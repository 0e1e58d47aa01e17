"""The few machine operations that the loop needs and Numba has no name for."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from bellmark.learning.engine.native import NARROW

_BIT, _INT, _WORD = ir.IntType(1), ir.IntType(32), ir.IntType(64)


def _call(builder: Any, name: str, returns: ir.Type, *arguments: Any) -> Any:
    kind = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


@intrinsic
def wide_product(typing: Any, left: Any, right: Any) -> Any:
    """The high and low halves of the 128-bit product of two unsigned words."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(argument, wide) for argument in arguments))
        halves = [builder.trunc(half, _WORD) for half in (builder.lshr(product, wide(64)), product)]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(types.uint64, 2)(types.uint64, types.uint64), generate


@intrinsic
def select(typing: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """A choice made without a branch, for conditions that the processor cannot predict."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chosen = builder.select(*arguments)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return if_true(types.boolean, if_true, if_true), generate


@intrinsic
def count_bits(typing: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.uint64(types.uint64), generate


@intrinsic
def bits_at_least(typing: Any, row: Any, floor: Any) -> Any:
    """Bit i is set where `row[i] >= floor`, for a contiguous row of up to `NARROW` floats."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def repeated(value: Any) -> Any:
            vector = ir.VectorType(value.type, NARROW)(None)
            for lane in range(NARROW):
                vector = builder.insert_element(vector, value, _INT(lane))
            return vector

        array = context.make_array(row)(context, builder, arguments[0])
        floats = ir.VectorType(ir.DoubleType(), NARROW)
        lanes = ir.VectorType(_WORD, NARROW)(list(range(NARROW)))
        inside = builder.icmp_signed("<", lanes, repeated(builder.extract_value(array.shape, 0)))
        start = builder.bitcast(array.data, floats.as_pointer())
        load = f"llvm.masked.load.v{NARROW}f64.p0"
        values = _call(builder, load, floats, start, _INT(8), inside, floats(None))
        enough = builder.and_(builder.fcmp_ordered(">=", values, repeated(arguments[1])), inside)
        return builder.zext(builder.bitcast(enough, ir.IntType(NARROW)), _WORD)

    if row.dtype != types.float64 or row.layout != "C":
        return None
    return types.uint64(row, types.float64), generate


@intrinsic
def prefetch(typing: Any, array: Any) -> Any:
    """Start fetching the first cache line of an array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        start = builder.bitcast(data, cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), start, _INT(0), _INT(3), _INT(1))

    return types.void(array), generate


@intrinsic
def call_back(typing: Any, address: Any, argument: Any) -> Any:
    """Call `int64 f(int64)` at an address known only at run time, which keeps code cacheable."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        function = builder.inttoptr(arguments[0], ir.FunctionType(_WORD, [_WORD]).as_pointer())
        return builder.call(function, arguments[1:])

    return types.int64(types.int64, types.int64), generate
