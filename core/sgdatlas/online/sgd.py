"""One run of real SGD at finite d, in resumable slices.

Inputs are isotropic, so any orthonormal basis will do. The weights are kept in one where they
fill only the first few columns. A sample is Gaussian on those, and all the rest of it is one
χ² length along a new column. When the columns run out, a rotation packs the weights back.
With room for d columns that never happens, and this is SGD in weight space.
"""

import math
from typing import NamedTuple

import numpy as np

from sgdatlas.model.overlaps import DIVERGED_NORM
from sgdatlas.model.settings import Choice, refuse
from sgdatlas.model.setup import Setup
from sgdatlas.model.starts import Start
from sgdatlas.numerics.jit import Array, helper, inline, kernel
from sgdatlas.numerics.linalg import rotate_to_triangle
from sgdatlas.numerics.slices import Task
from sgdatlas.numerics.streams import Purpose, stream
from sgdatlas.online.events import (
    COMPLETED,
    DIVERGED,
    ESCAPED,
    NOTHING,
    OVERLAP,
    RISK,
    RUNNING,
    Event,
    Outcome,
    aligned,
)
from sgdatlas.online.moments import Fields, new_fields, risk_of
from sgdatlas.online.network import ERF, Network, Rule, network_of, rule_of, state_size

METHOD = Choice("method", "Method", "How the weights are held.", ("auto", "overlaps", "weights"))
MAX_WIDTH = 2048
MAX_STEPS = 1e15
MAX_WEIGHTS = 2e8

_TERMS_PER_SLICE = 4e6
# The risk costs several steps, so the risk event is tested this often per d steps.
_RISK_TESTS_PER_DIM = 200

_CLOCK = np.dtype(
    [(name, np.int64) for name in ("steps", "columns", "event_step", "recorded", "status")]
)


class _Run(NamedTuple):
    clock: Array
    weights: Array  # over √d: teachers, students and, for a batch, the summed gradients
    a: Array
    sample: Array
    preactivations: Array
    outputs: Array
    slopes: Array
    norms: Array
    a_gradient: Array
    state: Array


def column_count(setup: Setup, method: str) -> int:
    """Return how many columns a run keeps, or raise ValueError if it cannot be simulated."""
    if setup.p > MAX_WIDTH:
        raise refuse("p", setup.p, f"at most {MAX_WIDTH} for a simulation")
    rows = _row_count(setup)
    thin = rows + max(8, rows - setup.r)
    # Rotations cost about as much again as the steps between them.
    if method == "weights" or (method == "auto" and setup.d <= 1.5 * thin):
        if rows * setup.d > MAX_WEIGHTS:
            allowed = f"at most {MAX_WEIGHTS / rows:.0f} in weight space ('overlaps' has no limit)"
            raise refuse("d", setup.d, allowed)
        return setup.d
    return min(thin, setup.d)


def _row_count(setup: Setup) -> int:
    return setup.r + setup.p * (1 if setup.batch == 1 else 2)


def steps_at(setup: Setup, times: Array, name: str = "t") -> Array:
    """Return the nearest whole number of steps to each time."""
    steps_per_time = setup.p * setup.d / setup.gamma
    if times[-1] * steps_per_time > MAX_STEPS:
        allowed = f"at most {MAX_STEPS / steps_per_time:.3g} here, which is {MAX_STEPS:g} SGD steps"
        raise refuse(name, times[-1], allowed)
    return np.rint(times * steps_per_time).astype(np.int64)


