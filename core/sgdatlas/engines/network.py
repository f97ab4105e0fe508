"""A `Setup` as plain numbers and arrays, which is all that a kernel can read.

A *state* is one flat array with a row for each student i: its overlaps M_ki with the r teacher
directions, then its overlaps Q_ij with the p students, and last its output weight a_i.
"""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from sgdatlas.formulas.instructions import Program
from sgdatlas.formulas.program import has_kinks
from sgdatlas.model.data.link import Link, PolynomialLink
from sgdatlas.model.network.activations import MAX_DEGREE, Activation, Erf, Formula, Hermite
from sgdatlas.model.network.starts import Start, teacher_gram
from sgdatlas.model.refusals import refuse
from sgdatlas.model.setup import (
    Setup,
    loss_of,
    student_of,
    teacher_is_rough,
    teacher_of,
    teacher_weights_of,
    update_of,
)
from sgdatlas.model.update import Update
from sgdatlas.numerics import lanes
from sgdatlas.numerics.interpreter import interpret
from sgdatlas.numerics.jit import Array, inline, pasted
from sgdatlas.numerics.lanes import as_lanes, copysign, repeat, repeat_like
from sgdatlas.numerics.references import by_reference
from sgdatlas.numerics.special import gaussian_erf

# The noise term is exact when both layers are of the first two kinds. ERF is erf + a polynomial.
# A JOINT formula reads all the teacher's fields at once.
POLYNOMIAL, ERF, HINGE, FORMULA, JOINT = range(5)


@by_reference
class Layer(NamedTuple):
    """The activation of the teacher's units, or of the student's."""

    kind: int
    degree: int  # of the polynomial, or 0 if there is none
    monomials: Array  # one row, or one per ridge of a link. For a hinge αx + β|x|: α, β.
    code: Array
    numbers: Array


@by_reference
class Network(NamedTuple):
    """Units are numbered teachers first. A teacher unit's field is a row of `ridges` times λ*."""

    p: int
    r: int
    P: Array
    ridges: Array
    teacher_weights: Array  # a*/r
    teacher: Layer
    student: Layer


@by_reference
class Rule(NamedTuple):
    """How a step is taken."""

    update: Update
    feedback: float  # the loss: a step follows the error y − feedback·f. NaN for any other loss
    noise: float
    d: int

    def with_update(self, **changes: Any) -> "Rule":
        return self._replace(update=self.update._replace(**changes))


def network_of(setup: Setup) -> Network:
    teacher = teacher_of(setup)
    if isinstance(teacher, PolynomialLink):
        ridges = teacher.ridges[0]
        weights = np.ones(len(ridges))
    else:
        ridges, weights = np.eye(setup.r), teacher_weights_of(setup) / setup.r
    layers = layer_of(teacher), layer_of(student_of(setup))
    return Network(setup.p, setup.r, teacher_gram(setup), ridges, weights, *layers)


def rule_of(setup: Setup) -> Rule:
    feedback = loss_of(setup).feedback
    return Rule(update_of(setup), math.nan if feedback is None else feedback, setup.noise, setup.d)


def has_closed_pairs(setup: Setup) -> bool:
    """Whether the averages of the square loss have closed forms."""
    return max(layer_of(student_of(setup)).kind, layer_of(teacher_of(setup)).kind) <= ERF


def samples_pulls(setup: Setup) -> bool:
    """Whether the drift does not split into pairs of fields, and so is averaged over samples."""
    return loss_of(setup).feedback is None or bool(setup.lookahead) or teacher_is_rough(setup)


def has_kinked_pulls(setup: Setup) -> bool:
    """Whether a pull jumps as the fields move, at a kink of the loss or of the student."""
    student = student_of(setup)
    programs = [
        loss_of(setup).program,
        *([student.program] if isinstance(student, Formula) else []),
    ]
    return any(map(has_kinks, programs))


def forecasts_pulls(setup: Setup) -> bool:
    """Whether the sampled part of the pulls is a smooth correction to the square loss."""
    return samples_pulls(setup) and not (teacher_is_rough(setup) or has_kinked_pulls(setup))


def is_exact(setup: Setup) -> bool:
    """Whether the ODEs of `setup` have closed forms throughout."""
    return has_closed_pairs(setup) and not samples_pulls(setup)


def interpreted(setup: Setup) -> int:
    """Count the instructions of typed formulas that one sample runs through."""
    student, teacher = layer_of(student_of(setup)), layer_of(teacher_of(setup))
    return setup.p * len(student.code) + setup.r * len(teacher.code)


