"""Eight doubles as one value inside a kernel: SIMD that reads like scalar code.

A compiler's loop vectoriser gives up on short loops, rejection sampling and anything it cannot
prove free of aliasing. These types are LLVM vectors outright, which LLVM maps to one AVX-512
register, two of AVX2 or four of NEON. Arithmetic and comparisons work lane by lane, a scalar
operand is repeated, and `as_lanes` makes an array load and store whole vectors.

An array of float32 gives vectors of sixteen singles, in the same registers. All but `bits_of` and
`from_bits` work on either kind.
"""

import ctypes
import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from sgdatlas.numerics.jit import Array

WIDTH = 8  # the doubles of AVX-512. LLVM splits the vector for a narrower processor
Lanes: TypeAlias = Any
Bits: TypeAlias = Any
Mask: TypeAlias = Any


def groups_of(count: float) -> int:
    return math.ceil(count / WIDTH)


def zeros(*shape: int, dtype: type = float) -> Array:
    """Return zeros with the lanes as an extra last axis, aligned to a cache line."""
    width = 2 * WIDTH if dtype is np.float32 else WIDTH
    size = math.prod(shape) * width
    spare: Array = np.zeros(size + width, dtype)
    first = -ctypes.addressof(ctypes.c_char.from_buffer(spare.data)) % 64 // spare.itemsize
    return spare[first : first + size].reshape(*shape, width)


def padded_zeros(*shape: int) -> Array:
    """Return aligned zeros whose last axis is rounded up to whole vectors."""
    return zeros(*shape[:-1], groups_of(shape[-1])).reshape(*shape[:-1], -1)


class _Vector(types.Type):
    def __init__(self, name: str, element: ir.Type, scalar: types.Type, width: int = WIDTH) -> None:
        super().__init__(name)
        self.scalar = scalar
        self.ir = ir.VectorType(element, width)


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, vector.ir)


_LANES = _Vector("Lanes", ir.DoubleType(), types.float64)
_SINGLES = _Vector("Singles", ir.FloatType(), types.float32, 2 * WIDTH)
_BITS = _Vector("Bits", ir.IntType(64), types.uint64)
_MASK = _Vector("Mask", ir.IntType(1), types.boolean)
_SINGLES_MASK = _Vector("SinglesMask", ir.IntType(1), types.boolean, 2 * WIDTH)
_IN_SINGLES = {_LANES: _SINGLES, _MASK: _SINGLES_MASK, types.float64: types.float32}
_INDEX = ir.IntType(32)


def _widen(context: Any, builder: Any, value: Any, source: Any, vector: _Vector) -> Any:
    if source == vector:
        return value
    scalar = context.cast(builder, value, source, vector.scalar)
    first = builder.insert_element(vector.ir(ir.Undefined), scalar, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, vector.ir.count)(None))


def _call(builder: Any, name: str, result: ir.Type, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *values: Any) -> Any:
        vector = values[0].type
        return _call(
            builder, f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}", vector, *values
        )

    return emit


def _define(function: Any, arity: int, emit: Any, results: dict[_Vector, _Vector]) -> None:
    """Give `function` a meaning on the vector types in `results`, mixed with scalars."""

    def vector_in(operands: Any) -> Any:
        vectors = {operand for operand in operands if isinstance(operand, _Vector)}
        scalars = all(isinstance(x, _Vector | types.Number | types.Boolean) for x in operands)
        return vectors.pop() if scalars and len(vectors) == 1 else None

    def typer(*operands: Any) -> Any:
        return results.get(vector_in(operands))

    typers = (lambda a: typer(a), lambda a, b: typer(a, b))
    type_callable(function)(lambda _: typers[arity - 1])

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = vector_in(signature.args)
        operands = zip(values, signature.args, strict=True)
        widened = [_widen(context, builder, value, source, vector) for value, source in operands]
        return (emit[vector] if isinstance(emit, dict) else emit)(builder, *widened)

    mixes: list[tuple[Any, ...]] = [(_Vector,)] if arity == 1 else [(_Vector, _Vector)]
    for scalar in (types.Number, types.Boolean) * (arity - 1):
        mixes += [(_Vector, scalar), (scalar, _Vector)]
    for mix in mixes:
        lower_builtin(function, *mix)(lower)


