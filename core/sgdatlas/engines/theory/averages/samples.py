"""The student on fixed points z, whose fields are λ = Lz with Σ = LLᵀ.

Both kinds of sampled average are made of these passes, over one block of points at a time. They run
in single precision, which is twice as fast, whenever the solver can bear its rounding.
"""

import math
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from sgdatlas.formulas.instructions import Program
from sgdatlas.formulas.program import trace
from sgdatlas.model.network.layers import ERF, FORMULA, Layer, Network, activate
from sgdatlas.model.network.state import bias, output_weight, row_of
from sgdatlas.model.parts import new_registers, parts_of
from sgdatlas.model.setup import Setup, loss_of, student_of, teacher_output
from sgdatlas.numerics import lanes
from sgdatlas.numerics.jit import Array, helper, inline
from sgdatlas.numerics.lanes import WIDTH, as_lanes, repeat_like
from sgdatlas.numerics.linalg import factor_and_inverse
from sgdatlas.numerics.references import by_reference
from sgdatlas.numerics.special import quick_gaussian_erf

BLOCK = 16  # vectors of points at a time; more would leave the first-level cache
JUMP = 0.2  # what a step's error estimate sees of one point's mass, as it crosses a kink
# At a kink, rates feel the root of a rounding error. Below this share of ½E[f*²] they are noise.
LEAST_RISK = 1e-12
_JITTER = 1e-14  # of a variance
_SINGLE_ROUNDING = 1e-7  # about the last digit of a float32
_LEAST_IN_SINGLES, _MOST_IN_SINGLES = 1e-12, 1e12  # of E ℰ², far from the ends of their range
_TRIED = np.meshgrid(np.linspace(-3, 3, 62), np.linspace(-2, 2, 5))  # arguments of a formula


@by_reference
class Batch(NamedTuple):
    """The points and the room to average over them, all in one precision."""

    points: Array  # [block, coordinate, vector]
    answers: Array  # [block, vector]: the teacher's f*
    factor: Array  # [student, coordinate]: L
    fields: Array  # [student, vector]
    activated: Array  # [student, σ or σ', vector], for an even number of students
    outputs: Array  # [vector]: the student's f, and then as much room again
    products: Array  # [student, student], for an even number too
    registers: Array  # of the interpreter


