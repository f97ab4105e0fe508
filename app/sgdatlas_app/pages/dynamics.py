"""What the network is doing at each moment: overlaps, output weights and units, ODE beside SGD."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from sgdatlas import Setup
from sgdatlas.model.setup import time_of_budget
from sgdatlas.numerics.slices import Job, as_part, known
from sgdatlas.online.curves import simulation_job
from sgdatlas.online.portrait import phase_portrait
from sgdatlas_app import typesetting
from sgdatlas_app.components import Card, Player
from sgdatlas_app.controls import Controls
from sgdatlas_app.jobs import SOON
from sgdatlas_app.pages.base import Page, report, rows
from sgdatlas_app.pages.risk_card import RiskCard, curve_job
from sgdatlas_app.plots import film
from sgdatlas_app.plots.canvas import REFERENCE, SERIES, SIMULATION, THEORY, linear_span, number
from sgdatlas_app.state import LAST_MOMENT
from sgdatlas_app.visit import BrowserVisit

_UNITS = [("ring", THEORY, "ODE"), ("dot", SIMULATION, "SGD")]
_TRACES = [("line", REFERENCE, "ODE"), ("dot", REFERENCE, "SGD")]


class _Scene(NamedTuple):
    theory: xr.Dataset
    run: xr.Dataset
    portrait: xr.Dataset | None


class DynamicsPage(Page):
    title = "Dynamics"

    def __init__(self, controls: Controls, visit: BrowserVisit) -> None:
        super().__init__(controls, visit)
        self._film, self._risk = film.Film("film_frame"), RiskCard(self, "dynamics_risk")
        self._film.add_cursor(self._risk.plot)
        self._player = Player(filter_name=self._film.filter.name, last=LAST_MOMENT)
        self._heat, self._overlap = film.HeatMaps(self._film), film.OverlapPlot(self._film)
        self._plane, self._portrait = film.TeacherPlane(self._film), film.Portrait(self._film)
        self._second_layer = film.SecondLayerPlot(self._film)
        fixed_points = [("box", SERIES[2], "stable"), ("hollow", SERIES[2], "unstable")]
        self._cards = {
            "overlap": self.card("Overlap with each teacher", self._overlap),
            "heat": self.card("M and Q", self._heat),
            "plane": self.card(
                "Units in the teacher's plane",
                self._plane,
                legend=[*_UNITS, ("line", REFERENCE, "teacher")],
            ),
            "second_layer": self.card("Second layer", self._second_layer, legend=_TRACES),
            "portrait": self.card("Phase portrait", self._portrait, legend=_UNITS + fixed_points),
        }
        self._equations = typesetting.maths_pane()
        self._scene = self.feed(self._draw)
        cards = self._cards
        self.view = rows(
            [controls.field(self._player, "moment")],
            [self._risk.card, cards["overlap"], cards["portrait"]],
            [cards["heat"], cards["plane"], cards["second_layer"]],
            [Card(title="The equations in force", body=self._equations, flowing=True)],
            heights="auto minmax(280px, 1fr) minmax(280px, 1fr) auto",
        )

    def refresh(self) -> None:
        setup = self.state.setup()
        self._risk.refresh()
        self._scene.want(SOON, _scene_job, setup, time_of_budget(setup, self.state.samples_per_dim))
        self._equations.object = typesetting.side_by_side(*typesetting.equations(setup))
        self._cards["portrait"].visible = setup.p == setup.r == 1
        teachers = [
            ("box", SERIES[k], f"teacher {k + 1}") for k in range(min(setup.r, len(SERIES)))
        ]
        self._cards["overlap"].legend = [*teachers, *_TRACES, ("dash", REFERENCE, "chance, 1/√d")]
        self._draw()

    def _draw(self) -> None:
        state, scene, clock = self.state, self._scene.result, self.state.clock
        if scene is not None and self._heat.is_new(scene, clock):
            theory, run, portrait = scene
            self._film.set_times(theory[clock].values)
            moments = zip(theory.samples.values, theory.t.values, strict=True)
            self._player.labels = [f"n = {number(n)}, t = {number(t)}" for n, t in moments]
            self._heat.show(theory, run)
            self._plane.show(theory, run)
            self._overlap.show(theory, run, clock)
            self._second_layer.show(theory, run, clock)
            if portrait is not None:
                self._portrait.show(theory, run, portrait)
        changing = state.train_second_layer or state.schedule != "constant"
        notes = {
            "second_layer": "" if state.train_second_layer else "Fixed. Train it under Training.",
            "portrait": "The flow is for the first a and γ, which then change." if changing else "",
        }
        for name, card in self._cards.items():
            report(card, self._scene, note=notes.get(name, ""))


def _scene_job(setup: Setup, horizon: float) -> Job[_Scene | None]:
    """The ODE and the first of the risk plot's SGD runs, at the same moments."""
    curve = yield from as_part(curve_job(setup, horizon, with_error=False), 0, 0.1, lambda: None)
    theory = curve.isel(t=np.linspace(0, curve.t.size - 1, LAST_MOMENT + 1).round().astype(int))
    portrait = None
    if setup.p == setup.r == 1:
        highest = linear_span([theory.Q.values, [1.0]], margin=0)[1]
        portrait = phase_portrait(setup, float(theory.a[0, 0]), min(1.4 * highest, 10))
    for step in simulation_job(setup, theory.t.values, 1):
        scene = _Scene(theory, step.result().isel(run=0), portrait)
        yield known(step.fraction, scene)
