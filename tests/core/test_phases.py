import numpy as np
import pytest

import sgdatlas as sa
from sgdatlas.analyses.phases import diagnosis
from sgdatlas.analyses.phases.axes import default_rates
from sgdatlas.analyses.phases.diagram import diagram_cells
from sgdatlas.engines.events import RISK, Event, Outcome
from sgdatlas.engines.theory.solver import ode
from sgdatlas.model.network.starts import draw_start
from sgdatlas.model.network.state import state_of
from sgdatlas.numerics import slices

SETUP = sa.Setup(r=2, d=100, noise=1e-3)


@pytest.mark.parametrize("method", ["ode", "sgd"])
@pytest.mark.parametrize(
    ("phase", "cells"),
    [
        ("needs more data", [(2, 0.1), (16, 6.5)]),
        ("learned", [(2, 3)]),
        ("noise-limited", [(2, 7), (2, 9), (3, 10), (4, 14)]),
        ("step-limited", [(2, 12), (2, 30), (3, 20), (4, 22)]),
        ("out of reach", [(1, 0.1)]),
    ],
)
def test_the_check_values(phase, cells, method):
    for p, gamma in cells if method == "ode" else cells[:1]:
        assert sa.phase_diagram(SETUP.replace(d=1000), [gamma], [p], 500, method).phase == phase


@pytest.mark.slow
def test_each_phase_is_its_remedy_tried(some_cells):
    diagram = sa.phase_diagram(SETUP, default_rates(SETUP)[::2], [1, 2, 3, 4])

    def gets_there(setup):
        times = np.geomspace(1, diagram.flow_horizon, 300)
        return sa.theory(setup, times).excess_risk.min() <= diagram.target_risk

    cells = [diagram.isel(p=m, gamma=n) for m, n in some_cells(range(4), range(20), every=2)]
    for cell in cells:
        setup = SETUP.replace(p=cell.p.item(), gamma=cell.gamma.item())
        tries = {
            "needs more data": setup,
            "noise-limited": setup.replace(noise=0),
            "step-limited": setup.replace(gamma=1e-30),
        }
        worked = next((name for name, tried in tries.items() if gets_there(tried)), "out of reach")
        assert cell.phase == ("learned" if cell.excess_risk <= diagram.target_risk else worked)
        if cell.phase == "needs more data":
            needed = cell.samples_to_learn.item() * setup.gamma / setup.p
            before, risk = sa.theory(setup, [0.97 * needed, needed]).excess_risk
            assert before > diagram.target_risk >= risk
    assert len({cell.phase.item() for cell in cells}) == 5


@pytest.mark.parametrize(
    "setup",
    [
        SETUP,
        SETUP.replace(r=3, d=10**9),  # long plateaus, left one teacher at a time
        SETUP.replace(train_second_layer=True, second_layer="gaussian"),
        sa.Setup("he3", spherical=True, noise=1e-3),
    ],
    ids=["erf", "plateaus", "second layer", "he3"],
)
def test_giving_up_hopeless_remedies_changes_no_phase(setup, monkeypatch):
    def phases():
        return sa.phase_diagram(setup, default_rates(setup)[::2], [2, 3, 4, 6], refine=0).phase

    quick = phases()
    monkeypatch.setattr(diagnosis, "_PATIENCE", np.inf)
    monkeypatch.setattr(diagnosis, "_EARLY", np.inf)
    np.testing.assert_array_equal(quick, phases())


def test_a_remedy_that_settles_above_its_target_is_given_up():
    setup = SETUP.replace(p=8, gamma=25)
    first, at_target = state_of(draw_start(setup)), Event(RISK, risk=1e-4, stops=True)
    early, late = (Outcome(np.empty(1)) for _ in range(2))
    list(ode.solve(setup, first, np.array([3e4]), early, at_target, rtol=0.3, give_up_after=600))
    list(ode.solve(setup, first, np.array([3e4]), late, at_target, rtol=0.3))
    assert early.event_time == late.event_time == np.inf
    assert early.end_time < late.end_time / 10


