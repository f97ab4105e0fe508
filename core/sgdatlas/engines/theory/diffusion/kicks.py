"""One kick of the diffusion, compiled. `reference.kicked` is its plain twin.

The twin sums over a grid, whose size is exponential in the width. Here fresh random points stand
in for the grid at every kick, which gives the same covariance on average. A polynomial pull has
its variance far out in the tails, so half of the points are stretched along the direction of one
unit, and every point is weighted to make up for that.
"""

import math
from typing import NamedTuple

import numpy as np

from sgdatlas.engines.network import Network, Rule, activate, new_registers, row_of
from sgdatlas.engines.theory.equations.sampling import fill_factor
from sgdatlas.numerics import lanes, streams
from sgdatlas.numerics.jit import Array, helper, inline
from sgdatlas.numerics.lanes import WIDTH, as_lanes, repeat, sqrt, total
from sgdatlas.numerics.linalg import gram_factor
from sgdatlas.numerics.references import by_reference
from sgdatlas.numerics.special import exp

VECTORS = 16  # of points in one kick
_STRETCH = 2.5


@by_reference
class Kicker(NamedTuple):
    """Rows and columns count the teachers first."""

    streams: Array
    teacher_inverse: Array
    factor: Array  # L
    directions: Array  # its rows, of length 1
    move: Array  # [student, column]
    z: Array  # [vector, column], and then two more normals: the label's noise and the point's own
    mass: Array  # [vector]
    weights: Array  # [vector]
    pulls: Array  # [vector, student]
    pulls_on_a: Array  # [vector, student]
    fields: Array  # [row]
    unit_fields: Array
    activated: Array
    registers: Array


def new_kicker(network: Network) -> Kicker:
    """The caller seeds `streams`."""
    p, r = network.p, network.r
    most, factor = max(p, len(network.ridges)), np.zeros((r + p, r + p))
    factor[:r, :r] = gram_factor(network.P, r)
    return Kicker(
        lanes.zeros(4, dtype=np.uint64),
        np.ascontiguousarray(np.linalg.pinv(factor[:r, :r], rcond=1e-7)),
        factor,
        np.eye(r + p),
        np.zeros((p, r + p)),
        lanes.zeros(VECTORS, r + p + 3),
        lanes.zeros(VECTORS),
        lanes.zeros(VECTORS),
        lanes.zeros(VECTORS, p),
        lanes.zeros(VECTORS, p),
        lanes.zeros(r + p),
        lanes.zeros(most),
        lanes.zeros(2, most),
        new_registers(network, most),
    )


