"""One search for escape times: by the method that was named, or else by whichever holds."""

import math
from collections.abc import Generator, Sequence

import numpy as np
import xarray as xr

from sgdatlas.analyses.escape_runs import Runs
from sgdatlas.engines import choose, pilot
from sgdatlas.engines.events import COMPLETED, DIVERGED
from sgdatlas.engines.results import THEORIES, THEORY_NAMES, attributes, overall_status, validity
from sgdatlas.engines.simulator import Variant
from sgdatlas.engines.theory.averages.base import Resolution
from sgdatlas.engines.theory.equations.step_size import has_small_steps, theory_for
from sgdatlas.engines.theory.solver.accuracy import DEFAULT_RTOL
from sgdatlas.engines.theory.solver.uncertainty import stated_error
from sgdatlas.engines.theory.validity import Doubt, Verdict
from sgdatlas.model.refusals import NoTheoryError
from sgdatlas.model.setup import samples_per_time
from sgdatlas.numerics.jit import Array
from sgdatlas.numerics.slices import Task, scaled

# The median of so many exponential times is within a factor of 1.5, at three standard errors.
_RUNS_FOR_A_MEDIAN = 127
_FEW = 0.25  # of the starts or the runs: so many cannot move a median far
_ALIKE = 1.5  # the factor within which a theory's time counts as SGD's


