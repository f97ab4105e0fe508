"""How many samples escape takes, as d, γ, the width or the algorithm changes.

Single-index problems start at the typical overlap m = 1/√d and escape at |m| = 1/2.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.polynomial import hermite_e, polynomial

from sgdatlas.model.activations import Activation, Hermite, information_exponent
from sgdatlas.model.overlaps import Overlaps
from sgdatlas.model.setup import Setup, samples_per_time, student_of
from sgdatlas.numerics.jit import Array
from sgdatlas.numerics.slices import Job, Progress, as_part, finish
from sgdatlas.online import diffusion
from sgdatlas.online.curves import HORIZON, simulation_job, theory_job
from sgdatlas.online.escape import escape_job
from sgdatlas.online.scalar_chain import smoothed_slope
from sgdatlas.online.single_index import coefficients
from sgdatlas.online.stability import rate_scale

THRESHOLD = 0.5
SMALLEST_D = 16
_HORIZON_IN_MEANS = 5
_COARSE_POINTS = 2001
_RATE_SEARCH, _PILOT_RUNS = (0.5, 1, 2, 4), 16


class Family(NamedTuple):
    """A single-index problem at every d, with γ = gamma·(d/reference_d)^−power."""

    activation: str | Activation
    gamma: float
    reference_d: int
    power: float = 0.0
    noise: float = 0.0
    seed: int = 0
    loss: str = "square"

    def at(self, d: float | None = None) -> Setup:
        d = round(d or self.reference_d)
        gamma = min(max(self.gamma * (d / self.reference_d) ** -self.power, 1e-30), 1e6)
        shared = {"noise": self.noise, "seed": self.seed, "loss": self.loss}
        start = Overlaps(M=[[d**-0.5]])
        return Setup(self.activation, d=d, gamma=gamma, spherical=True, start=start, **shared)  # type: ignore[arg-type]

    @property
    def exponent(self) -> int:
        spectrum = student_of(self.at()).spectrum
        return information_exponent(spectrum, spectrum) or len(spectrum)

    @property
    def matched_power(self) -> float:
        """The slowest decay of γ with d that keeps the signal above the noise at the start."""
        return max(0.0, self.exponent / 2 - 1)

    def suitable_gamma(self) -> float:
        """Half the best rate at the start, and well inside the stable range."""
        setup = self.at()
        best = float(coefficients(setup).best_rate(np.array(setup.d**-0.5)))
        return min(abs(best) / 2, rate_scale(setup) / 4)

    def predicted(self, d: Array) -> Array:
        """Return the samples up to a constant: d, d log d or d^(k*−1) if γ is matched."""
        time = np.log(d) if self.exponent == 2 else d**self.matched_power
        return time * d ** (1 + self.power)


def diffusion_time(setup: Setup, points: int = _COARSE_POINTS) -> tuple[float, bool]:
    time, jumps = diffusion.mean_time(setup, setup.d**-0.5, 1.0, THRESHOLD, points)
    return (time if time < HORIZON.high else math.inf), jumps < diffusion.TRUSTED_BELOW


def theory_against_d(family: Family, dimensions: Sequence[float]) -> Job[xr.Dataset]:
    """Return the samples to escape by the `ode` and the `diffusion`, and if that is `trusted`."""
    setups = [family.at(d) for d in dimensions]
    found = np.full((3, len(setups)), np.nan)

    def result() -> xr.Dataset:
        ode, mean = found[:2] * [samples_per_time(setup) for setup in setups]
        variables = {"ode": ("d", ode), "diffusion": ("d", mean), "trusted": ("d", found[2] == 1)}
        return xr.Dataset(variables, {"d": [setup.d for setup in setups]})

    for n, setup in enumerate(setups):
        found[0, n] = finish(escape_job(setup, t_max=HORIZON.high, with_error=False)).time
        found[1:, n] = diffusion_time(setup)
        yield Progress((n + 1) / len(setups), result)


def escape_map(
    family: Family, rates: Sequence[float], dimensions: Sequence[float]
) -> Job[xr.Dataset]:
    """Return the diffusion's `samples_per_dim` to escape, and whether it is `trusted`."""
    found = np.full((2, len(dimensions), len(rates)), np.nan)

    def result() -> xr.Dataset:
        cells = ("d", "gamma")
        variables = {
            "samples_per_dim": (cells, found[0] / rates),
            "trusted": (cells, found[1] == 1),
        }
        return xr.Dataset(variables, {"d": list(dimensions), "gamma": list(rates)})

    for row, d in enumerate(dimensions):
        setup = family.at(d)
        found[:, row] = np.transpose([diffusion_time(setup.replace(gamma=g), 801) for g in rates])
        yield Progress((row + 1) / len(dimensions), result)


