"""What a careful researcher would write in an afternoon, for erf units and for he2."""

import math

import numba
import numpy as np
from scipy.integrate import solve_ivp

import sgdatlas as sa
from sgdatlas.numerics.jit import Array


@numba.njit(fastmath=True)
def _weight_space_steps(
    teacher: Array, student: Array, gamma: float, noise: float, steps: int, rng: np.random.Generator
) -> None:
    (r, d), p = teacher.shape, len(student)
    x, slopes = np.empty(d), np.empty(p)
    for _ in range(steps):
        for n in range(d):
            x[n] = rng.standard_normal() / math.sqrt(d)
        error = math.sqrt(noise) * rng.standard_normal()
        for k in range(r):
            error += math.erf(teacher[k] @ x / math.sqrt(2)) / r
        for i in range(p):
            field = student[i] @ x
            error -= math.erf(field / math.sqrt(2)) / p
            slopes[i] = math.sqrt(2 / math.pi) * math.exp(-field * field / 2)
        for i in range(p):
            push = gamma / p * error * slopes[i]
            for n in range(d):
                student[i, n] += push * x[n]


def weight_space_sgd(setup: sa.Setup, steps: int) -> None:
    rng = np.random.default_rng(0)
    teacher, student = (rng.standard_normal((rows, setup.d)) for rows in (setup.r, setup.p))
    _weight_space_steps(teacher, student, setup.gamma, setup.noise, steps, rng)


@numba.njit(fastmath=True)
def _sphere_steps(
    teacher: Array, w: Array, gamma: float, steps: int, rng: np.random.Generator
) -> None:
    d = w.size
    x = np.empty(d)
    for _ in range(steps):
        for n in range(d):
            x[n] = rng.standard_normal() / math.sqrt(d)
        field = w @ x
        push = gamma * ((teacher @ x) ** 2 - field**2) * field
        for n in range(d):
            w[n] += push * (x[n] - field / d * w[n])
        w *= math.sqrt(d / (w @ w))


def he2_on_the_sphere(setup: sa.Setup, steps: int) -> None:
    rng = np.random.default_rng(0)
    teacher, student = rng.choice([-1.0, 1.0], (2, setup.d))
    _sphere_steps(teacher, student, setup.gamma, steps, rng)


def lsoda_risk_curve(setup: sa.Setup, start: Array, times: Array, rtol: float) -> Array:
    """Solve the ODEs for the upper triangle of Σ, with a right-hand side that has no loop."""
    p, r = setup.p, setup.r
    c = np.append(np.full(r, 1 / r), np.full(p, -1 / p))
    rows, columns = np.triu_indices(r + p)
    rows, columns = rows[columns >= r], columns[columns >= r]
    i, j = (index + r for index in np.triu_indices(p))

    def unpack(state: Array) -> Array:
        sigma = start.copy()
        sigma[rows, columns] = sigma[columns, rows] = state
        return sigma

    def mean_square(sigma: Array) -> Array:
        scale = 1 / np.sqrt(1 + np.diagonal(sigma, axis1=-2, axis2=-1))
        return 2 / np.pi * np.arcsin(sigma * scale[..., :, None] * scale[..., None, :]) @ c @ c

    def rate(_: float, state: Array) -> Array:
        sigma = unpack(state)
        spread = 1 + sigma.diagonal()
        determinant = np.outer(spread, spread) - sigma**2
        slopes = 2 / np.pi / np.sqrt(determinant)
        pull = c * slopes - np.diag((slopes * sigma) @ c / spread)
        pull[:r] = 0
        drift = pull @ sigma
        first = sigma[i] / np.sqrt(spread[i, None])
        second = sigma[j] - sigma[i] * (sigma[i, j] / spread[i])[:, None]
        second *= np.sqrt(spread[i] / determinant[i, j])[:, None]
        tilted = sigma - first[:, :, None] * first[:, None] - second[:, :, None] * second[:, None]
        total = drift + drift.T
        total[i, j] += setup.gamma / p * slopes[i, j] * (setup.noise + mean_square(tilted))
        return total[rows, columns]

    solution = solve_ivp(
        rate, (0, times[-1]), start[rows, columns], "LSODA", times, rtol=rtol, atol=rtol / 100
    )
    return mean_square(np.array([unpack(state) for state in solution.y.T])) / 2
