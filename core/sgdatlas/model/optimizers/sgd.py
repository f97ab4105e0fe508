"""SGD, with momentum β. Its state is the average H of the force, and nothing if β = 0.

    F = g − decay·W,       H ← βH + (1 − β)F,       W += hH

So β = 0 is plain SGD at the same γ (Paquette and Paquette 2021). Only W has momentum.

In the equations, F = s_b G·(W*, W) − decay·W, and H relaxes at the rate κ = (1 − β)/h:

    dW/dt = H + (1 − β)(F − H),       dH/dt = κ(F − H),       N = (V/batch) ⊗ vvᵀ,  v = (1 − β, κ)

The ODEs drop the terms in 1 − β, which are of the order of h. Without H, dW/dt = F and v = 1.
"""

import math
from typing import Any, NamedTuple

from sgdatlas.model.optimizers.base import (
    Algorithm,
    Moments,
    Optimizer,
    Response,
    Step,
)
from sgdatlas.numerics.jit import Array, inline, plug_in
from sgdatlas.numerics.lanes import in_groups
from sgdatlas.numerics.references import by_reference
from sgdatlas.numerics.virtual import method


@inline
def move(
    W: Array, H: Array, count: int, pull: Any, z: Array, rate: Any, decay: Any, beta: float
) -> Any:
    """Step the first `count` entries of one row, whose gradient is g = pull·z. Returns |W|².

    The entries are numbers, or lanes with a run in each. H is not touched if β = 0.
    """
    norm = 0.0 * rate  # a number or lanes, as the entries are
    if beta:
        for n in range(count):
            H[n] = beta * H[n] + (1.0 - beta) * (pull * z[n] - decay * W[n])
            W[n] = moved = W[n] + rate * H[n]
            norm += moved * moved
    else:
        kept, kick = 1.0 - rate * decay, rate * pull
        for n in range(count):
            W[n] = moved = kept * W[n] + kick * z[n]
            norm += moved * moved
    return norm


@plug_in
def update(optimizer: Optimizer, step: Step, weights: Array, gradient: Array, state: Array) -> None:
    """`move`, as the weight-space engine calls it."""
    beta = optimizer.momentum * step.is_first_layer
    H = state[0] if beta else weights
    move(weights, H, weights.size, 1.0, gradient, step.rate, step.decay, beta)


@by_reference
class SgdTerms(NamedTuple):
    kept_rows: int
    rate: float  # κ
    direct: float  # the share of F that moves W at once

    def numbers(self, p: int) -> int:
        return 0

    def block_weights(self, eigenvalues: Array, shares: Array) -> tuple[Array, Array]:
        return eigenvalues, eigenvalues * shares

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
        for i in range(len(out.gains)):
            out.gains[i] = kept
            out.on_a[i], out.on_b[i] = kept * moments.on_a[i], kept * moments.on_b[i]

    @method
    def fill_drift(
        self, multiple: float, pulled: Array, decays: Array, rows: Array, out: Array
    ) -> None:
        p, own, moved = len(pulled), in_groups(rows), in_groups(out)
        for i in range(p):
            for g in range(own.shape[1]):
                force = in_groups(pulled)[i, g] - decays[i] * own[i, g]
                if self.kept_rows:
                    H = own[p + i, g]
                    moved[p + i, g], force = self.rate * (force - H), H + self.direct * (force - H)
                moved[i, g] = multiple * force

    @method
    def fill_noise(
        self, optimizer: Optimizer, multiple: float, V: Array, gains: Array, out: Array
    ) -> None:
        p, on_W, on_H = len(V), multiple * self.direct, self.rate
        share = gains[0] * gains[0] / optimizer.batch  # all units have the same gain
        for i in range(p):
            for j in range(i + 1):
                out[i, j] = on_W * on_W * share * V[i, j]
                if self.kept_rows:
                    out[p + i, j] = out[p + j, i] = on_H * on_W * share * V[i, j]
                    out[p + i, p + j] = on_H * on_H * share * V[i, j]


def _terms(optimizer: Optimizer, h: float, step: float, instant: float) -> SgdTerms:
    kappa = (1 - optimizer.momentum) / h
    if not optimizer.momentum or kappa > instant:
        return SgdTerms(0, math.inf, 1.0)
    return SgdTerms(1, kappa, kappa * step)


ALGORITHM = Algorithm(
    "SGD",
    update,
    lambda optimizer: int(optimizer.momentum > 0),
    ("momentum", "clip"),
    _terms,
    learning_rate=lambda optimizer, p, d: optimizer.gamma * (1 - optimizer.momentum),
    can_be_continued=True,
)
