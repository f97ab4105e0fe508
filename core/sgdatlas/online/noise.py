"""The noise term of the ODEs, E[ℰ² σ'(λ_i) σ'(λ_j)], exactly. It is most of the cost.

Pairs (i, j) are taken in blocks with the pair innermost, so that the loops vectorise.
"""

import math
from typing import NamedTuple

import numpy as np

from sgdatlas.numerics.jit import Array, helper
from sgdatlas.numerics.special import arcsine
from sgdatlas.online.moments import Fields, fill_means, mean_square, new_fields
from sgdatlas.online.network import ERF, POLYNOMIAL, Network

_BLOCK = 96  # pairs; more would leave the first-level cache
_VECTOR = 8
_UNROLL = 4


class NoiseScratch(NamedTuple):
    pairs: Array  # [block, 0 or 1, lane]: unit numbers, the last block padded with repeats
    products: Array  # [a, b, unit, lane]
    per_unit: Array  # [0..2, unit, lane]
    per_pair: Array  # [0..1, lane]
    coupling: Array  # [unit]
    tilted: Fields


def new_noise_scratch(network: Network) -> NoiseScratch:
    pairs = np.array(np.triu_indices(network.p)) + len(network.ridges)
    blocks = math.ceil(pairs.shape[1] / _BLOCK)
    lanes = _VECTOR * math.ceil(pairs.shape[1] / (blocks * _VECTOR))
    pairs = pairs[:, np.arange(blocks * lanes) % pairs.shape[1]]
    units = _UNROLL * math.ceil(len(network.kinds) / _UNROLL)
    powers = network.degrees[-1] if network.kinds[-1] == POLYNOMIAL else 0
    return NoiseScratch(
        np.ascontiguousarray(pairs.reshape(2, blocks, lanes).swapaxes(0, 1)),
        np.zeros((powers, powers, units, lanes)),
        np.zeros((3, units, lanes)),
        np.zeros((2, lanes)),
        np.zeros(units),
        new_fields(network),
    )


def table_order(network: Network) -> int:
    """Return how many derivatives the pair table needs for the noise term."""
    return max(2, 2 * int(network.degrees[-1])) if network.kinds[-1] == POLYNOMIAL else 2


@helper
def fill_noise(
    network: Network, fields: Fields, table: Array, scratch: NoiseScratch, out: Array
) -> None:
    """Write out[i, j] for every pair of student units, numbered as units."""
    for block in range(len(scratch.pairs)):
        pairs = scratch.pairs[block]
        if network.kinds[-1] == ERF:
            _erf_block(network, fields, pairs, scratch)
        else:
            _polynomial_block(network, fields, table, pairs, scratch)
        for lane in range(pairs.shape[1]):
            i, j = pairs[0, lane], pairs[1, lane]
            out[i, j] = out[j, i] = scratch.per_pair[0, lane]


@helper
def _erf_block(network: Network, fields: Fields, pairs: Array, scratch: NoiseScratch) -> None:
    """σ'(λ_i)σ'(λ_j) is a Gaussian factor: it takes a rank-two term off the covariance."""
    covariance, weights = fields.covariance, fields.weights
    units, lanes = weights.size, pairs.shape[1]
    first, second, scale = scratch.per_unit[0], scratch.per_unit[1], scratch.per_unit[2]
    total, mass = scratch.per_pair[0], scratch.per_pair[1]
    for lane in range(lanes):
        i, j = pairs[0, lane], pairs[1, lane]
        norm_i = 1.0 / math.sqrt(1.0 + covariance[i, i])
        shared = covariance[i, j] * norm_i
        norm_j = 1.0 / math.sqrt(1.0 + covariance[j, j] - shared * shared)
        for k in range(units):
            along_i = covariance[i, k] * norm_i
            first[k, lane] = along_i
            second[k, lane] = (covariance[j, k] - shared * along_i) * norm_j
        mass[lane] = 2.0 / math.pi * norm_i * norm_j
        total[lane] = 0.0

    other_units = 0 if network.kinds[0] == ERF else len(network.ridges)
    for k in range(other_units, units):
        spread = 1.0 + covariance[k, k]
        for lane in range(lanes):
            scale[k, lane] = 1.0 / math.sqrt(spread - first[k, lane] ** 2 - second[k, lane] ** 2)
        for m in range(other_units, k + 1):
            weight = (2.0 if m == k else 4.0) / math.pi * weights[k] * weights[m]
            overlap = covariance[k, m]
            for lane in range(lanes):
                tilt = first[k, lane] * first[m, lane] + second[k, lane] * second[m, lane]
                total[lane] += weight * arcsine((overlap - tilt) * scale[k, lane] * scale[m, lane])

    if other_units:
        tilted = scratch.tilted
        for lane in range(lanes):
            for k in range(units):
                tilted.weights[k] = weights[k]
                for m in range(k, units if k < other_units else k + 1):
                    tilt = first[k, lane] * first[m, lane] + second[k, lane] * second[m, lane]
                    tilted.covariance[k, m] = covariance[k, m] - tilt
            fill_means(network, tilted)
            total[lane] += mean_square(network, tilted, other_units)
    for lane in range(lanes):
        total[lane] *= mass[lane]


