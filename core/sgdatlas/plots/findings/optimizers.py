"""What to notice when each optimizer has its own best γ."""

import numpy as np
import xarray as xr

from sgdatlas.plots.findings import Finding
from sgdatlas.plots.labels import capitalised, number
from sgdatlas.plots.style import ALARM, REFERENCE
from sgdatlas.plots.views.optimizers import colour_of, entrants

_TIE = 1.2  # a theory that holds may be off by this factor
_FAR = 2  # a factor between the runs and the theory
_EDGES = {
    "range": "the end of the range tried",
    "validity": "next to a γ where no theory holds and no run was made",
}


def comparison(found: xr.Dataset) -> Finding:
    parts = entrants(found)
    risks = {name: float(part.best_risk) for name, part in parts.items()}
    order = sorted((name for name in parts if not np.isnan(risks[name])), key=risks.__getitem__)
    unknown = "".join(f" {_without_answer(n, parts[n])}" for n in parts if n not in order)
    if not order:
        return Finding("No comparison:", unknown, ALARM)
    tied = [name for name in order if risks[name] <= _TIE * risks[order[0]]]
    lead = f"{_listed(tied)} {'ends lowest' if len(tied) == 1 else 'end level'}"
    text = "; ".join(_ending(name, parts[name], found) for name in order)
    missing = [name for name in order if risks[name] > found.target_risk]
    if missing:
        verb = "misses" if len(missing) == 1 else "miss"
        text += f". {capitalised(_listed(missing))} {verb} the target"
    colour = colour_of(parts[order[0]].algorithm.item()) if len(tied) == 1 else REFERENCE
    return Finding(f"{capitalised(lead)}: ", f"{text}.{unknown}", colour)


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _ending(name: str, part: xr.Dataset, found: xr.Dataset) -> str:
    def size(risk: float) -> str:
        if found.attrs.get("measure") == "wrong_signs":
            return f"{number(100 * risk)}% of signs wrong"
        return "rounding error" if risk <= found.least_risk else number(risk, "no finite risk")

    risk, is_best = float(part.best_risk), part.rate.values == float(part.best_gamma)
    run, remarks = part.final_run.values[is_best].item(), [_EDGES.get(part.edge.item(), "")]
    if np.isnan(part.final_theory.values[is_best].item()):
        remarks.append("by runs alone")
    elif run > _FAR * risk or run < risk / _FAR:
        remarks.append(f"where the runs reach {size(run)}")
    aside = f" ({', '.join(filter(None, remarks))})" * any(remarks)
    return f"{name} reaches {size(risk)} at γ = {number(float(part.best_gamma))}{aside}"


def _without_answer(name: str, part: xr.Dataset) -> str:
    risks = part.final_theory.fillna(part.final_run).values[part.rate.notnull().values]
    if np.isinf(risks).all():
        return f"{capitalised(name)} diverges at every γ tried."
    if np.isinf(risks).any():
        return f"{capitalised(name)} diverges at every γ that has an answer."
    return f"For {name}, no theory holds and runs would take too long: lower d."
