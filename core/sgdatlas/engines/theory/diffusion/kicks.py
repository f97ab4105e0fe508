"""One kick of the diffusion, compiled. `reference.kicked` is its plain twin.

The twin sums over a grid, whose size is exponential in the width. Here fresh random points stand
in for the grid at every kick, which gives the same covariance on average. A polynomial pull has
its variance far out in the tails, so half of the points are stretched along the direction of one
unit, and every point is weighted to make up for that.
"""

import math
from typing import NamedTuple

import numpy as np

from sgdatlas.engines.theory.averages.samples import fill_factor
from sgdatlas.model.data.teacher import label
from sgdatlas.model.network.layers import Network, Units
from sgdatlas.model.network.state import output_weight, row_of, set_scalars
from sgdatlas.model.parts import Parts, new_units
from sgdatlas.model.pull import fill_pulls
from sgdatlas.numerics import lanes, streams
from sgdatlas.numerics.jit import Array, helper, inline
from sgdatlas.numerics.lanes import WIDTH, as_lanes, repeat, sqrt, total
from sgdatlas.numerics.linalg import dot, gram_factor
from sgdatlas.numerics.references import by_reference
from sgdatlas.numerics.special import exp

VECTORS = 16  # of points in one kick
_STRETCH = 2.5  # of a field's spread, to reach the tails where a polynomial pull is large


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
    a: Array  # [student]
    b: Array  # the same, and 0
    units: Units


def new_kicker(parts: Parts) -> Kicker:
    """The caller seeds `streams`."""
    network, p, r = parts.network, parts.network.p, parts.network.r
    factor = np.zeros((r + p, r + p))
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
        lanes.zeros(p),
        lanes.zeros(p),
        new_units(parts),
    )


@helper
def sample(network: Network, parts: Parts, kicker: Kicker, state: Array, turn: int) -> None:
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
            extra = (_STRETCH - 1.0) * dot(directions[unit], z, unit + 1)
            for m in range(unit + 1):
                z[m] += extra * directions[unit, m]
        stretched = repeat(0.0)  # the density of such points, over the Gaussian's
        for unit in range(size):
            along = dot(directions[unit], z, unit + 1)
            stretched += exp(0.5 * (1.0 - _STRETCH**-2) * along * along)
        as_lanes(kicker.mass)[n] = 2.0 / (VECTORS * WIDTH) / (1.0 + stretched / (_STRETCH * size))
        _fill_pulls(network, parts, kicker, state, n)
    streams.store(data, kicker.streams)


@inline
def _fill_pulls(network: Network, parts: Parts, kicker: Kicker, state: Array, n: int) -> None:
    """Write the pulls at the points of vector `n`."""
    p, r, units, z = network.p, network.r, kicker.units, as_lanes(kicker.z)[n]
    for k in range(r):
        as_lanes(units.teacher_fields)[k] = dot(kicker.factor[k], z, k + 1)
    for i in range(p):
        as_lanes(units.fields)[i] = dot(kicker.factor[r + i], z, r + i + 1)
        as_lanes(kicker.a)[i] = repeat(output_weight(network, state, i))
    y = label(parts.data, network, units, z[r + p])
    fill_pulls(parts, units, y, as_lanes(kicker.a), as_lanes(kicker.b), repeat(1.0))
    for i in range(p):
        as_lanes(kicker.pulls)[n, i] = as_lanes(units.pulls)[i]
        as_lanes(kicker.pulls_on_a)[n, i] = as_lanes(units.pulls_on_a)[i]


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
    network: Network, parts: Parts, kicker: Kicker, state: Array, scale: float, outside: float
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
            radial += move[i, m] * factor[i, m] if parts.optimizer.spherical else 0.0
        for m in range(size):
            move[i, m] += (1.0 - radial) * factor[i, m]
        on_own_a = total(dot(weights, on_a[:, i], VECTORS))
        a = output_weight(network, state, i) + parts.optimizer.second_layer_rate * on_own_a
        set_scalars(network, state, i, a, 0.0)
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
    for i in range(p if parts.optimizer.spherical else 0):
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
def _weighted(weights: Array, first: Array, second: Array) -> float:
    product = repeat(0.0)
    for n in range(VECTORS):
        product += weights[n] * first[n] * second[n]
    return total(product)
