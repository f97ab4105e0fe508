"""One step of the dynamical mean-field equations, averaged over sampled paths.

A path is one sample's field h_t = m_t·z + v_t − η Σ_{r<t} R(t,r)·g_r, where g is its gradient
and v is Gaussian with covariance C. Paths lie in blocks of four vectors, whose history is
contiguous and stays in the cache through a step.
"""

import math
from typing import NamedTuple

import numpy as np

from sgdatlas.numerics import lanes, streams
from sgdatlas.numerics.jit import Array, helper, inline, kernel
from sgdatlas.numerics.lanes import WIDTH, Lanes, as_lanes, repeat, total, where

BLOCK = 4 * WIDTH
_JITTER = 1e-9  # C is nearly singular
_LOSS, _PULL, _DRAG = range(3)


class Model(NamedTuple):
    alpha: float
    eta: float
    b: float
    joins: float
    leaves: float
    temperature: float


class Paths(NamedTuple):
    random: Array
    teacher_fields: Array  # [block, 4]
    switches: Array  # [block, 4]
    normals: Array  # [block, step, 4], which the Cholesky factor of C turns into v
    gradients: Array  # [block, step, 4]
    curvatures: Array  # [block, step, 4], for the first blocks only: the response costs N³ each
    adjoints: Array  # [step, 4]
    sums: Array  # [g·g or response or scalars, step]


class Kernels(NamedTuple):
    m: Array
    a: Array  # the weight left on the start's orthogonal part
    loss: Array
    correlation: Array
    factor: Array
    response: Array
    noise: Array
    memory: Array


def new_solve(
    m0: float, steps: int, paths: int, subset: int, random: Array
) -> tuple[Paths, Kernels]:
    size, blocks, few = steps + 1, math.ceil(paths / BLOCK), math.ceil(min(subset, paths) / BLOCK)
    kernels = Kernels(*np.full((3, size), np.nan), *np.zeros((5, size, size)))
    kernels.m[0], kernels.a[0] = m0, math.sqrt(1 - m0**2)
    kernels.correlation[0, 0], kernels.factor[0, 0] = 1 - m0**2, math.sqrt(1 - m0**2 + _JITTER)
    shapes = (
        [(blocks, 4)] * 2 + [(blocks, size, 4)] * 2 + [(few, size, 4), (size, 4), (3, size + 2)]
    )
    return Paths(random, *(lanes.zeros(*shape) for shape in shapes)), kernels


@inline
def _weighted(weights: Array, history: Array) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    a = b = c = d = repeat(0.0)
    for r in range(weights.size):
        x = weights[r]
        a, b = a + x * history[r, 0], b + x * history[r, 1]
        c, d = c + x * history[r, 2], d + x * history[r, 3]
    return a, b, c, d


