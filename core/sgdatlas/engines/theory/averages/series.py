"""I₂ and its derivatives for any activation, from its Hermite series.

With b_n the coefficients of z ↦ σ(√q z), E σσ̃ = Σ ρⁿ b_n b̃_n. The b_n are tabulated over q once
per activation, so the kernel is the same for all. A cut series is still a true model, so the risk
is zero at the optimum and its error is relative. Hinges such as ReLU, whose series converge
slowest, have a closed form. With biases, every pair is a series of `shifted` coefficients.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sgdatlas.engines.theory.averages.i2 import (
    DRIFT_ORDER,
    Pairs,
    fill_i2,
    load_state,
    mean_square,
    new_pairs,
)
from sgdatlas.engines.theory.averages.shifted import (
    NODES,
    SHARE_OF_TERMS,
    Shifted,
    fill_shifted,
    new_shifted,
    projection,
)
from sgdatlas.model.data.link import PolynomialLink
from sgdatlas.model.network.activations import MAX_DEGREE, Activation, spectrum_of_monomials
from sgdatlas.model.network.layers import ERF, HINGE, Network
from sgdatlas.model.parts import parts_of
from sgdatlas.model.setup import Setup, student_of, teacher_of
from sgdatlas.numerics import hermite as quadrature
from sgdatlas.numerics.dense import dot
from sgdatlas.numerics.jit import Array, helper, inline, kernel
from sgdatlas.numerics.lanes import (
    WIDTH,
    in_groups,
    larger,
    padded_zeros,
    repeat,
    sqrt,
    total,
    where,
)
from sgdatlas.numerics.references import by_reference
from sgdatlas.numerics.special import arcsine
from sgdatlas.numerics.virtual import method

# Rows are even in asinh(√q/_KNEE), from just below q = 0 to q = 10⁵. Past that, σ is taken to
# go on growing as the same power of its argument.
_KNEE, _SPACING, _ROWS = 0.05, 0.025, 384
_SMALLEST_VARIANCE = 1e-14  # so that a unit of length 0 has a cosine
_COLLAPSED = 1e-8  # of a squared length: too little to show in the risk
_ROOTS = np.sqrt(np.arange(quadrature.TERMS + 2.0))
_NEGLIGIBLE = 1e-10  # a share of E σ'², or a power of a cosine, at which a series ends


@by_reference
class Table(NamedTuple):
    rows: Array  # [row, n]
    lengths: Array  # [row]: the vectors that are not 0, in it and the three rows after it


_NO_TABLE = Table(np.empty((0, 0)), np.empty(0, np.int64))


@by_reference
class Series(NamedTuple):
    pairs: Pairs
    table: Table  # the student's. It is empty if the coefficients are `shifted`, or not needed
    shifted: Shifted
    coefficients: Array  # [unit, s, n]: those of σ⁽ˢ⁾(√q z), or empty if all I₂ have closed forms
    lengths: Array  # [unit]: the vectors of those that count
    powers: Array  # one vector, for `sum_series`

    @method
    def risk(self, network: Network, state: Array) -> float:
        return risk_by_series(self, network, state)


def new_series(setup: Setup, terms: int) -> Series:
    """With 0 `terms`, there are only the closed forms."""
    parts, teacher = parts_of(setup), teacher_of(setup)
    network, nothing = parts.network, np.empty((0, 0, 0))
    teachers, pairs = len(network.ridges), new_pairs(network)
    lengths = np.zeros(teachers + network.p, np.int64)
    if not terms:
        return Series(pairs, _NO_TABLE, new_shifted(parts, nothing), nothing, lengths, np.empty(0))
    is_shifted = network.has_biases
    series = padded_zeros(teachers + network.p, 3, terms // SHARE_OF_TERMS if is_shifted else terms)
    for k, variance in enumerate(pairs.variances[:teachers]):
        table = _NO_TABLE  # with none, the coefficients are in place already
        if isinstance(teacher, PolynomialLink):
            scaled = teacher.ridges[1][k] * math.sqrt(variance) ** np.arange(MAX_DEGREE + 1)
            series[k, 0, : MAX_DEGREE + 1] = spectrum_of_monomials(scaled)
        elif is_shifted:
            series[k, 0] = teacher(math.sqrt(variance) * NODES) @ projection(series.shape[2])
        elif isinstance(teacher, Activation):
            table = _table(teacher)
        lengths[k] = _fill_teacher(table, variance, series[k])
    own = _NO_TABLE if is_shifted else _table(student_of(setup))
    shifted = new_shifted(parts, series[teachers:] if is_shifted else nothing)
    return Series(pairs, own, shifted, series, lengths, padded_zeros(WIDTH))


@helper
def risk_by_series(series: Series, network: Network, state: Array) -> float:
    """This leaves the table of pairs filled to order 2."""
    load_state(network, state, series.pairs)
    fill_i2(network, series.pairs, DRIFT_ORDER)
    if series.coefficients.size:
        _fill_other_pairs(network, state, series)
    return 0.5 * mean_square(series.pairs)


@lru_cache(maxsize=16)
def _table(activation: Activation) -> Table:
    scales = _KNEE * np.sinh(_SPACING * (np.arange(_ROWS) - 1))
    rows = []
    with np.errstate(all="ignore"):
        for some in np.array_split(scales, 16):  # keeps the intermediate arrays small
            values = activation(some[:, None] * quadrature.NODES)
            energy = values**2 * quadrature.MASSES
            # At a scale where the second moment is lost, the run has diverged.
            values[~(energy[:, [0, -1]].max(axis=1) <= 1e-12 * energy.sum(axis=1))] = np.nan
            rows.append(quadrature.coefficients(values))
        table = np.vstack(rows)
        tails = (np.arange(quadrature.TERMS) * table**2)[:, ::-1].cumsum(axis=1)[:, ::-1]
        is_cut = tails < _NEGLIGIBLE * tails[:, :1]
    table[is_cut] = 0.0
    lengths = -(-(~is_cut).sum(axis=1) // WIDTH)
    return Table(table, sliding_window_view(lengths, 4).max(axis=1))


@kernel
def _fill_teacher(table: Table, variance: float, series: Array) -> int:
    """`fill_series`, for Python to call."""
    return fill_series(table, variance, series)


@helper
def fill_series(table: Table, variance: float, series: Array) -> int:
    """Write the coefficients of σ, σ' and σ'' at this variance: cubic interpolation, then
    b'_n = √(n + 1) b_(n+1)/√q. Returns the vectors written. The rest stand for 0.
    """
    scale = math.sqrt(variance if variance > _SMALLEST_VARIANCE else _SMALLEST_VARIANCE)
    values, slopes, bends = series[0], series[1], series[2]
    length = in_groups(values).size
    if table.rows.size:
        wanted = math.asinh(scale / _KNEE) / _SPACING
        place = min(wanted, _ROWS - 4.0)
        row, x = int(place), place - int(place)
        growth = 1.0
        if wanted > place:
            last, before = table.rows[row + 1], table.rows[row]
            growth = (dot(last, last) / dot(before, before)) ** (0.5 * (wanted - place))
        cubic = (
            -x * (x - 1) * (x - 2) / 6,
            (x + 1) * (x - 1) * (x - 2) / 2,
            -(x + 1) * x * (x - 2) / 2,
            (x + 1) * x * (x - 1) / 6,
        )
        rows, out = in_groups(table.rows)[row:], in_groups(values)
        length = min(length, table.lengths[row])
        for g in range(length):
            below = cubic[0] * rows[0, g] + cubic[1] * rows[1, g]
            out[g] = growth * (below + cubic[2] * rows[2, g] + cubic[3] * rows[3, g])
    for source, derivative in ((values[1:], slopes), (slopes[1:], bends)):
        for n in range(WIDTH * length - 1):
            derivative[n] = source[n] * _ROOTS[n + 1] * (1.0 / scale)
        derivative[WIDTH * length - 1] = 0.0
    return length


@helper
def _fill_other_pairs(network: Network, state: Array, expansion: Series) -> None:
    """Fill the table's entries (0,0), (1,1), (2,0) and, for biases, (1,0), where none is exact."""
    teacher, student, teachers = network.teacher, network.student, len(network.ridges)
    pairs, series = expansion.pairs, expansion.coefficients
    units, table, lengths = teachers + network.p, pairs.table, expansion.lengths
    _blur_collapsed_units(network, pairs)
    if network.has_biases:
        for u in range(teachers, units):
            pairs.variances[u] = max(pairs.variances[u], _SMALLEST_VARIANCE)
        fill_shifted(expansion.shifted, network, state, pairs.variances[teachers:])
    elif HINGE in (teacher.kind, student.kind):
        _fill_hinge_pairs(network, pairs)
        if teacher.kind == student.kind:
            return
    for u in range(teachers, units):
        lengths[u] = fill_series(expansion.table, pairs.variances[u], series[u])
    for u in range(units):
        kind_u = teacher.kind if u < teachers else student.kind
        for v in range(u + 1):
            kind_v = teacher.kind if v < teachers else student.kind
            is_exact = max(kind_u, kind_v) <= ERF or kind_u == kind_v == HINGE
            if is_exact and not network.has_biases:
                continue
            spread = max(pairs.variances[u], _SMALLEST_VARIANCE)
            spread *= max(pairs.variances[v], _SMALLEST_VARIANCE)
            cosine = max(min(pairs.covariance[u, v] / math.sqrt(spread), 1.001), -1.001)
            length = min(lengths[u], lengths[v])
            sums = sum_series(series[u], series[v], length, cosine, expansion.powers)
            table[0, 0, u, v] = table[0, 0, v, u] = sums[0]
            table[1, 1, u, v] = table[1, 1, v, u] = sums[1]
            table[2, 0, u, v], table[2, 0, v, u] = sums[2], sums[3]
            if network.has_biases:
                table[1, 0, u, v] = _sum(series[u, 1], series[v, 0], cosine, expansion.powers)
                table[1, 0, v, u] = _sum(series[v, 1], series[u, 0], cosine, expansion.powers)