def run(
    setup: Setup,
    start: Start,
    marks: Array,
    outcome: Outcome,
    event: Event = NOTHING,
    *,
    number: int = 0,
    method: str = "auto",
) -> Task:
    """Take SGD steps on data stream `number`, recording after each count of steps in `marks`."""
    p, r = setup.p, setup.r
    rank = start.weights.shape[1]
    if rank > setup.d:
        raise refuse("d", setup.d, f"at least {rank}, the rank of the overlaps in start")
    network, rule = network_of(setup), rule_of(setup)
    weights = np.zeros((_row_count(setup), column_count(setup, method)))
    weights[: r + p, :rank] = start.weights
    in_weight_space = weights.shape[1] == setup.d
    clock = np.array([(0, setup.d if in_weight_space else rank, -1, 0, RUNNING)], _CLOCK)
    current = _Run(
        clock,
        weights,
        start.a.copy(),
        np.zeros(weights.shape[1]),
        np.zeros(r + p),
        np.zeros(p),
        np.zeros(p),
        (start.weights[r:] ** 2).sum(axis=1),
        np.zeros(p),
        np.zeros(state_size(p, r)),
    )
    fields, data = new_fields(network), stream(setup.seed, Purpose.DATA, number)
    budget = math.ceil(_TERMS_PER_SLICE / (setup.batch * (weights.size + 25 * len(weights))))
    while True:
        _advance(
            network,
            rule,
            fields,
            current,
            data,
            event,
            marks,
            outcome.risks,
            outcome.states,
            budget,
        )
        steps, _, event_step, recorded, status = clock[0].item()
        if status != RUNNING:
            break
        yield steps / marks[-1]
    if status == DIVERGED:
        outcome.risks[recorded:] = math.inf
    step_time = setup.gamma / (p * setup.d)
    outcome.event_time = event_step * step_time if event_step >= 0 else math.inf
    outcome.end_time, outcome.status = steps * step_time, status


