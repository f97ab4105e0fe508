"""Samples against d: three answers for one activation, exponents for several, and a (γ, d) map."""

from itertools import zip_longest

import numpy as np

from sgdatlas.experiments.complexity import escape_map, theory_against_d
from sgdatlas.experiments.family import SMALLEST_D, Family
from sgdatlas.experiments.trials import ladder
from sgdatlas.plots.chart import around
from sgdatlas.plots.findings.escape import complexity
from sgdatlas.plots.style import SERIES
from sgdatlas.plots.views import single_index as views
from sgdatlas_app.controls.bindings import Controls
from sgdatlas_app.jobs.scheduler import AT_ONCE, IN_BACKGROUND, SOON
from sgdatlas_app.jobs.visit import BrowserVisit
from sgdatlas_app.pages.base import Page, grid
from sgdatlas_app.pages.escape.fields import PURE, EscapeFields, family_of
from sgdatlas_app.pages.takeaway import Takeaway
from sgdatlas_app.plots.plot import Plot

_DIMENSIONS = tuple(np.geomspace(16, 1e9, 32).round())
_MAP_DIMENSIONS = tuple(np.geomspace(20, 1e9, 16).round())


class ComplexityView(Page):
    plots = ("three_answers", "exponents", "escape_map")
    state: EscapeFields

    def __init__(self, controls: Controls, visit: BrowserVisit) -> None:
        super().__init__(controls, visit)
        self._answers_card = self.card("Samples to escape, against d", Plot("three_answers"))
        which = controls.toggle("exponents")
        self._exponents_card = self.card("How the samples grow with d", Plot("exponents"), which)
        self._map = Plot("escape_map", bars=["log"])
        self._map.on_tap(self._pick)
        self._map_card = self.card("Samples to escape, over γ and d", self._map)
        self._theory, self._sgd = (self.feed(n, self._draw_answers) for n in ("Theory", "SGD"))
        self._ladders = [self.feed("", self._draw_exponents) for _ in PURE]
        self._cells = self.feed("Diffusion", self._draw_map)
        self._takeaway = Takeaway("How fast do the samples that SGD needs grow with d?")
        self.view = grid(
            self._takeaway.view,
            answers=(self._answers_card, "2 / 1"),
            diagram=(self._map_card, "3 / 1"),
            exponents=(self._exponents_card, "2 / 2 / 4 / 3"),
        )

    def _pick(self, gamma: float, d: float) -> None:
        self.state.change(
            index_gamma=float(f"{gamma:.2g}"), index_d=int(np.clip(float(f"{d:.2g}"), 16, 1e9))
        )

    def _families(self) -> dict[str, Family]:
        """Every exponent gets the same multiple of the rate that suits it."""
        current = family_of(self.state)
        if self.state.exponents == "current":
            return {"This one": current}
        multiple = current.gamma / current.suitable_gamma()
        others = {label: family_of(self.state, name) for name, label in PURE.items()}
        return {
            label: other._replace(gamma=min(multiple * other.suitable_gamma(), 1e3))
            for label, other in others.items()
        }

    def refresh(self) -> None:
        family, patience = family_of(self.state), self.state.patience
        self._theory.want(AT_ONCE, theory_against_d(family, dimensions=_DIMENSIONS))
        self._sgd.want(IN_BACKGROUND, ladder(family, most_steps=patience))
        for feed, named in zip_longest(self._ladders, self._families().items()):
            feed.label = named[0] if named else ""
            feed.want(IN_BACKGROUND, named and ladder(named[1], most_steps=patience))
        whole = family._replace(gamma=1.0, reference_d=SMALLEST_D, power=0.0, seed=0)
        top = 100 * whole.suitable_gamma()
        usual = top * 10 ** -(5 + 6 * min(1, whole.matched_power)), top
        rates = np.geomspace(*around(usual, family.gamma, 10), 28)
        self._cells.want(SOON, escape_map(whole, rates=rates, dimensions=_MAP_DIMENSIONS))
        self._map.point_at(family.gamma, family.reference_d)
        self._draw_answers()
        self._draw_exponents()
        self._draw_map()

    def _draw_answers(self) -> None:
        if (theory := self._theory.result) is not None:
            self._answers_card.plot.draw(
                (views.against_d, theory), (views.ladder_means, self._sgd.result)
            )
        self._answers_card.report(self._theory, self._sgd)
        self._takeaway.tell(complexity, self._theory, family_of(self.state))

    def _draw_exponents(self) -> None:
        ladders = (
            (views.fitted_exponent, feed.result, feed.label, colour)
            for feed, colour in zip(self._ladders, SERIES, strict=False)
        )
        self._exponents_card.plot.draw(*ladders)
        self._exponents_card.report(*self._ladders)

    def _draw_map(self) -> None:
        self._map.draw((views.escape_map, self._cells.result))
        self._map_card.report(self._cells, note="By the diffusion. Click to choose γ and d.")
