import numpy as np
import pytest
import retrieval_twins as twins
import xarray as xr

import sgdatlas as sa
from sgdatlas.numerics.streams import data_streams
from sgdatlas.retrieval import dmft_steps

WARM = {"alpha": 3, "m0": 0.3, "eta": 0.01}
PERSISTENT = {"b": 0.5, "tau": 2}


@pytest.mark.parametrize("temperature", [0.0, 0.5])
def test_the_kernels_follow_their_twin_on_the_same_draws(temperature):
    model = dmft_steps.Model(3.0, 0.01, 1.0, 1.0, 0.0, temperature)
    paths, found = dmft_steps.new_solve(0.3, 12, 2048, 256, data_streams(0, range(8)))
    for t in range(13):
        dmft_steps.advance_paths(model, paths, found, t, 0, 64)
        dmft_steps.close_step(model, paths, found, t)
    normals = paths.normals.swapaxes(0, 1).reshape(13, -1)
    expected = twins.dmft(3, 0.3, 0.01, paths.teacher_fields.ravel(), normals, 256, temperature)
    for ours, theirs in zip(
        (found.m, found.loss, found.memory, found.noise), expected, strict=True
    ):
        np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("b", [1, 0.5])
def test_the_first_step_has_a_closed_form(b):
    found = sa.retrieval.dmft(**WARM, t=0.01, b=b, paths=200_000, solves=32)
    m1 = 0.3 / np.sqrt(1 - 0.91 * (0.12 - 1e-4 * (36 + 36 / b)))
    assert abs(found.m[1] - m1) < 4 * found.m_error[1] < 3e-4
    assert abs(found.loss[0] - 0.91) < 4 * found.loss_error[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "m", "loss"),
    [
        ({}, [0.432, 0.546, 0.644, 0.735], [0.437, 0.266, 0.167, 0.101]),
        (PERSISTENT, [0.402, 0.453, 0.484, 0.515], [0.576, 0.469, 0.397, 0.330]),
    ],
)
def test_it_agrees_with_an_independent_solver(options, m, loss):
    """Whose standard errors are 0.002 to 0.009 on m, and at most 0.005 on the loss."""
    found = sa.retrieval.dmft(**WARM, t=1, **options, solves=12).sel(t=[0.1, 0.25, 0.5, 1])
    assert (
        abs(found.m - m) < 3 * np.hypot(found.m_error.values, [0.002, 0.004, 0.006, 0.008])
    ).all()
    assert (abs(found.loss - loss) < 3 * np.hypot(found.loss_error, 0.005)).all()


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"b": 0.3}, PERSISTENT, {"temperature": 1}])
def test_it_is_within_the_error_of_simulation(options):
    theory = sa.retrieval.dmft(**WARM, t=0.5, **options, solves=16).sel(t=[0.1, 0.25, 0.5])
    runs = sa.retrieval.descent(**WARM, t=0.5, **options, d=500, runs=24).sel(t=theory.t)
    for name in ("m", "loss"):
        error = np.hypot(theory[f"{name}_error"], runs[name].std("run", ddof=1) / np.sqrt(24))
        assert (abs(theory[name] - runs[name].mean("run")) < 3.5 * error).all()
        assert error.max() < 0.02


def test_a_large_step_is_flagged_and_threads_change_nothing(monkeypatch):
    results = []
    for threads in "13":
        monkeypatch.setenv("SGDATLAS_THREADS", threads)
        results.append(sa.retrieval.dmft(**WARM, t=0.2, b=0.1, paths=2000, solves=5))
    xr.testing.assert_identical(*results)
    assert results[0].unstable
    assert not sa.retrieval.dmft(**WARM, t=0.02).unstable
