"""Square roots of Gram matrices that may be singular."""

import math

import numpy as np

from sgdatlas.numerics.jit import Array, helper


def gram_factor(gram: Array, leading: int) -> Array:
    """Return F with F Fᵀ = gram and as many columns as its rank, or `leading` if that is more.

    The first `leading` rows use the first `leading` columns only.
    """
    values, vectors = np.linalg.eigh(gram)
    kept = values > 1e-13 * values[-1]
    factor = vectors[:, kept] * np.sqrt(values[kept])
    factor = np.pad(factor, [(0, 0), (0, max(0, leading - factor.shape[1]))])
    return np.ascontiguousarray(np.linalg.qr(factor.T).R.T)


@helper
def rotate_to_triangle(matrix: Array, first: int, columns: int) -> None:
    """Reflect the columns from `first` on, so that row i ends at column i.

    Inner products of rows are kept. The rows before `first` must be triangular already.
    """
    for i in range(first, min(matrix.shape[0], columns)):
        pivot = matrix[i, i:columns]
        norm_squared = 0.0
        for n in range(pivot.size):
            norm_squared += pivot[n] * pivot[n]
        diagonal = -math.copysign(math.sqrt(norm_squared), pivot[0])
        if norm_squared > 1e-290:
            scale = 1.0 / (norm_squared - diagonal * pivot[0])
            pivot[0] -= diagonal
            for j in range(i + 1, matrix.shape[0]):
                row = matrix[j, i:columns]
                along = 0.0
                for n in range(pivot.size):
                    along += pivot[n] * row[n]
                along *= scale
                for n in range(pivot.size):
                    row[n] -= along * pivot[n]
        for n in range(pivot.size):
            pivot[n] = 0.0
        pivot[0] = diagonal
