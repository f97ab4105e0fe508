"""Real SGD at finite d, for eight runs at once, one in each lane. A step's cost ignores d.

Each block of the inputs is isotropic, so any orthonormal basis of it will do. The weights are kept
in one where they fill only the first few columns. A sample is Gaussian on those, and all the rest
of it is one χ² length along a new column. When the columns run out, reflections pack the weights
back. A block that is no wider than the columns is held whole.

The law is that of `reference.sgd_step` (Loureiro 2024, §2), with no approximation.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sgdatlas.engines import simulator
from sgdatlas.engines.events import aligned
from sgdatlas.engines.simulator import ESCAPE, MAX_WEIGHTS, Member, Runs, Simulator
from sgdatlas.model.data.teacher import label, pick_cluster
from sgdatlas.model.network import state
from sgdatlas.model.network.layers import Units
from sgdatlas.model.optimizers import clipping, sgd
from sgdatlas.model.parts import Parts, new_units, parts_of
from sgdatlas.model.pull import fill_pulls
from sgdatlas.model.setup import Setup, blocks_of
from sgdatlas.numerics import lanes, streams
from sgdatlas.numerics.jit import Array, compact_kernel, helper, inline
from sgdatlas.numerics.lanes import WIDTH, Lanes, as_lanes, repeat, repeat_mask, sqrt, where
from sgdatlas.numerics.linalg import dot, reflect
from sgdatlas.numerics.references import by_reference

_COLUMNS_LIKE_PACKING = 6  # packing costs about as much as so many more columns
# Of the blocks that are not whole: the columns in use, those that W and H reach, and the row to
# pack next (0 for none). Last, the step after which escapes were last looked for.
_COUNTS = np.dtype([(name, np.int64) for name in ("filled", "reached", "packing", "watched")])


@by_reference
class _Basis(NamedTuple):
    """Every array but the counts has the lane as its last axis."""

    counts: Array
    # [block, row, column]: teachers, W, then H if there is momentum, and a batch's gradient
    rows: Array
    lasting: int  # the rows that outlast a step: all but the gradient
    is_whole: bool  # every block is
    sample: Array  # [block, column]: z, before its scaling by √eigenvalue
    means: (
        Array  # [the radial pull u·λ, the pull on a or that on b, student], over the batch so far
    )
    plain_norms: Array  # [student]: |W_i|², before any rescaling
    norms: Array  # [student]: Q_ii
    units: Units


def _shape(setup: Setup) -> tuple[int, int, int, int]:
    """Return the blocks, rows, columns and lasting rows."""
    p, sizes = setup.p, blocks_of(setup).sizes
    lasting = setup.r + p * (2 if setup.momentum else 1)
    spare = max(3, (lasting - setup.r) * 3 // 4)  # more would slow each sample, fewer pack often
    columns = lasting + max(spare, min(setup.batch, p + spare))
    if sizes.max() <= columns + _COLUMNS_LIKE_PACKING:
        columns = int(sizes.max())
    return sizes.size, lasting + p * (setup.batch > 1), columns, lasting


def holds_whole(setup: Setup) -> bool:
    """Whether d is so small that the chain keeps every coordinate."""
    return bool(_shape(setup)[2] == blocks_of(setup).sizes.max())


class Chain(Simulator):
    runs_at_once, sees_escapes = WIDTH, True

    def __init__(self, setup: Setup, runs: Runs, members: Sequence[Member]) -> None:
        parts, (blocks, rows, columns, lasting) = parts_of(setup), _shape(setup)
        runs.streams[:] = simulator.data_streams(setup, members)
        first = np.stack([member.start.rows for member in members], axis=-1)
        first = first[:, :, :columns]
        rank = first.shape[2]
        self._basis = _Basis(
            counts=np.array([(rank, rank, 0, -1)], _COUNTS),
            rows=lanes.zeros(blocks, rows, columns),
            lasting=lasting,
            is_whole=holds_whole(setup),
            sample=lanes.zeros(blocks, columns + 2),  # and the label's noise, and its pair
            means=lanes.zeros(3, setup.p),
            plain_norms=lanes.zeros(setup.p),
            norms=lanes.zeros(setup.p),
            units=new_units(parts),
        )
        self._basis.rows[:, : first.shape[1], :rank] = first
        self._basis.norms.T[:] = [(m.start.weights[setup.r :] ** 2).sum(axis=1) for m in members]
        self._arguments = parts, runs, self._basis

    @staticmethod
    def numbers(setup: Setup) -> float:
        if (count := math.prod(_shape(setup)[:3])) > MAX_WEIGHTS:
            raise ValueError(f"a run would hold over {MAX_WEIGHTS:.0e} weights: lower p")
        return count

    @staticmethod
    def nanoseconds(setup: Setup) -> float:
        blocks, rows, columns, _ = _shape(setup)
        formulas = parts_of(setup).instructions
        return 60 + blocks * columns * (10 + rows * WIDTH / 3) + 10 * (setup.r + formulas)

    def advance(self, marks: Array, records: Array, turns: int) -> int:
        return advance(*self._arguments, marks, records, turns)

    def rows(self, lane: int) -> Array:
        return self._basis.rows[:, : self._basis.lasting, :, lane]


@compact_kernel
def advance(
    parts: Parts, runs: Runs, basis: _Basis, marks: Array, records: Array, turns: int
) -> int:
    """As `Simulator.advance`. A turn records a row, packs a row, or takes a sample."""
    clock, counts, recorded = runs.clock[0], basis.counts[0], 0
    data, rows = streams.load(runs.streams), state.recorded_rows(parts.network, records.shape[1])
    for _ in range(turns):
        if runs.cosine and counts["watched"] < clock["steps"]:
            _note_escapes(parts, runs, basis)
        if clock["steps"] == marks[recorded]:
            _record_row(parts, runs, basis, clock["measured"], as_lanes(records)[recorded])
            clock["measured"] = (clock["measured"] + 1) % rows
            recorded += clock["measured"] == 0
            if recorded == marks.size:
                break
        elif simulator.must_pause(runs):
            break
        elif not _pack_row(parts, basis, clock["samples"]):
            data = _take_sample(parts, runs, basis, data)
            clock["samples"] += 1
            if clock["samples"] == parts.optimizer.batch:
                if parts.optimizer.clip and parts.optimizer.batch > 1:
                    _clip_batch(parts, basis)
                _take_step(parts, runs, basis)
                clock["steps"], clock["samples"] = clock["steps"] + 1, 0
    if recorded:  # only the first record can be left half written
        clock["measured"] = 0
    streams.store(data, runs.streams)
    return recorded


@inline
def _columns(parts: Parts, basis: _Basis, block: int, unless_whole: int) -> int:
    size = parts.data.sizes[block]
    return size if size <= basis.rows.shape[2] else unless_whole


@inline
def _pack_row(parts: Parts, basis: _Basis, samples: int) -> bool:
    """If the columns are running out, reflect one more row into a triangle. Returns whether so.

    Packing before a batch, if the batch will then fit, spares the rows of the gradient.
    """
    counts, room = basis.counts[0], basis.rows.shape[2]
    rows = basis.rows.shape[1] if samples else basis.lasting
    if not counts["packing"]:
        needed = 1 if samples else parts.optimizer.batch
        if counts["filled"] + needed <= room or counts["filled"] <= rows:
            return False
        counts["packing"] = basis.lasting if counts["reached"] <= basis.lasting else parts.network.r
    for b in range(len(basis.rows)):
        if parts.data.sizes[b] > room:
            reflect(as_lanes(basis.rows)[b, :rows], counts["packing"], counts["filled"])
    counts["packing"] += 1
    if counts["packing"] == rows:
        counts["packing"], counts["filled"] = 0, rows
        counts["reached"] = min(counts["reached"], basis.lasting)
    return True


@inline
def _take_sample(parts: Parts, runs: Runs, basis: _Basis, data: streams.Stream) -> streams.Stream:
    """Draw z, write its pulls, and add it to the batch. The fields are λ = Σ_b √s_b W_b·z_b."""
    p, r, optimizer, units = parts.network.p, parts.network.r, parts.optimizer, basis.units
    rows, counts, means = as_lanes(basis.rows), basis.counts[0], as_lanes(basis.means)
    teacher_fields, fields = as_lanes(units.teacher_fields), as_lanes(units.fields)
    noise = squared_length = repeat(0.0)
    if len(parts.data.clusters):
        data, chance = streams.uniform(data)
        pick_cluster(parts.data, units, chance)
    for b in range(len(rows)):
        z, root, size = as_lanes(basis.sample)[b], parts.data.roots[b], parts.data.sizes[b]
        filled = _columns(parts, basis, b, counts["filled"])
        reached = counts["reached"] if filled < size else size
        used, has_noise = filled + (filled < size), b == 0 and parts.data.noise > 0.0
        for pair in range((used + has_noise + 1) // 2):
            data, z[2 * pair], z[2 * pair + 1] = streams.normal_pair(data)
        if has_noise:
            noise = z[used]
        if filled < size:
            data, rest = streams.chi_squared(data, repeat(size - filled), z[filled])
            z[filled] = sqrt(rest)
        if len(parts.data.clusters):  # the centre is S·Tᵀc, for the teachers' rows T
            for n in range(min(filled, r)):
                z[n] += root * dot(rows[b, :, n], as_lanes(units.cluster), r)
        else:
            for k in range(r):
                part = root * dot(rows[b, k], z, min(filled, r))
                teacher_fields[k] = teacher_fields[k] + part if b else part
        for i in range(p):
            part = root * dot(rows[b, r + i], z, reached)
            fields[i] = fields[i] + part if b else part
        if optimizer.lookahead or optimizer.clip:
            squared_length += root * root / parts.data.d * dot(z, z, used)
    counts["filled"] += not basis.is_whole
    y = label(parts.data, parts.network, units, noise)
    fill_pulls(parts, units, y, as_lanes(runs.a), as_lanes(runs.b), squared_length)

    if optimizer.clip and optimizer.batch == 1:
        _clip_sample(parts, units, squared_length)

    pulls, share = as_lanes(units.pulls), 1.0 / optimizer.batch
    for i in range(p if optimizer.spherical else 0):
        means[0, i] += share * pulls[i] * fields[i]
    for i in range(p if optimizer.second_layer_rate else 0):
        means[1, i] += share * as_lanes(units.pulls_on_a)[i]
    for i in range(p if optimizer.bias_rate else 0):
        means[2, i] += share * pulls[i]
    for b in range(len(rows) if optimizer.batch > 1 else 0):
        z, filled = as_lanes(basis.sample)[b], _columns(parts, basis, b, counts["filled"])
        for i in range(p):
            gradient, pull = rows[b, basis.lasting + i], share * parts.data.roots[b] * pulls[i]
            for n in range(filled):
                gradient[n] += pull * z[n]
    return data


@helper
def _clip_sample(parts: Parts, units: Units, squared_length: Lanes) -> None:
    """The gradient of one sample has |g|² = |u|²|x|², so clipping it scales the pulls."""
    pulls, on_a, p = as_lanes(units.pulls), as_lanes(units.pulls_on_a), parts.network.p
    factor = clipping.factor(parts.optimizer, dot(pulls, pulls, p) * squared_length)
    for i in range(p):
        pulls[i], on_a[i] = factor * pulls[i], factor * on_a[i]


@helper
def _clip_batch(parts: Parts, basis: _Basis) -> None:
    """A gradient's norm is the same in every orthonormal basis, so the chain stays exact."""
    rows, means, squares = as_lanes(basis.rows), as_lanes(basis.means), repeat(0.0)
    for b in range(len(rows)):
        for i in range(parts.network.p):
            gradient = rows[b, basis.lasting + i]
            squares += dot(gradient, gradient, gradient.size)
    factor = clipping.factor(parts.optimizer, squares / parts.data.d)
    for i in range(parts.network.p):
        for kind in range(len(means)):
            means[kind, i] *= factor
        for b in range(len(rows)):
            for n in range(rows.shape[2]):
                rows[b, basis.lasting + i, n] *= factor