class Search:
    """`reach` is about how far a cosine has to move for the event."""

    def __init__(self, runs: Runs, method: str, reach: float) -> None:
        self._runs, self._asked, self._reach = runs, method, reach
        self._engine = theory_for(runs.setup, method)
        self._objection = ""
        self._trusted: Array | None = None
        self._error: Array | None = None

    def by_sgd(self, variant: Variant) -> Task:
        return self._runs.by_sgd(variant)

    def by_diffusion(self, as_mean: bool) -> Task:
        runs = self._runs
        self._trusted = np.zeros(len(runs.outcomes), bool)
        diffuse = runs.by_mean_of_diffusion if as_mean else runs.by_diffusion
        self._trusted = yield from diffuse(self._reach)
        self._objection = _against_diffusion(runs, self._trusted)
        self._trusted &= has_small_steps(runs.setup, "ode")

    def by_theory(self, resolutions: Sequence[Resolution], with_pilot: bool) -> Task:
        """Without a pilot, nothing takes a theory's place, and only a grave doubt stands."""
        runs, share = self._runs, 1 / (2 + len(resolutions))
        verdicts = yield from scaled(runs.by_theory(self._asked), 0, share)
        theories = [verdict.theory for verdict in verdicts]
        self._engine, doubt = max(theories, key=THEORIES.index), _shared_doubt(verdicts)
        self._objection = doubt.reason if doubt and doubt.is_grave else ""
        if doubt and with_pilot:
            yield from scaled(self._settle(doubt), share, share)
        if self._runs is runs and resolutions:
            replicas = [runs.again(len(theories), runs.horizon) for _ in resolutions]
            for n, (replica, resolution) in enumerate(zip(replicas, resolutions, strict=True), 2):
                yield from scaled(replica.by_coarser_theory(theories, resolution), n * share, share)
            coarse = np.array([replica.times for replica in replicas])
            self._error = stated_error(runs.times, coarse, DEFAULT_RTOL)

    def _settle(self, doubt: Doubt) -> Task:
        """Put random runs in the theory's place or, if it was named, hold it against them."""
        theory = self._runs
        engine, runs = yield from self._random_runs(doubt)
        if runs is not None and self._asked != "auto":
            ours, real = (_median(each.times) for each in (theory, runs))
            is_alike = (
                real / _ALIKE <= (ours if ours <= runs.horizon else math.inf) <= real * _ALIKE
            )
            other = THEORY_NAMES.get(engine, "SGD")
            gives = f"the equations give t = {ours:.3g}, and {other} {real:.3g}"
            self._objection = "" if is_alike else f"{doubt.reason}: {gives}"
        elif runs is not None:
            self._engine, self._runs, self._objection = engine, runs, ""
            if len(theory.outcomes) == 1:
                self._keep_the_median()
        elif self._objection and self._asked == "auto":
            remedy = "SGD would take long: name method='sgd' to wait for it, or lower d"
            raise NoTheoryError(doubt.reason, remedy)

    def _random_runs(self, doubt: Doubt) -> Generator[float, None, tuple[str, Runs | None]]:
        """Try the diffusion, whose cost ignores d, and then SGD as far as a pilot may go."""
        theory, setup = self._runs, self._runs.setup
        count = len(theory.outcomes)
        if count == 1:
            count, start = _RUNS_FOR_A_MEDIAN, theory.start_of(0)
            theory = Runs(setup, 1, theory.horizon, lambda _: start, theory.event_from)
        reach = min(theory.horizon, pilot.reach(setup))
        attempts = {"sgd": reach} if reach else {}
        if doubt.is_on_plateau and choose.DIFFUSION.supports(setup):
            attempts = {"diffusion": theory.horizon} | attempts
        for engine, horizon in attempts.items():
            # A few runs first, which are enough if hardly any of them ends.
            for size in sorted({min(count, pilot.RUNS), count}):
                runs = theory.again(size, horizon)
                if engine == "sgd":
                    yield from runs.by_sgd()
                elif _against_diffusion(runs, (yield from runs.by_diffusion(self._reach))):
                    break
                ended = np.mean(np.isfinite(runs.times) | runs.diverged)
                is_enough = size == count or (ended < _FEW and len(self._runs.outcomes) == 1)
                if is_enough and (ended > 0.5 or horizon == theory.horizon):
                    return engine, runs
                if ended < _FEW and horizon < theory.horizon:
                    break
        return "", None

    def _keep_the_median(self) -> None:
        runs, self._runs = self._runs, self._runs.again(1, self._runs.horizon)
        (outcome,) = self._runs.outcomes
        outcome.event_time = _median(runs.times)
        is_lost = outcome.event_time == math.inf and runs.diverged.mean() > _FEW
        outcome.status = DIVERGED if is_lost else COMPLETED

    def result(self, **about: str | float) -> xr.Dataset:
        runs, engine = self._runs, self._engine
        times, samples = runs.times, runs.times * samples_per_time(runs.setup)
        variables = {
            "time": times,
            "samples": np.rint(samples) if engine == "sgd" else samples,
            "censored": times == math.inf,
            "diverged": runs.diverged,
            "trusted": self._trusted,
            "time_error": self._error,
        }
        about |= {"t_max": runs.horizon, "censored_runs": int(np.isinf(times).sum())}
        about |= {} if engine == "sgd" else validity(engine, self._objection)
        about["engine"] = choose.simulator(runs.setup).name if engine == "sgd" else engine
        return xr.Dataset(
            {name: ("run", values) for name, values in variables.items() if values is not None},
            {"run": np.arange(times.size)},
            attributes(runs.setup, method=engine, status=overall_status(runs.outcomes), **about),
        )


def _median(times: Array) -> float:
    return float(np.sort(times)[times.size // 2])


def _shared_doubt(verdicts: Sequence[Verdict]) -> Doubt | None:
    """Return a doubt that more than a few starts have. It is grave if that is so for those too."""
    doubts = [verdict.doubt for verdict in verdicts if verdict.doubt]
    doubts.sort(key=lambda doubt: (not doubt.is_grave, doubt.is_on_plateau))
    few = int(_FEW * len(verdicts))
    return doubts[few] if len(doubts) > few else None


def _against_diffusion(runs: Runs, trusted: Array) -> str:
    if not has_small_steps(runs.setup, "ode"):
        return "it is built on the ODE, for which a step is too long"
    return "" if trusted.all() else "rare, large steps of SGD do the escaping"