@kernel
def _advance(
    network: Network,
    rule: Rule,
    fields: Fields,
    run: _Run,
    data: np.random.Generator,
    event: Event,
    marks: Array,
    risks: Array,
    states: Array,
    budget: int,
) -> None:
    clock = run.clock[0]
    pause = clock["steps"] + budget
    risk_stride = max(1, rule.d // _RISK_TESTS_PER_DIM)
    while clock["status"] == RUNNING:
        steps = clock["steps"]
        watching = event.kind if clock["event_step"] < 0 else 0
        if watching == OVERLAP:
            happened = _every_teacher_found(network.P, run.weights, run.norms, event.level)
        else:
            due = watching == RISK and steps % risk_stride == 0
            happened = due and _measure(network, fields, run) <= event.level
        if happened:
            clock["event_step"], watching = steps, 0
            if event.stops:
                clock["status"] = ESCAPED
                return

        while marks[clock["recorded"]] == steps:
            n = clock["recorded"]
            risks[n] = _measure(network, fields, run)
            for m in range(states.shape[1]):
                states[n, m] = run.state[m]
            clock["recorded"] += 1
            if n + 1 == marks.size:
                clock["status"] = COMPLETED
                return
        if steps >= pause:
            return

        until = min(pause, marks[clock["recorded"]])
        if watching == RISK:
            until = min(until, (steps // risk_stride + 1) * risk_stride)
        _take_steps(network, rule, run, data, until, event.level if watching == OVERLAP else 0.0)


@helper
def _take_steps(
    network: Network, rule: Rule, run: _Run, data: np.random.Generator, until: int, cosine: float
) -> None:
    """Step to `until`, or to divergence, or until every teacher is found at `cosine` if not 0."""
    clocks, weights, a, sample, preactivations, outputs, slopes, norms, a_gradient, _ = run
    p, r, P, ridges, teacher_weights, kinds, degrees, monomials = network
    clock, rows, teachers = clocks[0], len(weights), len(ridges)
    steps, columns = clock["steps"], clock["columns"]
    rate = rule.gamma / (p * rule.d)
    noise_size = math.sqrt(rule.noise)
    batched = rule.batch > 1
    stable = True

    while stable and steps < until:
        for _ in range(rule.batch):
            if columns == weights.shape[1] and columns < rule.d:
                rotate_to_triangle(weights, r, columns)
                columns = rows
            for n in range(columns):
                sample[n] = data.standard_normal()
            if columns < rule.d:
                sample[columns] = math.sqrt(2.0 * data.standard_gamma(0.5 * (rule.d - columns)))
                columns += 1
            for u in range(r + p):
                field = 0.0
                for n in range(r if u < r else columns):
                    field += weights[u, n] * sample[n]
                preactivations[u] = field

            residual = noise_size * data.standard_normal() if noise_size else 0.0
            for k in range(teachers):
                field = 0.0
                for m in range(r):
                    field += ridges[k, m] * preactivations[m]
                residual += teacher_weights[k] * _activate(kinds, degrees, monomials, k, field)[0]
            for i in range(p):
                field = preactivations[r + i]
                outputs[i], slopes[i] = _activate(kinds, degrees, monomials, teachers, field)
                if not rule.correlation_loss:
                    residual -= a[i] * outputs[i] / p

            push = rate * residual / rule.batch
            for i in range(p):
                a_gradient[i] += push * outputs[i]
                slopes[i] *= push * a[i]
                if batched:
                    for n in range(columns):
                        weights[r + p + i, n] += slopes[i] * sample[n]

        for i in range(p):
            row, norm = r + i, 0.0
            if batched:
                radial = rate * rule.weight_decay
                if rule.spherical:
                    for n in range(columns):
                        radial += weights[row, n] * weights[row + p, n]
                for n in range(columns):
                    weight = (1.0 - radial) * weights[row, n] + weights[row + p, n]
                    weights[row, n], weights[row + p, n] = weight, 0.0
                    norm += weight * weight
            else:
                push = slopes[i]
                radial = push * preactivations[row] if rule.spherical else rate * rule.weight_decay
                for n in range(columns):
                    weight = (1.0 - radial) * weights[row, n] + push * sample[n]
                    weights[row, n] = weight
                    norm += weight * weight
            if rule.spherical:
                shrink = 1.0 / math.sqrt(norm)
                for n in range(columns):
                    weights[row, n] *= shrink
                norm = 1.0 if 0.0 < norm < math.inf else math.nan
            if rule.train_second_layer:
                a[i] += a_gradient[i]
            norms[i], a_gradient[i] = norm, 0.0
            stable &= norm <= DIVERGED_NORM and abs(a[i]) < 1e100
        steps += 1
        if cosine and _every_teacher_found(P, weights, norms, cosine):
            break

    clock["steps"], clock["columns"] = steps, columns
    if not stable:
        clock["status"] = DIVERGED


@inline
def _activate(
    kinds: Array, degrees: Array, monomials: Array, unit: int, x: float
) -> tuple[float, float]:
    """Return σ(x) and σ'(x)."""
    if kinds[unit] == ERF:
        return math.erf(x * math.sqrt(0.5)), math.sqrt(2.0 / math.pi) * math.exp(-0.5 * x * x)
    value = slope = 0.0
    for power in range(degrees[unit], -1, -1):
        slope = slope * x + value
        value = value * x + monomials[unit, power]
    return value, slope


@inline
def _every_teacher_found(P: Array, weights: Array, norms: Array, cosine: float) -> bool:
    r, found = len(P), True
    for k in range(r):
        if found:
            found = False
            for i in range(norms.size):
                overlap = 0.0
                for n in range(k + 1):
                    overlap += weights[k, n] * weights[r + i, n]
                found |= aligned(overlap, P[k, k], norms[i], cosine)
    return found


@helper
def _measure(network: Network, fields: Fields, run: _Run) -> float:
    """Write the overlaps into `run.state`, and return their exact excess risk."""
    p, r, weights, state = network.p, network.r, run.weights, run.state
    columns, width = run.clock[0]["columns"], r + p + 1
    for i in range(p):
        for u in range(r + i + 1):
            overlap = 0.0
            for n in range(columns):
                overlap += weights[r + i, n] * weights[u, n]
            state[i * width + u] = overlap
            if u >= r:
                state[(u - r) * width + r + i] = overlap
        state[i * width + r + p] = run.a[i]
    return risk_of(network, state, fields)
