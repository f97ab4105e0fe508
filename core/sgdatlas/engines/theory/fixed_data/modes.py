"""The eigenvectors of a data set's second moments, along which a linear student learns."""

import math
from collections.abc import Generator
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from sgdatlas.engines.theory.fixed_data.population import population_measures
from sgdatlas.model.data.fixed.drawing import training_rows
from sgdatlas.model.data.fixed.fits import RISK
from sgdatlas.model.data.fixed.given import Rows, in_chunks
from sgdatlas.model.network.starts import draw_start, fill_vectors
from sgdatlas.model.network.state import state_of
from sgdatlas.model.setup import Setup, sample_count, student_of
from sgdatlas.numerics.jit import Array

_NODES = 200  # of Gauss and Legendre, over the bulk of the eigenvalues
_ROUNDING = 1e-12  # of the largest eigenvalue


class Modes(NamedTuple):
    """The training risk of the output V·z is `least` + ½ Σ_j eigenvalue_j (V_j − fit_j)²."""

    eigenvalues: Array
    counts: Array  # of the directions that an entry stands for
    fit: Array
    least: float
    start: Array  # [teachers and then students, mode]: their weights, over √d


class Decomposition(NamedTuple):
    modes: Modes
    vectors: Array  # [coordinate, mode]
    rows: Rows
    teachers: Array


def of_rows(setup: Setup, run: int) -> Generator[float, None, Decomposition]:
    """Decompose the very data of one run of `simulate`, and its start."""
    d, start = setup.d, np.zeros((setup.r + setup.p, setup.d))
    yield from fill_vectors(setup, draw_start(setup), list(start))
    z, y = rows = yield from training_rows(setup, start[: setup.r], run)
    assert y is not None
    moments, pulled = np.zeros((d, d)), np.zeros(d)
    for chunk in in_chunks(y.size, d):
        part = z[chunk, :d]
        moments += part.T @ part
        pulled += y[chunk] @ part
        yield 0.0
    values, vectors = np.linalg.eigh(moments / y.size)
    is_seen = values > _ROUNDING * values[-1]
    values, fit = (
        values * is_seen,
        is_seen * (pulled @ vectors) / np.where(is_seen, values, 1) / y.size,
    )
    least = max(0.0, float(np.mean(y * y) - values @ fit**2) / 2)
    modes = Modes(values, np.ones(d), fit, least, start @ vectors)
    return Decomposition(modes, vectors, rows, start[: setup.r])


@cache
def _legendre() -> tuple[Array, Array]:
    return legendre.leggauss(_NODES)


def of_isotropic_inputs(setup: Setup) -> Modes:
    """Return the modes as d → ∞, where the eigenvalues have the law of Marchenko and Pastur.

    Every vector is then spread evenly over them. So each eigenvalue has an entry for each
    coordinate of the start, and one more for the labels' noise. To a linear student, the teacher's
    part that is not linear is noise too.
    """
    alpha, start = sample_count(setup) / setup.d, draw_start(setup).weights
    nodes, weights = _legendre()
    # The nodes crowd towards the lowest eigenvalue, which is all that is left at late times.
    angles, widths = np.pi * ((nodes + 1) / 2) ** 3, 1.5 * np.pi * ((nodes + 1) / 2) ** 2 * weights
    values = (1 - alpha**-0.5) ** 2 + 4 * np.sin(angles / 2) ** 2 / math.sqrt(alpha)
    masses = np.append(2 / np.pi * np.sin(angles) ** 2 / values * widths, max(0.0, 1 - alpha))
    linear, noise = _linear_part(setup)
    fit = np.column_stack([np.tile(linear, (_NODES, 1)), np.sqrt(noise / (alpha * values))])
    roots, last = np.sqrt(masses)[:, None], np.eye(fit.shape[1])[-1]
    return Modes(
        eigenvalues=np.repeat(np.append(values, 0), last.size),
        counts=np.outer(setup.d * masses, last).ravel(),
        fit=(roots * np.pad(fit, [(0, 1), (0, 0)])).ravel(),
        least=noise * max(0.0, 1 - 1 / alpha) / 2,
        start=(np.pad(start, [(0, 0), (0, 1)])[:, None] * roots).reshape(len(start), -1),
    )


def _linear_part(setup: Setup) -> tuple[Array, float]:
    """Return the best linear output in the start's coordinates, and the mean square that it misses.

    The excess risks of the outputs 0 and λ*_k give E[y²] and E[yλ*_k].
    """
    start, r = draw_start(setup), setup.r
    teachers, slope = start.weights[:r], student_of(setup).spectrum[1]
    probes = [
        start._replace(weights=np.vstack([teachers, *[row / slope] * setup.p]), a=np.ones(setup.p))
        for row in (0 * teachers[0], *teachers)
    ]
    silent, *risks = population_measures(setup, np.array(list(map(state_of, probes))))[:, RISK]
    with_labels = silent - np.array(risks) + (teachers**2).sum(axis=1) / 2
    linear = np.linalg.lstsq(teachers, with_labels)[0]
    return linear, max(0.0, float(2 * silent - linear @ linear)) + setup.noise
