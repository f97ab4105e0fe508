"""The noise term E[ℰ² σ'σ'] for any activation, estimated on fixed Sobol points.

The estimate is rescaled by the exact E ℰ² over its own estimate of that. This removes the largest
part of the error, and makes it vanish with the risk.
"""

import math
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from sgdatlas.engines.theory.equations.points import sobol_points
from sgdatlas.model.network.layers import HINGE, Network, activate, activate_hinge, layer_registers
from sgdatlas.model.network.state import row_of
from sgdatlas.model.setup import Setup, teacher_output
from sgdatlas.numerics import lanes
from sgdatlas.numerics.jit import Array, helper, inline
from sgdatlas.numerics.lanes import WIDTH, as_lanes, repeat_like, total
from sgdatlas.numerics.linalg import factor_and_inverse
from sgdatlas.numerics.references import by_reference

BLOCK = 16  # vectors of points at a time; more would leave the first-level cache
_POINTS_PER_FIELD = 8
_JITTER = 1e-14
_SINGLE_ROUNDING = 1e-7
_LEAST_IN_SINGLES, _MOST_IN_SINGLES = 1e-12, 1e12  # of E ℰ², far from the ends of their range


@by_reference
class _Batch(NamedTuple):
    """The points and the room to average over them, all in one precision."""

    points: Array  # [block, field, vector]
    labels: Array  # [block, vector]: the teacher's output
    factor: Array  # [student, field]
    fields: Array  # [vector]
    activated: Array  # [student, σ or σ', vector], for an even number of students
    residuals: Array  # [vector]
    products: Array  # [student, student], likewise


@by_reference
class Samples(NamedTuple):
    teacher_inverse: Array
    registers: Array
    doubles: _Batch
    singles: _Batch  # without points, unless the student is a hinge


def new_samples(setup: Setup, network: Network, count: int, scramble: int) -> Samples:
    """With `count` 0, there are no points, and the noise term cannot be asked for."""
    p, r = setup.p if count else 0, setup.r
    points = _points(r + p, count, scramble) if count else np.zeros((0, r, BLOCK, WIDTH))
    teacher_factor, teacher_inverse = factor_and_inverse(network.P)
    labels = teacher_output(setup, np.moveaxis(points[:, :r], 1, -1) @ teacher_factor.T)
    blocks = len(points) * (network.student.kind == HINGE)
    return Samples(
        teacher_inverse,
        layer_registers(network, BLOCK),
        _new_batch(points, labels, p),
        _new_batch(_in_singles(points[:blocks]), _in_singles(labels[:blocks]), p),
    )


