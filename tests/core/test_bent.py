"""Hermite terms added to an activation."""

import pickle

import numpy as np
import pytest

import sgdatlas as sa
from sgdatlas.analyses.phases.axes import default_rates
from sgdatlas.model.catalogue import STUDENT

DEFAULT = sa.Setup(p=4, r=2, gamma=6, noise=1e-3)
BASES = ["erf", "relu", "he2", sa.hermite(0, 1, 0.5), sa.formula("max(x, x/10)")]


def term(degree, size, base="erf"):
    return sa.hermite(*[0] * degree, size, base=base)


@pytest.mark.parametrize("degree", range(1, 7))
def test_a_hundredth_leaves_the_default_problem_learned_and_exact(degree):
    curve = sa.theory(DEFAULT.replace(student=term(degree, 0.01)), [750])
    assert curve.noise_term == "exact"
    assert curve.excess_risk.item() == pytest.approx(2e-4, rel=0.5)


def test_larger_terms_of_high_degree_diverge_in_theory_and_in_sgd():
    for student in (term(7, 0.01), term(5, 0.1)):
        setup = DEFAULT.replace(student=student)
        assert sa.theory(setup, [750]).diverged
        assert sa.simulate(setup, [750], 8).diverged.any()


@pytest.mark.parametrize("base", ["erf", "relu", "tanh", "he2"])
def test_the_curve_and_the_diagrams_axis_are_continuous_in_the_terms(base):
    plain = DEFAULT.replace(student=base, gamma=0.2 if base == "he2" else 2)
    bent = plain.replace(student=term(3, 1e-4, base))
    np.testing.assert_allclose(*(sa.theory(s, 100).excess_risk for s in (bent, plain)), rtol=0.02)
    np.testing.assert_array_equal(default_rates(bent), default_rates(plain))
    nothing = plain.replace(student=term(3, 0, base))
    np.testing.assert_array_equal(*(sa.theory(s, 100).excess_risk for s in (nothing, plain)))


def test_exact_and_typed_sums_agree():
    exact = DEFAULT.replace(student=sa.hermite(0, 0, 0.05, 0.02, base="erf"))
    typed = DEFAULT.replace(student=sa.formula("erf(x/√2) + 0.05 He2(x)/√2 + 0.02 He3(x)/√6"))
    truth, estimate = sa.theory(exact, 750), sa.theory(typed, 750)
    assert (abs(truth.excess_risk - estimate.excess_risk) <= estimate.excess_risk_error).all()
    assert exact.student.spectrum == pytest.approx(typed.student.spectrum, abs=1e-9)
    assert exact.student.slope_power == pytest.approx(typed.student.slope_power)
    flows = (sa.mean_field(setup.replace(p=20), [5]).excess_risk for setup in (exact, typed))
    np.testing.assert_allclose(*flows, rtol=1e-4)


@pytest.mark.parametrize("base", BASES, ids=str)
def test_it_survives_as_text_and_terms_add_up(base):
    bent = sa.hermite(0.1, 0, -0.25, base=base)
    assert STUDENT.parse(STUDENT.text(bent)) == pickle.loads(pickle.dumps(bent)) == bent
    assert sa.hermite(0, 1, 0.25, base=bent) == sa.hermite(0.1, 1, base=base)


@pytest.mark.parametrize(
    "text", ['hermite(0, 0, 0.05, base="erf")', "Hermite(0,0,.05, BASE = ERF)"]
)
def test_it_can_be_typed(text):
    assert sa.Setup(text).student == term(2, 0.05)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("hermite(0, 1, base=erff)", "base must be one of erf"),
        ("hermite(0, 1, base=link(z1))", "base must be one of erf"),
        ("hermite(0, -1, base=linear)", "must be non-constant"),
        ("hermite(0, 1, 0,5)", "write decimals with a point"),
        ("hermite(0,5, 1, base=erf)", "write decimals with a point"),
    ],
)
def test_a_fault_is_named(text, message):
    with pytest.raises(ValueError, match=message):
        sa.Setup(text)


def test_lists_with_one_kind_of_comma_are_read_and_others_refused():
    for text in ("hermite(0,1,0,5)", "hermite( 0, 1, 0, 5 )", "hermite(0.0,1.0, 0.0,5.0)"):
        assert sa.Setup(text).student == sa.hermite(0, 1, 0, 5)
    with pytest.raises(ValueError, match="write decimals with a point"):
        sa.sweep(sa.theory, t=[1], teacher_weights="1; 0,5")
