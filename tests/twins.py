"""Slow, obvious versions of the fast kernels. They share no code with them."""

import numpy as np
from numpy.polynomial import hermite_e
from scipy.special import erf, factorial


def activation(spec):
    """Return σ and σ' for a few names, or for a list of orthonormal Hermite coefficients."""
    if spec == "erf":
        return lambda x: erf(x / np.sqrt(2)), lambda x: np.sqrt(2 / np.pi) * np.exp(-x * x / 2)
    if spec == "relu":
        return lambda x: np.maximum(x, 0), lambda x: (x > 0) * 1.0
    if spec == "x*tanh(x)":
        return lambda x: x * np.tanh(x), lambda x: np.tanh(x) + x / np.cosh(x) ** 2
    series = hermite_e.HermiteE(np.array(spec) / np.sqrt(factorial(np.arange(len(spec)))))
    return series, series.deriv()


def committee(spec, weights):
    """Return the teacher f*(fields) with these output weights."""
    return lambda fields: activation(spec)[0](fields) @ np.asarray(weights) / len(weights)


def gaussian_grid(dimensions, points):
    """Gauss–Hermite nodes or, when there are many, an even grid, which copes with kinks."""
    if points <= 250:
        nodes, weights = hermite_e.hermegauss(points)
    else:
        nodes = np.linspace(-7, 7, points)
        weights = np.exp(-nodes * nodes / 2)
    index = np.indices([points] * dimensions).reshape(dimensions, -1).T
    return nodes[index], (weights / weights.sum())[index].prod(axis=1)


def rates_by_quadrature(setup, student, teacher, factor, a, points=48):
    """Average one SGD step over fields = factor·z. Returns risk, dM/dt, dQ/dt and da/dt."""
    z, mass = gaussian_grid(factor.shape[1], points)
    sigma, slope = student
    r, p = setup.r, setup.p
    fields = z @ factor.T
    label = teacher(fields[:, :r])
    residual = label - sigma(fields[:, r:]) @ a / p
    driving = label if setup.loss == "correlation" else residual
    pushes = a * slope(fields[:, r:])
    overlaps = factor[r:] @ factor.T
    drift = (pushes.T * (mass * driving)) @ fields - setup.weight_decay * overlaps
    noise = (pushes.T * (mass * (driving**2 + setup.noise))) @ pushes
    dM, dQ = drift[:, :r].T, drift[:, r:] + drift[:, r:].T + setup.gamma / (p * setup.batch) * noise
    if setup.spherical:
        growth = dQ.diagonal() / (2 * overlaps[:, r:].diagonal())
        dM = dM - overlaps[:, :r].T * growth
        dQ = dQ - overlaps[:, r:] * (growth[:, None] + growth)
    da = (mass * driving) @ sigma(fields[:, r:]) * setup.train_second_layer
    return mass @ residual**2 / 2, dM, dQ, da


def weight_space_sgd(setup, student, teacher, steps, runs, seed, rate_at=lambda step: 1.0):
    """SGD as the papers write it, on vectors of length d. Returns M, Q and a of each run."""
    rng = np.random.default_rng(seed)
    sigma, slope = student
    r, p, d = setup.r, setup.p, setup.d
    values, vectors = np.linalg.eigh(setup.start.covariance)
    rank = min(r + p, d)
    factor = (vectors * np.sqrt(values.clip(0)))[:, -rank:]
    weights = np.sqrt(d) * factor @ np.linalg.qr(rng.standard_normal((d, rank)))[0].T
    w_star, w, a = (
        weights[:r],
        np.tile(weights[r:], (runs, 1, 1)),
        np.tile(setup.start.a, (runs, 1)),
    )
    for step in range(steps):
        gamma = setup.gamma * rate_at(step)
        x = rng.standard_normal((runs, setup.batch, d)) / np.sqrt(d)
        y = teacher(x @ w_star.T) + np.sqrt(setup.noise) * rng.standard_normal(x.shape[:2])
        fields = x @ w.swapaxes(1, 2)
        error = y - (sigma(fields) * a[:, None]).mean(axis=2) * (setup.loss == "square")
        pushes = error[..., None] * a[:, None] * slope(fields)
        move = gamma / p * (pushes.swapaxes(1, 2) @ x / setup.batch - setup.weight_decay * w / d)
        if setup.train_second_layer:
            a = a + gamma / (p * d) * (error[..., None] * sigma(fields)).mean(axis=1)
        if setup.spherical:
            move -= w * (move * w).sum(axis=2, keepdims=True) / d
        w = w + move
        if setup.spherical:
            w *= np.sqrt(d) / np.linalg.norm(w, axis=2, keepdims=True)
    return w_star @ w.swapaxes(1, 2) / d, w @ w.swapaxes(1, 2) / d, a


def overlaps_of(factor, r, a=None):
    """Return the keyword arguments of `Overlaps` for weights with these rows."""
    gram = factor @ factor.T
    return {"P": gram[:r, :r], "M": gram[:r, r:], "Q": gram[r:, r:], "a": a}
