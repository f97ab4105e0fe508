"""Products of matrices whose rows are padded to whole vectors, as `padded_zeros` makes them.

BLAS would start threads of its own, and may round differently with their number.
"""

import numpy as np

from sgdatlas.numerics.jit import Array, helper, inline
from sgdatlas.numerics.lanes import in_groups, padded_zeros, repeat, total


def padded(values: Array) -> Array:
    copy = padded_zeros(*np.shape(values))
    copy[..., : np.shape(values)[-1]] = values
    return copy


@inline
def dot(first: Array, second: Array) -> float:
    a, b, products = in_groups(first), in_groups(second), repeat(0.0)
    for g in range(a.size):
        products += a[g] * b[g]
    return total(products)


@inline
def add_scaled(weight: float, row: Array, out: Array) -> None:
    source, target = in_groups(row), in_groups(out)
    for g in range(source.size):
        target[g] += weight * source[g]


@inline
def scale(factor: float, values: Array) -> None:
    groups = in_groups(values)
    for g in range(groups.size):
        groups[g] *= factor


@inline
def clear(values: Array) -> None:
    groups = in_groups(values)
    for g in range(groups.size):
        groups[g] = repeat(0.0)


@helper
def multiply(left: Array, right: Array, out: Array) -> None:
    """Write left @ right, two rows by four vectors at a time. Ragged edges repeat their last."""
    b, c = in_groups(right), in_groups(out)
    last = b.shape[1] - 1
    for g0 in range(0, last + 1, 4):
        g1, g2, g3 = min(g0 + 1, last), min(g0 + 2, last), min(g0 + 3, last)
        for i in range(0, len(left), 2):
            j = min(i + 1, len(left) - 1)
            i0 = i1 = i2 = i3 = j0 = j1 = j2 = j3 = repeat(0.0)
            for k in range(len(b)):
                x, y, b0, b1, b2, b3 = (
                    left[i, k],
                    left[j, k],
                    b[k, g0],
                    b[k, g1],
                    b[k, g2],
                    b[k, g3],
                )
                i0, i1, i2, i3 = i0 + x * b0, i1 + x * b1, i2 + x * b2, i3 + x * b3
                j0, j1, j2, j3 = j0 + y * b0, j1 + y * b1, j2 + y * b2, j3 + y * b3
            c[i, g0], c[i, g1], c[i, g2], c[i, g3] = i0, i1, i2, i3
            c[j, g0], c[j, g1], c[j, g2], c[j, g3] = j0, j1, j2, j3


@helper
def multiply_narrow(left: Array, right: Array, out: Array) -> None:
    """The same, four rows by one vector at a time, which suits rows of a vector or two."""
    b, c, last = in_groups(right), in_groups(out), len(left) - 1
    for i in range(0, last + 1, 4):
        j, m, n = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        for g in range(b.shape[1]):
            u = v = x = y = repeat(0.0)
            for k in range(len(b)):
                u, v = u + left[i, k] * b[k, g], v + left[j, k] * b[k, g]
                x, y = x + left[m, k] * b[k, g], y + left[n, k] * b[k, g]
            c[i, g], c[j, g], c[m, g], c[n, g] = u, v, x, y
