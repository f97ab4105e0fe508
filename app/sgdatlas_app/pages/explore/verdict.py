"""The words on the current cell: its phase, why, and a remedy that has been tried."""

import math
from typing import Any

import xarray as xr

from sgdatlas import Setup
from sgdatlas.analyses.phases.remedies import remedy as remedy_search
from sgdatlas.engines.curves import judged_name
from sgdatlas.engines.theory.equations.step_size import theory_for
from sgdatlas.model.data.link import Link
from sgdatlas.model.exponent import exponent_or_none
from sgdatlas.model.setup import classifies, student_of, teacher_of
from sgdatlas.plots.labels import number

_SYMBOLS = {"gamma": "γ", "noise": "Δ", "samples_per_dim": "n/d", "p": "p"}
THEORY_NAMES = {"ode": "the ODE", "steps": "the map of finite steps"}
_ACTIONS = {
    "loss": "use the square loss",
    "lookahead": "turn the lookahead off",
    "inputs": "make the inputs isotropic",
    "weight_decay": "turn weight decay off",
    "schedule": "keep γ constant",
    "train_second_layer": "train the second layer",
    "spherical": "leave the sphere",
    "start_overlap": "start at an overlap of {}",
    "second_layer": "start the second layer as {}",
}


def reason(setup: Setup, diagram: xr.Dataset, cause: str = "") -> str:
    """Return what follows the name of the phase, given the one-cell diagram of `setup`."""
    cell = diagram.squeeze()
    theory = THEORY_NAMES[theory_for(setup)]
    who = "this SGD run" if diagram.method == "sgd" else theory
    target = f"the target of {_judged(setup, diagram.target_risk)}"
    ends = f"{who} ends {_ending(setup, float(cell[judged_name(setup)]))}"
    critical = float(cell.critical_gamma)
    too_fast = f"γ is above the critical {number(critical)}" if setup.gamma > critical else ""
    match cell.phase.item():
        case "learned":
            return f"{ends}, under {target}."
        case "diverged":
            return (
                f"the risk of {who} grows out of control, because {_overshoot(diagram, too_fast)}."
            )
        case "needs more data":
            needed = number(float(cell.samples_to_learn))
            goes_on = f"{theory}, going on from there," if diagram.method == "sgd" else "it"
            return f"{ends}, and {goes_on} would reach {target} at n/d ≈ {needed}."
        case "noise-limited":
            again = theory if diagram.method == "sgd" else "it"
            return f"{ends}, and {again} would reach {target} without the noise on the labels."
        case "step-limited":
            causes = {
                "unstable": f"{too_fast}, so the solution repels",
                "equator": "the noise of the steps holds it at the equator",
                "misfit": "the student cannot copy the teacher, and the misfit acts as noise",
            }
            why = causes.get(cause, "the noise of the steps holds it back")
            return f"{ends}, above {target}: {why}" + (", even at Δ = 0." if setup.noise else ".")
    late = f"by t = {number(diagram.flow_horizon)}"
    return f"{ends}, and even gradient flow misses {target} {late}{_obstacle(setup, cell)}."


def _judged(setup: Setup, value: float) -> str:
    return f"{number(100 * value)}%" if classifies(setup) else number(value)


def _ending(setup: Setup, value: float) -> str:
    size = _judged(setup, value)
    return f"with {size} of signs wrong" if classifies(setup) else f"at an excess risk of {size}"


def _overshoot(diagram: xr.Dataset, too_fast: str) -> str:
    if too_fast:
        return too_fast
    if diagram.loss != "square":
        return "this loss does not hold the weights back"
    if diagram.method == "sgd":
        return "steps overshoot, and one rare sample can be enough"
    return "each step adds more error than it removes"


def _obstacle(setup: Setup, cell: xr.Dataset) -> str:
    """Name a fact about the problem that stands in the way, if there is a plain one."""
    student, teacher = student_of(setup), teacher_of(setup)
    exponent = exponent_or_none(setup)
    facts = {
        " on this schedule": setup.schedule != "constant" and math.isfinite(cell.flow_time),
        ", since it does not minimise the risk alone": setup.weight_decay
        or (setup.loss != "square" and not classifies(setup)),
        ", with no Hermite term shared by σ and σ*": exponent is None,
        " with fewer units than the teacher has": setup.p < setup.r,
        " with a σ that is not the teacher's": student != teacher and not isinstance(teacher, Link),
    }
    return next((fact for fact, holds in facts.items() if holds), " from this start")


def changes_of(remedy: xr.Dataset) -> dict[str, Any]:
    pairs = zip(remedy.setting.values.tolist(), remedy.value.values.tolist(), strict=True)
    return {name: remedy_search.settings[name].parse(text) for name, text in pairs}


def advice(setup: Setup, budget: float, remedy: xr.Dataset) -> str:
    """Return the sentence on a finished search for a remedy."""
    if math.isnan(remedy.excess_risk):
        return (
            "No change of rate, samples, width, start or activation that was tried makes it learn."
        )
    current, actions = vars(setup) | {"samples_per_dim": budget}, []
    for name, value in changes_of(remedy).items():
        if name in _SYMBOLS:
            verb = "raise" if value > current[name] else "lower"
            actions.append(f"{verb} {_SYMBOLS[name]} to {number(value)}")
        elif name == "student":
            is_link = isinstance(teacher_of(setup), Link)
            actions.append("give σ every degree of the link" if is_link else _copy(value, setup))
        elif name != "start":
            actions.append(_ACTIONS[name].format(value))
    listed = " and ".join(filter(None, [", ".join(actions[:-1]), actions[-1]]))
    end = _judged(setup, float(remedy.excess_risk))
    outcome = (
        f"{end} of signs are then wrong" if classifies(setup) else f"the risk then ends at {end}"
    )
    return f"To learn, {listed}: {outcome}."


def _copy(student: Any, setup: Setup) -> str:
    return "use the teacher's σ" if student == setup.teacher else f"use {student} for σ"
