"""Learning curves of real SGD."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from sgdatlas.engines import choose, sgd
from sgdatlas.engines.curves import (
    FRESH_STARTS,
    TIMES,
    blank_records,
    check_fresh_starts,
    curve_variables,
    record_sizes,
    time_grid,
)
from sgdatlas.engines.events import DIVERGED, Outcome
from sgdatlas.engines.results import attributes, overall_status
from sgdatlas.model.computation import Cost, computation
from sgdatlas.model.network.starts import draw_start
from sgdatlas.model.settings import RUNS
from sgdatlas.model.setup import SETUP, Setup, check_setup
from sgdatlas.numerics.slices import Job, Task, finish, reporting, side_by_side

# Past this many numbers in all, groups of runs go one after another, to bound the memory.
_WEIGHTS_IN_STEP = 3e7


def simulate(
    setup: Setup, t: ArrayLike, runs: int = 16, method: str = "auto", fresh_starts: bool = False
) -> xr.Dataset:
    """Run real SGD at the dimension of `setup`.

    Parameters
    ----------
    setup : Setup
        The problem.
    t : float or list of float
        Increasing times to record at. One number is a horizon, and stands for 0 and 200 times over
        its last four decades. Each is rounded to a whole step.
    runs : int
        How many runs. They share the start of `theory`, and differ in their data.
    method : str
        "overlaps" (a step costs nothing in d), "weights" or "auto". All are exact.
    fresh_starts : bool
        Give each run a random start of its own.

    Returns
    -------
    xarray.Dataset
        What `theory` returns, for each `run`.

    Examples
    --------
    >>> import sgdatlas as sa
    >>> runs = sa.simulate(sa.Setup("linear", gamma=1, noise=0.1), [1, 50], runs=8)
    >>> runs.excess_risk.dims
    ('run', 't')
    >>> round(runs.excess_risk.sel(t=50).mean().item(), 2)
    0.05
    """
    return finish(sgd_curves.job(setup, t, runs, method, fresh_starts))


def _cost(setup: Setup, t: Any, runs: int, method: str, **_: Any) -> Cost:
    return sgd.cost(setup, np.max(t), runs, method)._replace(sizes=record_sizes(setup, t, runs))


@computation(
    "simulate",
    TIMES,
    RUNS,
    choose.METHOD,
    FRESH_STARTS,
    subject=SETUP,
    cost=_cost,
    shown=("excess_risk",),
)
def sgd_curves(
    setup: Setup, t: ArrayLike, runs: int = 16, method: str = "auto", fresh_starts: bool = False
) -> Job[xr.Dataset]:
    """Learning curves of SGD."""
    times, runs, method = time_grid(t), RUNS.check(runs), choose.METHOD.check(method)
    fresh_starts = check_fresh_starts(check_setup(setup), fresh_starts)
    columns, marks = sgd.column_count(setup, method), sgd.steps_at(setup, times)
    risks, states = blank_records(setup, (runs, times.size))
    outcomes = [Outcome(risks[number], states[number]) for number in range(runs)]
    shared_start = draw_start(setup)

    def group(numbers: Sequence[int]) -> Task:
        starts = [draw_start(setup, n) if fresh_starts else shared_start for n in numbers]
        members = [
            sgd.Member(start, n, setup.gamma, outcomes[n])
            for start, n in zip(starts, numbers, strict=True)
        ]
        yield from sgd.run(setup, members, marks, method=method)

    def result() -> xr.Dataset:
        return xr.Dataset(
            curve_variables(setup, ("run", "t"), risks, states)
            | {
                "diverged": ("run", [outcome.status == DIVERGED for outcome in outcomes]),
                "end_time": ("run", [outcome.end_time for outcome in outcomes]),
            },
            {"run": np.arange(runs), "t": times, "samples": ("t", marks * float(setup.batch))},
            attributes(
                setup,
                method="weights" if sgd.is_in_weight_space(setup, method) else "overlaps",
                engine=choose.simulator(setup, method).name,
                fresh_starts=int(fresh_starts),
                status=overall_status(outcomes),
            ),
        )

    in_step = runs * (10**5 + (setup.p + setup.r) * columns) <= _WEIGHTS_IN_STEP
    return reporting(side_by_side(map(group, sgd.in_eights(range(runs))), in_step=in_step), result)
