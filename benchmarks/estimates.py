"""Estimates of cost against the time taken, over seeded random calls."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np

import sgdatlas as sa
from benchmarks.timing import Line, duration
from sgdatlas.analyses.stability import rate_scale
from sgdatlas.model.computation import Call
from sgdatlas.numerics.slices import sharing_cores
from sgdatlas.studies.catalogue import computations

_CALLS, _LONGEST_ESTIMATE = 300, 1.0
_TOO_QUICK_TO_MATTER = 0.01  # seconds: anything less counts as this
_STUDENTS = "erf", "erf", "relu", "abs", "tanh", "linear", "square", "he2", "he3"
_OPTIONS: list[dict[str, Any]] = [
    *[{}] * 4,
    {"spherical": True},
    {"second_layer": "gaussian"},
    {"second_layer": "gaussian", "train_second_layer": True},
    {"weight_decay": 0.01},
    {"batch": 16},
    {"schedule": "power"},
    {"momentum": 0.999},
    {"inputs": sa.spectrum([4, 0.25], [0.2, 0.8])},
    {"inputs": sa.power_law(0.6)},
    {"loss": "log(cosh(y - f))"},
    {"loss": "absolute"},
]
# Each of these once took at least a hundred times its estimate.
HARD = {
    "abs with a Gaussian second layer, one cell": (
        "phase_diagram",
        {"student": "abs", "r": 2, "second_layer": "gaussian", "gamma": [1], "p": [4]},
    ),
    "mean field of square to t=10⁴": ("mean_field", {"student": "square", "p": 100, "t": 1e4}),
    "ReLU to t=1.5×10⁶": ("theory", {"student": "relu", "p": 4, "r": 2, "t": 1.5e6}),
    "the sphere with Δ=10⁶": ("theory", {"spherical": True, "noise": 1e6, "p": 4, "t": 1000}),
}


def random_call(rng: np.random.Generator) -> Call:
    def any_of(*options: Any) -> Any:
        return options[rng.integers(len(options))]

    problem = {"student": any_of(*_STUDENTS), "p": any_of(1, 2, 4, 8, 16), "r": any_of(1, 2, 4)}
    problem |= {"noise": any_of(0, 1e-3, 0.1), "d": any_of(100, 1000, 10**4), **any_of(*_OPTIONS)}
    gamma, t = rate_scale(sa.Setup(**problem)) * 10 ** rng.uniform(-2, 0), 10 ** rng.uniform(0, 5)
    name, own = any_of(
        *[("theory", {"t": t})] * 3,
        ("simulate", {"t": t, "runs": 8}),
        ("escape_time", {"t_max": t}),
        ("phase_diagram", {"gamma": [gamma / 3, gamma], "p": [problem["p"]], "refine": 0}),
        ("mean_field", {"t": t}),
    )
    return computations()[name].bind(problem | {"gamma": gamma} | own)


def timed(call: Call, most: float) -> tuple[float, float]:
    """Return the CPU time, or `most` if that runs out, and the longest wait between slices."""
    times = [time.process_time()]
    with sharing_cores(1):
        for _ in call.job():
            times.append(time.process_time())
            if times[-1] - times[0] > most:
                break
    return times[-1] - times[0], float(np.diff(times).max())


def measured(count: int, seed: int = 0) -> Iterator[tuple[Call, float, float, float]]:
    rng = np.random.default_rng(seed)
    while count:
        try:
            estimate = (call := random_call(rng)).cost().seconds
            if estimate > _LONGEST_ESTIMATE:
                continue
            timed(call, 0)  # loads its kernels
            yield call, estimate, *timed(call, 6 * max(estimate, _TOO_QUICK_TO_MATTER))
            count -= 1
        except ValueError:  # the options do not go together
            continue


def estimates() -> Iterator[Line]:
    for work, (name, settings) in HARD.items():
        timed(computations()[name].bind(settings | {"seed": 1}), 3)  # loads its kernels
        call = computations()[name].bind(settings)
        seconds, estimate = timed(call, 30)[0], call.cost().seconds
        yield Line(
            work, duration(seconds), duration(estimate), f"{seconds / estimate:.2g}× its estimate"
        )
    guessed, taken, waits = np.array([row[1:] for row in measured(_CALLS)]).T
    ratios = taken.clip(_TOO_QUICK_TO_MATTER) / guessed.clip(_TOO_QUICK_TO_MATTER)
    close = np.mean((ratios >= 1 / 5) & (ratios <= 5))
    found = f"{close:.0%} within 5×; {np.mean(ratios > 5):.0%} took longer"
    yield Line(
        f"{_CALLS} random calls", "", "", found, f"≥ 95% {'met' if close >= 0.95 else 'MISSED'}"
    )
    verdict = f"< 1 s {'met' if waits.max() < 1 else 'MISSED'}"
    yield Line("longest wait for Ctrl-C among them", duration(waits.max()), goal=verdict)
