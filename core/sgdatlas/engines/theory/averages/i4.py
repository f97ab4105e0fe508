"""I₄(i, j, k, m) = E σ'(λ_i) σ'(λ_j) σ_k(λ_k) σ_m(λ_m), summed into the noise term, in closed form:

    E[ℰ² σ'(λ_i) σ'(λ_j)] = Σ_km c_k c_m I₄(i, j, k, m)

It is most of the cost of the equations.

With σ = erf + π for a polynomial π, the product σ'σ' has three kinds of term:

    erf'·erf'   two Gaussian factors, which tilt the covariance (Saad and Solla 1995)
    π'·π'       Wick's theorem, a finite sum over the table of pair averages
    erf'·π'     one tilt, and then Wick's theorem on the tilted table

A tilt by erf'(λ_i) = √(2/π) exp(−λ_i²/2) has the weight √(2/π)/√(1 + Σ_ii), and takes
Σ_ki Σ_im/(1 + Σ_ii) off Σ_km. The residual is ℰ = Σ_k c_k σ_k(λ_k), over teachers and students.
"""

import math
from typing import NamedTuple

import numpy as np

from sgdatlas.engines.theory.averages.i2 import (
    Pairs,
    fill_erf_means,
    fill_i2,
    new_pairs,
    polynomial_mean,
)
from sgdatlas.model.network.activations import MAX_DEGREE
from sgdatlas.model.network.layers import ERF, Network
from sgdatlas.numerics import lanes
from sgdatlas.numerics.jit import Array, helper, inline
from sgdatlas.numerics.lanes import (
    WIDTH,
    Lanes,
    as_lanes,
    in_groups,
    largest,
    repeat,
    repeat_like,
    where,
)
from sgdatlas.numerics.references import by_reference
from sgdatlas.numerics.special import arcsine, inverse_sqrt

_UNROLL = 4  # sums in flight, which hides the latency of each
_SINGLE_ROUNDING = 1e-8  # of a sum, over the size of its terms
_LEAST_DISTANCE = 1e-4  # squared, between two units: below it, rounding would part them
_WIDEST_IN_SINGLES = 1e4  # a variance; the tilts take nearly all of it away


@by_reference
class _Tilts(NamedTuple):
    """The pairs of students, and the room to work out their terms, all in one precision."""

    ij: Array  # [group, i or j, lane], as unit numbers; the last group is padded with repeats
    numbers: Array  # the same in this precision, as vectors can compare them
    covariance: Array
    weights: Array
    with_pair: Array  # [i or j, unit]: covariances
    of_pair: Array  # Σ_ii, Σ_ij and Σ_jj
    spare: Array  # [unit]


@by_reference
class I4Scratch(NamedTuple):
    doubles: _Tilts  # whose covariance and weights are those of the fields
    singles: _Tilts
    per_unit: Array  # [·, ·, unit]
    gathered: Array  # [·, ·]
    own_means: Array  # [i or j, n]: E π⁽ⁿ⁾ from n = 1
    tilted: Pairs  # by one student
    same_parity: bool  # every σ is even, or every σ is odd


def new_i4_scratch(network: Network, pairs: Pairs) -> I4Scratch:
    teacher, student = network.teacher, network.student
    units = len(network.ridges) + network.p
    shape = max(2, student.degree), max(teacher.degree, student.degree) + 1
    is_bent = student.kind == ERF and student.degree > 0
    parities = {
        int(power) % 2
        for layer in (teacher, student)
        for power in [*np.nonzero(layer.monomials)[1], *[1] * (layer.kind == ERF)]
    }
    return I4Scratch(
        _new_tilts(network.p, pairs.covariance, pairs.weights),
        _new_tilts(network.p, np.zeros((units, units), np.float32), np.zeros(units, np.float32)),
        lanes.zeros(*shape, units),
        lanes.zeros(shape[0] + 1, shape[0] + 1),
        lanes.zeros(2, MAX_DEGREE + 1),
        new_pairs(network, max(2, student.degree - 1)) if is_bent else pairs,
        len(parities) == 1 and not network.has_biases,
    )


