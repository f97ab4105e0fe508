"""One-pass SGD and its ODEs in plain NumPy, written to be read beside the papers.

Every compiled kernel is tested against this file. It is slow, and takes any activation, loss and
inputs. With the fields λ = W·x of the r teachers and then the p students, and Σ = E[λλᵀ]:

    pull       u_i = −∂ℓ/∂f · a_i σ′(λ_i)         zero for teachers
    one step   w_i += (γ/p) u_i x
    averages   E[uλᵀ] = GΣ,   V = E[uuᵀ]
    lookahead  u(λ + (ρ/p)|x|² u(λ))
    the ODEs   dΣ/dt = GΣ + ΣGᵀ + (γ/(p·batch)) V     with t = steps·γ/(pd)

Clipping, Adam and sign SGD change the step, and put a gain on G and another noise in place of V.
A bias b_i is added to λ_i, and moves by u_i. Cluster k moves the fields by Σ⁰c_k, where Σ⁰ has the
plain overlaps with the teachers. Here those are the w* themselves, also with a spectrum.

See Saad and Solla (1995), Phys. Rev. E 52, 4225, and Loureiro (2024), Two lectures on stochastic
gradient descent, eq. 2.26.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import erf

from sgdatlas.model.data.clusters import Clusters
from sgdatlas.model.optimizers.base import EPSILON
from sgdatlas.model.parts import optimizer_of, parts_of
from sgdatlas.model.setup import (
    Setup,
    blocks_of,
    loss_of,
    schedule_of,
    student_of,
    teacher_of,
    teacher_output,
)
from sgdatlas.numerics.hermite import gauss_rule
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
    b: Array,
    step: int,
    generator: np.random.Generator,
    h: Any = 0.0,
) -> tuple[Array, Array, Array, Any]:
    """Return w, a, b and the optimizer's state h after step number `step`.

    `teacher` is (r, d), w is (runs, p, d), and a and b are (runs, p). The state starts as 0. It is
    SGD's momentum, which is like w, or Adam's m and v.
    """
    optimizer, (runs, p, d) = optimizer_of(setup), w.shape
    x = blocks_of(setup).draw(generator, (runs, optimizer.batch))
    noise = np.sqrt(setup.noise) * generator.standard_normal((runs, optimizer.batch))
    if isinstance(clusters := teacher_of(setup), Clusters):
        k = np.searchsorted(clusters.masses.cumsum()[:-1], generator.random(noise.shape))
        x, labels = x + clusters.points[k] @ teacher / d, np.array(clusters.labels)[k] + noise
    else:
        labels = teacher_output(setup, x @ teacher.T) + noise
    fields, squared_length = x @ w.mT + b[:, None], (x * x).sum(axis=-1, keepdims=True)
    u, on_a = pulls(setup, labels, fields, a[:, None], squared_length)

    dt = optimizer.gamma * schedule_of(setup).multiple(step * optimizer.batch / d) / (p * d)
    g, on_ab = np.sqrt(d) * u.mT @ x / optimizer.batch, np.stack([on_a, u], axis=-1).mean(axis=1)
    if setup.clip:
        kept = setup.clip / np.maximum(np.sqrt((g * g).sum(axis=(1, 2)) / d), setup.clip)
        g, on_ab = kept[:, None, None] * g, kept[:, None, None] * on_ab
    if setup.optimizer == "sgd":
        force = np.sqrt(d) * g - optimizer.weight_decay * w
        if optimizer.spherical:
            force -= w * (force * w).sum(axis=-1, keepdims=True) / d
        force = h = optimizer.momentum * h + (1 - optimizer.momentum) * force
    else:
        D, h = _direction(setup, np.concatenate([g, on_ab], axis=-1), step, h)
        force, on_ab = np.sqrt(d) * D[..., :d] - optimizer.weight_decay * w, D[..., d:]
    w, a = w + dt * force, a + dt * optimizer.second_layer_rate * on_ab[..., 0]
    if optimizer.spherical:
        w = np.sqrt(d) * w / np.linalg.norm(w, axis=-1, keepdims=True)
    return w, a, b + dt * optimizer.bias_rate * on_ab[..., 1], h


def _direction(setup: Setup, g: Array, step: int, state: Any) -> tuple[Array, Any]:
    """Return what Adam or sign SGD makes of each coordinate of a gradient, and its new state."""
    if setup.optimizer == "sign":
        return np.sign(g), state
    m, v = state or (0.0, 0.0)
    m, v = setup.beta1 * m + (1 - setup.beta1) * g, setup.beta2 * v + (1 - setup.beta2) * g * g
    mean, square = m / (1 - setup.beta1 ** (step + 1)), v / (1 - setup.beta2 ** (step + 1))
    return mean / np.sqrt(square + EPSILON**2), (m, v)


class Averages(NamedTuple):
    """G, V and C are (r + p, r + p), teachers first. The teachers' rows are zero."""

    G: Array
    V: Array
    C: Array  # E[ucᵀ] on the teachers' columns, for the centres c of clusters
    on_scalars: Array  # [a or b, student]: the mean pull
    squares: Array  # its mean square
    excess_risk: float


