"""What a run on a fixed data set would have done on samples that never repeat."""

import math
from collections.abc import Generator
from contextlib import suppress

import numpy as np
import xarray as xr

from sgdatlas.analyses.fixed_data.trials import budgets_up_to, check_fixed, computed, runs_of, trial
from sgdatlas.engines.predict import ode_curve
from sgdatlas.engines.results import attributes
from sgdatlas.engines.theory.fixed_data.population import least_test_risk
from sgdatlas.model.computation import Cost, computation
from sgdatlas.model.data.fixed.given import GivenData
from sgdatlas.model.refusals import NoTheoryError
from sgdatlas.model.settings import SAMPLES_PER_DIM
from sgdatlas.model.setup import SETUP, Setup, classifies, on_fresh_samples, sample_count
from sgdatlas.numerics.jit import Array
from sgdatlas.numerics.slices import Job, Task, reporting

_RUNS = 5  # an odd few, for a median
_MOST_NUMBERS = 8e6  # in a twin
Curves = dict[str, Array]


def _twin_rows(setup: Setup, samples_per_dim: float) -> int:
    return max(
        int(setup.batch), min(math.ceil(samples_per_dim * setup.d), int(_MOST_NUMBERS / setup.d))
    )


def _on_twin(setup: Setup, samples_per_dim: float) -> Generator[float, None, tuple[Array, Curves]]:
    """One epoch of a twin is one pass. It is as large as memory allows."""
    assert isinstance(setup.dataset, GivenData)
    rows = _twin_rows(setup, samples_per_dim)
    twin = setup.replace(dataset=setup.dataset.twin(rows), order="shuffle", batch=int(setup.batch))
    run = yield from trial(twin, min(samples_per_dim, rows / setup.d), 1)
    return run.budgets, run.medians


def _on_gaussians(
    setup: Setup, samples_per_dim: float
) -> Generator[float, None, tuple[Array, Curves]]:
    fresh, budgets = on_fresh_samples(setup), budgets_up_to(samples_per_dim)
    with suppress(NoTheoryError):
        found = yield from computed(ode_curve(fresh, samples_per_dim=budgets, with_error=False))
        curves = {"test_risk": found.excess_risk.values + least_test_risk(setup)}
        return budgets, curves | {name: found[name].values for name in {"wrong_signs"} & {*found}}
    return budgets, (yield from trial(fresh, samples_per_dim, _RUNS)).medians


def _cost(setup: Setup, samples_per_dim: float) -> Cost:
    if not isinstance(check_fixed(setup).dataset, GivenData):
        return (
            ode_curve(on_fresh_samples(setup), samples_per_dim=samples_per_dim)
            .cost()
            ._replace(sizes={})
        )
    rows = _twin_rows(setup, samples_per_dim)
    seconds, memory, _ = runs_of(setup, min(samples_per_dim, rows / setup.d), 1).cost()
    drawing = (
        1e-9 * setup.d * (rows * (100 + 10 * setup.p) + (rows + sample_count(setup)) * setup.d / 10)
    )
    return Cost(seconds + drawing, memory + 3e7 + 8 * rows * setup.d)


@computation(
    "fixed_data.fresh",
    SAMPLES_PER_DIM,
    subject=SETUP,
    cost=_cost,
    shown=("fresh_test_risk",),
    is_function=False,
)
def fresh_samples(setup: Setup, samples_per_dim: float = 500) -> Job[xr.Dataset]:
    """The test risk that the same steps would have on fresh samples.

    It is that of the theory of one pass or, where none holds, the median of a few runs. For given
    data the fresh samples are Gaussian, with its means and covariances, and so are the test rows.
    Then the curve ends early if they would hold over 8 million numbers.
    """
    names = ["test_risk", *["wrong_signs"] * classifies(check_fixed(setup))]
    found = {"budgets": np.zeros(0)} | dict.fromkeys(names, np.zeros(0))

    def work() -> Task:
        solve = _on_twin if isinstance(setup.dataset, GivenData) else _on_gaussians
        budgets, curves = yield from solve(setup, samples_per_dim)
        found.update(curves, budgets=budgets)

    def result() -> xr.Dataset:
        epochs = found["budgets"] * setup.d / sample_count(setup)
        status = "completed" if epochs.size else "running"
        variables = {f"fresh_{name}": ("epochs", found[name]) for name in names}
        about = attributes(setup, samples_per_dim=samples_per_dim, status=status)
        return xr.Dataset(variables, {"epochs": epochs}, about)

    return reporting(work(), result)
