"""The activations that have a name. A new one is one line here."""

import math

from sgdatlas.model.network.activations.base import MAX_DEGREE, Activation
from sgdatlas.model.network.activations.erf import Erf
from sgdatlas.model.network.activations.formula import Formula
from sgdatlas.model.network.activations.polynomial import hermite_mix

NAMED: dict[str, Activation] = {
    "erf": Erf(),
    "relu": Formula.unchecked("relu(x)"),
    "tanh": Formula.unchecked("tanh(x)"),
    "abs": Formula.unchecked("|x|"),
    "softplus": Formula.unchecked("softplus(x)"),
    "sign": Formula.unchecked("sign(x)"),
    "linear": hermite_mix(0, 1),
    "square": hermite_mix(1, 0, math.sqrt(2)),
    **{f"he{k}": hermite_mix(*[0] * k, 1) for k in range(2, MAX_DEGREE + 1)},
}


def as_given(activation: str | Activation) -> Activation:
    return NAMED[activation] if isinstance(activation, str) else activation


def resolve(activation: str | Activation) -> Activation:
    """Return the object that computes it: for instance, a polynomial formula's Hermite mix."""
    return as_given(activation).resolved
