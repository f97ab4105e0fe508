"""Each setting, declared once. Validation, widgets, links and the reference page read this."""

import math
import numbers
import re
import reprlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sgdatlas.numerics.jit import Array

_NUMERAL = re.compile(r"[+-]?(\d{1,40}\.?\d{0,40}|\.\d{1,40})([eE][+-]?\d{1,3})?", re.ASCII)


def refuse(name: str, value: object, allowed: str) -> ValueError:
    """Build the error for a bad setting: the field, what is allowed and the value."""
    shown = value.item() if isinstance(value, np.generic) else value
    return ValueError(f"{name} must be {allowed}, not {reprlib.repr(shown)}")


@dataclass(frozen=True)
class Setting:
    name: str
    label: str
    help: str

    @property
    def allowed(self) -> str:
        raise NotImplementedError

    def check(self, value: object) -> Any:
        """Return the value in its plain Python type, or raise ValueError."""
        raise NotImplementedError

    def parse(self, text: str) -> Any:
        """Return the value that a person typed, or raise ValueError."""
        return self.check(text)

    def read(self, value: object) -> Any:
        """Return a value from a file, where it may stand in quotes."""
        return self.parse(value) if isinstance(value, str) else self.check(value)

    def text(self, value: Any) -> str:
        """Return text that `parse` reads back as exactly this value."""
        return str(value)


@dataclass(frozen=True)
class Number(Setting):
    low: float
    high: float
    whole: bool = False

    @property
    def allowed(self) -> str:
        low, high = (_plain(bound) for bound in (self.low, self.high))
        return f"a {'whole ' if self.whole else ''}number from {low} to {high}"

    def check(self, value: object) -> Any:
        number: Any = value.item() if getattr(value, "shape", None) == () else value  # type: ignore[attr-defined]
        if (
            isinstance(number, bool)
            or not isinstance(number, numbers.Real)
            or not self.low <= number <= self.high  # type: ignore[operator]
            or (self.whole and number != math.floor(number))
        ):
            raise refuse(self.name, value, self.allowed)
        return math.floor(number) if self.whole else float(number)

    def parse(self, text: str) -> Any:
        typed = text.strip().replace("−", "-")
        if not _NUMERAL.fullmatch(typed):
            hint = " (with a decimal point, and no commas)" if "," in typed else ""
            raise refuse(self.name, text, self.allowed + hint)
        return self.check(int(typed) if typed.isdecimal() else float(typed))

    def text(self, value: Any) -> str:
        return _plain(value)


@dataclass(frozen=True)
class Numbers(Setting):
    """A list of what `entry` allows. With `or_single`, one number stays one number."""

    entry: Number
    or_single: bool = False
    longest: int = 10**6

    @classmethod
    def of(cls, entry: Number, name: str = "", **options: Any) -> "Numbers":
        name = name or entry.name
        return cls(name, entry.label, entry.help, replace(entry, name=name), **options)

    @property
    def allowed(self) -> str:
        return f"{self.entry.allowed}, or a list of up to {_plain(self.longest)} of them"

    def check(self, value: object) -> Any:
        if not isinstance(value, list | tuple | range) and not getattr(value, "ndim", 0):
            return self.entry.read(value) if self.or_single else (self.entry.read(value),)
        if not 0 < len(value) <= self.longest:  # type: ignore[arg-type]
            raise refuse(self.name, value, self.allowed)
        return tuple(map(self.entry.read, value))  # type: ignore[call-overload]


@dataclass(frozen=True)
class Switch(Setting):
    @property
    def allowed(self) -> str:
        return "True or False"

    def check(self, value: object) -> bool:
        if not isinstance(value, bool | np.bool_):
            raise refuse(self.name, value, self.allowed)
        return bool(value)

    def parse(self, text: str) -> bool:
        words = {"1": True, "true": True, "0": False, "false": False}
        return self.check(words.get(text.strip().lower(), text))

    def read(self, value: object) -> bool:
        return super().read(str(value) if type(value) is int else value)

    def text(self, value: Any) -> str:
        return str(int(value))


@dataclass(frozen=True)
class Choice(Setting):
    options: tuple[str, ...]

    @property
    def allowed(self) -> str:
        return "one of " + ", ".join(map(repr, self.options))

    def check(self, value: object) -> str:
        if not isinstance(value, str) or value.strip().lower() not in self.options:
            raise refuse(self.name, value, self.allowed)
        return value.strip().lower()


