"""A change of settings that makes a run learn. None is offered before it has been tried."""

import math
from collections.abc import Generator, Iterator
from typing import Any, TypeAlias

import numpy as np
import xarray as xr

from sgdatlas.analyses.phases.capacity import WIDEST, obstacle_of
from sgdatlas.analyses.phases.cells import Cell, Order, rounded_up
from sgdatlas.analyses.phases.diagnosis import (
    LEARNED,
    OUT_OF_REACH,
    STEP_LIMITED,
    arrival,
    as_gradient_flow,
    step_limit_cause,
)
from sgdatlas.analyses.phases.diagram import METHOD, TARGET, diagram_cells
from sgdatlas.analyses.phases.orders import fulfil
from sgdatlas.analyses.phases.plane import Problem
from sgdatlas.analyses.phases.trial import MARGIN_IN_SAMPLES, sgd_learns
from sgdatlas.analyses.stability import rate_scale
from sgdatlas.engines import sgd
from sgdatlas.engines.results import attributes
from sgdatlas.engines.theory.equations.layout import first_state
from sgdatlas.engines.theory.equations.scales import DEFAULT_TARGET, long_horizon, target_risk
from sgdatlas.engines.theory.solver import costs
from sgdatlas.model.computation import Cost, computation
from sgdatlas.model.data.clusters import Clusters
from sgdatlas.model.data.link import Link
from sgdatlas.model.exponent import exponent_or_none
from sgdatlas.model.network.activations import Hermite, hermite
from sgdatlas.model.network.overlaps import GivenStart
from sgdatlas.model.network.starts import draw_start
from sgdatlas.model.parts import parts_of
from sgdatlas.model.settings import GAMMA, SAMPLES_PER_DIM
from sgdatlas.model.setup import (
    SETUP,
    Setup,
    check_one_pass,
    later_seed,
    samples_per_time,
    student_of,
    teacher_of,
    time_of_budget,
)
from sgdatlas.numerics.slices import Job, Task, reporting

MOST_SAMPLES_PER_DIM = 1e6  # more would be no advice that anyone could follow
_OTHER_SEEDS = 8
_SPARE_SAMPLES = 1.1 * MARGIN_IN_SAMPLES
_RUNG, _RUNGS = 0.6, 16  # the ladder of rates: each is this share of the last
_MARGIN_FOR_RARE_SAMPLES = 0.4  # one of them can blow up a polynomial where its ODE is stable
_BATCH_FOR_SIGNS = 16
_WARM_STARTS = (0.3, 0.6)  # overlaps, with the least help first
# SGD can lag behind its ODE or blow up beside it. These multiples of γ and n/d are tried in turn.
_RETRIES = ((1, 1), (1, 2), (1 / 2, 4), (1 / 4, 8), (1 / 10, 20))
_RETRIES_ON_CLUSTERS = ((1, 1), (1 / 4, 6))  # what still fails is luck, which width buys sooner

Changes: TypeAlias = dict[str, Any]


def _cost(setup: Setup, samples_per_dim: float, method: str, **_: Any) -> Cost:
    by_sgd = (
        sgd.cost(setup, time_of_budget(setup, samples_per_dim), 1).seconds if method == "sgd" else 0
    )
    return Cost(
        3 * costs.seconds(setup, long_horizon(setup)) + 3 * by_sgd, costs.table_bytes(setup)
    )


@computation(
    "remedy",
    *(SAMPLES_PER_DIM, METHOD, TARGET),
    subject=SETUP,
    cost=_cost,
    shown=("value", "excess_risk"),
    is_function=False,
)
def remedy(
    setup: Setup, samples_per_dim: float = 500, method: str = "auto", target: float = DEFAULT_TARGET
) -> Job[xr.Dataset]:
    """Settings with which a run learns, as near to the given ones as the search finds.

    Returns the new `value` of each `setting`, as text, and the `excess_risk` that they give. The
    risk is NaN if nothing that was tried learns, and there are no settings if none is needed.
    Nearly every run of SGD learns with them, whatever the `method`.
    For labels ±1 it is the share of wrong signs.
    `phase` is that of the given settings, and `cause` says what makes them step-limited.
    For clusters that are out of reach, it is "unlucky start", or what the network lacks:
    "too few units", "no bias", "no negative output", "activation", or another "training".
    """
    search = _Search(check_one_pass(setup, "remedy"), samples_per_dim, method, target)

    def result() -> xr.Dataset:
        declared = remedy.settings
        texts = [declared[name].text(value) for name, value in search.changes.items()]
        return xr.Dataset(
            {
                "value": ("setting", np.array(texts, str)),
                "excess_risk": search.risk,
                "phase": search.phase,
                "cause": search.cause,
            },
            {"setting": np.array(list(search.changes), str)},
            attributes(setup, method=method, samples_per_dim=samples_per_dim, status=search.status),
        )

    # Nobody knows how many tries it will take, so each slice covers a share of what is left.
    return reporting((count / (count + 50) for count, _ in enumerate(search.run())), result)


