"""A diagram as a dataset."""

from typing import Any

import numpy as np
import xarray as xr

from sgdatlas.analyses.phases.axes import AXES, halved
from sgdatlas.analyses.phases.borders import crossings
from sgdatlas.analyses.phases.diagnosis import PHASES
from sgdatlas.analyses.phases.survey import Side, Survey
from sgdatlas.engines.curves import judged_name
from sgdatlas.engines.results import attributes
from sgdatlas.engines.theory.solver.uncertainty import stated_error
from sgdatlas.numerics.jit import Array

# The solver's share in a stated error. Where pulls jump, a loose solve trembles about its curve.
_CELL_ERROR, _CELL_ERROR_WITH_KINKS = 3e-3, 0.04
# Along these, the facts of the landscape do not change.
_OF_THE_RUN = {"gamma", "noise", "samples_per_dim"}


def dataset_of(survey: Survey) -> xr.Dataset:
    plane, cells = survey.plane, survey.cells()
    dims = tuple(side.name for side in survey.sides)
    scales = {name: cells.pop(name) for name in ("target_risk", "flow_horizon", "bayes_error")}
    facts = {name: cells.pop(name) for name in ("flow_time", "critical_gamma")}
    if not survey.like.with_critical:
        del facts["critical_gamma"]
    judged = judged_name(plane.problem.setup)
    if judged != "wrong_signs":
        del cells["wrong_signs"]
    if survey.like.method == "sgd":
        del cells["holds"]
    if survey.like.method != "auto":
        del cells["engine"]
    if survey.replicas:
        share = _CELL_ERROR_WITH_KINKS if survey.has_kinks else _CELL_ERROR
        cells[f"{judged}_error"] = stated_error(cells[judged], survey.replica_risks(), share)
    if survey.starts > 1:
        cells["learned_share"] = survey.learned_shares()
    if not cells["reason"].astype(bool).any():
        del cells["reason"]

    setup, budget = plane.problem
    about = attributes(setup, method=survey.like.method, samples_per_dim=budget)
    about |= {"starts": survey.starts, "status": "completed" if survey.is_done else "running"}
    if "noise_term" in about:
        about["noise_term"] = "exact" if survey.is_exact else "estimated"
    if survey.like.method != "auto":
        about["engine"] = survey.like.method
    if "bayes_error" not in about:
        del scales["bayes_error"]
    for name, values in scales.items():
        if (distinct := np.unique(values[np.isfinite(values)])).size > 1:
            facts[name] = values
        else:
            about[name] = float(distinct[0]) if distinct.size else np.nan
    variables: dict[str, Any] = {name: (dims, values) for name, values in cells.items()}
    same = tuple(n for n, dim in enumerate(dims) if plane.moved_by(dim) <= _OF_THE_RUN)
    for name, values in facts.items():
        own_dims = [dim for n, dim in enumerate(dims) if n not in same]
        variables[name] = own_dims, np.fmin.reduce(values, axis=same)

    coordinates: dict[str, Any] = {s.name: _coordinate(s.name, s, s.values) for s in survey.sides}
    for name in plane.ties:
        y, x = survey.sides
        coordinates[name] = dims, [[plane.place(a, b)[name] for a in x.values] for b in y.values]
    if max(survey.lattice.strides) > 1:
        variables |= _borders(survey)
        for side in survey.sides:
            coordinates[f"fine_{side.name}"] = _coordinate(f"fine_{side.name}", side, side.fine)
    varied = {*variables, *coordinates}
    return xr.Dataset(variables, coordinates, {n: x for n, x in about.items() if n not in varied})


def _coordinate(dim: str, side: Side, values: Any) -> tuple[str, Array, dict[str, str]]:
    about = {"long_name": AXES[side.name].label, "scale": "log" if side.is_log else "linear"}
    return dim, np.array(values), about


def _borders(survey: Survey) -> dict[str, Any]:
    """Return the fine map, and a point between each two of its neighbours that differ."""
    sides, codes = survey.sides, survey.lattice.filled()
    pairs = [crossings(codes, axis) for axis, side in enumerate(sides) if side.stride > 1]
    before, after = (np.vstack(points) for points in zip(*pairs, strict=True))
    meanings = " ".join(phase.replace(" ", "_") for phase in PHASES)
    legend = {"flag_values": np.arange(len(PHASES), dtype=np.int8), "flag_meanings": meanings}
    found: dict[str, Any] = {"region": ([f"fine_{side.name}" for side in sides], codes, legend)}
    for axis, side in enumerate(sides):
        between = np.array(halved(side.fine, side.is_log))
        found[f"border_{side.name}"] = "border", between[before[:, axis] + after[:, axis]]
    for name, points in (("phase_below", before), ("phase_above", after)):
        found[name] = "border", np.array(PHASES)[codes[tuple(points.T)]]
    return found
