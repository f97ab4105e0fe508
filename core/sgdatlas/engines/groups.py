"""The runs that a simulator takes at once: their slices, records, events and divergence."""

import math
from collections.abc import Generator, Sequence
from functools import cached_property

import numpy as np

from sgdatlas.engines.curves import judged_name
from sgdatlas.engines.events import (
    COMPLETED,
    DIVERGED,
    ESCAPED,
    NO_EVENT,
    OVERLAP,
    divergence_level,
    first_holding,
    has_blown_up,
    new_scratch,
)
from sgdatlas.engines.fixed_curves import place_in_a_fit
from sgdatlas.engines.simulator import CLOCK, DIVERGENCE, ESCAPE, Member, Runs, Simulator
from sgdatlas.engines.theory.averages.choose import RiskMeter
from sgdatlas.engines.theory.equations.layout import first_state
from sgdatlas.engines.theory.equations.scales import null_risk
from sgdatlas.engines.theory.solver.costs import risk_seconds
from sgdatlas.engines.weights.steps import WeightSpace
from sgdatlas.model.data.fixed.fits import TEST
from sgdatlas.model.data.fixed.given import GivenData
from sgdatlas.model.network.starts import Start, start_from
from sgdatlas.model.network.state import momenta_shape, state_of, state_size, unpack
from sgdatlas.model.parts import parts_of
from sgdatlas.model.settings import refuse
from sgdatlas.model.setup import Setup, check_one_pass
from sgdatlas.numerics import lanes
from sgdatlas.numerics.jit import Array
from sgdatlas.numerics.lanes import WIDTH
from sgdatlas.numerics.slices import KERNEL_NANOSECONDS, Task, scaled

_MOST_RECORDS, _BUFFERED_NUMBERS = 256, 40_000  # that a run hands over at once
# The risk costs many steps, so events that need it are tested only at counts with this many
# leading bits, and divergence only when the squared weights have grown by this factor.
_EVENT_TEST_BITS, _GROWTH_BETWEEN_TESTS = 9, 2.0


def records_at_once(setup: Setup) -> int:
    return min(_MOST_RECORDS, math.ceil(_BUFFERED_NUMBERS / state_size(setup.p, setup.r)))


def _event_tests(last_step: int) -> Array:
    strides = 2 ** np.arange(max(1, int(last_step).bit_length() - _EVENT_TEST_BITS + 1))
    steps = np.outer(strides, np.arange(2**_EVENT_TEST_BITS))
    return steps[steps < last_step]


