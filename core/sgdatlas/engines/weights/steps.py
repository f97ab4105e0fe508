"""The steps of one run in weight space, for W = w/√d and samples z = √d·x:

    λ_i = W_i·z,      g_i = the batch's mean of u_i z,      W_i ← the optimizer's update

Vectors run along d. The units work on up to eight samples of a batch, one in each lane. How a
sample is drawn and what a step does are plug-ins, so a new kind of either compiles only itself.
With a fixed data set, `samples` takes the draw's place. `reference.sgd_step` is the plain twin.
"""

import math
from collections.abc import Generator, Sequence
from typing import Any, NamedTuple

import numpy as np

from sgdatlas.engines import simulator
from sgdatlas.engines.simulator import MAX_WEIGHTS, Held, Member, Runs, Simulator
from sgdatlas.engines.weights.samples import Samples, fill_outputs, samples_of, take
from sgdatlas.model.data.fixed import fits
from sgdatlas.model.data.fixed.drawing import held_out_rows, training_rows
from sgdatlas.model.data.fixed.given import GivenData, Rows, in_chunks
from sgdatlas.model.data.teacher import label, pick_cluster
from sgdatlas.model.network import frames, state
from sgdatlas.model.network.layers import Units
from sgdatlas.model.network.starts import fill_vectors, history_of
from sgdatlas.model.optimizers import OPTIMIZERS, clipping
from sgdatlas.model.optimizers.base import Step
from sgdatlas.model.parts import Parts, new_units, parts_of
from sgdatlas.model.pull import fill_pulls
from sgdatlas.model.refusals import refuse
from sgdatlas.model.results import check_size
from sgdatlas.model.setup import Setup, blocks_of, inputs_of, sample_count
from sgdatlas.numerics import dense, lanes, streams
from sgdatlas.numerics.jit import Array, helper, inline, kernel, pointer_to
from sgdatlas.numerics.lanes import WIDTH, Lanes, as_lanes, in_groups, repeat, repeat_mask, total
from sgdatlas.numerics.products import add_mixtures, fill_inner
from sgdatlas.numerics.references import by_reference
from sgdatlas.numerics.slices import Task

_WEIGHTS_PER_TURN = 2**22  # some milliseconds. A larger network takes fewer samples at once
_ROWS_OF_A_ROUGH_RISK = 256  # a blow-up shows on any few, and all of them would cost an epoch


@by_reference
class _Vectors(NamedTuple):
    """An axis along d is padded with zeros to a whole number of pairs of vectors."""

    rows: Array  # [teachers and then students, d]
    state: Array  # [student, the optimizer's own, d]
    a: Array  # [student]
    a_state: Array  # [the optimizer's own, student]
    b: Array
    b_state: Array
    gradient: Array  # [student, d], or one row for all if no row has to wait for the others
    means: Array  # [the radial pull u·λ, the pull on a or on b, student], over the batch so far
    scales: Array  # [d]: √eigenvalue
    samples: Array  # [lane, d]
    squared_lengths: Array  # [1, lane]: |x|²
    units: Units


