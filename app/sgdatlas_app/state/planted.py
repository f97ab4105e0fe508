"""The fields of the Hard phases page."""

import math
from typing import Any

import param

from sgdatlas.model.settings import Number, Switch
from sgdatlas.planted import settings as s
from sgdatlas_app.state.field import Field, view

_RATIO = Number("ratio", "Edge ratio", "The smaller of c_in and c_out, over the larger.", 0, 0.95)
_SPARSE_NOISE = Number("sparse_noise", "Noise Δ/ρ²", "The noise, in units of ρ².", 0.05, 20)
_MATRIX_SIGNAL = Number("matrix_signal", "Matrix 1/Δ₂", "Strength of the matrix.", 0.01, 20)
_TEMPERED = Switch("tempered", "Temper the sampler", "Sample at T, in place of the posterior.")


class PlantedFields(param.Parameterized):
    planted_model: Any = view(
        "planted_model", "Model", "The Hard phases page's model.", "blocks", "sparse", "tensor"
    )
    race_steps: Any = Field(s.STEPS, 1000, name="race_steps", low=10, high=10**6)
    structure: Any = view(
        "structure", "Groups", "Whether edges avoid or favour a group.", "colouring", "assortative"
    )
    groups: Any = Field(s.Q, 5, name="groups", high=10)
    degree: Any = Field(s.C, 15.0, name="degree", high=300)
    ratio: Any = Field(_RATIO, 0.0)
    nodes: Any = Field(s.N, 5000, name="nodes", help="Nodes in the graph.", low=100, high=10**6)
    tempered: Any = Field(_TEMPERED, False)
    gibbs_temperature: Any = Field(s.TEMPERATURE, 0.55, name="gibbs_temperature")
    rho: Any = Field(s.RHO, 0.05, low=0.01)
    sparse_noise: Any = Field(_SPARSE_NOISE, 1.15)
    sparse_n: Any = Field(
        s.N, 3000, name="sparse_n", help="Length of the signal.", low=100, high=10**5
    )
    matrix_signal: Any = Field(_MATRIX_SIGNAL, 1.6)
    delta3: Any = Field(s.DELTA3, 0.5, low=0.05, high=100)
    tensor_n: Any = Field(s.N, 200, name="tensor_n", help="Length of the spike.", high=2000)
    langevin_temperature: Any = Field(
        s.TEMPERATURE,
        1.0,
        name="langevin_temperature",
        help="1 is the posterior; 0 is gradient flow.",
    )

    def epsilon(self, ratio: float) -> float:
        """Return c_out/c_in for a ratio of the weak over the strong."""
        return ratio if self.structure == "assortative" else 1 / ratio if ratio else math.inf
