"""The computations of one-pass SGD, by the names that studies use."""

from dataclasses import dataclass, replace
from typing import Any

import xarray as xr

from sgdatlas.model import settings
from sgdatlas.model.catalogue import STUDENT
from sgdatlas.model.computation import Computation, Cost, Subject
from sgdatlas.model.overlaps import Overlaps
from sgdatlas.model.settings import (
    GAMMA,
    NOISE,
    RUNS,
    SAMPLES_PER_DIM,
    SEED,
    Choice,
    D,
    Number,
    Numbers,
    P,
    Switch,
)
from sgdatlas.model.setup import SETTINGS, Setup
from sgdatlas.numerics.slices import Job, known
from sgdatlas.online import complexity, costs, curves, escape, limits, phases, sgd, trials
from sgdatlas.online.family import SMALLEST_D, Family
from sgdatlas.online.mean_field import INFINITE_D, mean_field_job
from sgdatlas.online.portrait import phase_portrait
from sgdatlas.online.results import attributes
from sgdatlas.online.stability import critical_gamma
from sgdatlas.online.summaries import escape_scan_job


@dataclass(frozen=True)
class _Start(Choice):
    """A start by name, or by its overlaps, which a file gives as a table."""

    def check(self, value: object) -> Any:
        if isinstance(value, dict) and "M" in value and set(value) <= set(Overlaps.__slots__):
            return Overlaps(**value)
        if isinstance(value, dict):
            raise settings.refuse(self.name, value, "a table of M, and optionally P, Q and a")
        return value if isinstance(value, Overlaps | None) else super().check(value)


_START = _Start(**vars(settings.START))
_SETUP = Subject(Setup, tuple(_START if s is settings.START else s for s in SETTINGS))
_TIMES = Numbers.of(
    replace(curves.HORIZON, low=0, help="A horizon, or the times to record at."), or_single=True
)
_WITH_ERROR = Switch("with_error", "State the error", "Estimate the error of an inexact theory.")

RATE_POWER = Number("rate_power", "γ falls as d^", "The chosen power of d.", 0, 2)
MOST_STEPS = Number(
    "most_steps", "Steps per run", "How long an SGD escape may be expected to take.", 1e4, 1e10
)
DELTA = Number("delta", "Rate power δ", "γ shrinks as d to this power.", -1.25, 0.75)
KAPPA = Number("kappa", "Width power κ", "p grows as d to this power.", 0, 0.75)
LIMIT = Choice("limit", "Limit", "The limit that SGD approaches.", tuple(limits.LIMITS))

_DIMENSIONS = Numbers.of(replace(D, low=SMALLEST_D), "dimensions", longest=10**4)
_FAMILY = Subject(
    Family,
    (
        replace(STUDENT, name="activation"),
        GAMMA,
        replace(D, name="reference_d", help="The d at which the rate is gamma.", low=SMALLEST_D),
        replace(RATE_POWER, name="power", high=4),
        NOISE,
        SEED,
        settings.LOSS,
    ),
)


def _critical_gamma_job(setup: Setup) -> Job[xr.Dataset]:
    found = xr.Dataset({"critical_gamma": critical_gamma(setup)})
    yield known(1.0, found.assign_attrs(attributes(setup, status="completed")))


def _portrait_job(setup: Setup, a: float = 1.0, top: float = 1.5) -> Job[xr.Dataset]:
    if not setup.p == setup.r == 1:
        raise ValueError("a phase portrait needs p = r = 1")
    yield known(1.0, phase_portrait(setup, a, top))


