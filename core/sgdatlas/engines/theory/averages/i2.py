"""I₂(u, v) = E σ_u(λ_u) σ_v(λ_v) and its derivatives, in closed form for σ = ε·erf(x/√2) + π(x).

π is a polynomial, and ε is 0 or 1. For fields with the variances q, q̃ and the covariance C,

    E erf·erf = (2/π) asin(C/√((1 + q)(1 + q̃)))       (Saad and Solla 1995)
    E σ σ̃ = Σ_n Cⁿ/n! · E σ⁽ⁿ⁾ · E σ̃⁽ⁿ⁾                (Mehler's series)

A polynomial on either side cuts the series short, so it serves for all but erf with erf.
"""

import math
from typing import NamedTuple, cast

import numpy as np

from sgdatlas.model.network.activations import MAX_DEGREE
from sgdatlas.model.network.layers import ERF, Network
from sgdatlas.model.network.state import bias, output_weight, row_of
from sgdatlas.numerics.jit import Array, helper, inline
from sgdatlas.numerics.lanes import (
    WIDTH,
    Lanes,
    in_groups,
    padded_zeros,
    repeat,
    sqrt,
    total,
    where,
)
from sgdatlas.numerics.references import by_reference
from sgdatlas.numerics.special import arcsine, inverse_sqrt
from sgdatlas.numerics.virtual import method

# Of the table, for the risk and the drift. A Python literal would compile its callees again.
DRIFT_ORDER = cast(int, np.int64(2))
_FACTORIALS = np.array([math.factorial(n) for n in range(MAX_DEGREE + 1)], dtype=float)
_RECIPROCALS = 1 / np.arange(1, MAX_DEGREE + 2)


@by_reference
class Pairs(NamedTuple):
    """The units at one moment. The last axis of each array is the unit, padded to whole vectors."""

    covariance: Array
    variances: Array
    shrinks: Array  # 1/√(1 + variance), for erf
    weights: Array  # the residual is Σ weights[u]·σ_u(λ_u)
    taylor: Array  # [n, u] = π_u⁽ⁿ⁾(0)
    is_erf: Array
    means: Array  # [n, u] = E π_u⁽ⁿ⁾(λ_u)
    erf_means: Array  # the same for the erf
    table: Array  # [s, t, u, v] = E σ_u⁽ˢ⁾(λ_u) σ_v⁽ᵗ⁾(λ_v)
    erf_table: Array  # its part from two erfs: the same array, if there is no polynomial
    has_ridges: bool  # the teacher's units are not simply its r directions

    @method
    def risk(self, network: Network, state: Array) -> float:
        load_state(network, state, self)
        fill_i2(network, self, DRIFT_ORDER)
        return 0.5 * mean_square(self)


def new_pairs(network: Network, order: int = DRIFT_ORDER) -> Pairs:
    """Make room for a table with s + t up to `order`."""
    teachers = len(network.ridges)
    units = teachers + network.p
    shape = order + 1, order + 1, units, units
    table, has_polynomial = padded_zeros(*shape), network.teacher.degree or network.student.degree
    has_erf = ERF in (network.teacher.kind, network.student.kind)
    pairs = Pairs(
        padded_zeros(units, units),
        padded_zeros(units),
        padded_zeros(units),
        padded_zeros(units),
        padded_zeros(MAX_DEGREE + 1, units),
        padded_zeros(units),
        padded_zeros(order + MAX_DEGREE + 2, units),
        padded_zeros(order + MAX_DEGREE + 2, units),
        table,
        padded_zeros(*shape) if has_polynomial and has_erf else table,
        not np.array_equal(network.ridges, np.eye(network.r)),
    )
    pairs.covariance[:teachers, :teachers] = network.ridges @ network.P @ network.ridges.T
    pairs.variances[:teachers] = pairs.covariance.diagonal()[:teachers]
    pairs.weights[:teachers] = network.teacher_weights
    for layer, own in (
        (network.teacher, slice(teachers)),
        (network.student, slice(teachers, units)),
    ):
        pairs.is_erf[own] = layer.kind == ERF
        if layer.degree:
            pairs.taylor[:, own] = (layer.monomials * _FACTORIALS).T
    return pairs


