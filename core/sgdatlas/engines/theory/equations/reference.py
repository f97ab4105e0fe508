"""One-pass SGD and its ODEs in plain NumPy, written to be read beside the papers.

Every compiled kernel is tested against this file. It is slow, and takes any activation, loss and
inputs. With the fields λ = W·x of the r teachers and then the p students, and Σ = E[λλᵀ]:

    pull       u_i = −∂ℓ/∂f · a_i σ′(λ_i)         zero for teachers
    one step   w_i += (γ/p) u_i x
    averages   E[uλᵀ] = GΣ,   V = E[uuᵀ]
    lookahead  u(λ + (ρ/p)|x|² u(λ))
    the ODEs   dΣ/dt = GΣ + ΣGᵀ + (γ/(p·batch)) V     with t = steps·γ/(pd)

See Saad and Solla (1995), Phys. Rev. E 52, 4225, and Loureiro (2024), Two lectures on stochastic
gradient descent, eq. 2.26.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import hermite_e

from sgdatlas.model.parts import optimizer_of
from sgdatlas.model.setup import Setup, blocks_of, loss_of, schedule_of, student_of, teacher_output
from sgdatlas.numerics.jit import Array
from sgdatlas.numerics.linalg import gram_factor


def student_output(setup: Setup, fields: Array, a: Array) -> Array:
    """Return f = (1/p) Σ_i a_i σ(λ_i)."""
    return (a * student_of(setup)(fields)).mean(axis=-1)


def pulls(
    setup: Setup, labels: Array, fields: Array, a: Array, squared_length: Any = 1.0
) -> tuple[Array, Array]:
    """Return the pull u_i on each student's weights, and −∂ℓ/∂f · σ(λ_i), the pull on its a_i."""
    sigma = student_of(setup)

    def at(fields: Array) -> tuple[Array, Array]:
        error = loss_of(setup).error(labels, student_output(setup, fields, a))[..., None]
        return error * a * sigma.slope(fields), error * sigma(fields)

    if setup.lookahead:
        return at(fields + setup.lookahead / setup.p * squared_length * at(fields)[0])
    return at(fields)


def sgd_step(
    setup: Setup,
    teacher: Array,
    w: Array,
    a: Array,
    step: int,
    generator: np.random.Generator,
    h: Any = 0.0,
) -> tuple[Array, Array, Array]:
    """Return w, a and the momentum h after step number `step`.

    `teacher` is (r, d), w and h are (runs, p, d), and a is (runs, p).
    """
    optimizer, (runs, p, d) = optimizer_of(setup), w.shape
    x = blocks_of(setup).draw(generator, (runs, optimizer.batch))
    noise = np.sqrt(setup.noise) * generator.standard_normal((runs, optimizer.batch))
    labels = teacher_output(setup, x @ teacher.T) + noise
    u, on_a = pulls(setup, labels, x @ w.mT, a[:, None], (x * x).sum(axis=-1, keepdims=True))

    dt = optimizer.gamma * schedule_of(setup).multiple(step * optimizer.batch / d) / (p * d)
    force = d * u.mT @ x / optimizer.batch - optimizer.weight_decay * w
    if optimizer.spherical:
        force -= w * (force * w).sum(axis=-1, keepdims=True) / d
    h = optimizer.momentum * h + (1 - optimizer.momentum) * force
    w, a = w + dt * h, a + dt * optimizer.second_layer_rate * on_a.mean(axis=1)
    return (
        np.sqrt(d) * w / np.linalg.norm(w, axis=-1, keepdims=True) if optimizer.spherical else w,
        a,
        h,
    )


class Averages(NamedTuple):
    """G and V are (r + p, r + p), teachers first. The teachers' rows are zero."""

    G: Array
    V: Array
    on_a: Array
    excess_risk: float


