"""α_AMP ≈ 1.128 is from Barbier et al. (arXiv:1708.03395). The rest is by adaptive quadrature."""

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import k1

import sgdatlas as sa
from sgdatlas.retrieval import bayes


def test_the_two_integrals():
    assert 1 - bayes.informed_share(0.5, 0.5) == pytest.approx(0.506827, abs=1e-6)
    assert bayes.sign_entropy(0.5, 0.5) == pytest.approx(0.454413, abs=1e-6)


def test_the_noiseless_thresholds():
    found = sa.retrieval.thresholds()
    assert float(found.amp) == pytest.approx(1.12847, abs=1e-5)
    assert [found.weak, found.spinodal, found.it] == pytest.approx([0.5, 1, 1], abs=1e-9)
    jump = sa.retrieval.state_evolution(float(found.amp) + np.array([-1e-9, 1e-9])).mse
    assert jump.values == pytest.approx([0.1534, 0], abs=1e-4)


@pytest.mark.parametrize(
    ("noise", "expected"), [(1e-4, (1.0612, 1.0885, 1.1293)), (1e-3, (1.1242, 1.1302, 1.1375))]
)
def test_the_noisy_thresholds(noise, expected):
    found = sa.retrieval.thresholds(noise)
    assert [found.spinodal, found.it, found.amp] == pytest.approx(expected, abs=1e-4)
    assert float(found.weak) == pytest.approx((1 + noise) ** 2 / 2)


def test_enough_noise_removes_the_jump():
    assert float(sa.retrieval.thresholds(0.00198).amp) == pytest.approx(1.148, abs=1e-3)
    assert np.isnan(sa.retrieval.thresholds(0.002).amp)


def test_the_branch_of_message_passing():
    found = sa.retrieval.state_evolution([0.4, 0.6, 0.8, 0.9, 1.0, 1.1])
    expected = {
        "mse": [1, 0.94818, 0.78377, 0.66923, 0.52374, 0.30921],
        "generalisation_error": [1 - 2 / np.pi, 0.36253, 0.34844, 0.32823, 0.28971, 0.20433],
    }
    for name, values in expected.items():
        assert found[name].values == pytest.approx(values, abs=1e-5)
    entropies = [-0.43544, -0.57905, -0.64859, -0.71445, -0.77168]
    assert found.free_entropy.values[1:] == pytest.approx(entropies, abs=1e-5)
    assert found.optimal_mse[-1] == 0


@pytest.mark.parametrize(("alpha", "noise", "mse"), [(1.5, 0.01, 0.02790), (2, 0.1, 0.16017)])
def test_the_error_is_where_the_iteration_ends(alpha, noise, mse):
    q = 0.01
    for _ in range(60):
        p = q / (1 + noise)
        integral = quad(lambda s, p=p: s * k1(s) / np.cosh(np.sqrt(p) * s), 0, 50)[0]
        precision = alpha * (1 - 2 * np.sqrt(1 - p) / np.pi * integral) / (1 + noise - q)
        q = precision / (1 + precision)
    found = float(sa.retrieval.state_evolution(alpha, noise).mse)
    assert [found, found] == pytest.approx([mse, 1 - q], abs=1e-5)
