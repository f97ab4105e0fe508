"""SGD escapes at several d: plain, with the oracle's schedule, or on a smoothed loss."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.polynomial import hermite_e, polynomial

from sgdatlas.analyses.escape import escapes
from sgdatlas.analyses.stability import rate_scale
from sgdatlas.engines.curves import HORIZON
from sgdatlas.engines.theory.single_index.drift import coefficients
from sgdatlas.engines.theory.single_index.smoothing import smoothed_slope
from sgdatlas.experiments.family import (
    FAMILY,
    MOST_STEPS,
    SMALLEST_D,
    THRESHOLD,
    Family,
    diffusion_time,
    escapes_within,
)
from sgdatlas.model.computation import computation
from sgdatlas.model.network.activations import Hermite
from sgdatlas.model.settings import RUNS
from sgdatlas.model.setup import Setup, loss_of, samples_per_time, student_of, teacher_of
from sgdatlas.numerics.slices import Job, Progress, as_part

_HORIZON_IN_MEANS = 5
_DIFFUSED_DIMENSIONS = [SMALLEST_D * 2**n for n in range(7)]
_RATE_SEARCH, _PILOT_RUNS = (0.5, 1, 2, 4), 16


class Trial(NamedTuple):
    """SGD runs of one series at one d, censored at `steps`."""

    series: str
    setup: Setup
    steps: float
    oracle: bool = False
    smoothing: float = 0.0
    rates: tuple[float, ...] = ()  # if any, pilot runs choose γ among these


def affordable(family: Family, most_steps: float) -> list[Trial]:
    """Double d for as long as the mean escape is expected within `most_steps`."""
    trials: list[Trial] = []
    for doublings in np.arange(0, 14, 0.5 if family.matched_power else 1):
        setup = family.at(SMALLEST_D * 2**doublings)
        expected = diffusion_time(setup)[0] * samples_per_time(setup)
        if trials and expected > most_steps:
            break
        trials.append(Trial("SGD", setup, _HORIZON_IN_MEANS * min(expected, most_steps)))
    return trials


def run_trials(trials: Sequence[Trial], runs: int) -> Job[xr.Dataset]:
    """Return `samples` over (run, trial), cheapest trials first. NaN is not yet run."""
    samples, costs = np.full((runs, len(trials)), np.nan), np.array([t.steps for t in trials])

    def result() -> xr.Dataset:
        coordinates = {
            "series": ("trial", [trial.series for trial in trials]),
            "d": ("trial", [trial.setup.d for trial in trials]),
        }
        return xr.Dataset(
            {"samples": (("run", "trial"), samples.copy()), "horizon": ("trial", costs)},
            coordinates,
        )

    done = 0.0
    for n in np.argsort(costs, kind="stable"):
        trial, share = trials[n], costs[n] / costs.sum()
        gamma, medians = trial.setup.gamma, []
        for rate in trial.rates:
            pilot = yield from as_part(_runs_of(trial, rate, _PILOT_RUNS, 1), done, 0, result)
            medians.append(float(pilot.samples.median()))
            gamma = trial.rates[int(np.argmin(medians))]
        # Fresh data, so that having picked the luckiest rate does not flatter the result.
        samples[:, n] = (
            yield from as_part(_runs_of(trial, gamma, runs, 0), done, share, result)
        ).samples
        done += share
    yield Progress(1.0, result)


def _runs_of(trial: Trial, gamma: float, runs: int, repeat: int) -> Job[xr.Dataset]:
    # A seed of its own for each d, so that the points of a fit are independent.
    seed = (trial.setup.seed * 1_000_003 + 2 * trial.setup.d + repeat) % 2**63
    setup = trial.setup.replace(gamma=gamma, seed=seed)
    t_max = min(trial.steps / samples_per_time(setup), HORIZON.high)
    return escapes.job(
        setup, "sgd", t_max=t_max, runs=runs, oracle=trial.oracle, smoothing=trial.smoothing
    )


def bottleneck_rate(setup: Setup, radius: float = 0.0) -> float:
    """Return the lowest, over the climb from 1/√d, of the best rate for the current overlap.

    It only centres a search, so the χ² in a smoothed step is taken to be Gaussian.
    """
    overlaps = np.geomspace(setup.d**-0.5, THRESHOLD, 8)
    student = student_of(setup)
    if not (radius and isinstance(student, Hermite)):
        return float(np.abs(coefficients(setup).best_rate(overlaps)).min())
    z, mass = hermite_e.hermegauss(20)
    field, v, length = np.meshgrid(z, z, z, indexing="ij")
    mass = np.einsum("i,j,k", *[mass / mass.sum()] * 3)
    outside = (v * v + setup.d - 2 + math.sqrt(2 * setup.d - 4) * length) / (setup.d - 1)
    slope = polynomial.polyval2d(outside, field, smoothed_slope(student, radius, setup.d))
    rates = []
    for m in overlaps:
        label = student(m * field + math.sqrt(1 - m * m) * v)
        signal = (mass * label * slope * v).sum() * math.sqrt(1 - m * m)
        rates.append(abs(signal) / (m * (mass * (label**2 + setup.noise) * slope**2).sum()))
    return float(min(rates))


def tuned(family: Family, d: int, steps: float, smoothed: bool) -> Trial:
    """Return plain SGD, or the loss smoothed over the radius d^¼, with a search for its best γ."""
    setup = family._replace(loss="correlation" if smoothed else family.loss).at(d)
    radius = d**0.25 * smoothed
    centre = bottleneck_rate(setup, radius) or rate_scale(setup) / 8  # with no signal, any will do
    rates = tuple(min(factor * centre, 1e6) for factor in _RATE_SEARCH)
    return Trial("smoothing" if smoothed else "plain", setup, steps, smoothing=radius, rates=rates)


@computation(
    "single_index.ladder",
    MOST_STEPS,
    RUNS,
    subject=FAMILY,
    cost=lambda family, most_steps, runs: escapes_within(family, 3 * most_steps, runs),
    shown=("samples", "horizon"),
    is_function=False,
)
def ladder(family: Family, most_steps: float = 2e6, runs: int = 48) -> Job[xr.Dataset]:
    """SGD's samples to escape, doubling d while the steps allow.

    The diffusion's mean samples are `expected`, at each `dimension` up to 1024, if it is trusted.
    """
    setups = [family.at(d) for d in _DIFFUSED_DIMENSIONS]
    times, trusted = np.transpose([diffusion_time(setup) for setup in setups])
    samples = np.where(trusted, times * [samples_per_time(setup) for setup in setups], np.nan)
    expected = xr.DataArray(samples, {"dimension": _DIFFUSED_DIMENSIONS})

    def whole(step: Progress[xr.Dataset]) -> xr.Dataset:
        return step.result().assign(expected=expected).assign_attrs(family.described())

    for step in run_trials(affordable(family, most_steps), runs):
        yield Progress(step.fraction, partial(whole, step))


@computation(
    "single_index.speed_ups",
    MOST_STEPS,
    RUNS,
    subject=FAMILY,
    cost=lambda family, most_steps, runs: escapes_within(family, 6 * most_steps, runs + 64),
    shown=("samples", "horizon"),
    is_function=False,
)
def speed_ups(family: Family, most_steps: float = 2e6, runs: int = 32) -> Job[xr.Dataset]:
    """Plain SGD against the oracle and smoothing.

    Plain SGD and smoothing, each at its own best γ, and the oracle's schedule. Only the square and
    the correlation loss have an oracle, so another loss, or lookahead, is the series "chosen".
    """
    is_chosen = loss_of(family.at()).feedback is None or bool(family.lookahead)
    plain = family._replace(loss="square", lookahead=0.0) if is_chosen else family
    units = student_of(plain.at()), teacher_of(plain.at())
    has_variants = all(isinstance(unit, Hermite) for unit in units) and family.teacher is None
    if not (has_variants or is_chosen):
        raise ValueError(
            "the oracle and smoothing need one polynomial activation for student and teacher; "
            "try another loss, or lookahead"
        )
    leader = plain if plain.exponent else family
    matched = leader._replace(gamma=leader.suitable_gamma(), power=leader.matched_power)
    trials = []
    for _, setup, steps, *_ in affordable(matched, most_steps)[::-1][:8:2]:
        trials.append(tuned(plain, setup.d, steps / 2, False))
        if has_variants:
            trials.append(tuned(plain, setup.d, steps / 2, True))
            oracle = plain.at(setup.d).replace(gamma=setup.gamma)
            trials.append(Trial("oracle", oracle, steps / 2, oracle=True))
        if is_chosen:
            trials.append(tuned(family, setup.d, steps / 2, False)._replace(series="chosen"))
    return run_trials(trials, runs)
