"""Named tuples that kernels hand on as one pointer.

numba passes a tuple as all of its numbers, and an array alone is seven or more. A workspace of
sixty arrays would make hundreds of arguments, to be compiled for each helper and copied in each
call. A tuple marked `by_reference` is written once, as the kernel is entered, into a row of slots.
Without that, the first screen's risk curve takes 1.5 times as long.
"""

import hashlib
from itertools import accumulate
from typing import Any, TypeVar

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    intrinsic,
    lower_getattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)

Tuple = TypeVar("Tuple", bound=type)
MOST_SLOTS = 2048  # of a tuple that is copied
_SLOT = ir.IntType(64)


def number_for(text: str) -> int:
    return int(hashlib.sha256(text.encode()).hexdigest()[:15], 16)


class Reference(types.Type):
    def __init__(self, title: str, members: dict[str, types.Type]) -> None:
        # A short name, since it is part of the symbol of each function that takes one.
        super().__init__(f"{title}_{number_for(repr(members)):x}")
        self.title, self.members = title, members


def by_reference(cls: Tuple) -> Tuple:
    """Kernels can read the fields of such a tuple by name, but cannot make or return one."""

    @typeof_impl.register(cls)
    def _(value: Any, context: Any) -> Reference:
        members = {name: typeof_impl(item, context) for name, item in value._asdict().items()}
        return Reference(cls.__name__, members)

    return cls


@register_model(Reference)
class _Pointer(models.PrimitiveModel):
    def __init__(self, manager: Any, reference: Reference) -> None:
        super().__init__(manager, reference, _SLOT.as_pointer())


@infer_getattr
class _Members(AttributeTemplate):
    key = Reference

    def generic_resolve(self, reference: Reference, name: str) -> Any:
        return reference.members.get(name)


def _slot_count(context: Any, kind: types.Type) -> int:
    if isinstance(kind, Reference):
        return sum(_slot_count(context, member) for member in kind.members.values())
    return len(context.get_arg_packer([kind]).argument_types)


def _first_slots(context: Any, reference: Reference) -> dict[str, int]:
    counts = (_slot_count(context, member) for member in reference.members.values())
    return dict(zip(reference.members, accumulate(counts, initial=0), strict=False))


def _slot(builder: Any, slots: Any, place: int, content: ir.Type = _SLOT) -> Any:
    return builder.bitcast(builder.gep(slots, [_SLOT(place)], inbounds=True), content.as_pointer())


@lower_getattr_generic(Reference)
def _read(context: Any, builder: Any, reference: Reference, slots: Any, name: str) -> Any:
    kind, first = reference.members[name], _first_slots(context, reference)[name]
    if isinstance(kind, Reference):
        return _slot(builder, slots, first)
    packer, numbers = context.get_arg_packer([kind]), []
    for place, content in enumerate(packer.argument_types, first):
        numbers.append(builder.load(_slot(builder, slots, place, content)))
        # Told that no store changes a slot, LLVM moves the loads out of loops.
        numbers[-1].set_metadata("invariant.load", builder.module.add_metadata([]))
    member = packer.from_arguments(builder, numbers)[0]
    if not isinstance(kind, types.Array):
        return member
    # With no owner, known while compiling, the calls that count references drop out of loops.
    array = context.make_array(kind)(context, builder, member)
    array.meminfo = array.meminfo.type(None)
    return array._getvalue()


@unbox(Reference)
def _write(reference: Reference, instance: Any, outer: Any) -> NativeValue:
    # The caller's tuple keeps its arrays alive, so they need no count of references.
    context, builder = outer.context.subtarget(enable_nrt=False), outer.builder
    python, failures = context.get_python_api(builder), [cgutils.false_bit]
    slots = cgutils.alloca_once(builder, _SLOT, _slot_count(context, reference))

    def write(kind: types.Type, item: Any, first: int) -> None:
        if isinstance(kind, Reference):
            for n, (name, place) in enumerate(_first_slots(context, kind).items()):
                write(kind.members[name], python.tuple_getitem(item, n), first + place)
            return
        native = python.to_native_value(kind, item)
        failures.append(builder.or_(failures[-1], native.is_error))
        numbers = context.get_arg_packer([kind]).as_arguments(builder, [native.value])
        for place, number in enumerate(numbers, first):
            builder.store(number, _slot(builder, slots, place, number.type))

    write(reference, instance, 0)
    return NativeValue(slots, is_error=failures[-1])


@intrinsic
def copy_slots(_: Any, reference: Any, out: Any) -> Any:
    """Write the slots to `out`, and return a number that stands for the tuple's type.

    The copy outlives the kernel's call, and is good for as long as the tuple's arrays are.
    """

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        count = _slot_count(context, reference)
        assert count <= MOST_SLOTS
        target = context.make_array(out)(context, builder, values[1]).data
        cgutils.raw_memcpy(builder, target, values[0], _SLOT(count), 8)
        return _SLOT(number_for(reference.name))

    return types.int64(reference, out), lower
