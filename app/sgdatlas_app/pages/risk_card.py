"""The risk curve of the current problem, with its SGD runs and the pinned curves."""

from typing import Any

import numpy as np
import xarray as xr

from sgdatlas import Setup
from sgdatlas.model.setup import time_of_budget
from sgdatlas.numerics.slices import Job, Progress, as_part, known
from sgdatlas.online.curves import simulation_job, theory_job, time_grid
from sgdatlas.online.phases import DEFAULT_TARGET
from sgdatlas.online.scales import null_risk
from sgdatlas_app.jobs import AT_ONCE, IN_BACKGROUND
from sgdatlas_app.pages.base import Page, report
from sgdatlas_app.plots import risk
from sgdatlas_app.plots.canvas import REFERENCE
from sgdatlas_app.state import FIELDS

_POINTS_BETWEEN_SGD_MARKS = 5
_SYMBOLS = {"gamma": "γ", "noise": "Δ", "samples_per_dim": "n/d", "student": "σ", "teacher": "σ*"}


class RiskCard:
    def __init__(self, page: Page, name: str) -> None:
        self._state, controls = page.state, page.controls
        self.plot = risk.RiskPlot(name)
        self._clear = controls.button("Unpin all", lambda: self._state.param.update(pins=()))
        self.card = page.card(
            "Excess risk",
            self.plot,
            self._clear,
            controls.button("Pin", self._state.pin),
            controls.toggle("clock", {"Samples": "samples", "Time t": "t"}),
        )
        self.theory, self.runs, self._pinned = (page.feed(self._draw) for _ in range(3))

    def refresh(self) -> None:
        state, setup = self._state, self._state.setup()
        horizon = time_of_budget(setup, state.samples_per_dim)
        marks = tuple(time_grid(horizon)[::_POINTS_BETWEEN_SGD_MARKS])
        self.theory.want(AT_ONCE, curve_job, setup, horizon)
        self.runs.want(IN_BACKGROUND, simulation_job, setup, marks, state.runs)
        pins = tuple((state.setup(**pin), pin["samples_per_dim"]) for pin in state.pins)
        self._pinned.want(AT_ONCE, _pins_job, pins)
        self._clear.visible = bool(pins)
        self._draw()

    def _draw(self) -> None:
        state, theory, runs = self._state, self.theory.result, self.runs.result
        labels = [_differences(pin, state.problem()) for pin in state.pins]
        pins = list(zip(labels, self._pinned.result or [], strict=False))
        # Until the new curve comes, the old picture fades. Repainting it would delay the new one.
        if theory is not None and self.plot.is_new(theory, runs, self._pinned.result, state.clock):
            target = DEFAULT_TARGET * null_risk(state.setup())
            self.plot.show(theory, runs, pins, state.clock, target)
        self.card.legend = risk.LEGEND + [("line", REFERENCE, "pinned")] * bool(pins)
        report(
            self.card,
            self.theory,
            self.runs,
            self._pinned,
            note=_divergence_note(theory, runs) or _error_note(theory),
        )


def curve_job(setup: Setup, horizon: float, with_error: bool = True) -> Job[xr.Dataset]:
    """The ODE's curve. One that diverges is solved again up to there, so that it fills the plot."""
    whole = yield from as_part(theory_job(setup, horizon, with_error=with_error), 0, 1)
    if whole.diverged and whole.end_time > 0:
        last_moments = 1 - np.geomspace(0.04, 1e-3, 20)
        times = float(whole.end_time) * np.append(time_grid(0.95), [*last_moments, 1.001])
        yield from theory_job(setup, times, with_error=False)
    else:
        yield known(1.0, whole)


def _pins_job(pins: tuple[tuple[Setup, float], ...]) -> Job[list[xr.Dataset]]:
    curves: list[xr.Dataset] = []
    for setup, budget in pins:
        job, done = curve_job(setup, time_of_budget(setup, budget), False), len(curves) / len(pins)
        curves.append((yield from as_part(job, done, 1 / len(pins), curves.copy)))
    yield Progress(1.0, curves.copy)


def _differences(pin: dict[str, Any], current: dict[str, Any]) -> str:
    changed = [
        f"{_SYMBOLS.get(name, name)} = {'default' if value is None else FIELDS[name].text(value)}"
        for name, value in pin.items()
        if value != current[name]
    ]
    return ", ".join(changed) or "the current settings"


def _error_note(theory: xr.Dataset | None) -> str:
    if theory is None or "excess_risk_error" not in theory:
        return ""
    shares = (
        theory.excess_risk_error / theory.excess_risk.where(theory.excess_risk > 1e-10)
    ).dropna("t")
    if not shares.size:
        return "The ODE's noise term is estimated."
    typical, worst = (f"{100 * float(share):.2g}%" for share in (shares.median(), shares.max()))
    worst = worst if shares.max() < 0.99 else "more than the risk"
    return f"Noise term estimated. Error of the ODE: typically {typical}, at worst {worst}."


def _divergence_note(theory: xr.Dataset | None, runs: xr.Dataset | None) -> str:
    if theory is None or runs is None or not runs.diverged.any():
        return ""
    count = f"{int(runs.diverged.sum())} of {runs.run.size} SGD runs diverged"
    if theory.diverged:
        return f"{count}, as the ODE does."
    return f"{count} though the ODE does not: one rare sample is enough. Lower γ or raise d."
