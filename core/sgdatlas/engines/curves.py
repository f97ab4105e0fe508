"""What the learning curves of the ODEs and of SGD share: their times and their variables."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sgdatlas.engines.theory.averages.choose import sampled_readings
from sgdatlas.engines.theory.solver.costs import record_seconds
from sgdatlas.model.arrays import finite_array
from sgdatlas.model.data.clusters import Clusters
from sgdatlas.model.data.fixed.given import GivenData
from sgdatlas.model.network.overlaps import GivenStart
from sgdatlas.model.network.starts import teacher_gram
from sgdatlas.model.network.state import momenta_shape, state_size, unpack
from sgdatlas.model.results import check_size
from sgdatlas.model.settings import SAMPLES_PER_DIM, Number, Numbers, Switch, refuse
from sgdatlas.model.setup import (
    Setup,
    classifies,
    has_biases,
    has_given_labels,
    loss_of,
    schedule_of,
    time_of_budget,
)
from sgdatlas.numerics.jit import Array
from sgdatlas.numerics.slices import Task

HORIZON = Number("t", "Horizon t", "The time at which a run ends.", 1e-30, 1e15)
TIMES = Numbers.of(
    replace(HORIZON, low=0, help="A horizon, or the times to record at."), or_single=True
)
BUDGET = replace(SAMPLES_PER_DIM, low=1e-30, high=1e15, track=None)
BUDGETS = Numbers.of(
    replace(BUDGET, low=0, help="In place of t: a budget of samples n/d, or those to record at."),
    or_single=True,
)
FRESH_STARTS = Switch("fresh_starts", "Fresh starts", "Give each run its own random start.")

_GRID = np.append(0.0, np.logspace(-4, 0, 200))  # as shares of a horizon
_SECONDS_OF_READINGS = 0.02  # at a time: several times what setting up the points takes


def check_fresh_starts(setup: Setup, fresh_starts: bool) -> bool:
    if FRESH_STARTS.check(fresh_starts) and isinstance(setup.start, GivenStart):
        raise refuse("fresh_starts", True, "False when start gives the overlaps or the weights")
    return bool(fresh_starts)


def time_grid(t: ArrayLike, horizon: Number = HORIZON) -> Array:
    """Return the given times or, for a horizon, 0 and a grid that suits a log axis."""
    if np.isscalar(t) or getattr(t, "ndim", None) == 0:
        return horizon.check(t) * _GRID
    times = finite_array(horizon.name, t, 1)
    if times[0] < 0 or times[-1] > horizon.high or (np.diff(times) < 0).any():
        raise refuse(horizon.name, t, f"a horizon, or increasing times from 0 to {horizon.high:g}")
    return times


class Moments(NamedTuple):
    """When a curve is recorded, on both clocks. The one that was asked for keeps its digits."""

    t: Array
    samples_per_dim: Array

    def coordinates(self, samples: Array) -> dict[str, Any]:
        along = {"samples": samples, "samples_per_dim": self.samples_per_dim}
        return {"t": self.t} | {name: ("t", values) for name, values in along.items()}


def moments_of(setup: Setup, t: ArrayLike | None, samples_per_dim: ArrayLike | None) -> Moments:
    if t is not None and samples_per_dim is not None:
        raise ValueError("t and samples_per_dim both say when to record: give only one of them")
    if t is not None:
        times = time_grid(t)
        return Moments(times, times * (setup.p * setup.batch) / setup.gamma)
    if samples_per_dim is None:
        raise ValueError(f"a curve needs t or samples_per_dim: add one, as {TIMES.allowed}")
    budgets: Any = time_grid(samples_per_dim, BUDGET)
    times = np.asarray(time_of_budget(setup, budgets))
    if times[-1] > HORIZON.high:
        most = HORIZON.high / time_of_budget(setup, 1)
        raise refuse(BUDGET.name, budgets[-1], f"at most {most:.3g} at this $gamma")
    return Moments(times, budgets)


def rate_in_force(setup: Setup, samples_per_dim: Array) -> dict[str, Any]:
    """Return the variable `learning_rate`: γ times the schedule's multiple, for the next step."""
    # A drop at n/d = 10 has happened at the time that stands for it, however that was rounded.
    multiples = schedule_of(setup).multiple(samples_per_dim * (1 + 1e-15))
    return {"learning_rate": ("t", setup.gamma * multiples * np.ones(samples_per_dim.size))}


def blank_records(setup: Setup, shape: tuple[int, ...], size: int = 0) -> tuple[Array, Array]:
    """Return room for risks, and for states, which may need a larger `size` than the usual."""
    size = size or state_size(setup.p, setup.r)
    check_size(math.prod(shape) * size, "ask for fewer times or runs, or a smaller p")
    return np.full(shape, np.nan), np.full((*shape, size), np.nan)


def keeps_momenta(setup: Setup) -> bool:
    """Whether a curve holds the momentum's overlaps. With a spectrum, no run can go on from it."""
    return bool(setup.momentum) and setup.inputs is None and setup.dataset is None


def readings_cost(setup: Setup, t: Any, runs: int = 1) -> float:
    """Guess the seconds that `Readings` takes."""
    return record_count(t) * runs * record_seconds(setup) * _has_readings(setup)


