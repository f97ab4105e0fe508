"""What an activation is, and the two kinds whose averages are exact: erf and polynomials."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import hermite_e, polynomial
from scipy.special import erf

from sgdatlas.model.settings import Number, refuse
from sgdatlas.numerics.jit import Array

MAX_DEGREE = 8
COEFFICIENTS = tuple(
    Number(f"c{k}", f"c{k}", f"Weight of the Hermite polynomial of degree {k}.", -1e3, 1e3)
    for k in range(MAX_DEGREE + 1)
)
# Below this the step's scale, which goes as the fourth power, loses its meaning to rounding.
_SMALLEST_SLOPE = 1e-6
_NORMS = np.sqrt([math.factorial(k) for k in range(MAX_DEGREE + 1)])


class Activation:
    """A function σ of one field."""

    def __call__(self, x: Array) -> Array:
        raise NotImplementedError

    @property
    def spectrum(self) -> tuple[float, ...]:
        """The orthonormal Hermite coefficients c0..c8."""
        raise NotImplementedError

    @property
    def slope_power(self) -> float:
        """E σ'(z)², which sets how fast gradient flow moves."""
        raise NotImplementedError

    @property
    def latex(self) -> str:
        raise NotImplementedError


@dataclass(frozen=True, repr=False)
class Hermite(Activation):
    coefficients: tuple[float, ...]

    def __repr__(self) -> str:
        return f"hermite({','.join(map(COEFFICIENTS[0].text, self.coefficients))})"

    def __call__(self, x: Array) -> Array:
        return polynomial.polyval(x, self.monomials)

    @property
    def degree(self) -> int:
        return len(self.coefficients) - 1

    @property
    def monomials(self) -> Array:
        """The coefficients of 1, x, x², ..."""
        return hermite_e.herme2poly(self.coefficients / _NORMS[: self.degree + 1])

    @property
    def spectrum(self) -> tuple[float, ...]:
        return self.coefficients + (0.0,) * (MAX_DEGREE - self.degree)

    @property
    def slope_power(self) -> float:
        return sum(k * c * c for k, c in enumerate(self.coefficients))

    @property
    def latex(self) -> str:
        powers = ["", "x", *(f"x^{k}" for k in range(2, MAX_DEGREE + 1))]
        terms = [
            f"{c:+.3g}".removesuffix("1" if power and f"{abs(c):.3g}" == "1" else "") + power
            for c, power in zip(self.monomials.round(9), powers, strict=False)
            if c
        ]
        return "".join(reversed(terms)).removeprefix("+")


@dataclass(frozen=True)
class Erf(Activation):
    """erf(x/√2)."""

    def __call__(self, x: Array) -> Array:
        return erf(np.divide(x, math.sqrt(2)))

    @property
    def spectrum(self) -> tuple[float, ...]:
        derivatives = [0.0, 1 / math.sqrt(math.pi)]
        for k in range(MAX_DEGREE - 1):
            derivatives.append(-k * derivatives[k] / 2 + 0.0)
        return tuple((derivatives / _NORMS).tolist())

    @property
    def slope_power(self) -> float:
        return 2 / (math.pi * math.sqrt(3))

    @property
    def latex(self) -> str:
        return r"\mathrm{erf}(x/\sqrt{2})"


def hermite(*coefficients: float) -> Hermite:
    """Return the activation Σ c_k He_k(x)/√k! for the given c0, c1, ..., up to c8.

    The basis is orthonormal, so E σ² = Σ c_k².
    """
    if len(coefficients) > MAX_DEGREE + 1:
        raise refuse("hermite", coefficients, f"given at most the coefficients c0..c{MAX_DEGREE}")
    values = [setting.check(c) for setting, c in zip(COEFFICIENTS, coefficients, strict=False)]
    if not any(abs(c) >= _SMALLEST_SLOPE for c in values[1:]):
        allowed = f"non-constant: one of c1..c{MAX_DEGREE} must be at least 1e-6 in size"
        raise refuse("hermite", coefficients, allowed)
    while values[-1] == 0:
        values.pop()
    return Hermite(tuple(values))


def spectrum_of_monomials(monomials: Array) -> list[float]:
    """Return c0..c8 of the polynomial with these coefficients of 1, x, x², ..."""
    spectrum = np.zeros(MAX_DEGREE + 1)
    found = hermite_e.poly2herme(monomials)
    spectrum[: found.size] = found * _NORMS[: found.size]
    # Exact zeros decide the information exponent, so rounding must not fill them in.
    return np.where(np.abs(spectrum) > 1e-13 * np.abs(spectrum).max(), spectrum, 0).tolist()


def information_exponent(student: Sequence[float], teacher: Sequence[float]) -> int | None:
    """Return the lowest degree from 1 that both spectra contain, or None if they share none."""
    pairs = enumerate(zip(student, teacher, strict=True))
    return next((k for k, (c, c_star) in pairs if k and c and c_star), None)
