"""The steps of real SGD at finite d, for eight runs at once, one in each lane.

Inputs are isotropic, so any orthonormal basis will do. The weights are kept in one where they
fill only the first few columns. A sample is Gaussian on those, and all the rest of it is one
χ² length along a new column. When the columns run out, a rotation packs the weights back.
With room for d columns that never happens, and this is SGD in weight space.

One step is `reference.sgd_step` (Loureiro 2024, §2), for weights W over √d and a sample z = √d·x:

    W_i += (γ/(pd)) ((y − f) a_i σ'(λ_i) z − ω W_i),       a_i += (γ/(pd)) (y − f) σ(λ_i)
"""

import math
from typing import NamedTuple

import numpy as np

from sgdatlas.engines.events import aligned
from sgdatlas.model.network.layers import Network, activate
from sgdatlas.model.network.state import row_of
from sgdatlas.model.optimizers.schedule import multiple_at
from sgdatlas.model.parts import Parts
from sgdatlas.numerics import streams
from sgdatlas.numerics.jit import Array, compact_kernel, helper, inline
from sgdatlas.numerics.lanes import (
    Mask,
    any_lane,
    as_lanes,
    repeat,
    repeat_mask,
    sqrt,
    where,
)
from sgdatlas.numerics.linalg import dot, rotate_to_triangle
from sgdatlas.numerics.references import by_reference

CLOCK = np.dtype([("steps", np.int64), ("columns", np.int64)])


@by_reference
class Group(NamedTuple):
    """Every array but the clock has the lane as its last axis."""

    clock: Array
    streams: Array
    rate: Array  # [1]: γ/(pd)
    ends: Array  # [2]: the steps of escape and of divergence, or inf
    watch: Array  # [3]: limits on the squared norms and on a², and 1 once either is passed
    weights: Array  # over √d: teachers, then students
    gradient: Array  # summed over a batch; empty without one
    kicks: Array  # [student, sample of the batch], packed by rotations
    a: Array
    a_gradient: Array
    norms: Array
    sample: Array
    teacher_fields: Array
    student_fields: Array
    activated: Array
    registers: Array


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
    """Take up to `budget` steps, recording the state at each of `marks`. Returns how many were.

    With a `cosine` other than 0, note when every teacher is found; if it `stops`, that ends a
    run. A finished lane keeps stepping, unwatched, until all have finished. It also returns
    once a lane passes its `watch`, so that the caller can see whether that run has diverged.
    """
    clock, recorded = group.clock[0], 0
    pause = clock["steps"] + budget
    while recorded < marks.size:
        _take_steps(network, parts, group, cosine, stops, min(pause, marks[recorded]))
        if clock["steps"] < marks[recorded]:
            break
        _measure(network, group, states[recorded])
        recorded += 1
    return recorded