class _Search:
    def __init__(self, setup: Setup, budget: float, method: str, target: float) -> None:
        self._setup, self._budget, self._method, self._target = setup, budget, method, target
        self.changes: Changes = {}
        self.risk, self.phase, self.cause, self.status = math.nan, "", "", "running"

    def run(self) -> Task:
        """Prefer more samples, then another γ, then less noise, and last another network."""
        cell = yield from self._diagnose()
        self.phase = cell.phase.item()
        if self.phase == STEP_LIMITED:
            facts = cell.target_risk, float(cell.critical_gamma), bool(cell.escape_time < math.inf)
            self.cause = yield from step_limit_cause(self._setup, *facts)
        is_fine = self.phase == LEARNED and (yield from self._try({}))
        if not (is_fine or (yield from self._try_around({}, float(cell.samples_to_learn)))):
            yield from self._search()
        self.status = "completed"

    def _diagnose(self) -> Generator[float, None, xr.Dataset]:
        setup, options = self._setup, {"target": self._target, "with_error": False}
        cell = [setup.gamma], [setup.p], self._budget, self._method
        for step in diagram_cells.job(setup, *cell, **options):
            yield step.fraction
        return step.result().squeeze()

    def _search(self) -> Task:
        if (yield from self._flow_arrives({})) and (yield from self._tune({})):
            return
        if isinstance(clusters := self._setup.teacher, Clusters):
            yield from self._search_for_luck(clusters)
            return
        for changes in _other_networks(self._setup):
            if (yield from self._flow_arrives(changes)):
                needed = yield from self._without_the_needless(changes)
                if (yield from self._tune(needed)):
                    return

    def _search_for_luck(self, clusters: Clusters) -> Task:
        """A width that the flow can do without may still be what lets nearly every run learn."""
        cause, lacking = yield from obstacle_of(self._setup, clusters, self._target)
        self.cause = cause if self.phase == OUT_OF_REACH else self.cause
        for changes in filter(None, _with_more_luck(self._setup, lacking)):
            if (yield from self._flow_arrives(changes)) and (yield from self._tune(changes)):
                return

    def _tune(self, network: Changes) -> Generator[float, None, bool]:
        """Find the γ, Δ and n/d that suit the network with these changes."""
        for changes in [network, *[network | {"noise": 0.0}] * (self._setup.noise > 0)]:
            needed = (
                (yield from self._samples_needed(changes, self._budget)) if changes else math.inf
            )
            if (yield from self._try_around(changes, needed)):
                return True
            gamma, needed = yield from self._fastest_rate(changes)
            if (yield from self._try_around(changes | {"gamma": gamma}, needed)):
                return True
        return False

    def _fastest_rate(self, changes: Changes) -> Generator[float, None, tuple[float, float]]:
        """Go down a ladder from the edge of stability, until the samples needed rise again."""
        setup = self._setup.replace(**changes)
        student, top = student_of(setup), min(rate_scale(setup), GAMMA.high)
        if isinstance(student, Hermite) and student.degree > 1 and not setup.spherical:
            top *= _MARGIN_FOR_RARE_SAMPLES
        best_rate, fewest = top, math.inf
        for rung in range(1, _RUNGS + 1):
            gamma = max(_two_digits(top * _RUNG**rung), GAMMA.low)
            needed = yield from self._samples_needed(changes | {"gamma": gamma}, fewest)
            if needed < fewest:
                best_rate, fewest = gamma, needed
            elif fewest < math.inf:
                break
        return best_rate, fewest

    def _samples_needed(
        self, changes: Changes, most: float = math.inf
    ) -> Generator[float, None, float]:
        setup = self._setup.replace(**changes)
        until = min(long_horizon(setup), time_of_budget(setup, min(most, MOST_SAMPLES_PER_DIM)))
        time = yield from self._arrival(setup, until)
        return time * samples_per_time(setup) / setup.d

    def _flow_arrives(self, changes: Changes) -> Generator[float, None, bool]:
        try:
            setup = as_gradient_flow(self._setup.replace(**changes))
        except ValueError:  # the changes do not go with the other settings
            return False
        return (yield from self._arrival(setup, long_horizon(setup))) < math.inf

    def _arrival(self, setup: Setup, until: float) -> Generator[float, None, float]:
        first = first_state(setup, draw_start(setup))
        return arrival(setup, first, target_risk(setup, self._target), until, self._method)

    def _without_the_needless(self, changes: Changes) -> Generator[float, None, Changes]:
        # Gradient flow ignores the schedule, so it cannot vouch for leaving that as it is.
        for name in [name for name in changes if name not in ("schedule", "start_overlap")]:
            dropped = {name, "start_overlap"} if name == "start" else {name}
            fewer = {other: value for other, value in changes.items() if other not in dropped}
            if fewer and (yield from self._flow_arrives(fewer)):
                changes = fewer
        return changes

    def _try_around(self, changes: Changes, needed: float) -> Generator[float, None, bool]:
        gamma = changes.get("gamma", self._setup.gamma)
        retries = _RETRIES_ON_CLUSTERS if isinstance(self._setup.teacher, Clusters) else _RETRIES
        for slower, longer in retries if needed <= MOST_SAMPLES_PER_DIM else ():
            samples = min(
                rounded_up(max(_SPARE_SAMPLES * longer * needed, 1), 2), MOST_SAMPLES_PER_DIM
            )
            rate = {"gamma": _two_digits(slower * gamma)} if slower < 1 else {}
            more = {"samples_per_dim": samples} if samples > self._budget else {}
            if (yield from self._try(changes | rate | more)):
                return True
        return False

    def _try(self, changes: Changes) -> Generator[float, None, bool]:
        """Keep the changes if the cell learns, as a diagram would run it, and so does SGD."""
        budget = changes.get("samples_per_dim", self._budget)
        setup = self._setup.replace(**{n: x for n, x in changes.items() if n != "samples_per_dim"})
        order, cells = (
            Order(Problem(setup, budget), self._method, self._target, False),
            dict[Order, Cell](),
        )
        yield from fulfil([order], cells.__setitem__)
        if cells[order].phase != LEARNED:
            return False
        if not (yield from sgd_learns(order.problem, target_risk(setup, self._target))):
            return False
        self.changes = {n: x for n, x in changes.items() if x != getattr(self._setup, n, None)}
        self.risk = cells[order].excess_risk
        return True


