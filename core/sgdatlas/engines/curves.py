"""What the learning curves of the ODEs and of SGD share: their times and their variables."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sgdatlas.engines.theory.equations.rates import sampled_readings
from sgdatlas.model.network.overlaps import Overlaps
from sgdatlas.model.network.starts import teacher_gram
from sgdatlas.model.network.state import state_size, unpack
from sgdatlas.model.results import check_size
from sgdatlas.model.settings import Number, Numbers, Switch, finite_array, refuse
from sgdatlas.model.setup import Setup, classifies, loss_of
from sgdatlas.numerics.jit import Array

HORIZON = Number("t", "Horizon t", "The time at which a run ends.", 1e-30, 1e15)
TIMES = Numbers.of(
    replace(HORIZON, low=0, help="A horizon, or the times to record at."), or_single=True
)
FRESH_STARTS = Switch("fresh_starts", "Fresh starts", "Give each run its own random start.")

_GRID_POINTS = 200
_GRID_DECADES = 4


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


def blank_records(setup: Setup, shape: tuple[int, ...]) -> tuple[Array, Array]:
    size = state_size(setup.p, setup.r)
    check_size(float(np.prod(shape)) * size, "ask for fewer times or runs, or a smaller p")
    return np.full(shape, np.nan), np.full((*shape, size), np.nan)


def readings(setup: Setup, risks: Array, states: Array) -> dict[str, Array]:
    """Name what the runs were judged by, and add the other measures that suit the problem."""
    found, has_own_loss = {"excess_risk": risks.copy()}, loss_of(setup).feedback is None
    if classifies(setup) or has_own_loss:
        sampled = sampled_readings(setup, states[..., : state_size(setup.p, setup.r)])
        excess_risk, _, mean_loss = np.where(np.isinf(risks), np.inf, sampled)
        if classifies(setup):
            found = {"excess_risk": excess_risk, "wrong_signs": risks.copy()}
        if has_own_loss:
            found["mean_loss"] = mean_loss
    return found


def judged_name(setup: Setup) -> str:
    return "wrong_signs" if classifies(setup) else "excess_risk"


def measures_of(setup: Setup) -> list[str]:
    """Return the measures that its curves hold, first the one that it is judged by."""
    own_loss = ["mean_loss"] * (loss_of(setup).feedback is None)
    return list(dict.fromkeys([judged_name(setup), "excess_risk", *own_loss]))


def curve_variables(
    setup: Setup, dims: tuple[str, ...], risks: Array, states: Array
) -> dict[str, Any]:
    M, Q, a = unpack(states, setup.p, setup.r)
    P, norms = teacher_gram(setup), np.diagonal(Q, axis1=-2, axis2=-1)
    with np.errstate(invalid="ignore", divide="ignore"):  # a unit of length 0 has no direction
        cosine = M / np.sqrt(P.diagonal()[:, None] * norms[..., None, :])
    return {
        **{name: (dims, values) for name, values in readings(setup, risks, states).items()},
        "cosine": ((*dims, "teacher", "student"), cosine.clip(-1, 1)),
        "P": (("teacher", "other_teacher"), P),
        "M": ((*dims, "teacher", "student"), M),
        "Q": ((*dims, "student", "other_student"), Q),
        "a": ((*dims, "student"), a),
    }


def record_sizes(setup: Setup, t: Any, runs: int = 1) -> dict[str, float]:
    """Count the numbers in each variable of a curve."""
    count, p = runs * (np.size(t) if np.ndim(t) else _GRID_POINTS + 1), setup.p
    sizes = dict.fromkeys(measures_of(setup), count)
    sizes |= {"a": count * p, "Q": count * p * p, "P": setup.r**2}
    return sizes | dict.fromkeys(("M", "cosine"), count * p * setup.r)