@helper
def _take_steps(
    network: Network, parts: Parts, group: Group, cosine: float, stops: bool, until: int
) -> None:
    p, r, teachers, clock = network.p, network.r, len(network.ridges), group.clock[0]
    weights, sample, a = as_lanes(group.weights), as_lanes(group.sample), as_lanes(group.a)
    activated, fields = as_lanes(group.activated), as_lanes(group.student_fields)
    a_gradient, norms, ends = (
        as_lanes(group.a_gradient),
        as_lanes(group.norms),
        as_lanes(group.ends),
    )
    data, steps, columns = streams.load(group.streams), clock["steps"], clock["columns"]
    escaped_at, diverged_at = ends[0], ends[1]
    optimizer, watch = parts.optimizer, as_lanes(group.watch)
    grown = watch[2] > 0.0
    thin, batched = weights.shape[1] < parts.data.d, optimizer.batch > 1
    noise_size, age_per_step = math.sqrt(parts.data.noise), optimizer.batch / parts.data.d
    gradient, kicks = as_lanes(group.gradient), as_lanes(group.kicks)
    one_by_one, new_columns = thin and not batched, min(optimizer.batch, p)
    extra_normals = int(one_by_one) + int(parts.data.noise > 0)

    while True:
        running = diverged_at == math.inf
        searching = running & ~grown & (escaped_at == math.inf)
        if cosine and any_lane(searching):
            found = _every_teacher_found(network.P, weights, norms, cosine, searching)
            escaped_at, searching = where(found, steps, escaped_at), searching & ~found
        if steps >= until or any_lane(grown) or not any_lane(searching if stops else running):
            break
        age = steps * age_per_step
        rate = as_lanes(group.rate)[0] * multiple_at(
            optimizer.schedule, age, age >= optimizer.schedule.onset
        )

        if thin and columns + new_columns > weights.shape[1]:
            rotate_to_triangle(group.weights, r, columns)
            columns = len(weights)
        held = 0
        for _ in range(optimizer.batch):
            for pair in range((columns + extra_normals + 1) // 2):
                data, sample[2 * pair], sample[2 * pair + 1] = streams.normal_pair(data)
            residual = noise_size * sample[columns + int(one_by_one)]
            filled = columns  # the weights are zero from here on
            if one_by_one:
                data, rest = streams.chi_squared(
                    data, repeat(parts.data.d - columns), sample[columns]
                )
                sample[columns] = sqrt(rest)
                columns += 1

            _fill_teacher_fields(network, group)
            activate(
                network.teacher, group.teacher_fields, teachers, group.activated, group.registers
            )
            for k in range(teachers):
                residual += network.teacher_weights[k] * activated[0, k]
            for i in range(p):
                fields[i] = dot(weights[r + i], sample, filled)
            activate(network.student, group.student_fields, p, group.activated, group.registers)
            for i in range(p if parts.loss.feedback else 0):
                residual -= a[i] * activated[0, i] * (parts.loss.feedback / p)

            push = rate * residual * (1.0 / optimizer.batch)
            for i in range(p):
                a_gradient[i] += push * activated[0, i]
                activated[1, i] *= push * a[i]
                if batched:
                    kick = kicks[i, held] = activated[1, i]
                    for n in range(columns):
                        gradient[i, n] += kick * sample[n]
            held += int(thin)
            if batched and held == kicks.shape[1]:
                rotate_to_triangle(group.kicks, 0, held)
                held = p
        if thin and batched:
            if held > new_columns:
                rotate_to_triangle(group.kicks, 0, held)
            data = _add_outside_gradient(group, data, columns, new_columns, parts.data.d)
            columns += new_columns

        calm, sample_norm = running, dot(sample, sample, columns)
        for i in range(p):
            row, kick, direction = weights[r + i], activated[1, i], sample
            along, length = fields[i], sample_norm
            if batched:
                kick, direction = repeat(1.0), gradient[i]
                along, length = dot(row, direction, columns), dot(direction, direction, columns)
            if optimizer.spherical:
                # Measured afresh, or rounding errors in the norm would grow.
                norms[i] = dot(row, row, columns)
            kept = 1.0 - (kick * along if optimizer.spherical else rate * optimizer.weight_decay)
            norm = kept * (kept * norms[i] + 2.0 * kick * along) + kick * kick * length
            if optimizer.spherical:
                shrink = 1.0 / sqrt(norm)
                kept, kick, norm = kept * shrink, kick * shrink, where(norm < math.inf, 1.0, norm)
            for n in range(columns):
                row[n] = kept * row[n] + kick * direction[n]
            for n in range(columns if batched else 0):
                direction[n] = repeat(0.0)
            if optimizer.second_layer_rate:
                a[i] += optimizer.second_layer_rate * a_gradient[i]
            norms[i], a_gradient[i] = norm, repeat(0.0)
            calm &= (norm <= watch[0]) & (a[i] * a[i] <= watch[1])
        steps += 1
        grown = running & ~calm

    streams.store(data, group.streams)
    clock["steps"], clock["columns"] = steps, columns
    ends[0], watch[2] = escaped_at, where(grown, 1.0, 0.0)


@inline
def _add_outside_gradient(
    group: Group, data: streams.Stream, columns: int, count: int, d: int
) -> streams.Stream:
    """Outside the filled columns, a batch's gradient is its kicks times a Gaussian matrix.

    Only inner products of rows matter, so the kicks may be packed into `count` columns, and the
    matrix replaced by its triangular Bartlett factor.
    """
    gradient, kicks, row = as_lanes(group.gradient), as_lanes(group.kicks), as_lanes(group.sample)
    for j in range(count):
        for pair in range(j // 2 + 1):
            data, row[2 * pair], row[2 * pair + 1] = streams.normal_pair(data)
        data, rest = streams.chi_squared(data, repeat(d - columns - j), row[j])
        row[j] = sqrt(rest)
        for i in range(len(kicks)):
            outside = gradient[i, columns:]
            for n in range(j + 1):
                outside[n] += kicks[i, j] * row[n]
    return data


@inline
def _fill_teacher_fields(network: Network, group: Group) -> None:
    weights, sample = as_lanes(group.weights), as_lanes(group.sample)
    fields, directions = as_lanes(group.teacher_fields), as_lanes(group.activated)[0]
    for k in range(network.r):
        directions[k] = dot(weights[k], sample, k + 1)
    for k in range(len(network.ridges)):
        fields[k] = dot(directions, network.ridges[k], network.r)


@inline
def _every_teacher_found(
    P: Array, weights: Array, norms: Array, cosine: float, among: Mask
) -> Mask:
    r = len(P)
    for k in range(r):
        if any_lane(among):
            found = repeat_mask(False)
            for i in range(norms.size):
                found |= aligned(dot(weights[k], weights[r + i], k + 1), P[k, k], norms[i], cosine)
            among &= found
    return among


@helper
def _measure(network: Network, group: Group, out: Array) -> None:
    """Write the state that the weights have."""
    weights, a, state = as_lanes(group.weights), as_lanes(group.a), as_lanes(out)
    columns, r = group.clock[0]["columns"], network.r
    for i in range(network.p):
        row = row_of(network, state, i)
        for u in range(r + i + 1):
            row[u] = dot(weights[r + i], weights[u], columns)
            if u >= r:
                row_of(network, state, u - r)[r + i] = row[u]
        row[-1] = a[i]