@inline
def _sum(first: Array, second: Array, cosine: float, powers: Array) -> float:
    """Return Σ cosineⁿ b_n b̃_n, given the first vector of those powers."""
    a, b, found = in_groups(first), in_groups(second), repeat(0.0)
    for g in range(a.size - 1, -1, -1):
        found = found * (cosine * powers[WIDTH - 1]) + a[g] * b[g]
    return total(found * in_groups(powers)[0])


@helper
def _blur_collapsed_units(network: Network, pairs: Pairs) -> None:
    """A unit can shrink onto its kink at w = 0 and stay there, which is as stiff as |a|/|w|.

    So one far smaller than both its a and the largest unit is given a little variance of its own.
    """
    students, largest = range(len(network.ridges), len(pairs.covariance)), 0.0
    for u in students:
        largest = max(largest, pairs.variances[u])
    for u in students:
        least = _COLLAPSED * min(largest, (network.p * pairs.weights[u]) ** 2)
        if pairs.variances[u] < least:
            pairs.variances[u] = least


@helper
def sum_series(
    first: Array, second: Array, length: int, cosine: float, powers: Array
) -> tuple[float, float, float, float]:
    """Return E σσ̃, E σ'σ̃', E σ''σ̃ and E σσ̃'', each as Σ cosineⁿ b_n b̃_n over `length` vectors."""
    stride = 1.0
    for n in range(WIDTH):
        powers[n] = stride
        stride *= cosine
    a, b, power, size = in_groups(first), in_groups(second), in_groups(powers)[0], 1.0
    values = slopes = bend_first = bend_second = repeat(0.0)
    for g in range(length):
        weighted = power * a[0, g]
        values += weighted * b[0, g]
        slopes += power * a[1, g] * b[1, g]
        bend_first += power * a[2, g] * b[0, g]
        bend_second += weighted * b[2, g]
        power, size = power * stride, size * stride
        if size < _NEGLIGIBLE:
            break
    return total(values), total(slopes), total(bend_first), total(bend_second)


