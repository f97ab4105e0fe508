"""Whether nearly every run of SGD learns a problem, as it must before a remedy is offered."""

from collections.abc import Generator

import numpy as np

from sgdatlas.analyses.phases.cells import can_simulate, is_quick_to_simulate
from sgdatlas.analyses.phases.plane import Problem
from sgdatlas.engines import pilot
from sgdatlas.engines.curves import blank_records, judged_name
from sgdatlas.engines.events import Outcome
from sgdatlas.engines.simulate import sgd_curves
from sgdatlas.engines.theory.equations.layout import first_state
from sgdatlas.engines.theory.solver.accuracy import LOOSEST_FINE_RTOL
from sgdatlas.engines.theory.validity import solve_and_judge
from sgdatlas.model.data.clusters import Clusters
from sgdatlas.model.network.starts import draw_start
from sgdatlas.model.setup import time_of_budget

# Where a theory holds, SGD's runs scatter around it by less than these factors.
MARGIN_IN_SAMPLES, _MARGIN_IN_RISK = 1.4, 1.25
_MISSES_ALLOWED = 1  # of the pilot's runs, since any start can be unlucky


def sgd_learns(problem: Problem, target: float) -> Generator[float, None, bool]:
    """Run SGD, unless that is slow and a theory that is in no doubt learns with a margin.

    On clusters, noise can strand some of the runs although most follow the theory.
    """
    setup, horizon = problem.setup, time_of_budget(*problem)
    needs_runs = isinstance(setup.teacher, Clusters) and can_simulate(problem)
    if not (needs_runs or is_quick_to_simulate(problem)):
        times, run = (
            horizon / np.array([MARGIN_IN_SAMPLES, 1]),
            Outcome(*blank_records(setup, (2,))),
        )
        first = first_state(setup, draw_start(setup))
        verdict = yield from solve_and_judge(setup, first, times, run, rtol=LOOSEST_FINE_RTOL)
        if verdict.doubt is None or not can_simulate(problem):
            has_margin = (run.risks * [1, _MARGIN_IN_RISK] <= target).all()
            return bool(has_margin) and not verdict.is_grave
    for step in sgd_curves.job(setup, [horizon], pilot.RUNS):
        yield step.fraction
    risks = step.result()[judged_name(setup)].values
    return bool((risks > target).sum() <= _MISSES_ALLOWED)
