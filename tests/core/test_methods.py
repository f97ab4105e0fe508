"""The Runge–Kutta methods: their orders, their stable ranges, and what the ladder of them saves."""

from itertools import combinations_with_replacement
from math import prod

import numpy as np
import pytest

import sgdatlas as sa
from sgdatlas.analyses.phases.cells import CELL_RTOL
from sgdatlas.engines.events import Outcome
from sgdatlas.engines.theory.equations.scales import target_risk
from sgdatlas.engines.theory.solver import ode, pool
from sgdatlas.model.network.starts import draw_start
from sgdatlas.model.network.state import state_of, unpack
from sgdatlas.numerics import tableaux
from sgdatlas.numerics.tableaux import DORMAND_PRINCE, STABILISED


def size(tree):
    return 1 + sum(map(size, tree))


def trees_up_to(order):
    """A rooted tree is the tuple of its branches."""
    if order == 1:
        return [()]
    smaller = trees_up_to(order - 1)
    choices = (combinations_with_replacement(smaller, count) for count in range(order))
    return [tree for trees in choices for tree in trees if size(tree) <= order]


def density(tree):
    return size(tree) * prod(map(density, tree))


def stage_values(weights, tree):
    return prod((weights @ stage_values(weights, b) for b in tree), start=np.ones(len(weights)))


def test_the_trees_are_all_there():
    assert [len(trees_up_to(order)) for order in range(1, 6)] == [1, 2, 4, 8, 17]


@pytest.mark.parametrize(("method", "order"), [(DORMAND_PRINCE, 5), (STABILISED, 4)])
def test_butchers_conditions_hold_and_the_estimate_is_one_order_lower(method, order):
    weights, errors = tableaux.WEIGHTS[method], tableaux.ERRORS[method]
    result, estimates = weights[tableaux.STAGES[method]], {}
    for tree in trees_up_to(order):
        values = stage_values(weights, tree)
        assert result @ values == pytest.approx(1 / density(tree), abs=1e-12)
        estimates[size(tree)] = max(estimates.get(size(tree), 0), abs(errors @ values))
    assert min(n for n, estimate in estimates.items() if estimate > 1e-12) == order
    assert tableaux.ERROR_ORDERS[method] == order


@pytest.mark.parametrize("method", [DORMAND_PRINCE, STABILISED])
def test_every_mode_within_the_reach_is_damped(method):
    weights, ones = tableaux.WEIGHTS[method], np.ones(tableaux.SLOPES)
    for stiffness in np.linspace(0.5, tableaux.REACH[method], 300):
        stages = np.linalg.solve(np.diag(ones) + stiffness * weights, ones)
        assert abs(stages[tableaux.STAGES[method]]) < 0.9


def test_a_mildly_stiff_cell_takes_fewer_evaluations_than_dormand_prince_could():
    setup, horizon = sa.Setup(p=8, r=4, gamma=4, noise=1e-3), np.array([3000.0])
    first, rough, precise = state_of(draw_start(setup)), *(Outcome(np.empty(1)) for _ in "ab")
    list(ode.solve(setup, first, horizon, rough, rtol=CELL_RTOL))
    list(ode.solve(setup, first, horizon, precise, rtol=1e-9))
    # It takes 6 evaluations for a step of at most 3.3/λ, and λ ≈ 0.56 here.
    assert rough.evaluations < 2 / 3 * 6 * horizon[0] * 0.56 / 3.3
    assert rough.risks[0] == pytest.approx(precise.risks[0], rel=0.01)


def test_a_unit_that_collapses_onto_its_kink_does_not_stall_the_solver():
    """Unit 1 stays at w = 0 from t = 6 to 55. Unblurred, 35 million evaluations give t = 636.02."""
    flow = sa.Setup("abs", p=4, r=2, gamma=1e-30, second_layer="gaussian")
    outcome, first = Outcome(np.empty(2), np.empty((2, 28))), state_of(draw_start(flow))
    list(ode.solve(flow, first, np.array([20, 1e4]), outcome, target=target_risk(flow)))
    assert unpack(outcome.states[0], 4, 2)[1][0, 0] < 1e-7
    assert outcome.evaluations < 100_000
    assert outcome.target_time == pytest.approx(636.02, rel=1e-3)


@pytest.mark.parametrize("inputs", [None, sa.power_law(0.6)], ids=["isotropic", "spectrum"])
def test_kept_equations_remember_nothing_of_the_last_solve(inputs):
    setup = sa.Setup(p=8, r=2, gamma=3, noise=1e-3, inputs=inputs)
    pool._idle_equations.cache_clear()
    fresh = sa.theory(setup, 50)
    pool._idle_equations.cache_clear()
    for other in ({"d": 300}, {"gamma": 9, "batch": 4, "seed": 1}, {"loss": "correlation"}):
        sa.theory(setup.replace(noise=0.1, spherical=True, **other), 20)
    assert sa.theory(setup, 50).equals(fresh)
