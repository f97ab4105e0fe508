"""A cost decides what a server refuses, and what `--dry-run` promises. Nothing here is timed."""

import math
import tracemalloc

import pytest

from samples import SMALL
from sgdatlas.numerics.slices import finish
from sgdatlas.studies.catalogue import computations

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", computations())
def test_it_knows_the_size_of_every_large_variable(name):
    call = computations()[name].bind(SMALL[name])
    cost, result = call.cost(), finish(call.job())
    for variable in {*result, *cost.sizes}:
        if variable in cost.sizes:
            # A graph's edges are random, and a short run records fewer steps.
            assert cost.sizes[variable] / 4 <= result[variable].size <= 1.5 * cost.sizes[variable]
        else:
            assert result[variable].size < 1000, variable
    assert 1e-4 < cost.seconds < 10  # a slip between seconds and nanoseconds is far outside


_TENSOR, _COLOURING = {"delta2": 0.5, "delta3": 1}, {"q": 3, "c": 6, "epsilon": math.inf}
_SPARSE = {"rho": 0.1, "delta": 0.01}


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("theory", {"p": 100, "t": 1e-3, "gamma": 1e-3}),
        ("simulate", {"p": 40, "t": 1e-3, "runs": 8}),
        ("retrieval.gamp", {"alpha": 3, "d": 700, "runs": 2}),
        ("retrieval.descent", {"alpha": 3, "d": 700, "t": 0.02, "runs": 2}),
        ("retrieval.wide_student", {"alpha": 3, "d": 500, "width": 100, "steps": 2, "runs": 2}),
        ("retrieval.dmft", {"alpha": 3, "m0": 0.3, "eta": 0.01, "t": 0.4, "solves": 2}),
        ("planted.block_model", {**_COLOURING, "n": 100_000}),
        ("planted.belief_propagation", {**_COLOURING, "n": 30_000, "steps": 2}),
        ("planted.block_race", {**_COLOURING, "n": 20_000, "steps": 4}),
        ("planted.sparse_race", {**_SPARSE, "n": 3000, "steps": 2}),
        ("planted.tensor_race", {**_TENSOR, "n": 250, "steps": 2}),
        ("planted.langevin_theory", {**_TENSOR, "m0": 0.1, "t": 5}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_it_knows_the_memory_of_large_work(name, settings, monkeypatch):
    monkeypatch.setenv("SGDATLAS_THREADS", "2")
    computation = computations()[name]
    call = computation.bind(settings)
    finish(call.job())  # compiling takes memory too
    tracemalloc.start()
    try:
        finish(call.job())
        used = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert call.cost().peak > 1e7, "the case is too small to show anything"
    assert 0.25 < used / call.cost().peak < 1.25
