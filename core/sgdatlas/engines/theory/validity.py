"""Whether a theory describes SGD, judged from its own equations along the run.

The ODEs are the limit d → ∞. At a finite d they leave out five things, and a solve's `Trail`
measures each of them:

    the length of a step     h = γ/(pd), times the quickest rate. The map of finite steps keeps it.
    one sample's jump        what a single sample does to a unit's squared norm, as a share of it
    the second layer's noise of order 1/d, unless the first layer's own has faded
    the noise of the means   of order 1/d too: a bias's, and that along the centres of clusters
    the noise on a plateau   see `plateaus`

A `Doubt` is raised well before a theory misleads, because real SGD then settles it. The thresholds
come from comparing random problems with SGD, which `benchmarks/validity.py` repeats.
"""

import math
from collections.abc import Callable, Generator
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from sgdatlas.engines.events import DIVERGED, ESCAPED, NOTHING, RUNNING, Event, Outcome
from sgdatlas.engines.theory import plateaus
from sgdatlas.engines.theory.equations.omissions import omissions_of
from sgdatlas.engines.theory.equations.rates import noise_weights
from sgdatlas.engines.theory.equations.step_size import (
    LARGEST_SMALL_STEP,
    fastest_rate,
    has_exact_map,
    haste,
    step_time,
    theory_for,
)
from sgdatlas.engines.theory.solver import ode
from sgdatlas.engines.theory.tails import tails_of
from sgdatlas.engines.theory.trail import Trail, new_trail
from sgdatlas.model.network.starts import centres_power
from sgdatlas.model.network.state import state_size, unpack
from sgdatlas.model.parts import clusters_of, parts_of
from sgdatlas.model.setup import Setup, blocks_of, student_of
from sgdatlas.numerics.hermite import gauss_rule
from sgdatlas.numerics.jit import Array

# Near the edge of stability even so short a step, in relaxation times, can move the risk by more.
_TRY_THE_MAP, _SAME_CURVE = 0.05, 0.1
_FAR_OUT = 20  # λ² of a rare sample
# Each pair is where a doubt begins, and where it is grave. About one in six theories between the
# two are over 20% off, and two in five beyond.
_STEP = LARGEST_SMALL_STEP, 0.5  # of the ODEs, in relaxation times
_OVERSHOOT = 1.0, 2.0  # the same for the map, whose errors then ring
_SAMPLE_STEP = 0.03, 0.1  # one sample's part of a step
_USUAL_JUMP = 0.01, 0.1  # of a unit's squared norm, by one sample
_LARGEST_JUMP = 0.2, 1.0  # off the sphere, where it can start a blow-up
_SATURATED = 0.1, 0.5  # the share of the noise term that comes from jumps of order 1
_WHOLLY_SATURATED = 0.99  # the equations' averages then say nothing of a usual sample
_SECOND_LAYER_NOISE = 0.1, 1.0  # over the first layer's
_NOISE_OF_MEANS = 0.1, 1.0  # the same
_LOOKAHEAD_NOISE = 0.05, 0.5  # over the quickest rate
_LEFT_TO_CHANCE = 0.3, 0.7  # of the time to escape
_CARRIES_A_BLOW_UP = 0.3  # the same share, where the theory diverges
# Weights that later grow by more than this factor, in their square, forget what they were.
_OUTGROWN = 4
_TOO_FAR_APART = "the centres are too far apart for this d: their squared length is {:.2g} times d"


class Doubt(NamedTuple):
    reason: str
    is_grave: bool  # it stands, unless SGD shows otherwise
    is_on_plateau: bool = False  # so that agreeing with SGD early on proves nothing
    is_certain: bool = False  # the equations were not even solved


class Verdict(NamedTuple):
    theory: str  # "ode" or "steps"
    doubt: Doubt | None

    @property
    def is_grave(self) -> bool:
        return self.doubt is not None and self.doubt.is_grave


