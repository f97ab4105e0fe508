"""The one place that picks a method of averaging, for the equations or for the risk alone."""

import threading
from collections.abc import Hashable
from typing import Any

import numpy as np
from cachetools import LRUCache, cached

from sgdatlas.engines.theory.averages.base import USUAL, Averages, Meter, Method, Resolution
from sgdatlas.engines.theory.averages.closed_forms import new_closed_forms
from sgdatlas.engines.theory.averages.i2 import new_pairs
from sgdatlas.engines.theory.averages.quadrature import (
    BLOWN_UP,
    Quadrature,
    add_misses,
    fill_losses,
    new_quadrature,
)
from sgdatlas.engines.theory.averages.sampled_noise import new_sampled_noise
from sgdatlas.engines.theory.averages.sampled_pulls import new_sampled_pulls
from sgdatlas.engines.theory.averages.samples import BLOCK, fill_factor, fill_outputs, take_factor
from sgdatlas.engines.theory.averages.series import new_series
from sgdatlas.model.data.clusters import Clusters
from sgdatlas.model.network.layers import Network
from sgdatlas.model.network.state import state_size
from sgdatlas.model.parts import Parts, network_key, parts_of
from sgdatlas.model.setup import Setup
from sgdatlas.numerics.jit import Array, kernel
from sgdatlas.numerics.lanes import as_lanes, repeat_like, total
from sgdatlas.numerics.virtual import Virtual

FINER = 8  # times the points, for the wrong signs of clusters: see `_fine_quadrature`
LEAST_WRONG = 1 / (2 * FINER * USUAL.points)  # one point's share, which is all that they resolve
_MOST_BYTES = 1e8  # of such points, kept between calls


def method_for(setup: Setup, resolution: Resolution) -> tuple[Method, Averages]:
    """Return the method, and the arrays that it fills."""
    parts = parts_of(setup)
    if parts.has_closed_form:
        return new_closed_forms(parts.network)
    if parts.splits_into_pairs:
        return new_sampled_noise(setup, resolution)
    return new_sampled_pulls(setup, resolution)


def for_kernels(meter: Meter, network: Network) -> Any:
    return Virtual(meter, risk=(network, np.empty(0)))


class RiskMeter:
    """What runs are judged by: the excess risk or, for labels ±1, the share of wrong signs."""

    def __init__(self, setup: Setup) -> None:
        self._parts = parts_of(setup)
        network = self._parts.network
        self._method: Any
        if network.teacher.is_rough:
            self._method = new_quadrature(setup, USUAL)
        elif network.needs_series:
            self._method = for_kernels(new_series(setup, USUAL.terms), network)
        else:
            self._method = for_kernels(new_pairs(network), network)

    def __call__(self, states: Array) -> Array:
        """States lie along the last axis."""
        if isinstance(self._method, Quadrature):
            risk, wrong_signs, _ = _readings(self._parts, self._method, states)
            if not self._method.classifies:
                return risk
            # One step on a distant centre c moves the output by |c|², and that is no blow-up.
            scale = 1 + (self._parts.data.clusters[:, :-1] ** 2).sum(axis=1).max(initial=0)
            return np.where(risk >= BLOWN_UP * scale**2, np.inf, wrong_signs)
        risks = np.empty(states.shape[:-1])
        rows = np.ascontiguousarray(states).reshape(-1, states.shape[-1])
        _fill_risks(self._method, self._parts.network, rows, risks.reshape(-1))
        return risks


def sampled_readings(setup: Setup, states: Array, resolution: Resolution = USUAL) -> Array:
    """Return the excess risk, the share of wrong signs and the mean loss, along the first axis."""
    make = _fine_quadrature if isinstance(setup.teacher, Clusters) else new_quadrature
    return _readings(parts_of(setup), make(setup, resolution), states)


def reported(setup: Setup, risks: Array, states: Array, resolution: Resolution = USUAL) -> Array:
    """Return what a result gives for the `risks` that an engine found at these whole `states`."""
    if not isinstance(setup.teacher, Clusters):
        return risks
    finer = sampled_readings(setup, states[..., : state_size(setup.p, setup.r)], resolution)[1]
    return np.where(np.isfinite(risks), finer, risks)


def _shape_of_points(setup: Setup, resolution: Resolution) -> Hashable:
    """Each thread has its own, since a quadrature holds the room to work in."""
    problem = network_key(setup), setup.separation, setup.loss, setup.schedule, setup.noise > 0
    return problem, resolution, threading.get_ident()


@cached(
    LRUCache(_MOST_BYTES, lambda kept: kept.batch.points.nbytes), _shape_of_points, threading.Lock()
)
def _fine_quadrature(setup: Setup, resolution: Resolution) -> Quadrature:
    """The points that serve the drift leave the wrong signs of clusters about 3% off. These leave
    1%, at little cost: there are few records, and such a risk needs no double precision.
    """
    return new_quadrature(setup, resolution._replace(points=FINER * resolution.points), np.float32)


def _readings(parts: Parts, quadrature: Quadrature, states: Array) -> Array:
    found, is_finite = np.full((3, *states.shape[:-1]), np.nan), np.isfinite(states).all(axis=-1)
    rows = np.ascontiguousarray(states[is_finite])
    factor, read = np.zeros(quadrature.batch.factor.shape), np.empty((3, len(rows)))
    _fill_readings(parts, quadrature, factor, rows, read)
    found[:, is_finite] = read
    return found


@kernel
def _fill_risks(meter: Meter, network: Network, states: Array, out: Array) -> None:
    """Write the excess risk ½E[(f* − f)²] for each row of `states`, which is [record, entry]."""
    for n in range(len(states)):
        out[n] = meter.risk(network, states[n])


@kernel
def _fill_readings(
    parts: Parts, quadrature: Quadrature, factor: Array, states: Array, out: Array
) -> None:
    """Write ½E[(f* − f)²], P(yf < 0) and E ℓ(y, f) to `out`, which is [measure, record].

    `states` is [record, entry], and `factor` is room for the fields' Cholesky factor.
    """
    network, batch = parts.network, quadrature.batch
    for n in range(len(states)):
        squares = wrong = losses = repeat_like(as_lanes(batch.outputs), 0.0)
        fill_factor(network, states[n], quadrature.teacher_inverse, factor)
        take_factor(factor, batch)
        for block in range(len(batch.points)):
            fill_outputs(network, states[n], batch, block)
            squares, wrong = add_misses(quadrature, block, squares, wrong)
            values = as_lanes(batch.registers)[fill_losses(parts, quadrature, block), 0]
            for k in range(BLOCK):
                losses += as_lanes(quadrature.masses)[block, k] * values[k]
        out[0, n], out[2, n] = 0.5 * total(squares), total(losses)
        out[1, n] = quadrature.bayes_error + total(wrong)
