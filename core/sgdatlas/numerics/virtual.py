"""Objects whose methods a kernel calls without knowing their class.

numba compiles a kernel again for each class of its arguments, so three methods of averaging and
three optimizers would make nine ODE solvers. Here each method is compiled once and alone, and the
one solver finds it in a table:

    class Shape(Protocol):                      @by_reference
        @virtual                                class Square(NamedTuple):
        def area(self, unit: float) -> float:       side: float
            ...
                                                    @method
                                                    def area(self, unit: float) -> float:
                                                        return (self.side * unit) ** 2

A kernel that is given `Virtual(Square(2.0), area=[1.0])` can call its `area`.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload_method

from sgdatlas.numerics.jit import Array, Function, compact_kernel, inline, kernel
from sgdatlas.numerics.references import MOST_SLOTS, Reference, by_reference, copy_slots, number_for

_tables: dict[tuple[Any, ...], Array] = {}


@by_reference
class _Handle(NamedTuple):
    slots: Array  # the object's fields
    table: Array  # [method, its key or its address]


class Virtual(_Handle):
    """`examples` names the methods that kernels will call, each with values like its arguments.

    It holds on to the `instance`, into whose arrays its slots point.
    """

    instance: Any
    examples: dict[str, Any]

    def __new__(cls, instance: Any, **examples: Any) -> "Virtual":
        slots = np.empty(MOST_SLOTS, np.int64)
        kind = type(instance), _write(instance, slots), *examples
        if kind not in _tables:  # to work out types takes as long as a small solve
            _tables[kind] = np.array([_entry(instance, *each) for each in examples.items()])
        self = super().__new__(cls, slots, _tables[kind])
        self.instance, self.examples = instance, examples
        return self


def method(function: Function) -> Function:
    """Compile a method that only kernels call. Like a helper, it allocates no array."""
    return compact_kernel(function, no_cfunc_wrapper=False, no_cpython_wrapper=True, _nrt=False)


def virtual(declared: Function) -> Function:
    """Let kernels call this method of a protocol, which returns a float or nothing."""
    result = _result(declared)

    @intrinsic
    def key(_: Any, arguments: Any) -> Any:
        return types.int64(arguments), lambda *_: ir.IntType(64)(_key(declared, arguments))

    @intrinsic
    def jump(_: Any, address: Any, slots: Any, arguments: Any) -> Any:
        def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
            given = [context.make_array(slots)(context, builder, values[1]).data]
            given += [builder.extract_value(values[2], n) for n in range(len(arguments))]
            callee = ir.FunctionType(context.get_value_type(result), [x.type for x in given])
            return builder.call(builder.inttoptr(values[0], callee.as_pointer()), given)

        return result(address, slots, arguments), lower

    options = {"forceinline": True, "_nrt": False}

    @overload_method(Reference, declared.__name__, jit_options=options, strict=False)
    def _(self: Any, *given: Any) -> Any:
        return lambda self, *given: jump(_address(self.table, key(given)), self.slots, given)

    return declared


def _result(function: Any) -> Any:
    return types.float64 if function.__annotations__["return"] is float else types.none


def _key(function: Any, arguments: Any) -> int:
    """The types are part of it, so that no method is called on values that it would misread."""
    text = repr([function.__name__, *map(str, [_result(function), *arguments])])
    return number_for(text)


def _entry(instance: Any, name: str, examples: Any) -> tuple[int, int]:
    own, arguments = getattr(type(instance), name), [numba.typeof(each) for each in examples]
    compiled = own.get_compile_result(_result(own.py_func)(numba.typeof(instance), *arguments))
    return _key(own.py_func, arguments), types.CompileResultWAP(compiled).address


@inline
def _address(table: Array, key: int) -> int:
    for n in range(len(table)):
        if table[n, 0] == key:
            return table[n, 1]
    raise TypeError("a method was called on other types than its signature has")


@kernel
def _write(instance: Any, slots: Array) -> int:
    """`copy_slots`, for Python to call."""
    return copy_slots(instance, slots)
