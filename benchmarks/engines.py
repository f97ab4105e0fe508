"""The simulator and the ODE solver against their baselines."""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np

import sgdatlas as sa
from benchmarks import baselines
from benchmarks.timing import Line, best_time, duration, faster
from sgdatlas.model.setup import samples_per_time
from sgdatlas.model.starts import draw_start

COMMITTEE = sa.Setup("erf", p=8, r=4, d=1000, gamma=8, noise=1e-3)


def step_time(setup: sa.Setup, steps: int, runs: int = 1, method: str = "auto") -> float:
    horizon = steps * setup.batch / samples_per_time(setup)
    return best_time(partial(sa.simulate, setup, [horizon], runs, method)) / (steps * runs)


def sgd() -> Iterator[Line]:
    for d, goal in ((1000, 6), (10_000, 60)):
        setup, steps = COMMITTEE.replace(d=d), 4 * 10**7 // d
        baseline = best_time(partial(baselines.weight_space_sgd, setup, steps)) / steps
        yield faster(f"SGD step, one run, d={d}", step_time(setup, 500_000), baseline, goal)


def lsoda_time(setup: sa.Setup, horizon: float, repeats: int = 3) -> float:
    """Time the baseline at the loosest tolerance that keeps its risk within 1e-4."""
    exact, weights = sa.theory(setup, horizon, rtol=1e-8), draw_start(setup).weights
    for rtol in 10.0 ** -np.arange(3, 10, 0.5):
        solve = partial(
            baselines.lsoda_risk_curve, setup, weights @ weights.T, exact.t.values, rtol
        )
        if np.abs(solve() / exact.excess_risk.values - 1).max() <= 1e-4:
            return best_time(solve, repeats)
    raise AssertionError("the baseline and the library disagree")


def ode() -> Iterator[Line]:
    ours = best_time(partial(sa.theory, COMMITTEE, 1000), repeats=10)
    yield faster("risk curve to t=1000", ours, lsoda_time(COMMITTEE, 1000), 5)
    diagram = partial(sa.phase_diagram, COMMITTEE)
    wall = best_time(diagram, 1, time.perf_counter, threads=2)
    yield Line("phase diagram, wall time on two threads", duration(wall))
