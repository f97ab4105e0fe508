"""G and V for any loss, lookahead and teacher, as averages over fixed points.

    u_i = −∂ℓ/∂f · a_i σ′(λ_i)         E[uλᵀ] = GΣ         V = E[uuᵀ]

With lookahead ρ, u is taken at the fields λ + (ρ/p) u(λ) (Arnaboldi et al. 2024, Repetita iuvant).
The fields are λ = Lz for standard normal points z, so GL = E[uzᵀ], also where u jumps.

Where the square loss has its G from pairs of fields, only what the best multiple of that loss
leaves over is sampled. `reference.averages` is the plain twin.
"""

import math
from typing import NamedTuple

import numpy as np

from sgdatlas.engines.network import has_kinked_pulls
from sgdatlas.engines.theory.equations.points import gaussian_points
from sgdatlas.engines.theory.equations.sampling import BLOCK, fill_factor, fill_field
from sgdatlas.formulas.instructions import code_of
from sgdatlas.model.network.layers import ERF, Network, activate
from sgdatlas.model.network.state import pair_count, row_of
from sgdatlas.model.setup import (
    Setup,
    classifies,
    loss_of,
    teacher_is_rough,
    teacher_output,
)
from sgdatlas.numerics import lanes
from sgdatlas.numerics.interpreter import interpret
from sgdatlas.numerics.jit import Array, helper, inline
from sgdatlas.numerics.lanes import WIDTH, Lanes, as_lanes, repeat, total, where
from sgdatlas.numerics.linalg import factor_and_inverse
from sgdatlas.numerics.references import by_reference
from sgdatlas.numerics.special import quick_gaussian_erf

_RIDGE = 1e-10  # of a unit's variance: directions thinner than this are left out of G
_BLOWN_UP = 1e12
_JUMP = 0.2  # what a step's error estimate sees of one point's mass


@by_reference
class Pulls(NamedTuple):
    points: Array  # [block, coordinate, vector]
    masses: Array  # [block, vector], and so are the next two
    answers: Array  # the teacher's
    labels: Array  # the same, with noise
    loss_code: Array
    loss_numbers: Array
    teacher_inverse: Array
    is_rough: bool  # the teacher has no pairs of fields, so the risk is sampled too
    classifies: bool
    jump: float  # of the rates when a point crosses a kink, as a share of a pull
    factor: Array  # [student, coordinate]
    fields: Array  # [student, vector]
    activated: Array  # [student, σ or σ', vector]
    arguments: Array  # of the loss: the outputs f, then the labels y
    errors: Array  # [the loss's or the square's, vector]
    pulled: Array  # [student, vector]
    sums: Array  # [the loss's or the square's, student, coordinate], and last the pull on a
    products: Array  # [student, student]
    registers: Array


def new_pulls(setup: Setup, network: Network, count: int, scramble: int) -> Pulls:
    """With `count` 0 there are no points."""
    p, r, loss = setup.p if count else 0, setup.r, loss_of(setup)
    is_rough, noisy = teacher_is_rough(setup), setup.noise > 0
    z, masses = np.zeros((r + 1, 0)), np.zeros(0)
    if count:
        z, masses = gaussian_points(r, r + p + noisy, count, scramble, is_rough)
    teacher_factor, teacher_inverse = factor_and_inverse(network.P)
    answers = teacher_output(setup, (teacher_factor @ z[:r]).T)
    return Pulls(
        _in_blocks(z[: r + p]),
        _in_blocks(masses),
        _in_blocks(answers),
        _in_blocks(answers + math.sqrt(setup.noise) * z[-1]),
        *code_of(loss.program),
        teacher_inverse=teacher_inverse,
        is_rough=is_rough,
        classifies=classifies(setup),
        jump=_JUMP * has_kinked_pulls(setup) * float(masses @ masses),
        factor=np.zeros((p, r + p)),
        fields=lanes.zeros(p, BLOCK),
        activated=lanes.zeros(p, 2, BLOCK),
        arguments=lanes.zeros(2 * BLOCK),
        errors=lanes.zeros(2, BLOCK),
        pulled=lanes.zeros(p, BLOCK),
        sums=lanes.zeros(2, p, r + p + 1),
        products=lanes.zeros(p, p),
        registers=lanes.zeros(max(len(loss.program), len(network.student.code)), 2, BLOCK),
    )


def shape_size(p: int, r: int) -> int:
    """Count what is sampled: V for j ≤ i, the multiple of the square loss, and what it leaves over.

    That last part is a row for each student, of E[uz] and the pull on a. It is per unit of root
    mean square error, and V is per unit of mean square error, so that all of them change slowly.
    """
    return pair_count(p) + 1 + p * (r + p + 1)


