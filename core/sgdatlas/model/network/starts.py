"""Where a run begins. Theory and simulation both take their start from here."""

from typing import NamedTuple

import numpy as np

from sgdatlas.model.network.activations import MAX_DEGREE
from sgdatlas.model.network.overlaps import Overlaps
from sgdatlas.model.setup import Setup, blocks_of, student_of, teacher_of, teacher_weights_of
from sgdatlas.numerics import hermite as quadrature
from sgdatlas.numerics.jit import Array
from sgdatlas.numerics.linalg import gram_factor
from sgdatlas.numerics.streams import Purpose, stream

_OFF_PLATEAU = 0.1  # the share of a random start that is added to the plateau


class Start(NamedTuple):
    """Teacher rows, then student rows, of the weights over √d in a basis of their own span."""

    weights: Array
    a: Array
    # With a spectrum: [block, row, column]. `weights` then joins them, each times √eigenvalue.
    parts: Array | None = None


def teacher_gram(setup: Setup) -> Array:
    given = setup.start.P if isinstance(setup.start, Overlaps) else setup.teacher_gram
    return np.eye(setup.r) if given is None else np.array(given)


def history_of(setup: Setup) -> int:
    """Return what, beside the seed, decides the samples that SGD draws."""
    return setup.start.history if isinstance(setup.start, Overlaps) else 0


def draw_start(setup: Setup, number: int = 0) -> Start:
    """Return the start of `setup` (number 0), or another independent draw of it."""
    if setup.inputs is not None:
        return _in_blocks(setup, number)
    if isinstance(setup.start, Overlaps):
        start = Start(gram_factor(setup.start.covariance, setup.r), np.array(setup.start.a))
    else:
        start = Start(_gaussian_weights(setup, number), _second_layer(setup, number))
    return _shaped(setup, start)


def draw_units(setup: Setup) -> Start:
    """Draw each unit's overlaps, and only its length outside the teacher's span."""
    if isinstance(setup.start, Overlaps):
        return draw_start(setup)
    inside = stream(setup.seed, Purpose.START_DIRECTIONS).standard_normal((setup.p, setup.r))
    outside = np.sqrt(stream(setup.seed, Purpose.START_NORMS).chisquare(setup.d - setup.r, setup.p))
    students = np.column_stack([inside, outside]) / np.sqrt(setup.d)
    weights = np.vstack([np.eye(setup.r, setup.r + 1), students])
    return _shaped(setup, Start(weights, _second_layer(setup, 0)))


def _shaped(setup: Setup, start: Start) -> Start:
    """Turn standard normal students into the kind of start that `setup` asks for."""
    students = start.weights[setup.r :]
    inside, outside = students[:, : setup.r], students[:, setup.r :]
    if setup.start == "overlap":
        own_teachers = start.weights[np.arange(setup.p) % setup.r, : setup.r]
        lengths = np.linalg.norm(own_teachers, axis=1, keepdims=True)
        inside[:] = setup.start_overlap * own_teachers / lengths
        outside *= np.sqrt(1 - setup.start_overlap**2) / np.linalg.norm(outside, axis=1)[:, None]
    students *= setup.start_scale
    if setup.start == "plateau":
        centre = _plateau_centre(setup)
        students *= (
            np.sqrt(max(1 - centre @ centre, _OFF_PLATEAU**2)) if setup.spherical else _OFF_PLATEAU
        )
        inside += centre
    if setup.spherical:
        students /= np.linalg.norm(students, axis=1, keepdims=True)
    return start


def _in_blocks(setup: Setup, number: int) -> Start:
    """A random start draws each block. Any other keeps its overlaps, and spreads them out."""
    blocks, r, units = blocks_of(setup), setup.r, setup.r + setup.p
    parts = np.zeros((blocks.sizes.size, units, units))
    whole = draw_start(setup.replace(inputs=None), number)
    parts[:, :r, :r] = _teacher_directions(setup)
    if setup.start is None:
        parts[:, r:] = setup.start_scale * _gaussian_blocks(setup, number)
    else:
        students = np.pad(whole.weights[r:], [(0, 0), (0, units - whole.weights.shape[1])])
        roomy = blocks.shares * (blocks.sizes >= units)
        outside = np.sqrt(roomy / (roomy @ blocks.eigenvalues))
        parts[:, r:, :r] = students[:, :r] @ parts[:, :r, :r]
        parts[:, r:, r:] = outside[:, None, None] * students[:, r:]
    parts[:, :r, :r] = whole.weights[:r, :r] @ parts[:, :r, :r]
    if setup.spherical:
        parts[:, r:] /= np.sqrt((parts[:, r:] ** 2).sum(axis=(0, 2)))[:, None]
    return Start(
        np.hstack(list(np.sqrt(blocks.eigenvalues)[:, None, None] * parts)), whole.a, parts
    )


