"""Hermite coefficients of an arbitrary function, by the trapezoidal rule.

The rule is exact to rounding for smooth functions, and good to about 1e-6 across a kink.
"""

import math
from functools import cache

import numpy as np
from numpy.polynomial import hermite_e

from sgdatlas.numerics.jit import Array

# A kink's series falls only as a power, so it needs many terms. Polynomials have He₀ to He₈.
TERMS, _LOW_DEGREES = 512, 9
NODES = np.arange(-13 * 256, 13 * 256 + 1) / 256
MASSES = np.exp(-(NODES**2) / 2) / (256 * math.sqrt(2 * math.pi))


def projection(nodes: Array, terms: int) -> Array:
    """Return [n, node]: the weights of f at these even nodes in E[f(z) He_n(z)]/√n!."""
    rows = np.empty((terms, nodes.size))
    rows[0] = np.exp(-(nodes**2) / 2) * (nodes[1] - nodes[0]) / math.sqrt(2 * math.pi)
    rows[1] = rows[0] * nodes
    for n in range(1, terms - 1):
        rows[n + 1] = (nodes * rows[n] - math.sqrt(n) * rows[n - 1]) / math.sqrt(n + 1)
    return rows


@cache
def _projection(terms: int) -> Array:
    return projection(NODES, terms)


def coefficients(values: Array, terms: int = TERMS) -> Array:
    """Return E[f(z) He_n(z)]/√n! along the last axis, given f at the `NODES`."""
    return values @ _projection(terms).T


@cache
def gauss_rule(count: int) -> tuple[Array, Array]:
    """Return the Gauss–Hermite nodes, and rows that give the coefficients of He₀ to He₈ there."""
    nodes, masses = hermite_e.hermegauss(count)
    norms = np.sqrt([math.factorial(n) for n in range(_LOW_DEGREES)])
    return nodes, (hermite_e.hermevander(nodes, _LOW_DEGREES - 1) / norms).T * masses / masses.sum()


def product_nodes(dimensions: int) -> Array:
    """Return a grid of at most a million nodes, with the fields along the last axis."""
    count = (200, 200, 60, 24, 14, 10)[dimensions - 1]  # even, so that none lies on a jump at 0
    return np.stack(np.meshgrid(*[gauss_rule(count)[0]] * dimensions, indexing="ij"), axis=-1)


def sizes_by_degree(values: Array, highest: int) -> Array:
    """Return the root mean square of each degree's part of a function, given at `product_nodes`."""
    rows = gauss_rule(len(values))[1]
    for _ in range(values.ndim):
        values = np.tensordot(values, rows, (0, 1))
    degrees = np.indices(values.shape).sum(axis=0)
    return np.sqrt(np.bincount(degrees.ravel(), values.ravel() ** 2)[: highest + 1])
