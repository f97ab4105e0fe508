"""Adam, sign SGD and clipping: their speed, and whether their doubts are raised in time."""

import os
import subprocess
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import sgdatlas as sa
from benchmarks.engines import COMMITTEE, step_time
from benchmarks.timing import Line, best_in_turns, best_time, costlier, duration, faster
from sgdatlas.analyses.stability import rate_scale
from sgdatlas.engines import pilot
from sgdatlas.engines.predict import ode_curve
from sgdatlas.engines.theory.equations.step_size import step_time as time_of_step
from sgdatlas.model.setup import time_of_budget
from sgdatlas.numerics.slices import finish

ADAM = COMMITTEE.replace(optimizer="adam", gamma=0.5)
_BUDGET = 500
_PROBLEMS = (
    sa.Setup("linear", noise=0.01),
    sa.Setup("erf", p=2, noise=1e-3),
    sa.Setup("relu", p=2, noise=0.01),
    sa.Setup("he2", start="overlap", start_overlap=0.5, noise=0.01),
)
_STRAINS = (
    *({"optimizer": "adam", "beta1": 0, "beta2": beta} for beta in (0.999, 0.99, 0.95, 0.8, 0.3)),
    *({"optimizer": "adam", "beta1": beta} for beta in (0.9, 0.99, 0.997, 0.999)),
    *({"optimizer": "adam", "batch": batch} for batch in (8, 32, 128, 512)),
    *({"optimizer": "sign", "batch": batch} for batch in (1, 2, 4, 16, 64, 256)),
    *({"clip": 0.1 / batch**0.5, "batch": batch} for batch in (1, 2, 4, 16, 64, 256)),
    *({"optimizer": "adam", "train_second_layer": True, "second_layer_rate": η} for η in (14, 100)),
)


def _optax_step_time() -> float:
    """JAX is optional. JAX_PYTHON names another Python that has it, and optax."""
    script, sizes = Path(__file__).with_name("optax_peer.py"), ("p", "r", "d", "gamma", "noise")
    command = [os.environ.get("JAX_PYTHON", sys.executable), script]
    command += [str(getattr(ADAM, name)) for name in sizes]
    return float(subprocess.check_output(command, stderr=subprocess.DEVNULL))


def _curve_time(setup: sa.Setup) -> float:
    return best_time(partial(sa.theory, setup, time_of_budget(setup, _BUDGET), method="ode"))


def optimizers() -> Iterator[Line]:
    ours = partial(step_time, ADAM, 20_000)
    try:
        yield faster("Adam step, against optax", *best_in_turns(ours, _optax_step_time), 5)
    except subprocess.CalledProcessError:
        yield Line("Adam step. For its peer, install jax and optax", duration(ours()))
    chains = (partial(step_time, COMMITTEE.replace(clip=clip), 200_000) for clip in (0.1, 0))
    yield costlier("clipped SGD step, against a plain one", *best_in_turns(*chains), 1.5)
    for name, setup, baseline, goal in (
        ("Adam's risk curve, against SGD's", ADAM, COMMITTEE, 3),
        ("the same at d=100,000", ADAM.replace(d=10**5), COMMITTEE.replace(d=10**5), 3),
        ("sign SGD's risk curve", ADAM.replace(optimizer="sign"), COMMITTEE, 60),
        ("clipped SGD's risk curve", COMMITTEE.replace(clip=0.1), COMMITTEE, 60),
    ):
        times = best_in_turns(partial(_curve_time, setup), partial(_curve_time, baseline))
        yield costlier(name, *times, goal)


def _verdict_and_gap(setup: sa.Setup) -> tuple[str, float]:
    """The gap is the share by which the theory misses the median, a little earlier or later too."""
    h, slack = time_of_step(setup), 1 + pilot.TOLERANCE
    horizon = max(time_of_budget(setup, 40), 30 * h)
    times = h * np.unique(np.ceil(horizon * np.array([0.03, 0.1, 0.3, 0.6, 1]) / h))
    solve = partial(ode_curve.job, setup, times, method="steps", with_error=False)
    curve = finish(solve(with_pilot=False))
    is_doubted = "pilot_runs" in finish(solve()).attrs
    marks, places = np.unique([*times / slack, *times, *times * slack], return_inverse=True)
    medians = sa.simulate(setup, marks, 12).excess_risk.median("run").values[places].reshape(3, -1)
    theory = curve.excess_risk.values
    gap = np.maximum(theory / medians.max(axis=0), medians.min(axis=0) / theory).max() - 1
    return "a grave doubt" if not curve.holds else "a doubt" if is_doubted else "no doubt", gap


def optimizer_doubts() -> Iterator[Line]:
    """Strain each assumption of the equations, at d = 200."""
    gaps = defaultdict(list)
    with warnings.catch_warnings(action="ignore"):
        for setup in (each.replace(d=200, **strain) for each in _PROBLEMS for strain in _STRAINS):
            verdict, gap = _verdict_and_gap(setup.replace(gamma=rate_scale(setup) / 4))
            gaps[verdict].append(gap)
    for verdict, found in sorted(gaps.items()):
        off = sum(not gap <= pilot.TOLERANCE for gap in found)
        yield Line(f"optimizers' theories over 20% off, with {verdict}", f"{off} of {len(found)}")
