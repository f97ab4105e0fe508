import numpy as np
import pytest

import sgdatlas as sa
import twins
from sgdatlas.analyses import mean_field
from sgdatlas.analyses.unit_forces import Forces
from sgdatlas.engines.theory.averages.choose import RiskMeter
from sgdatlas.experiments import limits
from sgdatlas.model.network.starts import draw_start
from sgdatlas.model.network.state import state_of
from sgdatlas.numerics.slices import finish

pytestmark = pytest.mark.slow

CUBIC = sa.hermite(0.2, 1, 0.5, 0.3)


@pytest.mark.parametrize("student", ["erf", CUBIC, "tanh"])
@pytest.mark.parametrize("teacher", [None, sa.link("z1 + z1*z2")])
def test_units_that_are_orthogonal_outside_feel_exactly_gradient_flow(student, teacher):
    rng, p = np.random.default_rng(0), 5
    m, s, a = 0.5 * rng.standard_normal((p, 2)), rng.uniform(0.3, 1, p), rng.normal(1, 0.5, p)
    factor = np.block([[np.eye(2), np.zeros((2, p))], [m, np.diag(s)]])
    start = sa.Overlaps(**twins.overlaps_of(factor, 2, a))
    setup = sa.Setup(
        student, teacher, gamma=1e-30, train_second_layer=True, weight_decay=0.1, start=start
    )
    field, flow = sa.mean_field(setup, [0, 1e-3], infinite_d=True), sa.theory(setup, [0, 1e-3])
    outside = np.diagonal(flow.Q.values, axis1=1, axis2=2) - (flow.M.values**2).sum(axis=1)
    assert float(field.excess_risk[0]) == pytest.approx(float(flow.excess_risk[0]), abs=1e-5)
    for ours, full in [(field.m, flow.M.values.mT), (field.q, outside), (field.a, flow.a.values)]:
        np.testing.assert_allclose(
            np.diff(ours.values, axis=0) / 1e-3, np.diff(full, axis=0) / 1e-3, atol=2e-3
        )


@pytest.mark.parametrize(("student", "outside"), [("erf", 2), (CUBIC, 3), ("tanh", 7)])
def test_the_finite_d_risk_is_the_mean_over_random_directions(student, outside):
    rng, units = np.random.default_rng(1), np.array([[0.3, 0.9], [-0.2, 1.1]])
    setup = sa.Setup(student, p=2)
    risks = []
    for _ in range(400):
        directions = rng.standard_normal((2, outside))
        directions *= units[:, 1:] / np.linalg.norm(directions, axis=1, keepdims=True)
        factor = np.vstack([np.eye(1, outside + 1), np.hstack([units[:, :1], directions])])
        start = sa.Overlaps(**twins.overlaps_of(factor, 1))
        risks.append(float(RiskMeter(setup)(state_of(draw_start(setup.replace(start=start))))))
    assert (
        abs(Forces(setup, outside)(units, np.ones(2))[0] - np.mean(risks)) < 4 * np.std(risks) / 20
    )


@pytest.mark.parametrize(
    ("fast", "by_series"),
    [("erf", "erf(x/sqrt(2))"), (sa.formula("x + x^3/3"), "x + x^3/3 + 0tanh(x)")],
)
def test_the_fast_sums_equal_the_pair_by_pair_series_at_finite_d(fast, by_series):
    rng = np.random.default_rng(2)
    units, a = np.abs(rng.normal(0, 0.6, (11, 3))), rng.normal(1, 0.5, 11)
    found, wanted = (
        Forces(sa.Setup(s, p=11, r=2), 4)(units, a) for s in (fast, sa.formula(by_series))
    )
    for ours, theirs in zip(found, wanted, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5 * np.abs(theirs).max())


@pytest.mark.parametrize("student", ["erf", CUBIC])
def test_mean_field_approaches_gradient_flow_as_p_grows(student):
    def gap(p):
        gaps = []
        for seed in range(4):
            setup = sa.Setup(student, p=p, r=2, d=6, gamma=1e-30, seed=seed)
            gaps.append(sa.mean_field(setup, [3]).excess_risk - sa.theory(setup, [3]).excess_risk)
        return np.abs(gaps).mean()

    assert gap(256) < gap(32) / 2


def test_the_mean_field_goes_on_while_units_sit_on_their_kinks(monkeypatch):
    setup = sa.Setup("abs", p=4, r=4, second_layer="gaussian")
    found = sa.mean_field(setup, [20, 220])
    assert ((found.m**2).sum("teacher") + found.q).min() < 1e-6
    monkeypatch.setattr(mean_field, "_COLLAPSED", 1e-8)
    np.testing.assert_allclose(found.excess_risk, sa.mean_field(setup, [20, 220]).excess_risk, 1e-3)


def test_ten_thousand_polynomial_units():
    result = sa.mean_field(sa.Setup(CUBIC, p=10_000, r=2, d=20, spherical=True), [0, 1])
    assert result.m.shape == (2, 10_000, 2)
    np.testing.assert_allclose((result.m**2).sum("teacher") + result.q, 1, rtol=1e-4)
    assert result.excess_risk[1] < result.excess_risk[0] / 2
    with pytest.raises(ValueError, match="unless σ is a polynomial"):
        sa.mean_field(sa.Setup("erf", p=10_000), 1)


@pytest.mark.parametrize("limit", limits.LIMITS)
def test_the_distance_to_the_ode_goes_as_the_small_parameter(limit):
    found = finish(limits.approach.job(sa.Setup(r=2, noise=0.1), limit))
    sizes = found.small_parameter.values
    assert np.polyfit(np.log(sizes), np.log(found.gap), 1)[0] == pytest.approx(1, abs=0.15)
    gaps = abs(found.excess_risk - found.limit_risk).mean("t")
    assert gaps[-1] < gaps[0] / 2


@pytest.mark.parametrize(("delta", "kappa"), [(0.5, 0), (0.25, 0.25), (-0.25, 0.5), (-0.25, 0.25)])
def test_the_floor_falls_as_the_predicted_power_of_d(delta, kappa):
    dimensions = [40, 160, 640]
    floors = finish(limits.scaling.job(delta, kappa, 0.1, 0, dimensions)).floor.values
    assert np.polyfit(np.log(dimensions), np.log(floors), 1)[0] == pytest.approx(
        -kappa - delta, abs=0.06
    )


def test_bad_learning_tends_to_the_noise_term_alone():
    found = finish(limits.scaling.job(-0.375, 0, 0.1, 0, [10**3, 10**5, 10**7]))
    gaps = abs(found.excess_risk - found.limit_risk).max("t")
    # What is left of the drift, next to the noise term, is of the order d^δ.
    assert np.polyfit(np.log([1e3, 1e5, 1e7]), np.log(gaps), 1)[0] == pytest.approx(
        -0.375, abs=0.06
    )
    assert [limits.region(delta, 0.25) for delta in (0, -0.25, -0.5, -0.75)] == list(limits.REGIONS)
