"""How close does gradient descent get to optimal, when the data are reused?"""

from panel.viewable import Viewable

from sgdatlas_app.controls import Track
from sgdatlas_app.pages.base import TabbedPage
from sgdatlas_app.pages.retrieval.dynamics import DmftView
from sgdatlas_app.pages.retrieval.maps import MapsView
from sgdatlas_app.pages.retrieval.success import SuccessView
from sgdatlas_app.sidebar import column, remark


class RetrievalPage(TabbedPage):
    title = "Phase retrieval"
    field = "retrieval_view"
    views = (SuccessView, MapsView, DmftView)

    def build_sidebar(self) -> Viewable:
        controls, only_in, state = self.controls, self.only_in, self.state

        def used_by(algorithms: str, **track: Track) -> Viewable:
            def is_used() -> bool:
                return state.retrieval_view != "dynamics" or state.algorithm in algorithms.split()

            return controls.when(is_used, controls.dials(**track))

        return column(
            remark("Recover w* from n = αd labels y = |x·w*|, seen as often as wanted."),
            only_in(
                "dynamics",
                controls.select("algorithm", "GD", "SGD", "Persistent SGD", "Langevin"),
                controls.dials(
                    m0=Track(0, 0.95, step=0.05),
                    dmft_time=Track(0.1, 4, step=0.1),
                    dmft_d=Track(100, 2000, "log", step=1),
                ),
            ),
            only_in("maps dynamics", controls.dials(alpha=Track(1, 8, step=0.25))),
            only_in(
                "success maps",
                controls.dials(
                    retrieval_d=Track(8, 256, "log", step=1),
                    horizon=Track(10, 2000, "log", step=1),
                    trials=Track(5, 200, "log", step=1),
                    width=Track(1, 128, "log", step=1),
                ),
            ),
            controls.dials(eta=Track(1e-3, 0.1, "log")),
            used_by("sgd persistent", b=Track(0.05, 1, step=0.05)),
            used_by("persistent", tau=Track(0.01, 32, "log")),
            only_in("success dynamics", used_by("langevin", temperature=Track(0, 3, step=0.05))),
            only_in(
                "success",
                controls.dials(retrieval_noise=Track(1e-5, 1, "log", zero=True)),
                remark("The noise is for the plot of the error. Success rates are without noise."),
            ),
            controls.dials(seed=Track(0, 99, step=1)),
        )
