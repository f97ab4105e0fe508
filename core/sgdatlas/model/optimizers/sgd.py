"""SGD, with momentum β. Its state is the average H of the force, and nothing if β = 0.

    F = g − decay·W,       H ← βH + (1 − β)F,       W += hH

So β = 0 is plain SGD at the same γ (Paquette and Paquette 2021). The second layer has no momentum.
"""

from typing import Any

from sgdatlas.model.optimizers.base import Algorithm, Optimizer, Step
from sgdatlas.numerics.jit import Array, inline, plug_in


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


ALGORITHM = Algorithm("SGD", update, lambda optimizer: int(optimizer.momentum > 0), ("momentum",))
