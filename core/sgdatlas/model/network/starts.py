"""Where a run begins. Theory and simulation both take their start from here."""

from collections import deque
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from sgdatlas.model.data.clusters import Clusters
from sgdatlas.model.network import frames
from sgdatlas.model.network.activations import MAX_DEGREE
from sgdatlas.model.network.overlaps import GivenStart, Overlaps
from sgdatlas.model.network.weights import Weights
from sgdatlas.model.setup import Setup, blocks_of, student_of, teacher_of, teacher_weights_of
from sgdatlas.numerics import hermite as quadrature
from sgdatlas.numerics.jit import Array
from sgdatlas.numerics.linalg import gram_factor
from sgdatlas.numerics.slices import Task
from sgdatlas.numerics.streams import Purpose, stream

_OFF_PLATEAU = 0.1  # the share of a random start that is added to the plateau
_THINNEST = 1e-6  # of a set of vectors: thinner directions are rounding errors of their overlaps
_OF_GIVEN_WEIGHTS = ("start", "r", "inputs", "seed", "teacher_gram", "spherical")


class Start(NamedTuple):
    """Teacher rows, then student rows, of the weights over √d in a basis of their own span."""

    weights: Array
    a: Array
    # With a spectrum: [block, row, column]. `weights` then joins them, each times √eigenvalue.
    parts: Array | None = None
    # [block, student, column]: any momentum H, in the same basis and perhaps further columns.
    momenta: Array | None = None
    number: int = 0  # of the draw
    b: Array | None = None  # None if the biases are 0

    @property
    def biases(self) -> Array:
        return np.zeros(self.a.size) if self.b is None else self.b

    @property
    def rows(self) -> Array:
        """[block, row, column]: the teachers, the students and any momenta."""
        parts = self.weights[None] if self.parts is None else self.parts
        if self.momenta is None:
            return parts
        further = self.momenta.shape[2] - parts.shape[2]
        return np.hstack([np.pad(parts, [(0, 0), (0, 0), (0, further)]), self.momenta])


class Teachers(GivenStart):
    """The start of a stage of training, of which its `Setup` knows only what all runs share.

    The students differ between runs, so engines are handed them. Here they are 0.
    """

    rows: Array  # [block, teacher, column], as in `Start.rows`
    P: Array
    origin: GivenStart | None  # the start of the first stage
    history: int

    def __init__(
        self, rows: Array, P: Array, p: int, biases: bool, history: int, origin: GivenStart | None
    ) -> None:
        b, key = np.zeros(p) if biases else None, (rows.tobytes(), P.tobytes(), p, biases, history)
        vars(self).update(rows=rows, P=P, a=np.ones(p), b=b, history=history, origin=origin)
        vars(self)["_key"] = (*key, origin)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Teachers) and vars(self)["_key"] == vars(other)["_key"]

    def __hash__(self) -> int:
        return hash(vars(self)["_key"])


def start_from(setup: Setup, rows: Array, a: Array, b: Array | None = None, r: int = 0) -> Start:
    """Return the start that has these `Start.rows`, of which `r` or else setup.r are teachers."""
    units = (r or setup.r) + setup.p
    parts, momenta = rows[:, :units], rows[:, units:] if rows.shape[1] > units else None
    weights = np.hstack(list(np.sqrt(blocks_of(setup).eigenvalues)[:, None, None] * parts))
    return Start(weights, a, None if setup.inputs is None else parts, momenta, b=b)


def teacher_gram(setup: Setup) -> Array:
    if _is_tilted(setup) or (isinstance(setup.start, Weights) and setup.start.teacher is not None):
        teachers = draw_start(setup).weights[: setup.r]
        return teachers @ teachers.T
    given = setup.start.P if isinstance(setup.start, Overlaps | Teachers) else setup.teacher_gram
    return np.eye(setup.r) if given is None else np.array(given)


def centres_power(setup: Setup) -> float:
    """Return the mean square length of the clusters' centres, in the units in which |z|² = d."""
    if not isinstance(clusters := teacher_of(setup), Clusters):
        return 0.0
    given = {name: getattr(setup, name) for name in ("r", "d", "inputs", "teacher_gram")}
    gram = _plain_gram(start=setup.start if isinstance(setup.start, GivenStart) else None, **given)
    return float(np.einsum("k,km,mn,kn", clusters.masses, clusters.points, gram, clusters.points))


@lru_cache(maxsize=64)
def _plain_gram(**given: Any) -> Array:
    teachers = _as_drawn(Setup(**given), 0).rows[:, : given["r"]]
    return (teachers @ teachers.mT).sum(axis=0)


def history_of(setup: Setup) -> int:
    """Return what, beside the seed, decides the samples that SGD draws."""
    return setup.start.history if isinstance(setup.start, GivenStart) else 0


def draw_start(setup: Setup, number: int = 0) -> Start:
    """Return the start of `setup` (number 0), or another independent draw of it."""
    start = _as_drawn(setup, number)
    if _is_tilted(setup):
        rows = start.rows
        rows[:, : setup.r] /= blocks_of(setup).eigenvalues[:, None, None]
        start = start_from(setup, rows, start.a)._replace(number=number)
    return start._replace(b=setup.start.b) if isinstance(setup.start, GivenStart) else start