@inline
def _take_step(parts: Parts, runs: Runs, basis: _Basis) -> None:
    """Apply `sgd.move` in each block. A batch of one has the gradient √s_b·u_i z_b."""
    p, r, optimizer = parts.network.p, parts.network.r, parts.optimizer
    rows, counts, means = as_lanes(basis.rows), basis.counts[0], as_lanes(basis.means)
    rate, is_batched = simulator.rate_now(parts, runs, basis.units.registers), optimizer.batch > 1
    norms, plain, pulls = (
        as_lanes(basis.norms),
        as_lanes(basis.plain_norms),
        as_lanes(basis.units.pulls),
    )
    for b in range(len(rows)):
        root, filled = parts.data.roots[b], _columns(parts, basis, b, counts["filled"])
        W, H, z = rows[b, r:], rows[b, basis.lasting - p :], as_lanes(basis.sample)[b]
        for i in range(p):
            decay = means[0, i] if optimizer.spherical else repeat(optimizer.weight_decay)
            pull = root * pulls[i]
            if is_batched:
                pull, z = repeat(1.0), rows[b, basis.lasting + i]
            own = sgd.move(W[i], H[i], filled, pull, z, rate, decay, optimizer.momentum)
            plain[i] = plain[i] + own if b else own
            norms[i] = norms[i] + root * root * own if b else root * root * own
            for n in range(filled if is_batched else 0):
                z[n] = repeat(0.0)
    for i in range(p if optimizer.spherical else 0):
        shrink, norms[i], means[0, i] = 1.0 / sqrt(plain[i]), norms[i] / plain[i], repeat(0.0)
        for b in range(len(rows)):
            for n in range(_columns(parts, basis, b, counts["filled"])):
                rows[b, r + i, n] *= shrink
    for i in range(p if optimizer.second_layer_rate else 0):
        as_lanes(runs.a)[i] += optimizer.second_layer_rate * rate * means[1, i]
        means[1, i] = repeat(0.0)
    for i in range(p if optimizer.bias_rate else 0):
        as_lanes(runs.b)[i] += optimizer.bias_rate * rate * means[2, i]
        means[2, i] = repeat(0.0)
    is_within = repeat_mask(True)
    for i in range(p):
        is_within &= simulator.is_within_limits(runs, i, norms[i])
    counts["reached"] = counts["filled"]
    simulator.note_growth(runs, is_within)


