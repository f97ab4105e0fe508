"""The slope of an activation whose loss is averaged over nearby weights."""

import math

import numpy as np

from sgdatlas.model.network.activations import Hermite
from sgdatlas.numerics.jit import Array


def smoothed_slope(student: Hermite, radius: float, d: int) -> Array:
    """Differentiate E_ζ σ((λ + sζρ)/√(1 + s²)) in λ, at a fixed sample norm λ² + ρ².

    ζ is one coordinate of a random unit vector in d − 1 dimensions (Damian, Nichani, Ge and Lee).
    """
    degree = student.degree
    value = np.zeros((degree // 2 + 2, degree + 2))
    for j in range(degree // 2 + 1):
        moment = math.prod((2 * i + 1) * (d - 1) / (d - 1 + 2 * i) for i in range(j))
        for n in range(2 * j, degree + 1):
            weight = math.comb(n, 2 * j) * radius ** (2 * j) / (1 + radius**2) ** (n / 2)
            value[j, n - 2 * j] = student.monomials[n] * weight * moment
    slope = np.zeros_like(value)
    slope[:, :-1] = value[:, 1:] * np.arange(1, degree + 2)
    slope[:-1, 1:] -= 2 / (d - 1) * value[1:, :-1] * np.arange(1, len(value))[:, None]
    return np.ascontiguousarray(slope[: (degree + 1) // 2, :degree])
