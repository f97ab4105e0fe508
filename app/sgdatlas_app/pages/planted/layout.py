"""The layout of every planted model: a diagram to click on, and theory and a race at that point."""

from functools import partial
from typing import ClassVar, NamedTuple

import xarray as xr
from panel.viewable import Viewable

from sgdatlas.model.computation import Call
from sgdatlas.plots.findings import planted as findings
from sgdatlas.plots.views import planted as views
from sgdatlas_app.controls.bindings import Controls
from sgdatlas_app.jobs.scheduler import AT_ONCE, IN_BACKGROUND, SOON
from sgdatlas_app.jobs.visit import BrowserVisit
from sgdatlas_app.pages.base import Page, grid
from sgdatlas_app.pages.planted.fields import PlantedFields
from sgdatlas_app.pages.takeaway import Takeaway
from sgdatlas_app.plots.plot import Plot


class Calls(NamedTuple):
    lines: Call
    slow_lines: Call | None
    theory: Call
    race: Call
    dynamics: Call | None = None  # the sampler's own theory, with `m` over `t`


class PlantedView(Page):
    """A model says what to compute, how its diagram looks, and where on it the state is."""

    state: PlantedFields
    name: ClassVar[str]
    theory_title: ClassVar[str] = "Free entropy: the highest peak wins"
    diagram_note: ClassVar[str] = "Click a point."

    @classmethod
    def widgets(cls, controls: Controls, state: PlantedFields) -> list[Viewable]:
        raise NotImplementedError

    def calls(self) -> Calls:
        raise NotImplementedError

    def draw_map(self, plot: Plot, lines: xr.Dataset, slow_lines: xr.Dataset | None) -> None:
        raise NotImplementedError

    def place(self) -> tuple[float, float]:
        raise NotImplementedError

    def pick(self, x: float, y: float) -> None:
        raise NotImplementedError

    def __init__(self, controls: Controls, visit: BrowserVisit) -> None:
        super().__init__(controls, visit)
        self._map = Plot(f"{self.name}_map")
        self._takeaway = Takeaway("Can the planted answer be found, and by which algorithm?")
        self._map.on_tap(self.pick)
        self._map_card = self.card("Where inference is easy, hard or impossible", self._map)
        self._theory_card = self.card(self.theory_title, Plot(f"{self.name}_theory"))
        self._race_card = self.card("Message passing races a sampler", Plot(f"{self.name}_race"))
        self._lines, self._slow_lines = (
            self.feed(n, self._draw_map) for n in ("Lines", "Slower lines")
        )
        self._theory, self._race, self._dynamics = (
            self.feed(n, self._draw_point) for n in ("Theory", "Race", "Dynamics")
        )
        self.view = grid(
            self._takeaway.view,
            diagram=(self._map_card, "2 / 1 / 4 / 2"),
            race=(self._race_card, "2 / 2"),
            theory=(self._theory_card, "3 / 2"),
        )

    def refresh(self) -> None:
        calls = self.calls()
        self._lines.want(AT_ONCE, calls.lines)
        self._slow_lines.want(IN_BACKGROUND, calls.slow_lines)
        self._theory.want(AT_ONCE, calls.theory)
        self._race.want(SOON, calls.race)
        self._dynamics.want(SOON, calls.dynamics)
        self._map.point_at(*self.place())
        self._draw_map()
        self._draw_point()

    def _draw_map(self) -> None:
        if (lines := self._lines.finished) is not None:
            self.draw_map(self._map, lines, self._slow_lines.result)
        self._map_card.report(
            self._lines, self._slow_lines, note=self.diagram_note, stale=lines is None
        )

    def _draw_point(self) -> None:
        theory, race, dynamics = self._theory.finished, self._race.result, self._dynamics.result
        has_landscape = theory is not None and "free_entropy" in theory
        self._theory_card.plot.draw(
            (views.landscape if has_landscape else views.population, theory)
        )
        self._theory_card.report(self._theory, stale=theory is None)
        if race is not None:
            limits = (
                (views.fixed_points, theory),
                (views.langevin_in_steps, dynamics, race.attrs.get("dt")),
            )
            self._race_card.plot.draw((views.race, race), *limits)
        finished = self._race.finished
        note = "" if finished is None else findings.convergence(finished)
        self._race_card.report(self._race, self._theory, self._dynamics, note=note)
        self._takeaway.tell(partial(findings.phase, race=finished), self._theory)