@helper
def sample(network: Network, rule: Rule, kicker: Kicker, state: Array, turn: int) -> None:
    """Draw the points of a kick at `state`, and their pulls. Units take turns to be stretched."""
    r, size = network.r, network.r + network.p
    factor, directions = kicker.factor, kicker.directions
    fill_factor(network, state, kicker.teacher_inverse, factor[r:])
    for row in range(r, size):
        length = _length(factor[row], row + 1)
        for m in range(row + 1):
            directions[row, m] = factor[row, m] / length if length else 1.0 * (m == row)

    data, points = streams.load(kicker.streams), as_lanes(kicker.z)
    for n in range(VECTORS):
        z = points[n]
        for m in range(0, size + 2, 2):
            data, z[m], z[m + 1] = streams.normal_pair(data)
        if n % 2:
            unit = (turn * (VECTORS // 2) + n // 2) % size
            extra = (_STRETCH - 1.0) * _dot(directions[unit], z, unit + 1)
            for m in range(unit + 1):
                z[m] += extra * directions[unit, m]
        stretched = repeat(0.0)  # the density of such points, over the Gaussian's
        for unit in range(size):
            along = _dot(directions[unit], z, unit + 1)
            stretched += exp(0.5 * (1.0 - _STRETCH**-2) * along * along)
        as_lanes(kicker.mass)[n] = 2.0 / (VECTORS * WIDTH) / (1.0 + stretched / (_STRETCH * size))
        _fill_pulls(network, rule, kicker, state, n)
    streams.store(data, kicker.streams)


@inline
def _fill_pulls(network: Network, rule: Rule, kicker: Kicker, state: Array, n: int) -> None:
    """Write u_i = (y − βf) a_i σ′(λ_i) and the pull on a_i, as `reference.pulls` gives them."""
    p, r, teachers, z = network.p, network.r, len(network.ridges), as_lanes(kicker.z)[n]
    fields, own = as_lanes(kicker.fields), as_lanes(kicker.unit_fields)
    activated = as_lanes(kicker.activated)
    for row in range(r + p):
        fields[row] = _dot(kicker.factor[row], z, row + 1)
    for k in range(teachers):
        own[k] = _dot(network.ridges[k], fields, r)
    activate(network.teacher, kicker.unit_fields, teachers, kicker.activated, kicker.registers)
    error = _dot(network.teacher_weights, activated[0], teachers) + math.sqrt(rule.noise) * z[r + p]
    for i in range(p):
        own[i] = fields[r + i]
    activate(network.student, kicker.unit_fields, p, kicker.activated, kicker.registers)
    for i in range(p):
        error -= rule.feedback / p * row_of(network, state, i)[-1] * activated[0, i]
    for i in range(p):
        as_lanes(kicker.pulls)[n, i] = error * row_of(network, state, i)[-1] * activated[1, i]
        as_lanes(kicker.pulls_on_a)[n, i] = error * activated[0, i]


@helper
def moments(network: Network, kicker: Kicker, state: Array) -> tuple[float, float, float]:
    """Of the sampled pulls on a unit's cosine with the first teacher, return the largest mean
    square, and the second and fourth moments averaged over the units.
    """
    z, mass, pulls = as_lanes(kicker.z), as_lanes(kicker.mass), as_lanes(kicker.pulls)
    largest = second = fourth = 0.0
    for i in range(network.p):
        squares = fourths = repeat(0.0)
        for n in range(VECTORS):
            square = pulls[n, i] * z[n, 0] * (pulls[n, i] * z[n, 0])
            squares, fourths = squares + mass[n] * square, fourths + mass[n] * square * square
        norm = max(row_of(network, state, i)[network.r + i], 1e-30)
        largest = max(largest, total(squares) / norm)
        second, fourth = second + total(squares) / norm, fourth + total(fourths) / norm**2
    return largest, second / network.p, fourth / network.p


@helper
def kick(
    network: Network, rule: Rule, kicker: Kicker, state: Array, scale: float, outside: float
) -> None:
    """Add `scale` times a Gaussian with the covariance of the sampled (u zᵀ, u_a, outside·uuᵀ)."""
    p, r, size, move = network.p, network.r, network.r + network.p, kicker.move
    z, mass, weights = as_lanes(kicker.z), as_lanes(kicker.mass), as_lanes(kicker.weights)
    pulls, on_a, factor = as_lanes(kicker.pulls), as_lanes(kicker.pulls_on_a), kicker.factor[r:]
    all_weights = all_mass = repeat(0.0)
    for n in range(VECTORS):
        weights[n] = scale * sqrt(mass[n]) * z[n, size + 1]
        all_weights, all_mass = all_weights + weights[n], all_mass + mass[n]
    centre = total(all_weights) / total(all_mass)
    for n in range(VECTORS):
        weights[n] -= centre * mass[n]

    for i in range(p):
        radial = 0.0
        for m in range(size):
            move[i, m] = _weighted(weights, pulls[:, i], z[:, m])
            radial += move[i, m] * factor[i, m] if rule.update.spherical else 0.0
        for m in range(size):
            move[i, m] += (1.0 - radial) * factor[i, m]
        on_own_a = total(_dot(weights, on_a[:, i], VECTORS))
        row_of(network, state, i)[-1] += rule.update.second_layer_rate * on_own_a
    _write_overlaps(network, kicker.factor, move, state)
    for i in range(p):
        # Real steps only add to a norm here. Where a Gaussian would halve one, it is no model of
        # them, and a unit that it shrank would seem to point at the teacher.
        change = outside * _weighted(weights, pulls[:, i], pulls[:, i])
        if change < -0.5 * row_of(network, state, i)[r + i]:
            outside = 0.0
    for i in range(p):
        for j in range(i + 1):
            row_of(network, state, i)[r + j] += outside * _weighted(
                weights, pulls[:, i], pulls[:, j]
            )
    # Factoring again cuts off whatever part of that last term no real weights could have.
    fill_factor(network, state, kicker.teacher_inverse, factor)
    for i in range(p if rule.update.spherical else 0):
        length = _length(factor[i], size)
        for m in range(size):
            factor[i, m] /= length
    _write_overlaps(network, kicker.factor, factor, state)


@helper
def _write_overlaps(network: Network, teachers: Array, students: Array, state: Array) -> None:
    r = network.r
    for i in range(network.p):
        for n in range(r + i + 1):
            other, overlap = teachers[n] if n < r else students[n - r], 0.0
            for m in range(other.size):
                overlap += students[i, m] * other[m]
            row_of(network, state, i)[n] = overlap
            if n >= r:
                row_of(network, state, n - r)[r + i] = overlap


@inline
def _length(row: Array, count: int) -> float:
    square = 0.0
    for m in range(count):
        square += row[m] * row[m]
    return math.sqrt(square)


@inline
def _dot(first: Array, second: Array, count: int) -> lanes.Lanes:
    product = repeat(0.0)
    for m in range(count):
        product += first[m] * second[m]
    return product


@inline
def _weighted(weights: Array, first: Array, second: Array) -> float:
    product = repeat(0.0)
    for n in range(VECTORS):
        product += weights[n] * first[n] * second[n]
    return total(product)
