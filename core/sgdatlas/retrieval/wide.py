"""The over-parametrised student: K units whose mean square fits y², with no sphere.

After Sarao Mannelli, Vanden-Eijnden and Zdeborová (arXiv:2006.15459). W is d×K, the fields are
H = XW, and a sample's residual is r = Σ_a H_a²/K − y². The loss is mean(r²)/4, and
G(W) = Xᵀdiag(r)H is K times the gradient of its sum, so that one η serves every K. One step is

    β = k/(k + 3),    G = G(W + βP),    P ← βP − ηG,    W ← W + P,    k ← k + 1.

This is Nesterov's momentum. It restarts from k = 0 when Σ G ⊙ P > 0 (O'Donoghue and Candès,
arXiv:1204.3982). Plain gradient descent keeps k = 0.

Mini-batch SGD puts (s ⊙ r)/b in place of r. As on the sphere, each sample's switch s is a Markov
chain that is on for a share b of the steps.
"""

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
    LOSS,
    MULTIPLIES_PER_SLICE,
    PROGRESS,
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
_CHANCES_AT_ONCE = 1e5

# The entries of `Student.clock`, and what `advance` returns.
_STEP, _RECORDS, _SINCE_RESTART, _SUCCESS_STEP = range(4)
_GOING_ON, _ENDED, _DIVERGED = range(3)


class WideHyperparameters(NamedTuple):
    width: int
    eta: float
    steps: int
    accelerated: bool
    b: float = 1.0
    joins: float = 1.0  # the chance per step that a switch goes on
    leaves: float = 0.0  # and that it goes off


def hyperparameters(
    width: int, eta: float, steps: int, accelerated: bool, b: float, tau: float | None
) -> WideHyperparameters:
    return WideHyperparameters(
        width, eta, steps, accelerated, float(b), *map(float, s.switching(eta, b, tau))
    )


class Student(NamedTuple):
    """The state of one run. A unit is a row, and every row is padded to whole vectors."""

    weights: Array  # Wᵀ, (K, d)
    momentum: Array  # Pᵀ, (K, d)
    ahead: Array  # (W + βP)ᵀ, (K, d)
    gradient: Array  # Gᵀ, (K, d)
    fields: Array  # (diag(r)H)ᵀ, (K, n)
    transposed: Array  # Xᵀ, (d, n)
    targets: Array  # y², (n,)
    shares: Array  # s/b, (n,)
    clock: Array  # four counters. The step of success is −1 until there is one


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
        shares=padded(np.ones(n)),
        clock=np.array([0, 0, 0, -1]),
    )


@helper
def _weigh_fields(student: Student, weights: Array, n: int) -> float:
    """Leave (diag(s ⊙ r/b)H)ᵀ at these (K, d) weights in `student.fields`. Returns mean(r²)/4."""
    multiply(weights, student.transposed, student.fields)
    fields, targets, squares = in_groups(student.fields), in_groups(student.targets), repeat(0.0)
    for g in range(targets.size):
        output = repeat(0.0)
        for unit in range(len(fields)):
            output += fields[unit, g] * fields[unit, g]
        residual = output * (1 / len(fields)) - targets[g]
        squares += residual * residual
        residual *= in_groups(student.shares)[g]
        for unit in range(len(fields)):
            fields[unit, g] *= residual
    return total(squares) / (4 * n)


@helper
def _recovery_error(weights: Array, teacher: Array, d: int) -> float:
    """Return ‖WWᵀ/K − w*w*ᵀ‖²/d², from the products of the (K, d) weights' rows."""
    width, error = len(weights), float(d * d)
    for a in range(width):
        error -= 2 * dot(weights[a], teacher) ** 2 / width
        for b in range(a + 1):
            error += (1 if a == b else 2) * (dot(weights[a], weights[b]) / width) ** 2
    return max(error, 0.0) / (d * d) if math.isfinite(error) else math.inf


@helper
def _switch(hyper: WideHyperparameters, shares: Array, chances: Array, is_first: bool) -> None:
    for sample in range(chances.size):
        stays = 1 - hyper.leaves if shares[sample] > 0 else hyper.joins
        shares[sample] = (chances[sample] < (hyper.b if is_first else stays)) / hyper.b


