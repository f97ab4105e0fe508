"""The sentence under the first screen's plots, and the button that takes its advice."""

import panel as pn

from sgdatlas.analyses.phases.diagnosis import LEARNED
from sgdatlas.analyses.phases.diagram import diagram_cells
from sgdatlas.analyses.phases.remedies import remedy
from sgdatlas.plots.style import PHASE_COLOURS
from sgdatlas_app.controls.components import Sentence
from sgdatlas_app.jobs.scheduler import AT_ONCE, SOON
from sgdatlas_app.pages.base import Page
from sgdatlas_app.pages.explore.verdict import advice, changes_of, reason


class VerdictCard:
    def __init__(self, page: Page) -> None:
        self._state, self._method = page.state, "auto"
        self._sentence = Sentence(stale=True)
        self._apply = page.controls.button("Apply", "Make the change that is advised.", self._take)
        self._apply.param.update(visible=False, align="center", margin=(0, 0, 0, 10))
        self._cell = page.feed("Cell", self._follow_cell)
        self._remedy = page.feed("Remedy", self._draw)
        self.view = pn.Row(self._sentence, self._apply, sizing_mode="stretch_width", margin=0)

    def refresh(self, method: str) -> None:
        state, self._method = self._state, method
        cell = diagram_cells(
            state.setup(),
            gamma=[state.gamma],
            p=[state.p],
            samples_per_dim=state.samples_per_dim,
            method=method,
            with_error=False,
        )
        self._cell.want(SOON if method == "sgd" else AT_ONCE, cell)
        self._follow_cell()

    def _follow_cell(self) -> None:
        state, cell, search = self._state, self._cell.finished, None
        if cell is not None and cell.phase.item() != LEARNED:
            search = remedy(
                state.setup(), samples_per_dim=state.samples_per_dim, method=self._method
            )
        self._remedy.want(SOON, search)
        self._draw()

    def _draw(self) -> None:
        cell, found, setup = self._cell.finished, self._remedy.finished, self._state.setup()
        changes = {} if found is None else changes_of(found)
        self._apply.visible = bool(changes) and not changes.keys() & set(self._state.hide)
        if self._cell.error:
            self._sentence.param.update(lead="", text=self._cell.error, stale=False)
        elif cell is None:
            self._sentence.stale = True
        else:
            phase = cell.phase.item()
            text = reason(setup, cell, "" if found is None else found.cause.item())
            if found is not None:
                text += f" {advice(setup, self._state.samples_per_dim, found)}"
            elif phase != LEARNED:
                text += f" {self._remedy.error or 'Looking for a remedy…'}"
            self._sentence.param.update(
                lead=f"{phase.capitalize()}: ", text=text, colour=PHASE_COLOURS[phase], stale=False
            )

    def _take(self) -> None:
        call, found = self._remedy.call, self._remedy.finished
        # A press can arrive just after a slider's move, and the advice was for the old problem.
        if call and found is not None and call.subject == self._state.setup():
            self._state.jump(**changes_of(found))