def solve_and_judge(
    setup: Setup,
    first: Array,
    times: Array,
    outcome: Outcome,
    event: Event = NOTHING,
    *,
    method: str = "auto",
    end_only: bool = False,
    has_sgd: Callable[[], bool] = lambda: False,
    **options: Any,
) -> Generator[float, None, Verdict]:
    """As `ode.solve`, with an outcome that records states. "auto" is the ODEs or, if a step turns
    out too long for them, the map. With `end_only`, how the run got to its end is of no account.
    If the caller `has_sgd` to turn to, a long solve is given up at a grave doubt.
    """
    theory = theory_for(setup, method)
    if method == "auto" and (yield from _rests_on_unmet_samples(setup, first)):
        reason = "the mean step rests on huge samples that a run hardly ever meets"
        return Verdict(theory, Doubt(reason, True, is_certain=True))
    solve, horizon = partial(ode.solve, setup, first, times, **options), float(times[-1])

    def is_in_vain() -> bool:
        doubts = _Gauges(setup, trail.used(), outcome, horizon).doubts("steps") if has_sgd() else ()
        return any(doubt.is_grave for doubt in doubts)

    while True:
        trail = new_trail(setup.p, setup.r)
        yield from solve(
            outcome=outcome, event=event, method=theory, trail=trail, is_in_vain=is_in_vain
        )
        gauges = _Gauges(setup, trail.used(), outcome, horizon)
        if outcome.status == RUNNING:
            return Verdict(theory, _gravest(gauges.doubts("steps")))
        if method != "auto" or theory == "steps":
            break
        if end_only and has_exact_map(setup) and gauges.doubts(theory):
            theory = "steps"  # which spares the caller a run of SGD
            continue
        if gauges.step <= _TRY_THE_MAP:
            break
        if gauges.step <= LARGEST_SMALL_STEP:
            mapped = Outcome(np.full_like(outcome.risks, np.nan))
            yield from solve(outcome=mapped, event=event, method="steps")
            if np.allclose(mapped.risks, outcome.risks, _SAME_CURVE, equal_nan=True):
                break
        theory = "steps"
    return Verdict(theory, (yield from _doubt(gauges, first, theory, end_only)))


def _rests_on_unmet_samples(setup: Setup, first: Array) -> Generator[float, None, bool]:
    """Such equations say nothing of a run, and are so stiff that solving them would take hours."""
    if not tails_of(setup).is_beyond_reach:
        return False
    trail, start = new_trail(setup.p, setup.r), Outcome(np.empty(1), np.empty((1, 0)))
    yield from ode.solve(setup, first, np.zeros(1), start, trail=trail)
    return _Gauges(setup, trail.used(), start, 0.0).jumps[2] > _SATURATED[1]


class _Gauges:
    """What a run's trail says of the terms that the theory left out."""

    def __init__(self, setup: Setup, trail: Trail, outcome: Outcome, horizon: float) -> None:
        self.setup, self.trail, self.status, self.horizon = setup, trail, outcome.status, horizon
        self.state, self.risk = outcome.states[-1], outcome.risks[-1]
        self._sizes = np.maximum.accumulate(trail.norm[::-1])[::-1]
        self._kept = _OUTGROWN * trail.norm >= self._sizes
        if outcome.status == DIVERGED:  # what decides is whether it really sets out to grow
            self._sizes = np.full_like(trail.norm, trail.norm[0] or 1.0)
            self._kept = np.logical_and.accumulate(trail.norm <= _OUTGROWN * self._sizes)
            self._kept[1:] &= trail.t[1:] <= outcome.end_time / 2
        self.step = step_time(setup) * trail.rate[self._kept].max() * haste(setup)
        if setup.train_second_layer:
            power, _ = self._powers(trail.norm[self._kept].max())
            self.step = max(self.step, step_time(setup) * setup.second_layer_rate * power)

    def _powers(self, norm: float) -> tuple[float, float]:
        """Return E σ² and E σ'² for a unit of this squared norm."""
        (nodes, rows), sigma = gauss_rule(200), student_of(self.setup)
        fields = math.sqrt(norm) * nodes
        return float(rows[0] @ sigma(fields) ** 2), float(rows[0] @ sigma.slope(fields) ** 2)

    @cached_property
    def jumps(self) -> tuple[float, float, float]:
        """Return the usual jump, the largest in the run, and the share of V in those of size 1."""
        setup, trail, blocks = self.setup, self.trail, blocks_of(self.setup)
        scale = step_time(setup) / setup.batch * (blocks.eigenvalues @ noise_weights(setup))
        jumps = (scale * trail.variance / np.maximum(self._sizes, 1e-300))[self._kept]
        usual, tails = float(jumps.max()), tails_of(setup)
        if not 0 < usual < math.inf:
            return usual, usual, float(usual != 0)
        duration = jumps @ trail.durations()[self._kept]
        samples = 1 + duration / usual / step_time(setup) * setup.batch
        # A sample with a large field is itself long, if only a few directions make up the field.
        rare = usual * (1 + _FAR_OUT / blocks.directions)
        return usual, rare * tails.largest_among(samples), tails.saturated_share(rare)

    def second_layer_noise(self) -> float:
        setup = self.setup
        if not setup.train_second_layer or np.isnan(self.state[0]):
            return 0.0
        _, Q, a, _ = unpack(self.state[: state_size(setup.p, setup.r)], setup.p, setup.r)
        power, slope_power = self._powers(float(Q.diagonal().mean()))
        return setup.second_layer_rate * power / (setup.d * np.mean(a * a) * slope_power + 1e-300)

    def noise_along_centres(self) -> float:
        """A normalised step divides each coordinate by its own noise, and so does this measure."""
        setup, power = self.setup, centres_power(self.setup)
        if parts_of(setup).optimizer.is_normalised and (clusters := clusters_of(setup)):
            power = max(power, float(clusters.masses @ (clusters.points**2).sum(axis=1)))
        return power / setup.d

    def lookahead_noise(self) -> float:
        """A trial step is as long as |x|², which varies, and so adds a rate of order 1/d. That
        shows only if the trial step has cancelled the rest of the pull, and the run is long.
        """
        rate = abs(self.setup.lookahead) * fastest_rate(self.setup) / self.setup.d
        return rate / max(self.trail.rate.max(), 1 / self.horizon) if rate and self.horizon else 0.0

    def doubts(self, theory: str) -> list[Doubt]:
        """Return those that the size of the steps raises."""
        setup, step, (usual, largest, saturated) = self.setup, self.step, self.jumps
        if theory == "steps" and has_exact_map(setup):
            return []
        optimizer = parts_of(setup).optimizer
        can_blow_up = not (setup.spherical or optimizer.is_normalised)
        lasts = "one step lasts {:.2g} relaxation times"
        measures = [
            (step, _STEP if theory == "ode" else _OVERSHOOT, lasts),
            (step / setup.batch, _SAMPLE_STEP, "one sample's step lasts {:.2g} relaxation times"),
            (usual, _USUAL_JUMP, "a usual sample changes a unit's squared norm by {:.0%}"),
            (largest * can_blow_up, _LARGEST_JUMP, "one rare sample can blow the run up"),
            (saturated, _SATURATED, "{:.0%} of the noise term comes from rare, huge steps"),
            (self.second_layer_noise(), _SECOND_LAYER_NOISE, "the second layer's noise counts"),
            (self.noise_along_centres(), _NOISE_OF_MEANS, _TOO_FAR_APART),
            (optimizer.bias_rate / setup.d, _NOISE_OF_MEANS, "the biases' noise counts"),
            (self.lookahead_noise(), _LOOKAHEAD_NOISE, "the lookahead cancels the mean step"),
            *omissions_of(setup, step),
        ]
        return [
            Doubt(words.format(value), not value < grave)
            for value, (least, grave), words in measures
            if not value <= least
        ]


