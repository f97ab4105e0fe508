"""What each computation of one-pass SGD is likely to take. Each has its job's arguments."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sgdatlas.model.activations import Hermite
from sgdatlas.model.computation import Cost
from sgdatlas.model.setup import Setup, samples_per_time, student_of, time_of_budget
from sgdatlas.numerics.lanes import WIDTH, groups_of
from sgdatlas.online import ode, phases, sgd
from sgdatlas.online.network import is_exact, network_of
from sgdatlas.online.noise import table_order
from sgdatlas.online.scales import long_horizon

_OVERHEAD = 1e-3
_TIMES_IN_A_HORIZON = 201
_MEAN_FIELD_EVALUATIONS = 1000


def _solve(setup: Setup, horizon: float) -> float:
    """Steps are short through the transients, and then lengthen with the time."""
    relaxations = min(horizon * student_of(setup).slope_power, 1e4)
    return _OVERHEAD / 2 + 1e-9 * ode.nanoseconds(setup) * (50 + 80 * math.sqrt(relaxations))


def _table_bytes(setup: Setup) -> float:
    order = table_order(network_of(setup)) if is_exact(setup) else 2
    return 1e6 + 8 * (setup.p + setup.r) ** 2 * ((order + 1) ** 2 + 16)


def _runs(setup: Setup, horizon: float, runs: int, method: str = "auto") -> Cost:
    steps = horizon * samples_per_time(setup) / setup.batch
    seconds = groups_of(runs) * (_OVERHEAD + 1e-9 * steps * sgd.nanoseconds(setup, method))
    group = 4e6 + 3 * 8 * WIDTH * (setup.p + setup.r) * sgd.column_count(setup, method)
    return Cost(seconds + 1e-4 * runs, min(group * groups_of(runs), max(group, 3e8)))


def _records(setup: Setup, t: Any, runs: int = 1) -> dict[str, float]:
    count, p = runs * (np.size(t) if np.ndim(t) else _TIMES_IN_A_HORIZON), setup.p
    return {"excess_risk": count, "a": count * p, "M": count * p * setup.r, "Q": count * p * p}


def theory(setup: Setup, t: Any, with_error: bool = True, **_: Any) -> Cost:
    solves = 2 if with_error and not is_exact(setup) else 1
    return Cost(solves * _solve(setup, np.max(t)), _table_bytes(setup), _records(setup, t))


def simulation(setup: Setup, t: Any, runs: int, method: str, **_: Any) -> Cost:
    return _runs(setup, np.max(t), runs, method)._replace(sizes=_records(setup, t, runs))


def escape(setup: Setup, method: str, t_max: float | None, runs: int, **_: Any) -> Cost:
    horizon, sizes = t_max or long_horizon(setup), dict.fromkeys(("time", "samples"), runs)
    if method == "sgd":
        return _runs(setup, horizon, runs)._replace(sizes=sizes)
    seconds = 0.01 if method == "diffusion" else _solve(setup, horizon) / 2
    return Cost(runs * seconds, _table_bytes(setup), sizes)


def escape_scan(
    setup: Setup, axis: str, values: Sequence[float], samples_per_dim: float, method: str, runs: int
) -> Cost:
    setups = [setup.replace(**{axis: value}) for value in values]
    costs = [escape(each, method, time_of_budget(each, samples_per_dim), runs) for each in setups]
    sizes = dict.fromkeys(("time", "samples_per_dim"), runs * len(values))
    return Cost(sum(cost.seconds for cost in costs), max(cost.memory for cost in costs), sizes)


def diagram(
    setup: Setup, gamma: Any, p: Any, samples_per_dim: float, method: str, **_: Any
) -> Cost:
    rates = phases.default_rates(setup) if gamma is None else np.array(gamma)
    rows = [setup.replace(p=n, gamma=np.median(rates)) for n in p or phases.default_widths(setup)]
    seconds = 0.0
    for row in rows:
        horizon = time_of_budget(row, samples_per_dim)
        by_sgd = method == "sgd"
        cells = (
            _runs(row, horizon, rates.size).seconds if by_sgd else rates.size * _solve(row, horizon)
        )
        seconds += cells + 5e-3 + 2e-6 * ode.nanoseconds(row, with_noise=False)
    sizes = dict.fromkeys(
        ("excess_risk", "escape_time", "phase", "horizon"), len(rows) * rates.size
    )
    return Cost(seconds, 1e7 + max(map(_table_bytes, rows)), sizes)


def critical_gamma(setup: Setup) -> Cost:
    evaluations = 100 if is_exact(setup) else 1000
    return Cost(5e-3 + 1e-9 * evaluations * ode.nanoseconds(setup), _table_bytes(setup))


def mean_field(setup: Setup, t: Any, **_: Any) -> Cost:
    p, records = setup.p, _records(setup, t)
    pair = 0 if isinstance(student_of(setup), Hermite) else 5 if is_exact(setup) else 100
    seconds = 1e-9 * _MEAN_FIELD_EVALUATIONS * (3e5 + 1000 * p + pair * p * p)
    sizes = {"m": records["M"], "a": records["a"], "q": records["a"]}
    return Cost(seconds, 1e7 + 24 * min(p, sgd.MAX_WIDTH) ** 2, sizes)


def escapes_within(steps: float, runs: float) -> Cost:
    """Runs of one unit on the sphere, of up to `steps` each."""
    return Cost(0.2 + 1e-9 * steps * runs * sgd.nanoseconds(Setup(spherical=True)) / WIDTH, 1e7)
