"""What a solve notes along its way, so that `validity` can judge whether the theory held.

A row covers a stretch of time, a quarter longer than the time before it. It has the time and the
overlaps M at the end of that stretch, and the largest value that each gauge took in it.
"""

from typing import NamedTuple

import numpy as np

from sgdatlas.model.network.layers import Network
from sgdatlas.model.network.state import row_of
from sgdatlas.numerics.jit import Array, helper, inline
from sgdatlas.numerics.references import by_reference

_ROWS, _AGEING = 192, 1.25  # enough for eighteen decades
# A unit that shrinks onto a kink turns ever faster, but no longer adds to the output.
_NEGLIGIBLE_NORM = 1e-2  # squared, against the longest unit


@by_reference
class Trail(NamedTuple):
    t: Array
    rate: Array  # of the quickest relaxation, at the γ in force
    variance: Array  # (γ/(p·batch))·V_ii of the noisiest unit, at the γ in force
    norm: Array  # Q_ii of the longest unit
    M: Array  # [row, student, teacher]
    rows: Array  # one number: the rows in use

    def durations(self) -> Array:
        found = self.t.copy()
        found[1:] -= self.t[:-1]
        return found

    def used(self) -> "Trail":
        count = self.rows[0]
        return Trail(*(column[:count] for column in self[:-1]), self.rows)  # type: ignore[call-arg]


def new_trail(p: int, r: int, wanted: bool = True) -> Trail:
    rows = _ROWS * wanted
    return Trail(*np.zeros((4, rows)), np.empty((rows, p, r)), np.zeros(1, np.int64))  # type: ignore[call-arg]


@inline
def longest_norm(network: Network, state: Array) -> float:
    longest = 0.0
    for i in range(network.p):
        longest = max(longest, row_of(network, state, i)[network.r + i])
    return longest


@inline
def unit_rate(network: Network, state: Array, longest: float, i: int, G: Array) -> float:
    """Return Σ_j |G_ij|, which bounds the rates of unit i. `G` is its row, over the students."""
    rate = 0.0
    if row_of(network, state, i)[network.r + i] >= _NEGLIGIBLE_NORM * longest:
        for j in range(network.p):
            rate += abs(G[j])
    return rate


@helper
def note(
    trail: Trail, network: Network, t: float, state: Array, gauges: tuple[float, float]
) -> None:
    """Note the end of a step, with its rate and its variance."""
    n = trail.rows[0] - 1
    if n < 1 or (trail.t[n] >= _AGEING * trail.t[n - 1] and n + 1 < trail.t.size):
        n += 1
    trail.rows[0], trail.t[n] = n + 1, t
    trail.rate[n] = max(trail.rate[n], gauges[0])
    trail.variance[n] = max(trail.variance[n], gauges[1])
    trail.norm[n] = max(trail.norm[n], longest_norm(network, state))
    for i in range(network.p):
        for k in range(network.r):
            trail.M[n, i, k] = row_of(network, state, i)[k]
