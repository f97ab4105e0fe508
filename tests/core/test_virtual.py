"""One kernel calls the methods of objects of any class."""

import gc
import weakref
from typing import NamedTuple, Protocol

import numpy as np
import pytest

from sgdatlas.numerics.jit import kernel
from sgdatlas.numerics.references import by_reference
from sgdatlas.numerics.virtual import Virtual, method, virtual


class Shape(Protocol):
    @virtual
    def area(self, unit: float) -> float: ...

    @virtual
    def fill_sides(self, out: np.ndarray) -> None: ...


@by_reference
class Square(NamedTuple):
    side: float

    @method
    def area(self, unit) -> float:
        return (self.side * unit) ** 2

    @method
    def fill_sides(self, out) -> None:
        out[0] = out[1] = self.side


@by_reference
class Rectangle(NamedTuple):
    is_turned: bool
    sides: np.ndarray

    @method
    def area(self, unit) -> float:
        return self.sides[0] * self.sides[1] * unit**2

    @method
    def fill_sides(self, out) -> None:
        out[0], out[1] = self.sides[int(self.is_turned)], self.sides[1 - self.is_turned]


@kernel
def measure(shape, unit, out):
    shape.fill_sides(out)
    return shape.area(unit)


def held(shape):
    return Virtual(shape, area=[1.0], fill_sides=[np.empty(0)])


def measured(shape, unit=2.0):
    sides = np.empty(2)
    return measure(shape, unit, sides), sides.tolist()


def test_each_class_answers_by_its_own_methods_in_a_kernel_that_is_compiled_once():
    before = set(measure.signatures)
    assert measured(held(Square(1.5))) == (9, [1.5, 1.5])
    assert measured(held(Square(3))) == (36, [3, 3])  # whose field has another type
    assert measured(held(Rectangle(True, np.array([2.0, 5.0])))) == (40, [5, 2])
    assert measured(held(Rectangle(False, np.arange(6)[1::3]))) == (16, [1, 4])
    assert len(set(measure.signatures) - before) <= 1


def test_its_arrays_live_as_long_as_it_does_and_are_not_copied():
    shape = held(Rectangle(False, np.array([2.0, 5.0])))
    sides = weakref.ref(shape.instance.sides)
    gc.collect()
    sides()[0] = 3
    assert measured(shape) == (60, [3, 5])
    del shape
    gc.collect()
    assert sides() is None


def test_a_call_on_other_types_is_refused_and_not_misread():
    with pytest.raises(TypeError, match="other types"):
        measured(held(Square(1.5)), unit=2)
