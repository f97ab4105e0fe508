"""Each optimizer at its own best γ."""

import numpy as np
import pytest

import sgdatlas as sa
from sgdatlas.experiments.lockstep import cannot_specialise
from sgdatlas.experiments.optimizers import compare_optimizers
from sgdatlas.numerics.slices import finish
from sgdatlas.plots.findings.optimizers import comparison
from sgdatlas.plots.views.optimizers import best_curves, trial_near

NOISY = sa.Setup("linear", d=200, noise=0.1)


def compared(setup, **options):
    return finish(compare_optimizers(setup, **options).job())


@pytest.fixture(scope="module")
def found():
    return compared(NOISY, samples_per_dim=20, runs=5, seconds=0.1)


def test_the_best_rate_of_least_squares_is_that_of_its_closed_form(found):
    rates, first = np.geomspace(0.01, 1.9, 2000), sa.theory(NOISY, [0]).excess_risk.item()
    floors = rates * NOISY.noise / (2 * (2 - rates))
    risks = floors + (first - floors) * np.exp(-(2 - rates) * rates * 20)
    best = found.sel(algorithm="sgd")
    assert best.best_gamma == pytest.approx(rates[risks.argmin()], rel=0.08)
    assert best.best_risk == pytest.approx(risks.min(), rel=0.02)


@pytest.mark.parametrize("name", ["sgd", "adam", "sign"])
def test_the_curves_are_each_optimizers_own_on_the_same_samples(found, name):
    part = found.sel(algorithm=name)
    setup = NOISY.replace(optimizer=name, gamma=part.best_gamma.item())
    times = part.samples.values * setup.gamma / setup.d
    assert part.samples[-1] == 20 * setup.d and part.edge == ""
    np.testing.assert_allclose(part.theory_risk, sa.theory(setup, times).excess_risk, rtol=0.01)
    runs = sa.simulate(setup, times, 1 + part.runs_at_best.item()).excess_risk[1:]
    middle = np.sort(runs, axis=0)[round((len(runs) - 1) / 2)]
    np.testing.assert_allclose(part.run_risk, middle, rtol=1e-3)
    assert trial_near(found, setup.gamma, part.best_risk.item()) == (name, setup.gamma)


def test_runs_stand_in_where_no_theory_holds():
    found = compared(NOISY.replace(optimizer="adam", beta2=0.0, beta1=0.0), samples_per_dim=10)
    adam = found.sel(algorithm="adam")
    assert adam.final_theory.isnull().all() and adam.theory_risk.isnull().all()
    assert adam.run_risk.notnull().all() and adam.final_run.notnull().all()
    assert f"at γ = {adam.best_gamma.item():g} (by runs alone)" in comparison(found).text


def test_without_a_theory_or_runs_there_is_no_answer():
    setup = NOISY.replace(optimizer="adam", beta2=0.0, d=10**9)
    found = compared(setup, samples_per_dim=10)
    assert np.isnan(found.best_gamma.sel(algorithm="adam"))
    assert "For Adam, no theory holds and runs would take too long" in comparison(found).text


def test_a_best_rate_at_the_end_of_the_range_is_said_to_be():
    found = compared(NOISY.replace(clip=5.0), samples_per_dim=1e5, seconds=0)
    assert found.edge.sel(algorithm="sgd") == "range"
    assert "(the end of the range tried)" in comparison(found).text
    names = [key.name.partition(",")[0] for key in best_curves(found).legend()]
    assert names[:3] == ["clipped SGD", "clipped Adam", "sign SGD"]


@pytest.mark.parametrize(
    "changes", [{}, {"second_layer": "gaussian"}, {"batch": 4}, {"student": "relu"}]
)
def test_units_that_cannot_specialise_take_the_same_steps(changes):
    setup = sa.Setup("erf", p=2, r=2, d=30, optimizer="sign", gamma=0.1).replace(**changes)
    start, end = (sa.simulate(setup, [t], 1, keep_weights=True).W[0].values for t in (0, 0.2))
    moves = np.abs(end - start)
    assert np.allclose(moves[0], moves[1], atol=1e-4) == cannot_specialise(setup)
