"""The learning curve on a fixed data set, in theory: by the mean field, or for a linear student."""

import math
from collections.abc import Callable, Generator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import xarray as xr

from sgdatlas.engines import choose, pilot
from sgdatlas.engines.curves import (
    Moments,
    Readings,
    blank_records,
    curve_variables,
    judged_name,
    rate_in_force,
    record_sizes,
)
from sgdatlas.engines.fixed_curves import place_in_a_fit, sizes_with_fits, with_fits
from sgdatlas.engines.results import THEORY_NAMES, attributes, validity
from sgdatlas.engines.theory.equations.step_size import step_time, theory_for
from sgdatlas.engines.theory.fixed_data import linear, mean_field
from sgdatlas.engines.theory.fixed_data.population import least_test_risk
from sgdatlas.engines.theory.fixed_data.prediction import Prediction
from sgdatlas.engines.theory.validity import Doubt
from sgdatlas.model.computation import Cost
from sgdatlas.model.data.fixed.fits import RISK, TEST, TRAIN, WRONG_SIGNS, blank_fits
from sgdatlas.model.data.fixed.given import GivenData
from sgdatlas.model.refusals import NoTheoryError
from sgdatlas.model.setup import Setup, classifies, on_fresh_samples, samples_per_time
from sgdatlas.numerics.jit import Array
from sgdatlas.numerics.slices import Job, Task, scaled

_SECONDS_PER_MULTIPLICATION = 3e-10  # a guess, which only the estimate of cost uses


def horizon(setup: Setup, work: float = mean_field.WORK) -> float:
    """Return the time up to which a theory goes with so much work. It is 0 if there is none."""
    if not (theories := choose.theories_of_fixed_data(setup)):
        return 0.0
    if theories[0] is choose.LINEAR:
        return math.inf
    return float(mean_field.affordable_counts(setup, work)[-1]) * step_time(setup)


def _marks(setup: Setup, times: Array) -> Array:
    return np.floor(times / step_time(setup) + 0.500001)


def _chosen(setup: Setup, times: Array, method: str) -> str:
    """Return the theory to solve, or raise ValueError if there is none."""
    if not (theories := choose.theories_of_fixed_data(setup, method)):
        is_given = isinstance(setup.dataset, GivenData)
        engine, where = (choose.LINEAR, "given") if is_given else (choose.DMFT, "fixed")
        raise NoTheoryError(
            f"the one for {where} data needs {engine.lacking(setup)}", "Use simulate"
        )
    for engine in theories:
        if (
            engine is choose.LINEAR
            or _marks(setup, times)[-1] <= mean_field.affordable_counts(setup)[-1]
        ):
            return engine.name
    end = mean_field.affordable_counts(setup)[-1] * step_time(setup)
    raise NoTheoryError(
        f"the mean field's work grows as the square of the time, and here it goes only to "
        f"t = {end:.3g}, which is n/d = {end * samples_per_time(setup) / setup.d:.3g}",
        "Choose a shorter horizon or a smaller p, or use simulate",
    )


def cost(setup: Setup, times: Array, method: str) -> Cost:
    if _chosen(setup, times, method) == "linear":
        work, memory = linear.needs(setup, times.size)
    else:
        work, memory = mean_field.needs(setup, _marks(setup, times)[-1])
    return Cost(
        0.05 + _SECONDS_PER_MULTIPLICATION * work,
        memory,
        sizes_with_fits(setup, record_sizes(setup, times)),
    )


class _Fresh(NamedTuple):
    """The test measures of the same run on fresh samples, and any doubt that its theory raised."""

    measures: Array
    doubt: Doubt | None = None


