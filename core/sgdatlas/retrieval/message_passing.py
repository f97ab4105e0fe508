"""Generalised approximate message passing, from a spectral start."""

import math
from functools import partial

import numpy as np
import xarray as xr

from sgdatlas.model.computation import Cost, computation
from sgdatlas.model.settings import RUNS, SEED, refuse
from sgdatlas.numerics.dense import add_scaled, clear, dot, padded
from sgdatlas.numerics.jit import Array, kernel
from sgdatlas.numerics.lanes import padded_zeros
from sgdatlas.numerics.slices import Job, Task
from sgdatlas.retrieval.instances import (
    MULTIPLIES_PER_SLICE,
    Instance,
    Trial,
    draw_instance,
    ensemble,
    on_sphere,
    top_mode,
)
from sgdatlas.retrieval.settings import ALPHA, NOISE, D, sample_count

SWEEPS = 500
SUCCESS_BELOW = 1e-4  # in the error itself: the variance can vanish at a wrong estimate
# At a large α the variance falls much faster than the error, so the estimate has to settle too.
_CONVERGED_VARIANCE, _CONVERGED_CHANGE, _LEAST_VARIANCE = 1e-8, 1e-12, 1e-100
_START_VARIANCE = 0.8
_DAMPING = 0.8
_LEAST_PRECISION = 1e-3


def spectral_start(instance: Instance) -> Array:
    """The optimal spectral estimate (Luo, Alghamdi, Lu 2019), with |v|² = d."""
    u, alpha = instance.labels**2 / np.mean(instance.labels**2), len(instance.labels) / instance.d
    return on_sphere(top_mode(instance, (u - 1) / (u + math.sqrt(2 * alpha) - 1))[1])


@kernel
def sweep(
    instance: Instance,
    noise: float,
    vectors: Array,
    scores: Array,
    precision: float,
    first: int,
    last: int,
    errors: Array,
) -> tuple[int, float, bool]:
    """Returns the sweeps done so far, the precision Λ = 1/variance − 1, and whether to stop."""
    d, inputs, labels, teacher = instance
    estimate, memory, pull = vectors[0], vectors[1], vectors[2]
    for number in range(first, last):
        damping, variance = _DAMPING if number else 1.0, 1 / (1 + precision)
        spread, curvature, change = variance + noise, 0.0, 0.0
        clear(pull)
        for sample, y in enumerate(labels):
            cavity = dot(inputs[sample], estimate) - variance * scores[sample]
            sign = math.tanh(y * cavity / spread)
            scores[sample] += damping * ((y * sign - cavity) / spread - scores[sample])
            curvature += 1 / spread - y * y * (1 - sign * sign) / spread**2
            add_scaled(scores[sample], inputs[sample], pull)
        precision += damping * (max(curvature / d, _LEAST_PRECISION) - precision)
        for i in range(d):
            memory[i] += damping * (estimate[i] - memory[i])
            moved = (pull[i] + precision * memory[i]) / (1 + precision)
            change, estimate[i] = change + (moved - estimate[i]) ** 2 / d, moved
        squares = dot(estimate, estimate) + d - 2 * abs(dot(estimate, teacher))
        errors[number + 1] = max(squares / d, 0.0)
        if not 1 / (1 + precision) >= (
            _CONVERGED_VARIANCE if change < _CONVERGED_CHANGE else _LEAST_VARIANCE
        ):
            return number + 1, precision, True
    return last, precision, last == SWEEPS


def check_alpha(alpha: float, d: int) -> int:
    if 2 * (n := sample_count(alpha, d)) <= d:
        raise refuse("alpha", alpha, "above 1/2, where the spectral start exists")
    return n


def attempt(n: int, d: int, noise: float, seed: int, run: int, trial: Trial) -> Task:
    instance, vectors, scores = (
        draw_instance(n, d, noise, seed, run),
        padded_zeros(3, d),
        np.zeros(n),
    )
    vectors[0] = padded(math.sqrt(1 - _START_VARIANCE) * spectral_start(instance))
    errors = np.full(SWEEPS + 1, np.nan)
    errors[0] = 2 - _START_VARIANCE - 2 * abs((vectors[0] * instance.teacher).sum()) / d
    done, precision, is_over = 0, 1 / _START_VARIANCE - 1, False
    while not is_over:
        yield done / SWEEPS
        last = min(SWEEPS, done + math.ceil(MULTIPLIES_PER_SLICE / (2 * n * (d + 100))))
        done, precision, is_over = sweep(
            instance, noise, vectors, scores, precision, done, last, errors
        )
    errors[done:] = errors[done]
    trial.curves[0], trial.numbers = errors[trial.marks], {"mse": errors[-1], "sweeps": done}
    trial.success, trial.finished = bool(errors[-1] < SUCCESS_BELOW), True


def cost(alpha: float, d: int, runs: int, **_: object) -> Cost:
    n = alpha * d
    return Cost(
        runs * (3e-3 + 2e-10 * SWEEPS * n * (d + 100)), 20 * n * d, {"mse_curve": runs * SWEEPS}
    )


@computation("retrieval.gamp", ALPHA, D, NOISE, RUNS, SEED, cost=cost, shown=("mse_curve", "mse"))
def gamp(
    alpha: float, d: int = 500, noise: float = 0.0, runs: int = 1, seed: int = 0
) -> Job[xr.Dataset]:
    """Message passing on real instances.

    Returns each run's `mse_curve` over `step`, its last `mse`, the `sweeps` used and `success`.
    """
    n, marks = check_alpha(alpha, d), np.arange(SWEEPS + 1)
    one, each = partial(attempt, n, d, noise, seed), cost(alpha, d, runs).memory_of_one
    return ensemble(one, runs, marks, {"step": marks}, ("mse_curve",), each)
