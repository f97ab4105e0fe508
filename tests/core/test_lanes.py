"""The vector special functions and random streams, against SciPy and NumPy."""

import numba
import numpy as np
import pytest
from scipy import special as reference
from scipy import stats

from sgdatlas.numerics import lanes, special, streams
from sgdatlas.numerics.jit import inline
from sgdatlas.numerics.lanes import as_lanes, repeat

pytestmark = pytest.mark.slow

SIGNIFICANCE = 1e-4


def applied(function, x, dtype=float):
    @numba.njit
    def apply(values):
        vectors = as_lanes(values)
        for n in range(len(vectors)):
            vectors[n] = function(vectors[n])
        return values

    values = lanes.zeros(lanes.groups_of(len(x)), dtype=dtype)
    values[:] = np.resize(x, values.shape)
    return apply(values).ravel()[: len(x)]


def part(function, index):
    return inline(lambda x: function(x)[index])


def both_signs(low, high):
    x = np.concatenate([np.geomspace(low, high, 20_000), np.linspace(low, min(high, 40), 80_000)])
    return np.concatenate([x, -x])


@pytest.mark.parametrize(
    ("ours", "theirs", "x", "rtol", "atol"),
    [
        (special.exp, np.exp, both_signs(1e-300, 707), 1e-15, 0),
        (special.log, np.log, abs(both_signs(1e-300, 1e300)), 1e-15, 0),
        (special.tanh, np.tanh, both_signs(1e-300, 1e300), 1e-15, 0),
        (special.inverse_sqrt, lambda x: x**-0.5, abs(both_signs(1e-37, 1e38)), 4e-16, 0),
        (special.arcsine, np.arcsin, both_signs(1e-300, 1), 2e-15, 0),
        (special.arctangent, np.arctan, both_signs(1e-300, 1e300), 1e-15, 0),
        (
            part(special.gaussian_erf, 0),
            lambda x: reference.erf(x / np.sqrt(2)),
            both_signs(1e-20, 1e200),
            0,
            3e-15,
        ),
        (
            part(special.gaussian_erf, 1),
            lambda x: 2 * stats.norm.pdf(x),
            both_signs(1e-9, 6),
            1e-14,
            0,
        ),
        (
            part(special.sine_cosine_of_turns, 0),
            lambda x: np.sin(2 * np.pi * (x - x.round())),
            both_signs(1e-20, 1e6),
            0,
            1e-15,
        ),
        (
            part(special.sine_cosine_of_turns, 1),
            lambda x: np.cos(2 * np.pi * (x - x.round())),
            both_signs(1e-20, 1e6),
            0,
            1e-15,
        ),
    ],
    ids=["exp", "log", "tanh", "1/sqrt", "asin", "atan", "erf", "erf slope", "sin", "cos"],
)
def test_special_functions(ours, theirs, x, rtol, atol):
    x = np.append(x, np.nan)
    np.testing.assert_allclose(applied(ours, x), theirs(x), rtol=rtol, atol=atol)


def test_the_quick_erf_and_its_slope():
    x = both_signs(1e-20, 1e100)
    for index, expected in enumerate([reference.erf(x / np.sqrt(2)), 2 * stats.norm.pdf(x)]):
        found = applied(part(special.quick_gaussian_erf, index), x)
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-8)


def test_the_arcsine_in_single_precision():
    x = both_signs(1e-20, 1).astype(np.float32)
    found = applied(special.arcsine, x, np.float32)
    np.testing.assert_allclose(found, np.arcsin(x.astype(float)), rtol=0, atol=4e-7)


@pytest.mark.parametrize(
    ("ours", "theirs", "x"),
    [
        (special.exp, np.exp, both_signs(1e-30, 86)),
        (special.log, np.log, abs(both_signs(1e-37, 1e38))),
        (special.tanh, np.tanh, both_signs(1e-30, 1e38)),
    ],
    ids=["exp", "log", "tanh"],
)
def test_functions_that_read_bits_in_single_precision(ours, theirs, x):
    x = np.append(x, np.nan).astype(np.float32)
    np.testing.assert_allclose(applied(ours, x, np.float32), theirs(x.astype(float)), rtol=4e-7)


