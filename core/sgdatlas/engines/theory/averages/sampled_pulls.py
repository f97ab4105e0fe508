"""G and V for any loss, lookahead and teacher, as averages over fixed points with masses.

    u_i = −∂ℓ/∂f · a_i σ′(λ_i)         E[uλᵀ] = GΣ         V = E[uuᵀ]

With lookahead ρ, u is taken at the fields λ + (ρ/p) u(λ) (Arnaboldi et al. 2024, Repetita iuvant).
The fields are λ = Lz for standard normal points z, so GL = E[uzᵀ], also where u jumps.

Where the square loss has its G from pairs of fields, only what the best multiple of that loss
leaves over is sampled. `reference.averages` is the plain twin.
"""

import math
from typing import NamedTuple

from sgdatlas.engines.theory.averages.base import (
    Averages,
    Resolution,
    fill_averages,
    new_averages,
    risk_of,
)
from sgdatlas.engines.theory.averages.i3 import fill_drift
from sgdatlas.engines.theory.averages.points import gaussian_points
from sgdatlas.engines.theory.averages.samples import (
    BLOCK,
    JUMP,
    LEAST_RISK,
    Batch,
    add_products,
    clear_products,
    fill_factor,
    fill_outputs,
    in_blocks,
    new_batch,
)
from sgdatlas.engines.theory.averages.series import Series, new_series
from sgdatlas.model import pull
from sgdatlas.model.network.layers import ERF, Network
from sgdatlas.model.network.state import output_weight, pair_count, row_of
from sgdatlas.model.parts import Parts, new_registers, parts_of
from sgdatlas.model.setup import Setup, classifies
from sgdatlas.numerics import lanes
from sgdatlas.numerics.interpreter import interpret
from sgdatlas.numerics.jit import Array, helper, implements, inline
from sgdatlas.numerics.lanes import Lanes, as_lanes, repeat, total, where
from sgdatlas.numerics.linalg import factor_and_inverse
from sgdatlas.numerics.ode.integrator import FAST_TERMS
from sgdatlas.numerics.references import by_reference

_RIDGE = 1e-10  # of a unit's variance: directions thinner than this are left out of G
_BLOWN_UP = 1e12  # an excess risk. Wrong signs are bounded, and would hide a blow-up


@by_reference
class Quadrature(NamedTuple):
    batch: Batch
    masses: Array  # [block, vector], and so are the next two
    roots: Array  # of the masses
    normals: Array  # the labels' noise, over √Δ
    teacher_inverse: Array
    registers: Array
    classifies: bool


@by_reference
class SampledPulls(NamedTuple):
    quadrature: Quadrature
    series: Series  # unused if the teacher is rough
    errors: Array  # [the loss's or the square's, vector]
    pulled: Array  # [vector]
    sums: Array  # [the loss's or the square's, student, coordinate], and last the pull on a


def new_quadrature(setup: Setup, resolution: Resolution) -> Quadrature:
    parts, dimensions = parts_of(setup), setup.r + setup.p + (setup.noise > 0)
    is_rough, (count, _, scramble) = parts.network.teacher.is_rough, resolution
    z, masses = gaussian_points(setup.r, dimensions, count, scramble, is_rough)
    return Quadrature(
        new_batch(setup, z),
        in_blocks(masses),
        in_blocks(masses**0.5),
        in_blocks(z[-1]),
        factor_and_inverse(parts.network.P)[1],
        new_registers(parts, BLOCK),
        classifies(setup),
    )


def new_sampled_pulls(setup: Setup, resolution: Resolution) -> tuple[SampledPulls, Averages]:
    parts, p, columns = parts_of(setup), setup.p, setup.r + setup.p + 1
    network, quadrature = parts.network, new_quadrature(setup, resolution)
    kinds = network.student.kind, network.teacher.kind
    by_series = max(kinds) > ERF and not network.teacher.is_rough
    series = new_series(setup, resolution.terms * by_series)
    scratch = lanes.zeros(2, BLOCK), lanes.zeros(BLOCK), lanes.zeros(2, p, columns)
    jump = JUMP * parts.has_kinks * float((quadrature.masses**2).sum())
    least_risk = LEAST_RISK * (by_series or parts.has_kinks)
    averages = new_averages(network, p * (columns + 1), jump, jump, least_risk)
    return SampledPulls(quadrature, series, *scratch), averages


