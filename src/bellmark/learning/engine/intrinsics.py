"""The few machine operations that the loop needs and Numba has no name for."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import TypingError, types
from numba.core import cgutils
from numba.extending import intrinsic

from bellmark.learning.engine.native import NARROW

_INT, _WORD = ir.IntType(32), ir.IntType(64)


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
def narrow_largest(typing: Any, row: Any) -> Any:
    """The largest entry of a row of up to `NARROW` floats."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def larger(left: Any, right: Any) -> Any:
            return builder.select(builder.fcmp_ordered(">", left, right), left, right)

        def reduce(vectors: dict[int, Any]) -> Any:
            best = functools.reduce(larger, vectors.values())
            while (half := best.type.count // 2) > 0:
                best = larger(
                    _lanes(builder, best, range(half)), _lanes(builder, best, range(half, 2 * half))
                )
            return builder.extract_element(best, _INT(0))

        return _on_vectors(context, builder, row, arguments[0], ir.DoubleType(), reduce)

    return types.float64(row), generate


@intrinsic
def bits_at_least(typing: Any, row: Any, floor: Any) -> Any:
    """Bit i is set where `row[i] >= floor`, for a row of up to `NARROW` floats."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def compare(vectors: dict[int, Any]) -> Any:
            bits = _WORD(0)
            for first, vector in vectors.items():
                count = vector.type.count
                floors = builder.insert_element(vector, arguments[1], _INT(0))
                enough = builder.fcmp_ordered(">=", vector, _lanes(builder, floors, [0] * count))
                found = builder.zext(builder.bitcast(enough, ir.IntType(count)), _WORD)
                bits = builder.or_(bits, builder.shl(found, _WORD(first)))
            return bits

        return _on_vectors(context, builder, row, arguments[0], _WORD, compare)

    return types.uint64(row, types.float64), generate


def _on_vectors(
    context: Any, builder: Any, row: Any, value: Any, returns: ir.Type, use: Callable[..., Any]
) -> Any:
    """`use({first index: vector})` on one or two vectors that cover the row, and may overlap.

    There is a case for each width. Once inlined the width is a constant, and one case is left.
    """
    if (row.dtype, row.ndim, row.layout) != (types.float64, 1, "C"):
        raise TypingError("A row of actions must be a contiguous array of floats.")
    array = context.make_array(row)(context, builder, value)
    result, done = cgutils.alloca_once_value(builder, returns(0)), builder.append_basic_block()
    data, switch = array.data, builder.switch(builder.extract_value(array.shape, 0), done)
    for width in range(1, NARROW + 1):
        switch.add_case(width, case := builder.append_basic_block())
        builder.position_at_end(case)
        count = min(4, 1 << width.bit_length() - 1)
        kind = ir.VectorType(ir.DoubleType(), count).as_pointer()
        starts = {first: builder.gep(data, [_WORD(first)]) for first in (0, width - count)}
        vectors = {
            at: builder.load(builder.bitcast(start, kind), align=8) for at, start in starts.items()
        }
        builder.store(use(vectors), result)
        builder.branch(done)
    builder.position_at_end(done)
    return builder.load(result)


def _lanes(builder: Any, vector: Any, lanes: Sequence[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT, len(lanes))(list(lanes)))


@intrinsic
def call_back(typing: Any, address: Any, argument: Any) -> Any:
    """Call `int64 f(int64)` at an address known only at run time, which keeps code cacheable."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        function = builder.inttoptr(arguments[0], ir.FunctionType(_WORD, [_WORD]).as_pointer())
        return builder.call(function, arguments[1:])

    return types.int64(types.int64, types.int64), generate
