import numba
import numpy as np
import pytest

import sgdatlas as sa
from sgdatlas.engines.events import Outcome
from sgdatlas.engines.theory.solver import costs, ode
from sgdatlas.model.network.starts import draw_start
from sgdatlas.model.network.state import state_of
from sgdatlas.numerics import trends
from sgdatlas.numerics.lanes import padded_zeros


@numba.njit
def carry_ahead(trend, points, gaps, values, ahead, out):
    for n in range(gaps.size):
        trends.record(trend, gaps[n], values[n])
    trends.extrapolate(trend, points, ahead, out)
    return trends.error_growth(trend, points, ahead)


def extrapolated(times, values, ahead, points):
    size = values.shape[1]
    padded, out = padded_zeros(*values.shape), padded_zeros(size)
    padded[:, :size] = values
    gaps = np.diff(times, prepend=-1)
    growth = carry_ahead(trends.new_trend(size), points, gaps, padded, ahead, out)
    return out[:size], growth


@pytest.mark.parametrize("points", range(1, trends.POINTS + 1))
@pytest.mark.parametrize("count", [trends.POINTS, 12])
def test_a_trend_is_the_polynomial_through_the_last_values(count, points):
    rng = np.random.default_rng(0)
    times, values = rng.uniform(0.2, 1, count).cumsum(), rng.standard_normal((count, 11))
    fit = np.polyfit(times[-points:] - times[-2], values[-points:], points - 1)
    expected = np.polyval(fit, times[-1] - times[-2] + 0.7)
    np.testing.assert_allclose(extrapolated(times, values, 0.7, points)[0], expected, rtol=1e-9)


@pytest.mark.parametrize("points", range(1, trends.POINTS + 1))
def test_the_error_growth_is_the_miss_on_the_next_power(points):
    times = np.array([0.0, 0.3, 0.5, 1.2, 1.4, 2.0])
    (value,), growth = extrapolated(times, times[:, None] ** points, 0.5, points)
    assert 2.5**points - value == pytest.approx(growth, rel=1e-12)


def solved(setup, horizon, rtol=costs.DEFAULT_RTOL):
    outcome = Outcome(np.empty(100))
    list(
        ode.solve(
            setup, state_of(draw_start(setup)), np.linspace(0, horizon, 100), outcome, rtol=rtol
        )
    )
    return outcome


def work(setup, outcome):
    drift = costs.nanoseconds(setup, with_noise=False)
    return outcome.evaluations * drift + outcome.noise_terms * (costs.nanoseconds(setup) - drift)


def without_forecasts(monkeypatch):
    new_forecast = ode.new_forecast
    monkeypatch.setattr(ode, "new_forecast", lambda size, _, *rest: new_forecast(size, 1.0, *rest))


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"gamma": 20},
        {"spherical": True},
        {"train_second_layer": True},
        {"batch": 4, "weight_decay": 1e-3},
        {"loss": "correlation", "spherical": True},
        {"schedule": "step", "schedule_onset": 100},
        {"schedule": "power", "schedule_onset": 30},
        {"student": sa.hermite(0, 1, 0.5, 0.3, 0.2), "gamma": 0.1},
    ],
    ids=lambda changes: "-".join(changes) or "plain",
)
def test_forecasts_save_work_and_keep_the_accuracy(changes, monkeypatch):
    setup = sa.Setup(**{"p": 8, "r": 4, "gamma": 8, "noise": 1e-3, **changes})
    forecast = solved(setup, 300)
    without_forecasts(monkeypatch)
    plain, precise = solved(setup, 300), solved(setup, 300, rtol=1e-8)
    assert plain.noise_terms == plain.evaluations
    assert work(setup, forecast) < work(setup, plain)
    np.testing.assert_allclose(forecast.risks, precise.risks, rtol=costs.DEFAULT_RTOL)


def test_a_poor_forecast_is_redone_and_does_not_stall_the_solver(monkeypatch):
    setup = sa.Setup(
        p=8, r=3, d=278654, gamma=9.42108608986894, noise=1e-3, seed=45, weight_decay=1e-3
    )
    forecast = solved(setup, 3532.9)
    without_forecasts(monkeypatch)
    plain = solved(setup, 3532.9)
    assert work(setup, forecast) < work(setup, plain)
    np.testing.assert_allclose(forecast.risks, plain.risks, rtol=costs.DEFAULT_RTOL)


def test_a_sampled_noise_term_is_never_forecast():
    outcome = solved(sa.Setup("relu", p=4, r=2, gamma=1), 20)
    assert outcome.noise_terms == outcome.evaluations > 0


@pytest.mark.parametrize(
    "changes",
    [
        {"loss": "log(cosh(y - f))"},
        {"loss": "log(cosh(y - f))", "noise": 0, "train_second_layer": True},
        {"loss": "sqrt(0.01 + (y - f)^2)", "gamma": 0.5},
        {"lookahead": 0.5, "spherical": True},
    ],
    ids=lambda changes: "-".join(changes),
)
def test_smooth_sampled_pulls_are_forecast_as_accurately(changes, monkeypatch):
    setup = sa.Setup(**{"p": 4, "r": 2, "gamma": 6, "noise": 1e-3, **changes})
    forecast = solved(setup, 300)
    without_forecasts(monkeypatch)
    plain = solved(setup, 300)
    assert forecast.noise_terms < plain.noise_terms / 2
    np.testing.assert_allclose(forecast.risks, plain.risks, rtol=costs.DEFAULT_RTOL)


def test_a_rough_solve_with_a_sampled_noise_term_takes_stiff_steps_on_its_floor():
    setup = sa.Setup("relu", p=8, r=2, gamma=17.8, noise=1e-3)
    # Steps held back by stability would need over 20,000 evaluations.
    assert solved(setup, 2e4, rtol=0.3).evaluations < 12_000
