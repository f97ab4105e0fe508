"""Guesses at what a solve costs. They admit work and size its slices, and never change a result."""

import math

import numpy as np

from sgdatlas.engines.theory.averages.base import USUAL
from sgdatlas.engines.theory.averages.choose import FINER
from sgdatlas.engines.theory.averages.i4 import table_order
from sgdatlas.engines.theory.averages.mixture import points_of_each
from sgdatlas.engines.theory.equations.rates import terms_of, whole_size
from sgdatlas.engines.theory.equations.step_size import fastest_rate
from sgdatlas.engines.theory.solver.accuracy import DEFAULT_RTOL, LOOSEST_FINE_RTOL
from sgdatlas.model.network.layers import ERF, HINGE
from sgdatlas.model.parts import parts_of
from sgdatlas.model.setup import Setup, blocks_of, samples_per_time, schedule_of

_EVALUATIONS_AT_A_CORNER = 7  # of the schedule: one more step, and a fresh slope
_SHARE_NOT_EXTRAPOLATED = 0.35  # of the noise terms


def nanoseconds(setup: Setup, with_noise: bool = True) -> float:
    """Guess the cost of one right-hand side."""
    parts, p, units = parts_of(setup), setup.p, setup.p + setup.r
    student, rows = parts.network.student, units + p * terms_of(setup).kept_rows
    blocks = (parts.data.sizes.size * (rows - setup.r) * rows - p * units) * (1.5 + units / 8)
    blocks += 3000 * p * (parts.network.has_biases and parts.network.needs_series)
    if not parts.splits_into_pairs:
        per_vector = (10 * p + 8 * len(parts.loss.code) + 3 * parts.instructions) * (
            1 + bool(setup.lookahead)
        )
        vectors = (512 if units < 5 else 128) * _share_of_points(setup)
        return blocks + vectors * (per_vector + 2 * p * units)
    if not parts.has_closed_form:
        sampling = 500 * units + 130 * units**2 + 600 * parts.instructions
        drift = 300 + (14 if student.kind == HINGE else 50) * units**2
        return blocks + drift + sampling * with_noise / 2
    per_pair = max(1.0, student.degree**3 / 20)
    if student.kind == ERF and student.degree:
        per_pair += 3 + 10 * student.degree / p  # a tilted table for each unit
    noise = 200 + units**2 * per_pair * p * (p + 8) / 8
    return blocks + 300 + units**2 * (7 + p / 16) + (noise if with_noise else 0)


def _share_of_points(setup: Setup) -> float:
    """Return the sample points, over those of a teacher."""
    count = len(parts_of(setup).data.clusters)
    return count * points_of_each(count, USUAL.points) / USUAL.points if count else 1.0


def seconds(setup: Setup, horizon: float, rtol: float = DEFAULT_RTOL) -> float:
    """Guess the cost of a solve. Steps are short through the transients, and then lengthen.

    The numbers are fitted to two thousand random calls, as `benchmarks/estimates.py` draws them.
    """
    rate = fastest_rate(setup)
    if setup.spherical:  # the label noise pulls every overlap back, and can be the fastest force
        rate *= max(1.0, setup.gamma * setup.noise / (setup.p * setup.batch))
    if (terms := terms_of(setup, instant=rate / rtol)).kept_rows:
        rate = max(rate, terms.rate)
    evaluations = 25 + 90 * math.sqrt(min(horizon * rate, _settled_after(setup)))
    age = horizon * samples_per_time(setup) / setup.d
    evaluations += _EVALUATIONS_AT_A_CORNER * int(np.sum(schedule_of(setup).corners(age) < age))
    drift, whole = nanoseconds(setup, with_noise=False), nanoseconds(setup)
    each = drift + _SHARE_NOT_EXTRAPOLATED * (whole - drift)
    return 5e-4 + 1e-9 * _effort(setup, rtol) * evaluations * each


def _effort(setup: Setup, rtol: float) -> float:
    """Guess the work, against that for a whole curve of erf with no spare unit."""
    parts = parts_of(setup)
    effort = 0.45 if rtol > LOOSEST_FINE_RTOL else (DEFAULT_RTOL / rtol) ** 0.2
    if parts.splits_into_pairs:
        is_stiff = parts.data.sizes.size > 1 or terms_of(setup).kept_rows
        effort *= 3.2 if parts.has_kinks and is_stiff else 1
    elif parts.has_kinks or parts.network.teacher.is_rough:  # steps chatter, however loose they are
        effort = 1.9 if parts.loss.has_kinks else 0.6
    else:
        effort *= 0.35
    factors = (
        (1.7, setup.p > setup.r),
        (2.3, parts.network.student.degree >= 3),  # it grows stiff
        (1.6, setup.second_layer != "ones"),
        (0.35, setup.schedule == "power"),
    )
    return effort * math.prod(factor for factor, applies in factors if applies)


def _settled_after(setup: Setup) -> float:
    """Guess the relaxation times after which a longer horizon costs no more."""
    parts = parts_of(setup)
    is_linear = parts.network.student.degree == 1
    if is_linear and not (setup.train_second_layer or parts.has_kinks):
        return 80 * math.sqrt(blocks_of(setup).largest / max(blocks_of(setup).smallest, 1e-12))
    if not parts.has_closed_form:
        # A sampled run is ended once it only trembles, which takes longer without label noise.
        return 200 if setup.p == 1 else 2e4 if setup.noise else 8e4
    return 1300 if setup.p == 1 else 5e5  # spare units go on drifting


def reading_seconds(setup: Setup, is_sampled: bool) -> float:
    """Guess the cost of the risk of one state, over sample points or from pairs of units."""
    parts, units = parts_of(setup), setup.p + setup.r
    if is_sampled:
        formulas = parts.instructions + len(parts.loss.code)
        points = USUAL.points * _share_of_points(setup)
        return 1e-9 * points * (2 + 2 * setup.p + setup.p * units / 8 + formulas)
    pairs = (setup.p + len(parts.network.ridges)) ** 2
    each = 6000 if parts.network.has_biases else 3000
    return 1e-9 * (200 + (20 * pairs if parts.has_closed_form else each * units + 100 * pairs))


def record_seconds(setup: Setup) -> float:
    """Guess the cost of one state's `sampled_readings`. Singles go twice as fast."""
    return reading_seconds(setup, True) * (FINER / 2 if len(parts_of(setup).data.clusters) else 1)


def risk_seconds(setup: Setup) -> float:
    """Guess the cost of what a run is judged by, for one state."""
    return reading_seconds(setup, parts_of(setup).network.teacher.is_rough)


def table_bytes(setup: Setup) -> float:
    parts = parts_of(setup)
    order = table_order(parts.network) if parts.has_closed_form else 2
    states = 200 * whole_size(setup)
    return 1e6 + 8 * (setup.p + setup.r) ** 2 * ((order + 1) ** 2 + 16) + states
