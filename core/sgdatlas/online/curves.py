"""Learning curves: `theory` from the ODEs and `simulate` from SGD."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from sgdatlas.model.overlaps import Overlaps
from sgdatlas.model.results import check_size
from sgdatlas.model.settings import RUNS, Number, Switch, finite_array, refuse
from sgdatlas.model.setup import Setup, check_setup, samples_per_time
from sgdatlas.model.starts import draw_start
from sgdatlas.numerics.jit import Array
from sgdatlas.numerics.slices import Job, Task, finish, reporting, side_by_side
from sgdatlas.online import ode, sgd
from sgdatlas.online.events import DIVERGED, Outcome
from sgdatlas.online.network import is_exact, state_size, unpack
from sgdatlas.online.results import attributes, overall_status
from sgdatlas.online.single_index import obstacle
from sgdatlas.online.uncertainty import REPLICAS, stated_error

HORIZON = Number("t", "Horizon t", "The time at which a run ends.", 1e-30, 1e15)
RTOL = Number("rtol", "Tolerance", "Relative error allowed in the excess risk.", 1e-9, 1e-2)
FRESH_STARTS = Switch("fresh_starts", "Fresh starts", "Give each run its own random start.")

_GRID_POINTS = 200
_GRID_DECADES = 4
# Past this many numbers in all, groups of runs go one after another, to bound the memory.
_WEIGHTS_IN_STEP = 3e7


def theory(setup: Setup, t: ArrayLike, *, rtol: float = ode.DEFAULT_RTOL) -> xr.Dataset:
    """Solve the d → ∞ equations from the start of `setup`.

    `t` is a horizon, or a list of increasing times. Returns `excess_risk`, `M`, `Q` and `a`
    over `t`. After a divergence the risk is inf and the overlaps are NaN. Where the noise term
    is estimated, `excess_risk_error` states the error.
    """
    return finish(theory_job(setup, t, rtol=rtol))


def simulate(
    setup: Setup, t: ArrayLike, runs: int = 16, method: str = "auto", fresh_starts: bool = False
) -> xr.Dataset:
    """Run SGD at the dimension of `setup`. Returns what `theory` does, for each `run`.

    Runs share the start and differ in their data, unless `fresh_starts`. `method` is
    "overlaps" (a step costs nothing in d), "weights" or "auto"; all are exact.
    """
    return finish(simulation_job(setup, t, runs, method, fresh_starts))


def theory_job(
    setup: Setup, t: ArrayLike, *, rtol: float = ode.DEFAULT_RTOL, with_error: bool = True
) -> Job[xr.Dataset]:
    ode.check_width(check_setup(setup).p)
    times, rtol = time_grid(t), RTOL.check(rtol)
    risks, states = _blank_records(setup, (times.size,))
    outcome, start = Outcome(risks, states), draw_start(setup)
    resolutions = REPLICAS if with_error and not is_exact(setup) else ()
    replicas = np.full((len(resolutions), times.size), np.nan)

    def result() -> xr.Dataset:
        error = stated_error(risks, replicas, rtol) if resolutions else None
        return xr.Dataset(
            _variables(setup, ("t",), risks, states)
            | ({} if error is None else {"excess_risk_error": ("t", error)})
            | {"diverged": outcome.status == DIVERGED, "end_time": outcome.end_time},
            {"t": times, "samples": ("t", times * samples_per_time(setup))},
            attributes(setup, method="ode", rtol=rtol, status=overall_status([outcome])),
        )

    solves = [ode.solve(setup, start, times, outcome, rtol=rtol)] + [
        ode.solve(setup, start, times, Outcome(row), rtol=rtol, resolution=resolution)
        for row, resolution in zip(replicas, resolutions, strict=True)
    ]
    costs = [max(1, len(resolutions)), *[1] * len(resolutions)]
    return reporting(side_by_side(solves, costs), result)


def simulation_job(
    setup: Setup, t: ArrayLike, runs: int = 16, method: str = "auto", fresh_starts: bool = False
) -> Job[xr.Dataset]:
    times, runs, method = time_grid(t), RUNS.check(runs), sgd.METHOD.check(method)
    fresh_starts = check_fresh_starts(check_setup(setup), fresh_starts)
    columns, marks = sgd.column_count(setup, method), sgd.steps_at(setup, times)
    risks, states = _blank_records(setup, (runs, times.size))
    outcomes = [Outcome(risks[number], states[number]) for number in range(runs)]
    shared_start = draw_start(setup)
    in_weight_space = columns == setup.d and (method == "weights" or obstacle(setup))

    def group(numbers: Sequence[int]) -> Task:
        starts = [draw_start(setup, n) if fresh_starts else shared_start for n in numbers]
        members = [
            sgd.Member(start, n, setup.gamma, outcomes[n])
            for start, n in zip(starts, numbers, strict=True)
        ]
        yield from sgd.run(setup, members, marks, method=method)

    def result() -> xr.Dataset:
        return xr.Dataset(
            _variables(setup, ("run", "t"), risks, states)
            | {
                "diverged": ("run", [outcome.status == DIVERGED for outcome in outcomes]),
                "end_time": ("run", [outcome.end_time for outcome in outcomes]),
            },
            {"run": np.arange(runs), "t": times, "samples": ("t", marks * float(setup.batch))},
            attributes(
                setup,
                method="weights" if in_weight_space else "overlaps",
                fresh_starts=int(fresh_starts),
                status=overall_status(outcomes),
            ),
        )

    in_step = runs * (10**5 + (setup.p + setup.r) * columns) <= _WEIGHTS_IN_STEP
    return reporting(side_by_side(map(group, sgd.in_eights(range(runs))), in_step=in_step), result)


def times_to_blow_up(curve: xr.Dataset) -> Array | None:
    """Return times that spread a diverged curve over a whole plot, or None if it needs none."""
    if not (curve.diverged and curve.end_time > 0):
        return None
    last_moments = 1 - np.geomspace(0.04, 1e-3, 20)
    return float(curve.end_time) * np.append(time_grid(0.95), [*last_moments, 1.001])


def check_fresh_starts(setup: Setup, fresh_starts: bool) -> bool:
    if FRESH_STARTS.check(fresh_starts) and isinstance(setup.start, Overlaps):
        raise refuse("fresh_starts", True, "False when start gives the overlaps")
    return bool(fresh_starts)


def time_grid(t: ArrayLike) -> Array:
    """Return the given times or, for a horizon, 0 and a grid that suits a log axis."""
    if np.isscalar(t) or getattr(t, "ndim", None) == 0:
        grid = np.logspace(-_GRID_DECADES, 0, _GRID_POINTS)
        return HORIZON.check(t) * np.append(0.0, grid)
    times = finite_array("t", t, 1)
    if times[0] < 0 or times[-1] > HORIZON.high or (np.diff(times) < 0).any():
        raise refuse("t", t, f"a horizon, or increasing times from 0 to {HORIZON.high:g}")
    return times


def _blank_records(setup: Setup, shape: tuple[int, ...]) -> tuple[Array, Array]:
    size = state_size(setup.p, setup.r)
    check_size(float(np.prod(shape)) * size, "ask for fewer times or runs, or a smaller p")
    return np.full(shape, np.nan), np.full((*shape, size), np.nan)


def _variables(setup: Setup, dims: tuple[str, ...], risks: Array, states: Array) -> dict[str, Any]:
    M, Q, a = unpack(states, setup.p, setup.r)
    return {
        "excess_risk": (dims, risks.copy()),
        "M": ((*dims, "teacher", "student"), M),
        "Q": ((*dims, "student", "other_student"), Q),
        "a": ((*dims, "student"), a),
    }
