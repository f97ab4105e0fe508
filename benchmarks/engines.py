"""The simulator and the ODE solver against their baselines."""

import time
from collections.abc import Iterator
from functools import partial
from unittest import mock

import numpy as np

import sgdatlas as sa
from benchmarks import baselines
from benchmarks.timing import Line, best_time, costlier, duration, faster
from sgdatlas.analyses.phases.axes import default_rates, default_widths
from sgdatlas.engines import choose
from sgdatlas.model.network.starts import draw_start
from sgdatlas.model.setup import samples_per_time, time_of_budget

COMMITTEE = sa.Setup("erf", p=8, r=4, d=1000, gamma=8, noise=1e-3)
QUARTIC = sa.hermite(0, 1, 0.5, 0.3, 0.2)
_BUDGET = 500


def step_time(setup: sa.Setup, steps: int, runs: int = 1, method: str = "auto") -> float:
    horizon = steps * setup.batch / samples_per_time(setup)
    return best_time(partial(sa.simulate, setup, [horizon], runs, method)) / (steps * runs)


def baseline_step_time(setup: sa.Setup) -> float:
    steps = 3 * 10**7 // setup.d
    run = baselines.he2_on_the_sphere if setup.spherical else baselines.weight_space_sgd
    return best_time(partial(run, setup, steps)) / steps