def _has_readings(setup: Setup) -> bool:
    is_sampled = classifies(setup) or loss_of(setup).feedback is None
    return is_sampled and not isinstance(setup.dataset, GivenData)  # which has rows to test on


class Readings:
    """What runs were judged by, and the other measures that suit the problem.

    Those are averages over sample points, so each is taken once, in slices, as its record comes.
    """

    def __init__(self, setup: Setup, risks: Array, states: Array) -> None:
        """`risks` is [run, time] or [time], and it is filled in the order of time."""
        self._setup, self._shape, self._risks = setup, risks.shape, np.atleast_2d(risks)
        self._states = states if risks.ndim == 2 else states[None]
        self._sampled = np.full((3 * _has_readings(setup), *self._risks.shape), np.nan)
        self._done = np.zeros(len(self._risks), int)

    def following(self, task: Task, runs: Sequence[int] = (0,)) -> Task:
        """Run a task that records these runs, and keep up with it."""
        if not self._sampled.size:
            yield from task
            return
        at_once = math.ceil(_SECONDS_OF_READINGS / record_seconds(self._setup) / len(runs))
        rows, count, size = list(runs), self._shape[-1], state_size(self._setup.p, self._setup.r)
        for fraction in chain(task, [None]):
            while (first := self._done[rows[0]]) < count:
                is_due = ~np.isnan(self._risks[rows, first : first + at_once]).any(axis=0)
                due = slice(
                    first, first + (is_due.size if fraction is None else is_due.cumprod().sum())
                )
                if due.stop == first:
                    break
                self._sampled[:, rows, due] = sampled_readings(
                    self._setup, self._states[rows, due, :size]
                )
                self._done[rows] = due.stop
                yield min(1.0 if fraction is None else fraction, due.stop / count)
            if fraction is not None:
                yield fraction

    def named(self) -> dict[str, Array]:
        risks = self._risks.reshape(self._shape).copy()
        if not self._sampled.size:
            return {"excess_risk": risks}
        sampled = self._sampled.reshape(3, *self._shape)
        excess_risk, wrong_signs, mean_loss = np.where(np.isinf(risks), np.inf, sampled)
        risks = wrong_signs if isinstance(self._setup.teacher, Clusters) else risks  # as `reported`
        found = {
            "excess_risk": excess_risk,
            "mean_loss": mean_loss,
            judged_name(self._setup): risks,
        }
        return {name: found[name] for name in found if name in measures_of(self._setup)}


def readings(setup: Setup, risks: Array, states: Array) -> dict[str, Array]:
    """Take all the `Readings` of a few records of one run."""
    found = Readings(setup, risks, states)
    deque(found.following(iter(())), maxlen=0)
    return found.named()


def judged_name(setup: Setup) -> str:
    return "wrong_signs" if classifies(setup) else _risk_name(setup)


def _risk_name(setup: Setup) -> str:
    return "test_risk" if has_given_labels(setup) else "excess_risk"


def measures_of(setup: Setup) -> list[str]:
    """Return the measures that its curves hold, first the one that it is judged by."""
    own_loss = ["mean_loss"] * (loss_of(setup).feedback is None)
    return list(dict.fromkeys([judged_name(setup), _risk_name(setup), *own_loss]))


def curve_variables(
    setup: Setup, dims: tuple[str, ...], taken: Readings, states: Array, momenta: Array | None
) -> dict[str, Any]:
    M, Q, a, b = unpack(states[..., : state_size(setup.p, setup.r)], setup.p, setup.r)
    P, norms = teacher_gram(setup), np.diagonal(Q, axis1=-2, axis2=-1)
    with np.errstate(invalid="ignore", divide="ignore"):  # a unit of length 0 has no direction
        cosine = M / np.sqrt(P.diagonal()[:, None] * norms[..., None, :])
    return {
        **{name: (dims, values) for name, values in taken.named().items()},
        "cosine": ((*dims, "teacher", "student"), cosine.clip(-1, 1)),
        "P": (("teacher", "other_teacher"), P),
        "M": ((*dims, "teacher", "student"), M),
        "Q": ((*dims, "student", "other_student"), Q),
        "a": ((*dims, "student"), a),
        **({"b": ((*dims, "student"), b)} if has_biases(setup) else {}),
        **({} if momenta is None else {"momentum_overlaps": ((*dims, "student", "row"), momenta)}),
    }


def record_count(t: Any) -> int:
    return np.size(t) if np.ndim(t) else _GRID.size


def record_sizes(setup: Setup, t: Any, runs: int = 1) -> dict[str, float]:
    """Count the numbers in each variable of a curve."""
    return curve_sizes(setup, record_count(t), runs)


def curve_sizes(setup: Setup, times: int, runs: int) -> dict[str, float]:
    count, p = runs * times, setup.p
    sizes = dict.fromkeys(measures_of(setup), count)
    sizes["learning_rate"] = times
    sizes |= {"a": count * p, "Q": count * p * p, "P": setup.r**2}
    if has_biases(setup):
        sizes["b"] = count * p
    if keeps_momenta(setup):
        sizes["momentum_overlaps"] = count * math.prod(momenta_shape(p, setup.r))
    return sizes | dict.fromkeys(("M", "cosine"), count * p * setup.r)