@helper
def _advance_block(model: Model, paths: Paths, kernels: Kernels, t: int, block: int) -> None:
    normals, gradients = as_lanes(paths.normals)[block], as_lanes(paths.gradients)[block]
    z, switches = as_lanes(paths.teacher_fields)[block], as_lanes(paths.switches)[block]
    sums, state, has_response = (
        as_lanes(paths.sums),
        streams.load(paths.random),
        block < len(paths.curvatures),
    )
    for k in range(4):
        state, normals[t, k], spare = streams.normal_pair(state)
        state, chance = streams.uniform(state)
        on = where(switches[k] > 0.0, 1.0 - model.leaves, model.joins) if t else repeat(model.b)
        switches[k] = where(chance <= on, 1.0 / model.b, 0.0)
        if t == 0:
            z[k] = spare
    streams.store(state, paths.random)

    v = _weighted(kernels.factor[t, : t + 1], normals)
    past = _weighted(kernels.response[t, :t], gradients)
    for k in range(4):
        h = kernels.m[t] * z[k] + v[k] - model.eta * past[k]
        residual = h * h - z[k] * z[k]
        gradients[t, k] = g = switches[k] * h * residual
        sums[2, _LOSS] += 0.25 * residual * residual
        sums[2, _PULL] += g * z[k]
        sums[2, _DRAG] += g * v[k]
        if has_response:
            as_lanes(paths.curvatures)[block, t, k] = switches[k] * (residual + 2.0 * h * h)
    g0, g1, g2, g3 = gradients[t, 0], gradients[t, 1], gradients[t, 2], gradients[t, 3]
    for r in range(t + 1):
        old = gradients[r]
        sums[0, r] += (g0 * old[0] + g1 * old[1]) + (g2 * old[2] + g3 * old[3])

    if has_response:  # ∂g_t/∂v_r for every r, in one backward pass
        curvatures, adjoints = as_lanes(paths.curvatures)[block], as_lanes(paths.adjoints)
        for r in range(t, -1, -1):
            later = _weighted(kernels.response[r, r + 1 : t + 1], adjoints[r + 1 :])
            for k in range(4):
                adjoints[r, k] = curvatures[r, k] * (
                    repeat(1.0) if r == t else -model.eta * later[k]
                )
                sums[1, r] += adjoints[r, k]


@kernel
def advance_paths(
    model: Model, paths: Paths, kernels: Kernels, t: int, first: int, last: int
) -> None:
    for block in range(first, last):
        _advance_block(model, paths, kernels, t, block)


@kernel
def close_step(model: Model, paths: Paths, kernels: Kernels, t: int) -> None:
    """Turn the sums into row t of the kernels, and prepare row t + 1 of C and R.

    The response is kept below its diagonal, and mirrored above it so that columns are contiguous.
    """
    m, a, loss, correlation, factor, response, noise, memory = kernels
    sums, eta = as_lanes(paths.sums), model.eta
    per_path = model.alpha / (BLOCK * len(paths.normals))
    per_response = model.alpha / (BLOCK * len(paths.curvatures))
    loss[t] = per_path / model.alpha * total(sums[2, _LOSS])
    overlap, drag = m[t] - eta * per_path * total(sums[2, _PULL]), per_path * total(sums[2, _DRAG])
    for r in range(t + 1):
        noise[t, r] = noise[r, t] = per_path * total(sums[0, r])
        memory[t, r] = per_response * total(sums[1, r])
        drag -= memory[t, r] * correlation[t, r]
    noise[t, t] += 2 * model.temperature / eta
    # Zero on average, by Stein's lemma. It cancels much of the noise of the few responses.
    memory[t, t] += drag / correlation[t, t]
    for kind in range(3):
        for r in range(sums.shape[1]):
            sums[kind, r] = repeat(0.0)
    if t + 1 == m.size:
        return

    new, kept, spread = response[t + 1], a[t], np.zeros(t + 1)
    for r in range(t + 1):
        kept -= eta * memory[t, r] * a[r]
        new[r] = response[t, r] if r < t else 1.0
        for j in range(r + 1, t + 1):
            new[r] -= eta * memory[t, j] * response[r, j]
    square = overlap**2 + kept**2
    for i in range(t + 1):
        for j in range(t + 1):
            spread[j] += eta**2 * new[i] * noise[i, j]
    for j in range(t + 1):
        square += spread[j] * new[j]
    norm = math.sqrt(square)
    m[t + 1], a[t + 1] = overlap / norm, kept / norm
    for r in range(t + 1):
        response[r, t + 1] = new[r] = new[r] / norm
    for r in range(t + 2):
        value = a[t + 1] * a[r]
        for j in range(r):
            value += spread[j] / norm * response[r, j]
        correlation[t + 1, r] = correlation[r, t + 1] = value
        for j in range(r):
            value -= factor[t + 1, j] * factor[r, j]
        factor[t + 1, r] = (
            value / factor[r, r] if r <= t else math.sqrt(max(value + _JITTER, _JITTER))
        )
