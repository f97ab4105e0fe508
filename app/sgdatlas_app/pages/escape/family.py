"""The single-index problem that the Escape page's controls describe."""

from sgdatlas.online.family import Family
from sgdatlas_app.state import State

PURE = {
    "k* = 1: linear": "linear",
    "k* = 2: He₂": "he2",
    "k* = 3: He₃": "he3",
    "k* = 4: He₄": "he4",
}
ACTIVATIONS = PURE | {"The one on the Explore page": "explore"}


def family_of(state: State, activation: str = "") -> Family:
    name = activation or state.index_activation
    chosen = state.student if name == "explore" else name
    family = Family(chosen, state.index_gamma, state.index_d, noise=state.noise, seed=state.seed)
    powers = {"matched": family.matched_power, "fixed": 0.0, "power": state.rate_power}
    return family._replace(power=powers[state.rate_scaling])