def _define_operators() -> None:
    build = ir.IRBuilder
    masks, real = {_MASK: _MASK, _SINGLES_MASK: _SINGLES_MASK}, {_LANES: _LANES, _SINGLES: _SINGLES}
    logical = masks | {_BITS: _BITS}
    add = dict.fromkeys(real, build.fadd) | {_BITS: build.add}
    for name, emit, results in [
        ("add", add, real | {_BITS: _BITS}),
        ("sub", build.fsub, real),
        ("mul", build.fmul, real),
        ("truediv", build.fdiv, real),
        ("and", build.and_, logical),
        ("or", build.or_, logical),
        ("xor", build.xor, logical),
        ("lshift", build.shl, {_BITS: _BITS}),
        ("rshift", build.lshr, {_BITS: _BITS}),
    ]:
        for form in (f"__{name}__", f"__i{name}__"):
            _define(getattr(operator, form), 2, emit, results)
    for name, sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
        compare = lambda builder, a, b, sign=sign: builder.fcmp_ordered(sign, a, b)  # noqa: E731
        _define(getattr(operator, name), 2, compare, {_LANES: _MASK, _SINGLES: _SINGLES_MASK})
    _define(operator.neg, 1, build.fneg, real)
    _define(operator.invert, 1, build.not_, masks)
    _define(abs, 1, _llvm("fabs"), real)


_define_operators()


def _primitive(result: Any, *expected: _Vector, emit: Callable[..., Any]) -> Any:
    """Return a kernel function of vectors. A scalar may stand for any of them."""

    def typed(*given: Any) -> Any:
        own = _IN_SINGLES if _SINGLES in given or _SINGLES_MASK in given else {}

        def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
            operands = zip(values, given, (own.get(kind, kind) for kind in expected), strict=True)
            return emit(builder, *(_widen(context, builder, *operand) for operand in operands))

        return own.get(result, result)(*given), lower

    by_arity = (
        lambda _, a: typed(a),
        lambda _, a, b: typed(a, b),
        lambda _, a, b, c: typed(a, b, c),
    )
    return intrinsic(by_arity[len(expected) - 1])


def _any(builder: Any, mask: Any) -> Any:
    packed = builder.bitcast(mask, ir.IntType(mask.type.count))
    return builder.icmp_unsigned("!=", packed, packed.type(0))


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _fold(combine: Callable[..., Any], builder: Any, x: Any) -> Any:
    width = x.type.count
    for distance in (8, 4, 2, 1)[width < 16 :]:
        swapped = ir.VectorType(_INDEX, width)([lane ^ distance for lane in range(width)])
        x = combine(builder, x, builder.shuffle_vector(x, x, swapped))
    return builder.extract_element(x, _INDEX(0))


def _format(x: Any) -> tuple[Any, int, int]:
    """Return the integers as wide as x, the bits of its fraction, and the bias of its exponent."""
    width, fraction, bias = (32, 23, 127) if x.type == _SINGLES.ir else (64, 52, 1023)
    return ir.VectorType(ir.IntType(width), x.type.count), fraction, bias


def _power_of_two(builder: Any, n: Any) -> Any:
    integers, fraction, bias = _format(n)
    in_low_bits = builder.bitcast(builder.fadd(n, n.type(2.0**fraction + bias)), integers)
    return builder.bitcast(builder.shl(in_low_bits, integers(fraction)), n.type)


def _significand(builder: Any, x: Any) -> Any:
    integers, fraction, bias = _format(x)
    digits = builder.and_(builder.bitcast(x, integers), integers(2**fraction - 1))
    return builder.bitcast(builder.or_(digits, integers(bias << fraction)), x.type)


def _exponent(builder: Any, x: Any) -> Any:
    integers, fraction, bias = _format(x)
    biased = builder.lshr(builder.bitcast(x, integers), integers(fraction))
    shifted = builder.bitcast(builder.or_(biased, integers(bias + fraction << fraction)), x.type)
    return builder.fsub(shifted, x.type(2.0**fraction + bias))


def _rough_inverse_sqrt(builder: Any, x: Any) -> Any:
    single = builder.fptrunc(x, ir.VectorType(ir.FloatType(), x.type.count))
    return builder.fpext(builder.fdiv(single.type(1.0), _llvm("sqrt")(builder, single)), x.type)