@helper
def load_state(network: Network, state: Array, pairs: Pairs) -> None:
    """Write the students' covariances with every unit, and their weights c_i = −a_i/p."""
    p, r, ridges, covariance = network.p, network.r, network.ridges, pairs.covariance
    teachers, share = len(ridges), -1.0 / p
    for i in range(p):
        row = row_of(network, state, i)
        for k in range(teachers):
            overlap = 0.0 if pairs.has_ridges else row[k]
            for m in range(r if pairs.has_ridges else 0):
                overlap += ridges[k, m] * row[m]
            covariance[teachers + i, k] = covariance[k, teachers + i] = overlap
        own, with_students = covariance[teachers + i, teachers:], row[r:]
        for j in range(p):
            own[j] = with_students[j]
        pairs.variances[teachers + i] = with_students[i]
        pairs.weights[teachers + i] = share * output_weight(network, state, i)
    if network.has_biases:
        _shift_polynomials(network, state, pairs.taylor)


@helper
def _shift_polynomials(network: Network, state: Array, taylor: Array) -> None:
    """A unit with the bias b is the polynomial whose derivatives at 0 are the π⁽ⁿ⁾(b)."""
    monomials, degree = network.student.monomials[0], network.student.degree
    for i in range(network.p):
        for n in range(degree + 1):
            value = 0.0
            for m in range(degree, n - 1, -1):
                value *= bias(network, state, i) / (m - n + 1)
                value += _FACTORIALS[m] * monomials[m]
            taylor[n, len(network.ridges) + i] = value


@inline
def mean_square(pairs: Pairs) -> float:
    """Return E ℰ² = Σ_uv c_u c_v I₂(u, v), where c are the weights."""
    values, weights, summed = in_groups(pairs.table[0, 0]), in_groups(pairs.weights), repeat(0.0)
    for u in range(len(values)):
        for g in range(weights.size):
            summed += pairs.weights[u] * weights[g] * values[u, g]
    found = total(summed)
    return 0.0 if found < 0.0 else found  # rounding can leave it just below zero