class Group:
    """The runs that a simulator takes at once. It steps them, and this judges them."""

    def __init__(
        self, setup: Setup, members: Sequence[Member], simulator: type[Simulator], marks: Array
    ) -> None:
        p, r, event = setup.p, setup.r, members[0].event
        if setup.inputs is None and (rank := members[0].start.rows.shape[2]) > setup.d:
            raise refuse("d", setup.d, f"at least {rank}, the rank of the overlaps in start")
        self._setup, self._members, self._marks = setup, members, marks
        self._size = state_size(p, r)
        is_seen = event.kind == OVERLAP and simulator.sees_escapes
        self._tests_events = event.kind != NO_EVENT and not is_seen
        # Spare lanes repeat a member, so that they end no later than it does.
        self._in_lanes = np.arange(WIDTH) % len(members)
        filled = [members[n] for n in self._in_lanes.tolist()]
        self._runs = runs = Runs(
            clock=np.zeros(1, CLOCK),
            streams=lanes.zeros(4, dtype=np.uint64),
            rate=lanes.zeros(1),
            a=lanes.zeros(p),
            b=lanes.zeros(p),
            ends=lanes.zeros(2),
            limits=lanes.zeros(2),
            grown=lanes.zeros(1),
            cosine=event.cosine if event.kind == OVERLAP else 0.0,
            stops=event.stops,
        )
        runs.rate[0] = [member.gamma / (p * setup.d) for member in filled]
        runs.a.T[:], runs.ends[:] = [member.start.a for member in filled], math.inf
        runs.b.T[:] = [member.start.biases for member in filled]
        self._first_states = np.array([state_of(member.start) for member in members])
        self._set_limits(np.arange(WIDTH), self._first_states)
        self._simulator, self._meter = simulator(setup, runs, filled), RiskMeter(setup)

        has_momenta = members[0].momenta is not None
        shape = records_at_once(setup), self._size + has_momenta * math.prod(momenta_shape(p, r))
        self._records = lanes.zeros(*shape) if simulator.runs_at_once > 1 else np.zeros((*shape, 1))
        self._turns = math.ceil(KERNEL_NANOSECONDS / simulator.nanoseconds(setup))
        self._risks_at_once = math.ceil(1e-9 * KERNEL_NANOSECONDS / risk_seconds(setup))

    def run(self) -> Task:
        marks, ends, done = self._marks, self._runs.ends, 0
        pauses = np.union1d(marks, _event_tests(marks[-1]) if self._tests_events else marks[:1])
        pause_of_mark = np.searchsorted(pauses, marks)
        yield from self._prepare()
        watched = ends if self._runs.stops else ends[DIVERGENCE:]
        while done < pauses.size and np.isinf(watched).all(axis=0).any():
            records = self._advance(pauses[done : done + len(self._records)])
            if self._runs.grown.any():
                yield from self._test_for_divergence()
            if count := records.shape[1]:
                span = slice(*np.searchsorted(pause_of_mark, [done, done + count]))
                reached, kept = pauses[done : done + count], pause_of_mark[span] - done
                yield from self._keep(reached, records, span, kept)
                done += count
            yield self._fraction
        for lane, member in enumerate(self._members):
            self._conclude(lane, member)

    def _prepare(self) -> Task:
        return self._simulator.prepare()

    @property
    def _steps(self) -> int:
        return int(self._runs.clock["steps"][0])

    @property
    def _fraction(self) -> float:
        samples = self._runs.clock["samples"][0] / self._setup.batch
        return float(self._steps + samples) / max(1, self._marks[-1])

    def _advance(self, pauses: Array) -> Array:
        """Work for one slice. Returns the records at the pauses that were reached, by member."""
        count = self._simulator.advance(pauses, self._records, self._turns)
        return self._records[:count, :, : len(self._members)].transpose(2, 0, 1).copy()

    def _risks(self, records: Array) -> Generator[float, None, Array]:
        states = records[..., : self._size].reshape(-1, self._size)
        risks = np.empty(len(states))
        for first in range(0, len(states), self._risks_at_once):
            if first:
                yield self._fraction
            part = slice(first, first + self._risks_at_once)
            risks[part] = self._meter(states[part])
        return risks.reshape(records.shape[:-1])

    def _keep(self, steps: Array, records: Array, span: slice, kept: Array) -> Task:
        """Test events on the records at `steps`. Those at `kept` are the marks in `span`."""
        risks, ends = np.full(records.shape[:2], np.nan), self._runs.ends
        needs_all = self._tests_events and self._members[0].event.kind != OVERLAP
        needed = slice(None) if needs_all else np.unique(kept)
        risks[:, needed] = yield from self._risks(records[:, needed])
        for lane, member in enumerate(self._members):
            own, is_lost = records[lane], steps >= ends[DIVERGENCE, lane]
            if self._tests_events and ends[ESCAPE, lane] == math.inf:
                network = parts_of(self._setup).network
                scratch = new_scratch(network, member.event)
                n = first_holding(network, own, risks[lane], member.event, scratch)
                if n >= 0 and not is_lost[n]:
                    ends[ESCAPE, self._in_lanes == lane] = steps[n]
            risks[lane, is_lost], own[is_lost] = math.inf, math.nan
            member.outcome.risks[span] = risks[lane, kept]
            if member.outcome.states.size:
                member.outcome.states[span, : self._size] = own[kept, : self._size]
            if member.momenta is not None:
                member.momenta[span] = own[kept, self._size :].reshape(member.momenta[span].shape)

    def _set_limits(self, chosen: Array, records: Array) -> None:
        states = records[self._in_lanes[chosen], : self._size]
        _, Q, a, _ = unpack(states, self._setup.p, self._setup.r)
        sizes = np.array([Q.diagonal(axis1=1, axis2=2), np.abs(a).clip(max=1e100) ** 2])
        self._runs.limits[:, chosen] = _GROWTH_BETWEEN_TESTS * sizes.max(axis=2).clip(max=1e300)

    @cached_property
    def _ceilings(self) -> Array:
        null, risks = null_risk(self._setup), self._meter(self._first_states)
        return np.array([divergence_level(risk, null, self._setup.noise) for risk in risks])

    def _have_diverged(self, members: Array, records: Array) -> Generator[float, None, Array]:
        return ~((yield from self._risks(records)) <= self._ceilings[members])

    def _test_for_divergence(self) -> Task:
        """End each run that is past its limits with too high a risk. The others get new limits."""
        while not (records := self._advance(np.array([self._steps]))).size:
            yield self._fraction
        grown = np.flatnonzero(self._runs.grown[0])
        tested, places = np.unique(self._in_lanes[grown], return_inverse=True)
        has_diverged = yield from self._have_diverged(tested, records[tested, 0])
        self._runs.ends[DIVERGENCE, grown[has_diverged[places]]] = self._steps
        self._set_limits(grown, records[:, 0])
        self._runs.grown[:] = 0

    def _last(self, lane: int) -> Start:
        scalars = self._runs.a[:, lane], self._runs.b[:, lane]
        return start_from(self._setup, self._simulator.rows(lane), *scalars)

    def _conclude(self, lane: int, member: Member) -> None:
        setup, outcome = self._setup, member.outcome
        escaped_at, diverged_at = self._runs.ends[:, lane]
        outcome.risks[self._marks >= diverged_at] = math.inf
        if self._runs.stops and escaped_at < diverged_at:
            status, end = ESCAPED, escaped_at
        elif diverged_at < math.inf:
            status, end = DIVERGED, diverged_at
        else:
            status, end = COMPLETED, self._steps
            if member.weights is not None:
                member.weights[:] = self._simulator.weights()
            if member.ending is not None:
                member.ending.start, member.ending.held = self._last(lane), self._simulator.held()
            if outcome.states.shape[1] > self._size:  # all that the ODEs need to go on from here
                whole = first_state(setup, self._last(lane))[: outcome.states.shape[1]]
                outcome.states[-1, : whole.size] = whole
        step_time = member.gamma / (setup.p * setup.d)
        outcome.event_time, outcome.end_time = escaped_at * step_time, end * step_time
        outcome.status = status


