"""Which engine answers a problem.

Each engine lists the settings that it supports. One that it does not list has to be at its default.
Otherwise a simulation goes to a more general engine, and in the end to `WEIGHTS`, and a theory
refuses. So a new field of `Setup` that nobody lists here can be slow, but is never ignored.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from sgdatlas.model.data.clusters import Clusters
from sgdatlas.model.data.fixed.given import GivenData
from sgdatlas.model.data.fixed.settings import ALL
from sgdatlas.model.data.inputs import draw_gaussian
from sgdatlas.model.network.activations import Hermite
from sgdatlas.model.network.starts import teacher_gram
from sgdatlas.model.optimizers import OPTIMIZERS, settings_beyond_sgd
from sgdatlas.model.settings import Choice, refuse
from sgdatlas.model.setup import (
    NAMED_SCHEDULES,
    Setup,
    has_biases,
    inputs_of,
    loss_of,
    replaces,
    student_of,
    teacher_of,
)

METHOD = Choice("method", "Method", "How the weights are held.", ("auto", "overlaps", "weights"))

_DEFAULTS = {field.name: field.default for field in fields(Setup)}
_DEFAULTS_IN_WORDS = {
    "inputs": "isotropic inputs",
    "momentum": "no momentum",
    "lookahead": "no lookahead",
    "clip": "no clipping",
    "train_second_layer": "a fixed second layer",
    "train_bias": "no biases",
    "spherical": "weights that are not on the sphere",
    "loss": "the square loss",
    **dict.fromkeys(("dataset", "order"), "fresh samples, without a dataset"),
}


@dataclass(frozen=True, eq=False)
class Engine:
    name: str
    settings: frozenset[str]
    needs: Mapping[str, Callable[[Setup], bool]]  # further conditions, as a message names them

    def __post_init__(self) -> None:
        assert self.settings <= _DEFAULTS.keys(), self.settings - _DEFAULTS.keys()

    @cached_property
    def _unlisted(self) -> dict[str, object]:
        return {name: value for name, value in _DEFAULTS.items() if name not in self.settings}

    def lacking(self, setup: Setup) -> str:
        """Return what it needs and `setup` lacks, or "" if it supports `setup`."""
        unmet = [need for need, is_met in self.needs.items() if not is_met(setup)]
        moot = () if "optimizer" in self.settings else settings_beyond_sgd(setup.optimizer)
        for name, default in self._unlisted.items():
            if getattr(setup, name) != default and name not in moot:
                unmet.append(_DEFAULTS_IN_WORDS.get(name, f"{name}={default!r}"))
        return ", ".join(dict.fromkeys(unmet))

    def supports(self, setup: Setup) -> bool:
        return not self.lacking(setup)

    def require(self, setup: Setup, asked: str, remedy: str = "simulate instead") -> None:
        """Raise ValueError unless it supports `setup`. `asked` is what the user called."""
        if lacking := self.lacking(setup):
            raise ValueError(f"{asked} needs {lacking}: {remedy}")


def _is_gaussian(setup: Setup) -> bool:
    return inputs_of(setup).draw is draw_gaussian and not isinstance(setup.dataset, GivenData)


def _is_linear(setup: Setup) -> bool:
    student, is_silent = student_of(setup), not np.any(getattr(setup.start, "a", 1))
    is_linear = isinstance(student, Hermite) and student.degree == 1 and not student.spectrum[0]
    return is_linear and not is_silent


def has_isotropic_rows(setup: Setup) -> bool:
    return _is_gaussian(setup) and setup.inputs is None and not isinstance(setup.teacher, Clusters)


# fmt: off
_ONE_UNIT = frozenset({
    "student", "teacher", "p", "r", "d", "gamma", "noise", "seed", "teacher_weights",
    "separation", "teacher_gram", "spherical", "loss", "schedule", "schedule_onset",
    "schedule_factor", "schedule_exponent", "start", "start_overlap", "second_layer",
})
# fmt: on
_PLAIN = _ONE_UNIT | {
    *("train_second_layer", "second_layer_rate", "batch", "weight_decay", "start_scale")
}
_GENERAL = _PLAIN | {"momentum", "lookahead", "inputs", "train_bias", "bias_rate"}

_GAUSSIAN: dict[str, Callable[[Setup], bool]] = {
    "Gaussian inputs": lambda setup: inputs_of(setup).draw is draw_gaussian
}
_CENTRED: dict[str, Callable[[Setup], bool]] = {  # every field has the mean 0
    "a teacher in place of clusters": lambda setup: not isinstance(setup.teacher, Clusters),
    "no biases": lambda setup: not has_biases(setup),
}
_IN_PAIRS: dict[str, Callable[[Setup], bool]] = _CENTRED | {
    "the square or the correlation loss": lambda setup: loss_of(setup).feedback is not None,
    "a continuous teacher, or a polynomial link": lambda setup: (
        isinstance(setup.teacher, Clusters) or not teacher_of(setup).is_rough
    ),
}
_NAMED_SCHEDULE: dict[str, Callable[[Setup], bool]] = {
    "a schedule that is not a formula or a table": lambda setup: setup.schedule in NAMED_SCHEDULES
}
_HAS_TERMS: dict[str, Callable[[Setup], bool]] = {
    "an optimizer that has equations": lambda setup: OPTIMIZERS[setup.optimizer].terms is not None
}
_ONLY_M: dict[str, Callable[[Setup], bool]] = {  # the overlap m is the whole state
    "p = r = 1": lambda setup: setup.p == setup.r == 1,
    "spherical=True": lambda setup: setup.spherical,
    "a teacher of unit norm": lambda setup: teacher_gram(setup)[0, 0] == 1,
    "d ≥ 4": lambda setup: setup.d >= 4,  # χ²(d − 2) needs two degrees of freedom
}

# The simulators. All have the same law.
WEIGHTS = Engine("weights", frozenset(_DEFAULTS), {})
CHAIN = Engine("chain", _GENERAL | {"clip"}, _GAUSSIAN)
SCALAR_CHAIN = Engine("scalar chain", _ONE_UNIT, _ONLY_M | _IN_PAIRS | _NAMED_SCHEDULE)

# The theories. `ODE` stands for the map of finite steps too, and `PLAIN_ODE` for its textbook form.
ODE = Engine("ode", _GENERAL | {"optimizer", "beta1", "beta2", "clip"}, _GAUSSIAN | _HAS_TERMS)
DRIFT = Engine("drift of one unit", _PLAIN | {"lookahead"}, _CENTRED)
PLAIN_ODE = Engine("plain ode", _PLAIN, _IN_PAIRS | _NAMED_SCHEDULE)
DIFFUSION = Engine(
    "diffusion",
    _PLAIN,
    _IN_PAIRS | _NAMED_SCHEDULE | {"d above p + r": lambda setup: setup.d > setup.p + setup.r},
)
SCALAR_DIFFUSION = Engine("scalar diffusion", _ONE_UNIT | {"lookahead"}, _ONLY_M | _CENTRED)
# In this limit a schedule only changes the clock, and momentum changes nothing.
MEAN_FIELD = Engine("mean field", _PLAIN | {"momentum"}, _IN_PAIRS)

# The theories of a fixed data set.
_FIXED = {"dataset", "order"}
_LARGEST_DECOMPOSED = 4000  # the eigenvectors of the rows' covariance cost d³
DMFT = Engine(
    "dmft",
    _GENERAL | _FIXED | {"clip"},
    {
        "Gaussian inputs": _is_gaussian,
        "batch=1 to clip": lambda setup: not setup.clip or setup.batch == 1,
    },
)
LINEAR = Engine(
    "linear",
    _PLAIN - {"spherical", "loss", "train_second_layer"} | _FIXED | {"inputs"},
    {
        "a linear student": _is_linear,
        "no biases": lambda setup: not has_biases(setup),
        f"d up to {_LARGEST_DECOMPOSED}, or isotropic inputs": lambda setup: (
            setup.d <= _LARGEST_DECOMPOSED or has_isotropic_rows(setup)
        ),
    },
)
THEORIES_OF_FIXED_DATA = {engine.name: engine for engine in (DMFT, LINEAR)}


def simulator(setup: Setup, method: str = "auto") -> Engine:
    """Return the quickest simulator that supports `setup`, among those that `method` allows."""
    if method == "weights":
        return WEIGHTS
    if method == "overlaps":
        CHAIN.require(setup, "method='overlaps'", "use method='auto'")
    return next(engine for engine in (SCALAR_CHAIN, CHAIN, WEIGHTS) if engine.supports(setup))


def theories_of_fixed_data(setup: Setup, method: str = "auto") -> list[Engine]:
    """Return those that support `setup` and that `method` allows, the most exact first."""
    if method in THEORIES_OF_FIXED_DATA:
        THEORIES_OF_FIXED_DATA[method].require(setup, f"method={method!r}")
        return [THEORIES_OF_FIXED_DATA[method]]
    if method != "auto":
        raise refuse("method", method, "'auto', 'dmft' or 'linear' on a fixed data set")
    # The linear theory takes the steps' batches to be independent, which shuffled ones are not.
    ranked = (LINEAR, DMFT) if replaces(setup) or setup.batch == ALL else (DMFT, LINEAR)
    return [engine for engine in ranked if engine.supports(setup)]
