"""For any activation: I₂ and I₃ by series, and E[ℰ² σ'σ'] estimated on fixed Sobol points.

The estimate is rescaled by the exact E ℰ² over its own estimate of that. This removes the largest
part of the error, and makes it vanish with the risk.
"""

import math
from typing import NamedTuple

import numpy as np

from sgdatlas.engines.theory.averages.base import Averages, Resolution, new_averages
from sgdatlas.engines.theory.averages.i3 import fill_drift, fill_variance
from sgdatlas.engines.theory.averages.points import equal_points
from sgdatlas.engines.theory.averages.samples import (
    BLOCK,
    JUMP,
    LEAST_RISK,
    Batch,
    add_products,
    answers_at,
    clear_products,
    fill_factor,
    fill_outputs,
    new_batch,
    single_rounding,
    singles_do,
    take_factor,
)
from sgdatlas.engines.theory.averages.series import Series, new_series, risk_by_series
from sgdatlas.model.network.layers import Network
from sgdatlas.model.parts import Parts, parts_of
from sgdatlas.model.setup import Setup
from sgdatlas.numerics.jit import Array, helper
from sgdatlas.numerics.lanes import as_lanes, repeat_like, total
from sgdatlas.numerics.linalg import factor_and_inverse
from sgdatlas.numerics.ode.integrator import FAST_TERMS, SLOW_TERM
from sgdatlas.numerics.references import by_reference
from sgdatlas.numerics.virtual import method


@by_reference
class SampledNoise(NamedTuple):
    series: Series
    teacher_inverse: Array
    doubles: Batch
    singles: Batch
    rounding: float  # of the singles

    @property
    def meter(self) -> Series:
        return self.series

    @method
    def fill_averages(
        self, parts: Parts, state: Array, terms: int, rounding: float, out: Averages
    ) -> None:
        network, pairs, beta = parts.network, self.series.pairs, parts.loss.feedback
        with_noise = terms != FAST_TERMS and parts.optimizer.gamma > 0.0
        if terms != SLOW_TERM:
            fill_drift(parts, pairs, state, risk_by_series(self.series, network, state), beta, out)
        if with_noise:
            fill_factor(network, state, self.teacher_inverse, self.doubles.factor)
            take_factor(self.doubles.factor, self.singles)
            may_round = singles_do(network, state, out.errors[1], rounding / self.rounding)
            if not (may_round and _average(network, state, beta, self.singles, out)):
                _average(network, state, beta, self.doubles, out)
        fill_variance(parts, pairs, state, with_noise, out)


def new_sampled_noise(setup: Setup, resolution: Resolution) -> tuple[SampledNoise, Averages]:
    network = parts_of(setup).network
    z = equal_points(setup.r + setup.p, resolution.points, resolution.scramble)
    answers = answers_at(setup, z)
    found = SampledNoise(
        new_series(setup, resolution.terms),
        factor_and_inverse(network.P)[1],
        new_batch(setup, z, answers),
        new_batch(setup, z, answers, np.float32),
        single_rounding(setup),
    )
    return found, new_averages(network, noise_jump=JUMP / z.shape[1], least_risk=LEAST_RISK)


@helper
def _average(network: Network, state: Array, beta: float, batch: Batch, out: Averages) -> bool:
    """Write E[ℰ² σ'(λ_i) σ'(λ_j)] to V for j ≤ i, with ℰ = f* − βf. Says if it is finite."""
    errors, activated = as_lanes(batch.outputs), as_lanes(batch.activated)
    squares, feedback = repeat_like(errors, 0.0), repeat_like(errors, beta)
    clear_products(batch)
    for block in range(len(batch.points)):
        fill_outputs(network, state, batch, block)
        for n in range(BLOCK):
            errors[n] = as_lanes(batch.answers)[block, n] - feedback * errors[n]
            squares += errors[n] * errors[n]
        for i in range(network.p):
            for n in range(BLOCK):
                activated[i, 1, n] *= errors[n]
        add_products(batch)
    scale, summed = out.errors[1] / max(total(squares), 1e-300), total(squares)
    for i in range(network.p):
        for j in range(i + 1):
            out.V[i, j] = scale * total(as_lanes(batch.products)[i, j])
        summed += out.V[i, i]
    return math.isfinite(summed)
