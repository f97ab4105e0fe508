import copy
import math
import pickle

import numpy as np
import pytest
from numpy.polynomial import hermite_e

import sgdatlas as sa
from sgdatlas.engines.theory.equations.reference import gaussian_grid
from sgdatlas.model.network.activations import NAMED, lowest_shared_degree


def test_setup_is_an_immutable_value():
    setup = sa.Setup(sa.hermite(0, 1, 0), start=sa.Overlaps(M=[[0.1, -0.0]]))
    same = sa.Setup(sa.hermite(0.0, 1.0), p=2.0, start=sa.Overlaps(M=np.array([[0.1, 0]])))
    assert len({setup, same, copy.deepcopy(setup), pickle.loads(pickle.dumps(setup))}) == 1
    assert (setup.replace(gamma=2).gamma, setup.gamma) == (2, 1)
    with pytest.raises(AttributeError):
        setup.gamma = 3
    with pytest.raises(ValueError, match="read-only"):
        setup.start.M[0, 0] = 1


def test_values_are_taken_as_people_write_them():
    setup = sa.Setup(" ERF ", p=np.int64(8), d=1e6, gamma=np.array(2), spherical=np.True_)
    assert setup == sa.Setup("erf", p=8, d=10**6, gamma=2.0, spherical=True)
    assert type(setup.d) is type(setup.r) is int


