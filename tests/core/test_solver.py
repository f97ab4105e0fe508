"""Whatever method a solve takes, it keeps its accuracy, and depends on the problem alone."""

from collections import deque
from itertools import islice

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import sgdatlas as sa
from sgdatlas.analyses.phases.cells import CELL_RTOL
from sgdatlas.engines.events import Outcome
from sgdatlas.engines.theory.equations.layout import first_state
from sgdatlas.engines.theory.equations.rates import equations_of
from sgdatlas.engines.theory.equations.scales import target_risk
from sgdatlas.engines.theory.equations.step_size import kappa
from sgdatlas.engines.theory.solver import ode, pool
from sgdatlas.engines.theory.solver.accuracy import DEFAULT_RTOL
from sgdatlas.model.network.starts import draw_start
from sgdatlas.model.network.state import state_of, unpack
from sgdatlas.model.setup import blocks_of
from sgdatlas.numerics.ode.extrapolation import new_slow_term
from sgdatlas.numerics.ode.integrator import DORMAND_PRINCE

WIDE = sa.Setup(p=8, r=4, gamma=8, noise=1e-3)
ZERO = sa.Overlaps(M=[[0]], Q=[[0]])


def solved(setup, times, **options):
    outcome, first = Outcome(np.empty(len(times))), first_state(setup, draw_start(setup))
    deque(ode.solve(setup, first, np.array(times, float), outcome, **options), maxlen=0)
    return outcome


def without_extrapolation(monkeypatch):
    monkeypatch.setattr(
        ode, "slow_term_for", lambda _, given, __: (new_slow_term(given.slow, 0), 0.0)
    )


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
def test_extrapolating_the_noise_term_saves_work_and_keeps_the_accuracy(changes, monkeypatch):
    setup, times = WIDE.replace(**changes), np.linspace(0, 300, 100)
    quick = solved(setup, times)
    without_extrapolation(monkeypatch)
    assert quick.noise_terms < 2 / 3 * solved(setup, times).noise_terms
    precise = solved(setup, times, rtol=1e-8)
    np.testing.assert_allclose(quick.risks, precise.risks, rtol=DEFAULT_RTOL)


@pytest.mark.parametrize(
    ("changes", "horizon"),
    [
        ({"loss": "log(cosh(y - f))"}, 300),
        ({"loss": "log(cosh(y - f))", "noise": 0, "train_second_layer": True}, 300),
        ({"loss": "sqrt(0.01 + (y - f)^2)", "gamma": 0.5}, 300),
        ({"lookahead": 0.5, "spherical": True}, 300),
        ({"p": 8, "r": 3, "d": 278654, "gamma": 9.421, "seed": 45, "weight_decay": 1e-3}, 3532.9),
    ],
    ids=["log cosh", "second layer", "nearly kinked", "lookahead", "often redone"],
)
def test_sampled_pulls_and_poor_extrapolations_are_as_accurate(changes, horizon, monkeypatch):
    setup = sa.Setup(**{"p": 4, "r": 2, "gamma": 6, "noise": 1e-3, **changes})
    quick = solved(setup, times := np.linspace(0, horizon, 100))
    without_extrapolation(monkeypatch)
    plain = solved(setup, times)
    assert quick.noise_terms < plain.noise_terms / 2
    np.testing.assert_allclose(quick.risks, plain.risks, rtol=DEFAULT_RTOL)


@pytest.mark.parametrize(
    ("setup", "horizon", "rtol"),
    [
        (WIDE.replace(gamma=4), 3000, CELL_RTOL),
        (sa.Setup("relu", p=8, r=2, gamma=17.8, noise=1e-3), 2e4, 0.3),
    ],
    ids=["erf", "relu"],
)
def test_a_loose_solve_takes_stiff_steps_on_its_floor(setup, horizon, rtol, monkeypatch):
    """With a kink, the last digit of γ moves a count by some percent, so none is pinned."""
    stiff, control = solved(setup, [horizon], rtol=rtol), ode._control
    monkeypatch.setattr(ode, "_control", lambda *a: control(*a)._replace(stiffest=DORMAND_PRINCE))
    plain = solved(setup, [horizon], rtol=rtol)
    assert stiff.evaluations < 0.6 * plain.evaluations


