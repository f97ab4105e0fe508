"""The gauges that a solve notes, against least squares in closed form."""

from collections import deque

import numpy as np
import pytest

import sgdatlas as sa
from sgdatlas.engines.events import Outcome
from sgdatlas.engines.theory.equations.layout import first_state
from sgdatlas.engines.theory.solver import ode
from sgdatlas.engines.theory.trail import new_trail
from sgdatlas.model.network.starts import draw_start


def trail_of(setup, horizon, method="ode"):
    trail, first = new_trail(setup.p, setup.r), first_state(setup, draw_start(setup))
    times, outcome = np.array([horizon]), Outcome(np.empty(1))
    deque(ode.solve(setup, first, times, outcome, method=method, trail=trail), maxlen=0)
    return trail.used()


@pytest.mark.parametrize("method", ["ode", "steps"])
def test_it_has_the_rate_and_the_variance_at_the_rate_in_force(method):
    start = sa.Overlaps(M=[[0.0]], a=[2.0])
    drop = {"schedule": "step", "schedule_onset": 20, "schedule_factor": 0.5}
    trail = trail_of(sa.Setup("linear", gamma=0.1, noise=0.1, start=start, **drop), 8.0, method)
    assert trail.t[0] == 0 and (np.diff(trail.t) >= 0).all()
    np.testing.assert_allclose(trail.rate[[0, -1]], [4, 2])  # a², and then half of it
    np.testing.assert_allclose(trail.variance[0], 0.1 * 4 * (5 + 0.1))  # γ a² (Eℰ² + Δ)
    np.testing.assert_allclose(trail.M[-1], 0.5, rtol=1e-3)
    assert trail.norm.max() == 1


def test_the_largest_eigenvalue_sets_the_rate():
    setup = sa.Setup("linear", gamma=0.1, weight_decay=0.5, inputs=sa.spectrum([4, 1], [1, 2]))
    np.testing.assert_allclose(trail_of(setup, 1.0).rate, 2 + 0.5)