class Trial(NamedTuple):
    """SGD runs of one series at one d, censored at `steps`."""

    series: str
    setup: Setup
    steps: float
    oracle: bool = False
    smoothing: float = 0.0
    rates: tuple[float, ...] = ()  # if any, pilot runs choose γ among these


def affordable(family: Family, series: str, most_steps: float) -> list[Trial]:
    """Double d for as long as the mean escape is expected within `most_steps`."""
    trials: list[Trial] = []
    for doublings in np.arange(0, 14, 0.5 if family.exponent > 2 else 1):
        setup = family.at(SMALLEST_D * 2**doublings)
        expected = diffusion_time(setup)[0] * samples_per_time(setup)
        if trials and expected > most_steps:
            break
        trials.append(Trial(series, setup, _HORIZON_IN_MEANS * min(expected, most_steps)))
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
    return escape_job(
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
    rates = tuple(min(factor * bottleneck_rate(setup, radius), 1e6) for factor in _RATE_SEARCH)
    return Trial("smoothing" if smoothed else "plain", setup, steps, smoothing=radius, rates=rates)


def speed_ups(family: Family, most_steps: float, runs: int) -> Job[xr.Dataset]:
    """Plain SGD and smoothing, each at its own best γ, and the oracle's schedule."""
    matched = family._replace(gamma=family.suitable_gamma(), power=family.matched_power)
    trials = []
    for _, setup, steps, *_ in affordable(matched, "", most_steps)[::-1][:8:2]:
        trials += [tuned(family, setup.d, steps / 2, smoothed) for smoothed in (False, True)]
        trials.append(Trial("oracle", setup, steps / 2, oracle=True))
    return run_trials(trials, runs)


def paths(family: Family, most_steps: float, runs: int, shown: int) -> Job[xr.Dataset]:
    """Return paths m(t) by the ODE and SGD, SGD's escape times, and the diffusion's survival."""
    setup = family.at()
    mean, trusted = diffusion_time(setup)
    horizon = min(3 * mean, most_steps / samples_per_time(setup))
    times, alive = diffusion.survival(setup, setup.d**-0.5, 1.0, THRESHOLD, horizon)
    found = xr.Dataset({"survival": ("t", alive)}, {"t": times}, {"trusted": int(trusted)})
    found["ode"] = "t", finish(theory_job(setup, times, with_error=False)).M.values[:, 0, 0]
    done, share = 0.0, shown / (shown + runs / 2)
    for step in simulation_job(setup, times, shown):
        found = found.assign(sgd=(("path", "t"), step.result().M.values[..., 0, 0].copy()))
        yield Progress(done := 0.99 * share * step.fraction, found.copy)
    for step in escape_job(setup, "sgd", t_max=horizon, runs=runs):
        found = found.assign(escape=("run", step.result().time.values))
        yield Progress(1.0 if step.fraction == 1 else done + (1 - done) * step.fraction, found.copy)


def against_width(
    d: int, noise: float, seed: int, widths: Sequence[int], fall: float, runs: int
) -> Job[xr.Dataset]:
    """Return n/d for the risk of phase retrieval to lose the share `fall`, with γ = p/20.

    The `annealed` ODE starts every unit at the typical overlap. The `quenched` ODE and `sgd` start
    each run at random.
    """
    found = np.full((3, runs, len(widths)), np.nan)

    def result() -> xr.Dataset:
        names = ("annealed", "quenched", "sgd")
        return xr.Dataset(
            {n: (("run", "p"), x.copy()) for n, x in zip(names, found, strict=True)},
            {"p": list(widths)},
        )

    shares = np.outer([0.01, 0.1, 1], widths) / (1.11 * sum(widths))
    for row, column in np.ndindex(shares.shape):
        p = widths[column]
        setup = Setup("square", p=p, d=d, gamma=p / 20, noise=noise, seed=seed, spherical=True)
        if row == 0:
            alike = np.full((p, p), 1 / d) + (1 - 1 / d) * np.eye(p)
            setup = setup.replace(start=Overlaps(M=np.full((1, p), d**-0.5), Q=alike))
        job = escape_job(
            setup, "sgd" if row == 2 else "ode", "risk", fall, 20, runs if row else 1, row > 0
        )
        done = shares.ravel()[: row * len(widths) + column].sum()
        found[row, :, column] = (
            yield from as_part(job, done, float(shares[row, column]), result)
        ).samples / d
    yield Progress(1.0, result)