def averages(
    setup: Setup, sigma: Array, a: Array, points: int = 48, b: Any = 0.0, plain: Any = None
) -> Averages:
    """Average over fields of covariance `sigma` and the label's noise, on `points`^rank nodes.

    `plain` is Σ⁰, if it is not `sigma`. At batch 1, the pulls are clipped or replaced by their
    signs, if the optimizer does so.
    """
    r, factor = setup.r, gram_factor(sigma, 0)
    z, mass = gaussian_grid(factor.shape[1], points)
    centred, centres = z @ factor.T, np.zeros((mass.size, r))
    if isinstance(clusters := teacher_of(setup), Clusters):
        centres, clean = (np.repeat(x, mass.size, 0) for x in (clusters.points, clusters.labels))
        centred, mass = np.tile(centred, (len(clusters.labels), 1)), np.kron(clusters.masses, mass)
    else:
        clean = teacher_output(setup, centred[:, :r])
    fields = (centred + centres @ (sigma if plain is None else plain)[:r])[:, r:] + b

    (pulled, V, C), (means, squares) = np.zeros((3, *sigma.shape)), np.zeros((2, 2, setup.p))
    is_shaped = parts_of(setup).shapes_pulls
    is_linear = loss_of(setup).feedback is not None and not (setup.lookahead or is_shaped)
    noise_points = (3 if is_linear else 40) if setup.noise else 1
    for (noise,), share in zip(*gaussian_grid(1, noise_points), strict=True):
        u, on_a = pulls(setup, clean + np.sqrt(setup.noise) * noise, fields, a)
        if is_shaped and setup.clip:
            kept = setup.clip / np.maximum(np.linalg.norm(u, axis=1, keepdims=True), setup.clip)
            u, on_a = kept * u, kept * on_a
        elif is_shaped:
            u, on_a = np.sign(u), np.sign(on_a)
        pulled[r:] += share * (mass * u.T) @ centred
        C[r:, :r] += share * (mass * u.T) @ centres
        V[r:, r:] += share * (mass * u.T) @ u
        means += share * mass @ np.array([on_a, u])
        squares += share * mass @ np.array([on_a, u]) ** 2
    residual = clean - student_output(setup, fields, a)
    G = pulled @ np.linalg.pinv(sigma, rcond=1e-12)
    return Averages(G, V, C, means, squares, mass @ residual**2 / 2)


class Response(NamedTuple):
    """The mean step is `gains` times G and C, and `on_scalars`. Its noise has the covariance N."""

    gains: Array  # [row, 1]
    N: Array
    on_scalars: Array
    squares: Array  # [w, a or b, student]: the mean square of a coordinate of g, as Adam averages