@helper
def _polynomial_block(
    network: Network, fields: Fields, table: Array, pairs: Array, scratch: NoiseScratch
) -> None:
    """Wick's theorem, with T the pair table and x_k[a, b] = Σ_ik^a Σ_jk^b/(a! b!):

    Σ over a, b, a', b' of T_ij[a+a'+1, b+b'+1] · Σ_km c_k c_m x_k[a,b] T_km[a+b, a'+b'] x_m[a',b'].
    """
    products, contracted = scratch.products, scratch.per_unit[2]
    total, inner = scratch.per_pair[0], scratch.per_pair[1]
    units, lanes = fields.weights.size, pairs.shape[1]
    top = network.degrees[-1] - 1  # the degree of σ'
    highest = min(2 * top, _highest_degree(network))
    _fill_products(fields.covariance, pairs, highest, scratch)
    for lane in range(lanes):
        total[lane] = 0.0
    for s in range(highest + 1):
        for t in range(s, min(highest, 2 * top - s) + 1):
            for a in range(max(0, s - top), min(s, top) + 1):
                b = s - a
                if not _contract(fields.weights, table[s, t], products[a, b], scratch):
                    break
                for a2 in range(max(0, t + b - top), min(t, top - a) + 1):
                    b2 = t - a2
                    for lane in range(lanes):
                        inner[lane] = 0.0
                    _add_column_products(contracted, products[a2, b2], units, inner)
                    slopes = table[a + a2 + 1, b + b2 + 1]
                    both_orders = 1.0 if s == t else 2.0
                    for lane in range(lanes):
                        pair_term = slopes[pairs[0, lane], pairs[1, lane]]
                        total[lane] += both_orders * pair_term * inner[lane]


@helper
def _highest_degree(network: Network) -> int:
    highest = 0
    for degree in network.degrees:
        highest = max(highest, degree)
    return highest


@helper
def _is_zero(matrix: Array) -> bool:
    for k in range(len(matrix)):
        for m in range(len(matrix)):
            if matrix[k, m] != 0.0:
                return False
    return True


@helper
def _fill_products(covariance: Array, pairs: Array, highest: int, scratch: NoiseScratch) -> None:
    products, with_i, with_j = scratch.products, scratch.per_unit[0], scratch.per_unit[1]
    units, lanes = len(covariance), pairs.shape[1]
    for k in range(units):
        for lane in range(lanes):
            with_i[k, lane] = covariance[k, pairs[0, lane]]
            with_j[k, lane] = covariance[k, pairs[1, lane]]
            products[0, 0, k, lane] = 1.0
    for a in range(len(products)):
        for b in range(0 if a else 1, min(len(products), highest - a + 1)):
            lower, factor = (products[a, b - 1], with_j) if b else (products[a - 1, 0], with_i)
            target, divisor = products[a, b], 1.0 / (b if b else a)
            for k in range(units):
                for lane in range(lanes):
                    target[k, lane] = lower[k, lane] * factor[k, lane] * divisor


@helper
def _contract(weights: Array, moments: Array, rows: Array, scratch: NoiseScratch) -> bool:
    """Write Σ_k c_k c_m moments[k, m] rows[k] for each m. Return False if parity makes it 0."""
    out, coupling = scratch.per_unit[2], scratch.coupling
    units, lanes = weights.size, rows.shape[1]
    if _is_zero(moments):
        return False
    for m in range(units):
        for k in range(units):
            coupling[k] = weights[k] * weights[m] * moments[k, m]
        for lane in range(lanes):
            out[m, lane] = 0.0
        for group in range(len(rows) // _UNROLL):
            k = _UNROLL * group
            c0, c1, c2, c3 = coupling[k], coupling[k + 1], coupling[k + 2], coupling[k + 3]
            for lane in range(lanes):
                out[m, lane] += (c0 * rows[k, lane] + c1 * rows[k + 1, lane]) + (
                    c2 * rows[k + 2, lane] + c3 * rows[k + 3, lane]
                )
    return True


@helper
def _add_column_products(left: Array, right: Array, rows: int, out: Array) -> None:
    for group in range((rows + 1) // 2):
        k = 2 * group
        for lane in range(out.size):
            out[lane] += left[k, lane] * right[k, lane] + left[k + 1, lane] * right[k + 1, lane]
