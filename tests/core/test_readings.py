"""What was meant: rounding dust counts as 0, and text with two readings is refused."""

import numpy as np
import pytest
from numpy.polynomial import hermite_e

import sgdatlas as sa
from sgdatlas.formulas.program import compile_text, evaluate
from sgdatlas.formulas.syntax import AmbiguityError
from sgdatlas.model.network.activations.polynomial import NORMS

VALUES = {"x": 0.7, "y": 1.3, "f": 0.4, "n": 3.0, "d": 5.0}


def value_of(text):
    return float(evaluate(compile_text(text, tuple(VALUES)), list(VALUES.values())))


@pytest.mark.parametrize(
    ("student", "exponent"),
    [
        (sa.hermite(0, -1.3e-16, 0, 2.449), 3),
        (sa.hermite(1e-17, 3e-13, -1e-14, 100), 3),
        (sa.hermite(0, 1e-16, base="he3"), 3),
        (sa.hermite(0, 1e-16, base="abs"), 2),
        (sa.hermite(0, -0.564189583548, base="erf"), 3),
        (sa.formula("He3(x) + 1e-12*x"), 3),
        (sa.hermite(0, 1e-8, 0, 1), 1),
    ],
    ids=str,
)
def test_dust_does_not_lower_the_information_exponent(student, exponent):
    assert sa.information_exponent(sa.Setup(student)) == exponent


def test_dust_beside_erf_shares_no_degree_with_an_even_teacher():
    assert sa.information_exponent(sa.Setup(sa.hermite(0, 0, 1e-17, base="erf"), "he2")) is None


def test_coefficients_from_a_quadrature_give_the_same_polynomial():
    z, mass = hermite_e.hermegauss(40)
    found = (mass * (z**2 - 1) / mass.sum()) @ hermite_e.hermevander(z, 8) / NORMS
    assert np.count_nonzero(found) > 1
    assert sa.hermite(*found).coefficients == (0, 0, pytest.approx(2**0.5))


def test_terms_that_cancel_in_a_link_leave_no_field_behind():
    assert sa.link("z1 + 0.1z2^3 + 0.2z2^3 - 0.3z2^3") == sa.link("z1")


def test_dust_among_the_teachers_weights_is_no_teacher():
    assert sa.Setup("he2", teacher_weights=[1, np.cos(np.pi / 2)]).teacher_weights == (1, 0)


@pytest.mark.parametrize(
    ("typed", "loose", "strict"),
    [
        ("cos(pi*n/40d)", "cos(pi*n/(40d))", "cos(pi*n/40*d)"),
        ("1/2d", "1/(2d)", "1/2*d"),
        ("1/2 cosh(x) + 1", "1/(2 cosh(x)) + 1", "1/2*cosh(x) + 1"),
        ("tanh(x)/2x", "tanh(x)/(2x)", "tanh(x)/2*x"),
        ("x/(1 + x)(2 + x)", "x/((1 + x)(2 + x))", "x/(1 + x)*(2 + x)"),
        ("8/d√n", "8/(d√n)", "8/d*√n"),
        ("n/2πd", "n/(2πd)", "n/2*πd"),
        ("n/πd", "n/(πd)", "n/π*d"),
        ("e^2x", "e^(2x)", "e^2*x"),
        ("log(1 + e^-yf)", "log(1 + e^(-yf))", "log(1 + e^-y*f)"),
        ("√2x", "√(2x)", "√2*x"),
        ("d^-1/2", "d^(-1/2)", "d^(-1)/2"),
    ],
)
def test_a_formula_with_two_readings_is_refused_with_both(typed, loose, strict):
    with pytest.raises(AmbiguityError) as refusal:
        value_of(typed)
    assert f"{loose} or {strict}," in str(refusal.value)
    assert value_of(loose) != pytest.approx(value_of(strict))


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("-1/2x^2", -0.49 / 2),
        ("(1/2)d", 2.5),
        ("2n/d", 1.2),
        ("x^2y", 0.49 * 1.3),
        ("x^2/2", 0.49 / 2),
        ("e^x sin(x)", np.exp(0.7) * np.sin(0.7)),
        ("e^(2)x + e²x", 1.4 * np.e**2),
        ("√(2)x + (√2)x + exp(√2)x", 1.4 * 2**0.5 + 0.7 * np.exp(2**0.5)),
        ("√2*3x", 2.1 * 2**0.5),
        ("|x/2| y", 0.35 * 1.3),
        ("d⁻¹/2", 0.1),
    ],
)
def test_a_formula_with_one_reading_keeps_it(typed, meant):
    assert value_of(typed) == pytest.approx(meant)


@pytest.mark.parametrize(
    ("settings", "readings"),
    [
        ({"schedule": "cos(pi*n/40d)"}, ["n/(40d)", "n/40*d"]),
        ({"inputs": "spectrum(4, 0.25)"}, ["spectrum([4, 0.25])", "spectrum([4], [0.25])"]),
        ({"inputs": {"eigenvalues": 4, "shares": 0.25}}, ["[4, 0.25]", "[4], [0.25]"]),
        ({"inputs": "power_law(1,5)"}, ["power_law(1.5)", "power_law(1, source=5)"]),
    ],
)
def test_a_setting_with_two_readings_is_refused_with_both(settings, readings):
    with pytest.raises(ValueError, match="could mean") as refusal:
        sa.Setup(**settings)
    assert all(reading in str(refusal.value) for reading in readings)
