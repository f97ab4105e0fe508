"""Runs of real SGD, grouped by eight, in resumable slices."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from sgdatlas.engines import choose
from sgdatlas.engines.events import (
    COMPLETED,
    DIVERGED,
    ESCAPED,
    NOTHING,
    OVERLAP,
    RISK,
    SPAN,
    Event,
    Outcome,
    divergence_level,
    first_holding,
    new_scratch,
)
from sgdatlas.engines.overlaps import block_chain, chain, scalar_chain
from sgdatlas.engines.overlaps.scalar_chain import PLAIN, Variant
from sgdatlas.engines.theory.equations.blocks import joined
from sgdatlas.engines.theory.equations.rates import RiskMeter
from sgdatlas.engines.theory.equations.scales import null_risk
from sgdatlas.model.computation import Cost
from sgdatlas.model.network.layers import Network, layer_registers
from sgdatlas.model.network.starts import Start, history_of
from sgdatlas.model.network.state import state_of, state_size
from sgdatlas.model.parts import network_of, parts_of
from sgdatlas.model.settings import refuse
from sgdatlas.model.setup import Setup, beyond_plain, blocks_of, loss_of, samples_per_time
from sgdatlas.numerics import lanes
from sgdatlas.numerics.jit import Array
from sgdatlas.numerics.lanes import WIDTH
from sgdatlas.numerics.slices import Task
from sgdatlas.numerics.streams import data_streams

Item = TypeVar("Item")

MAX_WIDTH, MAX_WIDTH_IF_SAMPLED = 2048, 256
MAX_STEPS = 1e15
MAX_WEIGHTS = 5e7

_NANOSECONDS_PER_SLICE = 5e6
_BUFFERED_NUMBERS = 40_000
# The risk costs many steps, so events that need it are tested only at counts with this many
# leading bits, and divergence only when the squared weights have grown by this factor.
_RISK_TEST_BITS = 9
_GROWTH_BETWEEN_TESTS = 2.0


class Member(NamedTuple):
    """One run of a group. The members of a group differ in nothing else."""

    start: Start
    number: int  # of its data stream
    gamma: float
    outcome: Outcome
    event: Event = NOTHING  # only its risk may differ between members
    variant: Variant = PLAIN  # the same for all
    seed: int | None = None  # of its data, if not the setup's


def in_eights(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    return (items[first : first + WIDTH] for first in range(0, len(items), WIDTH))


def column_count(setup: Setup, method: str) -> int:
    """Return how many columns a run keeps, or raise ValueError if it cannot be simulated."""
    if setup.p > MAX_WIDTH:
        raise refuse("p", setup.p, f"at most {MAX_WIDTH} for a simulation")
    if beyond_plain(setup):
        return _columns_of_a_block(setup, method)
    rows = setup.r + setup.p
    thin = rows + max(3, setup.p * 3 // 4, min(setup.batch, setup.p))
    # The χ² draw needs two spare dimensions. Past `thin`, rotations cost a few columns more.
    fewest = {"overlaps": thin + 1, "auto": thin + 6, "weights": math.inf}[method]
    if setup.d > fewest:
        return thin
    if rows * setup.d > MAX_WEIGHTS:
        allowed = f"at most {MAX_WEIGHTS / rows:.0f} in weight space ('overlaps' has no limit)"
        raise refuse("d", setup.d, allowed)
    return setup.d


def _columns_of_a_block(setup: Setup, method: str) -> int:
    if not parts_of(setup).splits_into_pairs and setup.p > MAX_WIDTH_IF_SAMPLED:
        allowed = f"at most {MAX_WIDTH_IF_SAMPLED} with this loss, lookahead or teacher"
        raise refuse("p", setup.p, allowed)
    sizes = blocks_of(setup).sizes
    columns = int(
        sizes.max() if method == "weights" else min(sizes.max(), block_chain.thin_columns(setup))
    )
    if sizes.size * block_chain.row_count(setup) * columns > MAX_WEIGHTS:
        raise ValueError(
            f"a run would hold over {MAX_WEIGHTS:.0e} weights: lower p"
            + " or d, or use method='overlaps'" * (method == "weights")
        )
    return columns


def is_in_weight_space(setup: Setup, method: str) -> bool:
    is_whole = column_count(setup, method) == blocks_of(setup).sizes.max()
    return bool(is_whole and choose.simulator(setup, method) is not choose.SCALAR_CHAIN)


def _rows(setup: Setup) -> int:
    if beyond_plain(setup):
        return blocks_of(setup).sizes.size * block_chain.row_count(setup)
    return setup.r + setup.p


def nanoseconds(setup: Setup, method: str = "auto") -> float:
    """Guess the cost of one step of a group of runs."""
    if choose.simulator(setup, method) is choose.SCALAR_CHAIN:
        return 75.0
    columns = column_count(setup, method)
    weights, normals = _rows(setup) * columns * WIDTH / 3, blocks_of(setup).sizes.size * columns
    formulas = parts_of(setup).instructions + (not parts_of(setup).splits_into_pairs) * len(
        loss_of(setup).program
    )
    return setup.batch * (60 + weights + 10 * (setup.r + normals + formulas))


def _room(setup: Setup) -> int:
    """Return how many moments a group of runs records before it hands them over."""
    return min(256, math.ceil(_BUFFERED_NUMBERS / state_size(setup.p, setup.r)))


def cost(setup: Setup, horizon: float, runs: int, method: str = "auto") -> Cost:
    steps, groups = horizon * samples_per_time(setup) / setup.batch, lanes.groups_of(runs)
    seconds = groups * (1e-3 + 1e-9 * steps * nanoseconds(setup, method))
    recorded = _room(setup) * state_size(setup.p, setup.r)
    group_bytes = 4e6 + 3 * 8 * WIDTH * (_rows(setup) * column_count(setup, method) + recorded)
    return Cost(seconds + 1e-4 * runs, min(group_bytes * groups, max(group_bytes, 3e8)))


def steps_at(setup: Setup, times: Array, name: str = "t") -> Array:
    """Return the nearest whole number of steps to each time."""
    steps_per_time = setup.p * setup.d / setup.gamma
    if times[-1] * steps_per_time > MAX_STEPS:
        allowed = f"at most {MAX_STEPS / steps_per_time:.3g} here, which is {MAX_STEPS:g} SGD steps"
        raise refuse(name, times[-1], allowed)
    # The nudge settles exact halves the same way whichever γ they were computed through.
    return np.floor(times * steps_per_time + 0.500001).astype(np.int64)


def run(setup: Setup, members: Sequence[Member], marks: Array, method: str = "auto") -> Task:
    """Run up to eight members, recording each after every count of steps in `marks`."""
    group, done = _Runs(setup, members, method), 0
    kind = members[0].event.kind
    tests_risk = kind in (RISK, SPAN)
    tests_events = tests_risk or (kind == OVERLAP and beyond_plain(setup))
    pauses = np.union1d(marks, _risk_tests(marks[-1])) if tests_events else np.unique(marks)
    pause_of_mark = np.searchsorted(pauses, marks)
    while done < pauses.size and not group.finished():
        reached, states = group.advance(pauses[done : done + group.room])
        if reached.size:
            span = slice(*np.searchsorted(pause_of_mark, [done, done + reached.size]))
            kept, alive = pause_of_mark[span] - done, reached < group.ends[1][:, None]
            risks = np.full(alive.shape, np.nan)
            needed = slice(None) if tests_risk else np.unique(kept)
            risks[:, needed] = group.risks(states[:, needed])
            if tests_events:
                group.note_events(reached, states, risks)
            risks[~alive], states[~alive] = math.inf, math.nan
            for lane, member in enumerate(members):
                member.outcome.risks[span] = risks[lane, kept]
                if member.outcome.states.size:
                    member.outcome.states[span, : states.shape[2]] = states[lane, kept]
            done += reached.size
        yield group.steps / max(1, marks[-1])
    for member, diverged_at in zip(members, group.ends[1], strict=True):
        member.outcome.risks[marks >= diverged_at] = math.inf
    group.conclude()


def _risk_tests(last_step: int) -> Array:
    strides = 2 ** np.arange(max(1, int(last_step).bit_length() - _RISK_TEST_BITS + 1))
    steps = np.outer(strides, np.arange(2**_RISK_TEST_BITS))
    return steps[steps < last_step]


def _new_group(
    setup: Setup, network: Network, data: Array, columns: int, starts: Sequence[Start]
) -> chain.Group:
    p, r, rank = setup.p, setup.r, starts[0].weights.shape[1]
    most = max(p, r, len(network.ridges))
    group = chain.Group(
        clock=np.array([(0, columns if columns == setup.d else rank)], chain.CLOCK),
        streams=data,
        rate=lanes.zeros(1),
        ends=lanes.zeros(2),
        watch=lanes.zeros(3),
        weights=lanes.zeros(r + p, columns),
        gradient=lanes.zeros(p * (setup.batch > 1), columns),
        kicks=lanes.zeros(p * (setup.batch > 1), 3 * p + 1),
        a=lanes.zeros(p),
        a_gradient=lanes.zeros(p),
        norms=lanes.zeros(p),
        sample=lanes.zeros(columns + 3),
        teacher_fields=lanes.zeros(most),
        student_fields=lanes.zeros(p),
        activated=lanes.zeros(2, most),
        registers=layer_registers(network, most),
    )
    group.weights[: r + p, :rank] = np.stack([start.weights for start in starts], axis=-1)
    group.norms[:] = (group.weights[r : r + p] ** 2).sum(axis=1)
    return group


class _Runs:
    def __init__(self, setup: Setup, members: Sequence[Member], method: str) -> None:
        network, p, r, event = network_of(setup), setup.p, setup.r, members[0].event
        self._members, self._stops = members, event.stops
        self._step_time = 1 / (p * setup.d)
        rank = members[0].start.weights.shape[1]
        if rank > setup.d and setup.inputs is None:
            raise refuse("d", setup.d, f"at least {rank}, the rank of the overlaps in start")
        # Spare lanes repeat a member, so that they finish no later than it does.
        filled = [members[lane % len(members)] for lane in range(WIDTH)]
        seeds = [setup.seed if member.seed is None else member.seed for member in filled]
        data = data_streams(seeds, [member.number for member in filled], history_of(setup))
        columns = column_count(setup, method)
        group: Any
        if choose.simulator(setup, method) is choose.SCALAR_CHAIN:
            group = scalar_chain.new_walkers(setup, network, data, members[0].variant)
            group.m[0] = [state_of(member.start)[0] for member in filled]
            self._kernel, self._steps = scalar_chain.advance, group.steps
        else:
            new_group, advance = (
                (block_chain.new_group, block_chain.advance)
                if beyond_plain(setup)
                else (_new_group, chain.advance)
            )
            group = new_group(setup, network, data, columns, [member.start for member in filled])
            group.watch[0] = _GROWTH_BETWEEN_TESTS * group.norms.max(axis=0)
            group.watch[1] = [_GROWTH_BETWEEN_TESTS * (m.start.a**2).max() for m in filled]
            self._kernel, self._steps = advance, group.clock["steps"]  # type: ignore[assignment]
        group.ends[:] = math.inf
        group.a.T[:] = [member.start.a for member in filled]
        group.rate[0] = [member.gamma * self._step_time for member in filled]
        self.ends = group.ends[:, : len(members)]
        self.risks = RiskMeter(setup)
        self.room = _room(setup)
        self._states = lanes.zeros(self.room, state_size(p, r))
        self._budget = math.ceil(_NANOSECONDS_PER_SLICE / nanoseconds(setup, method))
        cosine = event.cosine if event.kind == OVERLAP else 0.0
        self._arguments = network, parts_of(setup), group, cosine, event.stops
        self._setup, self._network, self._group, self._filled = setup, network, group, filled

    @property
    def steps(self) -> int:
        return int(self._steps[0])

    def advance(self, marks: Array) -> tuple[Array, Array]:
        """Work for one slice. Returns the marks reached, and the states there by member."""
        count = self._kernel(*self._arguments, marks, self._states, self._budget)
        states = self._states[:count, :, : len(self._members)].transpose(2, 0, 1).copy()
        if isinstance(self._group, chain.Group | block_chain.Group) and self._group.watch[2].any():
            self._test_for_divergence(self._group)
        return marks[:count], states

    def note_events(self, reached: Array, states: Array, risks: Array) -> None:
        """Test the events that the kernels cannot: those that need the risk, and any in blocks."""
        for lane, member in enumerate(self._members):
            if self.ends[0, lane] == math.inf:
                scratch = new_scratch(self._network, member.event)
                n = first_holding(self._network, states[lane], risks[lane], member.event, scratch)
                if n >= 0 and reached[n] < self.ends[1, lane]:
                    self.ends[0, lane] = reached[n]

    @cached_property
    def _ceilings(self) -> Array:
        starts = np.array([state_of(member.start) for member in self._filled])
        null, noise = null_risk(self._setup), self._setup.noise
        return np.array([divergence_level(risk, null, noise) for risk in self.risks(starts)])

    def _test_for_divergence(self, group: chain.Group | block_chain.Group) -> None:
        """End each run that is past its watch with too high a risk, and watch the others anew."""
        self._kernel(*self._arguments, np.array([self.steps]), self._states, 0)
        grown = np.flatnonzero(group.watch[2])
        risks = self.risks(self._states[0][:, grown].T)
        group.ends[1, grown[~(risks <= self._ceilings[grown])]] = self.steps
        sizes = np.array([group.norms[:, grown], np.abs(group.a[:, grown]).clip(max=1e100) ** 2])
        watch = _GROWTH_BETWEEN_TESTS * sizes.max(axis=1).clip(max=1e300)
        group.watch[:2, grown], group.watch[2] = watch, 0

    def finished(self) -> bool:
        return bool(np.isfinite(self.ends.min(axis=0) if self._stops else self.ends[1]).all())

    def conclude(self) -> None:
        for lane, (escaped_at, diverged_at) in enumerate(self.ends.T):
            outcome, step_time = (
                self._members[lane].outcome,
                self._members[lane].gamma * self._step_time,
            )
            size = self._states.shape[1]
            if self._setup.inputs and outcome.states.shape[1] > size:  # for the ODEs to go on from
                whole = joined(
                    outcome.states[-1, :size], block_chain.block_overlaps(self._group, lane)
                )
                outcome.states[-1, : whole.size] = whole
            if self._stops and escaped_at < diverged_at:
                status, end = ESCAPED, escaped_at
            else:
                status, end = (
                    (DIVERGED, diverged_at) if diverged_at < math.inf else (COMPLETED, self.steps)
                )
            outcome.event_time, outcome.end_time = escaped_at * step_time, end * step_time
            outcome.status = status