def _is_tilted(setup: Setup) -> bool:
    """Whether the teachers' rows are S⁻¹w*, and so differ from w*: see `data.clusters`."""
    return setup.inputs is not None and isinstance(setup.teacher, Clusters)


def _as_drawn(setup: Setup, number: int) -> Start:
    if isinstance(setup.start, Teachers):
        rows = np.pad(setup.start.rows, [(0, 0), (0, setup.p), (0, 0)])
        return start_from(setup, rows, np.ones(setup.p))
    if isinstance(setup.start, Weights):
        rows = _coordinates(**{name: getattr(setup, name) for name in _OF_GIVEN_WEIGHTS})
        return start_from(setup, rows.copy(), np.array(setup.start.a))
    if setup.inputs is not None:
        return _in_blocks(setup, number)._replace(number=number)
    if isinstance(setup.start, Overlaps):
        weights, overlaps = gram_factor(setup.start.covariance, setup.r), setup.start.momentum
        momenta = None if overlaps is None or not setup.momentum else _momenta(weights, overlaps)
        return _shaped(setup, Start(weights, np.array(setup.start.a), momenta=momenta))
    weights, a = _gaussian_weights(setup, number), _second_layer(setup, number)
    return _shaped(setup, Start(weights, a, number=number))


def fill_vectors(setup: Setup, start: Start, out: Sequence[Array]) -> Task:
    """Write the rows of `start` as vectors of length d, over √d, to `out`, which is zero."""
    yield from _fill_as_drawn(setup, start, out)
    if isinstance(setup.start, Weights) and _is_tilted(setup):
        for vector in out[: setup.r]:
            vector /= blocks_of(setup).variances


def _fill_as_drawn(setup: Setup, start: Start, out: Sequence[Array]) -> Task:
    if not isinstance(setup.start, Weights):
        rows, sizes = start.rows[:, : len(out)], blocks_of(setup).sizes
        yield from frames.embed(rows, sizes, setup.r, setup.seed, start.number, out)
        return
    for vector, w in zip(out[setup.r :], setup.start.w, strict=False):
        vector[:] = w / np.sqrt((w**2).sum() if setup.spherical else setup.d)
    if setup.start.teacher is None:
        yield from fill_teachers(setup, out[: setup.r])
    else:
        for vector, w in zip(out, setup.start.teacher, strict=False):
            vector[:] = w / np.sqrt(setup.d)


def fill_teachers(setup: Setup, out: Sequence[Array]) -> Task:
    """As `fill_vectors`, for the teachers alone. For clusters these are the w* themselves."""
    if isinstance(setup.start, Weights) and setup.start.teacher is None:
        setup = setup.replace(start=None, p=1)
    start = _as_drawn(setup, 0)
    rows = start.rows[:, : setup.r, : setup.r]
    return _fill_as_drawn(setup, start._replace(parts=rows, momenta=None), out)


@lru_cache(maxsize=4)
def _coordinates(**given: Any) -> Array:
    """This reads all d coordinates, so setups that differ only in their training share it."""
    setup = Setup(**given)
    vectors = np.zeros((setup.r + setup.p, setup.d))
    deque(fill_vectors(setup, Start(vectors, np.ones(setup.p)), list(vectors)), maxlen=0)
    return frames.coordinates(vectors, blocks_of(setup).sizes)


def _momenta(weights: Array, overlaps: Array) -> Array:
    """Return rows H, in one block, that have these overlaps with `weights` and with each other.

    Where the solver's error leaves overlaps that no vectors have, H keeps its length.
    """
    with_weights, gram = np.split(overlaps, [len(weights)], axis=1)
    inside = with_weights @ np.linalg.pinv(weights, rcond=_THINNEST).T
    lengths = (inside**2).sum(axis=1)
    inside *= np.sqrt(gram.diagonal().clip(0, lengths) / np.where(lengths, lengths, 1))[:, None]
    values, vectors = np.linalg.eigh(gram - inside @ inside.T)
    is_kept = values > _THINNEST**2 * max(gram.max(), 0)
    return np.hstack([inside, vectors[:, is_kept] * np.sqrt(values[is_kept])])[None]


def draw_units(setup: Setup) -> Start:
    """Draw each unit's overlaps, and only its length outside the teacher's span."""
    if isinstance(setup.start, GivenStart):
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
    return start_from(setup, parts, whole.a)


def _teacher_directions(setup: Setup) -> Array:
    """Return [block, r, r]: directions whose fields are independent, with unit variance.

    A block with fewer than r dimensions cannot hold them all, so they take turns in such blocks.
    """
    blocks, r = blocks_of(setup), setup.r
    held = np.minimum(blocks.sizes, r) * (blocks.teacher_shares > 0)
    turns = np.where(held < r, np.cumsum(held) - held, 0)
    is_held = np.arange(r) < held[:, None, None]
    directions = np.array([np.roll(np.eye(r), turn, axis=0) for turn in turns]) * is_held
    directions *= np.sqrt(blocks.teacher_shares / held.clip(min=1))[:, None, None]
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