def test_the_flow_of_a_row_is_that_of_its_curve():
    setup = sa.Setup("he3", r=2, noise=1e-3)
    diagram = sa.phase_diagram(setup, default_rates(setup)[:1], list(range(2, 9)))
    for row in (diagram.isel(p=n) for n in range(7)):
        flow = setup.replace(p=row.p.item(), gamma=1e-30)
        risks = sa.theory(flow, np.geomspace(1e-3, diagram.flow_horizon, 300)).excess_risk
        assert (risks.min() <= diagram.target_risk) == (row.flow_time < np.inf)


def test_the_target_rests_on_the_teachers_variance():
    softplus = sa.phase_diagram(sa.Setup("softplus", r=8), [1], [8])
    assert softplus.phase != "learned"
    for teacher, r, variance in [
        ("square", 1, 2),
        ("relu", 4, (1 / 2 - 1 / (2 * np.pi)) / 4),
        (sa.link("5 + z1^2 + z1*z2"), 2, 3),
    ]:
        diagram = sa.phase_diagram(sa.Setup(teacher=teacher, r=r), [1], [1], 1, target=0.1)
        assert diagram.target_risk == pytest.approx(0.1 * variance / 2, rel=1e-5)


def test_a_cell_is_the_end_of_its_risk_curve():
    by_ode, by_sgd = (sa.phase_diagram(SETUP, [1, 4], [2, 5], 300, m) for m in ("ode", "sgd"))
    for p in (2, 5):
        for gamma in (1, 4):
            setup, horizon = SETUP.replace(p=p, gamma=gamma), 300 * gamma / p
            cell = by_ode.sel(p=p, gamma=gamma)
            curve, escape = sa.theory(setup, horizon), sa.escape_time(setup, t_max=horizon)
            assert cell.excess_risk.item() == pytest.approx(curve.excess_risk[-1].item(), rel=0.01)
            assert cell.escape_time.item() == pytest.approx(escape.time.item(), rel=0.01)
            cell = by_sgd.sel(p=p, gamma=gamma)
            assert cell.excess_risk == sa.simulate(setup, horizon, 1).excess_risk[0, -1]
            assert cell.escape_time == sa.escape_time(setup, "sgd", t_max=horizon).time[0]


def test_least_squares_boundaries_match_the_closed_form():
    rates, budget, noise = np.geomspace(0.01, 4, 60), 100, 0.02
    setup = sa.Setup("linear", noise=noise, start=sa.Overlaps(M=[[0]]))
    diagram = sa.phase_diagram(setup, rates, [1], budget).sel(p=1)
    t, floor = budget * rates, rates * noise / (2 - rates)
    mse = np.exp(np.minimum(-(2 - rates) * t, 100)) * (2 - floor) + floor
    stable = rates < 2
    expected = np.select(
        [mse > 2000, mse <= 0.01, stable & (floor < 0.01), stable],
        ["diverged", "learned", "needs more data", "noise-limited"],
        "step-limited",
    )
    np.testing.assert_array_equal(diagram.phase, expected)
    assert len(set(expected)) >= 4
    assert diagram.critical_gamma == pytest.approx(2)


def test_partial_diagrams_are_coarse_first_and_never_revised(monkeypatch):
    monkeypatch.setattr(slices, "SLICE_SECONDS", 0)
    frames = [step.result().phase.values for step in diagram_cells.job(SETUP, p=[2])]
    known = [frame != "" for frame in frames]
    assert known[-1].all()
    for frame, mask in zip(frames, known, strict=True):
        np.testing.assert_array_equal(frame[mask], frames[-1][mask])
    early = next(mask for mask in known if mask.sum() >= 5)
    assert np.ptp(np.flatnonzero(early)) >= 24


@pytest.mark.parametrize("student", [sa.hermite(1000, 1e-6), sa.hermite(*[1000] * 9)])
def test_default_rates_are_allowed_for_the_most_extreme_activations(student):
    rates = default_rates(sa.Setup(student, r=2))
    assert 1e-30 < rates[0] < rates[-1] <= 1e6


@pytest.mark.parametrize("student", ["erf", "square", "he3", "he8"])
def test_default_rates_surround_the_critical_ones(student):
    rates = default_rates(sa.Setup(student))
    assert rates[0] < sa.critical_gamma(sa.Setup(student)) / 10
    assert rates[-1] > sa.critical_gamma(sa.Setup(student, p=16))
    np.testing.assert_array_equal(rates, default_rates(sa.Setup(student, p=7, gamma=3)))