@dataclass(frozen=True)
class Weights(Setting):
    @property
    def allowed(self) -> str:
        return "None, or numbers from −1000 to 1000 that are not all 0"

    def check(self, value: object) -> tuple[float, ...] | None:
        if value is None:
            return None
        weights = finite_array(self.name, value, 1)
        if not 1e-6 <= np.abs(weights).max() <= 1e3:
            raise refuse(self.name, value, self.allowed)
        return tuple(weights.tolist())

    def parse(self, text: str) -> Any:
        return self.check(
            [self._entry.parse(word) for word in re.findall(r"[^\s,;\[\]()]+", text)] or None
        )

    def read(self, value: object) -> Any:
        if isinstance(value, list) and all(isinstance(entry, str) for entry in value):
            return self.check([self._entry.parse(entry) for entry in value])
        return super().read(value)

    @property
    def _entry(self) -> Number:
        return Number(self.name, self.label, self.help, -1e3, 1e3)

    def text(self, value: Any) -> str:
        return ", ".join(map(_plain, value or ()))


def _plain(number: float) -> str:
    if number == int(number) and abs(number) < 1e6:
        return str(int(number))
    short = f"{number:g}"
    exact = short if float(short) == number else str(number)
    return exact.replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")


def finite_array(name: str, value: object, dimensions: int) -> Array:
    """Return a float copy of a non-empty list (1) or matrix (2) of finite numbers."""
    allowed = f"a {'list' if dimensions == 1 else 'matrix'} of finite numbers"
    try:
        array = np.array(value, ndmin=dimensions)
    except (TypeError, ValueError):
        raise refuse(name, value, allowed) from None
    numeric = array.dtype.kind in "iuf"
    if not (numeric and array.ndim == dimensions and array.size and np.isfinite(array).all()):
        raise refuse(name, value, allowed)
    return array.astype(float)


P = Number("p", "Width p", "Number of student units.", 1, 10_000, whole=True)
R = Number("r", "Teacher units r", "Number of teacher directions.", 1, 128, whole=True)
D = Number("d", "Dimension d", "Dimension of the inputs.", 2, 10**12, whole=True)
GAMMA = Number("gamma", "Learning rate γ", "Size of an SGD step.", 1e-30, 1e6)
NOISE = Number("noise", "Label noise Δ", "Variance of the noise on each label.", 0, 1e6)
SEED = Number("seed", "Seed", "Fixes the random start and the data.", 0, 2**63 - 1, whole=True)
SPHERICAL = Switch("spherical", "Spherical SGD", "Keep each student unit at norm √d.")
TRAIN_SECOND_LAYER = Switch(
    "train_second_layer", "Train the second layer", "Let SGD move the output weights a too."
)
BATCH = Number("batch", "Batch size", "Gradients averaged in one step.", 1, 10**6, whole=True)
WEIGHT_DECAY = Number(
    "weight_decay", "Weight decay ω", "Rate at which the first layer shrinks, in time t.", 0, 1e3
)
LOSS = Choice(
    "loss", "Loss", "The correlation loss steps along y, not y − f.", ("square", "correlation")
)
SCHEDULE = Choice(
    "schedule", "Schedule", "How γ changes over a run.", ("constant", "step", "power")
)
SCHEDULE_ONSET = Number(
    "schedule_onset", "Onset n/d", "Samples per dimension at which γ drops or bends.", 1e-3, 1e9
)
SCHEDULE_FACTOR = Number(
    "schedule_factor", "Factor", "The step schedule multiplies γ by this, once.", 1e-6, 100
)
SCHEDULE_EXPONENT = Number(
    "schedule_exponent", "Exponent", "The power schedule is γ/(1 + n/(d·onset))^exponent.", 0, 4
)
START = Choice("start", "Start", "Where the student begins.", ("random", "overlap", "plateau"))
START_SCALE = Number(
    "start_scale",
    "Start scale",
    "Size of the random start's weights, or of its random part.",
    1e-6,
    10,
)
START_OVERLAP = Number(
    "start_overlap", "Start overlap", "Cosine of unit i with teacher i mod r at the start.", -1, 1
)
SECOND_LAYER = Choice(
    "second_layer",
    "Second layer",
    "The output weights at the start.",
    ("ones", "signs", "gaussian"),
)
TEACHER_WEIGHTS = Weights(
    "teacher_weights", "Teacher weights a*", "The teacher's output weights; by default ones."
)

SCALAR_SETTINGS: tuple[Setting, ...] = (
    P,
    R,
    D,
    GAMMA,
    NOISE,
    SEED,
    SPHERICAL,
    TRAIN_SECOND_LAYER,
    BATCH,
    WEIGHT_DECAY,
    LOSS,
    SCHEDULE,
    SCHEDULE_ONSET,
    SCHEDULE_FACTOR,
    SCHEDULE_EXPONENT,
    START_SCALE,
    START_OVERLAP,
    SECOND_LAYER,
)

SAMPLES_PER_DIM = Number(
    "samples_per_dim", "Samples n/d", "The sample budget, per input dimension.", 1e-3, 1e9
)
RUNS = Number("runs", "Runs", "Number of independent runs.", 1, 10**6, whole=True)