@pytest.mark.slow
def test_a_fast_mode_that_sits_on_a_jump_of_the_noise_term_does_not_stall_the_solve():
    """The risks are those of release 0.2.0, whose implicit method was another."""
    setup = sa.Setup("relu", d=10**6, gamma=0.1, start_scale=1e-6, inputs=sa.power_law(2, 0.8))
    found = solved(setup, [1e2, 1e4, 1e6])
    np.testing.assert_allclose(found.risks, [0.14274, 0.091441, 0.012816], rtol=2e-3)
    assert found.evaluations < 1e5


@pytest.mark.slow
@pytest.mark.parametrize(
    "changes",
    [
        {"student": "relu", "loss": "absolute", "gamma": 15, "noise": 1e-3},
        {"student": "relu", "loss": "absolute", "gamma": 0.6, "noise": 0.1},
        {"optimizer": "sign", "gamma": 7, "noise": 1e-3},
    ],
    ids=str,
)
def test_pulls_that_jump_stay_on_the_floor_of_sgd_however_long_the_steps_grow(changes):
    """Held pulls tremble by a few percent. They must not swing, within a step or at its end."""
    setup = sa.Setup(p=2, r=2, d=200, **changes)
    runs = sa.simulate(setup, samples_per_dim=np.linspace(300, 600, 20), runs=8)
    times = np.geomspace(1e3, 2e4, 40) * setup.gamma / setup.p
    for rtol in DEFAULT_RTOL, CELL_RTOL:
        risks = solved(setup, times, rtol=rtol).risks
        np.testing.assert_allclose(risks, runs.excess_risk.mean().item(), rtol=0.3)
        assert np.median(risks) == pytest.approx(runs.excess_risk.mean().item(), rel=0.1)


@pytest.mark.parametrize(("p", "gamma", "budget"), [(3, 0.355, 500), (1, 0.6, 5000)])
def test_a_loose_solve_keeps_a_small_angle_to_a_teacher_of_signs(p, gamma, budget):
    setup = sa.Setup(teacher="sign", loss="logistic", p=p, gamma=gamma, seed=70)
    loose, fine = (solved(setup, [budget * gamma / p], rtol=x) for x in (CELL_RTOL, DEFAULT_RTOL))
    assert loose.risks == pytest.approx(fine.risks, rel=0.03)


@pytest.mark.parametrize(("p", "gamma"), [(2, 2.57), (3, 0.93)])
def test_the_wrong_signs_of_the_hinge_loss_fall_smoothly_late_in_a_run(p, gamma):
    """A unit's length grows without bound, and its angle to the teacher is a tiny part of it."""
    setup = sa.Setup(teacher="sign", loss="hinge", p=p, gamma=gamma, seed=5)
    risks = solved(setup, np.geomspace(1e3, 1e5, 40) * gamma / p).risks
    assert risks.min() > 0 and risks[-1] < risks[0] / 2
    assert np.abs(np.diff(np.log(risks))).max() < 0.5


def test_the_sign_of_a_pull_that_underflows_in_singles_is_kept():
    """Sign SGD makes the margins grow without bound, so the logistic loss's slope vanishes."""
    setup = sa.Setup("linear", "sign", loss="logistic", optimizer="sign")
    run = Outcome(np.empty(1))
    first, budget = first_state(setup, draw_start(setup)), 200
    assert len(list(islice(ode.solve(setup, first, np.array([3e3]), run), budget))) < budget
    assert run.risks[0] < 0.01


def test_momentum_that_forgets_quickly_does_not_make_the_steps_short():
    setup, times = sa.Setup(p=8, r=2, gamma=2.65, noise=1e-3, momentum=0.9), [30, 165]
    quick = solved(setup, times)
    assert quick.evaluations < 0.2 * 165 * kappa(setup) * 12 / 3.3  # of Dormand–Prince's count
    np.testing.assert_allclose(quick.risks, solved(setup, times, rtol=1e-7).risks, DEFAULT_RTOL)


