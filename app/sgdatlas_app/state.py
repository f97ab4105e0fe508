"""Everything that one visitor has chosen. Widgets, links and plots all go through this."""

import dataclasses
from typing import Any

import param

from sgdatlas import Setup, hermite
from sgdatlas.model import settings
from sgdatlas.model.activations import STUDENT, TEACHER, Activation, Hermite
from sgdatlas.model.settings import Choice, Setting
from sgdatlas.model.setup import student_of, teacher_of
from sgdatlas.online import phases
from sgdatlas.online.stability import stable_gamma

MAX_PINS = 6


class Field(param.Parameter):
    """A parameter that takes its checks, label and help from a `Setting`."""

    __slots__ = ["setting"]

    def __init__(self, setting: Setting, default: Any, **limits: Any) -> None:
        self.setting = dataclasses.replace(setting, **limits)
        super().__init__(default=default, label=setting.label, doc=setting.help)

    def _validate_value(self, value: Any, allow_None: bool) -> None:
        self.setting.check(value)


def _view(name: str, label: str, help: str, *options: str) -> Field:
    return Field(Choice(name, label, help, options), options[0])


class State(param.Parameterized):
    """A link leaves out the fields at their defaults, so a default can never change."""

    student: Any = Field(STUDENT, "erf")
    teacher: Any = Field(TEACHER, None)
    gamma: Any = Field(settings.GAMMA, 6.0)
    p: Any = Field(settings.P, 4, high=64)
    noise: Any = Field(settings.NOISE, 1e-3)
    r: Any = Field(settings.R, 2, high=16)
    d: Any = Field(settings.D, 1000, high=10**9)
    seed: Any = Field(settings.SEED, 0)
    spherical: Any = Field(settings.SPHERICAL, False)
    samples_per_dim: Any = Field(settings.SAMPLES_PER_DIM, 500.0, low=0.1, high=1e6)
    runs: Any = Field(settings.RUNS, 9, label="SGD runs", high=256)

    page: Any = _view("page", "Page", "The page on show.", "explore")
    source: Any = Field(phases.METHOD, "ode", name="source")
    colour: Any = _view("colour", "Colour by", "What the cells show.", "phase", "risk", "escape")
    widest: Any = _view("widest", "Diagram up to p", "The diagram's top row.", "16", "32", "64")
    clock: Any = _view("clock", "Time axis", "Count samples, or use the time t.", "samples", "t")
    escape_axis: Any = _view(
        "escape_axis", "Escape against", "The setting that varies.", "d", "gamma", "p"
    )
    # Each pin is the dictionary of `problem()` at the time it was pinned.
    pins: Any = param.Parameter(())

    def setup(self, **changes: Any) -> Setup:
        values = {**self.problem(), **changes}
        return Setup(**{name: values[name] for name in _SETUP_FIELDS})

    def problem(self) -> dict[str, Any]:
        """Return the fields that decide a risk curve."""
        return {name: getattr(self, name) for name in PROBLEM_FIELDS}

    def change(self, **changes: Any) -> None:
        """Apply all of the changes, or raise ValueError and apply none."""
        checked = {name: FIELDS[name].check(value) for name, value in changes.items()}
        self.setup(**checked)
        self.param.update(**checked)

    def activation(self, role: str) -> Activation:
        return (student_of if role == "student" else teacher_of)(self.setup())

    def choose_activation(self, role: str, activation: str | Activation) -> str:
        """Switch activation, bringing γ into the student's stable range. Returns what to say."""
        before = self.gamma
        gamma = stable_gamma(self.setup(student=activation)) if role == "student" else before
        self.change(**{role: activation}, gamma=gamma)
        if gamma == before:
            return ""
        return f"γ moved from {before:g} to {gamma:g}, into the stable range of this activation."

    def move_coefficient(self, role: str, degree: int, value: float) -> str:
        """Change one Hermite coefficient. Only leaving a non-polynomial counts as a switch."""
        current = self.activation(role)
        # Typed coefficients stay as typed; computed ones are rounded so that links stay short.
        typed = isinstance(current, Hermite)
        spectrum = [c if typed else round(c, 4) for c in current.spectrum]
        spectrum[degree] = value
        if not typed:
            return self.choose_activation(role, hermite(*spectrum))
        self.change(**{role: hermite(*spectrum)})
        return ""

    def pin(self) -> None:
        if self.problem() in self.pins:
            raise ValueError("This curve is pinned already.")
        if len(self.pins) == MAX_PINS:
            raise ValueError(f"There is room for {MAX_PINS} pins. Unpin them to add more.")
        self.pins = (*self.pins, self.problem())


_PARAMETERS = {name: State.param[name] for name in State.param}
FIELDS: dict[str, Setting] = {
    name: field.setting for name, field in _PARAMETERS.items() if isinstance(field, Field)
}
DEFAULTS = {name: _PARAMETERS[name].default for name in FIELDS}
_SETUP_FIELDS = [field.name for field in dataclasses.fields(Setup) if field.name in FIELDS]
PROBLEM_FIELDS = (*_SETUP_FIELDS, "samples_per_dim")
