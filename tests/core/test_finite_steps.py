"""Large steps: the map of Arnaboldi et al. (2024)."""

import numpy as np
import pytest

import sgdatlas as sa

pytestmark = pytest.mark.slow

START = sa.Overlaps(M=[[0.2, -0.1]], Q=[[1, 0.1], [0.1, 0.8]], a=[1, 0.7])
STEPS = np.array([1, 2, 4, 8])


@pytest.mark.parametrize(
    ("h", "batch", "risks"),
    [
        (3, 1000, [0.11481, 0.06955, 0.0295, 0.00914]),
        (6, 4000, [0.05941, 0.02458, 0.00893, 0.005822]),
    ],
)
def test_the_map_has_its_check_values_and_sgd_follows_it(h, batch, risks):
    setup = sa.Setup("erf", gamma=2000 * h, batch=batch, start=START)
    curve = sa.theory(setup, h * STEPS, method="steps")
    assert curve.holds
    np.testing.assert_allclose(curve.excess_risk, risks, rtol=1e-3)
    np.testing.assert_allclose(
        sa.simulate(setup, h * STEPS, 16).excess_risk.mean("run"), risks, 0.05
    )


def test_small_steps_give_the_ode():
    setup, times = sa.Setup("erf", gamma=2, noise=0.01, start=START), [1, 10, 100]
    ode, steps = (sa.theory(setup, times, method=method) for method in ("ode", "steps"))
    np.testing.assert_allclose(steps.excess_risk, ode.excess_risk, rtol=1e-3)


def test_a_steep_spectrum_follows_the_exact_mean_of_each_mode():
    d, modes = 1000, np.arange(1, 1001.0)
    s, errors = d * modes**-1.5 / (modes**-1.5).sum(), modes**-2 / (modes**-2).sum()
    for _ in range(100):
        errors = (1 - 2 * s / d + 2 * (s / d) ** 2) * errors + (s / d) ** 2 * (errors.sum() + 1e-3)
    zero = sa.Overlaps(M=[[0]], Q=[[0]])
    setup = sa.Setup("linear", noise=1e-3, start=zero, inputs=sa.power_law(1.5, 2))
    curve = sa.theory(setup, [0.1], method="auto")
    assert curve.method == "steps"
    assert curve.excess_risk.item() == pytest.approx(errors.sum() / 2, rel=3e-3)


def test_the_critical_rate_of_a_large_batch_is_where_sgd_diverges():
    setup = sa.Setup("linear", d=100, batch=1000)
    critical = sa.critical_gamma(setup)
    assert critical == pytest.approx(2 * 1000 * 100 / 1101, rel=1e-3)
    for share, diverges in ((0.95, False), (1.05, True)):
        near = setup.replace(gamma=share * critical)
        assert sa.theory(near, [1000], method="steps").diverged == diverges
        assert (sa.simulate(near, [1000], 4).diverged == diverges).all()