@inline
def polynomial_mean(taylor: Array, n: int, degree: int, variance: Lanes) -> Lanes:
    """Return E π⁽ⁿ⁾(λ) = Σ_j π⁽ⁿ⁺²ʲ⁾(0) (variance/2)ʲ/j!."""
    mean = repeat(0.0)
    for j in range((degree - n) // 2, -1, -1):
        mean = mean * variance * (0.5 / (j + 1)) + taylor[n + 2 * j]
    return mean


@inline
def fill_erf_means(variance: Lanes, size: Lanes, out: Array) -> None:
    """Write the means of the derivatives of size·erf(λ/√2). The even ones vanish."""
    shrink = 1.0 / (1.0 + variance)
    mean = size * sqrt(2.0 / math.pi * shrink)
    for n in range(len(out)):
        out[n] = mean if n % 2 else repeat(0.0)
        if n % 2:
            mean *= -n * shrink


@helper
def fill_i2(network: Network, pairs: Pairs, order: int) -> None:
    """Fill the table for s + t ≤ `order`, at least 2, for the pairs of erfs and polynomials."""
    teacher, student, teachers = network.teacher, network.student, len(network.ridges)
    units = teachers + network.p
    first, last = 0 if teacher.kind == ERF else teachers, units if student.kind == ERF else teachers
    degree = max(teacher.degree, student.degree)
    _fill_erf_pairs(pairs, first, last)
    if degree or order > 2:
        _fill_higher_erf_pairs(pairs, first, last, order)
    if degree:
        _fill_by_series(pairs, units, degree, order, first < last)


@helper
def _fill_by_series(pairs: Pairs, units: int, degree: int, order: int, with_erf: bool) -> None:
    """Sum Mehler's series over the terms with a polynomial, and add those of two erfs."""
    covariance, variances = in_groups(pairs.covariance), in_groups(pairs.variances)
    table, erf_table = in_groups(pairs.table), in_groups(pairs.erf_table)
    means, erf_means = in_groups(pairs.means), in_groups(pairs.erf_means)
    for g in range(variances.size):
        for n in range(degree + 1):
            means[n, g] = polynomial_mean(in_groups(pairs.taylor)[:, g], n, degree, variances[g])
        if with_erf:
            size = in_groups(pairs.is_erf)[g]
            fill_erf_means(variances[g], size, erf_means[: order + degree + 1, g])
    highest = order if with_erf else min(order, degree)
    for s in range(highest + 1):
        for t in range(min(highest, order - s) + 1):
            last = degree - (min(s, t) if with_erf else max(s, t))
            for u in range(units):
                for g in range(variances.size):
                    series = repeat(0.0)
                    for n in range(last, -1, -1):
                        own, other = pairs.means[s + n, u], means[t + n, g]
                        term = own * other
                        if with_erf:
                            term += own * erf_means[t + n, g] + pairs.erf_means[s + n, u] * other
                        series = series * (covariance[u, g] * _RECIPROCALS[n]) + term
                    table[s, t, u, g] = series + erf_table[s, t, u, g] if with_erf else series


@inline
def _fill_erf_pairs(pairs: Pairs, first: int, last: int) -> None:
    """Fill (0,0), (1,1) and (2,0), which the drift needs, for the units from `first` to `last`."""
    covariance, variances = in_groups(pairs.covariance), in_groups(pairs.variances)
    shrinks, groups = in_groups(pairs.shrinks), (first // WIDTH, (last + WIDTH - 1) // WIDTH)
    table = pairs.erf_table
    values, slopes, bends = in_groups(table[0, 0]), in_groups(table[1, 1]), in_groups(table[2, 0])
    sizes = in_groups(pairs.is_erf)
    for g in range(*groups):
        shrinks[g] = 1.0 / sqrt(1.0 + variances[g])
    for g in range(*groups):
        spread, shrink, chosen = 1.0 + variances[g], shrinks[g], sizes[g] > 0.0
        for u in range(max(first, g * WIDTH), last):
            overlap = covariance[u, g]
            determinant = (1.0 + pairs.variances[u]) * spread - overlap * overlap
            angle = arcsine(overlap * (pairs.shrinks[u] * shrink))
            values[u, g] = where(chosen, 2.0 / math.pi * angle, 0.0)
            slopes[u, g] = where(chosen, 2.0 / math.pi * inverse_sqrt(determinant), 0.0)
    mirror_blocks(table[0, 0], first, last)
    mirror_blocks(table[1, 1], first, last)
    for u in range(first, last):
        inverse_spread = pairs.shrinks[u] * pairs.shrinks[u]
        for g in range(*groups):
            bends[u, g] = -inverse_spread * covariance[u, g] * slopes[u, g]


@inline
def mirror_blocks(matrix: Array, first: int, last: int) -> None:
    """Complete a symmetric matrix whose rows end at the vector that holds their diagonal."""
    for v in range(first, last):
        for u in range(first, v - v % WIDTH):
            matrix[u, v] = matrix[v, u]


@helper
def _fill_higher_erf_pairs(pairs: Pairs, first: int, last: int, order: int) -> None:
    """Stein's lemma and σ'' = −xσ' give each order from the one two below. Odd ones vanish."""
    covariance, variances = in_groups(pairs.covariance), in_groups(pairs.variances)
    for u in range(first, last):
        for g in range(first // WIDTH, (last + WIDTH - 1) // WIDTH):
            table, overlap = in_groups(pairs.erf_table)[:, :, u, g], covariance[u, g]
            spread_u, spread_v = 1.0 + pairs.variances[u], 1.0 + variances[g]
            inverse_u, inverse_v = pairs.shrinks[u], in_groups(pairs.shrinks)[g]
            inverse_u, inverse_v = inverse_u * inverse_u, inverse_v * inverse_v
            inverse_determinant = (math.pi / 2) ** 2 * table[1, 1] * table[1, 1]
            table[0, 2] = -inverse_v * overlap * table[1, 1]
            for n in range(4, order + 1, 2):
                table[1, n - 1] = -spread_u * (n - 3) * table[1, n - 3]
                table[1, n - 1] *= inverse_determinant
                for s in range(2, n):
                    t = n - s
                    value = overlap * (t - 1) * table[s - 1, t - 1]
                    value -= spread_v * (s - 2) * table[s - 2, t]
                    table[s, t] = value * inverse_determinant
                left = (n - 2) * table[n - 2, 0] + overlap * table[n - 1, 1]
                right = (n - 2) * table[0, n - 2] + overlap * table[1, n - 1]
                table[n, 0], table[0, n] = -left * inverse_u, -right * inverse_v