@pytest.mark.parametrize("changes", [{"loss": "absolute"}, {"optimizer": "sign"}], ids=str)
def test_pulls_that_jump_are_not_followed_from_jump_to_jump(changes, monkeypatch):
    setup = sa.Setup(p=4, r=2, gamma=0.642, noise=1e-3, **changes)
    quick, curve = solved(setup, [80], rtol=CELL_RTOL), sa.theory(setup, [80], method="ode")
    without_extrapolation(monkeypatch)
    plain = solved(setup, [80], rtol=CELL_RTOL)
    assert quick.noise_terms < plain.noise_terms / 5
    assert abs(quick.risks - plain.risks) < curve.excess_risk_error
    assert abs(curve.excess_risk - plain.risks) < curve.excess_risk_error


def test_a_solve_that_is_in_vain_is_left_at_a_count_that_slices_do_not_change(monkeypatch):
    first = solved(WIDE, [1e5], is_in_vain=lambda: True)
    monkeypatch.setattr(ode, "KERNEL_NANOSECONDS", 1e4)
    again = solved(WIDE, [1e5], is_in_vain=lambda: True)
    assert 0 < first.end_time == again.end_time < 1e5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("setup", "horizon"), [(WIDE.replace(gamma=4), 3e5), (sa.Setup(p=3, r=2, noise=1e-3), 1e8)]
)
def test_the_stiff_methods_save_work_and_keep_the_accuracy(setup, horizon):
    outcome, rates = solved(setup, [horizon]), equations_of(setup).rates
    assert outcome.evaluations < horizon / 2  # Dormand–Prince takes about one for each unit of t
    first, options = state_of(draw_start(setup)), {"rtol": 1e-9, "atol": 1e-11, "vectorized": True}
    end = solve_ivp(lambda _, y: rates(y.T)[1].T, (0, horizon), first, "BDF", **options).y[:, -1]
    assert outcome.risks[0] == pytest.approx(rates(end)[0], rel=1e-4)


@pytest.mark.parametrize(
    ("changes", "elapsed"),
    [
        ({}, lambda t: t),
        ({"schedule": "step", "schedule_factor": 0.25}, lambda t: np.minimum(t, 1.5 + t / 4)),
        ({"schedule": "power", "schedule_exponent": 1}, lambda t: 2 * np.log1p(t / 2)),
    ],
    ids=["constant", "step", "power"],
)
def test_a_spectrum_of_seven_decades_follows_each_modes_closed_form(changes, elapsed):
    changes = changes and changes | {"schedule_onset": 2e8}
    inputs, times = sa.power_law(1.2, 1.5), np.geomspace(1e-6, 10, 50)
    setup = sa.Setup("linear", d=10**6, gamma=1e-8, start=ZERO, inputs=inputs, **changes)
    outcome, blocks = solved(setup, times), blocks_of(setup)
    exact = np.exp(-2 * np.outer(elapsed(times), blocks.eigenvalues)) @ blocks.teacher_shares / 2
    np.testing.assert_allclose(outcome.risks, exact, rtol=DEFAULT_RTOL)
    assert outcome.evaluations < 50_000  # Dormand–Prince would take over a million


def down_to_the_last_mode(student, law, gamma):
    setup = sa.Setup(student, d=10**9, gamma=gamma, start_scale=1e-6, inputs=sa.power_law(*law))
    first, last = blocks_of(setup).eigenvalues[[0, -1]]
    return setup, np.geomspace(0.01 / first, min(5 / last, 1e14), 100)


