"""The phase diagram: how every pair of values of two settings fares."""

import math
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from itertools import product
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from sgdatlas.analyses.fixed_data import diagram as fixed_diagram
from sgdatlas.analyses.phases.axes import Over, Ties, default_rates, default_widths
from sgdatlas.analyses.phases.cells import CELL_RTOL, Cell, Order
from sgdatlas.analyses.phases.plane import Plane, Problem
from sgdatlas.analyses.phases.report import dataset_of
from sgdatlas.analyses.phases.survey import Side, Survey
from sgdatlas.engines import sgd
from sgdatlas.engines.results import THEORIES
from sgdatlas.engines.theory.equations.scales import DEFAULT_TARGET, long_horizon
from sgdatlas.engines.theory.solver import costs, ode
from sgdatlas.engines.theory.solver.uncertainty import WITH_ERROR
from sgdatlas.model.arrays import finite_array
from sgdatlas.model.caveats import warn_of
from sgdatlas.model.computation import Cost, computation
from sgdatlas.model.parts import parts_of
from sgdatlas.model.ranges import MAX_CELLS
from sgdatlas.model.refusals import refuse
from sgdatlas.model.settings import GAMMA, SAMPLES_PER_DIM, Choice, Number, Numbers, P
from sgdatlas.model.setup import (
    SETUP,
    Setup,
    check_setup,
    prerequisites,
    time_of_budget,
    unused_fields,
)
from sgdatlas.numerics.remote import connected
from sgdatlas.numerics.slices import Job, finish, reporting

METHOD = Choice(
    "method",
    "Source",
    "A theory, one run of SGD in each cell, or whichever holds.",
    (*THEORIES, "sgd"),
)
TARGET = Number("target", "Target", "Excess risk that counts as learned, over ½Var f*.", 1e-9, 1)
OVER = Over("over", "Axes", "The horizontal axis and the vertical one, in place of γ and p.")
TIE = Ties("tie", "Ties", "Settings that follow the axes.")
STARTS = Number("starts", "Starts", "Random starts in each cell.", 1, 10_000, whole=True)
REFINE = Number(
    "refine", "Refine", "How often the grid is halved along borders; see the API.", 0, 8, whole=True
)

_HALVINGS, _PIXELS = 4, 1000  # of a cell at a border, but no finer than a plot can show
_MOST_POINTS = 10**8  # of the fine lattice, which is held whole
_CELLS_COSTED, _SHUFFLE = 13, 5  # a Fibonacci lattice
_COST_OF_TRIALS = 0.03  # of a cell's remedies, against one solve to the long horizon
_BORDERS = 3  # that a line across a typical diagram meets


