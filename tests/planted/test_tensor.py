"""The trajectories are from the solver of Sarao Mannelli et al. (Phys. Rev. X 10, 011057), run at
several steps and extrapolated to 0, to ±3e-5.
"""

import itertools

import numpy as np
import planted_twins as twins
import pytest

import sgdatlas as sa
from sgdatlas.planted.tensor import runs


def test_the_lines():
    found = sa.planted.tensor_thresholds([0.22897, 0.3, 0.5, 1, 3])
    assert found.it.values == pytest.approx([0, 0.41979, 0.85116, 1, 1], abs=3e-5)
    m = np.linspace(0, 0.999, 10**5)  # a fixed point needs a = 1/(1 − m) − m/Δ₃
    least = [max(0, (1 / (1 - m) - m / delta3).min()) for delta3 in found.delta3.values]
    assert found.spinodal.values == pytest.approx(least, abs=1e-6)
    assert found.langevin.values[3:] == pytest.approx([np.sqrt(2), 1])
    for name, temperature in (("langevin", 1), ("flow", 0)):
        a = found[name][:4]
        np.testing.assert_allclose(a**2, a + 2 * (1 - temperature / a) / a.delta3)


@pytest.mark.parametrize(
    ("a", "delta3", "phase"),
    [(2, 1, "easy"), (0.5, 0.3, "hard"), (0.35, 0.3, "impossible"), (0.9, 2, "impossible")],
)
def test_state_evolution_is_where_the_iteration_ends(a, delta3, phase):
    found, m = sa.planted.tensor_theory(1 / a, delta3), np.array([1e-6, 1])
    for _ in range(1000):
        m = 1 - 1 / (1 + a * m + m**2 / delta3)
    assert found.overlap.values == pytest.approx(m, abs=1e-9)
    assert found.phase == phase


def test_the_solver_follows_its_twin():
    found = sa.planted.langevin_theory(0.5, 1, 0.1, 5, dt=0.05, extrapolate=False)
    np.testing.assert_allclose(
        [found.m, found.mu], twins.chsck(2, 1, 0.1, 1, 0.05, 100), rtol=1e-11
    )
    assert [found.m[-1], found.mu[-1]] == pytest.approx([0.487660, 3.770521], abs=1e-6)


def test_the_extrapolated_trajectories():
    warm = sa.planted.langevin_theory(delta2=0.5, delta3=1, m0=0.1, t=[1, 2, 5, 10])
    assert warm.m.values == pytest.approx([0.16945, 0.23604, 0.47053, 0.61208], abs=6e-5)
    cold = sa.planted.langevin_theory(0.4, 1, 0.1, [1, 2, 5, 12], temperature=0)
    assert cold.m.values == pytest.approx([0.37443, 0.63147, 0.82495, 0.82691], abs=6e-5)
    assert [warm.correlation[1], cold.correlation[1]] == pytest.approx([0.20249, 0.28724], abs=6e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("a", "temperature", "t", "rate", "error"),
    [(1.3, 1, 50, 0.0068, 5e-4), (1.7, 1, 50, 0.0335, 5e-4), (2.7, 0, 25, 0.174, 1e-3)],
)
def test_the_growth_rate_of_a_tiny_overlap(a, temperature, t, rate, error):
    m = sa.planted.langevin_theory(1 / a, 1, 1e-60, [t - 0.5, t + 0.5], temperature, dt=0.05).m
    assert float(np.log(m[1] / m[0])) == pytest.approx(rate, abs=2 * error)


def instance_of(*arguments):
    draw = runs.draw_instance(*arguments)
    try:
        while True:
            next(draw)
    except StopIteration as drawn:
        return drawn.value


def test_the_force_is_the_sum_over_triples():
    n, x = 19, np.random.default_rng(0).standard_normal(19)
    instance = instance_of(0.5, 0.7, n, 0)
    stored = np.argwhere(runs.stored_entries(n))
    places = [(i, j, k) for i in range(n) for j, k in stored if j > i]
    entries = {p: w for p, w in zip(places, instance.tensor, strict=True) if w}
    assert sorted(entries) == list(itertools.combinations(range(n), 3))
    expected = twins.tensor_force(instance.matrix[:, :n], entries, x)
    np.testing.assert_allclose(runs.force_at(instance, x), expected, rtol=1e-12)


@pytest.mark.slow
def test_finite_n_meets_the_theory():
    races = sa.sweep("planted.tensor_race", delta2=0.5, delta3=1, steps=100, repeats=12).overlap
    ends = races[:, :, -1].values
    best = np.maximum(ends[:, 0], ends[:, 1])
    assert (best > 0.45).mean() > 0.75
    theory = sa.planted.langevin_theory(0.5, 1, 1, [2]).m.item()
    for values, expected in ((ends[:, 2], 0.618), (ends[:, 4], theory)):
        assert abs(values.mean() - expected) < 3 * values.std(ddof=1) / np.sqrt(12)
    assert races.min() < -0.1  # the sign is kept


def test_refusals():
    with pytest.raises(ValueError, match=r"dt must be at most 0\.1 "):
        sa.planted.langevin_theory(0.5, 1, 0.1, 5, dt=0.3)
    for call in (
        lambda: sa.planted.langevin_theory(0.5, 1, 0.1, 1e5),
        lambda: sa.planted.tensor_race(1, 1, 2000),
    ):
        with pytest.raises(ValueError, match="the limit is 4 GB"):
            call()