@pytest.mark.parametrize("law", [(1.2, 2.4), (2, 1.6), (3, 1.6), (4, 8)], ids=str)
def test_modes_that_are_slower_than_rounding_follow_their_closed_form(law):
    setup, times = down_to_the_last_mode("linear", law, 1e-30)
    outcome, blocks = solved(setup.replace(start=ZERO), times), blocks_of(setup)
    exact = np.exp(-2 * np.outer(times, blocks.eigenvalues)) @ blocks.teacher_shares / 2
    np.testing.assert_allclose(outcome.risks, exact, rtol=DEFAULT_RTOL, atol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("law", [(1.2, 2.4), (2, 1.6)], ids=str)
@pytest.mark.parametrize("student", ["linear", "erf", "tanh", "relu"])
def test_a_scaling_law_is_solved_to_its_end_and_small_steps_give_the_flows(student, law):
    setup, times = down_to_the_last_mode(student, law, 0.01)
    is_long = iter([False] * 8 + [True]).__next__  # at 256,000 evaluations
    outcome = solved(setup, times, is_in_vain=is_long)
    assert outcome.end_time == times[-1]
    flow = solved(setup.replace(gamma=1e-30), times).risks
    np.testing.assert_allclose(outcome.risks, flow, rtol=0.03, atol=1e-10)


@pytest.mark.parametrize(
    "setup",
    [WIDE, WIDE.replace(student="relu", gamma=2), sa.Setup(p=2, d=10**5, inputs=sa.power_law(1))],
    ids=["extrapolated", "sampled", "implicit"],
)
def test_neither_the_guess_of_cost_nor_the_times_asked_for_change_a_result(setup, monkeypatch):
    times = np.geomspace(0.01, 30, 50)
    pool._idle.cache_clear()
    usual = solved(setup, times).risks
    for guess in (1.0, 1e9):
        pool._idle.cache_clear()
        monkeypatch.setattr(pool, "nanoseconds", lambda _, guess=guess: guess)
        np.testing.assert_array_equal(solved(setup, times[1::3]).risks, usual[1::3])
    pool._idle.cache_clear()


def test_a_unit_that_collapses_onto_its_kink_does_not_stall_the_solver():
    """Unit 1 stays at w = 0 from t = 6 to 55. Unblurred, 35 million evaluations give t = 636.02."""
    flow = sa.Setup("abs", p=4, r=2, gamma=1e-30, second_layer="gaussian")
    outcome, first = Outcome(np.empty(2), np.empty((2, 32))), state_of(draw_start(flow))
    list(ode.solve(flow, first, np.array([20, 1e4]), outcome, target=target_risk(flow)))
    assert unpack(outcome.states[0], 4, 2)[1][0, 0] < 1e-7
    assert outcome.evaluations < 100_000
    assert outcome.target_time == pytest.approx(636.02, rel=1e-3)


@pytest.mark.parametrize(
    "option",
    [{}, {"inputs": sa.power_law(0.3)}, {"momentum": 0.999}, {"lookahead": 0.5}],
    ids=lambda option: "-".join(option) or "plain",
)
def test_kept_equations_remember_nothing_of_the_last_solve(option):
    setup = sa.Setup(p=5, r=2, gamma=3, noise=1e-3, **option)
    pool._idle.cache_clear()
    fresh = sa.theory(setup, 50)
    pool._idle.cache_clear()
    for other in ({"d": 300}, {"gamma": 9, "batch": 4, "seed": 1}, {"loss": "correlation"}):
        sa.theory(setup.replace(noise=0.1, spherical=True, **other), 20)
    solved(setup, [1], method="steps")
    assert sa.theory(setup, 50).equals(fresh)


def test_a_loose_solve_of_units_that_merge_keeps_their_overlaps_possible():
    setup = sa.Setup(teacher="sign", p=16, r=2, gamma=1e-30)
    first = first_state(setup, draw_start(setup))
    outcome = Outcome(np.empty(1), np.empty((1, first.size)))
    is_long = iter([False] * 4 + [True]).__next__  # at 16,000 evaluations
    list(ode.solve(setup, first, np.array([3e4]), outcome, rtol=0.3, is_in_vain=is_long))
    M, Q, *_ = unpack(outcome.states[0], 16, 2)
    assert np.linalg.eigvalsh(Q - M.T @ M)[0] > -1e-3 * Q.max()