class GroupOnFixedData(Group):
    """One run in weight space. It stops at each mark, to be held against the rows themselves."""

    _simulator: WeightSpace

    def _prepare(self) -> Task:
        if self._members[0].fits is None or self._members[0].event.kind != NO_EVENT:
            check_one_pass(self._setup, "this computation")
        yield from super()._prepare()
        self._first_risk = self._simulator.rough_training_risk()

    def _advance(self, pauses: Array) -> Array:
        return super()._advance(pauses[:1])

    def _keep(self, steps: Array, records: Array, span: slice, kept: Array) -> Task:
        fits = self._members[0].fits
        assert fits is not None
        self._fit = yield from scaled(self._simulator.fit(), self._fraction, 0)
        fits[span] = self._fit if steps[0] < self._runs.ends[DIVERGENCE, 0] else math.inf
        yield from super()._keep(steps, records, span, kept)

    def _risks(self, records: Array) -> Generator[float, None, Array]:
        if not isinstance(self._setup.dataset, GivenData):
            return (yield from super()._risks(records))
        return np.full((1, 1), self._fit[TEST, place_in_a_fit(judged_name(self._setup))])

    def _have_diverged(self, members: Array, records: Array) -> Generator[float, None, Array]:
        risk, labels = self._simulator.rough_training_risk(), self._simulator.labels
        yield self._fraction
        return np.array([has_blown_up(self._setup, risk, self._first_risk, labels)])

    def _conclude(self, lane: int, member: Member) -> None:
        assert member.fits is not None
        member.fits[self._marks >= self._runs.ends[DIVERGENCE, lane]] = math.inf
        super()._conclude(lane, member)
