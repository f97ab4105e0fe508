"""Exact SGD for one unit on the sphere, where a step updates the overlap m and nothing else:

    m ← (m + u v √(1 − m²)) / √(1 + u²(v² + s)),   u = (γ/d)(y − f) a σ'(λ),

with λ and v standard normal and s ~ χ²(d − 2). The draws and the student's response do not
depend on m, so they are made a block at a time, and only the teacher waits for the last step.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Polynomial

from sgdatlas.engines.theory.single_index.drift import coefficients
from sgdatlas.engines.theory.single_index.smoothing import smoothed_slope
from sgdatlas.model.network.activations import Hermite
from sgdatlas.model.network.layers import POLYNOMIAL, Layer, Network, activate, layer_registers
from sgdatlas.model.optimizers.schedule import multiple_at
from sgdatlas.model.parts import Parts
from sgdatlas.model.setup import Setup, student_of
from sgdatlas.numerics import lanes, streams
from sgdatlas.numerics.jit import Array, helper, inline, kernel
from sgdatlas.numerics.lanes import Lanes, any_lane, as_lanes, larger, repeat, sqrt, where
from sgdatlas.numerics.references import by_reference

_BLOCK = 32


class Variant(NamedTuple):
    """Changes to plain SGD that only this chain can make. Both need polynomial activations."""

    oracle: bool = False  # γ(m) = S/(mN), which reads the true overlap
    smoothing: float = 0.0  # the radius s over which the loss is averaged


PLAIN = Variant()


@by_reference
class Walkers(NamedTuple):
    steps: Array
    streams: Array
    rate: Array
    ends: Array
    m: Array
    a: Array
    draws: Array  # [λ, v, v² + s or label noise, step of the block]
    student: Array  # [σ or σ', step of the block]
    field: Array
    teacher: Array
    registers: Array
    oracle: Array  # [S or mN, power of m]; empty without an oracle
    smoothed: Array  # the slope, over [power of ρ²/(d − 1), power of λ]; empty without smoothing


def new_walkers(setup: Setup, network: Network, data: Array, variant: Variant) -> Walkers:
    oracle, smoothed, student = np.zeros((2, 0)), np.zeros((0, 0)), student_of(setup)
    if variant.oracle:
        moments = coefficients(setup)
        noise = moments.noise.trim(1e-12 * np.abs(moments.noise.coef).max()).convert(
            kind=Polynomial
        )
        oracle = np.zeros((2, max(len(moments.signal), len(noise) + 1)))
        oracle[0, : len(moments.signal)], oracle[1, 1 : len(noise) + 1] = (
            moments.signal.coef,
            noise.coef,
        )
    if variant.smoothing and isinstance(student, Hermite):
        smoothed = smoothed_slope(student, variant.smoothing, setup.d)
    sizes = [(1,), (2,), (1,), (1,), (4, _BLOCK), (2, _BLOCK), (1,), (2, 1)]
    buffers = [lanes.zeros(*shape) for shape in sizes]
    return Walkers(
        np.zeros(1, np.int64), data, *buffers, layer_registers(network, _BLOCK), oracle, smoothed
    )  # type: ignore[call-arg]


@inline
def _horner(coefficients: Array, x: Lanes) -> Lanes:
    value = repeat(coefficients[-1])
    for power in range(coefficients.size - 2, -1, -1):
        value = value * x + coefficients[power]
    return value


@inline
def _response(teacher: Layer, walkers: Walkers, field: Lanes) -> Lanes:
    if teacher.kind == POLYNOMIAL:  # the next step waits for this, so keep it out of memory
        return _horner(teacher.monomials[0, : teacher.degree + 1], field)
    as_lanes(walkers.field)[0] = field
    activate(teacher, walkers.field, 1, walkers.teacher, walkers.registers)
    return as_lanes(walkers.teacher)[0, 0]


@helper
def _draw_block(network: Network, parts: Parts, walkers: Walkers) -> None:
    draws, data = as_lanes(walkers.draws), streams.load(walkers.streams)
    for n in range(_BLOCK):
        data, draws[0, n], draws[1, n] = streams.normal_pair(data)
    for row in range(2, 4 if parts.data.noise else 3):
        for n in range(_BLOCK // 2):
            data, draws[row, 2 * n], draws[row, 2 * n + 1] = streams.normal_pair(data)
    for n in range(_BLOCK):
        data, rest = streams.chi_squared(data, repeat(parts.data.d - 2), draws[2, n])
        draws[2, n] = rest + draws[1, n] * draws[1, n]
    streams.store(data, walkers.streams)
    activate(network.student, walkers.draws[0], _BLOCK, walkers.student, walkers.registers)
    for n in range(_BLOCK if walkers.smoothed.size else 0):
        slope = repeat(0.0)
        for power in range(len(walkers.smoothed) - 1, -1, -1):
            slope = slope * draws[2, n] / (parts.data.d - 1) + _horner(
                walkers.smoothed[power], draws[0, n]
            )
        as_lanes(walkers.student)[1, n] = slope


@kernel
def advance(
    network: Network,
    parts: Parts,
    walkers: Walkers,
    cosine: float,
    stops: bool,
    marks: Array,
    states: Array,
    budget: int,
) -> int:
    """As `chain.advance`. On the sphere nothing can diverge."""
    draws, student, ends = (
        as_lanes(walkers.draws),
        as_lanes(walkers.student),
        as_lanes(walkers.ends),
    )
    m, a, escaped_at = as_lanes(walkers.m)[0], as_lanes(walkers.a)[0], ends[0]
    steps, recorded, pause = walkers.steps[0], 0, walkers.steps[0] + budget
    noise_size = math.sqrt(parts.data.noise)
    while True:
        if cosine:
            escaped_at = where((escaped_at == math.inf) & (abs(m) >= cosine), steps, escaped_at)
        while recorded < marks.size and marks[recorded] == steps:
            state = as_lanes(states)[recorded]
            state[0], state[1], state[2] = m, repeat(1.0), a
            recorded += 1
        if (
            recorded == marks.size
            or steps == pause
            or (stops and not any_lane(escaped_at == math.inf))
        ):
            break
        n, age = steps % _BLOCK, steps / parts.data.d
        if n == 0:
            _draw_block(network, parts, walkers)
        rate = as_lanes(walkers.rate)[0] * multiple_at(
            parts.optimizer.schedule, age, age >= parts.optimizer.schedule.onset
        )
        if walkers.oracle.size:
            seen = larger(abs(m), parts.data.d**-0.5)  # below chance, the overlap says nothing
            rate = (
                abs(_horner(walkers.oracle[0], seen) / _horner(walkers.oracle[1], seen))
                / parts.data.d
            )
        across = sqrt(larger(1.0 - m * m, 0.0))
        field = network.ridges[0, 0] * (m * draws[0, n] + across * draws[1, n])
        rest = noise_size * draws[3, n] - parts.loss.feedback * a * student[0, n]
        residual = network.teacher_weights[0] * _response(network.teacher, walkers, field) + rest
        u = residual * (rate * a * student[1, n])
        m = (m + u * draws[1, n] * across) / sqrt(1.0 + u * u * draws[2, n])
        steps += 1
    as_lanes(walkers.m)[0], ends[0], walkers.steps[0] = m, escaped_at, steps
    return recorded
