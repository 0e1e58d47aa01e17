"""Operations on a row of floats, four at a time. LLVM fits its vectors to any processor."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import TypingError, types
from numba.core import cgutils
from numba.extending import intrinsic

from bellmark.learning.engine.native import NARROW

Vectors = list[tuple[Any, Any]]  # each with the index of its first entry

_INT, _WORD, _FLOAT = ir.IntType(32), ir.IntType(64), ir.DoubleType()
_ROUNDER = 1.5 * 2**52 + 1023  # added to a float, leaves its whole part as an exponent's bits
_SERIES = [1 / math.factorial(power) for power in range(11)]


@intrinsic
def largest(typing: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def larger(left: Any, right: Any) -> Any:
            return builder.select(builder.fcmp_ordered(">", left, right), left, right)

        def reduce(vectors: Vectors) -> Any:
            best = functools.reduce(larger, [vector for _, vector in vectors])
            while (half := best.type.count // 2) > 0:
                best = larger(
                    _lanes(builder, best, range(half)), _lanes(builder, best, range(half, 2 * half))
                )
            return builder.extract_element(best, _INT(0))

        array = _row(context, builder, row, arguments[0])
        return _on_vectors(builder, array, _FLOAT(-math.inf), reduce, larger)

    return types.float64(row), generate


@intrinsic
def bits_at_least(typing: Any, row: Any, floor: Any) -> Any:
    """Bit i is set where `row[i] >= floor`, for a row of up to 64 floats."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def compare(vectors: Vectors) -> Any:
            bits = _WORD(0)
            for first, vector in vectors:
                enough = builder.fcmp_ordered(">=", vector, _filled(builder, vector, arguments[1]))
                found = builder.zext(builder.bitcast(enough, ir.IntType(vector.type.count)), _WORD)
                bits = builder.or_(bits, builder.shl(found, first))
            return bits

        array = _row(context, builder, row, arguments[0])
        return _on_vectors(builder, array, _WORD(0), compare, builder.or_)

    return types.uint64(row, types.float64), generate


@intrinsic
def exponentials(typing: Any, row: Any, top: Any, scale: Any, out: Any) -> Any:
    """`out[:] = exp((row - top) * scale)`, where no entry exceeds `top`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target = _row(context, builder, out, arguments[3])

        def store(vectors: Vectors) -> Any:
            for first, vector in vectors:
                tops, scales = (_filled(builder, vector, each) for each in arguments[1:3])
                powers = _exp(builder, builder.fmul(builder.fsub(vector, tops), scales))
                builder.store(powers, _address(builder, target, first, vector.type), align=8)
            return _WORD(0)

        _on_vectors(
            builder, _row(context, builder, row, arguments[0]), _WORD(0), store, builder.or_
        )

    return types.void(row, types.float64, types.float64, out), generate


def _exp(builder: Any, power: Any) -> Any:
    """For powers up to 0, to 12 digits: 2^whole times a series in the rest. Below -700 it is 0."""
    floats, words = power.type, ir.VectorType(_WORD, power.type.count)

    def constant(number: float, kind: Any = floats) -> Any:
        return kind([number] * kind.count)

    def add_product(start: Any, left: Any, right: Any) -> Any:
        product = builder.fmul(left, right, flags=["contract"])
        return builder.fadd(start, product, flags=["contract"])

    shifted = add_product(constant(_ROUNDER), power, constant(1 / math.log(2)))
    rest = add_product(power, builder.fsub(shifted, constant(_ROUNDER)), constant(-math.log(2)))
    terms = [constant(term) for term in _SERIES]
    while len(terms) > 1:  # in pairs, so that the products do not wait for one another
        pairs = zip(terms[::2], terms[1::2], strict=False)
        merged = [add_product(low, high, rest) for low, high in pairs]
        terms, rest = merged + terms[2 * len(merged) :], builder.fmul(rest, rest)
    exponent = builder.shl(builder.bitcast(shifted, words), constant(52, words))
    result = builder.fmul(terms[0], builder.bitcast(exponent, floats))
    return builder.select(builder.fcmp_ordered(">", power, constant(-700.0)), result, constant(0.0))


def _row(context: Any, builder: Any, row: Any, value: Any) -> Any:
    if (row.dtype, row.ndim, row.layout) != (types.float64, 1, "C"):
        raise TypingError("A row of actions must be a contiguous array of floats.")
    return context.make_array(row)(context, builder, value)


def _on_vectors(
    builder: Any,
    array: Any,
    empty: Any,
    use: Callable[[Vectors], Any],
    combine: Callable[[Any, Any], Any],
) -> Any:
    """`use` on one or two vectors that cover the row, or on each stretch of a row that is wider.

    Vectors and stretches may overlap. There is a case for each width up to `NARROW`. Once inlined
    such a width is a constant, and one case is left.
    """

    def load(count: int, *firsts: Any) -> Vectors:
        kind = ir.VectorType(_FLOAT, count)
        return [(at, builder.load(_address(builder, array, at, kind), align=8)) for at in firsts]

    result, size = cgutils.alloca_once_value(builder, empty), builder.extract_value(array.shape, 0)
    wide, done = builder.append_basic_block(), builder.append_basic_block()
    switch = builder.switch(size, wide)
    switch.add_case(0, done)
    for width in range(1, NARROW + 1):
        switch.add_case(width, case := builder.append_basic_block())
        builder.position_at_end(case)
        count = min(4, 1 << width.bit_length() - 1)
        builder.store(use(load(count, *map(_WORD, sorted({0, width - count})))), result)
        builder.branch(done)
    builder.position_at_end(wide)
    last = builder.sub(size, _WORD(NARROW))
    with cgutils.for_range_slice(builder, _WORD(0), size, _WORD(NARROW)) as (first, _):
        first = builder.select(builder.icmp_signed("<", first, last), first, last)
        found = use(load(4, first, builder.add(first, _WORD(4))))
        builder.store(combine(builder.load(result), found), result)
    builder.branch(done)
    builder.position_at_end(done)
    return builder.load(result)


def _address(builder: Any, array: Any, first: Any, vector: ir.VectorType) -> Any:
    return builder.bitcast(builder.gep(array.data, [first]), vector.as_pointer())


def _filled(builder: Any, like: Any, number: Any) -> Any:
    return _lanes(builder, builder.insert_element(like, number, _INT(0)), [0] * like.type.count)


def _lanes(builder: Any, vector: Any, lanes: Sequence[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT, len(lanes))(list(lanes)))
