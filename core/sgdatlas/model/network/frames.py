"""Between vectors of length d, and their coordinates in a basis of their own span.

Coordinates are [block, row, column], for the blocks of the inputs, with the teachers' rows first.
"""

from collections.abc import Sequence

import numpy as np

from sgdatlas.numerics.jit import Array
from sgdatlas.numerics.slices import Task
from sgdatlas.numerics.streams import Purpose, stream


def coordinates(vectors: Array, sizes: Array) -> Array:
    """Return triangular coordinates that have, in each block, the inner products of `vectors`."""
    found = np.zeros((sizes.size, len(vectors), min(len(vectors), sizes.max())))
    for block, part in zip(found, np.split(vectors, sizes.cumsum()[:-1], axis=1), strict=True):
        triangle = np.transpose(np.linalg.qr(part.T, mode="r"))
        block[:, : triangle.shape[1]] = triangle * np.copysign(1, triangle.diagonal())
    return found


def embed(rows: Array, sizes: Array, r: int, seed: int, number: int, out: Sequence[Array]) -> Task:
    """Write vectors with these coordinates to `out`, which is zero, in a uniformly random frame.

    The frame is a product of reflections, of which the one for column j takes that axis to a
    random direction among the axes from j on (Stewart 1980). The teachers feel only the first r,
    so those come from the seed alone, and the others from the `number` of the start too.
    """
    generators = stream(seed, Purpose.FRAME), stream(seed, Purpose.FRAME, 1 + number)
    for block, end, size in zip(rows, sizes.cumsum(), sizes, strict=True):
        parts, columns = [vector[end - size : end] for vector in out], min(size, block.shape[1])
        for part, row in zip(parts, block, strict=False):
            part[:columns] = row[:columns]
        for j in reversed(range(columns)):
            normal = generators[j >= r].standard_normal(size - j)
            normal[0] -= np.sqrt(_dot(normal, normal))
            scale = 2 / (_dot(normal, normal) or np.inf)  # it is 0 if the axis stays where it is
            for part in parts[r * (j >= r) : len(block)]:
                part[j:] -= scale * _dot(part[j:], normal) * normal
            yield 0.0


def _dot(first: Array, second: Array) -> float:
    return float(np.einsum("j,j", first, second))  # BLAS may round by the number of its threads
