"""The over-parametrised student: K units whose mean square fits y², with no sphere."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
import xarray as xr

from sgdatlas.model.computation import Cost, computation
from sgdatlas.model.results import check_size
from sgdatlas.model.settings import RUNS, SEED
from sgdatlas.numerics.dense import add_scaled, dot, multiply, padded, scale
from sgdatlas.numerics.jit import Array, helper, kernel
from sgdatlas.numerics.lanes import in_groups, padded_zeros, repeat, total
from sgdatlas.numerics.slices import Job, Task
from sgdatlas.numerics.streams import Purpose, stream
from sgdatlas.retrieval import settings as s
from sgdatlas.retrieval.instances import (
    MULTIPLIES_PER_SLICE,
    Instance,
    Trial,
    draw_instance,
    ensemble,
    marks_up_to,
    top_mode,
)

SUCCESS_BELOW = 0.01  # in the recovery error: zero loss is not recovery
ETA, STEPS = 0.02, 10_000
_FITTED_BELOW = 1e-12
_STEPS_BETWEEN_TESTS = 100


class Rule(NamedTuple):
    width: int
    eta: float
    steps: int
    accelerated: bool


class Student(NamedTuple):
    """A row for each unit."""

    weights: Array
    momentum: Array
    ahead: Array
    gradient: Array
    fields: Array
    transposed: Array  # the inputs
    targets: Array  # y²
    clock: Array  # steps, records, steps since a restart, and the step of success or −1


def new_student(instance: Instance, width: int, seed: int, run: int) -> Student:
    n, d = instance.labels.size, instance.d
    return Student(
        padded(stream(seed, Purpose.ALGORITHM, run).standard_normal((width, d))),
        momentum=padded_zeros(width, d),
        ahead=padded_zeros(width, d),
        gradient=padded_zeros(width, d),
        fields=padded_zeros(width, n),
        transposed=padded(instance.inputs[:, :d].T),
        targets=padded(instance.labels**2),
        clock=np.array([0, 0, 0, -1]),
    )


@helper
def _weigh_fields(student: Student, weights: Array, n: int) -> float:
    """Leave residual × field for each unit and sample, and return the mean loss."""
    multiply(weights, student.transposed, student.fields)
    fields, targets, squares = in_groups(student.fields), in_groups(student.targets), repeat(0.0)
    for g in range(targets.size):
        output = repeat(0.0)
        for unit in range(len(fields)):
            output += fields[unit, g] * fields[unit, g]
        residual = output * (1 / len(fields)) - targets[g]
        squares += residual * residual
        for unit in range(len(fields)):
            fields[unit, g] *= residual
    return total(squares) / (4 * n)


@helper
def _recovery_error(weights: Array, teacher: Array, d: int) -> float:
    """Return ‖WWᵀ/K − w*w*ᵀ‖²/d²."""
    width, error = len(weights), float(d * d)
    for a in range(width):
        error -= 2 * dot(weights[a], teacher) ** 2 / width
        for b in range(a + 1):
            error += (1 if a == b else 2) * (dot(weights[a], weights[b]) / width) ** 2
    return max(error, 0.0) / (d * d) if math.isfinite(error) else math.inf


@kernel
def advance(
    instance: Instance, rule: Rule, student: Student, marks: Array, curves: Array, budget: int
) -> int:
    """Record the recovery error and the loss. Returns 0 to go on, 1 at the end, 2 if diverged."""
    weights, momentum, ahead, gradient, _, _, _, _ = student
    clock, n, loss = student.clock, instance.labels.size, 1.0
    for _ in range(budget):
        step = clock[0]
        is_tested = step % _STEPS_BETWEEN_TESTS == 0
        if is_tested:
            loss = _weigh_fields(student, weights, n)
        is_over = step == rule.steps or loss < _FITTED_BELOW or not math.isfinite(loss)
        while clock[1] < marks.size and (marks[clock[1]] == step or is_over):
            curves[0, clock[1]] = _recovery_error(weights, instance.teacher, instance.d)
            curves[1, clock[1]] = _weigh_fields(student, weights, n)
            clock[1] += 1
        is_due = (is_tested or is_over) and clock[3] < 0
        if is_due and _recovery_error(weights, instance.teacher, instance.d) < SUCCESS_BELOW:
            clock[3] = step
        if is_over or (clock[3] >= 0 and marks.size == 0):
            return 1 if loss < math.inf else 2

        for unit in range(rule.width):
            scale(clock[2] / (clock[2] + 3), momentum[unit])
            for g, weight in enumerate(in_groups(weights[unit])):
                in_groups(ahead)[unit, g] = weight + in_groups(momentum)[unit, g]
        _weigh_fields(student, ahead, n)
        multiply(student.fields, instance.inputs, gradient)
        uphill = 0.0
        for unit in range(rule.width):
            add_scaled(-rule.eta, gradient[unit], momentum[unit])
            add_scaled(1.0, momentum[unit], weights[unit])
            uphill += dot(gradient[unit], momentum[unit])
        clock[0], clock[2] = step + 1, clock[2] + 1 if rule.accelerated and uphill <= 0 else 0
    return 0


def attempt(n: int, d: int, noise: float, rule: Rule, seed: int, run: int, trial: Trial) -> Task:
    check_size(rule.width * (n + 4.0 * d), "lower the width", "the student")
    instance = draw_instance(n, d, noise, seed, run)
    student = new_student(instance, rule.width, seed, run)
    curvature = top_mode(instance, 2 * instance.labels**2, tolerance=1e-2)[0]
    limit = (4 / 3 if rule.accelerated else 2) / curvature
    budget = math.ceil(MULTIPLIES_PER_SLICE / (n * d * (rule.width + 1)))
    while not (end := advance(instance, rule, student, trial.marks, trial.curves, budget)):
        yield student.clock[0] / (rule.steps + 1)
    trial.success, trial.unstable = bool(student.clock[3] >= 0), rule.eta > limit or end == 2
    steps = student.clock[3] if trial.success else math.inf
    trial.numbers, trial.finished = {"success_step": float(steps), "step_limit": limit}, True


def cost(alpha: float, d: int, width: int, steps: int, runs: int, **_: object) -> Cost:
    n = alpha * d
    seconds = 2e-3 + steps * (1e-7 + 6e-11 * n * (d + 10) * (width + 1))
    memory = 40 * n * d + 16 * width * (n + 4 * d)
    return Cost(runs * seconds, memory, dict.fromkeys(("error", "loss"), 200 * runs))


@computation(
    "retrieval.wide_student",
    *(s.ALPHA, s.D, s.WIDTH, s.STEPS, s.ETA, s.ACCELERATED, s.NOISE, RUNS, SEED),
    cost=cost,
    shown=("error", "loss", "success"),
)
def wide_student(
    alpha: float,
    d: int = 32,
    width: int = 32,
    steps: int = STEPS,
    eta: float = ETA,
    accelerated: bool = True,
    noise: float = 0.0,
    runs: int = 1,
    seed: int = 0,
) -> Job[xr.Dataset]:
    """Train `width` units on real instances, by default with Nesterov's momentum.

    Returns the recovery `error` and the `loss` over `step`, and for each run `success`
    (error < 0.01), the `success_step`, the `step_limit` and whether it was `unstable`.
    """
    rule, marks = Rule(width, eta, steps, accelerated), marks_up_to(steps)
    one = partial(attempt, s.sample_count(alpha, d), d, noise, rule, seed)
    each = cost(alpha, d, width, steps, runs).memory_of_one
    return ensemble(one, runs, marks, {"step": marks}, ("error", "loss"), each)
