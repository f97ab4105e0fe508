"""One unit learning one direction on the sphere, where the whole state is the overlap m.

dm = b dt + √(γD/d) dB, with b = S − (γ/2) m N. S is the signal, and N and D are the second
moments of a step, in all and along the teacher.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial, chebyshev, hermite_e

from sgdatlas.engines import choose
from sgdatlas.engines.theory.single_index.any_pull import FINE, tabled_pulls
from sgdatlas.model.data.link import Link
from sgdatlas.model.network.activations import Activation
from sgdatlas.model.network.layers import POLYNOMIAL, layer_of
from sgdatlas.model.network.starts import draw_start
from sgdatlas.model.parts import parts_of
from sgdatlas.model.setup import (
    Setup,
    loss_of,
    student_of,
    teacher_of,
    teacher_weights_of,
)
from sgdatlas.numerics import hermite as quadrature
from sgdatlas.numerics.jit import Array

_FIT_DEGREE = 34  # D has at most this degree when both activations are polynomials


class Coefficients(NamedTuple):
    """Functions of m. `fourth` is the fourth moment of a step along the teacher."""

    signal: Polynomial
    noise: Chebyshev
    spread: Chebyshev
    fourth: Chebyshev

    def drift(self, m: Array, gamma: float) -> Array:
        return self.signal(m) - gamma / 2 * m * self.noise(m)

    def best_rate(self, m: Array) -> Array:
        """The γ that moves m most per sample. At twice this, the drift vanishes."""
        return self.signal(m) / (m * self.noise(m))


def coefficients(setup: Setup, a: float | None = None) -> Coefficients:
    choose.DRIFT.require(setup, "the drift of one unit")
    a = float(draw_start(setup).a[0]) if a is None else a
    weights = a, float(teacher_weights_of(setup)[0])
    if (feedback := loss_of(setup).feedback) is None or not parts_of(setup).splits_into_pairs:
        pull = {name: getattr(setup, name) for name in ("loss", "lookahead", "noise")}
        return _of_any_pull(Setup(setup.student, setup.teacher, **pull), weights)
    return _coefficients(student_of(setup), teacher_of(setup), weights, setup.noise, feedback)


@lru_cache(maxsize=64)
def _of_any_pull(unit: Setup, weights: tuple[float, float]) -> Coefficients:
    pulls, nodes = tabled_pulls(unit, weights, FINE), chebyshev.chebpts1(_FIT_DEGREE + 1)
    fits = chebyshev.chebfit(nodes, [pulls.moments(m) for m in nodes], _FIT_DEGREE).T
    return Coefficients(pulls.signal(), *map(Chebyshev, fits))


@lru_cache(maxsize=64)
def _coefficients(
    student: Activation,
    teacher: Activation | Link,
    weights: tuple[float, float],
    noise: float,
    feedback: float,
) -> Coefficients:
    a, a_star = weights
    target = (lambda z: teacher(z[..., None])) if isinstance(teacher, Link) else teacher
    polynomials = layer_of(student).kind == layer_of(teacher).kind == POLYNOMIAL
    if polynomials:
        z, mass = hermite_e.hermegauss(36)
    else:
        z = np.linspace(-8, 8, 240)  # an even count keeps nodes off a kink at 0
        mass = np.exp(-z * z / 2)
    field, mass = z[:, None], np.outer(mass, mass) / mass.sum() ** 2
    output, push = feedback * a * student(field), a * student.slope(field)

    nodes, moments = chebyshev.chebpts1(_FIT_DEGREE + 1), []
    for m in nodes:
        across = np.sqrt(1 - m * m) * z
        square = (a_star * target(m * field + across) - output) ** 2
        kick = (square + noise) * push**2
        fourth = (square**2 + 6 * square * noise + 3 * noise**2) * (push * across) ** 4
        moments.append([(mass * x).sum() for x in (kick, kick * across**2, fourth)])
    fits = chebyshev.chebfit(nodes, moments, _FIT_DEGREE).T

    # The signal is tiny near m = 0, so it comes from its series, which keeps its digits.
    own, wanted = (quadrature.coefficients(f(quadrature.NODES), 128) for f in (student, target))
    for series, exact in ((own, student.spectrum), (wanted, teacher.spectrum)):
        series[: len(exact)] *= np.array(exact) != 0
    terms = a * a_star * (np.arange(own.size) * own * wanted)[1 : 9 if polynomials else None]
    return Coefficients(Polynomial([1, 0, -1]) * Polynomial(terms).trim(), *map(Chebyshev, fits))


def fixed_points(setup: Setup) -> tuple[Array, Array]:
    """Return the zeros of the drift on [−1, 1], and whether each attracts."""
    m = np.sin(np.linspace(-np.pi / 2, np.pi / 2, 2000))[1:-1]
    # Weights cannot leave the sphere, so an end that the drift runs into attracts.
    signs = np.sign(np.concatenate([[1], coefficients(setup).drift(m, setup.gamma), [-1]]))
    crossings = np.flatnonzero(signs[:-1] != signs[1:])
    edges = np.concatenate([[-1], m, [1]])
    return (edges[crossings] + edges[crossings + 1]) / 2, signs[crossings] > 0
