"""When does which theory hold?"""

from panel.viewable import Viewable

from sgdatlas_app.controls import Track
from sgdatlas_app.pages.base import TabbedPage
from sgdatlas_app.pages.limits.mean_field import MeanFieldView
from sgdatlas_app.pages.limits.scaling import ScalingView
from sgdatlas_app.pages.limits.three_limits import ThreeLimitsView
from sgdatlas_app.sidebar import column, remark


class LimitsPage(TabbedPage):
    title = "Limits"
    field = "limits_view"
    views = (ThreeLimitsView, ScalingView, MeanFieldView)

    def build_sidebar(self) -> Viewable:
        controls, only_in = self.controls, self.only_in
        return column(
            only_in(
                "limits",
                remark("SGD is within about √(γ/(pd)) of the ODEs, so three limits lead there."),
                controls.select(
                    "limit", "Classical: γ → 0", "High-dimensional: d → ∞", "Mean field: p → ∞"
                ),
            ),
            only_in(
                "scaling",
                remark("erf units learn one teacher while p grows as d^κ and γ shrinks as d^−δ."),
                controls.dials(
                    delta=Track(-1.25, 0.75, step=0.125), kappa=Track(0, 0.75, step=0.125)
                ),
            ),
            only_in(
                "mean-field",
                remark(
                    "A very wide student is a cloud of units, each moving in the field of the rest."
                ),
                controls.dials(
                    units=Track(10, 1000, "log", step=1), field_d=Track(4, 1000, "log", step=1)
                ),
                controls.switch("train_second_layer"),
            ),
            only_in(
                "limits mean-field",
                controls.select("limits_activation", "erf", "ReLU", "square", "Mixed cubic"),
            ),
            only_in(
                "limits scaling", controls.dials(limits_noise=Track(1e-3, 1, "log", zero=True))
            ),
            controls.dials(seed=Track(0, 99, step=1)),
        )
