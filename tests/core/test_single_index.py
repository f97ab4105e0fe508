"""The diffusion, the exponents, and what speeds up the escape."""

import numpy as np
import pytest
from scipy import integrate, stats

import sgdatlas as sa
from sgdatlas.engines.overlaps.scalar_chain import smoothed_slope
from sgdatlas.engines.theory.single_index import diffusion
from sgdatlas.engines.theory.single_index import drift as single_index
from sgdatlas.experiments import complexity
from sgdatlas.experiments.exponents import fit_power_law
from sgdatlas.experiments.family import Family
from sgdatlas.experiments.trials import affordable, run_trials, tuned
from sgdatlas.numerics.slices import finish

pytestmark = pytest.mark.slow

M = np.linspace(-0.9, 0.9, 7)


def test_moments_match_their_closed_forms():
    square, he3 = (
        single_index.coefficients(Family(name, 1, 99, noise=0.3).at()) for name in ("square", "he3")
    )
    np.testing.assert_allclose(square.spread(M), 4 * (1 - M**2) * (12.3 + 12 * M**2 - 24 * M**4))
    np.testing.assert_allclose(he3.noise(M), 96.9 + 36 * M**2 - 186 * M**3 + 54 * M**4)
    assert he3.signal(1e-6) == pytest.approx(3e-12)


@pytest.mark.parametrize(
    ("name", "d", "gamma", "expected", "trusted"),
    [
        ("he2", 100, 0.1, 1.407, True),
        ("he2", 1000, 0.1, 2.240, True),
        ("he2", 10**8, 0.1, 6.348, True),
        ("he3", 64, 0.004, 5.713, True),
        ("he3", 64, 0.02, 20.8, False),
        ("he3", 10**6, 3e-5, 788.3, True),
    ],
)
def test_diffusion_check_values(name, d, gamma, expected, trusted):
    result = sa.escape_time(Family(name, gamma, d).at(), "diffusion")
    assert float(result.time) == pytest.approx(expected, rel=1e-3)
    assert bool(result.trusted) == trusted


@pytest.mark.parametrize("d", [10**8, 10**9])
def test_diffusion_closed_form_at_huge_d(d):
    """Near 0 the overlap is an unstable Ornstein–Uhlenbeck process; after that, the ODE."""
    growth, spread = 2 - 6 * 0.1, np.sqrt(0.1 * 12 / (2 * (2 - 6 * 0.1)))
    luck = integrate.quad(
        lambda z: np.log(abs(1 + spread * z)) * stats.norm.pdf(z), -10, 10, points=[-1 / spread]
    )[0]
    time = sa.escape_time(Family("he2", 0.1, d).at(), "diffusion").time
    assert float(time) == pytest.approx((np.log(d / 3) / 2 - luck) / growth, rel=1e-4)


def test_a_barrier_too_high_to_count_is_never():
    assert sa.escape_time(Family("he3", 0.02, 10**9).at(), "diffusion").censored


def test_escape_times_follow_the_diffusions_distribution():
    setup = Family("he2", 0.1, 1000).at()
    times, alive = diffusion.survival(setup, 1000**-0.5, 1.0, 0.5, 12)
    assert np.trapezoid(alive, times) == pytest.approx(2.240, rel=2e-3)
    escapes = sa.escape_time(setup, "sgd", runs=1000).time
    assert stats.kstest(escapes, lambda t: 1 - np.interp(t, times, alive)).pvalue > 1e-3


def test_fixed_points_swap_at_the_critical_rate():
    below, above = (
        single_index.fixed_points(Family("square", g, 99, noise=0.5).at()) for g in (0.1, 0.2)
    )
    inner = np.sqrt(1 - 2 * 0.1 * 0.5 / (4 * (1 - 0.6)))
    np.testing.assert_allclose(below[0], [-inner, 0, inner], atol=1e-3)
    assert (below[1].tolist(), above[1].tolist()) == ([True, False, True], [True])


def test_the_fit_is_unbiased_under_censoring_and_its_interval_covers():
    rng, x = np.random.default_rng(0), np.geomspace(10, 1000, 5)
    fits = []
    for _ in range(200):
        values = x**2 * rng.lognormal(size=(30, 5))
        fits.append(fit_power_law(x, np.where(values > 7e5, np.inf, values), 7e5))
    assert np.mean([fit.exponent for fit in fits]) == pytest.approx(2, abs=0.015)
    assert 0.9 < np.mean([abs(fit.exponent - 2) < fit.error for fit in fits]) < 0.99
    assert fit_power_law(x, np.full((30, 5), np.inf), 7e5) is None


