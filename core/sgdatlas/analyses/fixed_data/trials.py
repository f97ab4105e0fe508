"""Runs of SGD on a fixed data set, and what they are judged by."""

import math
from collections.abc import Generator
from typing import NamedTuple

import numpy as np
import xarray as xr

from sgdatlas.analyses.summaries import ranked
from sgdatlas.engines.simulate import sgd_curves
from sgdatlas.engines.theory.equations.scales import target_risk
from sgdatlas.engines.theory.fixed_data.population import least_test_risk
from sgdatlas.model.computation import Call
from sgdatlas.model.data.fixed.given import GivenData
from sgdatlas.model.refusals import refuse
from sgdatlas.model.settings import SAMPLES_PER_DIM
from sgdatlas.model.setup import Setup, check_setup, classifies, on_fresh_samples
from sgdatlas.numerics.jit import Array

_MARKS, _DECADES = 31, 3  # ten to a decade, up to the budget


def check_fixed(setup: Setup) -> Setup:
    if check_setup(setup).dataset is None:
        raise refuse("dataset", None, "α, 'digits' or a data set of your own")
    if isinstance(setup.dataset, GivenData) and not len(setup.dataset.test.z):
        raise refuse("dataset", setup.dataset, "one with rows to test on")
    return setup


def judged_by(setup: Setup) -> str:
    return "wrong_signs" if classifies(setup) else "test_risk"


def target_of(setup: Setup, share: float) -> float:
    """Return the value of `judged_by` that counts as learned, as `target_risk` does in one pass."""
    if not (isinstance(data := setup.dataset, GivenData) and data.train.y is not None):
        floor = 0.0 if classifies(setup) else least_test_risk(setup)
        return floor + target_risk(on_fresh_samples(setup), share)
    assert data.test.y is not None
    if data.has_classes:
        constant_error = (1 - abs(float(data.test.y.mean()))) / 2
        return constant_error * 2 * math.asin(math.sqrt(share)) / math.pi
    return share * float(data.test.y.var()) / 2


def budgets_up_to(samples_per_dim: float) -> Array:
    """Return the n/d to record at. They are round, so that one can be typed as a budget."""
    earlier = [float(f"{x:.2g}") for x in samples_per_dim * np.logspace(-_DECADES, 0, _MARKS)[:-1]]
    return np.array([*sorted({x for x in earlier if x >= SAMPLES_PER_DIM.low}), samples_per_dim])


def runs_of(setup: Setup, samples_per_dim: float, runs: int, keep_weights: bool = False) -> Call:
    budgets = budgets_up_to(samples_per_dim)
    return sgd_curves(setup, samples_per_dim=budgets, runs=runs, keep_weights=keep_weights)


def computed(call: Call) -> Generator[float, None, xr.Dataset]:
    for step in call.job():
        yield step.fraction
    return step.result()


class Trial(NamedTuple):
    """The median of some runs, at each of `budgets`."""

    budgets: Array
    medians: dict[str, Array]
    judged: Array

    @property
    def best(self) -> int:
        return int(self.judged.argmin())


def trial(setup: Setup, samples_per_dim: float, runs: int) -> Generator[float, None, Trial]:
    found = yield from computed(runs_of(setup, samples_per_dim, runs))
    names = ("excess_risk", "wrong_signs", "test_risk", "train_risk")
    medians = {name: ranked(found[name].values, [0.5])[0] for name in names if name in found}
    if "test_risk" not in medians:
        medians["test_risk"] = medians["excess_risk"] + least_test_risk(setup)
    return Trial(found.samples_per_dim.values, medians, medians[judged_by(setup)])
