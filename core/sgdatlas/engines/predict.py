"""The learning curve of the ODEs."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from sgdatlas.engines import choose
from sgdatlas.engines.curves import (
    TIMES,
    Readings,
    blank_records,
    curve_variables,
    judged_name,
    keeps_momenta,
    readings_cost,
    record_sizes,
    time_grid,
)
from sgdatlas.engines.events import DIVERGED, Outcome
from sgdatlas.engines.results import THEORIES, attributes, overall_status, validity
from sgdatlas.engines.theory.equations.blocks import first_state, momenta_of, whole_size
from sgdatlas.engines.theory.equations.step_size import theory_for, warn_of
from sgdatlas.engines.theory.solver import costs, ode
from sgdatlas.engines.theory.solver.uncertainty import (
    REPLICAS,
    WITH_ERROR,
    replica_rtol,
    stated_error,
)
from sgdatlas.model.computation import Cost, computation
from sgdatlas.model.network.starts import draw_start
from sgdatlas.model.parts import parts_of
from sgdatlas.model.settings import Choice, Number
from sgdatlas.model.setup import SETUP, Setup, check_setup, samples_per_time
from sgdatlas.numerics.jit import Array
from sgdatlas.numerics.slices import Job, finish, reporting, side_by_side

METHOD = Choice(
    "method", "Theory", "The ODEs, the map of finite steps, or whichever holds.", THEORIES
)
RTOL = Number("rtol", "Tolerance", "Relative error allowed in the excess risk.", 1e-9, 1e-2)


def theory(
    setup: Setup, t: ArrayLike, *, rtol: float = costs.DEFAULT_RTOL, method: str = "ode"
) -> xr.Dataset:
    """Solve the d → ∞ equations from the start of `setup`.

    Parameters
    ----------
    setup : Setup
        The problem.
    t : float or list of float
        Increasing times to record at. One number is a horizon, and stands for 0 and 200 times over
        its last four decades.
    rtol : float
        The relative error allowed in the excess risk.
    method : str
        "ode" is the flow that small steps make. "steps" follows the mean from step to step, which
        a batch of the order of d or a steep spectrum needs. "auto" takes whichever holds.

    Returns
    -------
    xarray.Dataset
        `excess_risk`, `M`, `Q`, `a` and the `cosine` of each teacher with each unit over `t`, the
        teacher's `P`, and `diverged` and `end_time`. After a divergence the risk is inf and the
        overlaps are NaN. Where the noise term is estimated, `excess_risk_error` states the error.
        A loss that is not the square or the correlation adds its `mean_loss`, and labels ±1 add the
        share of `wrong_signs`, whose error is then the one stated. If the steps are too large for
        the method, the attribute `holds` is 0, `caveat` says why, and there is a warning.

    Examples
    --------
    Least squares settles on the floor γΔ/(2(2 − γ)):

    >>> import sgdatlas as sa
    >>> curve = sa.theory(sa.Setup("linear", gamma=1, noise=0.1), 50)
    >>> round(curve.excess_risk[-1].item(), 4)
    0.05
    """
    curve = finish(ode_curve.job(setup, t, rtol=rtol, method=method))
    warn_of(curve.attrs.get("caveat", ""))
    return curve


def _cost(setup: Setup, t: Any, rtol: float, with_error: bool, **_: Any) -> Cost:
    solves = 2 if with_error and not parts_of(setup).has_closed_form else 1
    seconds = solves * costs.seconds(setup, np.max(t), rtol) + readings_cost(setup, t)
    return Cost(seconds, costs.table_bytes(setup), record_sizes(setup, t))


@computation(
    "theory",
    TIMES,
    RTOL,
    WITH_ERROR,
    METHOD,
    subject=SETUP,
    cost=_cost,
    shown=("excess_risk", "excess_risk_error"),
)
def ode_curve(
    setup: Setup,
    t: ArrayLike,
    *,
    rtol: float = costs.DEFAULT_RTOL,
    with_error: bool = True,
    method: str = "ode",
) -> Job[xr.Dataset]:
    """The ODEs' learning curve."""
    choose.ODE.require(check_setup(setup), "theory")
    ode.check_width(setup.p)
    times, rtol = time_grid(t), RTOL.check(rtol)
    method = theory_for(setup, METHOD.check(method))
    risks, states = blank_records(
        setup, (times.size,), keeps_momenta(setup) * whole_size(setup, True)
    )
    taken = Readings(setup, risks, states)
    outcome, start = Outcome(risks, states), first_state(setup, draw_start(setup))
    resolutions = REPLICAS if with_error and not parts_of(setup).has_closed_form else ()
    replicas = np.full((len(resolutions), times.size), np.nan)

    def result() -> xr.Dataset:
        error = stated_error(risks, replicas, rtol) if resolutions else None
        momenta = momenta_of(setup, states) if keeps_momenta(setup) else None
        return xr.Dataset(
            curve_variables(setup, ("t",), taken, states, momenta)
            | ({} if error is None else {f"{judged_name(setup)}_error": ("t", error)})
            | {"diverged": outcome.status == DIVERGED, "end_time": outcome.end_time},
            {"t": times, "samples": ("t", times * samples_per_time(setup))},
            attributes(setup, method=method, rtol=rtol, status=overall_status([outcome]))
            | validity(setup, method),
        )

    solve = partial(ode.solve, setup, start, times, method=method)
    solves = [taken.following(solve(outcome, rtol=rtol))] + [
        solve(Outcome(row), rtol=replica_rtol(rtol), resolution=resolution)
        for row, resolution in zip(replicas, resolutions, strict=True)
    ]
    shares = [max(1, len(resolutions)), *[1] * len(resolutions)]
    return reporting(side_by_side(solves, shares), result)


def times_to_blow_up(curve: xr.Dataset) -> Array | None:
    """Return times that spread a diverged curve over a whole plot, or None if it needs none."""
    if not (curve.diverged and curve.end_time > 0):
        return None
    last_moments = 1 - np.geomspace(0.04, 1e-3, 20)
    return float(curve.end_time) * np.append(time_grid(0.95), [*last_moments, 1.001])
