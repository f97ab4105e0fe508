"""Guesses at what a solve costs."""

import math

from sgdatlas.engines.network import (
    forecasts_pulls,
    has_kinked_pulls,
    interpreted,
    is_exact,
    samples_pulls,
)
from sgdatlas.engines.theory.equations.blocks import whole_size
from sgdatlas.engines.theory.equations.noise import table_order
from sgdatlas.engines.theory.equations.step_size import fastest_rate, kappa
from sgdatlas.formulas.program import has_kinks
from sgdatlas.model.network.layers import ERF, HINGE, layer_of
from sgdatlas.model.parts import network_of
from sgdatlas.model.setup import Setup, beyond_plain, blocks_of, loss_of, student_of
from sgdatlas.numerics.lanes import groups_of
from sgdatlas.numerics.tableaux import DORMAND_PRINCE, STAGES

DEFAULT_RTOL = 1e-4
# Beyond this only the end of the curve is wanted, and the times of events.
LOOSEST_FINE_RTOL = 1e-2
PROBE_RTOL = 0.3  # for a run of which only the time to the target is wanted
_SHARE_NOT_FORECAST = 0.35  # of the noise terms
_SAVING_ON_PULLS = 5.0
_LEAST_ROUGH_SAVING = 1.6  # long steps are harder to forecast


def nanoseconds(setup: Setup, with_noise: bool = True) -> float:
    """Guess the cost of one right-hand side."""
    p, student = setup.p, layer_of(student_of(setup))
    units, blocks = p + setup.r, 0.0
    if beyond_plain(setup):
        rows = units + p * bool(setup.momentum)
        blocks = 300 + groups_of(blocks_of(setup).sizes.size) * p * rows * (12 + units)
    if samples_pulls(setup):
        per_vector = (10 * p + 8 * len(loss_of(setup).program) + 3 * interpreted(setup)) * (
            1 + bool(setup.lookahead)
        )
        return blocks + (1024 if units < 5 else 256) * (per_vector + 2 * p * units)
    if not is_exact(setup):
        sampling = 500 * units + 130 * units**2 + 600 * interpreted(setup)
        drift = 300 + (14 if student.kind == HINGE else 100) * units**2
        return blocks + drift + sampling * with_noise / (2 if student.kind == HINGE else 1)
    per_pair = max(1.0, student.degree**3 / 20)
    if student.kind == ERF and student.degree:
        per_pair += 3 + 10 * student.degree / p  # a tilted table for each unit
    noise = 200 + units**2 * per_pair * p * (p + 8) / 8
    return blocks + 300 + units**2 * (7 + p / 16) + (noise if with_noise else 0)


def seconds(setup: Setup, horizon: float, rtol: float = DEFAULT_RTOL) -> float:
    """Guess the cost of a solve. Steps are short through the transients, and then lengthen.

    The numbers are fitted to two thousand random calls, as `benchmarks/estimates.py` draws them.
    """
    rate = fastest_rate(setup)
    if setup.spherical:  # the label noise pulls every overlap back, and can be the fastest force
        rate *= max(1.0, setup.gamma * setup.noise / (setup.p * setup.batch))
    if setup.momentum and rate > rtol * kappa(setup):
        rate = max(rate, kappa(setup))
    evaluations = 25 + 90 * math.sqrt(min(horizon * rate, _settled_after(setup)))
    drift, whole = nanoseconds(setup, with_noise=False), nanoseconds(setup)
    each = drift + _SHARE_NOT_FORECAST * (whole - drift)
    return 5e-4 + 1e-9 * _effort(setup, rtol) * evaluations * each


def _effort(setup: Setup, rtol: float) -> float:
    """Guess the work, against that for a whole curve of erf with no spare unit."""
    student, is_kinked = layer_of(student_of(setup)), has_kinked_pulls(setup)
    effort = 0.45 if rtol > LOOSEST_FINE_RTOL else (DEFAULT_RTOL / rtol) ** 0.2
    if forecasts_pulls(setup):
        effort *= 0.35
    elif samples_pulls(setup):  # steps chatter, however loose they are
        effort = 1.9 if has_kinks(loss_of(setup).program) else 0.6
    elif is_kinked and beyond_plain(setup):
        effort *= 3.2
    factors = (
        (1.7, setup.p > setup.r),
        (2.3, student.degree >= 3),  # it grows stiff
        (1.6, setup.second_layer != "ones"),
        (0.35, setup.schedule == "power"),
    )
    return effort * math.prod(factor for factor, applies in factors if applies)


def _settled_after(setup: Setup) -> float:
    """Guess the relaxation times after which a longer horizon costs no more."""
    is_linear = layer_of(student_of(setup)).degree == 1
    if is_linear and not (setup.train_second_layer or has_kinked_pulls(setup)):
        eigenvalues = blocks_of(setup).eigenvalues
        return 80 * math.sqrt(eigenvalues.max() / max(eigenvalues.min(), 1e-12))
    if not is_exact(setup):
        # A sampled run is ended once it only trembles, which takes longer without label noise.
        return 200 if setup.p == 1 else 2e4 if setup.noise else 8e4
    return 1300 if setup.p == 1 else 5e5  # spare units go on drifting


def table_bytes(setup: Setup) -> float:
    order = table_order(network_of(setup)) if is_exact(setup) else 2
    states = 100 * whole_size(setup, bool(setup.momentum)) * bool(beyond_plain(setup))
    return 1e6 + 8 * (setup.p + setup.r) ** 2 * ((order + 1) ** 2 + 16) + states


def forecast_saving(setup: Setup, is_rough: bool) -> float:
    """Guess a plain step's cost over a forecast one's, or return 1 where forecasts do not pay."""
    if samples_pulls(setup):
        return _SAVING_ON_PULLS if forecasts_pulls(setup) else 1.0
    stages = int(STAGES[DORMAND_PRINCE])
    noise = (nanoseconds(setup) / nanoseconds(setup, with_noise=False) - 1) * (1 if is_rough else 2)
    saving = stages * (1 + noise) / (stages + noise)
    return saving if saving > (_LEAST_ROUGH_SAVING if is_rough else 1) else 1.0
