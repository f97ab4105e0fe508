"""Adam (Kingma and Ba 2015). β₁ = 0 is RMSProp, and weight decay is decoupled, as in AdamW.

    m ← β₁m + (1 − β₁)g,       v ← β₂v + (1 − β₂)g²,       D = m̂/√(v̂ + ε²)

After n steps, m̂ = m/(1 − β₁ⁿ) and v̂ = v/(1 − β₂ⁿ). ε only guards against 0/0.

In high dimension a coordinate of g is almost all noise, of the variance s_b V_ii/batch. So one
number for each unit stands for all of its v, and Adam is SGD with a gain on each unit:

    dv_i/dt = κ₂(V_ii/batch − v_i),   κ₂ = (1 − β₂)/h,       gain_i = 1/√v̂_i,   c_b = √s_b

A trained a_i or b_i has its own v, from the mean square of its gradient. For b_i that is the v of
w_i only at batch 1, since the mean of u_i is not small. β₁ drops out, as momentum does.
"""

import math
from typing import NamedTuple

import numpy as np

from sgdatlas.model.optimizers import base
from sgdatlas.model.optimizers.base import (
    EPSILON,
    Algorithm,
    Conditions,
    Moments,
    Omission,
    Optimizer,
    Response,
    Step,
)
from sgdatlas.numerics.jit import Array, inline, plug_in
from sgdatlas.numerics.references import by_reference
from sgdatlas.numerics.virtual import method


@plug_in
def update(optimizer: Optimizer, step: Step, weights: Array, gradient: Array, state: Array) -> None:
    """W ← W + h(D − decay·W), for one row.

    The state is m/(1 − β₁) and (v + ε²(1 − β₂ⁿ))/(1 − β₂), which take fewest operations.
    On the sphere there is no decay: the step is taken whole, and the engine rescales W.
    """
    beta1, beta2, steps = optimizer.beta1, optimizer.beta2, step.number + 1
    kept = 1.0 - step.rate * step.decay * (not optimizer.spherical)
    rate = step.rate * math.sqrt(_remembered(beta2, steps)) / _remembered(beta1, steps)
    m, v = state[0], state[1]
    for j in range(weights.size):
        g = gradient[j]
        m[j] = mean = beta1 * m[j] + g
        v[j] = square = beta2 * v[j] + (g * g + EPSILON**2)
        weights[j] = kept * weights[j] + rate * mean / math.sqrt(square)


@inline
def _remembered(beta: float, steps: int) -> float:
    """Return 1 + β + … + βⁿ⁻¹, with all its digits."""
    return -math.expm1(steps * math.log(beta)) / (1.0 - beta)


@by_reference
class AdamTerms(NamedTuple):
    """Its numbers are 1 − β₂ⁿ, and the v of each w_i and trained a_i or b_i, unless it is instant.

    They are held over κ₂, so that the solver minds an error in them only for as long as it lasts.
    """

    kept_rows: int
    layers: int  # that have a v among the unknowns
    rate: float  # κ₂
    decay: float

    def numbers(self, p: int) -> int:
        return self.layers and 1 + self.layers * p

    def block_weights(self, eigenvalues: Array, shares: Array) -> tuple[Array, Array]:
        return np.sqrt(eigenvalues), shares

    @method
    def fill_response(
        self,
        optimizer: Optimizer,
        moments: Moments,
        kept: float,
        own: Array,
        rates: Array,
        out: Response,
    ) -> None:
        p, share = len(moments.V), 1.0 / optimizer.batch
        for i in range(p):
            square = kept * kept * share * moments.V[i, i]
            out.gains[i] = kept * _gain(self, optimizer, square, own, rates, 1 + i)
        for i in range(p if optimizer.second_layer_rate else 0):
            mean = kept * moments.on_a[i]
            square = (1.0 - share) * mean * mean + share * kept * kept * moments.squares_on_a[i]
            out.on_a[i] = mean * _gain(self, optimizer, square, own, rates, 1 + p + i)
        for i in range(p if optimizer.bias_rate else 0):
            mean, place = kept * moments.on_b[i], 1 + (self.layers - 1) * p + i
            square = (1.0 - share) * mean * mean + share * kept * kept * moments.V[i, i]
            out.on_b[i] = mean * _gain(self, optimizer, square, own, rates, place)
        if self.layers:
            rates[0] = 1.0 - self.rate * own[0]

    @method
    def fill_drift(
        self, multiple: float, pulled: Array, decays: Array, rows: Array, out: Array
    ) -> None:
        base.fill_decayed(multiple, pulled, self.decay, rows, out)

    @method
    def fill_noise(
        self, optimizer: Optimizer, multiple: float, V: Array, gains: Array, out: Array
    ) -> None:
        for i in range(len(V)):
            for j in range(i + 1):
                out[i, j] = multiple * multiple / optimizer.batch * gains[i] * gains[j] * V[i, j]


def _terms(optimizer: Optimizer, h: float, step: float, instant: float) -> AdamTerms:
    kappa = (1 - optimizer.beta2) / h
    if kappa > instant:
        return AdamTerms(0, 0, math.inf, optimizer.weight_decay)
    layers = 1 + bool(optimizer.second_layer_rate) + bool(optimizer.bias_rate)
    return AdamTerms(0, layers, kappa, optimizer.weight_decay)


@inline
def _gain(
    terms: AdamTerms, optimizer: Optimizer, square: float, own: Array, rates: Array, place: int
) -> float:
    """Return 1/√v̂, and write dv/dt. As in a step, v̂ includes the newest `square` of g."""
    if terms.layers:
        beta, v, filled = optimizer.beta2, terms.rate * own[place], terms.rate * own[0]
        rates[place] = square - v
        square = (beta * v + (1.0 - beta) * square) / (beta * filled + (1.0 - beta))
    return 1.0 / math.sqrt(abs(square) + EPSILON**2)


def _omissions(optimizer: Optimizer, run: Conditions) -> list[Omission]:
    """One g² changes v by the share 1 − β₂, times 3 for its own spread and more for the pull's."""
    jump, batch = 3 * (1 - optimizer.beta2), optimizer.batch
    return [
        Omission(
            run.saturated(jump / batch) + (1 - 1 / batch) * jump / (1 + jump),
            (0.15, 0.5),
            "β₂ remembers too few steps for Adam's v to be steady",
        ),
        Omission(
            run.step * optimizer.beta1 / (1 - optimizer.beta1),
            (0.3, 2.0),
            "β₁ remembers {:.2g} relaxation times, which the equations leave out",
        ),
        *base.omissions_of_normalising(optimizer, run),
    ]


ALGORITHM = Algorithm(
    "Adam",
    update,
    lambda optimizer: 2,
    ("beta1", "beta2", "clip"),
    _terms,
    _omissions,
    learning_rate=base.normalised_learning_rate,
    is_normalised=True,
)