def _sizes(setup: Setup) -> tuple[int, int, int]:
    """Return the samples drawn at once, the rows of the gradient, and the optimizer's state."""
    at_once = max(1, min(setup.batch, WIDTH, _WEIGHTS_PER_TURN // ((setup.r + setup.p) * setup.d)))
    own = OPTIMIZERS[setup.optimizer].state_size(parts_of(setup).optimizer)
    return at_once, setup.p if at_once < setup.batch or setup.clip else 1, own


def _drawn(setup: Setup) -> int:
    """Count the numbers of a fixed data set that each run draws for itself."""
    return sample_count(setup) * setup.d if isinstance(setup.dataset, float) else 0


class WeightSpace(Simulator):
    runs_at_once, sees_escapes = 1, False

    def __init__(self, setup: Setup, runs: Runs, members: Sequence[Member]) -> None:
        parts, p, member = parts_of(setup), setup.p, members[0]
        (at_once, gradients, own), length = _sizes(setup), 2 * WIDTH * lanes.groups_of(setup.d / 2)
        self._seeded = setup if member.seed is None else setup.replace(seed=member.seed)
        runs.streams[:] = streams.of_one_run(self._seeded.seed, member.number, history_of(setup))
        self._held, self._clock = member.held, runs.clock
        self._start, self._vectors = (
            member.start,
            _Vectors(
                rows=lanes.padded_zeros(setup.r + p, length),
                state=lanes.zeros(p, own, length // WIDTH).reshape(p, own, length),
                a=member.start.a.astype(float),
                a_state=np.zeros((own, p)),
                b=member.start.biases.astype(float),
                b_state=np.zeros((own, p)),
                gradient=lanes.padded_zeros(gradients, length),
                means=np.zeros((3, p)),
                scales=lanes.padded_zeros(length),
                samples=lanes.padded_zeros(at_once, length),
                squared_lengths=lanes.zeros(1),
                units=new_units(parts),
            ),
        )
        vectors, row = self._vectors, self._vectors.scales
        vectors.scales[: setup.d] = np.repeat(parts.data.roots, parts.data.sizes)
        draw = pointer_to(inputs_of(setup).draw, runs.streams, row, row)
        update, step = OPTIMIZERS[setup.optimizer].update, Step(0.0, 0.0, 0, True)
        update = pointer_to(update, parts.optimizer, step, row, row, vectors.a_state)
        self._arguments, self._plug_ins = (parts, runs, vectors), (draw, update)
        self._number, self._samples = member.number, samples_of(setup, None)
        self._parts_of_data: list[Rows | None] = []

    @staticmethod
    def numbers(setup: Setup) -> float:
        if (most := MAX_WEIGHTS // (setup.r + setup.p)) < setup.d:
            raise refuse("d", setup.d, f"at most {most:.0f} in weight space, at this $p and $r")
        at_once, gradients, own = _sizes(setup)
        numbers = (setup.r + setup.p * (1 + own) + gradients + at_once + 1) * setup.d
        if setup.dataset is None:
            return numbers
        check_size(3 * _drawn(setup), "choose a smaller α or d", "each run's data set")
        return numbers + _drawn(setup) + 2 * sample_count(setup)

    @staticmethod
    def nanoseconds(setup: Setup) -> float:
        formulas, own = parts_of(setup).instructions, _sizes(setup)[2]
        drawing = 3 + 0.2 * setup.r if setup.dataset is None else 0.5
        per_coordinate = drawing + setup.p * (0.4 + (0.4 + own / 2) / setup.batch)
        return 200 + 10 * (setup.r + setup.p + formulas) + setup.d * per_coordinate

    @staticmethod
    def nanoseconds_to_prepare(setup: Setup) -> float:
        """The frame reflects every row once for each column of each block."""
        rows = setup.r + setup.p
        frame = rows * (setup.d * (15 + 2 * rows) + blocks_of(setup).sizes.size * rows * 5e3)
        return 1e6 + frame + _drawn(setup) * (6 + 2e3 / setup.d)

    @classmethod
    def nanoseconds_to_record(cls, setup: Setup) -> float:
        """On a fixed data set, a record also holds the student against every row."""
        if setup.dataset is None:
            return super().nanoseconds_to_record(setup)
        held_out = len(setup.dataset.test.z) if isinstance(setup.dataset, GivenData) else 0
        each = 20 + setup.d * (0.5 + 0.15 * setup.p) + 3 * (setup.p + parts_of(setup).instructions)
        return super().nanoseconds_to_record(setup) + 2e5 + (sample_count(setup) + held_out) * each

    def prepare(self) -> Task:
        setup = self._seeded
        yield from self._fill()
        if setup.dataset is not None:
            teachers = self._vectors.rows[: setup.r, : setup.d]
            rows = yield from training_rows(setup, teachers, self._number)
            self._samples = samples_of(setup, rows)
            self._parts_of_data = [rows, held_out_rows(setup, teachers)]

    @property
    def labels(self) -> Array:
        return self._samples.labels

    def fit(self) -> Generator[float, None, Array]:
        """Return the student's fit to its fixed data set now. Drawn data have no test rows."""
        found = fits.blank_fits()
        for part, rows in enumerate(self._parts_of_data):
            if rows and rows.y is not None:
                outputs = np.empty(rows.y.size)
                for chunk in in_chunks(
                    outputs.size, self._seeded.d * lanes.groups_of(self._seeded.p)
                ):
                    if chunk.start:
                        yield 0.0
                    outputs[chunk] = self._outputs(rows.z[chunk])
                found[part] = fits.measures(self._seeded, rows.y, outputs)
        return found

    def rough_training_risk(self) -> float:
        """The rows are in a random order, so the first few show a divergence."""
        rows, labels = (x[:_ROWS_OF_A_ROUGH_RISK] for x in (self._samples.rows, self.labels))
        return float(fits.measures(self._seeded, labels, self._outputs(rows))[fits.RISK])

    def _outputs(self, rows: Array) -> Array:
        (parts, _, vectors), out = self._arguments, lanes.zeros(lanes.groups_of(len(rows)))
        W = vectors.rows[self._seeded.r :]
        fill_outputs(parts.network, vectors.units, W, vectors.a, vectors.b, rows, out)
        return out.ravel()[: len(rows)]

    def advance(self, marks: Array, records: Array, turns: int) -> int:
        turns = math.ceil(turns / len(self._vectors.samples))
        records = records.reshape(len(records), -1)
        return advance(*self._arguments, self._samples, *self._plug_ins, marks, records, turns)

    def rows(self, lane: int) -> Array:
        return frames.coordinates(np.array(self._lasting_rows()), blocks_of(self._seeded).sizes)

    def held(self) -> Held:
        vectors, steps = self._vectors, int(self._clock["earlier"][0] + self._clock["steps"][0])
        states = vectors.state, vectors.a_state, vectors.b_state
        return Held(vectors.rows[:, : self._seeded.d], states, steps)

    def _fill(self) -> Task:
        if self._held is None:
            yield from fill_vectors(self._seeded, self._start, self._lasting_rows())
            return
        own, self._clock["earlier"] = self.held(), self._held.steps
        for mine, given in zip(
            (own.rows, *own.states), (self._held.rows, *self._held.states), strict=False
        ):
            mine[:] = given

    def weights(self) -> Array:
        setup = self._seeded
        return math.sqrt(setup.d) * self._vectors.rows[setup.r :, : setup.d]

    def _lasting_rows(self) -> list[Array]:
        """Return views of the teachers, of W and of any momentum H."""
        momenta = self._vectors.state[:, 0] if self._seeded.momentum else ()
        return [row[: self._seeded.d] for row in (*self._vectors.rows, *momenta)]


@kernel
def advance(
    parts: Parts,
    runs: Runs,
    vectors: _Vectors,
    fixed: Samples,
    draw: Any,
    update: Any,
    marks: Array,
    records: Array,
    turns: int,
) -> int:
    """As `Simulator.advance`. A turn records a row, or takes a few samples of a batch."""
    clock, recorded, batch = runs.clock[0], 0, parts.optimizer.batch
    rows = state.recorded_rows(parts.network, records.shape[1])
    for _ in range(turns):
        if clock["steps"] == marks[recorded]:
            _record_row(parts, vectors, clock["measured"], records[recorded])
            clock["measured"] = (clock["measured"] + 1) % rows
            recorded += clock["measured"] == 0
            if recorded == marks.size:
                break
        elif simulator.must_pause(runs):
            break
        else:
            count = min(len(vectors.samples), batch - clock["samples"])
            if fixed.labels.size:
                take(fixed, runs.streams, vectors.samples[:count])
                y = as_lanes(fixed.taken)[0]
            else:
                y = _draw_samples(parts, runs, vectors, draw, count)
            _find_pulls(parts, runs, vectors, y, count)
            _descend(parts, runs, vectors, update, count)
    if recorded:  # only the first record can be left half written
        clock["measured"] = 0
    return recorded


@inline
def _draw_samples(parts: Parts, runs: Runs, vectors: _Vectors, draw: Any, count: int) -> Lanes:
    """Draw `count` fresh samples, and return the label of each in its lane."""
    r, units, has_clusters = parts.network.r, vectors.units, len(parts.data.clusters) > 0
    if has_clusters:
        data, chance = streams.uniform(streams.load(runs.streams))
        streams.store(data, runs.streams)
        pick_cluster(parts.data, units, chance)
    for n in range(count):
        z = vectors.samples[n]
        draw(runs.streams, vectors.scales, z)
        for k in range(r):
            if has_clusters:
                _add_centre(vectors, k, units.cluster[k, n], z)
            else:
                units.teacher_fields[k, n] = _dot(vectors.rows[k], z)
    data, noise, _ = streams.normal_pair(streams.load(runs.streams))
    streams.store(data, runs.streams)
    return label(parts.data, parts.network, units, noise)


@inline
def _find_pulls(parts: Parts, runs: Runs, vectors: _Vectors, y: Lanes, count: int) -> None:
    """Write the pulls of each sample in hand to its lane."""
    units, W, samples = vectors.units, vectors.rows[parts.network.r :], vectors.samples[:count]
    if count > 1:
        fill_inner(samples, W, units.fields)
    else:
        for i in range(len(W)):
            units.fields[i, 0] = _dot(W[i], samples[0])
    for n in range(count if parts.optimizer.lookahead else 0):
        vectors.squared_lengths[0, n] = _dot(samples[n], samples[n]) / parts.data.d
    squared_lengths = as_lanes(vectors.squared_lengths)[0]
    fill_pulls(parts, units, y, as_lanes(runs.a), as_lanes(runs.b), squared_lengths)


@inline
def _add_centre(vectors: _Vectors, k: int, coordinate: float, sample: Array) -> None:
    """Move a sample along w*_k, which is S times the teacher's row."""
    z, row, scales = in_groups(sample), in_groups(vectors.rows[k]), in_groups(vectors.scales)
    for j in range(z.size):
        z[j] += coordinate * scales[j] * (scales[j] * row[j])


@inline
def _descend(parts: Parts, runs: Runs, vectors: _Vectors, update: Any, count: int) -> None:
    """Add the samples to the gradient and, if that completes the batch, take the step.

    In a small batch, each row is finished before the next is begun, while it is in the processor's
    nearest cache. Clipping has to see them all first, and a large batch is quicker so.
    """
    p, optimizer, clock, means = parts.network.p, parts.optimizer, runs.clock[0], vectors.means
    is_last, longest = clock["samples"] + count == optimizer.batch, 0.0
    number = clock["earlier"] + clock["steps"]
    rate = lanes.largest(simulator.rate_now(parts, runs, vectors.units.registers))
    for i in range(p):
        if i % len(vectors.gradient) == 0:
            _gather(parts, vectors, i, count, clock["samples"] == 0)
            if optimizer.clip and is_last:
                _clip(parts, vectors)
        if is_last:
            W, d = vectors.rows[parts.network.r + i], parts.data.d
            decay = means[0, i] if optimizer.spherical else optimizer.weight_decay
            step = Step(rate, decay, number, True)
            gradient = vectors.gradient[i % len(vectors.gradient)]
            update(optimizer, step, W[:d], gradient[:d], vectors.state[i])
            if optimizer.spherical:
                norm = _dot(W, W)
                dense.scale(1.0 / math.sqrt(norm) if norm < math.inf else math.nan, W)
            norm = _overlap(parts, vectors, W, W)
            longest = max(longest, norm if norm < math.inf else math.inf)
    clock["samples"] += count
    if is_last:
        if optimizer.second_layer_rate:
            step = Step(optimizer.second_layer_rate * rate, 0.0, number, False)
            update(optimizer, step, vectors.a, means[1], vectors.a_state)
        if optimizer.bias_rate:
            step = Step(optimizer.bias_rate * rate, 0.0, number, False)
            update(optimizer, step, vectors.b, means[2], vectors.b_state)
        is_within = repeat_mask(True)
        for i in range(p):
            as_lanes(runs.a)[i], as_lanes(runs.b)[i] = repeat(vectors.a[i]), repeat(vectors.b[i])
            is_within &= simulator.is_within_limits(runs, i, repeat(longest))
        simulator.note_growth(runs, is_within)
        clock["steps"], clock["samples"] = clock["steps"] + 1, 0


@inline
def _gather(parts: Parts, vectors: _Vectors, first: int, count: int, is_first: bool) -> None:
    """Add the samples in hand to each row of the gradient, for the units from `first` on."""
    units, means, share = vectors.units, vectors.means, 1.0 / parts.optimizer.batch
    for i in range(first, first + len(vectors.gradient)):
        if is_first:  # the first sample of a batch overwrites
            means[0, i] = means[1, i] = means[2, i] = 0.0
            g, z = in_groups(vectors.gradient[i - first]), in_groups(vectors.samples[0])
            pull = share * units.pulls[i, 0]
            for j in range(g.size):
                g[j] = pull * z[j]
        for n in range(count):
            means[0, i] += share * units.pulls[i, n] * units.fields[i, n]
            means[1, i] += share * units.pulls_on_a[i, n]
            means[2, i] += share * units.pulls[i, n]
    done = 1 if is_first else 0
    if count > done:
        add_mixtures(
            share, units.pulls[first:, done:], vectors.samples[done:count], vectors.gradient
        )


@helper
def _clip(parts: Parts, vectors: _Vectors) -> None:
    gradient, means, squares = vectors.gradient, vectors.means, 0.0
    for i in range(parts.network.p):
        squares += _dot(gradient[i], gradient[i])
    factor = lanes.largest(clipping.factor(parts.optimizer, repeat(squares / parts.data.d)))
    for i in range(parts.network.p if factor < 1.0 else 0):
        dense.scale(factor, gradient[i])
        for kind in range(len(means)):
            means[kind, i] *= factor


@inline
def _dot(first: Array, second: Array) -> float:
    """Two sums by turns, so that each addition need not wait for the last."""
    x, y, even, odd = in_groups(first), in_groups(second), repeat(0.0), repeat(0.0)
    for j in range(0, x.size, 2):
        even, odd = even + x[j] * y[j], odd + x[j + 1] * y[j + 1]
    return total(even + odd)


@inline
def _overlap(parts: Parts, vectors: _Vectors, first: Array, second: Array) -> float:
    """Return Σ_j s_j W_j W′_j, the covariance of two rows' fields."""
    if parts.data.roots.size == 1:
        return _dot(first, second)
    x, y, scales, sums = in_groups(first), in_groups(second), in_groups(vectors.scales), repeat(0.0)
    for j in range(x.size):
        sums += scales[j] * x[j] * (scales[j] * y[j])
    return total(sums)


@helper
def _record_row(parts: Parts, vectors: _Vectors, row: int, record: Array) -> None:
    network, units = parts.network, len(vectors.rows)
    own = vectors.rows[network.r + row] if row < network.p else vectors.state[row - network.p, 0]
    for other in range(network.r + row + 1):
        second = vectors.rows[other] if other < units else vectors.state[other - units, 0]
        state.set_overlap(network, record, row, other, _overlap(parts, vectors, own, second))
    if row < network.p:
        state.set_scalars(network, record, row, vectors.a[row], vectors.b[row])
