"""The right-hand side for plain SGD on isotropic inputs.

    dΣ/dt = GΣ + ΣGᵀ + (γ/(p·batch)) V          da_i/dt = η E[ℰ σ(λ_i)]

(Saad and Solla 1995; Loureiro 2024, eq. 2.26). States are laid out as `network` says.
"""

from sgdatlas.engines.theory.equations.noise import fill_noise
from sgdatlas.engines.theory.equations.sampling import fill_sampled_noise
from sgdatlas.engines.theory.equations.workspace import (
    DRIFT_ONLY,
    NOISE_ONLY,
    Estimator,
    Workspace,
    fill_pairs,
    set_drive,
    variance_of,
)
from sgdatlas.engines.theory.trail import longest_norm, unit_rate
from sgdatlas.model.network.layers import Network
from sgdatlas.model.network.state import row_length, row_of
from sgdatlas.model.optimizers.base import Optimizer
from sgdatlas.model.parts import Parts
from sgdatlas.numerics.dense import dot
from sgdatlas.numerics.jit import Array, inline
from sgdatlas.numerics.lanes import in_groups, repeat


@inline
def fill_rates(
    network: Network,
    parts: Parts,
    work: Workspace,
    estimator: Estimator | None,
    state: Array,
    multiple: float,
    part: int,
    out: Array,
) -> float:
    """Write d(state)/dt at the rate `multiple`·γ, and return the excess risk.

    With DRIFT_ONLY, the noise term is taken from `work.shape`.
    """
    fields, noise, drift, optimizer = work.fields, work.noise, work.drift, parts.optimizer
    p, r, teachers = network.p, network.r, len(network.ridges)
    afresh = part != DRIFT_ONLY and optimizer.gamma > 0.0
    order = len(fields.table) - 1 if afresh else 2
    if part != NOISE_ONLY or order > 2:
        fill_pairs(network, parts.loss.feedback, work, estimator, state, order)
        _fill_drift(network, optimizer, work, state)
    risk, driving = work.errors[0], work.errors[1]
    if afresh:
        allowed = work.precision[0] * driving
        if estimator is None:
            fill_noise(network, fields, allowed, work.noise_scratch, noise)
        else:
            students = fields.weights[teachers:]
            fill_sampled_noise(network, state, students, driving, allowed, estimator.samples, noise)

    temperature = multiple * optimizer.gamma / (p * optimizer.batch)
    if afresh:
        set_drive(work, 0, multiple * temperature * driving)
    length, longest, quickest, noisiest = row_length(p, r), longest_norm(network, state), 0.0, 0.0
    for i in range(p):
        row = row_of(network, out, i)
        for m in range(r):
            row[m] = multiple * drift[i, m]
        for j in range(i + 1):
            variance = variance_of(network, parts, work, state, i, j, driving, afresh)
            rate = multiple * (drift[i, r + j] + drift[j, r + i] + temperature * variance)
            row[r + j] = out[j * length + r + i] = rate
        if part != DRIFT_ONLY:
            own = unit_rate(network, state, longest, i, work.G[i, teachers:])
            quickest = max(quickest, own + abs(drift[i, r + i]) * optimizer.spherical)
            noisiest = max(noisiest, variance)
        row[-1] = 0.0
        if optimizer.second_layer_rate:
            on_a = dot(fields.table[0, 0, teachers + i], fields.weights)
            row[-1] = multiple * optimizer.second_layer_rate * on_a
    work.gauges[0], work.gauges[1] = multiple * quickest, multiple * temperature * noisiest
    if optimizer.spherical:
        _project_on_sphere(network, state, work.G[:, 0], out)
    return risk


@inline
def _fill_drift(network: Network, optimizer: Optimizer, work: Workspace, state: Array) -> None:
    """Write the students' rows of GΣ, where by Stein's lemma

    G_iu = a_i c_u E[σ'(λ_i) σ_u'(λ_u)] + δ_iu (a_i E[ℰ σ''(λ_i)] − ω).
    """
    p, r, teachers = network.p, network.r, len(network.ridges)
    table, weights = work.fields.table, work.fields.weights
    for u in range(teachers + p):
        row = (
            work.fields.covariance[u, teachers:]
            if u < teachers
            else row_of(network, state, u - teachers)
        )
        target = work.basis[u, r:] if u < teachers else work.basis[u]
        for n in range(p if u < teachers else r + p):
            target[n] = row[n]
    basis, drift = in_groups(work.basis), in_groups(work.drift)
    G, slopes, bends = work.G, table[1, 1], table[2, 0]
    for i in range(p):
        unit, a = teachers + i, row_of(network, state, i)[-1]
        for g in range(in_groups(G).shape[1]):
            in_groups(G)[i, g] = a * in_groups(weights)[g] * in_groups(slopes)[unit, g]
    for i in range(p):
        unit, a = teachers + i, row_of(network, state, i)[-1]
        G[i, unit] += a * dot(bends[unit], weights) - optimizer.weight_decay
    # Two rows at a time, so that the sums do not wait in line.
    for half in range((p + 1) // 2):
        i, j = 2 * half, min(2 * half + 1, p - 1)
        for g in range(drift.shape[1]):
            first = second = repeat(0.0)
            for u in range(teachers + p):
                first, second = first + G[i, u] * basis[u, g], second + G[j, u] * basis[u, g]
            drift[i, g], drift[j, g] = first, second


@inline
def _project_on_sphere(network: Network, state: Array, growth: Array, out: Array) -> None:
    """Subtract Σ_ij (g_i + g_j), with g_i = (dΣ_ii/dt)/(2Σ_ii) and g = 0 for teachers."""
    p, r = network.p, network.r
    for i in range(p):
        growth[i] = 0.5 * row_of(network, out, i)[r + i] / row_of(network, state, i)[r + i]
    for i in range(p):
        row, rates = row_of(network, state, i), row_of(network, out, i)
        for m in range(r):
            rates[m] -= growth[i] * row[m]
        for j in range(p):
            rates[r + j] -= (growth[i] + growth[j]) * row[r + j]
        rates[r + i] = 0.0
