"""The first screen: phase diagram, risk curve, escape times, and a sentence on them."""

from sgdatlas_app.controls.bindings import Controls
from sgdatlas_app.jobs.visit import BrowserVisit
from sgdatlas_app.pages.base import Page, grid
from sgdatlas_app.pages.explore.diagram_card import DiagramCard
from sgdatlas_app.pages.explore.escape_card import EscapeCard
from sgdatlas_app.pages.explore.fields import ExploreFields
from sgdatlas_app.pages.explore.verdict_card import VerdictCard
from sgdatlas_app.pages.risk_card import RiskCard


class ExplorePage(Page):
    title = "Explore"
    plots = ("risk", "diagram", "escape")
    state: ExploreFields

    def __init__(self, controls: Controls, visit: BrowserVisit) -> None:
        super().__init__(controls, visit)
        self._diagram, self._escape = DiagramCard(self, self.state), EscapeCard(self, self.state)
        self._risk = RiskCard(self, "risk", lambda: self._verdict.follow(), with_law=True)
        self._verdict: VerdictCard = VerdictCard(self, self._risk.runs)
        self.view = grid(
            self._verdict.view,
            risk=(self._risk.card, "2 / 2"),
            diagram=(self._diagram.card, "2 / 1 / 4 / 2"),
            escape=(self._escape.card, "3 / 2"),
        )

    def refresh(self) -> None:
        self._risk.refresh()
        self._verdict.refresh(self.state.method)
        self._diagram.refresh()
        self._escape.refresh()


PAGE = ExplorePage