@pytest.mark.slow
def test_cells_with_a_sampled_noise_term_are_the_ends_of_their_curves():
    setup = sa.Setup("relu", r=2, noise=1e-3)
    diagram = sa.phase_diagram(setup, default_rates(setup)[:24:3], [2, 3, 8], 1000, refine=0)
    for cell in (diagram.isel(p=row, gamma=column) for row, column in np.ndindex(3, 8)):
        p, gamma = cell.p.item(), cell.gamma.item()
        curve = sa.theory(setup.replace(p=p, gamma=gamma), [1000 * gamma / p])
        assert cell.excess_risk.item() == pytest.approx(curve.excess_risk.item(), rel=0.01)


@pytest.mark.slow
@pytest.mark.parametrize(
    "setup",
    [
        sa.Setup("tanh", r=3, noise=1e-2, seed=3),
        sa.Setup("abs", r=2, noise=1e-3, seed=2),
        sa.Setup(r=3, d=10**9, noise=1e-3),  # some cells end on the steep fall off a plateau
    ],
)
def test_cells_of_other_problems_are_the_ends_of_their_curves(setup, some_cells):
    widths, rates = [1, 3, 5], default_rates(setup)[1::2]
    diagram = sa.phase_diagram(setup, rates, widths, method="ode", refine=0)
    for p, gamma in some_cells(widths, rates, every=3):
        curve = sa.theory(setup.replace(p=p, gamma=gamma), [500 * gamma / p], method="ode")
        cell = diagram.sel(p=p, gamma=gamma)
        assert cell.excess_risk.item() == pytest.approx(curve.excess_risk.item(), rel=0.01, abs=0)


def test_a_given_start_needs_no_other_width():
    start = sa.Overlaps(M=[[0.3, 0.1, 0.0], [0.0, 0.1, 0.3]], Q=np.eye(3))
    diagram = sa.phase_diagram(sa.Setup(start=start), [3, 100], [3], refine=0)
    assert diagram.phase.values.ravel().tolist() == ["learned", "step-limited"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "changes",
    [{"loss": "absolute"}, {"loss": "log(cosh(y - f))"}, {"lookahead": 1}, {"optimizer": "sign"}],
    ids=str,
)
def test_cells_of_sampled_pulls_are_the_ends_of_their_curves_within_the_stated_error(changes):
    setup = sa.Setup(r=2, noise=1e-3, **changes)
    diagram = sa.phase_diagram(setup, [0.3, 1, 4, 100], [2, 5], method="ode", refine=0)
    for cell in (diagram.isel(p=row, gamma=column) for row, column in np.ndindex(2, 4)):
        p, gamma = cell.p.item(), cell.gamma.item()
        curve = sa.theory(setup.replace(p=p, gamma=gamma), [500 * gamma / p], method="ode")
        assert abs(cell.excess_risk - curve.excess_risk.item()) <= cell.excess_risk_error


@pytest.mark.slow
@pytest.mark.parametrize("changes", [{"student": "tanh"}, {"lookahead": 1}], ids=str)
def test_trying_remedies_roughly_first_changes_no_phase(changes, monkeypatch):
    def phases():
        return sa.phase_diagram(setup, default_rates(setup)[::2], [1, 2, 5], refine=0).phase

    setup = sa.Setup(r=2, noise=1e-3, **changes)
    quick = phases()
    monkeypatch.setattr(diagnosis, "_FAR_OFF", np.inf)
    np.testing.assert_array_equal(quick, phases())


def test_the_cells_of_a_row_share_one_flow_however_they_take_turns(monkeypatch):
    flows, arrival = [], diagnosis.arrival
    monkeypatch.setattr(diagnosis, "arrival", lambda *given: flows.append(1) or arrival(*given))
    monkeypatch.setattr(ode, "KERNEL_NANOSECONDS", 1)
    diagram = sa.phase_diagram(SETUP.replace(seed=987), [0.1, 0.2, 0.3, 0.4], [3], refine=0)
    assert diagram.flow_time < np.inf
    assert len(flows) == 1