THEORY = Computation(
    "theory",
    "The ODEs' learning curve.",
    curves.theory_job,
    (_TIMES, curves.RTOL, _WITH_ERROR),
    costs.theory,
    ("excess_risk", "excess_risk_error"),
    subject=_SETUP,
    is_function=True,
)
SIMULATE = Computation(
    "simulate",
    "Learning curves of SGD.",
    curves.simulation_job,
    (_TIMES, RUNS, sgd.METHOD, curves.FRESH_STARTS),
    costs.simulation,
    ("excess_risk",),
    subject=_SETUP,
    is_function=True,
)
ESCAPE_TIME = Computation(
    "escape_time",
    "When a run leaves the plateau.",
    escape.escape_job,
    (
        *(escape.METHOD, escape.EVENT, escape.THRESHOLD, escape.T_MAX),
        *(RUNS, curves.FRESH_STARTS, escape.ORACLE, escape.SMOOTHING),
    ),
    costs.escape,
    ("samples", "time", "censored"),
    subject=_SETUP,
    is_function=True,
)
PHASE_DIAGRAM = Computation(
    "phase_diagram",
    "The (γ, p) diagram.",
    phases.diagram_job,
    (Numbers.of(GAMMA), Numbers.of(P), SAMPLES_PER_DIM, phases.METHOD, phases.TARGET, _WITH_ERROR),
    costs.diagram,
    ("excess_risk", "phase", "escape_time", "horizon", "critical_gamma"),
    subject=_SETUP,
    is_function=True,
)
CRITICAL_GAMMA = Computation(
    "critical_gamma",
    "The edge of stability.",
    _critical_gamma_job,
    (),
    costs.critical_gamma,
    ("critical_gamma",),
    subject=_SETUP,
)
MEAN_FIELD = Computation(
    "mean_field",
    "The flow of a very wide student.",
    mean_field_job,
    (_TIMES, INFINITE_D),
    costs.mean_field,
    ("excess_risk",),
    subject=_SETUP,
    is_function=True,
)
ESCAPE_SCAN = Computation(
    "escape_scan",
    "Escape from random starts on a sample budget, against d, γ or p.",
    escape_scan_job,
    (
        Choice("axis", "Against", "The setting that varies.", ("d", "gamma", "p")),
        Numbers.of(Number("values", "Values", "Its values.", 0, D.high), longest=10**4),
        *(SAMPLES_PER_DIM, phases.METHOD, RUNS),
    ),
    costs.escape_scan,
    ("samples_per_dim", "time"),
    subject=_SETUP,
)
PHASE_PORTRAIT = Computation(
    "phase_portrait",
    "The flow of one unit in the (m, q) plane, and its fixed points.",
    _portrait_job,
    (
        Number("a", "Output weight", "The unit's output weight.", -1e3, 1e3),
        Number("top", "Largest q", "How far up the plane goes.", 1e-3, 100),
    ),
    lambda setup, **_: Cost(0.2),
    ("velocity", "position", "fixed_point", "kind"),
    subject=_SETUP,
)
AGAINST_D = Computation(
    "single_index.against_d",
    "Samples to escape against d, by the ODE and the diffusion.",
    complexity.theory_against_d,
    (_DIMENSIONS,),
    lambda family, dimensions: Cost(4e-3 * len(dimensions)),
    ("diffusion", "ode", "trusted"),
    subject=_FAMILY,
)
ESCAPE_MAP = Computation(
    "single_index.escape_map",
    "The diffusion's n/d at escape over (d, γ).",
    complexity.escape_map,
    (Numbers.of(GAMMA, "rates", longest=10**3), replace(_DIMENSIONS, longest=10**3)),
    lambda family, rates, dimensions: Cost(1e-3 * len(rates) * len(dimensions)),
    ("samples_per_dim", "trusted"),
    subject=_FAMILY,
)
LADDER = Computation(
    "single_index.ladder",
    "SGD's samples to escape, doubling d while the steps allow.",
    trials.ladder,
    (MOST_STEPS, RUNS),
    lambda family, most_steps, runs: costs.escapes_within(3 * most_steps, runs),
    ("samples", "horizon"),
    subject=_FAMILY,
)
SPEED_UPS = Computation(
    "single_index.speed_ups",
    "Plain SGD against the oracle and smoothing.",
    trials.speed_ups,
    (MOST_STEPS, RUNS),
    lambda family, most_steps, runs: costs.escapes_within(6 * most_steps, runs + 64),
    ("samples", "horizon"),
    subject=_FAMILY,
)
PATHS = Computation(
    "single_index.paths",
    "Paths of the overlap, and the spread of escape times.",
    complexity.paths,
    (MOST_STEPS, RUNS, replace(RUNS, name="shown", help="Number of paths kept.", high=10**4)),
    lambda family, most_steps, runs, shown: costs.escapes_within(most_steps, runs / 2 + shown),
    ("sgd", "ode", "survival", "escape"),
    subject=_FAMILY,
)
DRIFT = Computation(
    "single_index.drift",
    "The drift of the overlap, and its fixed points.",
    complexity.drift,
    (),
    lambda family: Cost(0.02),
    ("drift", "critical_drift"),
    subject=_FAMILY,
)
AGAINST_WIDTH = Computation(
    "single_index.against_width",
    "What width saves in phase retrieval.",
    complexity.against_width,
    (
        *(D, NOISE, SEED, Numbers.of(P, "widths", longest=100)),
        replace(escape.THRESHOLD, name="fall", help="The share of risk to lose."),
        RUNS,
    ),
    lambda d, widths, runs, **_: Cost(runs * sum(2e-3 + 3e-8 * d * (p + 3) ** 2 for p in widths)),
    ("sgd", "quenched", "annealed"),
)
APPROACH = Computation(
    "limits.approach",
    "SGD closing in on one of three limits.",
    limits.approach,
    (LIMIT,),
    lambda setup, limit: Cost(3),
    ("excess_risk", "limit_risk", "gap"),
    subject=_SETUP,
)
SCALING = Computation(
    "limits.scaling",
    "SGD at several d, with p ∝ d^κ and γ ∝ d^−δ.",
    limits.scaling,
    (DELTA, KAPPA, NOISE, SEED),
    lambda **_: Cost(2),
    ("excess_risk", "limit_risk", "floor"),
)
