"""Real SGD with any loss, inputs and optimizer, for eight runs at once, one in each lane.

Each block of the inputs is isotropic, so it is held as `chain` holds the whole: in a few columns,
with the rest of each sample as one χ² length. A step costs in proportion to the number of blocks.
One step is `reference.sgd_step`, for weights W over √d and a sample z = √d·x:

    H_i ← βH_i + (1 − β)(mean of u_i z − ωW_i),       W_i += (γ/(pd)) H_i

The rows H exist with momentum, and with β = 0 they also gather a batch.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sgdatlas.engines.overlaps.chain import CLOCK
from sgdatlas.formulas.instructions import code_of
from sgdatlas.model.network.layers import JOINT, Network, activate
from sgdatlas.model.network.starts import Start
from sgdatlas.model.network.state import row_of
from sgdatlas.model.optimizers.schedule import TypedSchedule, multiple_at
from sgdatlas.model.parts import Parts
from sgdatlas.model.setup import Setup, blocks_of, loss_of, schedule_of
from sgdatlas.numerics import lanes, streams
from sgdatlas.numerics.interpreter import interpret
from sgdatlas.numerics.jit import Array, compact_kernel, helper, inline
from sgdatlas.numerics.lanes import Lanes, any_lane, as_lanes, larger, repeat, sqrt, where
from sgdatlas.numerics.linalg import dot, rotate_to_triangle
from sgdatlas.numerics.references import by_reference


@by_reference
class Group(NamedTuple):
    """The fields that `chain.Group` has mean the same, and the norms are those of the fields."""

    clock: Array
    streams: Array
    rate: Array
    ends: Array
    watch: Array
    a: Array
    norms: Array
    roots: Array  # [block]: √eigenvalue
    sizes: Array  # [block]: its dimensions
    columns: Array  # [block]: how many are filled
    weights: Array  # [block, row, column]: teachers, students, and then any H
    sample: Array  # [block, column]
    fields: Array  # [unit]
    ahead: Array  # [student]: the fields at which the pull is taken
    teacher_fields: Array
    activated: Array
    pulls: Array  # [u, its sum times λ, or the sum of the pull on a; student]
    loss_code: Array
    loss_numbers: Array
    schedule_code: Array
    schedule_numbers: Array
    arguments: Array  # of either formula
    registers: Array


def row_count(setup: Setup) -> int:
    return setup.r + setup.p * (2 if setup.momentum or setup.batch > 1 else 1)


def thin_columns(setup: Setup) -> int:
    return row_count(setup) + max(3, (row_count(setup) - setup.r) * 3 // 4)


def new_group(
    setup: Setup, network: Network, data: Array, columns: int, starts: Sequence[Start]
) -> Group:
    """A block with at most `columns` dimensions is held in weight space."""
    blocks, p, r, schedule = blocks_of(setup), setup.p, setup.r, schedule_of(setup)
    parts = np.stack([s.weights[None] if s.parts is None else s.parts for s in starts], axis=-1)
    rank, most = min(parts.shape[2], columns), max(p, r, len(network.ridges))
    weights = lanes.zeros(blocks.sizes.size, row_count(setup), columns)
    weights[:, : r + p, :rank] = parts[:, :, :rank]
    norms = lanes.zeros(p)
    norms[:] = np.einsum("b,bicl->il", blocks.eigenvalues, parts[:, r:] ** 2)
    programs = (
        loss_of(setup).program,
        schedule.program if isinstance(schedule, TypedSchedule) else (),
    )
    longest = max(map(len, (*programs, network.teacher.code, network.student.code)))
    return Group(
        np.zeros(1, CLOCK),
        data,
        *(lanes.zeros(size) for size in (1, 2, 3, p)),
        norms,
        np.sqrt(blocks.eigenvalues),
        blocks.sizes,
        np.where(blocks.sizes <= columns, blocks.sizes, rank),
        weights,
        lanes.zeros(blocks.sizes.size, columns + 3),
        *(lanes.zeros(size) for size in (r + p, p, most)),
        lanes.zeros(2, most),
        lanes.zeros(3, p),
        *code_of(programs[0]),
        *code_of(programs[1]),
        lanes.zeros(2),
        lanes.zeros(longest, 2, most),
    )  # type: ignore[call-arg]


def block_overlaps(group: Group, lane: int) -> Array:
    """Return [block, student, r + p]: each block's part of the fields' covariance."""
    units, students = len(group.fields), len(group.a)
    parts = group.roots[:, None, None] * group.weights[:, :units, :, lane]
    return parts[:, -students:] @ parts.mT


@compact_kernel
def advance(
    network: Network,
    parts: Parts,
    group: Group,
    cosine: float,
    stops: bool,
    marks: Array,
    states: Array,
    budget: int,
) -> int:
    """As `chain.advance`, but the caller tests every event, at marks of its own."""
    clock, recorded, ends = group.clock[0], 0, as_lanes(group.ends)
    watch, pause, data = as_lanes(group.watch), clock["steps"] + budget, streams.load(group.streams)
    while recorded < marks.size:
        while clock["steps"] < min(pause, marks[recorded]) and not any_lane(watch[2] > 0.0):
            data = _take_step(network, parts, group, data)
            clock["steps"] += 1
            calm = ends[1] == math.inf
            for i in range(network.p):
                a = as_lanes(group.a)[i]
                calm &= (as_lanes(group.norms)[i] <= watch[0]) & (a * a <= watch[1])
            watch[2] = where((ends[1] == math.inf) & ~calm, 1.0, 0.0)
        if clock["steps"] < marks[recorded]:
            break
        _measure(network, group, states[recorded])
        recorded += 1
    streams.store(data, group.streams)
    return recorded


@inline
def _take_step(
    network: Network, parts: Parts, group: Group, data: streams.Stream
) -> streams.Stream:
    p, r, optimizer = network.p, network.r, parts.optimizer
    weights, sample, pulls = as_lanes(group.weights), as_lanes(group.sample), as_lanes(group.pulls)
    has_momenta, fresh = weights.shape[1] > r + p, 1.0 - optimizer.momentum
    rate, blocks = as_lanes(group.rate)[0] * _multiple(parts, group), len(weights)
    for i in range(p):
        pulls[1, i] = pulls[2, i] = repeat(0.0)
    for number in range(optimizer.batch):
        data, length = _draw_sample(network, group, data, parts.data.d)
        noise = repeat(0.0)
        if parts.data.noise:
            data, noise, _ = streams.normal_pair(data)
        _fill_pulls(network, parts, group, math.sqrt(parts.data.noise) * noise, length)
        kept = 1.0 if number else optimizer.momentum
        for b in range(blocks if has_momenta else 0):
            for i in range(p):
                momentum, kick = weights[b, r + p + i], fresh * group.roots[b] * pulls[0, i]
                for n in range(group.columns[b]):
                    momentum[n] = kept * momentum[n] + kick * sample[b, n]

    for i in range(p):
        decay = pulls[1, i] if optimizer.spherical else repeat(optimizer.weight_decay)
        plain = field = repeat(0.0)
        for b in range(blocks):
            row, norm = weights[b, r + i], repeat(0.0)
            if has_momenta:
                momentum = weights[b, r + p + i]
                for n in range(group.columns[b]):
                    momentum[n] -= fresh * decay * row[n]
                    row[n] += rate * momentum[n]
                    norm += row[n] * row[n]
            else:
                shrink, kick = 1.0 - rate * decay, rate * group.roots[b] * pulls[0, i]
                for n in range(group.columns[b]):
                    row[n] = shrink * row[n] + kick * sample[b, n]
                    norm += row[n] * row[n]
            plain, field = plain + norm, field + group.roots[b] * group.roots[b] * norm
        if optimizer.spherical:
            shrink, field = 1.0 / sqrt(plain), field / plain
            for b in range(blocks):
                for n in range(group.columns[b]):
                    weights[b, r + i, n] *= shrink
        as_lanes(group.norms)[i] = field
        if optimizer.second_layer_rate:
            as_lanes(group.a)[i] += optimizer.second_layer_rate * rate * pulls[2, i]
    return data


@inline
def _multiple(parts: Parts, group: Group) -> Lanes:
    samples, schedule = (
        group.clock[0]["steps"] * float(parts.optimizer.batch),
        parts.optimizer.schedule,
    )
    if not group.schedule_code.size:
        return repeat(
            multiple_at(schedule, samples / parts.data.d, samples / parts.data.d >= schedule.onset)
        )
    value = _formula(
        group, group.schedule_code, group.schedule_numbers, repeat(samples), repeat(parts.data.d)
    )[0]
    return larger(value, 0.0)


@inline
def _formula(
    group: Group, code: Array, numbers: Array, first: Lanes, second: Lanes
) -> tuple[Lanes, Lanes]:
    """Return its value, and its slope in the first variable."""
    arguments, last = as_lanes(group.arguments), as_lanes(group.registers)[len(code) - 1]
    arguments[0], arguments[1] = first, second
    interpret(code, numbers, group.arguments, arguments.size - 1, group.registers)
    return last[0, 0], last[1, 0]


@inline
def _draw_sample(
    network: Network, group: Group, data: streams.Stream, d: int
) -> tuple[streams.Stream, Lanes]:
    """Fill the sample, before its scaling by √eigenvalue, and the fields. Returns |x|² too."""
    weights, sample, fields = (
        as_lanes(group.weights),
        as_lanes(group.sample),
        as_lanes(group.fields),
    )
    length = repeat(0.0)
    for u in range(fields.size):
        fields[u] = repeat(0.0)
    for b in range(len(weights)):
        is_thin, z, root = group.sizes[b] > weights.shape[2], sample[b], group.roots[b]
        if is_thin and group.columns[b] == weights.shape[2]:
            rotate_to_triangle(group.weights[b], network.r, group.columns[b])
            group.columns[b] = weights.shape[1]
        filled = group.columns[b]
        for pair in range((filled + is_thin + 1) // 2):
            data, z[2 * pair], z[2 * pair + 1] = streams.normal_pair(data)
        if is_thin:
            data, rest = _chi_squared(data, group.sizes[b] - filled, z[filled])
            z[filled], group.columns[b] = sqrt(rest), filled + 1
        for u in range(fields.size):
            fields[u] += root * dot(
                weights[b, u], z, filled if u >= network.r else min(filled, network.r)
            )
        length += root * root / d * dot(z, z, group.columns[b])
    return data, length


@inline
def _chi_squared(data: streams.Stream, count: int, normal: Lanes) -> tuple[streams.Stream, Lanes]:
    if count == 1:  # the sampler needs two degrees of freedom
        return data, normal * normal
    return streams.chi_squared(data, repeat(count), normal)


@helper
def _fill_pulls(network: Network, parts: Parts, group: Group, noise: Lanes, length: Lanes) -> None:
    """Write this sample's part of u, and add to the batch's sums."""
    p, r, teachers, teacher = network.p, network.r, len(network.ridges), network.teacher
    fields, activated, a = as_lanes(group.fields), as_lanes(group.activated), as_lanes(group.a)
    pulls, ahead, label = as_lanes(group.pulls), as_lanes(group.ahead), noise
    if teacher.kind == JOINT:
        interpret(teacher.code, teacher.numbers, group.fields, teachers // r, group.registers)
        label += as_lanes(group.registers)[len(teacher.code) - 1, 0, 0]
    else:
        for k in range(teachers):
            as_lanes(group.teacher_fields)[k] = dot(fields, network.ridges[k], r)
        activate(teacher, group.teacher_fields, teachers, group.activated, group.registers)
        label += dot(activated[0], network.teacher_weights, teachers)
    error = repeat(0.0)
    for look in range(2 if parts.optimizer.lookahead else 1):
        for i in range(p):
            ahead[i] = fields[r + i]
            if look:
                ahead[i] += parts.optimizer.lookahead / p * length * error * a[i] * activated[1, i]
        activate(network.student, group.ahead, p, group.activated, group.registers)
        output = dot(activated[0], a, p) * (1.0 / p)
        if math.isnan(parts.loss.feedback):
            error = -_formula(group, group.loss_code, group.loss_numbers, output, label)[1]
        else:
            error = label - parts.loss.feedback * output
    error *= 1.0 / parts.optimizer.batch
    for i in range(p):
        pulls[0, i] = error * a[i] * activated[1, i]
        pulls[1, i] += pulls[0, i] * fields[r + i]
        pulls[2, i] += error * activated[0, i]


@helper
def _measure(network: Network, group: Group, out: Array) -> None:
    weights, state, r = as_lanes(group.weights), as_lanes(out), network.r
    for i in range(network.p):
        row = row_of(network, state, i)
        for u in range(r + i + 1):
            row[u] = repeat(0.0)
            for b in range(len(weights)):
                row[u] += group.roots[b] ** 2 * dot(
                    weights[b, r + i], weights[b, u], group.columns[b]
                )
            if u >= r:
                row_of(network, state, u - r)[r + i] = row[u]
        row[-1] = as_lanes(group.a)[i]
