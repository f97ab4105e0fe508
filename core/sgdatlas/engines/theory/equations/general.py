"""The right-hand side for any loss, inputs and update: G and V first, then each block."""

import math

import numpy as np

from sgdatlas.engines.theory.equations.blocks import Mover, fill_block_rates
from sgdatlas.engines.theory.equations.noise import fill_noise
from sgdatlas.engines.theory.equations.pulls import Pulls, fill_averages, sample_shape
from sgdatlas.engines.theory.equations.sampling import fill_sampled_noise
from sgdatlas.engines.theory.equations.workspace import (
    DRIFT_ONLY,
    NOISE_ONLY,
    Estimator,
    General,
    Workspace,
    fill_pairs,
    set_drive,
    variance_of,
)
from sgdatlas.engines.theory.trail import longest_norm, unit_rate
from sgdatlas.formulas.instructions import code_of
from sgdatlas.model.network.layers import Network
from sgdatlas.model.network.state import pair_count, row_of
from sgdatlas.model.optimizers.schedule import TypedSchedule
from sgdatlas.model.parts import Parts
from sgdatlas.model.setup import Setup, samples_per_time, schedule_of
from sgdatlas.numerics import lanes
from sgdatlas.numerics.dense import dot
from sgdatlas.numerics.interpreter import interpret
from sgdatlas.numerics.jit import Array, helper, inline
from sgdatlas.numerics.lanes import as_lanes, repeat
from sgdatlas.numerics.runge_kutta import largest_size


def new_general(setup: Setup, pulls: Pulls, mover: Mover) -> General:
    schedule, arguments = schedule_of(setup), lanes.zeros(2)
    code, numbers = code_of(schedule.program if isinstance(schedule, TypedSchedule) else ())
    arguments[1] = setup.d
    G, V = np.zeros((setup.p, setup.r + setup.p + 1)), np.zeros((setup.p, setup.p))
    registers = lanes.zeros(len(code), 2, 1)
    return General(pulls, mover, G, V, code, numbers, arguments, registers, samples_per_time(setup))


@helper
def typed_multiple(general: General, t: float) -> float:
    code, registers = general.schedule_code, general.schedule_registers
    as_lanes(general.schedule_arguments)[0] = repeat(t * general.samples_per_time)
    interpret(
        code, general.schedule_numbers, general.schedule_arguments, registers.shape[2], registers
    )
    return max(registers[-1, 0, 0, 0], 0.0)


@helper
def fill_general_rates(
    network: Network,
    parts: Parts,
    work: Workspace,
    estimator: Estimator,
    general: General,
    state: Array,
    multiple: float,
    part: int,
    out: Array,
) -> float:
    """As `isotropic.fill_rates`, for a whole state."""
    p, fields, optimizer, G, V = network.p, work.fields, parts.optimizer, general.G, general.V
    is_sampled = general.pulls.masses.size > 0
    resamples = part != DRIFT_ONLY and is_sampled
    afresh = part != DRIFT_ONLY and optimizer.gamma > 0.0 and not is_sampled
    risk, driving = 0.0, 1.0
    if not general.pulls.is_rough:
        order = len(fields.table) - 1 if afresh else 2
        if part != NOISE_ONLY or order > 2 or is_sampled:
            feedback = 1.0 if is_sampled else parts.loss.feedback
            fill_pairs(network, feedback, work, estimator, state, order)
            _fill_drift(network, work, state, G)
        risk, driving = work.errors[0], work.errors[1]
    if is_sampled:
        driving += parts.data.noise
        if resamples:
            sampled_risk = sample_shape(
                network, general.pulls, state, optimizer.lookahead, driving, work.shape
            )
            risk = sampled_risk if general.pulls.is_rough else risk
        fill_averages(network, general.pulls, state, resamples, driving, work.shape, G, V)
    else:
        allowed = work.precision[0] * driving
        if afresh and estimator.samples.doubles.labels.size:
            students = fields.weights[len(network.ridges) :]
            fill_sampled_noise(
                network, state, students, driving, allowed, estimator.samples, work.noise
            )
        elif afresh:
            fill_noise(network, fields, allowed, work.noise_scratch, work.noise)
        for i in range(p):
            for j in range(i + 1):
                V[i, j] = V[j, i] = variance_of(network, parts, work, state, i, j, driving, afresh)

    fill_block_rates(network, parts, general.mover, G, V, multiple, state, out)
    longest, quickest, noisiest = longest_norm(network, state), 0.0, 0.0
    for i in range(p):
        row_of(network, out, i)[-1] = multiple * optimizer.second_layer_rate * G[i, -1]
        own = unit_rate(network, state, longest, i, G[i, network.r :])
        own = general.mover.eigenvalues[0] * own + abs(general.mover.per_unit[0, i])
        quickest, noisiest = max(quickest, own), max(noisiest, V[i, i])
    work.gauges[0] = multiple * quickest
    work.gauges[1] = multiple * multiple * optimizer.gamma / (p * optimizer.batch) * noisiest
    if afresh or resamples:
        heat = optimizer.gamma / (p * optimizer.batch) * general.mover.heats.sum()
        set_drive(work, 0, multiple * multiple * heat * driving)
    if resamples:
        pairs = pair_count(p)
        work.drive[pairs] = (work.drive[0] + largest_size(out)) / abs(work.shape[pairs] + 1e-300)
        set_drive(work, pairs + 1, multiple * math.sqrt(driving))
    return risk


@inline
def _fill_drift(network: Network, work: Workspace, state: Array, G: Array) -> None:
    """By Stein's lemma, G_iu = a_i c_u E[σ'(λ_i) σ_u'(λ_u)] + δ_iu a_i E[ℰ σ''(λ_i)]."""
    p, r, teachers = network.p, network.r, len(network.ridges)
    table, weights = work.fields.table, work.fields.weights
    for i in range(p):
        unit, a = teachers + i, row_of(network, state, i)[-1]
        for m in range(r):
            G[i, m] = 0.0
            for k in range(teachers):
                G[i, m] += a * weights[k] * table[1, 1, unit, k] * network.ridges[k, m]
        for j in range(p):
            G[i, r + j] = a * weights[teachers + j] * table[1, 1, unit, teachers + j]
        G[i, r + i] += a * dot(table[2, 0, unit], weights)
        G[i, -1] = dot(table[0, 0, unit], weights)
