"""Polynomials, by their orthonormal Hermite coefficients: σ = Σ c_k He_k/√k!."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import hermite_e, polynomial

from sgdatlas.formulas.polynomials import without_dust
from sgdatlas.model.network.activations.base import MAX_DEGREE, Activation
from sgdatlas.model.settings import Number, refuse
from sgdatlas.numerics.jit import Array

COEFFICIENTS = tuple(
    Number(f"c{k}", f"c{k}", f"Weight of the Hermite polynomial of degree {k}.", -1e3, 1e3)
    for k in range(MAX_DEGREE + 1)
)
# Below this the step's scale, which goes as the fourth power, loses its meaning to rounding.
_SMALLEST_SLOPE = 1e-6
NORMS = np.sqrt([math.factorial(k) for k in range(MAX_DEGREE + 1)])


@dataclass(frozen=True, repr=False)
class Hermite(Activation):
    coefficients: tuple[float, ...]

    def __repr__(self) -> str:
        return f"hermite({','.join(map(COEFFICIENTS[0].text, self.coefficients))})"

    def __call__(self, x: Array) -> Array:
        return polynomial.polyval(x, self.monomials)

    def slope(self, x: Array) -> Array:
        return polynomial.polyval(x, polynomial.polyder(self.monomials))

    @property
    def degree(self) -> int:
        return len(self.coefficients) - 1

    @cached_property
    def monomials(self) -> Array:
        """The coefficients of 1, x, x², ..."""
        return hermite_e.herme2poly(self.coefficients / NORMS[: self.degree + 1])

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


def checked_coefficients(coefficients: Sequence[float], size: float = 0.0) -> tuple[float, ...]:
    """Return c0, c1, ... without dust or zeros at the end. `size` is that of what they add to."""
    if len(coefficients) > MAX_DEGREE + 1:
        raise refuse("hermite", coefficients, f"given at most the coefficients c0..c{MAX_DEGREE}")
    values = [setting.check(c) for setting, c in zip(COEFFICIENTS, coefficients, strict=False)]
    values = list(without_dust(values, size))
    while values and values[-1] == 0:
        values.pop()
    return tuple(values)


def hermite_mix(*coefficients: float) -> Hermite:
    values = checked_coefficients(coefficients)
    if not any(abs(c) >= _SMALLEST_SLOPE for c in values[1:]):
        allowed = f"non-constant: one of c1..c{MAX_DEGREE} must be at least 1e-6 in size"
        raise refuse("hermite", coefficients, allowed)
    return Hermite(values)


def spectrum_of_monomials(monomials: Array) -> list[float]:
    """Return c0..c8 of the polynomial with these coefficients of 1, x, x², ..."""
    spectrum = np.zeros(MAX_DEGREE + 1)
    found = hermite_e.poly2herme(monomials)
    spectrum[: found.size] = found * NORMS[: found.size]
    # Exact zeros decide the information exponent, so rounding must not fill them in.
    return np.where(np.abs(spectrum) > 1e-13 * np.abs(spectrum).max(), spectrum, 0).tolist()
