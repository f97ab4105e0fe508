"""How often each algorithm recovers the teacher, over α and optionally the width or τ."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from sgdatlas.model.computation import Cost, computation, unknown
from sgdatlas.model.results import check_size
from sgdatlas.model.settings import RUNS, SEED, Choice, Numbers, refuse
from sgdatlas.numerics.intervals import binomial_interval
from sgdatlas.numerics.jit import Array
from sgdatlas.numerics.slices import Job, Task, reporting, side_by_side
from sgdatlas.retrieval import message_passing, sphere, wide
from sgdatlas.retrieval import settings as s
from sgdatlas.retrieval.instances import Trial

_RUN_BY = {
    **dict.fromkeys(("gd", "sgd", "persistent", "langevin"), sphere),
    "wide": wide,
    "gamp": message_passing,
    **dict.fromkeys(("wide_sgd", "wide_persistent"), wide),
}
ALGORITHM = Choice("algorithm", "Algorithm", "What is run.", tuple(_RUN_BY))
HOT_SHARE = 0.4  # Langevin never settles while it is hot, so it ends as gradient descent
USUAL_ETA = 0.01
_NUMBERS_IN_A_TRIAL = 150


def descent_options(algorithm: str, b: float, tau: float, temperature: float) -> dict[str, Any]:
    """Return what makes `descent` the named algorithm."""
    own: dict[str, dict[str, float]] = {
        "gd": {},
        "sgd": {"b": b},
        "persistent": {"b": b, "tau": tau},
        "langevin": {"temperature": temperature, "hot_share": HOT_SHARE},
    }
    if algorithm not in own:
        raise unknown("a descent on the sphere", algorithm, own)
    return {"b": 1.0, "tau": None, "temperature": 0.0, "hot_share": 1.0, **own[algorithm]}


def batch_options(algorithm: str, b: float, tau: float) -> dict[str, Any]:
    """Return what makes `wide_student` the named algorithm."""
    return {
        "b": 1.0 if algorithm == "wide" else b,
        "tau": tau if "persistent" in algorithm else None,
    }


def halfway(alpha: Array, rate: Array, low: Array, high: Array) -> tuple[float, float, float]:
    """Return the α at which the rate first reaches ½, and the ends of its 95% interval.

    The ends are where the rate's own interval does. That holds although the runs at each α share
    their samples. The result is 0 before the first α, inf past the last, and NaN until known.
    """
    order = np.argsort(alpha)

    def crossing(shares: Array) -> float:
        logs, shares = np.log(alpha[order]), shares[order]
        if np.isnan(shares).any():
            return math.nan
        if not (after := int((shares >= 0.5).argmax())):
            return 0.0 if shares[0] >= 0.5 else math.inf
        pair = slice(after - 1, after + 1)
        return math.exp(np.interp(0.5, shares[pair], logs[pair]))

    return crossing(rate), crossing(high), crossing(low)


def _cost(algorithm: str, alpha: Any, eta: float | None, tau: Any, width: Any, **rest: Any) -> Cost:
    """Runs stop at their success, which comes early once α is large."""
    module = _RUN_BY[algorithm]
    costs = [
        module.cost(alpha=min(a, 3.0), width=k, eta=eta or USUAL_ETA, **rest)
        for a in alpha
        for k in np.ravel(width)
    ]
    largest = module.cost(alpha=max(alpha), width=np.max(width), eta=USUAL_ETA, **rest)
    trials = len(costs) * np.size(tau) * rest["runs"]
    memory = largest.memory + 8 * _NUMBERS_IN_A_TRIAL * trials
    return Cost(np.size(tau) * sum(cost.seconds for cost in costs), memory)


@computation(
    "retrieval.success_rate",
    *(ALGORITHM, Numbers.of(s.ALPHA, longest=1000), s.D, RUNS, s.T, s.ETA, s.B),
    Numbers.of(s.TAU, or_single=True, longest=100),
    s.TEMPERATURE,
    Numbers.of(s.WIDTH, or_single=True, longest=100),
    *(s.STEPS, s.NOISE, SEED),
    cost=_cost,
    shown=("rate", "low", "high", "successes", "trials", "unstable", "mse", "mse_error"),
)
def success_rate(
    algorithm: str,
    alpha: Any,
    d: int = 64,
    runs: int = 20,
    t: float = 500.0,
    eta: float | None = None,
    b: float = 0.5,
    tau: Any = 2.0,
    temperature: float = 1.0,
    width: Any = 32,
    steps: int = wide.STEPS,
    noise: float = 0.0,
    seed: int = 0,
) -> Job[xr.Dataset]:
    """The `rate` of success from random starts, with its 95% interval from `low` to `high`.

    An algorithm reads only the parameters that name it below, and those that name none.

    Parameters
    ----------
    algorithm : str
        "gd", "sgd", "persistent" and "langevin" are `descent`. "wide", "wide_sgd" and
        "wide_persistent" are `wide_student`, on the full batch or on mini-batches. Or "gamp".
    alpha : float or list of float
        Samples per dimension.
    d : int
        The dimension of the inputs.
    runs : int
        The instances at each point.
    t : float
        The time at which the first four give up.
    eta : float, optional
        The step: by default 0.01 for the first four, and 0.02 for the wide student.
    b : float
        The share of the samples in a batch, for each kind of SGD.
    tau : float or list of float
        The mean time out of the batch, for persistent SGD. A list adds a dimension.
    temperature : float
        For "langevin". It drops to 0 after 40% of the time.
    width : int or list of int
        The hidden units of the wide student. A list adds a dimension.
    steps : int
        The steps after which the wide student gives up.
    noise : float
        The variance Δ of the noise inside the modulus.
    seed : int
        Fixes the instances and the starts.

    Returns
    -------
    xarray.Dataset
        Over `alpha`: the `rate` with Wilson's interval from `low` to `high`, the counts of
        `successes` and `trials`, and how many runs were `unstable`. "gamp" adds the mean `mse` and
        its standard error `mse_error`. `halfway` is the α at which the rate reaches ½, with a 95%
        interval from `halfway_low` to `halfway_high`; it is 0 or inf beyond the given α.

    Examples
    --------
    >>> sa.retrieval.success_rate("gamp", [0.8, 2], d=500, runs=5).rate.values.tolist()
    [0.0, 1.0]
    """
    axes = {"alpha": list(alpha)}
    for name, values, owner in (("tau", tau, "persistent"), ("width", width, "wide")):
        if np.ndim(values) and owner not in algorithm:
            owners = " or ".join(repr(known) for known in _RUN_BY if owner in known)
            raise refuse(name, values, f"one number, unless algorithm is {owners}")
        axes = {name: list(values), **axes} if np.ndim(values) else axes

    def attempt(alpha: float, tau: Any = tau, width: Any = width) -> Callable[..., Task]:
        n = s.sample_count(alpha, d)
        if algorithm == "gamp":
            n = message_passing.check_alpha(alpha, d)
            return partial(message_passing.attempt, n, d, noise, seed)
        if _RUN_BY[algorithm] is wide:
            batches = batch_options(algorithm, b, tau)
            hyper = wide.hyperparameters(width, eta or wide.ETA, steps, True, **batches)
            return partial(wide.attempt, n, d, noise, hyper, seed)
        options = descent_options(algorithm, b, tau, temperature)
        return partial(
            sphere.attempt,
            n,
            d,
            noise,
            sphere.hyperparameters(t, eta or USUAL_ETA, **options),
            None,
            seed,
        )

    shape = tuple(map(len, axes.values()))
    check_size(_NUMBERS_IN_A_TRIAL * runs * np.prod(shape, dtype=float), "use fewer runs")
    cells = [
        attempt(**{name: axes[name][n] for name, n in zip(axes, place, strict=True)})
        for place in np.ndindex(shape)
    ]
    rounds = [[Trial() for _ in cells] for _ in range(runs)]

    def gather(read: Callable[[Trial], float]) -> np.ndarray:
        return np.reshape([[read(trial) for trial in row] for row in rounds], (runs, *shape))

    def result() -> xr.Dataset:
        done = gather(lambda trial: trial.finished).sum(axis=0)
        successes = gather(lambda trial: trial.success).sum(axis=0)
        counted = np.where(done, done, np.nan)
        low, high = binomial_interval(successes, done)
        values = {"rate": successes / counted, "low": low, "high": high, "successes": successes}
        values |= {"trials": done, "unstable": gather(lambda trial: trial.unstable).sum(axis=0)}
        if algorithm == "gamp":
            errors = gather(lambda trial: trial.numbers.get("mse", np.nan))
            values["mse"] = np.nansum(errors, axis=0) / counted
            squares = np.nansum((errors - values["mse"]) ** 2, axis=0)
            values["mse_error"] = np.sqrt(
                squares / (counted * np.where(done > 1, done - 1, np.nan))
            )
        found = xr.Dataset({name: (tuple(axes), x) for name, x in values.items()}, axes)
        points = np.vectorize(halfway, signature="(n),(n),(n),(n)->(),(),()")(
            found.alpha.values, values["rate"], low, high
        )
        names = ("halfway", "halfway_low", "halfway_high")
        return found.assign({n: (tuple(axes)[:-1], x) for n, x in zip(names, points, strict=True)})

    # Round by round, so that the whole curve sharpens as the runs finish.
    tasks = (cell(run, row[n]) for run, row in enumerate(rounds) for n, cell in enumerate(cells))
    largest = _cost(algorithm, [max(alpha)], eta, 1, np.max(width), d=d, runs=1, t=t, steps=steps)
    return reporting(side_by_side(tasks, bytes_each=largest.memory_of_one), result)