class FixedCurve:
    def __init__(self, setup: Setup, moments: Moments, method: str) -> None:
        self._setup, self._moments, self._is_named = setup, moments, method != "auto"
        self._theory = _chosen(setup, moments.t, method)
        fits, states = blank_fits(moments.t.size), blank_records(setup, moments.t.shape)[1]
        self._found, self._fresh = Prediction(states, fits, fits), _Fresh(fits[:, TEST])
        self._had_pilot = False

    def solve(self, one_pass: Callable[..., Job[xr.Dataset]] | None, with_pilot: bool) -> Task:
        """`one_pass` is the theory of the same run on fresh samples, if that is wanted."""
        setup, times = self._setup, self._moments.t
        predict = linear.predict if self._theory == "linear" else mean_field.predict
        found = yield from scaled(predict(setup, _marks(setup, times)), 0, 0.85)
        if found.fresh is not None:
            self._fresh = _Fresh(found.fresh)
        elif one_pass and not (found.objection and not self._is_named):
            self._fresh = yield from scaled(self._solve_fresh(one_pass), 0.85, 0.05)
        doubt = found.doubt or (self._fresh.doubt if self._theory == "dmft" else None)
        if doubt and not found.objection:
            judged = np.s_[:, TEST, place_in_a_fit(judged_name(setup))]
            objection, gap = doubt.reason * doubt.is_grave, None
            if with_pilot:
                comparing = pilot.compare(setup, times, found.fits[judged], doubt)
                objection, gap = yield from scaled(comparing, 0.9, 0.09)
            found, self._had_pilot = found._replace(objection=objection), gap is not None
            found.errors[judged] = np.fmax(found.errors[judged], 0 if gap is None else gap)
        if found.objection and not self._is_named:
            remedy = f"Use simulate, or name method={self._theory!r} to solve it all the same"
            raise NoTheoryError(found.objection, remedy)
        self._found = found

    def _solve_fresh(
        self, one_pass: Callable[..., Job[xr.Dataset]]
    ) -> Generator[float, None, _Fresh]:
        measures = self._fresh.measures.copy()
        doubt = Doubt(f"{THEORY_NAMES['ode']} of the same run on fresh samples is in doubt", False)
        # For least squares the equations of one pass are the exact mean, so no doubt applies.
        exact = {"method": theory_for(on_fresh_samples(self._setup)), "with_pilot": False}
        with suppress(NoTheoryError):
            for step in one_pass(**exact if self._theory == "linear" else {}):
                yield step.fraction
            curve = step.result()
            measures[:, RISK] = curve.excess_risk + least_test_risk(self._setup)
            measures[:, WRONG_SIGNS] = curve.get("wrong_signs", np.nan)
            return _Fresh(measures, doubt if "pilot_runs" in curve.attrs else None)
        return _Fresh(measures, doubt._replace(is_grave=True))

    def result(self) -> xr.Dataset:
        setup, moments, (states, fits, errors, *_) = self._setup, self._moments, self._found
        readings, judged = Readings(setup, fits[:, TEST, RISK], states), judged_name(setup)
        is_lost = np.isinf(fits[:, TRAIN, RISK])
        along = {
            "train_risk_error": errors[:, TRAIN, RISK],
            "test_risk_error": errors[:, TEST, RISK],
            f"{judged}_error": errors[:, TEST, place_in_a_fit(judged)],
            "fresh_test_risk": self._fresh.measures[:, RISK],
        }
        if classifies(setup):
            along["fresh_wrong_signs"] = self._fresh.measures[:, WRONG_SIGNS]
        variables = curve_variables(setup, ("t",), readings, states, None)
        variables |= rate_in_force(setup, moments.samples_per_dim)
        variables |= {name: ("t", values) for name, values in along.items()}
        variables |= {
            "diverged": is_lost.any(),
            "end_time": [*moments.t[is_lost], moments.t[-1]][0],
        }
        is_known = not np.isnan(fits[-1, TRAIN, RISK])
        status = "diverged" if is_lost.any() else "completed" if is_known else "running"
        about = attributes(setup, method=self._theory, engine=self._theory, status=status)
        about |= validity(self._theory, self._found.objection)
        about |= {"pilot_runs": pilot.RUNS} if self._had_pilot else {}
        coordinates = moments.coordinates(_marks(setup, moments.t) * setup.batch)
        return with_fits(setup, xr.Dataset(variables, coordinates, about), fits, has_test=True)
