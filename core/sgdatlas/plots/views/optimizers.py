"""Optimizers side by side: their curves at their best γ, and their final risk against γ."""

from typing import Any

import numpy as np
import xarray as xr

from sgdatlas.model.optimizers import OPTIMIZERS
from sgdatlas.plots.chart import Axis, Chart, log_span
from sgdatlas.plots.labels import axis_label, number, optimizer_name
from sgdatlas.plots.marks import Curve, Mark, Points, ReferenceLine, joined
from sgdatlas.plots.style import INK, REFERENCE, SERIES
from sgdatlas.plots.views.curves import MEASURES
from sgdatlas.plots.views.view import view

_EVERY = 4  # of the times, one gets a point
_ROOM_ABOVE = 1e3  # times the target, which is ten times the risk of answering 0


def colour_of(optimizer: str) -> str:
    """Green is left to the target."""
    colours = [*SERIES[:2], *SERIES[3:]]
    place = list(OPTIMIZERS).index(optimizer) if optimizer in OPTIMIZERS else -1
    return colours[place % len(colours)]


def entrants(found: xr.Dataset) -> dict[str, xr.Dataset]:
    """Return each optimizer's part, under a name that tells what it kept of the settings."""
    parts = {}
    for key in found.algorithm.values.tolist():
        own = OPTIMIZERS[key].settings if key in OPTIMIZERS else ()
        kept = {name: found.attrs.get(name, 0) for name in own} | {"optimizer": key}
        name = optimizer_name(kept) + " with momentum" * bool(kept.get("momentum"))
        parts[name] = found.sel(algorithm=key)
    return parts


def _chart(title: str, found: xr.Dataset, x: Axis, marks: list[Mark], note: str) -> Chart:
    measure, target = MEASURES[found.attrs.get("measure", "excess_risk")], float(found.target_risk)
    heights = np.concatenate([[target], *(mark.y for mark in marks)])
    least = heights[heights > 0].min()
    span = log_span([heights.clip(float(found.least_risk), max(_ROOM_ABOVE * target, 10 * least))])
    marks += [Curve([], [], "theory", REFERENCE), Points([], [], "runs", REFERENCE, size=6)]
    marks.append(ReferenceLine(np.nan, target, "target", SERIES[2]))
    budget = found.attrs.get("samples_per_dim")
    where = [f"n/d = {number(budget)}"] if budget else []
    return Chart(title, x, Axis(measure, "log", span), marks, note, where)


def _series(name: str, part: xr.Dataset, x: Any, theory: Any, at: Any, runs: Any) -> list[Mark]:
    """The key has no data, so that it stays when the theory is hidden."""
    colour = colour_of(part.algorithm.item())
    points = Points(at, runs, f"{name}, runs", colour, size=6, listed=False)
    return [
        *[joined(points)] * bool(np.isnan(theory).all()),
        Points([], [], name, colour, marker="square"),
        Curve(x, theory, f"{name}, theory", colour, listed=False),
        points,
    ]


@view("curves", "theory_risk run_risk best_gamma", "samples algorithm", alone=True)
def best_curves(found: xr.Dataset) -> Chart:
    marks, samples, counts = list[Mark](), found.samples.values, []
    for name, part in entrants(found).items():
        best = float(part.best_gamma)
        label = f"{name}, γ = {number(best)}" if np.isfinite(best) else name
        runs = samples[::-_EVERY], part.run_risk.values[::-_EVERY]
        marks += _series(label, part, samples, part.theory_risk, *runs)
        counts.append(f"{int(part.runs_at_best) or 'none'} of {name}")
    across = Axis(axis_label("samples"), "log", (samples[0] / 1.2, samples[-1] * 1.2))
    note = f"Points are the median of the runs that there is time for: {', '.join(counts)}."
    return _chart("Each optimizer at its best γ", found, across, marks, note)


@view("final", "rate final_theory final_run best_gamma", "trial algorithm", alone=True)
def final_risks(found: xr.Dataset) -> Chart:
    marks = list[Mark]()
    star: Any = {"marker": "star", "size": 15, "edge": INK}
    for name, part in entrants(found).items():
        marks += _series(name, part, part.rate, part.final_theory, part.rate, part.final_run)
        best = part.best_gamma, part.best_risk, f"{name}, best γ", colour_of(part.algorithm.item())
        marks.append(Points(*best, **star, listed=False))
    marks.append(Points([], [], "best γ", REFERENCE, **star))
    is_cut = bool((found.rate.notnull() & ~np.isfinite(found.final_theory)).any())
    note = "A line stops where the risk diverges, or its theory is in doubt." * is_cut
    across = Axis(axis_label("gamma"), "log", log_span([found.rate.values]))
    return _chart("Final risk against γ", found, across, marks, note)


def trial_near(found: xr.Dataset, gamma: float, risk: float) -> tuple[str, float] | None:
    """Return the optimizer and the γ of the result that is nearest to a place on `final_risks`."""
    chart, risks = final_risks(found), found.final_theory.fillna(found.final_run).values
    assert chart.x.span and chart.y.span
    across, up = (np.log(high / low) for low, high in (chart.x.span, chart.y.span))
    gaps = np.hypot(np.log(found.rate.values / gamma) / across, np.log(risks / risk) / up)
    if not np.isfinite(gaps).any():
        return None
    row, trial = np.unravel_index(np.nanargmin(gaps), gaps.shape)
    return str(found.algorithm.values[row]), float(found.rate.values[row, trial])
