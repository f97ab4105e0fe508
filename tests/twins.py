"""Ways to hold the kernels against the package's plain reference."""

import numpy as np
from scipy.integrate import solve_ivp

from sgdatlas.engines.theory.equations import reference
from sgdatlas.model.network.starts import draw_start
from sgdatlas.model.setup import blocks_of, samples_per_time, schedule_of


def reference_rates(setup, points=48):
    """Return the risk, dM/dt, dQ/dt and da/dt at the start."""
    weights, a, *_ = draw_start(setup)
    risk, (change,), da = reference.rates(setup, (weights @ weights.T)[None], a, points)
    return risk, change[: setup.r, setup.r :], change[setup.r :, setup.r :], da


def reference_curve(setup, times, points=12):
    """Solve the reference's equations with SciPy, and return the excess risks."""
    start, schedule = draw_start(setup), schedule_of(setup)
    parts = np.pad(start.rows, [(0, 0), (0, setup.p * bool(setup.momentum)), (0, 0)])
    first = parts @ parts.mT

    def rates(t, state):
        # Shorter steps make time pass more slowly, and their noise is that of a lower γ.
        multiple = float(schedule.multiple(t * samples_per_time(setup) / setup.d))
        now = setup.replace(gamma=multiple * setup.gamma)
        blocks, a = state[: first.size].reshape(first.shape), state[first.size :]
        risk, change, da = reference.rates(now, blocks, a, points)
        return risk, multiple * np.append(change, da)

    span, state = (0, times[-1]), np.append(first, start.a)
    solved = solve_ivp(lambda *at: rates(*at)[1], span, state, t_eval=times, rtol=1e-5, atol=1e-7)
    return np.array([rates(0, state)[0] for state in solved.y.T])


def weight_space_sgd(setup, steps, runs, seed):
    """SGD as the papers write it, on vectors of length d. Returns M, Q and a of each run."""
    generator, start, blocks, d = (
        np.random.default_rng(seed),
        draw_start(setup),
        blocks_of(setup),
        setup.d,
    )
    rows = [
        part[:, :size]
        @ np.linalg.qr(generator.standard_normal((size, part[:, :size].shape[1])))[0].T
        for part, size in zip(start.rows, blocks.sizes, strict=True)
    ]
    teacher, w = np.split(np.sqrt(d) * np.hstack(rows), [setup.r])
    w, a, h = np.tile(w, (runs, 1, 1)), np.tile(start.a, (runs, 1)), 0.0
    for step in range(steps):
        w, a, h = reference.sgd_step(setup, teacher, w, a, step, generator, h)
    weighted = (w * np.repeat(blocks.eigenvalues, blocks.sizes)).mT / d
    return teacher @ weighted, w @ weighted, a


def overlaps_of(factor, r, a=None):
    """Return the keyword arguments of `Overlaps` for weights with these rows."""
    gram = factor @ factor.T
    return {"P": gram[:r, :r], "M": gram[:r, r:], "Q": gram[r:, r:], "a": a}
