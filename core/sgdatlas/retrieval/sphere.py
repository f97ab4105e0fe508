"""Gradient descent, SGD, persistent SGD and Langevin dynamics on the sphere |w|² = d.

After Mignacco, Urbani and Zdeborová (arXiv:2103.04902). A sample with the field h = x·w costs
ℓ = (h² − y²)²/4, so ℓ′ = h (h² − y²). One step is

    w̃ = w − (η/b) Xᵀ(s ⊙ ℓ′) + √(2Tη)·ξ,    w ← √d·w̃/|w̃|,

where ξ is standard normal. A sample's switch s is 1 while it is in the batch, and 0 otherwise. Each
switch is a Markov chain that is on for a share b of the steps.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
import xarray as xr

from sgdatlas.model.computation import Cost, computation
from sgdatlas.model.settings import RUNS, SEED
from sgdatlas.numerics import streams
from sgdatlas.numerics.dense import add_scaled, clear, dot, padded, scale
from sgdatlas.numerics.jit import Array, helper, kernel
from sgdatlas.numerics.lanes import WIDTH, in_groups, padded_zeros, repeat, total, where
from sgdatlas.numerics.slices import Job, Task
from sgdatlas.numerics.streams import Purpose, data_streams, stream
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
    on_sphere,
    top_mode,
)

SUCCESS_ABOVE = 0.99
_STEPS_BETWEEN_TESTS = 100
_TRAPPED_BELOW = 1e-7  # the squared gradient along the sphere, over d

# The entries of `Walker.clock`.
_STEP, _RECORDS, _SUCCESS_STEP, _IS_TRAPPED = range(4)


class Hyperparameters(NamedTuple):
    eta: float
    b: float
    joins: float  # the chance per step that a switch goes on
    leaves: float  # and that it goes off
    temperature: float
    hot_steps: int
    steps: int


class Walker(NamedTuple):
    """The state of one run. The first three arrays are padded to whole vectors."""

    w: Array  # (d,)
    gradient: Array  # Xᵀ(s ⊙ ℓ′) at the last step, (d,)
    switches: Array  # s, (n,)
    batch: Array  # room for the numbers of the samples that are on, (n + 1,)
    random: Array
    clock: Array  # four counters. The step of success is −1 until there is one


def hyperparameters(
    t: float, eta: float, b: float, tau: float | None, temperature: float, hot_share: float
) -> Hyperparameters:
    steps = s.step_count(t, eta)
    hot_steps = round(hot_share * steps) if temperature else 0
    return Hyperparameters(eta, b, *s.switching(eta, b, tau), temperature, hot_steps, steps)


def new_walker(instance: Instance, b: float, m0: float | None, seed: int, run: int) -> Walker:
    (n, _), d, random = instance.inputs.shape, instance.d, stream(seed, Purpose.ALGORITHM, run)
    w, teacher = random.standard_normal(d), instance.teacher[:d]
    if m0 is not None:
        w = m0 * teacher + math.sqrt(1 - m0**2) * on_sphere(w - np.mean(w * teacher) * teacher)
    return Walker(
        padded(on_sphere(w)),
        padded_zeros(d),
        padded(np.less(random.random(n), b)),
        np.arange(n + 1),
        data_streams(seed, range(WIDTH * run, WIDTH * (run + 1))),
        np.array([0, 0, -1, 0]),
    )


@helper
def _fill_gradient(instance: Instance, w: Array, batch: Array, out: Array) -> None:
    """Write Σ ℓ′·x over the samples numbered in `batch` into `out`, which is (d,) and padded.

    It takes four samples at a time, so that each is read from memory once and no sum waits in line.
    """
    inputs, labels, weights, sums = instance.inputs, instance.labels, in_groups(w), in_groups(out)
    clear(out)
    whole, x = batch.size // 4 * 4, in_groups(inputs)
    for first in range(0, whole, 4):
        i, j, k, m = batch[first], batch[first + 1], batch[first + 2], batch[first + 3]
        a = b = c = e = repeat(0.0)
        for g in range(weights.size):
            v = weights[g]
            a, b, c, e = a + x[i, g] * v, b + x[j, g] * v, c + x[k, g] * v, e + x[m, g] * v
        hi, hj, hk, hm = total(a), total(b), total(c), total(e)
        hi, hj = hi * (hi * hi - labels[i] ** 2), hj * (hj * hj - labels[j] ** 2)
        hk, hm = hk * (hk * hk - labels[k] ** 2), hm * (hm * hm - labels[m] ** 2)
        for g in range(weights.size):
            sums[g] += (hi * x[i, g] + hj * x[j, g]) + (hk * x[k, g] + hm * x[m, g])
    for sample in batch[whole:]:
        h = dot(inputs[sample], w)
        add_scaled(h * (h * h - labels[sample] ** 2), inputs[sample], out)


@helper
def _step(instance: Instance, hyper: Hyperparameters, walker: Walker, is_hot: bool) -> None:
    """Take the step above on the samples that are on, and then advance their switches."""
    w, count, state = walker.w, instance.labels.size, streams.load(walker.random)
    if hyper.b < 1:
        count, switches = 0, in_groups(walker.switches)
        for sample in range(instance.labels.size):
            walker.batch[count] = sample
            count += walker.switches[sample] > 0.0
        for g in range(switches.size):
            state, chance = streams.uniform(state)
            stays = where(switches[g] > 0.0, 1.0 - hyper.leaves, hyper.joins)
            switches[g] = where(chance <= stays, 1.0, 0.0)
    _fill_gradient(instance, w, walker.batch[:count], walker.gradient)
    add_scaled(-hyper.eta / hyper.b, walker.gradient, w)
    if is_hot:
        weights, size = in_groups(w), math.sqrt(2 * hyper.temperature * hyper.eta)
        for g in range(weights.size):
            state, normal, _ = streams.normal_pair(state)
            weights[g] += size * normal
        for spare in range(instance.d, w.size):
            w[spare] = 0.0
    scale(math.sqrt(instance.d / dot(w, w)), w)
    streams.store(state, walker.random)


@kernel
def advance(
    instance: Instance,
    hyper: Hyperparameters,
    walker: Walker,
    marks: Array,
    curves: Array,
    budget: int,
) -> bool:
    """Take up to `budget` steps of the update above (Mignacco et al. 2021), in place.

    `curves` is (2, marks): m = w·w*/d and the mean of ℓ, at the steps listed in `marks`. Returns
    whether the run is over. Without marks, it is over at its success.
    """
    d, inputs, labels, teacher = instance
    w, clock = walker.w, walker.clock
    for _ in range(budget):
        step = clock[_STEP]
        is_trapped = clock[_IS_TRAPPED] == 1
        while clock[_RECORDS] < marks.size and (marks[clock[_RECORDS]] == step or is_trapped):
            loss = 0.0
            for sample, y in enumerate(labels):
                loss += (dot(inputs[sample], w) ** 2 - y * y) ** 2
            curves[PROGRESS, clock[_RECORDS]] = dot(w, teacher) / d
            curves[LOSS, clock[_RECORDS]] = loss / (4 * labels.size)
            clock[_RECORDS] += 1
        is_hot, is_over = step < hyper.hot_steps, step == hyper.steps or is_trapped
        is_tested = is_over or (step % _STEPS_BETWEEN_TESTS == 0 and not is_hot)
        if is_tested and clock[_SUCCESS_STEP] < 0 and abs(dot(w, teacher)) > SUCCESS_ABOVE * d:
            clock[_SUCCESS_STEP] = step
        if is_over or (clock[_SUCCESS_STEP] >= 0 and marks.size == 0):
            return True
        _step(instance, hyper, walker, is_hot)
        clock[_STEP] += 1
        if is_tested and hyper.b == 1:
            along = dot(walker.gradient, walker.gradient) - dot(walker.gradient, w) ** 2 / d
            clock[_IS_TRAPPED] = along < _TRAPPED_BELOW * d
    return False


def attempt(
    n: int,
    d: int,
    noise: float,
    hyper: Hyperparameters,
    m0: float | None,
    seed: int,
    run: int,
    trial: Trial,
) -> Task:
    instance = draw_instance(n, d, noise, seed, run)
    walker = new_walker(instance, hyper.b, m0, seed, run)
    # Rescaling hides an unstable step, so compare it with the curvature of a batch at the solution.
    weights = 2 * instance.labels**2 * (walker.switches[:n] + 1e-12) / hyper.b
    limit = 2 / top_mode(instance, weights, across_teacher=True, tolerance=1e-2)[0]
    budget = math.ceil(MULTIPLIES_PER_SLICE / (2 * n * (d + 30)))
    while not advance(instance, hyper, walker, trial.marks, trial.curves, budget):
        yield walker.clock[_STEP] / (hyper.steps + 1)
    success_step = walker.clock[_SUCCESS_STEP]
    trial.success, trial.unstable = bool(success_step >= 0), hyper.eta > limit
    time = success_step * hyper.eta if trial.success else math.inf
    trial.numbers, trial.finished = {"success_time": time, "step_limit": limit}, True


def cost(alpha: float, d: int, t: float, eta: float, runs: int, **_: object) -> Cost:
    n = alpha * d
    seconds = 2e-3 + t / eta * (5e-8 + (1e-10 if n * d < 1e5 else 3e-10) * n * (d + 20))
    return Cost(runs * seconds, 20 * n * d, dict.fromkeys(("m", "loss"), 200 * runs))


@computation(
    "retrieval.descent",
    *(s.ALPHA, s.D, s.T, s.ETA, s.B, s.TAU, s.TEMPERATURE, s.HOT_SHARE, s.M0, s.NOISE, RUNS, SEED),
    cost=cost,
    shown=("m", "loss", "success"),
)
def descent(
    alpha: float,
    d: int = 64,
    t: float = 500.0,
    eta: float = 0.01,
    b: float = 1.0,
    tau: float | None = None,
    temperature: float = 0.0,
    hot_share: float = 1.0,
    m0: float | None = None,
    noise: float = 0.0,
    runs: int = 1,
    seed: int = 0,
) -> Job[xr.Dataset]:
    """GD on real instances; SGD if b < 1, persistent if `tau` is given, Langevin if hot.

    Parameters
    ----------
    alpha : float
        Samples per dimension.
    d : int
        The dimension of the inputs.
    t : float
        The time η × steps at which a run ends.
    eta : float
        The step η, on the loss summed over the samples.
    b : float
        The mean share of the samples in a batch.
    tau : float, optional
        The mean time that a sample stays out of the batch. By default each step draws a new batch.
    temperature : float
        The strength T of the Langevin noise.
    hot_share : float
        The share of the time after which T drops to 0.
    m0 : float, optional
        The overlap with the teacher at the start. By default the start is random.
    noise : float
        The variance Δ of the noise inside the modulus.
    runs, seed : int
        How many instances to draw, and their seed. Run k is the same for every algorithm.

    Returns
    -------
    xarray.Dataset
        For each `run`, the overlap `m` and the mean `loss` over `t`, `success` (|m| > 0.99), the
        `success_time`, the `step_limit` of stability, and whether `eta` is past it (`unstable`).

    Examples
    --------
    >>> runs = sa.retrieval.descent(alpha=6, d=32, t=20, m0=0.5, runs=3)
    >>> runs.m.sel(t=20).values.round(3).tolist()
    [1.0, 1.0, 1.0]
    """
    hyper = hyperparameters(t, eta, b, tau, temperature, hot_share)
    one = partial(attempt, s.sample_count(alpha, d), d, noise, hyper, m0, seed)
    marks = marks_up_to(hyper.steps)
    times, each = np.round(marks * eta, 12), cost(alpha, d, t, eta, runs).memory_of_one
    return ensemble(one, runs, marks, {"t": times}, ("m", "loss"), each)
