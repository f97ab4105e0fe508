"""Activations, one kind to a file.

Polynomials and erf have exact averages, and so has their sum. Anything else is a `formula`.
`named` lists those that have a name, and `bent` adds Hermite terms to any of them.
"""

from sgdatlas.model.network.activations.base import MAX_DEGREE, Activation, lowest_shared_degree
from sgdatlas.model.network.activations.bent import Bent, hermite
from sgdatlas.model.network.activations.erf import Erf
from sgdatlas.model.network.activations.formula import Formula
from sgdatlas.model.network.activations.named import NAMED, resolve
from sgdatlas.model.network.activations.polynomial import (
    COEFFICIENTS,
    Hermite,
    spectrum_of_monomials,
)

__all__ = [
    "COEFFICIENTS",
    "MAX_DEGREE",
    "NAMED",
    "Activation",
    "Bent",
    "Erf",
    "Formula",
    "Hermite",
    "hermite",
    "lowest_shared_degree",
    "resolve",
    "spectrum_of_monomials",
]