def _in_blocks(values: Array) -> Array:
    *rows, count = values.shape
    blocks = lanes.zeros(count // (BLOCK * WIDTH), *rows, BLOCK)
    blocks[:] = np.moveaxis(values.reshape(*rows, len(blocks), BLOCK, WIDTH), -3, 0)
    return blocks


@helper
def _answer(network: Network, pulls: Pulls, state: Array, block: int, afresh: bool) -> None:
    """Activate the units, and leave the arguments of the loss. Fields are kept unless `afresh`."""
    arguments, activated = as_lanes(pulls.arguments), as_lanes(pulls.activated)
    fields = as_lanes(pulls.fields)
    for n in range(BLOCK):
        arguments[n], arguments[BLOCK + n] = repeat(0.0), as_lanes(pulls.labels)[block, n]
    for i in range(network.p):
        if afresh:
            fill_field(pulls.factor[i], network.r + i + 1, as_lanes(pulls.points)[block], fields[i])
        if network.student.kind == ERF and not network.student.degree:
            for n in range(BLOCK):  # half of the work, and the points are far rougher than this
                activated[i, 0, n], activated[i, 1, n] = quick_gaussian_erf(fields[i, n])
        else:
            activate(network.student, pulls.fields[i], BLOCK, pulls.activated[i], pulls.registers)
        weight = row_of(network, state, i)[-1] / network.p
        for n in range(BLOCK):
            arguments[n] += weight * activated[i, 0, n]


@inline
def _loss(pulls: Pulls) -> int:
    """Evaluate the loss, and return the register that holds it and its slope."""
    interpret(pulls.loss_code, pulls.loss_numbers, pulls.arguments, BLOCK, pulls.registers)
    return len(pulls.loss_code) - 1


@inline
def _misses(pulls: Pulls, block: int, squares: Lanes, wrong: Lanes) -> tuple[Lanes, Lanes]:
    outputs, answers = as_lanes(pulls.arguments), as_lanes(pulls.answers)[block]
    for n in range(BLOCK):
        mass, gap = as_lanes(pulls.masses)[block, n], answers[n] - outputs[n]
        squares += mass * gap * gap
        agreement = answers[n] * outputs[n]
        wrong += where(agreement < 0.0, mass, where(agreement == 0.0, 0.5 * mass, 0.0))
    return squares, wrong


@inline
def judged(pulls: Pulls, excess_risk: float, wrong_signs: float) -> float:
    """Return what a run is judged by. Wrong signs are bounded, and would hide a blow-up."""
    if not pulls.classifies:
        return excess_risk
    return wrong_signs if excess_risk < _BLOWN_UP else math.inf


@helper
def read(network: Network, pulls: Pulls, state: Array, with_loss: bool) -> tuple[float, ...]:
    """Return the excess risk, the share of wrong signs and the mean loss."""
    squares = wrong = losses = repeat(0.0)
    fill_factor(network, state, pulls.teacher_inverse, pulls.factor)
    for block in range(len(pulls.masses)):
        _answer(network, pulls, state, block, block >= 0)
        squares, wrong = _misses(pulls, block, squares, wrong)
        if with_loss:
            values = as_lanes(pulls.registers)[_loss(pulls), 0]
            for n in range(BLOCK):
                losses += as_lanes(pulls.masses)[block, n] * values[n]
    return 0.5 * total(squares), total(wrong), total(losses)


@helper
def _add_pulls(network: Network, pulls: Pulls, block: int, kind: int) -> None:
    """Add one block's part of E[error·σ′(λ_i) z] and E[error·σ(λ_i)]."""
    points, masses = as_lanes(pulls.points)[block], as_lanes(pulls.masses)[block]
    errors, activated = as_lanes(pulls.errors)[kind], as_lanes(pulls.activated)
    for i in range(network.p):
        sums, pulled = as_lanes(pulls.sums)[kind, i], as_lanes(pulls.pulled)[i]
        for n in range(BLOCK):
            pulled[n] = masses[n] * errors[n]
        sums[-1] += _dot(pulled, activated[i, 0])
        for n in range(BLOCK):
            pulled[n] *= activated[i, 1, n]
        for m in range(len(points)):
            sums[m] += _dot(pulled, points[m])


@inline
def _dot(first: Array, second: Array) -> Lanes:
    even = odd = repeat(0.0)
    for n in range(0, BLOCK, 2):
        even, odd = even + first[n] * second[n], odd + first[n + 1] * second[n + 1]
    return even + odd


@helper
def sample_shape(
    network: Network, pulls: Pulls, state: Array, lookahead: float, mean_square: float, shape: Array
) -> float:
    """Write the `shape`, as `shape_size` lays it out. Returns what a rough run is judged by."""
    p, arguments, errors = network.p, as_lanes(pulls.arguments), as_lanes(pulls.errors)
    activated, products = as_lanes(pulls.activated), as_lanes(pulls.products)
    squares = wrong = shared = residuals = repeat(0.0)
    sums, columns = as_lanes(pulls.sums), network.r + p + 1
    for i in range(p):
        for m in range(columns):
            sums[0, i, m] = sums[1, i, m] = repeat(0.0)
        for j in range(i + 1):
            products[i, j] = repeat(0.0)
    fill_factor(network, state, pulls.teacher_inverse, pulls.factor)

    for block in range(len(pulls.masses)):
        for look in range(2 if lookahead else 1):
            for i in range(p * look):
                step, field = (
                    lookahead / p * row_of(network, state, i)[-1],
                    as_lanes(pulls.fields)[i],
                )
                for n in range(BLOCK):
                    field[n] += step * errors[0, n] * activated[i, 1, n]
            _answer(network, pulls, state, block, look == 0)
            if look == 0 and pulls.is_rough:
                squares, wrong = _misses(pulls, block, squares, wrong)
            elif look == 0:
                for n in range(BLOCK):
                    errors[1, n] = arguments[BLOCK + n] - arguments[n]
                _add_pulls(network, pulls, block, 1 - look)
            slopes = as_lanes(pulls.registers)[_loss(pulls), 1]
            for n in range(BLOCK):
                errors[0, n] = -slopes[n]
        _add_pulls(network, pulls, block, 0 * block)
        for n in range(BLOCK):
            weighted = as_lanes(pulls.masses)[block, n] * errors[1, n]
            shared, residuals = (
                shared + weighted * errors[0, n],
                residuals + weighted * errors[1, n],
            )
        for i in range(p):
            for n in range(BLOCK):
                activated[i, 1, n] *= errors[0, n]
            for j in range(i + 1):
                products[i, j] += _dot(activated[i, 1], as_lanes(pulls.pulled)[j])

    pairs = pair_count(p)
    shape[pairs] = multiple = total(shared) / max(total(residuals), 1e-300)
    for i in range(p):
        a, left = row_of(network, state, i)[-1], shape[pairs + 1 + i * columns :]
        for j in range(i + 1):
            layer = a * row_of(network, state, j)[-1]
            shape[pair_count(i) + j] = layer * total(products[i, j]) / mean_square
        for m in range(columns):
            rest = total(sums[0, i, m] - multiple * sums[1, i, m]) / math.sqrt(mean_square)
            left[m] = rest * (a if m < columns - 1 else 1.0)
    return judged(pulls, 0.5 * total(squares), total(wrong))


@helper
def fill_averages(
    network: Network,
    pulls: Pulls,
    state: Array,
    has_factor: bool,
    mean_square: float,
    shape: Array,
    G: Array,
    V: Array,
) -> None:
    """Write V, and G with the pull on a as its last column, from a sampled or forecast `shape`.

    Unless the teacher is rough, G has to hold that of the square loss already.
    """
    p, columns, pairs = network.p, G.shape[1], pair_count(network.p)
    if not has_factor:
        fill_factor(network, state, pulls.teacher_inverse, pulls.factor)
    left, multiple = pulls.sums[0, 0, :, 0], shape[pairs]  # the sums are free by now
    for i in range(p):
        for j in range(i + 1):
            V[i, j] = V[j, i] = mean_square * shape[pair_count(i) + j]
        for m in range(columns):
            left[m] = math.sqrt(mean_square) * shape[pairs + 1 + i * columns + m]
            G[i, m] = multiple * G[i, m] if multiple else 0.0
        _add_solved(network, pulls, state, left, G[i])


@helper
def _add_solved(network: Network, pulls: Pulls, state: Array, left: Array, G: Array) -> None:
    """Add to a row of G the solution of GL = `left`, by back-substitution."""
    p, r, factor = network.p, network.r, pulls.factor
    G[-1] += left[-1]
    for j in range(p - 1, -1, -1):
        pivot, ridge = factor[j, r + j], _RIDGE * abs(row_of(network, state, j)[r + j])
        entry = left[r + j] * pivot / (pivot * pivot + ridge + 1e-300)
        G[r + j] += entry
        for m in range(r + j):
            left[m] -= entry * factor[j, m]
    for k in range(r):
        for m in range(r):
            G[k] += left[m] * pulls.teacher_inverse[m, k]