def _in_singles(blocks: Array) -> Array:
    """Put two blocks into the lanes of one."""
    singles = lanes.zeros(len(blocks) // 2, *blocks.shape[1:-1], dtype=np.float32)
    singles[..., :WIDTH], singles[..., WIDTH:] = blocks[::2], blocks[1::2]
    return singles


def _new_batch(points: Array, labels: Array, p: int) -> _Batch:
    even, zeros = p + p % 2, partial(lanes.zeros, dtype=points.dtype.type)
    return _Batch(
        points,
        np.ascontiguousarray(labels),
        np.zeros((p, points.shape[1]), points.dtype),
        fields=zeros(BLOCK),
        activated=zeros(even, 2, BLOCK),
        residuals=zeros(BLOCK),
        products=zeros(even, even),
    )


@lru_cache(maxsize=128)
def _points(dimensions: int, count: int, scramble: int) -> Array:
    """Return Gaussian points whose mean and covariance are exactly right."""
    count = max(count, 2 ** math.ceil(math.log2(_POINTS_PER_FIELD * dimensions)))
    z = ndtri(sobol_points(dimensions, count, scramble))
    z -= z.mean(axis=0)
    z = np.linalg.inv(np.linalg.cholesky(z.T @ z / count)) @ z.T
    points = lanes.zeros(count // (BLOCK * WIDTH), dimensions, BLOCK)
    points[:] = z.reshape(dimensions, -1, BLOCK, WIDTH).swapaxes(0, 1)
    return points


@helper
def fill_sampled_noise(
    network: Network,
    state: Array,
    weights: Array,
    mean_square: float,
    allowed: float,
    samples: Samples,
    out: Array,
) -> None:
    """Write out[i, j] for j ≤ i. `weights` are the students' weights in the residual.

    A hinge is averaged in single precision if the rounding error is then below `allowed`.
    """
    factor, singles, size = samples.doubles.factor, samples.singles, 0.0
    fill_factor(network, state, samples.teacher_inverse, factor)
    for i in range(network.p):
        size += weights[i] * weights[i] * row_of(network, state, i)[network.r + i]
    rounding = _SINGLE_ROUNDING * math.sqrt(mean_square * (size + mean_square))
    if (
        singles.points.size
        and rounding < allowed
        and _LEAST_IN_SINGLES < mean_square < _MOST_IN_SINGLES
    ):
        for i in range(network.p):
            for m in range(network.r + i + 1):
                singles.factor[i, m] = factor[i, m]
        _average(network, weights, mean_square, singles, None, out)
    else:
        _average(network, weights, mean_square, samples.doubles, samples.registers, out)


@helper
def _average(
    network: Network,
    weights: Array,
    mean_square: float,
    batch: _Batch,
    registers: Array | None,
    out: Array,
) -> None:
    """Without `registers` the student is a hinge, the one kind that works in either precision."""
    p, r = network.p, network.r
    points, labels, fields = as_lanes(batch.points), as_lanes(batch.labels), as_lanes(batch.fields)
    activated, residuals = as_lanes(batch.activated), as_lanes(batch.residuals)
    products, squares = as_lanes(batch.products), repeat_like(points, 0.0)
    for i in range(len(products)):
        for j in range(len(products)):
            products[i, j] = repeat_like(points, 0.0)

    for block in range(len(points)):
        for n in range(BLOCK):
            residuals[n] = labels[block, n]
        for i in range(p):
            fill_field(batch.factor[i], r + i + 1, points[block], fields)
            if registers is None:
                activate_hinge(network.student, fields, BLOCK, activated[i])
            else:
                activate(network.student, batch.fields, BLOCK, batch.activated[i], registers)
            weight = repeat_like(points, weights[i])
            for n in range(BLOCK):
                residuals[n] += weight * activated[i, 0, n]
        for n in range(BLOCK):
            squares += residuals[n] * residuals[n]
        for i in range(p):
            for n in range(BLOCK):
                activated[i, 1, n] *= residuals[n]
        _add_products(activated, products)

    scale = mean_square / max(total(squares), 1e-300)
    for i in range(p):
        for j in range(i + 1):
            out[i, j] = scale * total(products[i, j])


@inline
def _add_products(activated: Array, out: Array) -> None:
    """Add the inner products of the slopes for j ≤ i, two units by two, which halves the loads."""
    for half_i in range(len(activated) // 2):
        for half_j in range(half_i + 1):
            i, j = 2 * half_i, 2 * half_j
            u, v, x, y = activated[i, 1], activated[i + 1, 1], activated[j, 1], activated[j + 1, 1]
            a, b, c, d = out[i, j], out[i, j + 1], out[i + 1, j], out[i + 1, j + 1]
            for n in range(BLOCK):
                a, b, c, d = a + u[n] * x[n], b + u[n] * y[n], c + v[n] * x[n], d + v[n] * y[n]
            out[i, j], out[i, j + 1], out[i + 1, j], out[i + 1, j + 1] = a, b, c, d


@inline
def fill_field(mixture: Array, count: int, points: Array, out: Array) -> None:
    """Mix the first `count` coordinates of a block of points, four vectors at a time."""
    for quarter in range(BLOCK // 4):
        a = b = c = d = repeat_like(points, 0.0)
        for m in range(count):
            entry, z = mixture[m], points[m][4 * quarter :]
            a, b, c, d = a + entry * z[0], b + entry * z[1], c + entry * z[2], d + entry * z[3]
        four = out[4 * quarter :]
        four[0], four[1], four[2], four[3] = a, b, c, d


@helper
def fill_factor(network: Network, state: Array, teacher_inverse: Array, factor: Array) -> None:
    """Write the students' rows of a Cholesky factor of Σ, with jitter to keep it continuous.

    No entry may use more than the row's remaining variance, so a singular Σ does no harm.
    """
    p, r = network.p, network.r
    for i in range(p):
        row = row_of(network, state, i)
        remaining = row[r + i] * (1.0 + _JITTER)
        for m in range(r + i):
            entry = 0.0
            if m < r:
                for k in range(r):
                    entry += teacher_inverse[m, k] * row[k]
            else:
                for k in range(m):
                    entry += factor[i, k] * factor[m - r, k]
                entry = (row[m] - entry) / max(factor[m - r, m], 1e-150)
                room = math.sqrt(max(remaining, 0.0))
                entry = max(min(entry, room), -room)
            factor[i, m] = entry
            remaining -= entry * entry
        factor[i, r + i] = math.sqrt(max(remaining, _JITTER * abs(row[r + i])))
