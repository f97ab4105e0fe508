"""The fields of the Phase retrieval page."""

from typing import Any

import param

from sgdatlas.model.settings import RUNS
from sgdatlas.retrieval import settings as s
from sgdatlas_app.state.field import Field, view


class RetrievalFields(param.Parameterized):
    retrieval_view: Any = view(
        "retrieval_view", "View", "The Phase retrieval page's view.", "success", "maps", "dynamics"
    )
    retrieval_d: Any = Field(s.D, 32, name="retrieval_d", help="d in the runs.", low=4, high=1024)
    horizon: Any = Field(s.T, 500.0, name="horizon", low=1, high=1e5)
    eta: Any = Field(s.ETA, 0.01, low=1e-4, high=1)
    b: Any = Field(s.B, 0.5)
    tau: Any = Field(s.TAU, 2.0)
    temperature: Any = Field(s.TEMPERATURE, 1.0)
    width: Any = Field(s.WIDTH, 32, high=1024)
    trials: Any = Field(RUNS, 20, name="trials", help="Runs at each point.", high=1000)
    retrieval_noise: Any = Field(s.NOISE, 0.0, name="retrieval_noise", high=10)
    alpha: Any = Field(s.ALPHA, 3.0, low=0.5, high=32)
    cell_of: Any = view(
        "cell_of", "Runs on show", "The map whose cell the lower plots show.", "tau", "width"
    )
    algorithm: Any = view(
        "algorithm", "Algorithm", "What DMFT describes.", "gd", "sgd", "persistent", "langevin"
    )
    m0: Any = Field(s.M0, 0.3)
    dmft_time: Any = Field(s.T, 1.0, name="dmft_time", help="How far DMFT goes.", low=0.01, high=20)
    dmft_d: Any = Field(s.D, 600, name="dmft_d", help="d beside DMFT.", low=16, high=10**4)
