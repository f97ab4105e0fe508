"""Gaussian averages over two fields, and the excess risk that they add up to."""

import math
from typing import NamedTuple

import numpy as np

from sgdatlas.model.activations import MAX_DEGREE
from sgdatlas.numerics.jit import Array, helper, inline, kernel
from sgdatlas.numerics.special import arcsine
from sgdatlas.online.network import ERF, POLYNOMIAL, Network

_FACTORIALS = np.array([math.factorial(n) for n in range(MAX_DEGREE + 1)], dtype=float)
_DERIVATIVES = 3 * MAX_DEGREE


class Fields(NamedTuple):
    """The units at one moment."""

    covariance: Array
    weights: Array  # the residual is Σ weights[u]·σ_u(λ_u)
    means: Array  # means[u, n] = E σ_u⁽ⁿ⁾(λ_u)


def new_fields(network: Network) -> Fields:
    teachers, units = len(network.ridges), len(network.kinds)
    fields = Fields(np.zeros((units, units)), np.zeros(units), np.zeros((units, _DERIVATIVES)))
    fields.covariance[:teachers, :teachers] = network.ridges @ network.P @ network.ridges.T
    fields.weights[:teachers] = network.teacher_weights
    return fields


@helper
def load_state(network: Network, state: Array, fields: Fields) -> None:
    p, r, ridges, covariance = network.p, network.r, network.ridges, fields.covariance
    teachers = len(ridges)
    for i in range(p):
        row = i * (r + p + 1)
        for k in range(teachers):
            overlap = 0.0
            for m in range(r):
                overlap += ridges[k, m] * state[row + m]
            covariance[teachers + i, k] = covariance[k, teachers + i] = overlap
        for j in range(p):
            covariance[teachers + i, teachers + j] = state[row + r + j]
        fields.weights[teachers + i] = -state[row + r + p] / p
    fill_means(network, fields)


@helper
def fill_means(network: Network, fields: Fields) -> None:
    kinds, degrees, monomials = network.kinds, network.degrees, network.monomials
    means = fields.means
    if kinds[0] == ERF and kinds[-1] == ERF:
        return  # closed forms cover every pair
    for u in range(kinds.size):
        variance = fields.covariance[u, u]
        if kinds[u] == POLYNOMIAL:
            for n in range(degrees[u] + 1):
                mean, weight = 0.0, 1.0
                for j in range((degrees[u] - n) // 2 + 1):
                    mean += weight * monomials[u, n + 2 * j] * _FACTORIALS[n + 2 * j]
                    weight *= variance / (2 * j + 2)
                means[u, n] = mean
        else:
            shrink = 1.0 / (1.0 + variance)
            means[u, 1] = math.sqrt(2.0 / math.pi * shrink)
            for n in range(1, _DERIVATIVES - 2, 2):
                means[u, n + 2] = -n * shrink * means[u, n]


@inline
def _series(means: Array, u: int, v: int, s: int, t: int, overlap: float, last: int) -> float:
    """Return E σ_u⁽ˢ⁾ σ_v⁽ᵗ⁾ by Mehler's series, which a polynomial cuts off after `last`."""
    total, weight = 0.0, 1.0
    for n in range(last + 1):
        total += weight * means[u, s + n] * means[v, t + n]
        weight *= overlap / (n + 1)
    return total


@helper
def mean_square(network: Network, fields: Fields, leading: int) -> float:
    """Return the terms of E ℰ² that involve one of the first `leading` units."""
    kinds, degrees = network.kinds, network.degrees
    covariance, weights, means = fields
    total = 0.0
    for u in range(leading):
        for v in range(u, kinds.size):
            overlap = covariance[u, v]
            if kinds[u] == ERF and kinds[v] == ERF:
                spread = (1.0 + covariance[u, u]) * (1.0 + covariance[v, v])
                product = 2.0 / math.pi * arcsine(overlap / math.sqrt(spread))
            else:
                product = _series(means, u, v, 0, 0, overlap, min(degrees[u], degrees[v]))
            total += (1.0 if u == v else 2.0) * weights[u] * weights[v] * product
    return total


@kernel
def excess_risk(network: Network, state: Array, fields: Fields) -> float:
    """`risk_of`, for callers in Python."""
    return risk_of(network, state, fields)


@helper
def risk_of(network: Network, state: Array, fields: Fields) -> float:
    load_state(network, state, fields)
    risk = 0.5 * mean_square(network, fields, network.kinds.size)
    return 0.0 if risk < 0.0 else risk  # rounding can leave it just below zero


@helper
def fill_pair_table(network: Network, fields: Fields, order: int, table: Array) -> None:
    """Write table[s, t, u, v] = E σ_u⁽ˢ⁾(λ_u) σ_v⁽ᵗ⁾(λ_v) for s + t ≤ `order`, at least 2.

    Entries that are zero by degree or parity are left as they were made: zero.
    """
    kinds, degrees, means = network.kinds, network.degrees, fields.means
    covariance = fields.covariance
    for u in range(kinds.size):
        for v in range(u, kinds.size):
            overlap = covariance[u, v]
            if kinds[u] == ERF and kinds[v] == ERF:
                _erf_pair(
                    1.0 + covariance[u, u], 1.0 + covariance[v, v], overlap, order, table, u, v
                )
                continue
            for s in range(min(order, degrees[u]) + 1):
                for t in range(min(order - s, degrees[v]) + 1):
                    last = min(degrees[u] - s, degrees[v] - t)
                    value = _series(means, u, v, s, t, overlap, last)
                    table[s, t, u, v] = table[t, s, v, u] = value


@inline
def _erf_pair(
    spread_u: float, spread_v: float, overlap: float, order: int, table: Array, u: int, v: int
) -> None:
    """Fill one erf pair. Stein's lemma and σ'' = −xσ' give each order from the one two below."""
    inverse_determinant = 1.0 / (spread_u * spread_v - overlap * overlap)
    angle = arcsine(overlap / math.sqrt(spread_u * spread_v))
    slopes = 2.0 / math.pi * math.sqrt(inverse_determinant)
    table[0, 0, u, v] = table[0, 0, v, u] = 2.0 / math.pi * angle
    table[1, 1, u, v] = table[1, 1, v, u] = slopes
    table[2, 0, u, v] = table[0, 2, v, u] = -overlap * slopes / spread_u
    table[0, 2, u, v] = table[2, 0, v, u] = -overlap * slopes / spread_v
    for total in range(4, order + 1, 2):
        for s in range(1, total):
            t = total - s
            value = overlap * (t - 1) * table[s - 1, t - 1, u, v]
            if s == 1:
                value = -spread_u * (t - 2) * table[1, t - 2, u, v]
            else:
                value -= spread_v * (s - 2) * table[s - 2, t, u, v]
            table[s, t, u, v] = table[t, s, v, u] = value * inverse_determinant
        left = (total - 2) * table[total - 2, 0, u, v] + overlap * table[total - 1, 1, u, v]
        right = (total - 2) * table[0, total - 2, u, v] + overlap * table[1, total - 1, u, v]
        table[total, 0, u, v] = table[0, total, v, u] = -left / spread_u
        table[0, total, u, v] = table[total, 0, v, u] = -right / spread_v
