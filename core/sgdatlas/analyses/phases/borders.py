"""Sharp borders for little work: halve only the boxes of the grid in which the phase changes.

A box is halved once two known points in it differ, also if one was found for its neighbour. So a
region that is thinner than the grid is followed from wherever it is first met.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from sgdatlas.numerics.jit import Array

UNKNOWN = -1
_STRAIGHT_BELOW = 4  # steps: a border is taken not to cross an edge this short twice

Point = tuple[int, int]  # row, column


class _Box(NamedTuple):
    """Its first and last row, and column. They are equal on an axis that is not refined."""

    rows: Point
    columns: Point

    @property
    def points(self) -> tuple[slice, slice]:
        return slice(self.rows[0], self.rows[1] + 1), slice(self.columns[0], self.columns[1] + 1)

    @property
    def size(self) -> int:
        return max(self.rows[1] - self.rows[0], self.columns[1] - self.columns[0])

    def halves(self) -> Iterator["_Box"]:
        """Halve the longer side, or both."""
        spans = [
            [(a, (a + b) // 2), ((a + b) // 2, b)] if b - a == self.size else [(a, b)]
            for a, b in self
        ]
        return (_Box(*pair) for pair in product(*spans))


class Lattice:
    """The phase at each point of a fine grid, as a number. Every `strides`-th point is a cell."""

    def __init__(self, shape: Sequence[int], strides: Sequence[int]) -> None:
        sizes = [(count - 1) * stride + 1 for count, stride in zip(shape, strides, strict=True)]
        self.codes, self.strides = np.full(sizes, UNKNOWN, np.int8), tuple(strides)
        # Points whose phase is down to one run's luck. No border beside them is sharp.
        self.is_random = np.zeros(sizes, bool)
        spans = [
            list(pairwise(range(0, size, stride)) if stride > 1 else enumerate(range(size)))
            for size, stride in zip(sizes, strides, strict=True)
        ]
        self._boxes = [_Box(*pair) for pair in product(*spans)] if max(strides) > 1 else []

    def next_points(self) -> list[Point]:
        """Halve the boxes that hold a border, and return the points to find. None means done."""
        wanted: dict[Point, None] = {}
        while not wanted and (mixed := self._take_mixed()):
            for box in mixed:
                self._boxes += (halves := list(box.halves()))
                if box.size <= _STRAIGHT_BELOW:
                    self._fill_even_edges(box)
                corners = (corner for half in halves for corner in product(*half))
                wanted |= dict.fromkeys(point for point in corners if self.codes[point] == UNKNOWN)
        return list(wanted)

    def _take_mixed(self) -> list[_Box]:
        rest, mixed = list[_Box](), list[_Box]()
        for box in (box for box in self._boxes if box.size > 1):
            found = set(self.codes[box.points].tobytes()) - {UNKNOWN % 256}
            is_ready = all(self.codes[corner] != UNKNOWN for corner in product(*box))
            is_border = len(found) > 1 and not self.is_random[box.points].any()
            (mixed if is_border and is_ready else rest).append(box)
        self._boxes = rest
        return mixed

    def _fill_even_edges(self, box: _Box) -> None:
        inside = self.codes[box.points]
        for edge in (inside[0], inside[-1], inside[:, 0], inside[:, -1]):
            if len(set(edge.tobytes()) - {UNKNOWN % 256}) == 1:
                edge[:] = edge[0]

    def filled(self) -> Array:
        """Return every point's phase. In a box that is not settled, it is the nearest corner's."""
        codes = self.codes.copy()
        for box in self._boxes:
            inside = codes[box.points]
            halves = ((slice((n + 1) // 2), slice((n + 1) // 2, n)) for n in inside.shape)
            for corner, half in zip(product(*box), product(*halves), strict=True):
                if (code := self.codes[corner]) != UNKNOWN and (part := inside[half]).size:
                    part[part == UNKNOWN] = code
        return codes


def crossings(codes: Array, axis: int) -> tuple[Array, Array]:
    """Return the points, as rows of (row, column), on either side of each change along an axis."""
    is_known = codes != UNKNOWN
    both_known = np.delete(is_known, 0, axis) & np.delete(is_known, -1, axis)
    before = np.argwhere((np.diff(codes, axis=axis) != 0) & both_known)
    return before, before + np.eye(2, dtype=int)[axis]