repeat = _primitive(_LANES, _LANES, emit=lambda _, x: x)
repeat_mask = _primitive(_MASK, _MASK, emit=lambda _, mask: mask)
where = _primitive(_LANES, _MASK, _LANES, _LANES, emit=ir.IRBuilder.select)
where_bits = _primitive(_BITS, _MASK, _BITS, _BITS, emit=ir.IRBuilder.select)
any_lane = _primitive(types.boolean, _MASK, emit=_any)
total = _primitive(types.float64, _LANES, emit=partial(_fold, ir.IRBuilder.fadd))
largest = _primitive(types.float64, _LANES, emit=partial(_fold, _larger))
larger = _primitive(_LANES, _LANES, _LANES, emit=_larger)
sqrt = _primitive(_LANES, _LANES, emit=_llvm("sqrt"))
rough_inverse_sqrt = _primitive(_LANES, _LANES, emit=_rough_inverse_sqrt)  # to a single's digits
nearest_whole = _primitive(_LANES, _LANES, emit=_llvm("rint"))
copysign = _primitive(_LANES, _LANES, _LANES, emit=_llvm("copysign"))
# Of a whole n in the normal range, and of a positive, normal x = significand·2^exponent.
power_of_two = _primitive(_LANES, _LANES, emit=_power_of_two)
significand = _primitive(_LANES, _LANES, emit=_significand)
exponent_of = _primitive(_LANES, _LANES, emit=_exponent)
bits_of = _primitive(_BITS, _LANES, emit=lambda builder, x: builder.bitcast(x, _BITS.ir))
from_bits = _primitive(_LANES, _BITS, emit=lambda builder, bits: builder.bitcast(bits, _LANES.ir))
# Says which product to fuse, where a*b + c*d would leave it to the compiler.
multiply_add = _primitive(_LANES, _LANES, _LANES, _LANES, emit=_llvm("fmuladd"))


@intrinsic
def repeat_like(_: Any, like: Any, value: Any) -> Any:
    """As `repeat`, in the precision of `like`, which is a vector or a view of vectors."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _widen(context, builder, values[1], value, signature.return_type)

    return getattr(like, "dtype", like)(like, value), lower


@intrinsic
def is_single(_: Any, value: Any) -> Any:
    """A constant, so the compiler keeps only one side of a branch on it."""
    return types.boolean(value), lambda *_: cgutils.bool_t(value == _SINGLES)


def polynomial(coefficients: Sequence[float], scale: float, shift: float) -> Any:
    """Return the kernel function Σ coefficients[n]·(scale·z + shift)ⁿ, fully unrolled.

    Estrin's scheme sums the terms as a tree, so a result waits for few operations, not for all.
    """

    def emit(builder: Any, z: Any) -> Any:
        fused = partial(_llvm("fmuladd"), builder)
        x = fused(z, z.type(scale), z.type(shift))
        terms = [z.type(float(c)) for c in coefficients]
        while len(terms) > 1:
            unpaired = terms[len(terms) // 2 * 2 :]
            terms = [
                fused(b, x, a) for a, b in zip(terms[::2], terms[1::2], strict=False)
            ] + unpaired
            x = builder.fmul(x, x)
        return terms[0]

    return _primitive(_LANES, _LANES, emit=emit)


def _regrouping(drop_last_axis: bool) -> Any:
    def typed(_: Any, array: Any) -> Any:
        if array.layout != "C":
            return None
        vector = next(kind for kind in (_LANES, _SINGLES, _BITS) if kind.scalar == array.dtype)
        viewed = types.Array(vector, array.ndim - drop_last_axis, "C", aligned=False)

        def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
            source = context.make_array(array)(context, builder, values[0])
            view = context.make_array(viewed)(context, builder)
            shape, strides = (
                cgutils.unpack_tuple(builder, x) for x in (source.shape, source.strides)
            )
            item_size, width = shape[-1].type(8 * WIDTH), shape[-1].type(vector.ir.count)
            shape[-1], strides[-1] = builder.udiv(shape[-1], width), item_size
            data = builder.bitcast(source.data, view.data.type)
            kept = slice(viewed.ndim)
            context.populate_array(
                view,
                data=data,
                shape=shape[kept],
                strides=strides[kept],
                itemsize=item_size,
                meminfo=None,
            )
            return view._getvalue()

        return viewed(array), lower

    return intrinsic(typed)


# Views of an array made by `zeros`, without its last axis, and of one made by `padded_zeros`,
# whose last axis then counts vectors.
as_lanes = _regrouping(drop_last_axis=True)
in_groups = _regrouping(drop_last_axis=False)
