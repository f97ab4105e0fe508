"""Where a run begins. Theory and simulation both take their start from here."""

from typing import NamedTuple

import numpy as np

from sgdatlas.model.overlaps import Overlaps
from sgdatlas.model.setup import Setup
from sgdatlas.numerics.jit import Array
from sgdatlas.numerics.linalg import gram_factor
from sgdatlas.numerics.streams import Purpose, stream


class Start(NamedTuple):
    """Teacher rows, then student rows, of the weights over √d in a basis of their own span."""

    weights: Array
    a: Array


def teacher_gram(setup: Setup) -> Array:
    return np.array(setup.start.P) if isinstance(setup.start, Overlaps) else np.eye(setup.r)


def draw_start(setup: Setup, number: int = 0) -> Start:
    """Return the start of `setup` (number 0), or another independent draw of it."""
    if isinstance(setup.start, Overlaps):
        start = Start(gram_factor(setup.start.covariance, setup.r), np.array(setup.start.a))
    else:
        start = Start(_gaussian_weights(setup, number), np.ones(setup.p))
    if setup.spherical:
        students = start.weights[setup.r :]
        students /= np.linalg.norm(students, axis=1, keepdims=True)
    return start


def _gaussian_weights(setup: Setup, number: int) -> Array:
    """Draw standard normal students by Bartlett's decomposition, with no vector of length d.

    Rows are drawn in order, so widening the student or changing d keeps the same luck.
    """
    directions = stream(setup.seed, Purpose.START_DIRECTIONS, number)
    norms = stream(setup.seed, Purpose.START_NORMS, number)
    r, d, units = setup.r, setup.d, setup.r + setup.p
    weights = np.eye(units, min(units, d))
    for row in range(r, units):
        weights[row, : min(row, d)] = directions.standard_normal(min(row, d))
        if row < d:
            weights[row, row] = np.sqrt(norms.chisquare(d - row))
    weights[r:] /= np.sqrt(d)
    return weights