def response(setup: Setup, found: Averages, v: Array | None = None) -> Response:
    """Return what the optimizer makes of the averages, on isotropic inputs.

    Adam's v̂ is like `squares`. It follows them at the rate (1 − β₂)pd/γ, or at once if it is None.
    """
    r, batch, V, kept = setup.r, setup.batch, found.V, np.ones((len(found.V), 1))
    if setup.clip and batch > 1:
        kept *= min(1, setup.clip * np.sqrt(batch / V.trace()))
    N, means = kept**2 * V / batch, kept[0] * found.on_scalars
    variances = (kept[0] ** 2 * found.squares - means**2) / batch
    squares = np.vstack([N.diagonal()[r:], means**2 + variances])
    sizes = np.sqrt((squares if v is None else v) + EPSILON**2)
    gains = np.append(np.zeros(r), 1 / sizes[0])[:, None]
    if setup.optimizer == "adam":
        return Response(gains * kept, gains * N * gains.T, means / sizes[1:], squares)
    if setup.optimizer == "sign" and batch == 1:
        return Response(np.sqrt(2 / np.pi) * kept, V, means, squares)
    if setup.optimizer == "sign":
        N = 2 / np.pi * np.arcsin((gains * N * gains.T).clip(-1, 1))
        return Response(np.sqrt(2 / np.pi) * gains, N, erf(means / np.sqrt(2 * variances)), squares)
    return Response(kept, N, means, squares)


def rates(
    setup: Setup, blocks: Array, a: Array, points: int = 48, v: Array | None = None, b: Any = 0.0
) -> tuple[float, Array, Array, Array]:
    """Return the excess risk, dΣ_b/dt, da/dt and db/dt, at the first γ of any schedule.

    `blocks[b]` holds the overlaps Σ_b of the weights' parts in block b of the inputs, whose
    eigenvalue is s_b and share f_b. Isotropic inputs have one block, with s = f = 1.

        Σ = Σ_b s_b Σ_b,      dΣ_b/dt = s_b (GΣ_b + Σ_bGᵀ) + (γ/(p·batch)) s_b f_b V

    Adam and sign SGD have the G and the N of their `response`, and √s_b in place of s_b:

        dΣ_b/dt = √s_b (GΣ_b + Σ_bGᵀ) + (γ/p) f_b N

    With clusters, G + C/s_b takes the place of G.

    With momentum, the p momenta H are further rows of Σ_b. Then dW/dt = H, and H relaxes at the
    rate κ = (1 − β)pd/γ towards what dW/dt would otherwise be.
    """
    optimizer, p, units = optimizer_of(setup), setup.p, setup.r + setup.p
    s, f = blocks_of(setup).eigenvalues[:, None, None], blocks_of(setup).shares[:, None, None]
    sigma, plain = (s * blocks).sum(axis=0)[:units, :units], blocks.sum(axis=0)[:units, :units]
    found, norms = averages(setup, sigma, a, points, b, plain), blocks.sum(axis=0).diagonal()
    gains, N, (on_a, on_b), _ = response(setup, found, v)
    G, C = gains * found.G, gains * found.C
    drift, power = (s, s) if setup.optimizer == "sgd" else (np.sqrt(s), 1)

    radial = (G @ sigma + C @ plain).diagonal() / norms[:units]
    decay = radial if optimizer.spherical else optimizer.weight_decay
    A = drift * (G + C / s) - np.diag(decay * (np.arange(units) >= setup.r))
    noise = optimizer.gamma / p * power * f * N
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
    return found.excess_risk, change, on_a * optimizer.second_layer_rate, on_b * optimizer.bias_rate


def gaussian_grid(dimensions: int, points: int) -> tuple[Array, Array]:
    """Return Gauss–Hermite nodes and masses or, for many points, an even grid, for kinks."""
    if points <= 250:
        nodes, (masses, *_) = gauss_rule(points)
    else:
        nodes = np.linspace(-7, 7, points)
        masses = np.exp(-nodes * nodes / 2)
    index = np.indices([points] * dimensions).reshape(dimensions, -1).T
    return nodes[index], (masses / masses.sum())[index].prod(axis=1)
