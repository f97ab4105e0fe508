"""A few runs of real SGD, which settle whether a theory that is in doubt may be given."""

from collections.abc import Callable, Generator
from typing import NamedTuple

import numpy as np

from sgdatlas.engines import choose
from sgdatlas.engines.curves import judged_name
from sgdatlas.engines.events import divergence_level
from sgdatlas.engines.simulate import sgd_curves
from sgdatlas.engines.theory.equations.step_size import step_time
from sgdatlas.engines.theory.validity import Doubt
from sgdatlas.model.optimizers import OPTIMIZERS
from sgdatlas.model.setup import Setup, blocks_of, samples_per_time
from sgdatlas.numerics.jit import Array

RUNS = 16  # two vectors of the chain, and enough to place a median
TOLERANCE = 0.2  # in the risk, and in the time at which it is reached
# How much SGD a call may run unasked, in samples times `_width`²: a few seconds for sixteen runs.
WORK = 2e8
_WORK_OF_A_WEIGHT = 1.6  # for one sample of each of sixteen runs, which share no lanes there
_SAMPLES_OF_A_FRAME = 100  # drawing a run's weights costs about as much as these
_MOST_TIMES = 41  # that are compared, since each costs three records of every run
_MEDIAN_LIES_BETWEEN = [6, 9]  # these ranks, more often than not
_ROUNDING = 1e-9  # of the first risk


class Comparison(NamedTuple):
    objection: str  # why the theory would mislead, or ""
    error: Array | None  # its distance from SGD's median, NaN where unknown. None if no SGD ran


def reach(setup: Setup, work: float = WORK) -> float:
    """Return the time t up to which SGD may be run unasked."""
    if choose.simulator(setup) is choose.WEIGHTS:
        each = _WORK_OF_A_WEIGHT * (setup.p + setup.r + 2) * setup.d
        return max(work / each - _SAMPLES_OF_A_FRAME, 0) / samples_per_time(setup)
    width = setup.p + setup.r + 4  # a sample has a fixed cost of about four units
    return work / (width**2 * blocks_of(setup).sizes.size * samples_per_time(setup))


def _risks(setup: Setup, times: Array) -> Generator[float, None, Array]:
    for step in sgd_curves.job(setup, times, RUNS):
        yield step.fraction
    return step.result()[judged_name(setup)].values


def compare(
    setup: Setup,
    times: Array,
    risks: Array,
    doubt: Doubt,
    simulate: Callable[[Array], Generator[float, None, Array]] | None = None,
    work: float = WORK,
) -> Generator[float, None, Comparison]:
    """Hold a theory's `risks` against SGD. Beyond SGD's `reach`, only a grave doubt stands.

    If the runs do not begin at the start of `setup`, `simulate` gives their [run, time] risks.
    """
    h, last = step_time(setup), reach(setup, work)
    name = OPTIMIZERS[setup.optimizer].label
    unchecked = f"{doubt.reason}, and {name} would take too long to check that" * doubt.is_grave
    if last < h:
        return Comparison(unchecked, None)
    kept = np.unique(np.linspace(times.size - 1, 0, _MOST_TIMES).round().astype(int))
    t, theory = np.minimum(times[kept], last), risks[kept]
    early, late = np.floor(t / h / (1 + TOLERANCE)) * h, np.ceil(t / h * (1 + TOLERANCE)) * h
    marks, places = np.unique([0, *early, *t, *late], return_inverse=True)
    runs = np.sort((yield from simulate(marks) if simulate else _risks(setup, marks)), axis=0)
    # Beyond these, risks count as equal: a run just short of the level of divergence has blown up.
    floor, ceiling = _ROUNDING * runs[0, 0], divergence_level(runs[0, 0], 0.0, setup.noise) / 2
    runs = runs[:, places[1:]].reshape(RUNS, 3, -1)

    low, high = runs[_MEDIAN_LIES_BETWEEN].clip(floor, ceiling)
    theory, median = theory.clip(floor, ceiling), runs[RUNS // 2, 1].clip(floor, ceiling)
    is_off = (theory > (1 + TOLERANCE) * high.max(axis=0)) | (
        (1 + TOLERANCE) * theory < low.min(axis=0)
    )
    is_seen, blown = times[kept] <= last, int(np.isinf(runs[:, 0, -1]).sum())
    objection = ""
    if theory[-1] == median[-1] == ceiling:
        pass  # the moment of a blow-up is down to one sample
    elif theory[-1] < ceiling and blown > RUNS / 4:
        objection = f"{doubt.reason}, and {blown} of {RUNS} runs of {name} diverge"
    elif (is_off & is_seen).any():
        n = np.flatnonzero(is_off & is_seen)[-1]
        ours, real = risks[kept[n]], runs[RUNS // 2, 1, n]
        gives = f"at t = {t[n]:.3g} the equations give {ours:.2g}, and {name} {real:.2g}"
        objection = f"{doubt.reason}: {gives}"
    elif is_off.any() or (doubt.is_on_plateau and not is_seen.all()):
        objection = unchecked
    with np.errstate(all="ignore"):
        shares = np.where(median == theory, 0, np.abs(median / theory - 1))
        shares = np.interp(times, times[kept], np.where(is_off & ~is_seen, np.nan, shares))
        return Comparison(objection, np.where(shares == 0, 0, shares * risks))