def _new_tilts(p: int, covariance: Array, weights: Array) -> _Tilts:
    units, precision = len(covariance), covariance.dtype.type
    spare = lanes.zeros(units + _UNROLL, dtype=precision)
    ij, width = np.array(np.tril_indices(p)) + units - p, spare.shape[-1]
    places = np.arange(math.ceil(ij.shape[1] / width) * width) % ij.shape[1]
    in_lanes = np.ascontiguousarray(ij[:, places].reshape(2, -1, width).swapaxes(0, 1))
    room = lanes.zeros(2, units, dtype=precision), lanes.zeros(3, dtype=precision), spare
    return _Tilts(in_lanes, in_lanes.astype(precision), covariance, weights, *room)


def table_order(network: Network) -> int:
    """Return how many derivatives the pair table needs for the noise term."""
    return max(2, 2 * (network.student.degree - 1))


@inline
def fill_i4(network: Network, pairs: Pairs, allowed: float, scratch: I4Scratch, out: Array) -> None:
    """Write the sum to out[i, j] for j ≤ i. Each lane holds one pair (i, j) of students.

    Two erfs are summed in single precision if the rounding error is then below `allowed`.
    """
    doubles, singles, teachers = scratch.doubles, scratch.singles, len(network.ridges)
    has_polynomial = network.teacher.degree or network.student.degree
    if allowed > 0.0 and not has_polynomial and _load_singles(pairs, allowed, singles):
        for group in range(len(singles.ij)):
            _gather(singles, group)
            weight, of_erfs = _tilted_erf_terms(singles, 0 * group)
            _scatter(singles, group, teachers, weight * of_erfs, out)
        return
    for group in range(len(doubles.ij)):
        _gather(doubles, group)
        result = repeat(0.0)
        if network.student.degree:
            result += _for_polynomial(network, pairs, doubles.ij[group], scratch)
        if network.student.kind == ERF:
            skipped = 0 if network.teacher.kind == ERF else teachers
            tilt, terms = _tilted_erf_terms(doubles, skipped)
            if has_polynomial:
                terms += _tilted_polynomial_terms(network, pairs, scratch)
            result += tilt * terms
        _scatter(doubles, group, teachers, result, out)
    if network.student.kind == ERF and network.student.degree:
        _add_mixed_terms(network, pairs, scratch, out)


@helper
def _load_singles(pairs: Pairs, allowed: float, singles: _Tilts) -> bool:
    """Return whether single precision will do.

    It must not part two units that are nearly the same, which would start an escape from a plateau.
    """
    size, widest, closest = 0.0, 0.0, math.inf
    for k in range(len(pairs.covariance)):
        size, widest = size + abs(pairs.weights[k]), max(widest, pairs.variances[k])
        singles.weights[k] = pairs.weights[k]
        for m in range(len(pairs.covariance)):
            singles.covariance[k, m] = pairs.covariance[k, m]
        for m in range(k):
            distance = pairs.variances[k] + pairs.variances[m] - 2.0 * pairs.covariance[k, m]
            closest = min(closest, distance)
    rounding = _SINGLE_ROUNDING * size * size * math.sqrt(1.0 + widest)
    are_apart = closest > _LEAST_DISTANCE * (1.0 + widest)
    return rounding < allowed and are_apart and widest < _WIDEST_IN_SINGLES


@inline
def _gather(tilts: _Tilts, group: int) -> None:
    """Fill `with_pair` and `of_pair`, a unit at a time. Many lanes share each unit."""
    own = as_lanes(tilts.of_pair)
    for side in range(2):
        units, out = as_lanes(tilts.numbers)[group, side], as_lanes(tilts.with_pair[side])
        for unit in range(int(-largest(-units)), int(largest(units)) + 1):
            is_own, row = units == unit, tilts.covariance[unit]
            for k in range(out.size):
                out[k] = where(is_own, row[k], out[k])
            own[2 * side] = where(is_own, row[unit], own[2 * side])
            own[1] = where(is_own, as_lanes(tilts.with_pair)[0, unit], own[1])


@inline
def _scatter(tilts: _Tilts, group: int, teachers: int, values: Lanes, out: Array) -> None:
    as_lanes(tilts.spare)[0], ij = values, tilts.ij[group]
    for lane in range(ij.shape[1]):
        out[ij[0, lane] - teachers, ij[1, lane] - teachers] = tilts.spare[0, lane]