def phase_diagram(
    setup: Setup,
    gamma: ArrayLike | None = None,
    p: ArrayLike | None = None,
    samples_per_dim: float = 500,
    method: str = "auto",
    *,
    target: float = DEFAULT_TARGET,
    over: Mapping[str, Any] | None = None,
    tie: Mapping[str, str] | None = None,
    starts: int = 1,
    refine: int | None = None,
    client: Any = None,
) -> xr.Dataset:
    """Find how every pair of values of two settings fares on the same number of samples.

    Parameters
    ----------
    setup : Setup
        The problem. Its own values of the two settings are not used.
    gamma, p : list of float, optional
        The axes, unless `over` names others. By default, 40 rates around the edge of stability
        and 12 widths up to 16.
    samples_per_dim : float
        The n/d of every cell.
    method : str
        "ode" and "steps" make a cell the end of that `theory`, within 1% or its stated error. "sgd"
        makes it the end of the first run of `simulate`. "auto" takes a theory where one holds, and
        SGD elsewhere.
    target : float
        A cell has learned if its excess risk is at most this share of ½Var f*.
    over : dict, optional
        The horizontal axis and then the vertical one, each with a list or a range as in `sweep`.
        An axis is any number of `Setup`, "samples_per_dim", or a Hermite coefficient "c0" to "c8"
        or "teacher_c0" to "teacher_c8". For a polynomial that is its own coefficient, and for any
        other activation the term that is added to it.
    tie : dict, optional
        Settings that follow the axes by a formula, such as {"gamma": "8/sqrt(d)"}.
    starts : int
        Above 1, each cell is run from this many starts, for the chance that SGD learns. Start k
        adds k to the seed.
    refine : int, optional
        How often the grid is halved along the borders, on axes that are not whole numbers. By
        default up to 4 times, and not at all by SGD or from several starts.
    client : dask.distributed.Client or str, optional
        A cluster to compute on, or its scheduler's address. The numbers are the same.

    Returns
    -------
    xarray.Dataset
        Over the two axes: `phase`, `excess_risk`, `escape_time`, `horizon` and `samples_to_learn`
        from the first start, and with several the `learned_share`. A cell whose settings do not go
        together has the phase "no meaning", and a `reason`. There is the `flow_time` at which
        gradient flow learns and, if γ is an axis, the `critical_gamma`. A refined diagram has the
        fine map `region`, and the points of its borders along `border`. `engine` says what gave
        each cell. For a theory that you named, `holds` is False where it may not, with a warning.
        Labels ±1 add the share of `wrong_signs`, by which those cells are judged. On a fixed data
        set, or with "dataset" as an axis, each cell is a run of SGD. It has the variables of
        `fixed_data.diagnosis`, and its phase may be "overfitted" or "too few samples".

    Examples
    --------
    >>> import sgdatlas as sa
    >>> diagram = sa.phase_diagram(sa.Setup(r=2, noise=1e-3), gamma=[0.1, 3, 7, 12], p=[2])
    >>> diagram.phase.values.ravel().tolist()
    ['needs more data', 'learned', 'noise-limited', 'step-limited']
    >>> setup = sa.Setup("he3", spherical=True, gamma=0.002)
    >>> sa.phase_diagram(setup, over={"c1": [0, 0.5], "c2": [0, 0.5]}).phase.dims
    ('c2', 'c1')
    """
    options: Any = {"target": target, "over": over, "tie": tie, "starts": starts, "refine": refine}
    with nullcontext() if client is None else connected(client) as cluster:
        found = finish(
            diagram_cells.job(setup, gamma, p, samples_per_dim, method, client=cluster, **options)
        )
    return warn_of(found)


def _layout(
    setup: Setup,
    gamma: Any,
    p: Any,
    samples_per_dim: float,
    method: str,
    over: Any,
    tie: Any,
    starts: int,
    refine: int | None,
) -> tuple[Plane, tuple[Side, Side]]:
    """Check the arguments that shape a diagram. Returns its plane, and its sides y and x."""
    given = {s.name: _axis(s, x) for s, x in ((GAMMA, gamma), (P, p)) if x is not None}
    check_setup(setup)
    if over is None:
        rates = given.pop("gamma", None) or default_rates(setup).tolist()
        axes = {"gamma": rates, "p": given.pop("p", None) or default_widths(setup)}
    else:
        axes = dict(OVER.check(over))
    for name, values in given.items():
        if name in axes or len(values) > 1:
            raise ValueError(f"over gives the axes, so {name} can only be one number beside them")
    ode.check_width(max(axes.get("p", [1])))
    if (cells := math.prod(map(len, axes.values()))) > MAX_CELLS:
        raise ValueError(f"{' and '.join(axes)} make {cells} cells; the limit is 1e6")
    if cells * STARTS.check(starts) > MAX_CELLS:
        raise ValueError(f"{cells} cells with starts={starts} make over 1e6 runs: lower either")

    def halvings(count: int) -> int:
        if refine is not None:
            return REFINE.check(refine)
        is_sharp = method != "sgd" and starts == 1 and count < _PIXELS
        return min(_HALVINGS, int(math.log2(_PIXELS / count))) if is_sharp else 0

    x, y = (Side.of(name, values, halvings(len(values))) for name, values in axes.items())
    if len(x.fine) * len(y.fine) > _MOST_POINTS:
        raise ValueError(f"refine={refine} makes a map of over 1e8 points: lower it")
    fixed = setup.replace(**{name: values[0] for name, values in given.items()})
    for name in axes:
        needed = prerequisites(vars(fixed), name)
        for lost, reason in unused_fields(vars(fixed) | needed).items():
            if (value := getattr(fixed, lost)) != getattr(Setup(), lost):
                raise refuse(lost, value, f"left out {reason}, and the axis ${name} needs another")
        with suppress(ValueError):  # each cell then says why it has no meaning
            fixed = fixed.replace(**needed)
    problem = Problem(fixed, SAMPLES_PER_DIM.check(samples_per_dim))
    return Plane(problem, x.name, y.name, (tie is not None and TIE.check(tie)) or {}), (y, x)


