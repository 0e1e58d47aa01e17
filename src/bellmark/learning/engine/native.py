"""Teaches Numba what a part is: a pointer to its record, whose methods are inlined.

Arrays are read from the record as views that own nothing, so the loop counts no references.
"""

import functools
import hashlib
import inspect
import re
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.errors import NumbaError, UnsupportedBytecodeError
from numba.core.ir import SetAttr
from numba.core.typing import templates

from bellmark.core.compiled import OPTIONS, Compiled, cached, source_digest
from bellmark.core.errors import BellmarkError
from bellmark.learning.engine.part import Part, Row, Switch, Table, attributes, dtype_of

NARROW = 8  # rows of up to this many entries have their width compiled in, and fit in vectors
_COMPILING = threading.Lock()
_numba_type = functools.cache(numba.from_dtype)


class Field(NamedTuple):
    name: str
    offset: int
    type: Any
    constant: int | None = None  # compiled in: a switch, or the width of an array's rows


class PartType(types.Type):
    def __init__(self, owner: type, fields: tuple[Field, ...]) -> None:
        self.owner = owner
        self.fields = {field.name: field for field in fields}
        nested = [field.type.owners for field in fields if isinstance(field.type, PartType)]
        self.owners: frozenset[type] = frozenset(owner.__mro__[:-1]).union(*nested)
        self.is_built_in = all(map(is_built_in, self.owners))
        # A notebook may define a class again under the same name.
        identity = owner.__module__ if is_built_in(owner) else id(owner)
        digest = hashlib.sha256(f"{identity}{fields}".encode()).hexdigest()
        super().__init__(f"{owner.__name__}_{digest[:16]}")


def is_built_in(definition: Any) -> bool:
    return str(definition.__module__).startswith("bellmark.")


def type_of(part: Part) -> PartType:
    offsets: Any = dtype_of(part).fields
    fields = [_field(name, offsets[name][1], value) for name, value in attributes(part)]
    return PartType(type(part), tuple(fields))


def _field(name: str, offset: int, value: Any) -> Field:
    if isinstance(value, Part):
        return Field(name, offset, type_of(value))
    if isinstance(value, Switch):
        return Field(name, offset, types.boolean, value.on)
    if isinstance(value, Table | np.ndarray):
        own = isinstance(value, Table)
        item = _numba_type(np.dtype(value.dtype))
        narrow = (len(value.shape) > 1 or isinstance(value, Row)) and value.shape[-1] <= NARROW
        array = types.Array(item, len(value.shape), "C", readonly=not own)
        return Field(name, offset, array, value.shape[-1] if narrow else None)
    return Field(name, offset, _numba_type(dtype_of(value)))


def specialise(function: Compiled, part: PartType, *others: Any) -> Compiled:
    """`function` compiled for one kind of part, which Python passes as the address of a record."""
    with _COMPILING:
        return _specialised(function, part, others)


@functools.cache
def _specialised(function: Compiled, part: PartType, others: tuple[Any, ...]) -> Compiled:
    if part.is_built_in:
        modules = sorted({function.__module__, *(owner.__module__ for owner in part.owners)})
        sources = part.name + "".join(map(source_digest, modules))
        dispatcher: Any = cached(function, hashlib.sha256(sources.encode()).hexdigest())
        return dispatcher.compile((part, *others))
    try:  # a user's class may depend on anything, so its code is never kept on disk
        return numba.njit(**OPTIONS)(function).compile((part, *others))
    except (NumbaError, UnsupportedBytecodeError, TypeError) as error:
        raise BellmarkError(_explain(error, part)) from error


def _explain(error: Exception, part: PartType) -> str:
    """Numba's account of a user's rule, cut down to its cause and the user's own line."""
    text = re.sub(r"\x1b\[\d*m|_[0-9a-f]{16}", "", str(error))
    lines = (line.strip() for line in text.splitlines())
    cause = next(
        (line for line in lines if line and not line.startswith(("Failed in", "- Resolution"))), ""
    )
    place = "".join(f" ({found})" for found in re.findall(r'File (".*", line \d+)', text)[:1])
    names = sorted(owner.__name__ for owner in part.owners if not is_built_in(owner))
    return (
        f"{' or '.join(names)} cannot be compiled{place}: {cause}\n"
        "Compiled methods may use numbers, NumPy, `math`, and the attributes that `prepare` sets."
    )


@extending.register_model(PartType)
class _PartModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, part: PartType) -> None:
        super().__init__(manager, part, cgutils.voidptr_t)


