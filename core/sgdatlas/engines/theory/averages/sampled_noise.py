"""For any activation: I₂ and I₃ by series, and E[ℰ² σ'σ'] estimated on fixed Sobol points.

The estimate is rescaled by the exact E ℰ² over its own estimate of that. This removes the largest
part of the error, and makes it vanish with the risk.
"""

import math
from typing import NamedTuple

import numpy as np

from sgdatlas.engines.theory.averages.base import (
    Averages,
    Resolution,
    fill_averages,
    new_averages,
    risk_of,
)
from sgdatlas.engines.theory.averages.i3 import fill_drift, fill_variance
from sgdatlas.engines.theory.averages.points import equal_points
from sgdatlas.engines.theory.averages.samples import (
    BLOCK,
    JUMP,
    LEAST_RISK,
    Batch,
    add_products,
    clear_products,
    fill_factor,
    fill_outputs,
    new_batch,
)
from sgdatlas.engines.theory.averages.series import Series, new_series
from sgdatlas.model.network.layers import HINGE, Network, layer_registers
from sgdatlas.model.network.state import output_weight, row_of
from sgdatlas.model.parts import Parts, parts_of
from sgdatlas.model.setup import Setup
from sgdatlas.numerics.jit import Array, helper, implements, inline
from sgdatlas.numerics.lanes import as_lanes, repeat_like, total
from sgdatlas.numerics.linalg import factor_and_inverse
from sgdatlas.numerics.ode.integrator import FAST_TERMS, SLOW_TERM
from sgdatlas.numerics.references import by_reference

_SINGLE_ROUNDING = 1e-7
_LEAST_IN_SINGLES, _MOST_IN_SINGLES = 1e-12, 1e12  # of E ℰ², far from the ends of their range


@by_reference
class SampledNoise(NamedTuple):
    series: Series
    teacher_inverse: Array
    registers: Array
    doubles: Batch
    singles: Batch  # without points, unless the student is a hinge


def new_sampled_noise(setup: Setup, resolution: Resolution) -> tuple[SampledNoise, Averages]:
    network = parts_of(setup).network
    z = equal_points(setup.r + setup.p, resolution.points, resolution.scramble)
    method = SampledNoise(
        new_series(setup, resolution.terms),
        factor_and_inverse(network.P)[1],
        layer_registers(network, BLOCK),
        new_batch(setup, z),
        new_batch(setup, z if network.student.kind == HINGE else z[:, :0], np.float32),
    )
    return method, new_averages(network, noise_jump=JUMP / z.shape[1], least_risk=LEAST_RISK)


@implements(risk_of, SampledNoise)
def _risk(method: SampledNoise, network: Network, state: Array) -> float:
    return risk_of(method.series, network, state)


@implements(fill_averages, SampledNoise)
def _fill(
    method: SampledNoise, parts: Parts, state: Array, terms: int, rounding: float, out: Averages
) -> None:
    network, pairs, beta = parts.network, method.series.pairs, parts.loss.feedback
    with_noise = terms != FAST_TERMS and parts.optimizer.gamma > 0.0
    if terms != SLOW_TERM:
        fill_drift(parts, pairs, state, risk_of(method.series, network, state), beta, out)
    if with_noise:
        factor = method.doubles.factor
        fill_factor(network, state, method.teacher_inverse, factor)
        if method.singles.points.size and _singles_do(network, state, out.errors[1], rounding):
            for i in range(network.p):
                for m in range(network.r + i + 1):
                    method.singles.factor[i, m] = factor[i, m]
            _average(network, state, beta, method.singles, None, out)
        else:
            _average(network, state, beta, method.doubles, method.registers, out)
    fill_variance(parts, pairs, state, with_noise, out)


@inline
def _singles_do(network: Network, state: Array, error: float, rounding: float) -> bool:
    """Whether single precision, which is 1.6 times as fast on a whole curve, is precise enough."""
    size = error
    for i in range(network.p):
        weight = output_weight(network, state, i) / network.p
        size += weight * weight * row_of(network, state, i)[network.r + i]
    is_in_range = _LEAST_IN_SINGLES < error < _MOST_IN_SINGLES
    return is_in_range and _SINGLE_ROUNDING * math.sqrt(size / error) < rounding


@helper
def _average(
    network: Network,
    state: Array,
    beta: float,
    batch: Batch,
    registers: Array | None,
    out: Averages,
) -> None:
    """Write E[ℰ² σ'(λ_i) σ'(λ_j)] to V for j ≤ i, with ℰ = f* − βf."""
    errors, activated = as_lanes(batch.outputs), as_lanes(batch.activated)
    squares, feedback = repeat_like(errors, 0.0), repeat_like(errors, beta)
    clear_products(batch)
    for block in range(len(batch.points)):
        fill_outputs(network, state, batch, block, registers)
        for n in range(BLOCK):
            errors[n] = as_lanes(batch.answers)[block, n] - feedback * errors[n]
            squares += errors[n] * errors[n]
        for i in range(network.p):
            for n in range(BLOCK):
                activated[i, 1, n] *= errors[n]
        add_products(batch)
    scale = out.errors[1] / max(total(squares), 1e-300)
    for i in range(network.p):
        for j in range(i + 1):
            out.V[i, j] = scale * total(as_lanes(batch.products)[i, j])
