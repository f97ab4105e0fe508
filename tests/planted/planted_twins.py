"""The planted models' algorithms in plain NumPy, as the papers write them."""

import itertools

import numpy as np


def bp_sweep(model, neighbours, order, messages, marginals):
    """`messages[i, j]` goes from i to j."""
    _, c_in, c_out = model
    for i in order:
        field = np.exp(-(c_out + (c_in - c_out) * marginals.mean(axis=0)))
        factors = {
            k: np.maximum(c_out + (c_in - c_out) * messages[k, i], 1e-12) for k in neighbours[i]
        }
        for j in [*neighbours[i], None]:
            belief = field * np.prod([factors[k] for k in factors if k != j], axis=0)
            if j is None:
                marginals[i] = belief / belief.sum()
            else:
                messages[i, j] = belief / belief.sum()


def block_gibbs_sweep(model, neighbours, chances, groups):
    q, c_in, c_out = model
    for i, chance in enumerate(chances):
        near = np.bincount(groups[neighbours[i]], minlength=q)
        others = np.bincount(np.delete(groups, i), minlength=q)
        weights = (c_in / c_out) ** near * np.exp(-(c_in - c_out) * others / len(groups))
        groups[i] = np.searchsorted(np.cumsum(weights) / weights.sum(), chance)


def sparse_gibbs_sweep(rho, delta, couplings, chances, x):
    values = np.array([1.0, -1.0, 0.0])
    for i, chance in enumerate(chances):
        precision = (np.delete(x, i) ** 2).sum() / (len(x) * delta)
        exponents = couplings[i] @ x * values - precision * values**2 / 2
        weights = [rho / 2, rho / 2, 1 - rho] * np.exp(exponents)
        x[i] = values[np.searchsorted(np.cumsum(weights) / weights.sum(), chance)]


def tensor_force(matrix, entries, x):
    force = matrix @ x
    for triple, weight in entries.items():
        for i, j, k in itertools.permutations(triple):
            force[i] += weight * x[j] * x[k] / 2
    return force


def chsck(a, b, m0, temperature, dt, steps):
    """Returns m and μ."""
    C, R = np.eye(steps + 2), np.zeros((steps + 2, steps + 2))
    m, mu = np.full(steps + 2, m0), np.zeros(steps + 1)
    for i in range(steps + 1):
        past, now = slice(i), slice(i + 1)
        K, pull = R[i, past] * (a + 2 * b * C[i, past]), a * C[i, past] + b * C[i, past] ** 2
        signal = a * m[i] + b * m[i] ** 2
        mu[i] = temperature + signal * m[i] + dt * (K @ C[i, past] + R[i, past] @ pull)
        m[i + 1] = m[i] + dt * (-mu[i] * m[i] + signal + dt * K @ m[past])
        memory = dt * (C[now, past] @ K + R[now, past] @ pull)
        C[i + 1, now] = C[now, i + 1] = C[i, now] + dt * (
            -mu[i] * C[i, now] + signal * m[now] + memory
        )
        R[i + 1, past] = R[i, past] + dt * (-mu[i] * R[i, past] + dt * K @ R[past, past])
        R[i + 1, i] = 1
    return m[:-1], mu