@inline
def _overlap(parts: Parts, basis: _Basis, row: int, other: int) -> Lanes:
    """Return Σ_b s_b W_b·W′_b, the covariance of two rows' fields."""
    rows, r, overlap = as_lanes(basis.rows), parts.network.r, repeat(0.0)
    for b in range(len(rows)):
        count = r if other < r else _columns(parts, basis, b, basis.counts[0]["reached"])
        root = parts.data.roots[b]
        overlap += root * root * dot(rows[b, row], rows[b, other], min(count, rows.shape[2]))
    return overlap


@inline
def _note_escapes(parts: Parts, runs: Runs, basis: _Basis) -> None:
    """A run that has grown past its limits waits, until it is known not to have diverged."""
    network, norms, steps = parts.network, as_lanes(basis.norms), runs.clock[0]["steps"]
    waits = as_lanes(runs.grown)[0] > 0.0
    basis.counts[0]["watched"] = steps - lanes.any_lane(waits)
    has_escaped = simulator.is_searching(runs) & ~waits
    for k in range(network.r):
        is_found = repeat_mask(False)
        for i in range(network.p if lanes.any_lane(has_escaped) else 0):
            overlap = _overlap(parts, basis, network.r + i, k)
            is_found |= aligned(overlap, network.P[k, k], norms[i], runs.cosine)
        has_escaped &= is_found
    as_lanes(runs.ends)[ESCAPE] = where(has_escaped, steps, as_lanes(runs.ends)[ESCAPE])


@helper
def _record_row(parts: Parts, runs: Runs, basis: _Basis, row: int, record: Array) -> None:
    network = parts.network
    for other in range(network.r + row + 1):
        overlap = _overlap(parts, basis, network.r + row, other)
        state.set_overlap(network, record, row, other, overlap)
    if row < network.p:
        state.set_scalars(network, record, row, as_lanes(runs.a)[row], as_lanes(runs.b)[row])
