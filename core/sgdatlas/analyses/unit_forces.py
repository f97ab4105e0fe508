"""What the other units and the teacher do to each unit of the mean-field equations.

A unit is a row u = (m, s). For unit i and a set of units k with weights c_k, the sums wanted are
Σ c_k E σσ, Σ c_k E σ''σ, and Σ c_k E σ'σ' · (m_k, ξ s_k): the columns of `sums` in that order.
They are the drift G of Loureiro 2024, eq. 2.46, averaged over the cosine ξ.
"""

import itertools
import math

import numpy as np
from scipy.special import factorial

from sgdatlas.engines.theory.averages.series import Series, fill_series, new_series, sum_series
from sgdatlas.engines.theory.equations.scales import null_risk
from sgdatlas.model.network.activations import Erf, Hermite
from sgdatlas.model.parts import network_of, parts_of
from sgdatlas.model.setup import Setup, student_of
from sgdatlas.numerics.hermite import TERMS
from sgdatlas.numerics.jit import Array, helper, kernel
from sgdatlas.numerics.lanes import (
    WIDTH,
    in_groups,
    padded_zeros,
    repeat,
    sqrt,
    total,
    where,
)
from sgdatlas.numerics.special import arcsine

_COSINE_NODES = 5  # exact up to degree 9, which covers every polynomial activation
_MOST_FEATURES = 3e7  # 240 MB in each table of them


