"""The sidebar's small plots, and the chart of σ, with σ* when it differs."""

import numpy as np

from sgdatlas.model.network.activations import Activation
from sgdatlas.plots.chart import Axis, Chart, linear_span
from sgdatlas.plots.marks import Curve
from sgdatlas.plots.style import REFERENCE
from sgdatlas_app.plots.layers import Curves
from sgdatlas_app.plots.plot import Plot

_X = np.linspace(-3, 3, 121)


def activation_chart(student: Activation, teacher: Activation | None) -> Chart:
    curves = [Curve(_X, teacher(_X), "σ*", REFERENCE, width=3)] if teacher else []
    curves.append(Curve(_X, student(_X), "σ", width=2))
    heights = linear_span([curve.y for curve in curves], trim=False)
    return Chart("", Axis("", span=(_X[0], _X[-1])), Axis("", span=heights), curves)


def small_plot(name: str) -> Plot:
    plot = Plot(name, layers=[Curves])
    plot.figure.toolbar.active_drag, plot.figure.toolbar.active_inspect = None, None
    plot.figure.min_border = 4
    plot.pane.param.update(sizing_mode="stretch_width", height=130, margin=(6, 0, 0, 0))
    return plot


def project(plot: Plot, is_projected: bool) -> None:
    """On a projector, a small plot needs the height and the type of any other."""
    plot.present(is_projected, True)
    if plot.pane.height != (height := 260 if is_projected else 130):
        plot.pane.height = height
