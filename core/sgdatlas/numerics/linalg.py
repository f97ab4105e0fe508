"""Square roots of Gram matrices that may be singular, in NumPy and in lanes."""

import threading

import numpy as np
from cachetools import LRUCache, cached

from sgdatlas.numerics.jit import Array, inline
from sgdatlas.numerics.lanes import Lanes, copysign, repeat, sqrt, where


def gram_factor(gram: Array, leading: int) -> Array:
    """Return F with F Fᵀ = gram and as many columns as its rank, or `leading` if that is more.

    The first `leading` rows use the first `leading` columns only.
    """
    values, vectors = np.linalg.eigh(gram)
    kept = values > 1e-13 * values[-1]
    factor = np.zeros((len(gram), max(rank := int(kept.sum()), leading)))
    factor[:, :rank] = vectors[:, kept] * np.sqrt(values[kept])
    return np.ascontiguousarray(np.linalg.qr(factor.T).R.T)


@cached(LRUCache(16), key=np.ndarray.tobytes, lock=threading.Lock())
def factor_and_inverse(gram: Array) -> tuple[Array, Array]:
    """Return a square, triangular factor and its pseudo-inverse. They are shared: do not write."""
    factor = gram_factor(gram, len(gram))
    return factor, np.ascontiguousarray(np.linalg.pinv(factor, rcond=1e-7))


@inline
def dot(first: Array, second: Array, count: int) -> Lanes:
    """Return the inner product of the first `count` entries, in each lane."""
    product = repeat(0.0)
    for n in range(count):
        product += first[n] * second[n]
    return product


@inline
def reflect(matrix: Array, i: int, columns: int) -> None:
    """Reflect the columns from i on, in each lane, so that row i ends at column i (Householder).

    `matrix` is a view of lanes. Inner products of rows are kept, if those before i end before i.
    """
    pivot = matrix[i, i:columns]
    norm_squared = dot(pivot, pivot, pivot.size)
    diagonal = -copysign(sqrt(norm_squared), pivot[0])
    scale = where(norm_squared > 1e-290, 1.0 / (norm_squared - diagonal * pivot[0]), 0.0)
    pivot[0] -= diagonal
    for j in range(i + 1, len(matrix)):
        row = matrix[j, i:columns]
        along = scale * dot(pivot, row, pivot.size)
        for n in range(pivot.size):
            row[n] -= along * pivot[n]
    for n in range(pivot.size):
        pivot[n] = repeat(0.0)
    pivot[0] = diagonal
