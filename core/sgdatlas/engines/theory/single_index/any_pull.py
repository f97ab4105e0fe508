"""The moments of one unit's step for any loss, with lookahead, and for a teacher that jumps.

The pull u is tabled once over the teacher's field λ* and the student's λ. Mehler's formula gives
the signal as a series, which keeps its digits at the tiny overlaps of a large d:

    S(m) = (1 − m²) Σ_k √k · E[u h_k(λ*) h_(k−1)(λ)] · m^(k−1),     h_k = He_k/√k!

with λ* and λ independent. The other moments weigh the same table with the fields' joint density.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Polynomial, hermite_e

from sgdatlas.model.data.link import Link
from sgdatlas.model.exponent import information_exponent
from sgdatlas.model.setup import Setup, loss_of, student_of, teacher_of
from sgdatlas.numerics.jit import Array

FINE, ROUGH = 420, 90  # nodes for each field
_TERMS, _NOISE_NODES = 64, 7  # of Mehler's series, and of the Gauss rule over the label noise
_LARGEST_PULL = 1e60  # so that its fourth power does not overflow


class Pulls(NamedTuple):
    """The means of u, u² and u⁴ over the label noise, each over (λ*, λ)."""

    teacher_fields: Array
    fields: Array
    powers: Array
    exponent: float

    def signal(self) -> Polynomial:
        """Return S(m). Its terms below the exponent are exactly 0."""
        by_teacher = _projections(self.teacher_fields)[1:] @ self.powers[0]
        degrees = np.arange(1, _TERMS + 1)
        terms = np.sqrt(degrees) * (by_teacher * _projections(self.fields)[:-1]).sum(axis=1)
        return Polynomial([1, 0, -1]) * Polynomial(terms * (degrees >= self.exponent))

    def moments(self, m: float) -> list[float]:
        """Return E[u²], and E[(uv)²] and E[(uv)⁴] for v = λ* − mλ."""
        _, squares, fourths = self.powers
        across = (self.teacher_fields[:, None] - m * self.fields) ** 2
        mass = np.exp(-np.minimum(across / (1 - m * m) + self.fields**2, 1e3) / 2)
        terms = squares, squares * across, fourths * across**2
        return [float((mass * term).sum() / mass.sum()) for term in terms]


def tabled_pulls(setup: Setup, weights: tuple[float, float], nodes: int) -> Pulls:
    """`weights` are the output weights of the student and of the teacher."""
    (a, a_star), sigma, teacher = weights, student_of(setup), teacher_of(setup)
    # Unequal even counts keep the nodes off a jump at 0, and off one along λ = λ*.
    column, fields = np.linspace(-9, 9, nodes)[:, None], np.linspace(-9, 9, nodes + 26)
    labels = a_star * teacher(column[..., None] if isinstance(teacher, Link) else column)
    shifts, masses = hermite_e.hermegauss(_NOISE_NODES if setup.noise else 1)

    def pull(y: Array, field: Array) -> Array:
        found = loss_of(setup).error(y, a * sigma(field)) * a * sigma.slope(field)
        return np.nan_to_num(found).clip(-_LARGEST_PULL, _LARGEST_PULL)

    powers = np.zeros((3, column.size, fields.size))
    with np.errstate(all="ignore"):
        for shift, mass in zip(shifts, masses / masses.sum(), strict=True):
            y = labels + math.sqrt(setup.noise) * shift
            u = pull(y, fields)
            if setup.lookahead:
                u = pull(y, fields + setup.lookahead * u)
            u = np.broadcast_to(u, powers.shape[1:])
            powers += mass * np.array([u, u * u, (u * u) ** 2])
    return Pulls(column[:, 0], fields, powers, information_exponent(setup) or math.inf)


def _projections(z: Array) -> Array:
    """Return the rows that give a function's coefficients of h₀, h₁, … from its values at z."""
    rows = np.zeros((_TERMS + 1, z.size))
    rows[0] = np.exp(-z * z / 2) / np.exp(-z * z / 2).sum()
    for n in range(_TERMS):
        rows[n + 1] = (z * rows[n] - math.sqrt(n) * rows[n - 1]) / math.sqrt(n + 1)
    return rows