class Forces:
    def __init__(self, setup: Setup, outside_dimensions: float) -> None:
        single, student = setup.replace(p=1, start=None), student_of(setup)
        network = network_of(single)
        self._feedback = parts_of(setup).loss.feedback
        self._is_erf = student == Erf()
        self._polynomial = student if isinstance(student, Hermite) else None
        terms = 2 * WIDTH if self._polynomial else TERMS
        self._expansion = new_series(single, terms)
        self._series = padded_zeros(setup.p, 3, terms)
        self._teachers = np.pad(network.ridges, [(0, 0), (0, 1)])
        self._teacher_weights = network.teacher_weights
        self.null_risk = null_risk(single)
        self._cosines, self._masses = _cosine_rule(outside_dimensions)
        if self._polynomial:
            self._powers = _monomials(setup.r + 1, self._polynomial.degree, setup.p)

    def __call__(self, units: Array, a: Array) -> tuple[float, Array, Array]:
        """Return the excess risk, d(m, s)/dt and da/dt."""
        units, c = np.ascontiguousarray(units), -a / a.size
        _fill_unit_series(self._expansion, units, self._series)
        teachers = self._teachers, self._teacher_weights, self._expansion.coefficients
        taught = _series_sums(
            units, self._series, *teachers, np.zeros(1), np.ones(1), False, self._expansion
        )
        if self._polynomial:
            among = self._polynomial_sums(self._polynomial, units, c)
        elif self._is_erf:
            among = _erf_sums(units, c, self._cosines, self._masses)
        else:
            students = units, c, self._series
            among = _series_sums(
                units, self._series, *students, self._cosines, self._masses, True, self._expansion
            )
        risk = max(0.0, self.null_risk + float(c @ (taught[:, 0] + among[:, 0] / 2)))
        sums = taught + self._feedback * among
        return risk, a[:, None] * (sums[:, 2:] + sums[:, 1:2] * units), sums[:, 0]

    def _polynomial_sums(self, student: Hermite, units: Array, c: Array) -> Array:
        """Powers of an overlap split into one-unit features, so the cost is p, not p²."""
        powers, norms = self._powers, (units**2).sum(axis=1)
        means = np.zeros((student.degree + 3, len(units)))
        for power, coefficient in enumerate(student.monomials):
            for j in range(power // 2 + 1):
                weight = coefficient * math.factorial(power) / math.factorial(j)
                means[power - 2 * j] += weight * (norms / 2) ** j
        table = units.T[:, None] ** np.arange(student.degree + 1)[:, None]
        features = math.prod(table[axis][powers[:, axis]] for axis in range(units.shape[1]))
        degrees, scale = powers.sum(axis=1), 1 / factorial(powers).prod(axis=1)
        plain, tilted = (
            scale * (self._cosines ** (powers[:, -1:] + n) @ self._masses) for n in (0, 1)
        )
        sources = plain * (features * means[degrees] @ c)
        slopes = features * means[degrees + 1]
        pulls = (
            slopes
            @ (c[:, None] * units)
            * np.column_stack([*[plain] * (units.shape[1] - 1), tilted])
        )
        sums = np.column_stack(
            [
                sources @ (features * means[degrees]),
                sources @ (features * means[degrees + 2]),
                slopes.T @ pulls,
            ]
        )
        # That averaged each unit's overlap with itself over ξ too, but its ξ is 1.
        n = np.arange(student.degree + 1)[:, None]
        for cosine, mass in zip([1.0, *self._cosines], [1.0, *-self._masses], strict=True):
            series = mass * c * (norms + (cosine - 1) * units[:, -1] ** 2) ** n / factorial(n)
            sums[:, 0] += (series * means[:-2] ** 2).sum(axis=0)
            sums[:, 1] += (series * means[2:] * means[:-2]).sum(axis=0)
            direction = units * np.append(np.ones(units.shape[1] - 1), cosine)
            sums[:, 2:] += (series * means[1:-1] ** 2).sum(axis=0)[:, None] * direction
        return sums


def _cosine_rule(dimensions: float) -> tuple[Array, Array]:
    """Gauss–Jacobi nodes for the cosine of two random directions: exact up to degree 9."""
    if dimensions == math.inf:
        return np.zeros(1), np.ones(1)
    n = np.arange(1, _COSINE_NODES)
    steps = np.sqrt(
        n
        * (n + dimensions - 3)
        / ((2 * n + dimensions - 2) * np.maximum(2 * n + dimensions - 4, 1e-300))
    )
    steps[0] = dimensions**-0.5
    nodes, vectors = np.linalg.eigh(np.diag(steps, -1))
    return nodes, vectors[0] ** 2


def _monomials(variables: int, degree: int, units: int) -> Array:
    count = math.comb(variables + degree, degree)
    if count * units > _MOST_FEATURES:
        raise ValueError(
            f"mean_field would need {count} moments of each of {units} units, and the limit is "
            f"{_MOST_FEATURES:g} in all: lower p, r or the degree"
        )
    choices = itertools.combinations_with_replacement(range(variables + 1), degree)
    return np.array([np.bincount(choice, minlength=variables + 1)[1:] for choice in choices])


@kernel
def _fill_unit_series(expansion: Series, units: Array, series: Array) -> None:
    """Write the Hermite coefficients of z ↦ σ(|u|z), σ' and σ'' as [unit, derivative, degree]."""
    for i in range(len(units)):
        length = fill_series(expansion.table, _norm(units[i]), series[i])
        series[i, :, WIDTH * length :] = 0.0


@helper
def _norm(unit: Array) -> float:
    """Return q = |m|² + s², kept above 0 so that a cosine can divide by it."""
    norm = 1e-14
    for x in unit:
        norm += x * x
    return norm


@kernel
def _series_sums(
    units: Array,
    series: Array,
    others: Array,
    weights: Array,
    other_series: Array,
    cosines: Array,
    masses: Array,
    same: bool,
    expansion: Series,
) -> Array:
    """Return the sums over `others` by Hermite series. With `same`, a unit's own ξ is 1."""
    last, length = units.shape[1] - 1, series.shape[2] // WIDTH
    sums = np.zeros((len(units), last + 3))
    for i in range(len(units)):
        for k in range(len(others)):
            inside, scale = 0.0, 1.0 / math.sqrt(_norm(units[i]) * _norm(others[k]))
            for n in range(last):
                inside += units[i, n] * others[k, n]
            for node in range(cosines.size):
                cosine, weight = (
                    1.0 if same and i == k else cosines[node],
                    weights[k] * masses[node],
                )
                overlap = inside + cosine * units[i, last] * others[k, last]
                value, slope, bend, _ = sum_series(
                    series[i], other_series[k], length, overlap * scale, expansion.powers
                )
                sums[i, 0] += weight * value
                sums[i, 1] += weight * bend
                for n in range(last + 1):
                    sums[i, 2 + n] += weight * slope * others[k, n] * (cosine if n == last else 1.0)
    return sums


def _erf_sums(units: Array, weights: Array, cosines: Array, masses: Array) -> Array:
    """Columns of the units, their weights, their numbers, and room for one unit's pulls."""
    columns = padded_zeros(units.shape[1] + 4, len(units))
    columns[:-1, : len(units)] = [*units.T, weights, np.arange(len(units)), (units**2).sum(axis=1)]
    sums = np.zeros((len(units), units.shape[1] + 2))
    _fill_erf_sums(columns, cosines, masses, sums)
    return 2 / math.pi * sums


@kernel
def _fill_erf_sums(columns: Array, cosines: Array, masses: Array, sums: Array) -> None:
    """Write π/2 times the sums, from E σσ = (2/π) asin(C/√((1 + q)(1 + q̃))). Lanes are units."""
    last, rows = len(columns) - 5, in_groups(columns)
    lengths, weights, numbers, norms, pulls = rows[last], rows[-4], rows[-3], rows[-2], rows[-1]
    for i in range(len(sums)):
        spread = 1.0 + columns[-2, i]
        values = bends = outward = repeat(0.0)
        for g in range(weights.size):
            inside = pull = repeat(0.0)
            for n in range(last):
                inside += columns[n, i] * rows[n, g]
            scale = 1.0 / sqrt(spread * (1.0 + norms[g]))
            for node in range(cosines.size):
                cosine = where(numbers[g] == i, 1.0, cosines[node])
                overlap, weight = (
                    inside + cosine * columns[last, i] * lengths[g],
                    weights[g] * masses[node],
                )
                sine = overlap * scale
                slope = weight * scale / sqrt(1.0 - sine * sine)
                values += weight * arcsine(sine)
                bends, outward, pull = (
                    bends + slope * overlap,
                    outward + slope * cosine * lengths[g],
                    pull + slope,
                )
            pulls[g] = pull
        sums[i, 0], sums[i, 1], sums[i, 2 + last] = (
            total(values),
            -total(bends) / spread,
            total(outward),
        )
        for n in range(last):
            along = repeat(0.0)
            for g in range(weights.size):
                along += pulls[g] * rows[n, g]
            sums[i, 2 + n] = total(along)