def _teacher_directions(setup: Setup) -> Array:
    """Return [block, r, r]: directions whose fields are independent, with unit variance.

    A block with fewer than r dimensions cannot hold them all, so they take turns in such blocks.
    """
    blocks, r = blocks_of(setup), setup.r
    held = np.minimum(blocks.sizes, r)
    turns = np.where(held < r, np.cumsum(held) - held, 0)
    is_held = np.arange(r) < held[:, None, None]
    directions = np.array([np.roll(np.eye(r), turn, axis=0) for turn in turns]) * is_held
    directions *= np.sqrt(blocks.teacher_shares / held)[:, None, None]
    directions /= np.sqrt((directions**2).sum(axis=(0, 2)))[:, None]
    return directions / np.sqrt(blocks.eigenvalues)[:, None, None]


def _gaussian_blocks(setup: Setup, number: int) -> Array:
    """Return [block, student, column]: Bartlett's decomposition in each block."""
    directions = stream(setup.seed, Purpose.START_DIRECTIONS, number)
    norms = stream(setup.seed, Purpose.START_NORMS, number)
    sizes, units = blocks_of(setup).sizes, setup.r + setup.p
    students = np.zeros((sizes.size, setup.p, units))
    for student, row in zip(students.swapaxes(0, 1), range(setup.r, units), strict=True):
        student[:, :row] = directions.standard_normal((sizes.size, row))
        student[:, row] = np.sqrt(norms.chisquare(np.maximum(sizes - row, 1)))
    return students * (np.arange(units) < sizes[:, None, None]) / np.sqrt(setup.d)


def _second_layer(setup: Setup, number: int) -> Array:
    if setup.second_layer == "ones":
        return np.ones(setup.p)
    draws = stream(setup.seed, Purpose.SECOND_LAYER, number).standard_normal(setup.p)
    return np.sign(draws) if setup.second_layer == "signs" else draws


def _plateau_centre(setup: Setup) -> Array:
    """Return the best overlaps for units that all point along the teachers' weighted mean.

    Free units are identical there. On the sphere they make up their norm in unrelated directions.
    """
    a_star, student = teacher_weights_of(setup), student_of(setup)
    direction = a_star / np.linalg.norm(a_star)
    degrees = np.arange(MAX_DEGREE + 1)
    target = np.multiply(
        teacher_of(setup).spectrum, a_star @ direction[:, None] ** degrees / setup.r
    )
    if setup.spherical:
        lengths = np.linspace(1, -1, 401)
        spectra = student.spectrum * lengths[:, None] ** degrees
        squares = (1 - 1 / setup.p) * (spectra**2).sum(axis=1)
    else:
        lengths = np.linspace(2, -2, 401)
        values = student(lengths[:, None] * quadrature.NODES)
        spectra, squares = (
            quadrature.coefficients(values, degrees.size),
            values**2 @ quadrature.MASSES,
        )
    return lengths[np.nanargmin((squares - 2 * spectra @ target).round(12))] * direction


def _gaussian_weights(setup: Setup, number: int) -> Array:
    """Draw standard normal students by Bartlett's decomposition, with no vector of length d.

    Rows are drawn in order, so widening the student or changing d keeps the same luck.
    """
    directions = stream(setup.seed, Purpose.START_DIRECTIONS, number)
    norms = stream(setup.seed, Purpose.START_NORMS, number)
    r, d, units = setup.r, setup.d, setup.r + setup.p
    weights = np.eye(units, min(units, d))
    if setup.teacher_gram is not None:
        weights[:r, :r] = gram_factor(teacher_gram(setup), r)
    for row in range(r, units):
        weights[row, : min(row, d)] = directions.standard_normal(min(row, d))
        if row < d:
            weights[row, row] = np.sqrt(norms.chisquare(d - row))
    weights[r:] /= np.sqrt(d)
    return weights
