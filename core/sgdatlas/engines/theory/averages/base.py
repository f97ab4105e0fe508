"""What every method of averaging gives. With u the pull and λ the fields of covariance Σ,

    E[uλᵀ] = GΣ,        V = E[uuᵀ],        on a_i: E[−∂ℓ/∂f · σ(λ_i)],        on b_i: E[u_i]

With clusters, Σ is the covariance within one, and λ in E[uλᵀ] includes its mean.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from sgdatlas.model.network.layers import Network
from sgdatlas.model.network.state import pair_count, row_of
from sgdatlas.model.parts import Parts
from sgdatlas.numerics.hermite import TERMS
from sgdatlas.numerics.jit import Array, helper
from sgdatlas.numerics.lanes import in_groups, padded_zeros, repeat
from sgdatlas.numerics.references import by_reference
from sgdatlas.numerics.virtual import virtual

_ERROR_OF_A_NOISE_TERM = 3e-3  # as a share of it


class Resolution(NamedTuple):
    """How finely to estimate what has no closed form."""

    points: int = 2048
    terms: int = TERMS
    scramble: int = 0


USUAL = Resolution()
ROUGH = Resolution(USUAL.points // 4, USUAL.terms // 4)


@by_reference
class Averages(NamedTuple):
    """The averages at one state.

    Their costly part is also kept as `slow`, in units in which it changes slowly, so that the
    solver can extrapolate it. That is V_ij for j ≤ i, per unit of mean square error. Sampled pulls
    add a multiple of the square loss's G, and what that leaves over per unit of root mean square.
    """

    G: Array  # [student, r + p], padded to whole vectors
    V: Array  # [student, student], for j ≤ i
    on_a: Array
    squares_on_a: Array  # the mean square of that pull, if `Parts.needs_squares_on_a`
    on_b: Array  # if the biases are trained
    errors: Array  # what the run is judged by, and the mean square error or 1: the unit of `slow`
    scatters: Array  # the sampling errors of a sampled drift's V, as a share, and of its `slow`
    slow: Array
    is_drift_sampled: bool
    # The jumps of the drift and of V when a point crosses a kink, as shares of √V_ii and of V_ii.
    drift_jump: float
    noise_jump: float
    least_risk: float  # the share of ½E[f*²] below which they are only rounding errors


def new_averages(
    network: Network,
    more_slow: int = 0,
    drift_jump: float = 0.0,
    noise_jump: float = 0.0,
    least_risk: float = 0.0,
) -> Averages:
    p, r = network.p, network.r
    arrays = padded_zeros(p, r + p), np.zeros((p, p)), np.zeros(p), np.zeros(p), np.zeros(p)
    slow = padded_zeros(pair_count(p) + 1 + more_slow)
    return Averages(
        *arrays, np.zeros(2), np.zeros(2), slow, more_slow > 0, drift_jump, noise_jump, least_risk
    )


class Meter(Protocol):
    @virtual
    def risk(self, network: Network, state: Array) -> float:
        """Return the excess risk or, for labels ±1, the share of wrong signs."""


class Method(Protocol):
    """A method of averaging: a named tuple, by reference, with the arrays that it works in."""

    @property
    def meter(self) -> Meter: ...

    @virtual
    def fill_averages(
        self, parts: Parts, state: Array, terms: int, rounding: float, out: Averages
    ) -> None:
        """Work out the `terms` that the solver asks for. `slow` may be off by `rounding`.

        For FAST_TERMS it is read, not written. SLOW_TERM follows that at the same state.
        """


@helper
def fill_sensitivity(
    averages: Averages, parts: Parts, state: Array, factors: tuple[float, float, float], out: Array
) -> None:
    """Write how far a unit of each entry of `slow` moves the rates.

    The `factors` are those of the rates on GΣ and on V, and the size of the rates.
    """
    (of_drift, of_noise, speed), network = factors, parts.network
    pairs, mean_square, shortest = pair_count(network.p), averages.errors[1], math.inf
    if averages.is_drift_sampled:
        # The drift moves a unit, and V its squared length. Unless both are measured by that length,
        # the sampling error of V excuses any miss in the drift. The pull on a has no such scale.
        for i in range(network.p):
            shortest = min(shortest, row_of(network, state, i)[network.r + i])
        length = math.sqrt(max(shortest, 1.0))
        scale = 1.0 if parts.optimizer.second_layer_rate else length
        of_drift, of_noise = of_drift / scale, of_noise / (scale * length)
    for g in range(in_groups(out).size):
        in_groups(out)[g] = repeat(of_noise * mean_square)
    if averages.is_drift_sampled:
        for place in range(pairs, out.size):
            out[place] = of_drift * math.sqrt(mean_square)
        # What the multiple multiplies is at most what the other terms leave to it.
        out[pairs] = min(out[pairs], (out[0] + speed) / (abs(averages.slow[pairs]) + 1e-100))


@helper
def sampling_error(averages: Averages, parts: Parts, sensitivity: Array) -> float:
    """Return about how far the rates are off, were `slow` sampled."""
    largest = 0.0
    for i in range(parts.network.p):
        largest = max(largest, abs(averages.slow[pair_count(i) + i]))
    if averages.is_drift_sampled:
        of_noise, of_drift = averages.scatters[0] * largest, averages.scatters[1]
        return of_noise * sensitivity[0] + of_drift * sensitivity[-1]
    # The labels' part of the noise term is exact, and counts towards its size.
    with_labels = 1.0 + parts.data.noise * (parts.loss.feedback == 1.0) / averages.errors[1]
    return _ERROR_OF_A_NOISE_TERM * largest * sensitivity[0] * with_labels


@helper
def roughness(averages: Averages, network: Network, state: Array, of_noise: float) -> float:
    """Return the size of the jump in the rates when a sample point crosses a kink."""
    found = 0.0
    for i in range(network.p if averages.noise_jump else 0):
        norm = max(1.0, row_of(network, state, i)[network.r + i])  # errors are relative to it
        sampled = abs(averages.errors[1] * averages.slow[pair_count(i) + i]) / norm
        jump = averages.drift_jump * math.sqrt(sampled) + averages.noise_jump * of_noise * sampled
        found = max(found, jump)
    return found