def test_a_start_implies_the_sizes():
    setup = sa.Setup(p=8, r=4).replace(start=sa.Overlaps(M=np.zeros((2, 3))))
    assert (setup.r, setup.p) == (2, 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sa.Setup(gamma=-1), r"gamma must be a number from 1e-30 to 1e6, not -1"),
        (lambda: sa.Setup(gamma=np.nan), r"gamma .* not nan"),
        (lambda: sa.Setup(gamma="fast"), r"gamma .* not 'fast'"),
        (lambda: sa.Setup(noise=np.inf), r"noise .* not inf"),
        (lambda: sa.Setup(p=2.5), r"p must be a whole number from 1 to 10000, not 2.5"),
        (lambda: sa.Setup(p=True), r"p .* not True"),
        (lambda: sa.Setup(d=10**400), r"d must be"),
        (lambda: sa.Setup(r=5, d=4), r"d must be at least r = 5"),
        (lambda: sa.Setup(spherical="no"), r"spherical must be True or False"),
        (lambda: sa.Setup("he9"), r"student must be one of erf, .* not 'he9'"),
        (lambda: sa.Setup(teacher=np.tanh), r"teacher must be one of"),
        (lambda: sa.Setup(p=3, start=sa.Overlaps(M=[[0]])), r"p must be 1, to match .*start.M"),
        (lambda: sa.Setup(r=3, teacher_weights=[1, 2]), r"r must be 2, .*teacher_weights"),
        (
            lambda: sa.Setup(spherical=True, weight_decay=1),
            r"weight_decay must be left out of spherical",
        ),
        (
            lambda: sa.Setup(spherical=True, start=sa.Overlaps(M=[[0]], Q=[[2]])),
            r"start.Q must be 1",
        ),
        (lambda: sa.Setup(batch=1.5), r"batch must be a whole number"),
        (lambda: sa.Setup(weight_decay=-1), r"weight_decay must be a number from 0"),
        (lambda: sa.Setup(teacher_weights=[0]), r"teacher_weights must be"),
        (lambda: sa.Setup(sa.link("z1")), r"student must be one of"),
        (lambda: sa.Setup(teacher=sa.link("z1*z2"), r=3), r"r must be 2, to match .* the link"),
        (lambda: sa.Setup(teacher=sa.link("z1"), teacher_weights=[2]), r"write them into it"),
        (lambda: sa.Setup(schedule_factor=0.5), r"schedule_factor .* unless schedule is 'step'"),
        (lambda: sa.Setup(start_overlap=0.5), r"start_overlap .* unless start is 'overlap'"),
        (lambda: sa.Setup(start_scale=2, spherical=True), r"start_scale .* fixes the norm"),
        (lambda: sa.Setup(start="plateau"), r"several like units"),
        (lambda: sa.hermite(1), r"non-constant"),
        (lambda: sa.hermite(0, np.nan), r"c1 .* not nan"),
        (lambda: sa.hermite(*[1] * 10), r"at most the coefficients c0..c8"),
        (lambda: sa.Overlaps(M=[[2]]), r"not positive semidefinite"),
        (lambda: sa.Overlaps(M=[[0, 0]], Q=[[1]]), r"Q must be 2×2"),
        (lambda: sa.Overlaps(M=[[0, 0]], Q=[[1, 0.5], [0, 1]]), r"Q must be symmetric"),
        (lambda: sa.Overlaps(M=[[0], [0, 1]]), r"M must be a matrix of finite numbers"),
        (lambda: sa.theory("erf", 1), r"setup must be a Setup"),
        (lambda: sa.theory(sa.Setup(), -1), r"t must be a number"),
        (lambda: sa.theory(sa.Setup(), [2, 1]), r"t must be .* increasing"),
        (lambda: sa.theory(sa.Setup(), []), r"t must be a list"),
        (lambda: sa.theory(sa.Setup(p=5000), 1), r"p must be at most 256"),
        (lambda: sa.simulate(sa.Setup(), 1, runs=0), r"runs must be"),
        (lambda: sa.simulate(sa.Setup(), 1, method="fast"), r"method must be one of 'auto'"),
        (lambda: sa.simulate(sa.Setup(d=10**10), 1, 1, "weights"), r"d must be at most"),
        (lambda: sa.simulate(sa.Setup(gamma=1e-20), 1), r"t must be at most .* SGD steps"),
        (lambda: sa.simulate(sa.Setup(p=500), 1, runs=1000), r"would take .* GB"),
        (lambda: sa.simulate(sa.Setup(d=2, start=sa.Overlaps(M=[[0, 0]])), 1), r"d .* the rank"),
        (lambda: sa.escape_time(sa.Setup(), threshold=1.5), r"threshold must be"),
        (lambda: sa.escape_time(sa.Setup(), event="loss"), r"event must be one of"),
        (lambda: sa.phase_diagram(sa.Setup(), [1, -1], [1]), r"gamma .* not -1"),
        (lambda: sa.phase_diagram(sa.Setup(), [1], [1.5]), r"p .* not 1.5"),
        (lambda: sa.phase_diagram(sa.Setup(), [1], [1], 0), r"samples_per_dim must be"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("name", [name for name in NAMED if name not in ("relu", "abs", "sign")])
def test_spectrum_and_slope_power_match_quadrature(name):
    z, mass = gaussian_grid(1, 250)
    z, sigma = z[:, 0], NAMED[name]
    basis = [hermite_e.HermiteE.basis(k)(z) / math.sqrt(math.factorial(k)) for k in range(9)]
    np.testing.assert_allclose(sigma.spectrum, basis @ (mass * sigma(z)), atol=1e-12)
    slope = (sigma(z + 1e-5) - sigma(z - 1e-5)) / 2e-5
    assert sigma.slope_power == pytest.approx(mass @ slope**2, rel=1e-7)


def test_the_spectrum_of_sign_matches_its_closed_form():
    odd = [math.sqrt(2 / math.pi) * c for c in (1, -1 / 6**0.5, 3 / 120**0.5, -15 / 5040**0.5)]
    np.testing.assert_allclose(NAMED["sign"].spectrum[1::2], odd, rtol=1e-4)
    assert not np.any(NAMED["sign"].spectrum[::2])


def test_square_is_x_squared():
    np.testing.assert_allclose(NAMED["square"](np.array([0.0, -3.0])), [0, 9], atol=1e-14)


@pytest.mark.parametrize(
    ("student", "teacher", "expected"),
    [
        (NAMED["square"], NAMED["square"], 2),
        (NAMED["erf"], sa.hermite(1, 0, 1, 1), 3),
        (NAMED["erf"], NAMED["he2"], None),
        (NAMED["abs"], NAMED["relu"], 2),
        (NAMED["relu"], NAMED["he3"], None),
        (sa.formula("x^3 - 3x").polynomial, NAMED["tanh"], 3),
        (sa.formula("|x| - (x^2 - 1)/sqrt(2pi)"), NAMED["abs"], 4),
        (NAMED["relu"], sa.link("z1*z2"), 2),
    ],
)
def test_information_exponent(student, teacher, expected):
    assert lowest_shared_degree(student.spectrum, teacher.spectrum) == expected
