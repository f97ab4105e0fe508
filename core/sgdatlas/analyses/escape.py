"""Escape times: when a run first leaves the plateau where it has learned nothing."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from sgdatlas.analyses.escape_events import overlap_event
from sgdatlas.engines import choose, sgd
from sgdatlas.engines.curves import FRESH_STARTS, HORIZON, check_fresh_starts
from sgdatlas.engines.events import (
    COMPLETED,
    DIVERGED,
    RISK,
    Event,
    Outcome,
)
from sgdatlas.engines.results import THEORIES, attributes, overall_status, validity
from sgdatlas.engines.simulator import PLAIN, Member, Variant
from sgdatlas.engines.theory.diffusion import paths
from sgdatlas.engines.theory.diffusion.scope import Tails, is_trusted
from sgdatlas.engines.theory.equations.blocks import first_state
from sgdatlas.engines.theory.equations.rates import USUAL, Resolution
from sgdatlas.engines.theory.equations.scales import long_horizon, risk_at
from sgdatlas.engines.theory.equations.step_size import theory_for, warn_of
from sgdatlas.engines.theory.single_index import diffusion
from sgdatlas.engines.theory.solver import costs, ode
from sgdatlas.engines.theory.solver.uncertainty import REPLICAS, stated_error
from sgdatlas.model.computation import Cost, computation
from sgdatlas.model.network.layers import POLYNOMIAL, layer_of
from sgdatlas.model.network.overlaps import GivenStart
from sgdatlas.model.network.starts import Start, draw_start
from sgdatlas.model.network.state import state_of
from sgdatlas.model.parts import parts_of
from sgdatlas.model.settings import RUNS, Choice, Number, Switch
from sgdatlas.model.setup import (
    SETUP,
    Setup,
    check_setup,
    loss_of,
    samples_per_time,
    student_of,
    teacher_of,
)
from sgdatlas.numerics.slices import Job, Task, finish, reporting, side_by_side

METHOD = Choice("method", "Source", "How to compute it.", (*THEORIES, "diffusion", "sgd"))
EVENT = Choice("event", "Escape event", "What counts as an escape.", ("overlap", "risk"))
THRESHOLD = Number(
    "threshold", "Threshold", "The |cosine| to reach, or the share of risk to lose.", 1e-9, 1 - 1e-9
)
T_MAX = Number("t_max", "Horizon", "Runs are censored here.", HORIZON.low, HORIZON.high)
ORACLE = Switch("oracle", "Oracle", "Use the best γ for the true overlap at every step.")
SMOOTHING = Number("smoothing", "Smoothing", "Radius over which the loss is averaged.", 0, 1e4)

_DEFAULT_RISK_FALL = 0.5
_RUNS_PER_TASK = 32  # of the diffusion, which share their working arrays


def escape_time(
    setup: Setup,
    method: str = "ode",
    event: str = "overlap",
    threshold: float | None = None,
    t_max: float | None = None,
    runs: int = 1,
    fresh_starts: bool = False,
    *,
    oracle: bool = False,
    smoothing: float = 0.0,
) -> xr.Dataset:
    """Find when a run leaves the plateau where it has learned nothing.

    Parameters
    ----------
    setup : Setup
        The problem.
    method : str
        "ode", "sgd" or "diffusion". The diffusion is the ODE plus SGD's noise, and costs no more at
        a larger d. It draws random runs, except for the overlap of one unit on the sphere (with
        r = 1, batch 1, a fixed second layer and a constant γ), where it gives the mean time.
        "steps" and "auto" are as in `theory`.
    event : str
        "overlap" waits for every teacher to have a student unit at |cosine| ≥ `threshold`. A link
        or a sum of quadratics prefers no directions, so there it waits for the smallest singular
        value of the cosines or, without a `threshold`, for the risk to reach its target.
        "risk" waits for the excess risk to lose the share `threshold` of its first value.
        For labels ±1, the share of wrong signs takes the place of the risk.
    threshold : float, optional
        By default 0.9 for the cosines with several distinct teachers, and otherwise 0.5.
    t_max : float, optional
        Runs are censored here. By default it is the long horizon, 10⁴/E[σ'²].
    runs : int
        How many runs. For the ODE and the diffusion, each has a random start of its own.
    fresh_starts : bool
        Give each SGD run a random start of its own too.
    oracle : bool
        For SGD of one polynomial unit on the sphere: use the best γ for the true overlap.
    smoothing : float
        For the same: average the correlation loss over this radius.

    Returns
    -------
    xarray.Dataset
        `time`, `samples`, `censored` and `diverged`, for each `run` if runs are random or have
        several starts. A run that has not escaped has the time inf. The diffusion also says if it
        is `trusted`: it is not where single large steps of SGD matter.

    Examples
    --------
    >>> import sgdatlas as sa
    >>> start = sa.Overlaps(M=[[0.1]])
    >>> setup = sa.Setup("he2", d=100, gamma=0.1, spherical=True, start=start)
    >>> [round(sa.escape_time(setup, by).time.item(), 2) for by in ("ode", "diffusion")]
    [1.25, 1.41]
    >>> wide = sa.Setup("he2", p=3, d=10**9, gamma=0.3, spherical=True)
    >>> sa.escape_time(wide, "diffusion", runs=400).time.sizes["run"]
    400
    """
    found = finish(
        escapes.job(
            setup,
            method,
            event,
            threshold,
            t_max,
            runs,
            fresh_starts,
            oracle=oracle,
            smoothing=smoothing,
        )
    )
    warn_of(found.attrs.get("caveat", ""))
    return found


def _has_mean_time(setup: Setup, event: str) -> bool:
    """Whether the diffusion is in the overlap m alone, so that no runs need to be drawn."""
    is_scalar = choose.SCALAR_DIFFUSION.supports(setup)
    return is_scalar and setup.schedule == "constant" and event == "overlap"


def escape_cost(
    setup: Setup,
    method: str,
    t_max: float | None,
    runs: int,
    event: str = "overlap",
    each_run: bool = False,
    **_: Any,
) -> Cost:
    horizon, sizes = t_max or long_horizon(setup), dict.fromkeys(("time", "samples"), runs)
    if method == "sgd":
        return sgd.cost(setup, horizon, runs)._replace(sizes=sizes)
    if method in THEORIES:
        seconds = costs.seconds(setup, min(horizon, long_horizon(setup) / 20)) / 2  # most end early
    elif _has_mean_time(setup, event) and not each_run:
        seconds = 0.01
    else:
        steps = horizon / paths.longest_step(setup, np.ones(1))
        seconds = 3e-4 + 1e-9 * steps * paths.nanoseconds(setup, costs.nanoseconds(setup))
    return Cost(runs * seconds, costs.table_bytes(setup), sizes)


@computation(
    "escape_time",
    *(METHOD, EVENT, THRESHOLD, T_MAX, RUNS, FRESH_STARTS, ORACLE, SMOOTHING),
    subject=SETUP,
    cost=escape_cost,
    shown=("samples", "time", "censored"),
)
def escapes(
    setup: Setup,
    method: str = "ode",
    event: str = "overlap",
    threshold: float | None = None,
    t_max: float | None = None,
    runs: int = 1,
    fresh_starts: bool = False,
    *,
    oracle: bool = False,
    smoothing: float = 0.0,
    with_error: bool = True,
    each_run: bool = False,
) -> Job[xr.Dataset]:
    """When a run leaves the plateau."""
    method, event, runs = METHOD.check(method), EVENT.check(event), RUNS.check(runs)
    fresh_starts = check_fresh_starts(check_setup(setup), fresh_starts) or method != "sgd"
    method = theory_for(setup, method)
    variant = Variant(ORACLE.check(oracle), SMOOTHING.check(smoothing))
    _check_variant(setup, method, variant)
    is_mean = method == "diffusion" and _has_mean_time(setup, event) and not each_run
    if method != "sgd" and not is_mean:
        engine = choose.DIFFUSION if method == "diffusion" else choose.ODE
        engine.require(setup, f"method={method!r}", "simulate, with method='sgd'")
    is_random = method not in THEORIES and not is_mean
    threshold = None if threshold is None else THRESHOLD.check(threshold)
    aligned = overlap_event(setup, threshold)._replace(stops=True)
    level = aligned.cosine if event == "overlap" else threshold or _DEFAULT_RISK_FALL
    horizon = np.array([long_horizon(setup) if t_max is None else T_MAX.check(t_max)])
    if is_mean and t_max is None:
        horizon[0] = HORIZON.high
    if method != "sgd":
        ode.check_width(setup.p)
    else:
        sgd.check_limits(setup)
        marks = sgd.steps_at(setup, horizon, "t_max")
    outcomes = [Outcome(np.empty(1)) for _ in range(runs)]
    shared_start = draw_start(setup)

    resolutions = (
        REPLICAS
        if with_error and method in THEORIES and not parts_of(setup).has_closed_form
        else ()
    )
    replicas = [[Outcome(np.empty(1)) for _ in range(runs)] for _ in resolutions]

    def start_of(number: int) -> Start:
        is_own = fresh_starts and number and not isinstance(setup.start, GivenStart)
        return draw_start(setup, number) if is_own else shared_start

    def event_from(start: Start) -> Event:
        if event == "overlap":
            return aligned
        return Event(RISK, risk=(1 - level) * risk_at(setup, start), stops=True)

    def solve(number: int, outcome: Outcome, resolution: Resolution) -> Task:
        start = start_of(number)
        first, watched = first_state(setup, start), event_from(start)
        yield from ode.solve(
            setup, first, horizon, outcome, watched, resolution=resolution, method=method
        )

    jumps = np.full(runs, np.nan)

    def diffuse() -> Task:
        for number, outcome in enumerate(outcomes):
            m0, _, a = state_of(start_of(number))
            time, jumps[number] = diffusion.mean_time(setup, m0, a, level)
            outcome.event_time, outcome.status = time if time <= horizon[0] else math.inf, COMPLETED
            yield (number + 1) / runs

    tails: dict[int, Tails] = {}

    def wander(numbers: Sequence[int]) -> Task:
        members = [
            paths.Run(start, n, event_from(start), outcomes[n])
            for n, start in zip(numbers, map(start_of, numbers), strict=True)
        ]
        # Near zero overlap, the risk falls as the square of a cosine.
        reach = level if event == "overlap" else math.sqrt(level) / 2
        cost = paths.nanoseconds(setup, costs.nanoseconds(setup))
        yield from paths.run(setup, members, float(horizon[0]), reach, cost, tails)

    def group(numbers: Sequence[int]) -> Task:
        members = [
            Member(start, n, setup.gamma, outcomes[n], event_from(start), variant)
            for n, start in zip(numbers, map(start_of, numbers), strict=True)
        ]
        yield from sgd.run(setup, members, marks)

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
        if method != "sgd":
            found.attrs |= validity(setup, "steps" if method == "steps" else "ode")
        if is_mean:
            found["trusted"] = "run", jumps < diffusion.TRUSTED_BELOW
        elif method == "diffusion":
            verdict = is_trusted(setup, [tails[number] for number in sorted(tails)])
            found["trusted"] = "run", np.full(runs, verdict)
        if variant != PLAIN:
            found.attrs.update(oracle=int(variant.oracle), smoothing=variant.smoothing)
        if replicas:
            coarse = np.array([[outcome.event_time for outcome in row] for row in replicas])
            found["time_error"] = "run", stated_error(times, coarse, costs.DEFAULT_RTOL)
        return found.squeeze("run", drop=True) if not is_random and runs == 1 else found

    if is_mean:
        return reporting(diffuse(), result)
    if method == "diffusion":
        size = min(_RUNS_PER_TASK, math.ceil(runs / 4))
        shares = (range(first, min(first + size, runs)) for first in range(0, runs, size))
        return reporting(side_by_side(map(wander, shares)), result)
    if method == "sgd":
        return reporting(side_by_side(map(group, sgd.in_groups(setup, range(runs)))), result)
    solves = (
        solve(number, outcome, resolution)
        for resolution, row in zip((USUAL, *resolutions), (outcomes, *replicas), strict=True)
        for number, outcome in enumerate(row)
    )
    return reporting(side_by_side(solves), result)


def _check_variant(setup: Setup, method: str, variant: Variant) -> None:
    polynomials = {layer_of(student_of(setup)).kind, layer_of(teacher_of(setup)).kind} == {
        POLYNOMIAL
    }
    constant = {"a constant schedule": setup.schedule == "constant"}
    for_variants = {"method='sgd'": method == "sgd", "polynomial activations": polynomials}
    wanted = {
        "oracle": (
            variant.oracle,
            for_variants | constant | {"no smoothing": not variant.smoothing},
        ),
        "smoothing": (
            variant.smoothing,
            for_variants | {"loss='correlation'": loss_of(setup).feedback == 0},
        ),
    }
    for name, (asked, needs) in wanted.items():
        unmet = [
            choose.SCALAR_CHAIN.lacking(setup),
            *(need for need, met in needs.items() if not met),
        ]
        if asked and any(unmet):
            raise ValueError(f"{name} needs {', '.join(filter(None, unmet))}")
