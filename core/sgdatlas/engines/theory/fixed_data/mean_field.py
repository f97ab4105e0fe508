"""The dynamical mean field of SGD on a fixed Gaussian data set. `reference` states it plainly.

One of its steps stands for many of SGD's, and takes as many samples as they do together. So each
sample's own jump is kept, and only the drift is made coarser. The error of that, and of having
finitely many model samples, is measured by solving again with longer steps and fewer samples.
"""

import math
from collections.abc import Generator, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from sgdatlas.engines.events import has_blown_up
from sgdatlas.engines.theory.equations.reference import pulls, student_output
from sgdatlas.engines.theory.equations.step_size import step_time
from sgdatlas.engines.theory.fixed_data.basis import Basis
from sgdatlas.engines.theory.fixed_data.population import population_measures
from sgdatlas.engines.theory.fixed_data.prediction import (
    TOLERANCE,
    Prediction,
    share_text,
    worst_share,
)
from sgdatlas.engines.theory.validity import Doubt
from sgdatlas.model.data.clusters import Clusters
from sgdatlas.model.data.fixed import fits
from sgdatlas.model.data.fixed.drawing import label
from sgdatlas.model.network.starts import draw_start
from sgdatlas.model.network.state import state_of, state_size
from sgdatlas.model.parts import optimizer_of
from sgdatlas.model.setup import (
    Setup,
    blocks_of,
    loss_of,
    replaces,
    sample_count,
    schedule_of,
    student_of,
    teacher_of,
)
from sgdatlas.numerics.jit import Array
from sgdatlas.numerics.slices import Task, scaled, side_by_side
from sgdatlas.numerics.streams import Purpose, stream

SOLVES = 8  # of each resolution
WORK = 6e10  # the multiplications that one call may take: some tens of seconds
_AIM, _WORK_TO_REFINE = 0.02, WORK / 8
_SAMPLES, _FEWEST_DIMENSIONS = 5000, 1000  # of one solve
# A step lasts a share of the time so far, between two shares of the quickest relaxation time.
_GROWTH, _SHORTEST, _LONGEST = 0.1, 0.06, 0.4
_WORK_OF_A_PULL = 150  # on one sample, in multiplications
_POINTS_OF_A_SCHEDULE = (np.arange(8) + 0.5) / 8


class Resolution(NamedTuple):
    counts: Array  # of SGD's steps, after each of its own
    samples: int


def _alpha(setup: Setup) -> float:
    return sample_count(setup) / setup.d


def _model_samples(setup: Setup) -> int:
    """Even in the coarse solves, each eigenvalue has twice the dimensions that the start takes."""
    roomy = 4 * (setup.r + setup.p) / blocks_of(setup).shares.min()
    return max(_SAMPLES, round(max(_FEWEST_DIMENSIONS, roomy) * _alpha(setup)))


def _quickest_rate(setup: Setup) -> float:
    """Return the top of the training loss's Hessian, in time t, as for fields of variance 1."""
    optimizer, student, teacher = optimizer_of(setup), student_of(setup), teacher_of(setup)
    errors = loss_of(setup).error(np.ones(7), np.arange(-3.0, 4.0))
    curvature = max(np.abs(np.diff(errors)).max(), 0.25)
    inputs = (math.sqrt(blocks_of(setup).largest) + _alpha(setup) ** -0.5) ** 2
    inputs += (teacher.points**2).sum(axis=1).max() if isinstance(teacher, Clusters) else 0
    size = max(np.mean(draw_start(setup).a ** 2), float(setup.train_second_layer))
    first = student.slope_power * size * (inputs + optimizer.bias_rate)
    second = optimizer.second_layer_rate * np.square(student.spectrum).sum()
    return float(curvature * (first + second) + setup.weight_decay) or 1.0