@pytest.mark.parametrize(("dtype", "width"), [(float, 8), (np.float32, 16)])
def test_a_total_takes_in_every_lane(dtype, width):
    sums = inline(lambda x: 0.0 * x + lanes.total(x))
    assert applied(sums, 2.0 ** np.arange(width), dtype)[0] == 2**width - 1


def test_the_edges_of_each_domain_are_not_hidden():
    np.testing.assert_array_equal(applied(special.exp, [-np.inf, 0, 800]), [0, 1, np.inf])
    np.testing.assert_array_equal(applied(special.log, [-1, 0, np.inf]), [np.nan, -np.inf, np.inf])
    assert np.isnan(applied(special.inverse_sqrt, [-1e-3, -np.inf])).all()
    assert np.isnan(applied(special.arcsine, [1.001, -2, np.inf])).all()


@numba.njit
def draw(states, degrees, count):
    """Return uniforms, both normals of a pair and χ², as [which, draw, lane]."""
    out = np.empty((4, count, 8))
    vectors, state = as_lanes(out), streams.load(states)
    for n in range(count):
        state, vectors[0, n] = streams.uniform(state)
        if degrees:
            state, vectors[1, n], vectors[2, n] = streams.normal_pair(state)
            state, spare, _ = streams.normal_pair(state)
            state, vectors[3, n] = streams.chi_squared(state, repeat(degrees), spare)
    return out


def test_a_lane_is_numpys_sfc64():
    ours = draw(streams.data_streams(3, range(8)), 0.0, 1000)[0]
    for run in range(8):
        words = streams.stream(3, streams.Purpose.DATA, run).bit_generator.random_raw(1000)
        np.testing.assert_array_equal(ours[:, run], 1 - (words >> 12) / 2**52)


def test_normal_moments_tails_and_independence():
    pairs = draw(streams.data_streams(0, range(8)), 50.0, 500_000)[1:3]
    x = pairs.ravel()
    assert stats.kstest(x[:2_000_000], "norm").pvalue > SIGNIFICANCE
    for power, mean, variance in [(1, 0, 1), (2, 1, 2), (3, 0, 15), (4, 3, 96)]:
        assert abs((x**power).mean() - mean) < 4 * np.sqrt(variance / x.size)
    for edge in (3, 4, 4.5):
        count = int((abs(x) > edge).sum())
        assert stats.binomtest(count, x.size, 2 * stats.norm.sf(edge)).pvalue > SIGNIFICANCE
    # Every lane, both halves of a pair, and the next draw: as values and as sizes.
    columns = np.hstack([pairs[0, 1:], pairs[1, 1:], pairs[0, :-1]])
    correlation = np.corrcoef(np.hstack([columns, columns**2]).T) - np.eye(48)
    assert abs(correlation).max() < 5 / np.sqrt(len(columns))


@pytest.mark.parametrize("degrees", [2, 3, 10, 1000, 1e12])
def test_chi_squared_is_exact_at_any_size(degrees):
    x = draw(streams.data_streams(1, range(8)), float(degrees), 100_000)[3].ravel()
    assert stats.kstest(x, stats.chi2(degrees).cdf).pvalue > SIGNIFICANCE


def test_rejections_in_one_lane_do_not_disturb_another():
    first = draw(streams.data_streams(0, [0, 1, 2, 3, 4, 5, 6, 7]), 2.0, 5000)
    second = draw(streams.data_streams(0, [9, 9, 8, 0, 9, 9, 9, 9]), 2.0, 5000)
    np.testing.assert_array_equal(first[..., 0], second[..., 3])