@extending.unbox(PartType)
def _unbox(part: PartType, address: Any, unboxer: Any) -> Any:
    return extending.NativeValue(unboxer.pyapi.long_as_voidptr(address))


@extending.intrinsic
def part_at(typing: Any, like: Any, address: Any) -> Any:
    """The part, of the same kind as `like`, whose record is at `address`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[1], cgutils.voidptr_t)

    return like(like, types.intp), generate


@extending.infer_getattr
class _Attributes(templates.AttributeTemplate):
    key = PartType

    def generic_resolve(self, part: PartType, name: str) -> Any:
        if name in part.fields:
            return part.fields[name].type
        function = getattr(part.owner, name, None)
        return (
            types.BoundFunction(_method(function), part) if inspect.isfunction(function) else None
        )


@functools.cache
def _method(function: Callable[..., Any]) -> type:
    """How to type and lower a call of one method."""

    class Method(templates.AbstractTemplate):
        key = (PartType, function)

        def generic(self, arguments: Any, keywords: Any) -> Any:
            callee = _callee(function, (self.this, *arguments, *keywords.values()))
            signature = callee.get_call_type(self.context, (self.this, *arguments), keywords)
            if not is_built_in(function):
                _refuse_lost_fractions(callee.dispatcher.overloads[signature.args].type_annotation)
            return signature.as_method()

    @extending.lower_builtin(Method.key, PartType, types.VarArg(types.Any))
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        call = context.get_function(_callee(function, signature.args), signature)
        context.add_linking_libs(getattr(call, "libs", ()))
        return call(builder, arguments)

    return Method


def _callee(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """Indices are checked wherever a user's rule takes part, since they may come from it."""
    trusted = all(each.is_built_in for each in arguments if isinstance(each, PartType))
    return types.Dispatcher(_inlined(function, trusted))


@functools.cache
def _inlined(function: Callable[..., Any], trusted: bool) -> Any:
    wrappers = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(forceinline=True, boundscheck=not trusted, **wrappers, **OPTIONS)(function)


def _refuse_lost_fractions(typed: Any) -> None:
    """Numba would silently round `self.total += 0.5`, had `total` started as a whole number."""
    for statement, signature in typed.calltypes.items():
        to_whole = isinstance(statement, SetAttr) and isinstance(signature.args[1], types.Integer)
        if to_whole and isinstance(typed.typemap[statement.value.name], types.Float):
            fault = f"self.{statement.attr} holds whole numbers; start it as 0.0, not as 0."
            raise numba.TypingError(fault, statement.loc)


@extending.lower_getattr_generic(PartType)
def _get(context: Any, builder: Any, part: PartType, pointer: Any, name: str) -> Any:
    field = part.fields[name]
    if isinstance(field.type, PartType | types.Record):
        return _address(builder, pointer, field.offset, context.get_value_type(field.type))
    if isinstance(field.type, types.Array):
        return _view(context, builder, pointer, field)
    if field.constant is not None:
        return context.get_constant(field.type, field.constant)
    stored = context.get_data_type(field.type).as_pointer()
    return context.unpack_value(
        builder, field.type, _address(builder, pointer, field.offset, stored)
    )


@extending.lower_setattr_generic(PartType)
def _set(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    (part, _), (pointer, value) = signature.args, arguments
    field = part.fields[name]
    if field.constant is not None or not isinstance(field.type, types.Number | types.Boolean):
        raise numba.TypingError(f"self.{name} cannot be replaced; assign to its items instead.")
    stored = context.get_data_type(field.type).as_pointer()
    context.pack_value(builder, field.type, value, _address(builder, pointer, field.offset, stored))


def _address(builder: Any, pointer: Any, offset: int, kind: ir.Type) -> Any:
    return builder.bitcast(builder.gep(pointer, [cgutils.intp_t(offset)], inbounds=True), kind)


def _view(context: Any, builder: Any, pointer: Any, field: Field) -> Any:
    word, array = cgutils.intp_t, context.make_array(field.type)(context, builder)
    data = builder.load(_address(builder, pointer, field.offset, array.data.type.as_pointer()))
    words = _address(builder, pointer, field.offset, word.as_pointer())
    shape = [builder.load(builder.gep(words, [word(1 + axis)])) for axis in range(field.type.ndim)]
    if field.constant:
        shape[-1] = word(field.constant)
    strides = [word(context.get_abi_sizeof(context.get_data_type(field.type.dtype)))]
    for size in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], size))
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None
    )
    return array._getvalue()