def _counts(setup: Setup) -> Iterator[float]:
    h, rate, schedule, count = step_time(setup), _quickest_rate(setup), schedule_of(setup), 0.0
    while True:
        yield count
        merged = min(max(_GROWTH * count * h, _SHORTEST / rate), _LONGEST / rate) / h
        ages = ((count + ahead) * setup.batch / setup.d for ahead in (0, merged))
        count += max(1, merged // max(1.0, *(float(schedule.multiple(age)) for age in ages)))


def _work(setup: Setup, steps: Array | int) -> Array:
    """Count the multiplications in all the solves of so many steps."""
    blocks, vectors = blocks_of(setup).sizes.size, setup.p * np.asarray(steps, float)
    each = vectors * (_WORK_OF_A_PULL * (1 + blocks) / 2 + vectors * (1 + 2 * blocks))
    return 1.125 * SOLVES * _model_samples(setup) * each


def affordable_counts(setup: Setup, work: float = WORK) -> Array:
    """Return the counts of SGD's steps that so much work gets to."""
    steps = np.arange(1, math.isqrt(int(work / (SOLVES * _SAMPLES))) + 1)
    return np.array(list(islice(_counts(setup), 1 + (_work(setup, steps) <= work).sum())))


def _counts_up_to(setup: Setup, last: float) -> Array:
    counts = affordable_counts(setup)
    return np.append(counts[counts < last], last)


class _Visits:
    """How often each model sample is taken, as the steps go through the data."""

    def __init__(self, setup: Setup, samples: int, generator: np.random.Generator) -> None:
        self._replaces = replaces(setup)
        self._generator, self._turns, self._epochs = generator, generator.random(samples), 0.0

    def during(self, epochs: float) -> Array:
        """In a shuffle, each sample has its turn at a uniform moment of each epoch."""
        if self._replaces:
            return self._generator.poisson(min(epochs, 1e15), self._turns.size) / min(epochs, 1e15)
        whole, now = divmod(self._epochs + epochs, 1)
        visits = whole - (self._turns < self._epochs)
        if whole:
            self._turns = self._generator.random(self._turns.size)
        self._epochs = now
        return (visits + (self._turns < now)) / epochs


def needs(setup: Setup, last: float) -> tuple[float, float]:
    """Guess the multiplications and the bytes that it takes to get to step `last`."""
    steps = _counts_up_to(setup, last).size
    return float(_work(setup, steps)), 2 * _bytes_of_a_solve(setup, steps)


def _bytes_of_a_solve(setup: Setup, steps: int) -> float:
    return 8.0 * _model_samples(setup) * setup.p * ((1 + blocks_of(setup).sizes.size) * steps + 20)


class _Mean(NamedTuple):
    """The mean of several solves, at each count of SGD's steps."""

    counts: Array
    states: Array
    fits: Array
    spread: Array  # twice the standard error of the fits


def _mean(setup: Setup, resolution: Resolution, first: int) -> Generator[float, None, _Mean]:
    counts = resolution.counts
    states = np.full((SOLVES, counts.size, state_size(setup.p, setup.r)), np.nan)
    found = fits.blank_fits(SOLVES, counts.size)

    def one(n: int) -> Task:
        yield from _solve(setup, resolution, first + n, states[n], found[n, :, fits.TRAIN])
        found[n, :, fits.TEST] = population_measures(setup, states[n])

    yield from side_by_side(
        map(one, range(SOLVES)), bytes_each=_bytes_of_a_solve(setup, counts.size)
    )
    with np.errstate(all="ignore"):
        spread = 2 * found.std(axis=0, ddof=1) / math.sqrt(SOLVES)
        return _Mean(counts, states.mean(axis=0), found.mean(axis=0), spread)


def _gap(fine: _Mean, coarse: _Mean) -> tuple[Array, bool]:
    """Return their distance, and whether the steps' length surely spoils the test risk."""
    with np.errstate(all="ignore"):
        gap = np.abs(_at(fine.counts, coarse.counts, coarse.fits) - fine.fits)
        beyond = gap - np.hypot(fine.spread, _at(fine.counts, coarse.counts, coarse.spread))
        return gap, bool((beyond > _AIM * fine.fits)[:, fits.TEST, fits.RISK].any())


def predict(setup: Setup, marks: Array) -> Generator[float, None, Prediction]:
    """Return the mean of several solves at these counts of steps, and its error.

    That is the larger of twice its standard error, and its distance from the coarser solves. While
    that distance is large and the work small, the steps are halved.
    """
    counts, samples = _counts_up_to(setup, marks[-1]), _model_samples(setup)
    is_kept = (np.arange(counts.size) % 2 == 0) | (np.diff(counts, append=marks[-1]) <= 1)
    coarse = yield from scaled(
        _mean(setup, Resolution(counts[is_kept], samples // 2), SOLVES), 0, 0.15
    )
    fine = yield from scaled(_mean(setup, Resolution(counts, samples), 0), 0.15, 0.8)
    while (found := _gap(fine, coarse))[1]:
        halved = np.union1d(counts, (counts[1:] + counts[:-1]) // 2)
        if halved.size == counts.size or _work(setup, halved.size) > _WORK_TO_REFINE:
            break
        coarse, counts = fine, halved
        fine = yield from scaled(_mean(setup, Resolution(counts, samples), 0), 0.95, 0)
    errors, risks = np.maximum(fine.spread, found[0]), fine.fits[:, fits.TEST, fits.RISK]
    along = [_at(marks, counts, values) for values in (fine.states, fine.fits, errors)]
    if np.isinf(risks[-1]):
        doubt = Doubt("the mean field diverges, perhaps by its own long steps", True)
        return Prediction(along[0], along[1], along[2], doubt=doubt)
    # Where the risk moves fast, a large error in it is only a small one in the time.
    moved = np.abs(np.gradient(risks, counts)) * counts if counts.size > 1 else 0.0
    share = worst_share(errors[:, fits.TEST, fits.RISK], risks + moved)
    objection = f"the mean field may be off by {share_text(share)}" * (share > TOLERANCE)
    return Prediction(along[0], along[1], along[2], objection)


def _at(marks: Array, counts: Array, values: Array) -> Array:
    """Interpolate values, which run over the counts along their first axis."""
    after = np.searchsorted(counts, marks)
    before = np.where(counts[after] == marks, after, after - 1)
    shares = (marks - counts[before]) / np.maximum(counts[after] - counts[before], 1)
    with np.errstate(invalid="ignore"):
        between = values[before] + (shares * (values[after] - values[before]).T).T
    return np.where(np.isinf(values[after]), np.inf, between)


def _solve(setup: Setup, resolution: Resolution, number: int, states: Array, train: Array) -> Task:
    """Fill the state and the training measures at each count. After a divergence those are inf."""
    generator, (counts, samples) = stream(setup.seed, Purpose.ALGORITHM, number), resolution
    start, blocks, optimizer = draw_start(setup), blocks_of(setup), optimizer_of(setup)
    r, p, columns = setup.r, setup.p, start.rows.shape[2]
    first = np.hstack(list(start.rows))
    roots = np.repeat(np.sqrt(blocks.eigenvalues), columns)
    z = roots * generator.standard_normal((samples, roots.size))
    labels = label(setup, z, first[:r], roots**2, generator)
    labels = labels + math.sqrt(setup.noise) * generator.standard_normal(samples)
    unused = np.round(blocks.shares * samples / _alpha(setup)).astype(int) - columns
    basis = Basis(
        z.T, roots, np.sqrt(blocks.eigenvalues), unused.clip(0), p * counts.size, generator
    )
    rows = np.zeros((r + 2 * p, basis.room))
    rows[: len(first), : roots.size] = first
    W, H, a, b = rows[r : r + p], rows[r + p :], start.a.astype(float), start.biases.astype(float)
    visits, schedule = _Visits(setup, samples, generator), schedule_of(setup)
    for n, merged in enumerate(np.diff(counts, append=counts[-1])):
        with np.errstate(all="ignore"):
            fields = basis.fields(W) + b
            train[n] = fits.measures(setup, labels, student_output(setup, fields, a))
            if has_blown_up(setup, train[n, fits.RISK], train[0, fits.RISK], labels):
                train[n:] = np.inf
                return
            states[n] = state_of(start._replace(weights=rows[: r + p] * basis.scales, a=a, b=b))
            if not merged:
                return
            ages = (counts[n] + (merged - 1) * _POINTS_OF_A_SCHEDULE) * setup.batch / setup.d
            h = merged * step_time(setup) * np.mean(schedule.multiple(ages))
            u, on_a = pulls(setup, labels, fields, a)
            weights = visits.during(merged * setup.batch / sample_count(setup))
            if setup.clip:
                weights *= setup.clip / np.maximum(np.linalg.norm(u, axis=1), setup.clip)
            g = u.T * weights
            _move(setup, W, H, basis.gradient(g), h, merged)
            a = a + h * optimizer.second_layer_rate * (on_a.T * weights).mean(axis=1)
            b = b + h * optimizer.bias_rate * g.mean(axis=1)
        yield (n / counts.size) ** 2


def _move(setup: Setup, W: Array, H: Array, gradient: Array, h: float, merged: float) -> None:
    """Take `merged` steps of SGD under one force, which last h together."""
    radial = (gradient * W).sum(axis=1, keepdims=True)
    force, beta = gradient - (radial if setup.spherical else setup.weight_decay) * W, setup.momentum
    lag = H - force
    W += h * (force + lag * beta * (1 - beta**merged) / (merged * (1 - beta)))
    H[:] = force + lag * beta**merged
    if setup.spherical:
        W /= np.sqrt((W * W).sum(axis=1, keepdims=True))
