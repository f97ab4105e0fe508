"""Runs of real SGD, by whichever simulator, with their limits and their cost."""

import math
from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np

from sgdatlas.engines import choose
from sgdatlas.engines.groups import Group, GroupOnFixedData, records_at_once
from sgdatlas.engines.overlaps.chain import Chain
from sgdatlas.engines.overlaps.scalar_chain import ScalarChain
from sgdatlas.engines.simulator import Member, Simulator
from sgdatlas.engines.theory.solver.costs import risk_seconds
from sgdatlas.engines.weights.steps import WeightSpace
from sgdatlas.model.computation import Cost
from sgdatlas.model.network.state import state_size
from sgdatlas.model.parts import parts_of
from sgdatlas.model.settings import refuse
from sgdatlas.model.setup import Setup, schedule_of
from sgdatlas.numerics.jit import Array
from sgdatlas.numerics.slices import Task

Item = TypeVar("Item")

# One record has p² overlaps, and a sampled risk costs that many products at every point.
MAX_WIDTH, MAX_WIDTH_IF_SAMPLED = 2048, 256
MAX_STEPS = 1e15  # a double still counts them exactly

_SIMULATORS: dict[choose.Engine, type[Simulator]] = {
    choose.SCALAR_CHAIN: ScalarChain,
    choose.CHAIN: Chain,
    choose.WEIGHTS: WeightSpace,
}


def _simulator(setup: Setup, method: str) -> type[Simulator]:
    return _SIMULATORS[choose.simulator(setup, method)]


def in_groups(
    setup: Setup, items: Sequence[Item], method: str = "auto"
) -> Iterator[Sequence[Item]]:
    """Split runs into the groups that the simulator takes at once."""
    size = _simulator(setup, method).runs_at_once
    return (items[first : first + size] for first in range(0, len(items), size))


def check_limits(setup: Setup, method: str = "auto") -> float:
    """Return how many numbers a run holds, or raise ValueError if it cannot be simulated."""
    if setup.p > MAX_WIDTH:
        raise refuse("p", setup.p, f"at most {MAX_WIDTH} for a simulation")
    if setup.p > MAX_WIDTH_IF_SAMPLED and not parts_of(setup).has_linear_pulls:
        allowed = f"at most {MAX_WIDTH_IF_SAMPLED} with this loss, lookahead or teacher"
        raise refuse("p", setup.p, allowed)
    return _simulator(setup, method).numbers(setup)


def nanoseconds(setup: Setup, method: str = "auto") -> float:
    """Guess the cost of one step of a group of runs."""
    return setup.batch * _simulator(setup, method).nanoseconds(setup)


def cost(setup: Setup, horizon: float, runs: int, method: str = "auto", records: int = 1) -> Cost:
    simulator = _simulator(setup, method)
    steps = math.ceil(horizon * setup.p * setup.d / setup.gamma)
    groups, records = math.ceil(runs / simulator.runs_at_once), min(records, steps + 1)
    each = simulator.nanoseconds_to_prepare(setup) + steps * nanoseconds(setup, method)
    each += records * simulator.nanoseconds_to_record(setup)
    seconds = 1e-9 * groups * each + runs * (1e-4 + records * risk_seconds(setup))
    each = group_bytes(setup, method)
    return Cost(seconds, min(each * groups, max(each, 3e8)))


def group_bytes(setup: Setup, method: str = "auto") -> float:
    """Guess the memory that a group of runs holds until it ends."""
    numbers = check_limits(setup, method) + records_at_once(setup) * state_size(setup.p, setup.r)
    return 4e6 + 3 * 8 * _simulator(setup, method).runs_at_once * numbers


def steps_at(setup: Setup, times: Array, name: str = "t") -> Array:
    """Return the nearest whole number of steps to each time."""
    steps_per_time = setup.p * setup.d / setup.gamma
    if times[-1] * steps_per_time > MAX_STEPS:
        allowed = f"at most {MAX_STEPS / steps_per_time:.3g} here, which is {MAX_STEPS:g} SGD steps"
        raise refuse(name, times[-1], allowed)
    schedule_of(setup).check(times[-1] * steps_per_time * setup.batch / setup.d)
    # The nudge settles exact halves the same way whichever γ they were computed through.
    return np.floor(times * steps_per_time + 0.500001).astype(np.int64)


def run(setup: Setup, members: Sequence[Member], marks: Array, method: str = "auto") -> Task:
    """Run the members, a group at a time, and record each after every count of steps in `marks`."""
    groups = list(in_groups(setup, members, method))
    kind = Group if setup.dataset is None else GroupOnFixedData
    for done, group in enumerate(groups):
        for fraction in kind(setup, group, _simulator(setup, method), marks).run():
            yield (done + fraction) / len(groups)
