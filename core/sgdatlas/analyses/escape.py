"""Escape times: when a run first leaves the plateau where it has learned nothing."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from sgdatlas.analyses.escape_events import overlap_event
from sgdatlas.analyses.escape_runs import Runs
from sgdatlas.analyses.escape_search import Search
from sgdatlas.engines import choose, sgd
from sgdatlas.engines.curves import FRESH_STARTS, HORIZON, check_fresh_starts
from sgdatlas.engines.events import (
    RISK,
    Event,
)
from sgdatlas.engines.results import THEORIES
from sgdatlas.engines.simulator import PLAIN, Variant
from sgdatlas.engines.theory.diffusion import paths
from sgdatlas.engines.theory.equations.scales import long_horizon, risk_at
from sgdatlas.engines.theory.solver import costs, ode
from sgdatlas.engines.theory.solver.uncertainty import replicas_for
from sgdatlas.model.caveats import warn_of
from sgdatlas.model.computation import Cost, computation
from sgdatlas.model.network.layers import POLYNOMIAL, layer_of
from sgdatlas.model.network.overlaps import GivenStart
from sgdatlas.model.network.starts import Start, draw_start
from sgdatlas.model.settings import RUNS, Choice, Number, Switch
from sgdatlas.model.setup import (
    SETUP,
    Setup,
    check_one_pass,
    loss_of,
    student_of,
    teacher_of,
)
from sgdatlas.numerics.slices import Job, finish, reporting

METHOD = Choice("method", "Source", "How to compute it.", (*THEORIES, "diffusion", "sgd"))
EVENT = Choice("event", "Escape event", "What counts as an escape.", ("overlap", "risk"))
THRESHOLD = Number(
    "threshold", "Threshold", "The |cosine| to reach, or the share of risk to lose.", 1e-9, 1 - 1e-9
)
T_MAX = Number("t_max", "Horizon", "Runs are censored here.", HORIZON.low, HORIZON.high)
OWN_STARTS = replace(FRESH_STARTS, help="Give each run its own start. By default, if it is random.")
ORACLE = Switch("oracle", "Oracle", "Use the best γ for the true overlap at every step.")
SMOOTHING = Number("smoothing", "Smoothing", "Radius over which the loss is averaged.", 0, 1e4)

_DEFAULT_RISK_FALL = 0.5  # an escape by the risk is its halving


def escape_time(
    setup: Setup,
    method: str = "auto",
    event: str = "overlap",
    threshold: float | None = None,
    t_max: float | None = None,
    runs: int = 1,
    fresh_starts: bool | None = None,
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
        "auto" gives SGD's median time, within a factor of 1.5: by a theory if one holds, and else
        from runs of the diffusion or of SGD. "ode" and "steps" are as in `theory`, and "sgd" is
        real SGD. "diffusion" is the ODE plus SGD's noise, and costs no more at a larger d. It draws
        random runs, except for the overlap of one unit on the sphere (with r = 1, batch 1, a fixed
        second layer and a constant γ), where it gives the mean time.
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
        How many runs. Run k has the same start by every method, so that their times compare.
    fresh_starts : bool, optional
        By default each run has a random start of its own, unless `setup` gives the overlaps or the
        weights. With False, all share the start of `theory`.
    oracle : bool
        For SGD of one polynomial unit on the sphere: use the best γ for the true overlap.
    smoothing : float
        For the same: average the correlation loss over this radius.

    Returns
    -------
    xarray.Dataset
        `time`, `samples`, `censored` and `diverged`, for each `run` if runs are random or have
        several starts. A run that has not escaped has the time inf. The diffusion also says if it
        is `trusted`: it is not where single large steps of SGD matter. The attribute `method`
        says what was used. If one that you named does not hold, `holds` is 0, `caveat` says why,
        and there is a warning.

    Raises
    ------
    ValueError
        If no method is named, no theory holds, and SGD would take more than some seconds.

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
    shared = method, event, threshold, t_max, runs, fresh_starts
    return warn_of(finish(escapes.job(setup, *shared, oracle=oracle, smoothing=smoothing)))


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
    *(METHOD, EVENT, THRESHOLD, T_MAX, RUNS, OWN_STARTS, ORACLE, SMOOTHING),
    subject=SETUP,
    cost=escape_cost,
    shown=("samples", "time", "censored"),
)
def escapes(
    setup: Setup,
    method: str = "auto",
    event: str = "overlap",
    threshold: float | None = None,
    t_max: float | None = None,
    runs: int = 1,
    fresh_starts: bool | None = None,
    *,
    oracle: bool = False,
    smoothing: float = 0.0,
    with_error: bool = True,
    each_run: bool = False,
    with_pilot: bool = True,
) -> Job[xr.Dataset]:
    """When a run leaves the plateau.

    Without a pilot, "auto" keeps to the theories, and says in `holds` if a doubt is grave.
    """
    check_one_pass(setup, "escape_time")
    method, event, count = METHOD.check(method), EVENT.check(event), RUNS.check(runs)
    is_drawn = not isinstance(setup.start, GivenStart)
    fresh_starts = is_drawn if fresh_starts is None else check_fresh_starts(setup, fresh_starts)
    variant = Variant(ORACLE.check(oracle), SMOOTHING.check(smoothing))
    _check_variant(setup, method, variant)
    is_mean = method == "diffusion" and _has_mean_time(setup, event) and not each_run
    if method != "sgd" and not is_mean:
        engine = choose.DIFFUSION if method == "diffusion" else choose.ODE
        engine.require(setup, f"method={method!r}", "simulate, with method='sgd'")
    if method != "sgd":
        ode.check_width(setup.p)
    threshold = None if threshold is None else THRESHOLD.check(threshold)
    aligned = overlap_event(setup, threshold)._replace(stops=True)
    level = aligned.cosine if event == "overlap" else threshold or _DEFAULT_RISK_FALL
    longest = HORIZON.high if is_mean else long_horizon(setup)
    horizon, shared_start = longest if t_max is None else T_MAX.check(t_max), draw_start(setup)

    def start_of(number: int) -> Start:
        return draw_start(setup, number) if fresh_starts and number else shared_start

    def event_from(start: Start) -> Event:
        if event == "overlap":
            return aligned
        return Event(RISK, risk=(1 - level) * risk_at(setup, start), stops=True)

    # Near zero overlap, the risk falls as the square of a cosine.
    reach = level if event == "overlap" else math.sqrt(level) / 2
    search = Search(Runs(setup, count, horizon, start_of, event_from), method, reach)

    def result() -> xr.Dataset:
        found = search.result(event=event, threshold=level, fresh_starts=int(fresh_starts))
        if variant != PLAIN:
            found.attrs.update(oracle=int(variant.oracle), smoothing=variant.smoothing)
        is_one_number = count == 1 and (method in THEORIES or is_mean)
        return found.squeeze("run", drop=True) if is_one_number else found

    if method == "sgd":
        return reporting(search.by_sgd(variant), result)
    if method == "diffusion":
        return reporting(search.by_diffusion(is_mean), result)
    resolutions = replicas_for(setup, with_error)
    return reporting(search.by_theory(resolutions, with_pilot), result)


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
