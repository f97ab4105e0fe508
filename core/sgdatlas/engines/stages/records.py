"""What the stages record, every task's risk along it, and the one curve that they make."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import xarray as xr

from sgdatlas.engines.curves import (
    Moments,
    curve_sizes,
    measures_of,
    rate_in_force,
    readings,
    readings_cost,
)
from sgdatlas.engines.stages.tasks import Tasks
from sgdatlas.engines.theory.averages.choose import RiskMeter
from sgdatlas.engines.theory.solver.costs import risk_seconds
from sgdatlas.model.network.state import State, pack, state_size, unpack
from sgdatlas.model.setup import has_biases
from sgdatlas.numerics.jit import Array
from sgdatlas.numerics.slices import Task

_SECONDS_AT_ONCE = 0.02  # within one slice
_OF_EVERY_TASK = {"excess_risk": "task_risk", "wrong_signs": "task_wrong_signs"}


def seconds_of_a_record(tasks: Tasks) -> float:
    return sum(risk_seconds(task) + readings_cost(task, [0]) for task in tasks.alone)


def sizes_of(tasks: Tasks, times: int, runs: int) -> dict[str, float]:
    """Count the numbers in each large variable."""
    widest, count = max(tasks.alone, key=lambda task: task.r), len(tasks.alone)
    sizes = curve_sizes(widest, times, runs)
    sizes.pop("momentum_overlaps", None)
    sizes |= {name: runs * times for task in tasks.alone for name in measures_of(task)}
    sizes |= {new: count * sizes[old] for old, new in _OF_EVERY_TASK.items() if old in sizes}
    sizes["P"] *= 1 if tasks.share_their_gram else count
    return sizes | {"task_M": count * sizes["M"]}


class Records:
    """Arrays are [run, time, ...] over all the stages. A state is in the frame of its stage."""

    def __init__(self, tasks: Tasks, moments: Sequence[Moments], runs: int) -> None:
        self.tasks, self.moments, counts = tasks, moments, [each.t.size for each in moments]
        self._p, self._stage = tasks.setups[0].p, np.repeat(np.arange(len(counts)), counts)
        self.spans = list(map(slice, np.cumsum(counts) - counts, np.cumsum(counts)))
        self.risks = np.full((runs, sum(counts)), np.nan)  # what the engines judge by
        self.states = np.full((*self.risks.shape, state_size(self._p, tasks.r)), np.nan)
        names = dict.fromkeys(name for task in tasks.alone for name in measures_of(task))
        self._measures = {name: np.full((len(counts), *self.risks.shape), np.nan) for name in names}
        self._is_read = np.zeros(self.risks.shape, bool)

    def reader(self, runs: Sequence[int]) -> Any:
        """Return a function of a stage: the task of measuring what these runs have recorded."""
        tasks, rows = self.tasks, np.array(runs)
        meter = cache(lambda task: RiskMeter(tasks.alone[task]))  # it works in arrays of its own
        at_once = math.ceil(_SECONDS_AT_ONCE / seconds_of_a_record(tasks))

        def read(stage: int) -> Task:
            span = self.spans[stage]
            is_due = ~(np.isnan(self.risks[rows, span]) | self._is_read[rows, span])
            due = np.argwhere(is_due.T)
            for first in range(0, len(due), at_once):
                times, members = due[first : first + at_once].T
                places = rows[members], span.start + times
                is_finite = np.isfinite(self.risks[places])
                alive = places[0][is_finite], places[1][is_finite]
                for number, task in enumerate(tasks.alone):
                    for name in measures_of(task):
                        self._measures[name][number][places] = math.inf
                    if is_finite.any():
                        states = pack(self._for_task(self.states[alive], stage, number))
                        for name, found in readings(task, meter(number)(states), states).items():
                            self._measures[name][number][alive] = found
                self._is_read[places] = True
                yield 0.0

        return read

    def _for_task(self, states: Array, stage: int, task: int) -> State:
        state = unpack(states, self._p, self.tasks.r)
        return state._replace(
            M=self.tasks.change(stage, task)[: self.tasks.setups[task].r] @ state.M
        )

    def curve(self, samples: Sequence[Array], of_runs: bool) -> xr.Dataset:
        """`samples` are each stage's own counts. A teacher with fewer units is padded with NaN."""
        tasks, p, count = self.tasks, self._p, len(self.spans)
        r, now = max(setup.r for setup in tasks.setups), np.arange(self._stage.size)
        task_M, P = (
            np.full((count, *self.risks.shape, r, p), np.nan),
            np.full((count, r, r), np.nan),
        )
        for task, gram in enumerate(tasks.grams):
            P[task, : len(gram), : len(gram)] = gram
            for stage, span in enumerate(self.spans):
                task_M[task, :, span, : len(gram)] = self._for_task(
                    self.states[:, span], stage, task
                ).M
        _, Q, a, b = unpack(self.states.copy(), p, tasks.r)
        M = task_M[self._stage, :, now].swapaxes(0, 1)
        lengths = np.einsum("tkk,ntii->ntki", P[self._stage], Q)
        with np.errstate(invalid="ignore", divide="ignore"):
            cosine = (M / np.sqrt(lengths)).clip(-1, 1)
        over_runs: dict[str, Any] = {}
        for name, values in self._measures.items():
            over_runs[name] = ("t",), values[self._stage, :, now].T
            if name in _OF_EVERY_TASK:
                over_runs[_OF_EVERY_TASK[name]] = ("task", "t"), values.swapaxes(0, 1).copy()
        over_runs |= {
            "cosine": (("t", "teacher", "student"), cosine),
            "M": (("t", "teacher", "student"), M),
            "task_M": (("task", "t", "teacher", "student"), task_M.swapaxes(0, 1)),
            "Q": (("t", "student", "other_student"), Q),
            "a": (("t", "student"), a),
            **({"b": (("t", "student"), b)} if has_biases(tasks.alone[0]) else {}),
        }
        variables = {
            name: (("run", *dims), values) if of_runs else (dims, values[0])
            for name, (dims, values) in over_runs.items()
        }
        is_shared = tasks.share_their_gram
        variables["P"] = ("task", "teacher", "other_teacher")[is_shared:], P[0] if is_shared else P
        own = zip(tasks.setups, samples, strict=True)
        rates = [rate_in_force(setup, n / setup.d)["learning_rate"][1] for setup, n in own]
        variables["learning_rate"] = ("t",), np.concatenate(rates)
        moments = Moments(*map(_joined, zip(*self.moments, strict=True)))
        coordinates = moments.coordinates(_joined(samples)) | {"stage": ("t", self._stage)}
        return xr.Dataset(variables, coordinates | {"task": np.arange(count)})

    def end_time(self, stage: int, within: float) -> float:
        return sum(each.t[-1] for each in self.moments[:stage]) + within


def _joined(clocks: Sequence[Array]) -> Array:
    offsets = np.cumsum([0, *(clock[-1] for clock in clocks[:-1])])
    return np.concatenate([offset + clock for offset, clock in zip(offsets, clocks, strict=True)])