@kernel
def advance(
    instance: Instance,
    hyper: WideHyperparameters,
    student: Student,
    marks: Array,
    curves: Array,
    chances: Array,
) -> int:
    """Take a step of the update above for each row of `chances`, and return how the run stands.

    A row holds a uniform number for each sample's switch, or nothing for the full batch.
    `curves` is (2, marks): the recovery error and the loss, at the steps listed in `marks`. Without
    marks, a run ends at its success.
    """
    weights, momentum, ahead, gradient, _, _, _, shares, _ = student
    clock, n, loss = student.clock, instance.labels.size, 1.0
    for row in range(len(chances)):
        step = clock[_STEP]
        is_tested = step % _STEPS_BETWEEN_TESTS == 0
        if is_tested:
            loss = _weigh_fields(student, weights, n)
        is_over = step == hyper.steps or loss < _FITTED_BELOW or not math.isfinite(loss)
        while clock[_RECORDS] < marks.size and (marks[clock[_RECORDS]] == step or is_over):
            record = clock[_RECORDS]
            curves[PROGRESS, record] = _recovery_error(weights, instance.teacher, instance.d)
            curves[LOSS, record] = _weigh_fields(student, weights, n)
            clock[_RECORDS] += 1
        is_due = (is_tested or is_over) and clock[_SUCCESS_STEP] < 0
        if is_due and _recovery_error(weights, instance.teacher, instance.d) < SUCCESS_BELOW:
            clock[_SUCCESS_STEP] = step
        if is_over or (clock[_SUCCESS_STEP] >= 0 and marks.size == 0):
            return _ENDED if loss < math.inf else _DIVERGED

        beta = clock[_SINCE_RESTART] / (clock[_SINCE_RESTART] + 3)
        for unit in range(hyper.width):
            scale(beta, momentum[unit])
            for g, weight in enumerate(in_groups(weights[unit])):
                in_groups(ahead)[unit, g] = weight + in_groups(momentum)[unit, g]
        _switch(hyper, shares, chances[row], step == 0)
        _weigh_fields(student, ahead, n)
        multiply(student.fields, instance.inputs, gradient)
        uphill = 0.0
        for unit in range(hyper.width):
            add_scaled(-hyper.eta, gradient[unit], momentum[unit])
            add_scaled(1.0, momentum[unit], weights[unit])
            uphill += dot(gradient[unit], momentum[unit])
        clock[_STEP] += 1
        clock[_SINCE_RESTART] = (
            clock[_SINCE_RESTART] + 1 if hyper.accelerated and uphill <= 0 else 0
        )
    return _GOING_ON


def attempt(
    n: int, d: int, noise: float, hyper: WideHyperparameters, seed: int, run: int, trial: Trial
) -> Task:
    check_size(hyper.width * (n + 4.0 * d), "lower the width", "the student")
    instance = draw_instance(n, d, noise, seed, run)
    student = new_student(instance, hyper.width, seed, run)
    random = stream(seed, Purpose.DATA, run)
    batch = (stream(seed, Purpose.DATA, run).random(n) < hyper.b) / hyper.b  # the first one
    curvature = top_mode(instance, 2 * instance.labels**2 * (batch + 1e-30), tolerance=1e-2)[0]
    limit = (4 / 3 if hyper.accelerated else 2) / curvature
    budget = math.ceil(MULTIPLIES_PER_SLICE / (n * d * (hyper.width + 1)))
    shape = (min(budget, math.ceil(_CHANCES_AT_ONCE / n)), n) if hyper.b < 1 else (budget, 0)
    steps_on = partial(advance, instance, hyper, student, trial.marks, trial.curves)
    while (end := steps_on(random.random(shape))) == _GOING_ON:
        yield student.clock[_STEP] / (hyper.steps + 1)
    trial.success = bool(student.clock[_SUCCESS_STEP] >= 0)
    trial.unstable = hyper.eta > limit or end == _DIVERGED
    steps = student.clock[_SUCCESS_STEP] if trial.success else math.inf
    trial.numbers, trial.finished = {"success_step": float(steps), "step_limit": limit}, True


def cost(alpha: float, d: int, width: int, steps: int, runs: int, **_: object) -> Cost:
    n = alpha * d
    seconds = 2e-3 + steps * (1e-7 + 6e-11 * n * (d + 10) * (width + 1))
    memory = 40 * n * d + 16 * width * (n + 4 * d)
    return Cost(runs * seconds, memory, dict.fromkeys(("error", "loss"), 200 * runs))


@computation(
    "retrieval.wide_student",
    *(s.ALPHA, s.D, s.WIDTH, s.STEPS, s.ETA, s.ACCELERATED, s.NOISE, RUNS, SEED, s.B, s.TAU),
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
    b: float = 1.0,
    tau: float | None = None,
) -> Job[xr.Dataset]:
    """Train `width` units on real instances: by gradient descent, or by SGD if b < 1.

    Parameters
    ----------
    alpha : float
        Samples per dimension.
    d : int
        The dimension of the inputs.
    width : int
        The number K of hidden units.
    steps : int
        The most steps to take. A run ends earlier once it fits the data.
    eta : float
        The step η.
    accelerated : bool
        Use Nesterov's momentum with restarts, in place of plain gradient descent.
    noise : float
        The variance Δ of the noise inside the modulus.
    runs, seed : int
        How many instances to draw, and their seed. Run k is the same for every algorithm.
    b : float
        The mean share of the samples in a batch.
    tau : float, optional
        The mean time that a sample stays out of the batch. By default each step draws a new batch.

    Returns
    -------
    xarray.Dataset
        For each `run`, the recovery `error` ‖WWᵀ/K − w*w*ᵀ‖²/d² and the `loss` over `step`,
        `success` (error < 0.01), the `success_step`, the `step_limit` of stability, and whether it
        was `unstable`.

    Examples
    --------
    With few samples it fits the data, and still does not recover the teacher.

    >>> run = sa.retrieval.wide_student(alpha=1.5, d=32).isel(run=0, step=-1)
    >>> bool(run.loss < 1e-6), bool(run.success)
    (True, False)
    """
    hyper, marks = hyperparameters(width, eta, steps, accelerated, b, tau), marks_up_to(steps)
    one = partial(attempt, s.sample_count(alpha, d), d, noise, hyper, seed)
    each = cost(alpha, d, width, steps, runs).memory_of_one
    return ensemble(one, runs, marks, {"step": marks}, ("error", "loss"), each)