def _gravest(doubts: list[Doubt]) -> Doubt | None:
    return max(doubts, key=lambda doubt: doubt.is_grave, default=None)


def _doubt(
    gauges: _Gauges, first: Array, theory: str, end_only: bool
) -> Generator[float, None, Doubt | None]:
    setup, trail = gauges.setup, gauges.trail
    if theory == "steps" and has_exact_map(setup):
        return None
    usual, _, saturated = gauges.jumps
    if gauges.status == DIVERGED:
        return _doubt_of_a_blow_up(setup, usual, saturated)
    if gauges.status != ESCAPED:
        at_end = trail, (first, gauges.state), gauges.horizon
        if (yield from plateaus.is_stranded(setup, *at_end, 1 - saturated)):
            return Doubt("SGD's noise can leave a plateau on which the mean stays", True, True)
        # What an optimizer's equations leave out can change the mean pull, and so free a run.
        is_mean_known = all(x <= least for x, (least, _), _ in omissions_of(setup, gauges.step))
        is_mean_known &= saturated < _WHOLLY_SATURATED
        if end_only and is_mean_known and plateaus.is_on_equator(setup, trail):
            return None
    doubts = gauges.doubts(theory)
    if not end_only:
        share = plateaus.share_left_to_chance(setup, trail, gauges.status == ESCAPED)
        late = Doubt("SGD's noise decides when a plateau ends", share > _LEFT_TO_CHANCE[1], True)
        doubts += [late] * (share > _LEFT_TO_CHANCE[0])
        if gauges.status != ESCAPED and plateaus.is_stuck_by_chance(setup, trail, gauges.risk):
            doubts.append(Doubt("SGD's noise decides which cluster a unit turns to", False))
    return _gravest(doubts)


def _doubt_of_a_blow_up(setup: Setup, usual: float, saturated: float) -> Doubt | None:
    """Long steps and large jumps only hasten one. But the mean can blow up by samples so rare that
    no run meets them, and on the sphere no sample can.
    """
    if setup.spherical and not setup.train_second_layer:
        return Doubt("the equations diverge, which no run on the sphere can", True)
    is_sure = usual >= _USUAL_JUMP[1] and saturated < _WHOLLY_SATURATED and not setup.spherical
    if is_sure or saturated <= _CARRIES_A_BLOW_UP:
        return None
    return Doubt("the mean diverges by steps so rare that a run may not meet them", False)
