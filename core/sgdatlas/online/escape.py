"""Escape times: when a run first leaves the plateau where it has learned nothing."""

import math
from collections.abc import Sequence

import numpy as np
import xarray as xr

from sgdatlas.model.settings import RUNS, Choice, Number
from sgdatlas.model.setup import Setup, check_setup, samples_per_time
from sgdatlas.model.starts import Start, draw_start
from sgdatlas.numerics.slices import Job, Task, finish, reporting, side_by_side
from sgdatlas.online import ode, sgd
from sgdatlas.online.curves import HORIZON, check_fresh_starts
from sgdatlas.online.equations import USUAL, Resolution
from sgdatlas.online.events import (
    DIVERGED,
    OVERLAP,
    RISK,
    Event,
    Outcome,
    default_overlap_threshold,
)
from sgdatlas.online.network import is_exact
from sgdatlas.online.results import attributes, overall_status
from sgdatlas.online.scales import long_horizon, risk_at
from sgdatlas.online.uncertainty import REPLICAS, stated_error

METHOD = Choice("method", "Source", "Solve the ODEs, or run SGD.", ("ode", "sgd"))
EVENT = Choice("event", "Escape event", "What counts as an escape.", ("overlap", "risk"))
THRESHOLD = Number(
    "threshold", "Threshold", "The |cosine| to reach, or the share of risk to lose.", 1e-9, 1 - 1e-9
)
T_MAX = Number("t_max", "Horizon", "Runs are censored here.", HORIZON.low, HORIZON.high)

_DEFAULT_RISK_FALL = 0.5


def escape_time(
    setup: Setup,
    method: str = "ode",
    event: str = "overlap",
    threshold: float | None = None,
    t_max: float | None = None,
    runs: int = 1,
    fresh_starts: bool = False,
) -> xr.Dataset:
    """Return the `time` and `samples` of escape: inf, and `censored`, if not by `t_max`.

    The "overlap" event is every teacher having a student unit at |cosine| ≥ `threshold`
    (0.5 for r = 1, else 0.9). The "risk" event is the excess risk falling by the fraction
    `threshold` (0.5) of its first value. SGD runs share the start unless `fresh_starts`.
    For the ODE, more than one run means that many random starts.
    """
    return finish(escape_job(setup, method, event, threshold, t_max, runs, fresh_starts))


def escape_job(
    setup: Setup,
    method: str = "ode",
    event: str = "overlap",
    threshold: float | None = None,
    t_max: float | None = None,
    runs: int = 1,
    fresh_starts: bool = False,
    *,
    with_error: bool = True,
) -> Job[xr.Dataset]:
    method, event, runs = METHOD.check(method), EVENT.check(event), RUNS.check(runs)
    fresh_starts = check_fresh_starts(check_setup(setup), fresh_starts) or method == "ode"
    default = default_overlap_threshold(setup.r) if event == "overlap" else _DEFAULT_RISK_FALL
    level = default if threshold is None else THRESHOLD.check(threshold)
    horizon = np.array([long_horizon(setup) if t_max is None else T_MAX.check(t_max)])
    if method == "ode":
        ode.check_width(setup.p)
    else:
        sgd.column_count(setup, "auto")
        marks = sgd.steps_at(setup, horizon, "t_max")
    outcomes = [Outcome(np.empty(1)) for _ in range(runs)]
    shared_start = draw_start(setup)

    resolutions = REPLICAS if with_error and method == "ode" and not is_exact(setup) else ()
    replicas = [[Outcome(np.empty(1)) for _ in range(runs)] for _ in resolutions]

    def start_of(number: int) -> Start:
        return draw_start(setup, number) if fresh_starts and number else shared_start

    def solve(number: int, outcome: Outcome, resolution: Resolution) -> Task:
        start, watched = start_of(number), Event(OVERLAP, level, stops=True)
        if event == "risk":
            watched = Event(RISK, (1 - level) * risk_at(setup, start), stops=True)
        yield from ode.solve(setup, start, horizon, outcome, watched, resolution=resolution)

    def group(numbers: Sequence[int]) -> Task:
        members = [sgd.Member(start_of(n), n, setup.gamma, outcomes[n]) for n in numbers]
        if event == "risk":
            yield from sgd.run_until_risk_falls(setup, members, int(marks[0]), level)
        else:
            yield from sgd.run(setup, members, marks, Event(OVERLAP, level, stops=True))

    def result() -> xr.Dataset:
        times = np.array([outcome.event_time for outcome in outcomes])
        samples = times * samples_per_time(setup)
        found = xr.Dataset(
            {
                "time": ("run", times),
                "samples": ("run", np.rint(samples) if method == "sgd" else samples),
                "censored": ("run", times == math.inf),
                "diverged": ("run", [outcome.status == DIVERGED for outcome in outcomes]),
            },
            {"run": np.arange(runs)},
            attributes(
                setup,
                method=method,
                event=event,
                threshold=level,
                t_max=float(horizon[0]),
                fresh_starts=int(fresh_starts),
                censored_runs=int(np.isinf(times).sum()),
                status=overall_status(outcomes),
            ),
        )
        if replicas:
            coarse = np.array([[outcome.event_time for outcome in row] for row in replicas])
            found["time_error"] = "run", stated_error(times, coarse, ode.DEFAULT_RTOL)
        return found.squeeze("run", drop=True) if method == "ode" and runs == 1 else found

    if method == "sgd":
        return reporting(side_by_side(map(group, sgd.in_eights(range(runs)))), result)
    solves = (
        solve(number, outcome, resolution)
        for resolution, row in zip((USUAL, *resolutions), (outcomes, *replicas), strict=True)
        for number, outcome in enumerate(row)
    )
    return reporting(side_by_side(solves), result)