def averages(setup: Setup, sigma: Array, a: Array, points: int = 48) -> Averages:
    """Average over fields of covariance `sigma` and the label's noise, on `points`^rank nodes."""
    r, factor = setup.r, gram_factor(sigma, 0)
    z, mass = gaussian_grid(factor.shape[1], points)
    fields = z @ factor.T
    clean = teacher_output(setup, fields[:, :r])
    pulled, V, on_a = np.zeros_like(sigma), np.zeros_like(sigma), np.zeros_like(a, float)
    noise_points = 3 if loss_of(setup).feedback is not None and not setup.lookahead else 40
    noise_points = noise_points if setup.noise else 1
    for (noise,), share in zip(*gaussian_grid(1, noise_points), strict=True):
        u, own = pulls(setup, clean + np.sqrt(setup.noise) * noise, fields[:, r:], a)
        pulled[r:] += share * (mass * u.T) @ fields
        V[r:, r:] += share * (mass * u.T) @ u
        on_a += share * mass @ own
    residual = clean - student_output(setup, fields[:, r:], a)
    return Averages(pulled @ np.linalg.pinv(sigma, rcond=1e-12), V, on_a, mass @ residual**2 / 2)


def rates(setup: Setup, blocks: Array, a: Array, points: int = 48) -> tuple[float, Array, Array]:
    """Return the excess risk, dΣ_b/dt and da/dt, at the first γ of any schedule.

    `blocks[b]` holds the overlaps Σ_b of the weights' parts in block b of the inputs, whose
    eigenvalue is s_b and share f_b. Isotropic inputs have one block, with s = f = 1.

        Σ = Σ_b s_b Σ_b,      dΣ_b/dt = s_b (GΣ_b + Σ_bGᵀ) + (γ/(p·batch)) s_b f_b V

    With momentum, the p momenta H are further rows of Σ_b. Then dW/dt = H, and H relaxes at the
    rate κ = (1 − β)pd/γ towards what dW/dt would otherwise be.
    """
    optimizer, p, units = optimizer_of(setup), setup.p, setup.r + setup.p
    s, f = (values[:, None, None] for values in blocks_of(setup)[:2])
    sigma, norms = (s * blocks).sum(axis=0)[:units, :units], blocks.sum(axis=0).diagonal()
    G, V, on_a, excess_risk = averages(setup, sigma, a, points)

    decay = (
        (G @ sigma).diagonal() / norms[:units] if optimizer.spherical else optimizer.weight_decay
    )
    A = s * G - np.diag(decay * (np.arange(units) >= setup.r))
    noise = optimizer.gamma / (p * optimizer.batch) * s * f * V
    if optimizer.momentum:
        kappa = (1 - optimizer.momentum) * p * setup.d / optimizer.gamma
        force, gradient_noise = A, noise
        A, noise = np.zeros_like(blocks), np.zeros_like(blocks)
        A[:, setup.r : units, units:] = np.eye(p)
        A[:, units:, :units], A[:, units:, units:] = kappa * force[:, -p:], -kappa * np.eye(p)
        noise[:, units:, units:] = kappa**2 * gradient_noise[:, -p:, -p:]
    change = A @ blocks + (A @ blocks).mT + noise
    if optimizer.spherical:
        growth = np.zeros(len(norms))
        growth[:units] = change.sum(axis=0).diagonal()[:units] / (2 * norms[:units])
        change -= blocks * (growth[:, None] + growth)
    return excess_risk, change, on_a * optimizer.second_layer_rate


def gaussian_grid(dimensions: int, points: int) -> tuple[Array, Array]:
    """Return Gauss–Hermite nodes and masses or, for many points, an even grid, for kinks."""
    if points <= 250:
        nodes, masses = hermite_e.hermegauss(points)
    else:
        nodes = np.linspace(-7, 7, points)
        masses = np.exp(-nodes * nodes / 2)
    index = np.indices([points] * dimensions).reshape(dimensions, -1).T
    return nodes[index], (masses / masses.sum())[index].prod(axis=1)
