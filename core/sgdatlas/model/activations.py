"""Activation functions, by name or by Hermite coefficients."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import hermite_e, polynomial

from sgdatlas.model.settings import Number, Setting, refuse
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


@dataclass(frozen=True)
class Erf(Activation):
    """erf(x/√2)."""

    def __call__(self, x: Array) -> Array:
        return np.vectorize(math.erf, otypes=[float])(np.divide(x, math.sqrt(2)))

    @property
    def spectrum(self) -> tuple[float, ...]:
        derivatives = [0.0, 1 / math.sqrt(math.pi)]
        for k in range(MAX_DEGREE - 1):
            derivatives.append(-k * derivatives[k] / 2 + 0.0)
        return tuple((derivatives / _NORMS).tolist())

    @property
    def slope_power(self) -> float:
        return 2 / (math.pi * math.sqrt(3))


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


NAMED: dict[str, Activation] = {
    "erf": Erf(),
    "linear": hermite(0, 1),
    "square": hermite(1, 0, math.sqrt(2)),
    **{f"he{k}": hermite(*[0] * k, 1) for k in range(2, MAX_DEGREE + 1)},
}


@dataclass(frozen=True)
class ActivationSetting(Setting):
    """A name, an `Activation`, or the text that one prints as."""

    optional: bool = False

    @property
    def allowed(self) -> str:
        return f"one of {', '.join(NAMED)}, or hermite(c0, c1, ...)"

    def check(self, value: object) -> str | Activation | None:
        if isinstance(value, Activation) or (value is None and self.optional):
            return value
        text = value.strip().lower() if isinstance(value, str) else ""
        if text in NAMED:
            return text
        if text.startswith("hermite(") and text.endswith(")"):
            terms = text.removeprefix("hermite(").removesuffix(")").split(",")
            return hermite(
                *(COEFFICIENTS[min(k, MAX_DEGREE)].parse(c) for k, c in enumerate(terms))
            )
        raise refuse(self.name, value, self.allowed)


STUDENT = ActivationSetting("student", "Activation σ", "The student's activation.")
TEACHER = ActivationSetting(
    "teacher", "Teacher σ*", "The teacher's activation; by default the student's.", optional=True
)


def resolve(activation: str | Activation) -> Activation:
    return NAMED[activation] if isinstance(activation, str) else activation


def information_exponent(student: Activation, teacher: Activation) -> int | None:
    """Return the lowest degree from 1 to 8 that both contain, or None if they share none."""
    pairs = enumerate(zip(student.spectrum, teacher.spectrum, strict=True))
    return next((k for k, (c, c_star) in pairs if k and c and c_star), None)