@inline
def fill_losses(parts: Parts, quadrature: Quadrature, block: int) -> int:
    """Evaluate the loss at the outputs, and return the register that holds it and its slope."""
    loss, batch, noise = parts.loss, quadrature.batch, math.sqrt(parts.data.noise)
    answers, normals = as_lanes(batch.answers)[block], as_lanes(quadrature.normals)[block]
    for n in range(BLOCK):
        as_lanes(batch.outputs)[BLOCK + n] = answers[n] + noise * normals[n]
    interpret(loss.code, loss.numbers, batch.outputs, BLOCK, quadrature.registers)
    return len(loss.code) - 1


@inline
def add_misses(
    quadrature: Quadrature, block: int, squares: Lanes, wrong: Lanes
) -> tuple[Lanes, Lanes]:
    """Add a block's part of E ℰ², and of the share of wrong signs."""
    outputs, answers = as_lanes(quadrature.batch.outputs), as_lanes(quadrature.batch.answers)[block]
    for n in range(BLOCK):
        mass, gap = as_lanes(quadrature.masses)[block, n], answers[n] - outputs[n]
        squares += mass * gap * gap
        agreement = answers[n] * outputs[n]
        wrong += where(agreement < 0.0, mass, where(agreement == 0.0, 0.5 * mass, 0.0))
    return squares, wrong


@inline
def _judged(quadrature: Quadrature, squares: Lanes, wrong: Lanes) -> float:
    if not quadrature.classifies:
        return 0.5 * total(squares)
    return total(wrong) if 0.5 * total(squares) < _BLOWN_UP else math.inf


@implements(risk_of, SampledPulls)
def _risk(method: SampledPulls, network: Network, state: Array) -> float:
    if not network.teacher.is_rough:
        return risk_of(method.series, network, state)
    quadrature, batch = method.quadrature, method.quadrature.batch
    squares = wrong = repeat(0.0)
    fill_factor(network, state, quadrature.teacher_inverse, batch.factor)
    for block in range(len(batch.points)):
        fill_outputs(network, state, batch, block, quadrature.registers)
        squares, wrong = add_misses(quadrature, block, squares, wrong)
    return _judged(quadrature, squares, wrong)


@implements(fill_averages, SampledPulls)
def _fill(
    method: SampledPulls, parts: Parts, state: Array, terms: int, rounding: float, out: Averages
) -> None:
    network, quadrature, G, slow = parts.network, method.quadrature, out.G, out.slow
    p, pairs, columns = network.p, pair_count(network.p), network.r + network.p + 1
    out.errors[1] = 1.0
    if not network.teacher.is_rough:
        risk = risk_of(method.series, network, state)
        fill_drift(parts, method.series.pairs, state, risk, 1.0, out)
    out.errors[1] += parts.data.noise
    fill_factor(network, state, quadrature.teacher_inverse, quadrature.batch.factor)
    if terms != FAST_TERMS:
        _sample(parts, method, state, out)

    error, multiple, left = out.errors[1], slow[pairs], method.sums[0, 0, :, 0]  # free by now
    for i in range(p):
        for j in range(i + 1):
            out.V[i, j] = error * slow[pair_count(i) + j]
        for m in range(columns):
            left[m] = math.sqrt(error) * slow[pairs + 1 + i * columns + m]
        for m in range(columns - 1):
            G[i, m] = multiple * G[i, m] if multiple else 0.0
        if parts.optimizer.second_layer_rate:
            out.on_a[i] = left[-1] + (multiple * out.on_a[i] if multiple else 0.0)
            out.squares_on_a[i] = error * slow[pairs + 1 + p * columns + i]
        _add_solved(network, quadrature, state, left, G[i])


