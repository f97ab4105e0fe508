"""How many samples does SGD need before it learns anything?"""

from panel.viewable import Viewable

from sgdatlas_app.controls import Track, select_widget
from sgdatlas_app.pages.base import TabbedPage
from sgdatlas_app.pages.escape.complexity import ComplexityView
from sgdatlas_app.pages.escape.family import ACTIVATIONS, family_of
from sgdatlas_app.pages.escape.paths import PathsView
from sgdatlas_app.pages.escape.shortcuts import ShortcutsView
from sgdatlas_app.sidebar import column, remark


class EscapePage(TabbedPage):
    title = "Escape"
    field = "escape_view"
    views = (ComplexityView, PathsView, ShortcutsView)

    def build_sidebar(self) -> Viewable:
        controls, state = self.controls, self.state

        def choose(name: str) -> str:
            gamma = float(f"{family_of(state, name).suitable_gamma():.2g}")
            state.change(index_activation=name, index_gamma=gamma)
            return f"γ is now {gamma:g}, which suits this activation at d = {state.index_d}."

        return column(
            remark(
                "One unit on the sphere learns one direction. It starts at the typical overlap "
                "m = 1/√d, and has escaped once |m| reaches ½."
            ),
            controls.bind(
                select_widget("Activation", ACTIVATIONS), lambda: state.index_activation, choose
            ),
            controls.dials(
                index_gamma=Track(1e-6, 10, "log"),
                index_d=Track(16, 1e5, "log", step=1),
                noise=Track(1e-5, 1, "log", zero=True),
            ),
            controls.select("rate_scaling", "As the exponent needs", "Fixed", "As a chosen power"),
            controls.when(
                lambda: state.rate_scaling == "power",
                controls.dials(rate_power=Track(0, 2, step=0.05)),
            ),
            remark(
                "γ is the rate at the chosen d. From information exponent k* = 3 on, the noise of "
                "the steps beats the signal unless γ falls as d^(1 − k*/2)."
            ),
            controls.dials(patience=Track(1e5, 1e9, "log", step=1), seed=Track(0, 99, step=1)),
            remark(
                "SGD goes as far in d as the steps per run allow. The diffusion has no such limit."
            ),
        )
