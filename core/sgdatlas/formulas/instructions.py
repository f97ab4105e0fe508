"""The steps that a formula is compiled to."""

from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from sgdatlas.numerics.interpreter import Op
from sgdatlas.numerics.jit import Array


class Instruction(NamedTuple):
    """Operands are earlier instructions. `number` is a constant, an exponent or a variable's."""

    op: Op
    left: int = 0
    right: int = 0
    number: float = 0.0


Program: TypeAlias = tuple[Instruction, ...]


def code_of(program: Program) -> tuple[Array, Array]:
    """Return a formula as the interpreter reads it."""
    code = np.array([instruction[:3] for instruction in program], np.int64).reshape(-1, 3)
    return code, np.array([instruction.number for instruction in program], float)


class Builder(Protocol):
    """A program that is being written. An instruction is known by its place in the list."""

    instructions: list[Instruction]

    def emit(self, op: Op, *inputs: int, number: float = 0.0) -> int: ...
