"""The algorithms of phase retrieval in plain NumPy, as the papers write them."""

import numpy as np


def unpadded(instance):
    return instance.inputs[:, : instance.d].copy(), instance.labels, instance.teacher[: instance.d]


def descent_step(w, inputs, labels, eta, switches=1.0, b=1.0, kick=0.0):
    h = inputs @ w
    w = w - eta / b * inputs.T @ (switches * h * (h**2 - labels**2)) + kick
    return w * np.sqrt(len(w)) / np.linalg.norm(w)


def wide_student(weights, inputs, labels, eta, steps, accelerated):
    momentum, k = np.zeros_like(weights), 0
    for _ in range(steps):
        beta = k / (k + 3) if accelerated else 0
        fields = inputs @ (weights + beta * momentum)
        gradient = inputs.T @ (((fields**2).mean(axis=1) - labels**2)[:, None] * fields)
        momentum = beta * momentum - eta * gradient
        weights, k = weights + momentum, 0 if (gradient * momentum).sum() > 0 else k + 1
    return weights


def gamp(inputs, labels, noise, sweeps):
    (n, d), u = inputs.shape, labels**2 / np.mean(labels**2)
    weights = (u - 1) / (u + np.sqrt(2 * n / d) - 1)
    w = np.sqrt(0.2 * d) * np.linalg.eigh(inputs.T @ (weights[:, None] * inputs))[1][:, -1]
    variance, g, precision, memory = 0.8, 0, 0, 0
    for theta in [1] + [0.8] * (sweeps - 1):
        omega, spread = inputs @ w - variance * g, variance + noise
        kappa = np.tanh(labels * omega / spread)
        g = theta * (labels * kappa - omega) / spread + (1 - theta) * g
        curvature = n / d * np.mean(1 / spread - labels**2 * (1 - kappa**2) / spread**2)
        precision = theta * max(curvature, 1e-3) + (1 - theta) * precision
        memory = theta * w + (1 - theta) * memory
        w, variance = (inputs.T @ g + precision * memory) / (1 + precision), 1 / (1 + precision)
    return w


def dmft(alpha, m0, eta, z, normals, subset, temperature=0.0):
    """Gradient descent or Langevin, on the given draws. Returns m, the loss, Γ and S."""
    size = len(normals)
    m, a, loss = np.zeros((3, size + 1))
    C, L, R, S, memory = np.zeros((5, size + 1, size + 1))
    g, D = np.zeros(normals.shape), np.zeros((size, subset))
    m[0], a[0], C[0, 0] = m0, np.sqrt(1 - m0**2), 1 - m0**2
    for t in range(size):
        now = slice(t + 1)
        for r in range(t):
            L[t, r] = (C[t, r] - L[t, :r] @ L[r, :r]) / L[r, r]
        L[t, t] = np.sqrt(max(C[t, t] + 1e-9 - L[t, :t] @ L[t, :t], 1e-9))
        v = L[t, now] @ normals[now]
        h = m[t] * z + v - eta * R[t, :t] @ g[:t]
        g[t], D[t] = h * (h**2 - z**2), (3 * h**2 - z**2)[:subset]
        loss[t] = np.mean((h**2 - z**2) ** 2) / 4
        S[t, now] = S[now, t] = alpha * g[now] @ g[t] / z.size
        S[t, t] += 2 * temperature / eta
        adjoint = D[now].copy()
        for r in range(t - 1, -1, -1):
            adjoint[r] *= -eta * R[r + 1 : t + 1, r] @ adjoint[r + 1 :]
        memory[t, now] = alpha * adjoint.mean(axis=1)
        memory[t, t] += (alpha * np.mean(g[t] * v) - memory[t, now] @ C[t, now]) / C[t, t]
        overlap, kept = m[t] - eta * alpha * np.mean(g[t] * z), a[t] - eta * memory[t] @ a
        row = R[t] - eta * memory[t] @ R + np.eye(size + 1)[t]
        norm = np.sqrt(overlap**2 + kept**2 + eta**2 * row @ S @ row)
        m[t + 1], a[t + 1], R[t + 1] = overlap / norm, kept / norm, row / norm
        C[t + 1] = C[:, t + 1] = a[t + 1] * a + eta**2 * R @ (S @ R[t + 1])
    return m[:size], loss[:size], memory[:size, :size], S[:size, :size]
