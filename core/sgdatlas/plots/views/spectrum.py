"""The spectrum of the inputs."""

import numpy as np

from sgdatlas.model.data.inputs import Inputs, blocks_at
from sgdatlas.plots.chart import Axis, Chart
from sgdatlas.plots.marks import Curve


def eigenvalues(inputs: Inputs, d: int) -> Chart:
    """Each block is one stair, as wide as its number of dimensions."""
    blocks = blocks_at(inputs, d)
    ranks = np.repeat(np.append(0, blocks.sizes.cumsum()) + 1, 2)[1:-1]
    stairs = Curve(ranks, np.repeat(blocks.eigenvalues, 2), "eigenvalue", width=2, is_theory=False)
    return Chart("Spectrum", Axis("mode j", "log"), Axis("eigenvalue", "log"), [stairs])