@lru_cache(maxsize=64)
def layer_of(activation: Activation | Link) -> Layer:
    monomials = np.zeros((1, MAX_DEGREE + 1))
    code, numbers = np.zeros((0, 3), np.int64), np.zeros(0)
    kind, degree = POLYNOMIAL, 0
    match activation:
        case Hermite():
            degree = activation.degree
            monomials[0, : degree + 1] = activation.monomials
        case PolynomialLink():
            monomials = activation.ridges[1]
            degree = int(np.flatnonzero(monomials.any(axis=0))[-1])
        case Link():
            kind, (code, numbers) = JOINT, code_of(activation.program)
        case Erf(added=None):
            kind = ERF
        case Erf(added=Hermite() as added):
            kind, degree = ERF, max(1, added.degree)
            monomials[0, : added.degree + 1] = added.monomials
        case Formula(hinge=None):
            kind, (code, numbers) = FORMULA, code_of(activation.program)
        case Formula():
            kind, monomials[0, :2] = HINGE, activation.hinge
        case _:
            raise refuse("an activation", activation, "erf, a polynomial or a formula")
    return Layer(kind, degree, monomials, code, numbers)


def code_of(program: Program) -> tuple[Array, Array]:
    """Return a formula as the interpreter reads it."""
    code = np.array([instruction[:3] for instruction in program], np.int64).reshape(-1, 3)
    return code, np.array([instruction.number for instruction in program], float)


def new_registers(network: Network, count: int) -> Array:
    """Return the space in which `activate` runs a formula on `count` vectors."""
    return lanes.zeros(max(len(network.teacher.code), len(network.student.code)), 2, count)


@inline
def activate(layer: Layer, fields: Array, count: int, out: Array, registers: Array) -> None:
    """Write σ and σ' of the first `count` vectors of `fields` to out[0] and out[1]."""
    x, result, monomials = as_lanes(fields), as_lanes(out), layer.monomials
    if layer.kind == ERF and not layer.degree:
        for n in range(count):
            result[0, n], result[1, n] = gaussian_erf(x[n])
    elif layer.kind <= ERF:
        for n in range(count):
            row = n if len(monomials) > 1 else 0
            value, slope = repeat(monomials[row, layer.degree]), repeat(0.0)
            for power in range(layer.degree - 1, -1, -1):
                slope = slope * x[n] + value
                value = value * x[n] + monomials[row, power]
            result[0, n], result[1, n] = value, slope
        for n in range(count if layer.kind == ERF else 0):
            value, slope = gaussian_erf(x[n])
            result[0, n], result[1, n] = result[0, n] + value, result[1, n] + slope
    elif layer.kind == HINGE:
        activate_hinge(layer, x, count, result)
    else:
        interpret(layer.code, layer.numbers, fields, count, registers)
        last = as_lanes(registers)[len(layer.code) - 1]
        for n in range(count):
            result[0, n], result[1, n] = last[0, n], last[1, n]


@inline
def activate_hinge(layer: Layer, x: Array, count: int, out: Array) -> None:
    """As `activate`, on views of vectors in either precision."""
    linear, kinked = repeat_like(x, layer.monomials[0, 0]), repeat_like(x, layer.monomials[0, 1])
    for n in range(count):
        field = x[n]
        slope = linear + kinked * copysign(1.0, field)
        out[0, n], out[1, n] = slope * field, slope


@register_jitable(forceinline=True)
def row_length(p: int, r: int) -> int:
    return r + p + 1


@register_jitable(forceinline=True)
def pair_count(p: int) -> int:
    """Count the pairs j ≤ i of p students. In a row of them, (i, j) is at pair_count(i) + j."""
    return p * (p + 1) // 2


@pasted
def row_of(network: Network, state: Array, student: int) -> Array:
    """Return one student's row of a state: M_ki at k, Q_ij at r + j, and a_i at −1."""
    length = row_length(network.p, network.r)
    return state[student * length : (student + 1) * length]


def state_of(start: Start) -> Array:
    students = start.weights[-start.a.size :]
    return np.column_stack([students @ start.weights.T, start.a]).ravel()


def state_size(p: int, r: int) -> int:
    return p * row_length(p, r)


def unpack(states: Array, p: int, r: int) -> tuple[Array, Array, Array]:
    """Return M, Q and a from states along the last axis."""
    rows = states.reshape(*states.shape[:-1], p, row_length(p, r))
    return rows[..., :r].swapaxes(-1, -2), rows[..., r:-1], rows[..., -1]