@inline
def _tilted_erf_terms(tilts: _Tilts, skipped: int) -> tuple[Lanes, Lanes]:
    """Tilt by erf'(λ_i) erf'(λ_j), which overwrites `with_pair`. Return the tilt's weight, and the
    terms of E ℰ² from two erfs. The first units are `skipped` if they have none.
    """
    covariance, own, scale = tilts.covariance, as_lanes(tilts.of_pair), as_lanes(tilts.spare)
    first, second = as_lanes(tilts.with_pair[0]), as_lanes(tilts.with_pair[1])
    norm_i = inverse_sqrt(1.0 + own[0])
    shared = own[1] * norm_i
    norm_j = inverse_sqrt(1.0 + own[2] - shared * shared)
    for k in range(len(covariance)):
        first[k] *= norm_i
        second[k] = (second[k] - shared * first[k]) * norm_j

    mean_square = repeat_like(scale, 0.0)
    along, across, weights = first[skipped:], second[skipped:], tilts.weights[skipped:]
    # A pass of its own, so that the slow roots overlap one another.
    for k in range(along.size):
        variance = covariance[skipped + k, skipped + k]
        scale[k] = inverse_sqrt(1.0 + (variance - along[k] * along[k] - across[k] * across[k]))
    for k in range(along.size):
        overlaps = covariance[skipped + k, skipped:]
        u, v, own_scale = along[k], across[k], scale[k]
        row = 0.5 * weights[k] * arcsine(1.0 - own_scale * own_scale)
        for m in range(k):
            overlap = overlaps[m] - u * along[m] - v * across[m]
            row += weights[m] * arcsine(overlap * own_scale * scale[m])
        mean_square += 4.0 / math.pi * weights[k] * row
    return 2.0 / math.pi * norm_i * norm_j, mean_square


@helper
def _tilted_polynomial_terms(network: Network, pairs: Pairs, scratch: I4Scratch) -> Lanes:
    """Return the terms of the tilted E ℰ² that involve a polynomial, by Mehler's series."""
    covariance, weights, units = pairs.covariance, pairs.weights, len(pairs.covariance)
    first, second = as_lanes(scratch.doubles.with_pair[0]), as_lanes(scratch.doubles.with_pair[1])
    means, erf_means = as_lanes(scratch.per_unit[0]), as_lanes(scratch.per_unit[1])
    degree = max(network.teacher.degree, network.student.degree)
    terms = repeat(0.0)
    for k in range(units - 1, -1, -1):
        variance = covariance[k, k] - first[k] * first[k] - second[k] * second[k]
        fill_erf_means(variance, repeat(pairs.is_erf[k]), erf_means[:, k])
        for n in range(degree + 1):
            means[n, k] = polynomial_mean(pairs.taylor[:, k], n, degree, variance)
        if k >= len(network.ridges) and not network.student.degree:
            continue
        for m in range(k, units):
            overlap = covariance[k, m] - first[k] * first[m] - second[k] * second[m]
            product = repeat(0.0)
            for n in range(degree, -1, -1):
                term = means[n, k] * (means[n, m] + erf_means[n, m]) + erf_means[n, k] * means[n, m]
                product = product * (overlap * (1.0 / (n + 1))) + term
            terms += (1.0 if m == k else 2.0) * weights[k] * weights[m] * product
    return terms


