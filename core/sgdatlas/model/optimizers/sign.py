"""Sign SGD: D = sign(g), with no state.

At batch 1, sign(u_i z_j) = sign(u_i)·sign(z_j). So G and V are those of the pull sign(u), and

    gain = √(2/π),       c_b = √s_b,       N = V

In a large batch each coordinate of g is Gaussian, and almost all noise. With G and V of u itself,

    gain_i = √(2·batch/(πV_ii)),       N_ik = (2/π) arcsin(V_ik/√(V_ii V_kk))

The equations of a large batch serve from a batch of 2 on, in doubt while it is small.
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

_MEAN_SIZE = math.sqrt(2 / math.pi)  # of a standard normal


@plug_in
def update(optimizer: Optimizer, step: Step, weights: Array, gradient: Array, state: Array) -> None:
    """W ← W + h(sign(g) − decay·W), for one row.

    On the sphere there is no decay: the step is taken whole, and the engine rescales W.
    """
    kept = 1.0 - step.rate * step.decay * (not optimizer.spherical)
    for j in range(weights.size):
        g = gradient[j]  # it stands for itself if it is 0 or NaN
        weights[j] = kept * weights[j] + (step.rate if g > 0.0 else -step.rate if g < 0.0 else g)


@by_reference
class SignTerms(NamedTuple):
    decay: float
    kept_rows: int = 0
    rate: float = math.inf

    def numbers(self, p: int) -> int:
        return 0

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
        p, batch = len(moments.V), optimizer.batch
        for i in range(p):
            variance = abs(moments.V[i, i]) / batch + EPSILON**2 if batch > 1 else 1.0
            out.gains[i] = _MEAN_SIZE / math.sqrt(variance)
        for i in range(p if optimizer.second_layer_rate else 0):
            out.on_a[i] = _mean_sign(moments.on_a[i], moments.squares_on_a[i], batch)
        for i in range(p if optimizer.bias_rate else 0):
            out.on_b[i] = _mean_sign(moments.on_b[i], moments.V[i, i], batch)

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
                shared = V[i, j]
                if optimizer.batch > 1:
                    sizes = math.sqrt(abs(V[i, i] * V[j, j]))
                    cosine = max(-1.0, min(shared / sizes, 1.0)) if sizes else 0.0
                    shared = 2.0 / math.pi * math.asin(cosine)
                out[i, j] = multiple * multiple * shared


@inline
def _mean_sign(mean: float, square: float, batch: int) -> float:
    """The gradient of a_i or b_i is not mostly noise. Its mean sign is erf(mean/(√2·deviation))."""
    variance = abs(square - mean * mean) / batch + EPSILON**2
    return math.erf(mean / math.sqrt(2.0 * variance)) if batch > 1 else mean


def _omissions(optimizer: Optimizer, run: Conditions) -> list[Omission]:
    between = Omission(
        run.saturated(1 / optimizer.batch) * (optimizer.batch > 1),
        (0.1, 0.35),
        "the equations of sign SGD need a batch of 1, or a larger one than this",
    )
    return [between, *base.omissions_of_normalising(optimizer, run)]


ALGORITHM = Algorithm(
    "Sign SGD",
    update,
    lambda optimizer: 0,
    (),
    lambda optimizer, *_: SignTerms(optimizer.weight_decay),
    _omissions,
    gamma_factor=_MEAN_SIZE,
    learning_rate=base.normalised_learning_rate,
    is_normalised=True,
    takes_signs=True,
    can_be_continued=True,
)