@helper
def _fill_hinge_pairs(network: Network, pairs: Pairs) -> None:
    """For αx + β|x|, with θ = asin(cosine): E σ'σ̃' = αα̃ + (2/π)ββ̃θ (Cho and Saul 2009).

    The lanes of other kinds get nonsense, which the series then replaces.
    """
    teachers = len(network.ridges)
    units = teachers + network.p
    first = 0 if network.teacher.kind == HINGE else teachers
    last = units if network.student.kind == HINGE else teachers
    linear, kinked = pairs.means[0], pairs.means[1]  # free once the exact pairs are done
    for u in range(units):
        layer = network.teacher if u < teachers else network.student
        linear[u], kinked[u] = layer.monomials[0, 0], layer.monomials[0, 1]
    table, covariance = in_groups(pairs.table), in_groups(pairs.covariance)
    for u in range(first, last):
        variance = max(pairs.variances[u], _SMALLEST_VARIANCE)
        for g in range(covariance.shape[1]):
            overlap = covariance[u, g]
            spread = variance * larger(in_groups(pairs.variances)[g], _SMALLEST_VARIANCE)
            cosine = overlap / sqrt(spread)
            cosine = where(cosine > 1.0, 1.0, where(cosine < -1.0, -1.0, cosine))
            # Both from one cosine: their square-root singularities have to cancel at ±1.
            angle, gap = arcsine(cosine), sqrt(spread * (1.0 - cosine) * (1.0 + cosine))
            kinks = 2.0 / math.pi * kinked[u] * in_groups(kinked)[g]
            slopes = linear[u] * in_groups(linear)[g] + kinks * angle
            table[0, 0, u, g], table[1, 1, u, g] = overlap * slopes + kinks * gap, slopes
            table[2, 0, u, g] = kinks * gap / variance