@helper
def _add_mixed_terms(network: Network, pairs: Pairs, scratch: I4Scratch, out: Array) -> None:
    """Add E[ℰ² erf'(λ_i) π'(λ_j)] and its mirror image. Each lane holds one unit j.

    After the tilt by i, with T the pair table and x_k[s] = c_k Σ_jk^s/s!, Wick's theorem gives
    the sum over s and t of E π_j⁽ˢ⁺ᵗ⁺¹⁾ · Σ_km x_k[s] T_km[s, t] x_m[t].
    """
    tilted, teachers, units = scratch.tilted, len(network.ridges), len(pairs.covariance)
    top = network.student.degree - 1  # the degree of π'
    plain, covariance = in_groups(pairs.covariance), in_groups(tilted.covariance)
    x, contracted = as_lanes(scratch.per_unit[0]), as_lanes(scratch.doubles.spare)
    for i in range(teachers, units):
        shrink = 1.0 / (1.0 + pairs.variances[i])
        for k in range(units):
            for g in range(plain.shape[1]):
                covariance[k, g] = plain[k, g] - shrink * pairs.covariance[i, k] * plain[i, g]
            tilted.variances[k] = tilted.covariance[k, k]
        fill_i2(network, tilted, max(2, top))
        for g in range(teachers // WIDTH, plain.shape[1]):
            for k in range(units):
                x[0, k] = repeat(pairs.weights[k])
                for s in range(1, top + 1):
                    x[s, k] = x[s - 1, k] * covariance[k, g] * (1.0 / s)
            result = repeat(0.0)
            for s in range(top // 2 + 1):
                for t in range(s, top - s + 1, 2 if scratch.same_parity else 1):
                    _contract(tilted.table[s, t], x[s], contracted)
                    slope = in_groups(tilted.means)[s + t + 1, g]
                    result += (1.0 if s == t else 2.0) * slope * _dot(contracted, x[t])
            as_lanes(scratch.gathered)[0, 0] = math.sqrt(2.0 / math.pi * shrink) * result
            for j in range(max(teachers, g * WIDTH), min(units, (g + 1) * WIDTH)):
                term = (2.0 if i == j else 1.0) * scratch.gathered[0, 0, j % WIDTH]
                out[max(i, j) - teachers, min(i, j) - teachers] += term


@inline
def _dot(first: Array, second: Array) -> Lanes:
    product = repeat(0.0)
    for m in range(second.size):
        product += first[m] * second[m]
    return product


@helper
def _for_polynomial(network: Network, pairs: Pairs, ij: Array, scratch: I4Scratch) -> Lanes:
    """Return E[ℰ² π'(λ_i) π'(λ_j)].

    With T the pair table and x_k[a, b] = c_k Σ_ik^a Σ_jk^b/(a! b!), Wick's theorem gives the sum
    over a, b, a', b' of E π_i⁽ᵃ⁺ᵃ'⁺¹⁾π_j⁽ᵇ⁺ᵇ'⁺¹⁾ · Σ_km x_k[a, b] T_km[a+b, a'+b'] x_m[a', b'].
    """
    x, with_pair = as_lanes(scratch.per_unit), as_lanes(scratch.doubles.with_pair)
    contracted, slopes = as_lanes(scratch.doubles.spare), as_lanes(scratch.gathered)
    units, top = len(pairs.covariance), network.student.degree - 1  # the degree of π'
    highest = 2 * top
    if network.teacher.kind != ERF and network.student.kind != ERF:
        highest = min(highest, max(network.teacher.degree, top + 1))
    for lane in range(WIDTH):
        i, j = ij[0, lane], ij[1, lane]
        for n in range(1, top + 2):
            scratch.own_means[0, n, lane] = pairs.means[n, i]
            scratch.own_means[1, n, lane] = pairs.means[n, j]
    means = as_lanes(scratch.own_means)
    overlap = as_lanes(scratch.doubles.of_pair)[1]
    for a in range(top + 1):
        for b in range(top + 1):
            slope = repeat(0.0)
            for n in range(top - max(a, b), -1, -1):
                term = means[0, a + 1 + n] * means[1, b + 1 + n]
                slope = slope * (overlap * (1.0 / (n + 1))) + term
            slopes[a, b] = slope
            if a + b == 0:
                for k in range(units):
                    x[0, 0, k] = repeat(pairs.weights[k])
            elif a + b <= highest:
                lower, side, divisor = (x[a, b - 1], 1, 1.0 / b) if b else (x[a - 1, 0], 0, 1.0 / a)
                for k in range(units):
                    x[a, b, k] = lower[k] * with_pair[side, k] * divisor

    result = repeat(0.0)
    for s in range(highest + 1):
        for t in range(s, min(highest, 2 * top - s) + 1, 2 if scratch.same_parity else 1):
            for a in range(max(0, s - top), min(s, top) + 1):
                b = s - a
                _contract(pairs.table[s, t], x[a, b], contracted)
                for a2 in range(max(0, t + b - top), min(t, top - a) + 1):
                    inner = _dot(contracted, x[a2, t - a2])
                    result += (1.0 if s == t else 2.0) * slopes[a + a2, b + t - a2] * inner
    return result


@helper
def _contract(matrix: Array, vectors: Array, out: Array) -> None:
    """Write Σ_k vectors[k]·matrix[k, m], four m at a time so that the sums do not wait in line."""
    for group in range((len(matrix) + _UNROLL - 1) // _UNROLL):
        columns, four = matrix[:, _UNROLL * group :], out[_UNROLL * group :]
        a = b = c = d = repeat(0.0)
        for k in range(len(matrix)):
            x = vectors[k]
            a, b = a + columns[k, 0] * x, b + columns[k, 1] * x
            c, d = c + columns[k, 2] * x, d + columns[k, 3] * x
        four[0], four[1], four[2], four[3] = a, b, c, d