def sgd() -> Iterator[Line]:
    for d, alone, together in ((1000, 8, 35), (10_000, 60, 350)):
        setup = COMMITTEE.replace(d=d)
        baseline = baseline_step_time(setup)
        yield faster(f"SGD step, one run, d={d}", step_time(setup, 300_000), baseline, alone)
        yield faster(f"SGD step, 64 runs, d={d}", step_time(setup, 50_000, 64), baseline, together)
    sphere = sa.Setup("he2", d=3000, gamma=0.1, spherical=True)
    ours, baseline = step_time(sphere, 300_000, 128), baseline_step_time(sphere)
    yield faster("SGD step, 128 runs, he2 on the sphere, d=3000", ours, baseline, 1500)
    single = step_time(COMMITTEE, 200_000)
    for batch in (2, 8, 64):
        ours = step_time(COMMITTEE.replace(batch=batch), 200_000 // batch)
        yield costlier(
            f"a batch of {batch}, against as many single steps", ours, batch * single, 1.25
        )


def weights() -> Iterator[Line]:
    """The engine in weight space, and what each chain earns over the next engine."""
    for d in (1000, 100_000):
        setup = COMMITTEE.replace(d=d)
        ours = step_time(setup, 3 * 10**7 // d, method="weights")
        yield faster(f"SGD step in weight space, d={d}", ours, baseline_step_time(setup), 1)
    plain = step_time(COMMITTEE, 30_000, method="weights")
    with_state = step_time(COMMITTEE.replace(momentum=0.9), 30_000, method="weights")
    yield costlier("the same at d=1000 with momentum, against none", with_state, plain, 2)
    yield faster(
        "the chain against weight space, one run", step_time(COMMITTEE, 300_000), plain, 1.5
    )
    sphere = sa.Setup("he2", d=3000, gamma=0.1, spherical=True)
    scalar = step_time(sphere, 300_000)
    with mock.patch.object(choose, "simulator", lambda *_: choose.CHAIN):
        yield faster("the scalar chain against the chain", scalar, step_time(sphere, 300_000), 1.5)


def diffusion() -> Iterator[Line]:
    """An escape by the diffusion against one by our own SGD, per run."""
    for name, setup in (
        ("he2 on the sphere, p=2", sa.Setup("he2", p=2, d=10**5, gamma=0.2, spherical=True)),
        ("erf, p=r=2", sa.Setup("erf", p=2, r=2, d=10**5, gamma=3, noise=1e-3)),
    ):
        ours = best_time(partial(sa.escape_time, setup, "diffusion", runs=400)) / 400
        runs = partial(sa.escape_time, setup, "sgd", runs=8, fresh_starts=True)
        yield faster(f"escape by diffusion, {name}, d=10⁵", ours, best_time(runs, 1) / 8, 100)


def threads() -> Iterator[Line]:
    works = {
        "64 SGD runs": partial(sa.simulate, COMMITTEE, [200], 64),
        "phase diagram": partial(sa.phase_diagram, COMMITTEE),
    }
    for name, work in works.items():
        one, two = (best_time(work, 2, time.perf_counter, count) for count in (1, 2))
        yield faster(f"{name}, wall time: two threads against one", two, one, 1.8)


def lsoda_time(setup: sa.Setup, horizon: float, repeats: int = 3) -> float:
    """Time the baseline at the loosest tolerance that keeps its risk within 1e-4."""
    exact, weights = sa.theory(setup, horizon, rtol=1e-7), draw_start(setup).weights
    exact = exact.isel(t=np.isfinite(exact.excess_risk))
    for rtol in 10.0 ** -np.arange(4, 10, 0.5):
        solve = partial(
            baselines.lsoda_risk_curve, setup, weights @ weights.T, exact.t.values, rtol
        )
        if np.abs(solve() / exact.excess_risk.values - 1).max() <= 1e-4:
            return best_time(solve, repeats)
    raise AssertionError("the baseline and the library disagree")


def matched_time(setup: sa.Setup, horizon: float, repeats: int = 10) -> float:
    """Time the library as the baseline is timed, without its default's margin of safety."""
    exact = sa.theory(setup, horizon, rtol=1e-7).excess_risk
    for rtol in 10.0 ** -np.arange(2, 5, 0.5):
        solve = partial(sa.theory, setup, horizon, rtol=rtol)
        if abs(solve().excess_risk / exact - 1).max() <= 1e-4:
            return best_time(solve, repeats)
    raise AssertionError("the library misses its tolerance")


def ode() -> Iterator[Line]:
    ours = best_time(partial(sa.theory, COMMITTEE, 1000), repeats=10)
    baseline = lsoda_time(COMMITTEE, 1000, repeats=10)
    yield faster("risk curve to t=1000", ours, baseline, 15)
    yield faster("the same at the baseline's accuracy", matched_time(COMMITTEE, 1000), baseline, 15)

    def curve_time(student: object) -> float:
        setup = sa.Setup(student, p=4, r=2, noise=1e-3)
        setup = setup.replace(gamma=sa.critical_gamma(setup) / 4)
        return best_time(partial(sa.theory, setup, time_of_budget(setup, _BUDGET)), repeats=5)

    erf = curve_time("erf")
    for name, student, goal in (
        ("quartic", QUARTIC, 10),
        ("erf plus a cubic", sa.hermite(0, 0.02, 0.05, 0.02, base="erf"), 5),
        ("ReLU", "relu", 50),
        ("x·tanh(x)", sa.formula("x*tanh(x)"), 50),
    ):
        yield costlier(f"{name} risk curve against erf, p=4, r=2", curve_time(student), erf, goal)


def diagram() -> Iterator[Line]:
    """The first diagram's 480 cells. The baseline is timed on one random cell in each row."""
    setup, rng = sa.Setup("erf", r=2, noise=1e-3), np.random.default_rng(0)
    rates, grid = default_rates(setup), partial(sa.phase_diagram, refine=0)
    ours = best_time(partial(grid, setup), 2)
    columns = rng.permutation(
        np.linspace(1, rates.size - 2, len(default_widths(setup))).astype(int)
    )
    cells = [
        setup.replace(p=p, gamma=rates[n])
        for p, n in zip(default_widths(setup), columns, strict=True)
    ]
    baseline = rates.size * sum(
        lsoda_time(cell, time_of_budget(cell, _BUDGET), 1) for cell in cells
    )
    yield faster("default phase diagram, r=2", ours, baseline, 25)
    refined = best_time(partial(sa.phase_diagram, setup), 1)
    yield Line("the same with its borders refined", duration(refined))
    quartic = best_time(partial(grid, setup.replace(student=QUARTIC)), 1)
    yield costlier("quartic diagram against erf", quartic, ours, 5)


def width() -> Iterator[Line]:
    for p in (8, 16, 32, 64, 128):
        setup = COMMITTEE.replace(p=p, gamma=p)
        curve = best_time(partial(sa.theory, setup, [10]), 1)
        step = step_time(setup, 6_000_000 // p**2, 8)
        yield Line(
            f"p={p}: ODE to t=10; SGD step in 8 runs", f"{duration(curve)}; {duration(step)}"
        )