@helper
def _sample(parts: Parts, method: SampledPulls, state: Array, out: Averages) -> None:
    """Write `out.slow`, and the risk if the teacher is rough."""
    network, quadrature, batch = parts.network, method.quadrature, method.quadrature.batch
    p, columns, lookahead = network.p, network.r + network.p + 1, parts.optimizer.lookahead
    activated, outputs = as_lanes(batch.activated), as_lanes(batch.outputs)
    errors, sums = as_lanes(method.errors), as_lanes(method.sums)
    squares = wrong = shared = residuals = repeat(0.0)
    squares_on_a = out.slow[pair_count(p) + 1 + p * columns :]
    clear_products(batch)
    for i in range(p):
        squares_on_a[i] = 0.0
        for m in range(columns):
            sums[0, i, m] = sums[1, i, m] = repeat(0.0)

    for block in range(len(batch.points)):
        for look in range(2 if lookahead else 1):
            for i in range(p * look):
                step = lookahead / p * output_weight(network, state, i)
                for n in range(BLOCK):
                    as_lanes(batch.fields)[i, n] += step * errors[0, n] * activated[i, 1, n]
            fill_outputs(network, state, batch, -look if look else block, quadrature.registers)
            slopes = as_lanes(quadrature.registers)[fill_losses(parts, quadrature, block), 1]
            for n in range(BLOCK):
                errors[0, n] = -slopes[n]
            if look == 0 and network.teacher.is_rough:
                squares, wrong = add_misses(quadrature, block, squares, wrong)
            elif look == 0:
                for n in range(BLOCK):
                    errors[1, n] = outputs[BLOCK + n] - outputs[n]
                _add_pulls(method, block, errors[1], sums[1])
        pull.shape(parts, state, errors[0], activated)
        _add_pulls(method, block, errors[0], sums[0])
        for n in range(BLOCK):
            weighted = as_lanes(quadrature.masses)[block, n] * errors[1, n]
            shared += weighted * errors[0, n]
            residuals += weighted * errors[1, n]
            errors[0, n] *= as_lanes(quadrature.roots)[block, n]
        for i in range(p):
            for n in range(BLOCK):
                activated[i, 1, n] *= errors[0, n]
        add_products(batch)
        for i in range(
            p if parts.optimizer.is_normalised and parts.optimizer.second_layer_rate else 0
        ):
            for n in range(BLOCK):
                activated[i, 0, n] *= errors[0, n]
            squares_on_a[i] += total(_dot(activated[i, 0], activated[i, 0])) / out.errors[1]

    slow, pairs, error = out.slow, pair_count(p), out.errors[1]
    slow[pairs] = multiple = total(shared) / max(total(residuals), 1e-300)
    for i in range(p):
        a, left = output_weight(network, state, i), slow[pairs + 1 + i * columns :]
        for j in range(i + 1):
            layer = a * output_weight(network, state, j)
            slow[pair_count(i) + j] = layer * total(as_lanes(batch.products)[i, j]) / error
        for m in range(columns):
            rest = total(sums[0, i, m] - multiple * sums[1, i, m]) / math.sqrt(error)
            left[m] = rest * (a if m < columns - 1 else 1.0)
    if network.teacher.is_rough:
        out.errors[0] = _judged(quadrature, squares, wrong)


@helper
def _add_pulls(method: SampledPulls, block: int, errors: Array, sums: Array) -> None:
    """Add one block's part of E[error·σ′(λ_i) z] and E[error·σ(λ_i)] to row i of `sums`."""
    batch, masses = method.quadrature.batch, as_lanes(method.quadrature.masses)[block]
    points, activated = as_lanes(batch.points)[block], as_lanes(batch.activated)
    pulled = as_lanes(method.pulled)
    for i in range(len(sums)):
        for n in range(BLOCK):
            pulled[n] = masses[n] * errors[n]
        sums[i, -1] += _dot(pulled, activated[i, 0])
        for n in range(BLOCK):
            pulled[n] *= activated[i, 1, n]
        for m in range(len(points)):
            sums[i, m] += _dot(pulled, points[m])


@inline
def _dot(first: Array, second: Array) -> Lanes:
    even = odd = repeat(0.0)
    for n in range(0, BLOCK, 2):
        even, odd = even + first[n] * second[n], odd + first[n + 1] * second[n + 1]
    return even + odd


@helper
def _add_solved(
    network: Network, quadrature: Quadrature, state: Array, left: Array, G: Array
) -> None:
    """Add to a row of G the solution of GL = `left`, by back-substitution."""
    p, r, factor = network.p, network.r, quadrature.batch.factor
    for j in range(p - 1, -1, -1):
        pivot, ridge = factor[j, r + j], _RIDGE * abs(row_of(network, state, j)[r + j])
        entry = left[r + j] * pivot / (pivot * pivot + ridge + 1e-300)
        G[r + j] += entry
        for m in range(r + j):
            left[m] -= entry * factor[j, m]
    for k in range(r):
        for m in range(r):
            G[k] += left[m] * quadrature.teacher_inverse[m, k]
