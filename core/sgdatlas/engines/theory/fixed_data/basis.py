"""The growing basis of the mean field, and the field of each of its vectors on N model samples.

This is step 2 of `reference`, with two changes. Each eigenvalue of the inputs has basis vectors of
its own. And the samples are taken to have N/α dimensions, of which K are used up, so a new field
has e·√((N/α − K)/N) for e/√α. That removes the bias αK/N, and a twentieth of the samples will do.
"""

import numpy as np

from sgdatlas.numerics import lanes
from sgdatlas.numerics.jit import Array
from sgdatlas.numerics.products import inner, mix

_CANCELLED = 0.1  # of a vector's length: with less left, one pass leaves it too far from orthogonal
_NOTHING_NEW = 1e-7  # of its length: what is left below this is rounding, and no direction


class Basis:
    def __init__(
        self,
        first: Array,
        scales: Array,
        roots: Array,
        unused: Array,
        room: int,
        generator: np.random.Generator,
    ) -> None:
        """`first` is [vector, sample], and `scales` is √eigenvalue for each of those vectors.

        Each eigenvalue has its square root and its `unused` dimensions. `room` counts the pulls.
        """
        self.size, self._count = first.shape
        self._roots, self._unused, self._generator = roots, unused.copy(), generator
        self.room = self.size + int(np.minimum(unused, room).sum())
        self.scales = np.pad(scales, (0, self.room - self.size))
        self._z = lanes.padded_zeros(self.room, self._count)
        self._z[: self.size, : self._count] = first
        self._e, self._used = lanes.padded_zeros(min(room, unused.max()), self._count), 0

    def fields(self, theta: Array) -> Array:
        """Return λ = θz as [sample, unit]."""
        out = lanes.padded_zeros(len(theta), self._count)
        mix(1.0, theta, self._z[: self.size], out)
        return out[:, : self._count].T

    def gradient(self, g: Array) -> Array:
        """Add the directions that g, which is [unit, sample], opens. Return ⟨g z⟩ over `room`."""
        pulls, out = self._padded(g), np.zeros((len(g), self.room))
        if self._unused.any():
            self._extend(pulls)
        inner(self._z[: self.size], pulls, out)
        return out / self._count

    def _extend(self, pulls: Array) -> None:
        blocks, earlier = np.flatnonzero(self._unused), self._used
        normals = self._generator.standard_normal((len(pulls) * blocks.size, self._count))
        rows = self._padded(np.vstack([pulls[:, : self._count], normals]))
        self._orthogonalise(rows, 0)  # against the earlier steps, in one pass for all
        for i, (pull, new) in enumerate(zip(pulls, rows, strict=False)):
            self._orthogonalise(rows[i : i + 1], earlier)
            whole = _length(pull)
            if _length(new) < _CANCELLED * whole:
                self._orthogonalise(rows[i : i + 1], 0)
            if not ((length := _length(new)) > _NOTHING_NEW * whole and self._unused.any()):
                continue
            self._e[self._used] = e = new / length
            self._used += 1
            own = rows[len(pulls) + i * blocks.size :][: blocks.size]
            self._orthogonalise(own, earlier)
            for block, normal in zip(blocks, own, strict=True):
                if unused := self._unused[block]:
                    self._z[self.size] = self._roots[block] * (np.sqrt(unused) * e + normal)
                    self.scales[self.size] = self._roots[block]
                    self._unused[block] -= 1
                    self.size += 1

    def _orthogonalise(self, rows: Array, first: int) -> None:
        """Take from the rows their parts along the unit vectors e, from the `first` on."""
        if len(e := self._e[first : self._used]):
            inner(e, rows, parts := np.empty((len(rows), len(e))))
            mix(-1.0, parts, e, rows)

    def _padded(self, rows: Array) -> Array:
        out = lanes.padded_zeros(*rows.shape)
        out[:, : self._count] = rows
        return out


def _length(vector: Array) -> float:
    return float(np.sqrt(np.einsum("n,n", vector, vector)))