@pytest.mark.parametrize("name", ["linear", "he2", "he3"])
def test_fitted_exponents_agree_with_the_theory(name):
    family = Family(name, 1, 100)
    family = family._replace(gamma=family.suitable_gamma(), power=family.matched_power)
    found = finish(run_trials(affordable(family, 3e6)[-5:], 96))
    d = found.d.values
    fit = fit_power_law(d, found.samples.values, found.horizon.values)
    predicted = np.polyfit(np.log(d), np.log(family.predicted(d)), 1)[0]
    # The laws are asymptotic: the time from 1/√d to ½ has corrections of relative size 2/√d.
    assert abs(fit.exponent - predicted) < 1.5 * fit.error + 2 / np.sqrt(d[0])
    assert fit.error < 0.2


def test_the_smoothed_slope_matches_its_closed_form_for_he3():
    s, d, field, norm = 1.7, 30, 0.8, 33.0

    def smoothed(x):
        return (x**3 - 3 * x + 3 * s * s * x * ((norm - x * x) / (d - 1) - 1)) / (
            6 * (1 + s * s) ** 3
        ) ** 0.5

    slope = np.polynomial.polynomial.polyval2d(
        (norm - field**2) / (d - 1), field, smoothed_slope(sa.hermite(0, 0, 0, 1), s, d)
    )
    assert slope == pytest.approx((smoothed(field + 1e-6) - smoothed(field - 1e-6)) / 2e-6)


def test_smoothing_check_value():
    setup = Family("he3", 0.024 * 17**1.5, 256, loss="correlation").at()
    samples = sa.escape_time(setup, "sgd", runs=200, smoothing=4).samples / 256
    assert samples.quantile(0.25) < 60 < samples.quantile(0.75)  # the median of 21 independent runs


def test_smoothing_beats_plain_sgd_each_at_its_best_rate():
    family, d = Family("he3", 1, 100), 512
    trials = [tuned(family, d, 1e7, smoothed) for smoothed in (False, True)]
    plain, smoothed = finish(run_trials(trials, 32)).samples.values.T
    assert np.sort(smoothed)[-4] < np.sort(plain)[3] / 10


def test_the_oracle_follows_its_own_ode():
    """For a linear unit S = 1 − m² and N = 2(1 − m), so dm/d(n/d) = S²/(2mN)."""
    setup = sa.Setup("linear", d=20_000, spherical=True, start=sa.Overlaps(M=[[0.2]]))
    expected = integrate.quad(lambda m: 4 * m * (1 - m) / (1 - m * m) ** 2, 0.2, 0.5)[0]
    samples = sa.escape_time(setup, "sgd", runs=64, oracle=True).samples
    assert float(samples.mean()) / setup.d == pytest.approx(expected, rel=0.02)


def test_width_buys_only_a_constant_factor():
    d, fall, p = 1000, 0.01, np.array([1, 4, 16])
    annealed = finish(complexity.against_width.job(d, 0, 0, p, fall, 1)).annealed[0]
    rate = 8 * (1 - (1 + 1 / p + 4 / p**2) / 20)
    formula = np.log((p + 1) * fall * d / (2 * p) + 1 - fall) / rate * 20
    np.testing.assert_allclose(annealed, formula, rtol=0.02)
    found = finish(complexity.against_width.job(d, 0, 0, p, 0.3, 32)).mean("run")
    np.testing.assert_allclose(found.sgd, found.quenched, rtol=0.15)
    assert 1 < found.sgd[0] / found.sgd[-1] < 2.5


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"spherical": False}, {"method": "sgd", "oracle": True}, "needs spherical=True"),
        ({"p": 2}, {"method": "sgd", "oracle": True}, "needs p = r = 1"),
        ({}, {"oracle": True}, "oracle needs method='sgd'"),
        ({"student": "erf"}, {"method": "sgd", "oracle": True}, "polynomial activations"),
        ({}, {"method": "sgd", "smoothing": 2}, "smoothing needs loss='correlation'"),
    ],
)
def test_refusals(changes, options, message):
    with pytest.raises(ValueError, match=message):
        sa.escape_time(sa.Setup("he3", spherical=True).replace(**changes), **options)
