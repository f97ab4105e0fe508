"""Hermite coefficients of an arbitrary function, by the trapezoidal rule.

The rule is exact to rounding for smooth functions, and good to about 1e-6 across a kink.
"""

import math
from functools import cache

import numpy as np

from sgdatlas.numerics.jit import Array

TERMS = 512
NODES = np.arange(-13 * 256, 13 * 256 + 1) / 256
MASSES = np.exp(-(NODES**2) / 2) / (256 * math.sqrt(2 * math.pi))


@cache
def _projection(terms: int) -> Array:
    rows = np.empty((terms, NODES.size))
    rows[0], rows[1] = MASSES, MASSES * NODES
    for n in range(1, terms - 1):
        rows[n + 1] = (NODES * rows[n] - math.sqrt(n) * rows[n - 1]) / math.sqrt(n + 1)
    return rows


def coefficients(values: Array, terms: int = TERMS) -> Array:
    """Return E[f(z) He_n(z)]/√n! along the last axis, given f at the `NODES`."""
    return values @ _projection(terms).T
