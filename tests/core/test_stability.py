import numpy as np
import pytest

import sgdatlas as sa
import twins
from sgdatlas.engines.theory.equations.rates import equations_of
from sgdatlas.model.network.starts import draw_start
from sgdatlas.model.network.state import state_of


@pytest.mark.parametrize(
    ("setup", "expected"),
    [
        (sa.Setup("linear"), 2),
        (sa.Setup("linear", p=3, r=5), 6),
        (sa.Setup("square"), 1 / 6),
        (sa.Setup("square", spherical=True), 1 / 6),
        (sa.Setup("he2", spherical=True), 1 / 3),
        (sa.Setup("he3", spherical=True), 2 / 45),
        (sa.Setup("erf", noise=0.3), np.pi * np.sqrt(5 / 3)),
        (sa.Setup("erf", p=3, batch=2), 6 * np.pi * np.sqrt(5 / 3)),
    ],
)
def test_closed_forms(setup, expected):
    assert sa.critical_gamma(setup) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(("r", "expected"), [(2, 9.2273), (3, 14.586)])
def test_erf_check_values(r, expected):
    assert sa.critical_gamma(sa.Setup(p=r, r=r)) == pytest.approx(expected, rel=2e-5)


@pytest.mark.parametrize("student", ["erf", sa.hermite(0, 1, 0.5, 0.3)])
def test_the_full_jacobian_crosses_zero_there(student):
    teachers = np.array([[1, 0], [0.5, 0.8]])
    setup = sa.Setup(student, start=sa.Overlaps(**twins.overlaps_of(np.tile(teachers, (3, 1)), 2)))
    equations, centre = equations_of(setup), state_of(draw_start(setup))

    def top_eigenvalue(gamma):
        def rate(state):
            rows = state.reshape(4, -1)
            rows[:, 2:6] = (rows[:, 2:6] + rows[:, 2:6].T) / 2
            return equations.rates(state, equations.parts.with_optimizer(gamma=gamma))[1]

        nudges = 1e-5 * np.eye(centre.size)
        jacobian = [(rate(centre + nudge) - rate(centre - nudge)) / 2e-5 for nudge in nudges]
        return np.linalg.eigvals(jacobian).real.max()

    critical = sa.critical_gamma(setup)
    assert top_eigenvalue(0.995 * critical) < 1e-4  # the zero modes of the wide student
    assert top_eigenvalue(1.005 * critical) > 1e-3


def test_a_quadratic_student_needs_no_multiple_of_r():
    setup = sa.Setup("he2", p=3, r=2, spherical=True)
    critical = sa.critical_gamma(setup)
    assert sa.theory(setup.replace(gamma=0.9 * critical), [3000]).excess_risk < 1e-6
    assert sa.theory(setup.replace(gamma=1.1 * critical), [3000]).excess_risk > 1e-2


@pytest.mark.parametrize(
    ("setup", "reason"),
    [
        (sa.Setup(p=3, r=2), "multiple of r"),
        (sa.Setup("erf", "he2"), "activations to match"),
        (sa.Setup(weight_decay=0.1), "weight decay"),
    ],
)
def test_no_optimum_is_explained(setup, reason):
    with pytest.raises(ValueError, match=reason):
        sa.critical_gamma(setup)