def in_blocks(values: Array, dtype: type = float) -> Array:
    """Put the last axis, the points, into [block, …, vector, lane]."""
    *rows, count = values.shape
    width = 2 * WIDTH if dtype is np.float32 else WIDTH
    blocks = lanes.zeros(count // (BLOCK * width), *rows, BLOCK, dtype=dtype)
    blocks[:] = np.moveaxis(values.reshape(*rows, len(blocks), BLOCK, width), -3, 0)
    return blocks


def answers_at(setup: Setup, z: Array) -> Array:
    teacher_factor, _ = factor_and_inverse(parts_of(setup).network.P)
    return teacher_output(setup, (teacher_factor @ z[: setup.r]).T)


def new_batch(setup: Setup, z: Array, answers: Array, dtype: type = float) -> Batch:
    """`z` is [coordinate, point], with the teachers' coordinates first."""
    p, r, zeros = setup.p, setup.r, partial(lanes.zeros, dtype=dtype)
    even = p + p % 2
    return Batch(
        in_blocks(z[: r + p], dtype),
        in_blocks(answers, dtype),
        np.zeros((p, r + p), dtype),
        fields=zeros(p, BLOCK),
        activated=zeros(even, 2, BLOCK),
        outputs=zeros(2 * BLOCK),
        products=zeros(even, even),
        registers=new_registers(parts_of(setup), BLOCK, dtype),
    )


def single_rounding(setup: Setup) -> float:
    """Return the relative error of singles. A typed formula may lose more digits than usual."""
    programs = getattr(student_of(setup), "program", None), loss_of(setup).program
    is_typed = parts_of(setup).network.student.kind == FORMULA or loss_of(setup).feedback is None
    if parts_of(setup).optimizer.takes_signs and is_typed:
        return math.inf  # a tiny slope that is rounded to 0 loses its whole sign
    return max(_SINGLE_ROUNDING, *(_rounding_of(program) for program in programs if program))


@lru_cache(maxsize=64)
def _rounding_of(program: Program) -> float:
    fine, rough = (
        np.array(trace(program, *_TRIED, dtype=kind)[-1]) for kind in (float, np.float32)
    )
    return float(np.nan_to_num(np.linalg.norm(rough - fine) / np.linalg.norm(fine), nan=math.inf))


@inline
def singles_do(network: Network, state: Array, error: float, allowed: float) -> bool:
    """Whether rounding moves ℰ, of the mean square `error`, by under `allowed` roundings."""
    size = error
    for i in range(network.p):
        weight = output_weight(network, state, i) / network.p
        square = row_of(network, state, i)[network.r + i] + bias(network, state, i) ** 2
        size += weight * weight * square
    return _LEAST_IN_SINGLES < error < _MOST_IN_SINGLES and math.sqrt(size / error) < allowed


@inline
def take_factor(factor: Array, batch: Batch) -> None:
    for i in range(len(factor)):
        for m in range(factor.shape[1]):
            batch.factor[i, m] = factor[i, m]


@helper
def fill_outputs(network: Network, state: Array, batch: Batch, block: int) -> None:
    """Write σ, σ' and f = (1/p) Σ_i a_i σ(λ_i) at a block's points, or at `fields` for block −1."""
    fields, outputs = as_lanes(batch.fields), as_lanes(batch.outputs)
    activated = as_lanes(batch.activated)
    for n in range(BLOCK):
        outputs[n] = repeat_like(fields, 0.0)
    for i in range(network.p):
        if block >= 0:
            points, b = as_lanes(batch.points)[block], bias(network, state, i)
            _fill_field(batch.factor[i], network.r + i + 1, points, b, fields[i])
        _activate(network.student, batch.fields[i], batch.activated[i], batch.registers)
        weight = repeat_like(fields, output_weight(network, state, i) / network.p)
        for n in range(BLOCK):
            outputs[n] += weight * activated[i, 0, n]


@inline
def _activate(student: Layer, fields: Array, out: Array, registers: Array) -> None:
    if student.kind == ERF and not student.degree:
        for n in range(BLOCK):  # half of the work, and the points are far rougher than this
            as_lanes(out)[0, n], as_lanes(out)[1, n] = quick_gaussian_erf(as_lanes(fields)[n])
    else:
        activate(student, fields, BLOCK, out, registers)


@inline
def clear_products(batch: Batch) -> None:
    products = as_lanes(batch.products)
    for i in range(len(products)):
        for j in range(len(products)):
            products[i, j] = repeat_like(products, 0.0)


@inline
def add_products(batch: Batch) -> None:
    """Add the inner products of the slopes for j ≤ i, two units by two, which halves the loads."""
    activated, out = as_lanes(batch.activated), as_lanes(batch.products)
    for half_i in range(len(activated) // 2):
        for half_j in range(half_i + 1):
            i, j = 2 * half_i, 2 * half_j
            u, v, x, y = activated[i, 1], activated[i + 1, 1], activated[j, 1], activated[j + 1, 1]
            a, b, c, d = out[i, j], out[i, j + 1], out[i + 1, j], out[i + 1, j + 1]
            for n in range(BLOCK):
                a, b, c, d = a + u[n] * x[n], b + u[n] * y[n], c + v[n] * x[n], d + v[n] * y[n]
            out[i, j], out[i, j + 1], out[i + 1, j], out[i + 1, j + 1] = a, b, c, d


@inline
def _fill_field(mixture: Array, count: int, points: Array, shift: float, out: Array) -> None:
    """Mix the first `count` coordinates of a block of points, four vectors at a time."""
    for quarter in range(BLOCK // 4):
        a = b = c = d = repeat_like(points, shift)
        for m in range(count):
            entry, z = mixture[m], points[m][4 * quarter :]
            a, b, c, d = a + entry * z[0], b + entry * z[1], c + entry * z[2], d + entry * z[3]
        four = out[4 * quarter :]
        four[0], four[1], four[2], four[3] = a, b, c, d


@helper
def fill_factor(
    network: Network, state: Array, teacher_inverse: Array, factor: Array, blur: float = 0.0
) -> float:
    """Write the students' rows of a Cholesky factor of Σ, with jitter to keep it continuous.

    No entry may use more than the row's remaining variance, so a singular Σ does no harm.
    Each unit that later ones are mixed from gains the variance `blur`. Returns the largest gap
    between LLᵀ and Σ, which is more than rounding if a solver's error has made Σ indefinite.
    """
    p, r, gap = network.p, network.r, 0.0
    for i in range(p):
        row = row_of(network, state, i)
        remaining = row[r + i] * (1.0 + _JITTER) + (blur if i < p - 1 else 0.0)
        for m in range(r + i):
            entry = 0.0
            if m < r:
                for k in range(r):
                    entry += teacher_inverse[m, k] * row[k]
            else:
                for k in range(m):
                    entry += factor[i, k] * factor[m - r, k]
                wanted, pivot = row[m] - entry, max(factor[m - r, m], 1e-150)
                room = math.sqrt(max(remaining, 0.0))
                entry = max(min(wanted / pivot, room), -room)
                gap = max(gap, abs(wanted - entry * pivot))
            factor[i, m] = entry
            remaining -= entry * entry
        factor[i, r + i] = math.sqrt(max(remaining, _JITTER * abs(row[r + i])))
        gap = max(gap, -remaining)
    return gap
