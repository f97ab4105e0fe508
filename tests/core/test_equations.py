"""The right-hand side against the plain reference, a quadrature of one SGD step."""

import numpy as np
import pytest

import sgdatlas as sa
import twins
from sgdatlas.engines.theory.averages.base import USUAL, fill_averages
from sgdatlas.engines.theory.averages.choose import method_for
from sgdatlas.engines.theory.equations.rates import equations_of
from sgdatlas.model.network.starts import draw_start
from sgdatlas.model.network.state import state_of, unpack
from sgdatlas.model.parts import parts_of
from sgdatlas.numerics.jit import kernel
from sgdatlas.numerics.ode.integrator import ALL_TERMS

QUARTIC = [0.3, 1, -0.5, 0.3, 0.2]
OCTIC = [0.1, 0.5, 0.2, -0.3, 0.1, 0.2, -0.1, 0.1, 0.3]
BENT = [
    sa.hermite(*terms, base="erf")
    for terms in ([0.3], [0, 0, 0.2], [0, 0.1, 0, -0.2], QUARTIC, OCTIC)
]
PAIRS = [
    *((bent, bent) for bent in BENT),
    *((BENT[3], other) for other in ("erf", OCTIC, BENT[1])),
    *((other, BENT[3]) for other in ("erf", [0, 1], OCTIC)),
    ("erf", "erf"),
    ([0, 1], [0, 1]),
    ([0, 0, 0, 1], [0, 0, 0, 1]),
    (QUARTIC, QUARTIC),
    (OCTIC, OCTIC),
    ([0.2, 1, 0.6], OCTIC),
    (OCTIC, [0, 0, 1]),
    ("erf", OCTIC),
    ([0, 1], "erf"),
    (QUARTIC, "erf"),
    (OCTIC, "erf"),
]
OPTIONS = [
    {},
    {"spherical": True},
    {"train_second_layer": True, "batch": 3, "weight_decay": 0.2},
    {"loss": "correlation", "train_second_layer": True},
]


def assert_rates_match(student, teacher, p, r, options):
    rng = np.random.default_rng(p)
    factor = 0.45 * rng.standard_normal((r + p, 3))  # rank 3: singular, with correlated teachers
    if options.get("spherical"):
        factor[r:] /= np.linalg.norm(factor[r:], axis=1, keepdims=True)
    a, a_star = rng.normal(1, 0.5, p), rng.normal(1, 0.5, r)
    setup = sa.Setup(
        *(sa.hermite(*spec) if isinstance(spec, list) else spec for spec in (student, teacher)),
        gamma=0.7,
        noise=0.1,
        teacher_weights=a_star,
        start=sa.Overlaps(**twins.overlaps_of(factor, r, a)),
        **options,
    )
    risk, out = equations_of(setup).rates(state_of(draw_start(setup)))
    expected = twins.reference_rates(setup, points=64)
    for found, wanted in zip((risk, *unpack(out, p, r)), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-8 * np.abs(wanted).max() + 1e-12)


@pytest.mark.parametrize(("student", "teacher"), PAIRS)
def test_every_pair_of_activations(student, teacher):
    assert_rates_match(student, teacher, 3, 2, {})


@pytest.mark.parametrize("options", OPTIONS[1:])
@pytest.mark.parametrize("activation", ["erf", QUARTIC, BENT[3]])
def test_every_option(activation, options):
    assert_rates_match(activation, activation, 2, 3, options)


@pytest.mark.parametrize("activation", ["erf", QUARTIC, BENT[3]])
def test_pairs_that_span_several_blocks(activation):
    assert_rates_match(activation, activation, 15, 2, {})


@kernel
def _fill(method, parts, state, terms, rounding, out):
    fill_averages(method, parts, state, terms, rounding, out)


def noise_allowing(error, setup):
    method, averages = method_for(setup, USUAL)
    _fill(method, parts_of(setup), state_of(draw_start(setup)), ALL_TERMS, error, averages)
    return np.tril(averages.V)


@pytest.mark.parametrize("p", [2, 5, 16])
@pytest.mark.parametrize("student", ["erf", "relu", "abs"])
def test_single_precision_stays_within_the_error_that_it_is_allowed(student, p):
    setup = sa.Setup(student, p=p, r=2, gamma=p, noise=1e-3, second_layer="gaussian")
    doubles = noise_allowing(0, setup)
    assert 0 < np.abs(noise_allowing(1e-3, setup) - doubles).max() < 1e-5
    np.testing.assert_array_equal(noise_allowing(1e-10, setup), doubles)


def test_single_precision_never_parts_two_equal_units():
    factor = np.random.default_rng(0).standard_normal((6, 6))
    factor[5] = factor[4]
    setup = sa.Setup(start=sa.Overlaps(**twins.overlaps_of(factor, 2, np.ones(4))), gamma=4)
    np.testing.assert_array_equal(noise_allowing(1e-3, setup), noise_allowing(0, setup))
