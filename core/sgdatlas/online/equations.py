"""The right-hand side of the ODEs for the overlaps and the second layer."""

from typing import NamedTuple

import numpy as np

from sgdatlas.numerics.jit import Array, helper, kernel
from sgdatlas.online.moments import Fields, fill_pair_table, load_state, new_fields
from sgdatlas.online.network import Network, Rule
from sgdatlas.online.noise import NoiseScratch, fill_noise, new_noise_scratch, table_order


class Workspace(NamedTuple):
    """Every array that `rates` needs, so that it allocates nothing."""

    fields: Fields
    table: Array
    noise: Array
    basis: Array  # overlap of each unit with each teacher direction and student
    drift: Array  # GΣ, student rows
    noise_scratch: NoiseScratch


def new_workspace(network: Network) -> Workspace:
    p, r, units, order = network.p, network.r, len(network.kinds), table_order(network)
    basis = np.zeros((units, r + p))
    basis[: len(network.ridges), :r] = network.ridges @ network.P
    return Workspace(
        new_fields(network),
        np.zeros((order + 1, order + 1, units, units)),
        np.zeros((units, units)),
        basis,
        np.zeros((p, r + p)),
        new_noise_scratch(network),
    )


@kernel
def rates(network: Network, rule: Rule, state: Array, work: Workspace, out: Array) -> float:
    """`fill_rates`, for callers in Python."""
    return fill_rates(network, rule, state, work, out)


@helper
def fill_rates(network: Network, rule: Rule, state: Array, work: Workspace, out: Array) -> float:
    """Write d(state)/dt and return the excess risk. γ = 0 gives gradient flow."""
    fields, table, noise, basis, drift, noise_scratch = work
    p, r, weights = network.p, network.r, fields.weights
    units, width = weights.size, r + p + 1
    teachers = units - p
    load_state(network, state, fields)
    fill_pair_table(network, fields, len(table) - 1 if rule.gamma else 2, table)

    risk = 0.0
    for u in range(units):
        for v in range(units):
            risk += 0.5 * weights[u] * weights[v] * table[0, 0, u, v]
        for j in range(p):
            basis[u, r + j] = fields.covariance[u, teachers + j]
    for i in range(p):
        for m in range(r):
            basis[teachers + i, m] = state[i * width + m]
        if rule.correlation_loss:
            weights[teachers + i] = 0.0  # from here on, the residual that drives the step

    for i in range(p):
        unit, a = teachers + i, state[i * width + r + p]
        radial = output_rate = 0.0
        for u in range(units):
            radial += weights[u] * table[2, 0, unit, u]
            output_rate += weights[u] * table[0, 0, unit, u]
        for n in range(r + p):
            drift[i, n] = (a * radial - rule.weight_decay) * basis[unit, n]
        for u in range(units):
            pull = a * weights[u] * table[1, 1, unit, u]
            for n in range(r + p):
                drift[i, n] += pull * basis[u, n]
        for m in range(r):
            out[i * width + m] = drift[i, m]
        out[i * width + r + p] = output_rate if rule.train_second_layer else 0.0

    if rule.gamma:
        fill_noise(network, fields, table, noise_scratch, noise)
    temperature = rule.gamma / (p * rule.batch)
    for i in range(p):
        for j in range(i + 1):
            u, v = teachers + i, teachers + j
            variance = noise[u, v] + rule.noise * table[1, 1, u, v]
            variance *= state[i * width + r + p] * state[j * width + r + p]
            rate = drift[i, r + j] + drift[j, r + i] + temperature * variance
            out[i * width + r + j] = out[j * width + r + i] = rate

    if rule.spherical:
        growth = drift[:, 0]
        for i in range(p):
            growth[i] = 0.5 * out[i * width + r + i] / state[i * width + r + i]
        for i in range(p):
            for m in range(r):
                out[i * width + m] -= growth[i] * state[i * width + m]
            for j in range(p):
                out[i * width + r + j] -= (growth[i] + growth[j]) * state[i * width + r + j]
            out[i * width + r + i] = 0.0
    return risk