def _axis(setting: Number, values: ArrayLike) -> list[Any]:
    return [setting.check(value) for value in finite_array(setting.name, values, 1)]


def _cost(setup: Setup, target: float, with_error: bool, **shape: Any) -> Cost:
    plane, (y, x) = _layout(setup, **shape)
    if fixed_diagram.is_on_fixed_data(plane):
        return fixed_diagram.cost(plane, x.values, y.values, shape["starts"])
    by_sgd, starts = shape["method"] == "sgd", shape["starts"]
    runs, trials, memory = [], [], 0.0
    for across, up in _some_cells(x.values, y.values):
        try:
            each, budget = plane.at(across, up)
        except ValueError:
            continue
        horizon = time_of_budget(each, budget)
        lanes = min(8, starts * (len(x.values) if x.name == "gamma" else 1))
        replicas = 2 if with_error and not parts_of(each).has_closed_form else 1
        runs.append(
            sgd.cost(each, horizon, 1).seconds / lanes
            if by_sgd
            else replicas * costs.seconds(each, horizon, CELL_RTOL)
        )
        trials.append(_COST_OF_TRIALS * costs.seconds(each, long_horizon(each), CELL_RTOL))
        memory = max(memory, costs.table_bytes(each))
    cells, points = len(x.values) * len(y.values), len(x.fine) * len(y.fine)
    refined = sum(
        _BORDERS * (len(other.fine) * 2 if other.stride > 1 else len(other.values) * halvings)
        for side, other in ((x, y), (y, x))
        if (halvings := side.stride.bit_length() - 1)
    )
    run, trial = (sum(each) / max(len(each), 1) for each in (runs, trials))
    seconds = 0.01 + (cells + min(refined, points - cells)) * (run + trial)
    sizes = dict.fromkeys(Cell._fields[:5], cells) | {"region": points}
    return Cost(seconds + cells * (starts - 1) * run, 1e7 + memory + 2000 * cells * starts, sizes)


def _some_cells(across: Sequence[float], up: Sequence[float]) -> list[tuple[float, float]]:
    """Return cells that are spread evenly along each axis, and over the plane."""
    if len(across) * len(up) <= _CELLS_COSTED:
        return list(product(across, up))
    shares = (np.arange(_CELLS_COSTED) + 0.5) / _CELLS_COSTED
    shuffled = shares[np.arange(_CELLS_COSTED) * _SHUFFLE % _CELLS_COSTED]
    pairs = zip(shuffled * len(across), shares * len(up), strict=True)
    return [(across[int(column)], up[int(row)]) for column, row in pairs]


@computation(
    "phase_diagram",
    *(Numbers.of(GAMMA), Numbers.of(P), SAMPLES_PER_DIM, METHOD, TARGET, WITH_ERROR),
    *(OVER, TIE, STARTS, REFINE),
    subject=SETUP,
    cost=_cost,
    shown=("excess_risk", "phase", "escape_time", "horizon", "critical_gamma"),
)
def diagram_cells(
    setup: Setup,
    gamma: ArrayLike | None = None,
    p: ArrayLike | None = None,
    samples_per_dim: float = 500,
    method: str = "auto",
    *,
    target: float = DEFAULT_TARGET,
    with_error: bool = True,
    over: Mapping[str, Any] | None = None,
    tie: Mapping[str, str] | None = None,
    starts: int = 1,
    refine: int | None = None,
    client: Any = None,
) -> Job[xr.Dataset]:
    """The phase diagram over (γ, p), or over any two settings.

    As `phase_diagram`, coarse cells first. Cells not yet known have the phase "". Beside `over`,
    a `gamma` or `p` of one number takes the place of the setup's.
    """
    method, starts = METHOD.check(method), STARTS.check(starts)
    plane, sides = _layout(setup, gamma, p, samples_per_dim, method, over, tie, starts, refine)
    if fixed_diagram.is_on_fixed_data(plane):
        fixed_diagram.check_options(method, refine, client)
        return fixed_diagram.job(
            plane, sides[1].values, sides[0].values, TARGET.check(target), starts
        )
    with_critical = "gamma" in (plane.x, plane.y)
    like = Order(plane.problem, method, TARGET.check(target), with_critical=with_critical)
    survey = Survey(plane, sides, like, starts, with_error and method != "sgd")
    return reporting(survey.run(client), lambda: dataset_of(survey))
