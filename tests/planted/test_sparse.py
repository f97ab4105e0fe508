"""The model is Lesieur, Krzakala and Zdeborová's (2017). Values are by independent quadrature."""

import numpy as np
import planted_twins as twins
import pytest

import sgdatlas as sa
from sgdatlas.planted.sparse import glass, runs
from sgdatlas.planted.sparse.theory import next_overlap

RHO = 0.08


def test_the_three_lines_and_where_they_meet():
    found = sa.planted.sparse_thresholds([0.02, 0.05, 0.08, 0.09, 0.2])
    expected = {
        "alg": [0.9993, 0.9946, 0.9808, 0.9713, 1],
        "it": [2.5468, 1.3381, 1.0294, 0.9813, 1],
        "dyn": [2.7296, 1.3862, 1.0409, 0.9851, 1],
    }
    for name, values in expected.items():
        assert (found[name] / found.rho**2).values == pytest.approx(values, abs=1e-4)
    assert float(found.meeting_rho) == pytest.approx(0.09642, abs=1e-5)
    assert float(found.meeting_delta) == pytest.approx(0.008936, abs=1e-6)
    assert float(sa.planted.sparse_thresholds(0.0856).it) == pytest.approx(0.0856**2, rel=5e-4)


@pytest.mark.parametrize(
    ("noise", "overlaps", "phase"),
    [(0.9, [0.66123] * 2, "easy"), (0.99, [0.01215, 0.51448], "hard"), (1.2, [0, 0], "impossible")],
)
def test_state_evolution_is_where_the_iteration_ends(noise, overlaps, phase):
    found, m = sa.planted.sparse_theory(RHO, noise * RHO**2), np.array([1e-6, RHO])
    for _ in range(3000):
        m = next_overlap(RHO, m / (noise * RHO**2))
    assert found.overlap.values == pytest.approx(overlaps, abs=1e-5)
    assert found.overlap.values == pytest.approx(m / RHO, abs=1e-6)
    assert found.phase == phase
    assert noise != 0.9 or float(found.peak[0]) == pytest.approx(0.011121, abs=1e-6)


def test_the_glassy_states():
    found = sa.planted.sparse_complexity(RHO, 0.96 * RHO**2, [0.95, 1])
    values = [found.q1[0] / RHO, 1e3 * found.complexity[0], found.replicon[0], found.gain[0]]
    assert values == pytest.approx([0.37508, 0.4903, 0.0342, 0.9875], abs=1e-4)
    theory = sa.planted.sparse_theory(RHO, 0.96 * RHO**2).sel(start="planted")
    assert [found.q1[1] / RHO, -found.complexity[1]] == pytest.approx(
        [theory.overlap.item(), theory.peak.item()]
    )
    for holds, expected in [
        (lambda states: states.complexity <= 0, (0.9513, 0.9626)),
        (lambda states: states.replicon >= 0, (0.9119, 0.9126)),
    ]:
        delta, s = glass.last_trapping(RHO, holds)
        assert (delta / RHO**2, s) == pytest.approx(expected, abs=1.5e-4)


def test_the_instance_and_the_kernels():
    with pytest.raises(StopIteration) as drawn:
        draw = runs.draw_instance(0.2, 0.01, 300, 0)
        while True:
            next(draw)
    instance, rng = drawn.value.value, np.random.default_rng(0)
    couplings, truth = instance.couplings.astype(float), instance.truth
    assert (couplings == couplings.T).all() and not couplings.diagonal().any()
    noise = (couplings * 0.01 * np.sqrt(300) - np.outer(truth, truth) / np.sqrt(300))[
        np.triu_indices(300, 1)
    ]
    assert ((truth**2).sum(), noise.var()) == (60, pytest.approx(0.01, rel=0.03))

    x, expected = truth[::-1].copy(), truth[::-1].copy()
    fields = runs.fields_of(instance.couplings, x)
    for chances in rng.random((5, 300)):
        runs.gibbs_sweep(instance, chances, x, fields)
        twins.sparse_gibbs_sweep(0.2, 0.01, couplings, chances, expected)
    assert x.tolist() == expected.tolist()
    np.testing.assert_allclose(fields, couplings @ x, atol=1e-10)


@pytest.mark.slow
def test_the_races():
    """Instances scatter by 0.03 to 0.04 at this size."""
    easy = sa.planted.sparse_race(0.2, 0.5 * 0.2**2, steps=200).overlap[:, -1]
    assert easy.values == pytest.approx([0.645] * 4, abs=0.09)
    hard = sa.planted.sparse_race(0.05, 1.15 * 0.05**2, steps=200).overlap[:, -1]
    assert hard.values == pytest.approx([0, 0.778, 0, 0.778], abs=0.12)
    glassy = sa.planted.sparse_race(RHO, 0.7 * RHO**2, steps=200)
    assert glassy.overlap[0, -1] == pytest.approx(0.851, abs=0.06) and glassy.converged[0]
    assert glassy.overlap[2, -1] < 0.2 and not glassy.converged[2]
    with pytest.raises(ValueError, match="the limit is 4 GB"):
        sa.planted.sparse_race(RHO, 0.01, n=10**5)
