"""σ(x) = erf(x/√2), alone or with a polynomial added."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import erf

from sgdatlas.formulas.polynomials import without_dust
from sgdatlas.model.network.activations.base import MAX_DEGREE, Activation
from sgdatlas.model.network.activations.polynomial import NORMS, Hermite
from sgdatlas.numerics.jit import Array


def _plain_spectrum() -> Array:
    """c_k = E σ⁽ᵏ⁾(z)/√k!, and Stein's lemma gives each mean from the one two below."""
    means = [0.0, 1 / math.sqrt(math.pi)]
    for k in range(MAX_DEGREE - 1):
        means.append(-k * means[k] / 2 + 0.0)
    return means / NORMS


_SPECTRUM = _plain_spectrum()


@dataclass(frozen=True)
class Erf(Activation):
    added: Hermite | None = None

    def __call__(self, x: Array) -> Array:
        return erf(np.divide(x, math.sqrt(2))) + (self.added(x) if self.added else 0)

    def slope(self, x: Array) -> Array:
        bell = math.sqrt(2 / math.pi) * np.exp(-np.square(x) / 2)
        return bell + (self.added.slope(x) if self.added else 0)

    @property
    def spectrum(self) -> tuple[float, ...]:
        return without_dust((_SPECTRUM + (self.added.spectrum if self.added else 0)).tolist())

    @property
    def slope_power(self) -> float:
        plain = 2 / (math.pi * math.sqrt(3))
        if not self.added:
            return plain
        return plain + float(np.arange(MAX_DEGREE + 1) @ (np.square(self.spectrum) - _SPECTRUM**2))

    @property
    def latex(self) -> str:
        return r"\mathrm{erf}(x/\sqrt{2})" + (f" + ({self.added.latex})" if self.added else "")