def _other_networks(setup: Setup) -> Iterator[Changes]:
    """Yield each move alone, and then more and more of them together."""
    moves = [move for move in _moves(setup) if any(getattr(setup, n) != x for n, x in move.items())]
    yield from moves
    together: Changes = {}
    for count, move in enumerate(moves):
        together = together | move
        if count:
            yield together


def _with_more_luck(setup: Setup, changes: Changes) -> Iterator[Changes]:
    """Yield a network that can represent the answer: as it is, wider, and from other starts."""
    yield (changes := changes | ({} if setup.schedule == "constant" else {"schedule": "constant"}))
    if isinstance(setup.start, GivenStart):
        return
    widths = [n * changes.get("p", setup.p) for n in (2, 4, 8, 16)]
    yield from (changes | {"p": p} for p in widths if p <= WIDEST / 2)
    for k in range(1, _OTHER_SEEDS + 1):
        yield changes | {"seed": later_seed(setup, k)}
    yield from (changes | {"p": p} for p in widths if WIDEST / 2 < p <= WIDEST)  # slow to try


def _moves(setup: Setup) -> list[Changes]:
    """Return what might bring the target within reach, most natural first."""
    teacher, r = teacher_of(setup), setup.r
    even = r * math.ceil(setup.p / r)
    plain: list[Changes] = [{"loss": "square"}, {"weight_decay": 0.0}, {"schedule": "constant"}]
    plain += [{"lookahead": 0.0}, {"inputs": None}, {"clip": 0.0}]
    # The sign of one sample's gradient is alike for all units, and that of a batch's is not.
    plain += [{"batch": _BATCH_FOR_SIGNS}] * parts_of(setup).optimizer.takes_signs
    plain += [{"optimizer": "sgd"}]
    warm: list[Changes] = [{"start": "overlap", "start_overlap": m} for m in _WARM_STARTS]
    free: list[Changes] = [{"train_second_layer": True}, {"spherical": False}, {"train_bias": True}]
    wider: list[Changes] = [{"p": n * even} for n in (2, 4, 8) if n * even <= WIDEST]
    if isinstance(teacher, Link):
        every_degree = [
            float(degree <= np.flatnonzero(teacher.spectrum)[-1]) for degree in range(9)
        ]
        unlike: list[Changes] = [{"second_layer": "gaussian"}]
        matched: list[Changes] = [*unlike, {"student": hermite(*every_degree)}]
    else:
        copied = "erf" if teacher.jumps else setup.teacher or setup.student
        matched = [{"second_layer": "ones"}, {"student": copied}]
    exponent = exponent_or_none(setup)
    if exponent is None:
        return [*plain, *matched, {"p": even}, *warm, *free, *wider]
    # From exponent 3 on, each unit has to leave the equator alone, however many there are.
    if exponent >= 3:
        return [*plain, {"p": even}, *warm, *free, *matched]
    return [*plain, {"p": even}, *free, *wider, *matched, *warm]


def _two_digits(value: float) -> float:
    return float(f"{value:.2g}")
