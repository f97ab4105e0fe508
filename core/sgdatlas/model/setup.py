"""The immutable description of one learning problem."""

import dataclasses
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from sgdatlas.model.activations import STUDENT, TEACHER, Activation, resolve
from sgdatlas.model.overlaps import Overlaps
from sgdatlas.model.settings import SCALAR_SETTINGS, finite_array, refuse

SETTINGS = (STUDENT, TEACHER, *SCALAR_SETTINGS)


class _Unset(int):
    """A default size, which gives way to the one that other fields imply."""


_ONE_UNLESS_IMPLIED = _Unset(1)


@dataclass(frozen=True)
class Setup:
    """A student of `p` units learning a teacher of `r` units in dimension `d`, by one-pass SGD.

    `teacher=None` gives the teacher the student's activation. `start=None` draws standard
    normal weights from `seed`; an `Overlaps` gives the start instead, and implies `p` and `r`.
    A bad value raises ValueError with the field, the value and what is allowed.
    """

    student: str | Activation = "erf"
    teacher: str | Activation | None = None
    _: KW_ONLY
    p: int = _ONE_UNLESS_IMPLIED
    r: int = _ONE_UNLESS_IMPLIED
    d: int = 1000
    gamma: float = 1.0
    noise: float = 0.0
    seed: int = 0
    teacher_weights: Sequence[float] | None = None
    spherical: bool = False
    train_second_layer: bool = False
    batch: int = 1
    weight_decay: float = 0.0
    loss: str = "square"
    start: Overlaps | None = None

    def __post_init__(self) -> None:
        self._set("student", STUDENT.check(self.student))
        self._set("teacher", TEACHER.check(self.teacher))
        if self.teacher_weights is not None:
            weights = finite_array("teacher_weights", self.teacher_weights, 1)
            self._set("teacher_weights", tuple(weights.tolist()))
        if not isinstance(self.start, Overlaps | None):
            raise refuse("start", self.start, "None or an Overlaps")
        implied = self._implied_sizes()
        for name, size, _ in implied:
            if isinstance(getattr(self, name), _Unset):
                self._set(name, size)
        for setting in SCALAR_SETTINGS:
            value = getattr(self, setting.name)
            self._set(setting.name, setting.check(+value if isinstance(value, _Unset) else value))
        for name, size, source in implied:
            if getattr(self, name) != size:
                raise refuse(name, getattr(self, name), f"{size}, to match {source}")
        self._check_combination()

    def replace(self, **changes: Any) -> "Setup":
        """Return a copy with some fields changed."""
        if isinstance(changes.get("start"), Overlaps):
            changes = {"p": _ONE_UNLESS_IMPLIED, "r": _ONE_UNLESS_IMPLIED, **changes}
        return dataclasses.replace(self, **changes)

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    def _implied_sizes(self) -> list[tuple[str, int, str]]:
        sizes = []
        if isinstance(self.start, Overlaps):
            r, p = self.start.M.shape
            sizes += [("r", r, "the rows of start.M"), ("p", p, "the columns of start.M")]
        if self.teacher_weights is not None:
            sizes.append(("r", len(self.teacher_weights), "the length of teacher_weights"))
        return sizes

    def _check_combination(self) -> None:
        if self.d < self.r:
            raise refuse("d", self.d, f"at least r = {self.r}, to hold the teacher")
        if self.teacher_weights is not None and not any(self.teacher_weights):
            raise refuse("teacher_weights", self.teacher_weights, "non-zero somewhere")
        if self.spherical and self.weight_decay:
            allowed = "0 for spherical SGD, which fixes the norm that decay would shrink"
            raise refuse("weight_decay", self.weight_decay, allowed)
        if self.spherical and isinstance(self.start, Overlaps):
            norms = self.start.Q.diagonal()
            if np.abs(norms - 1).max() > 1e-6:
                raise refuse("the diagonal of start.Q", norms.tolist(), "1 for spherical SGD")


def student_of(setup: Setup) -> Activation:
    return resolve(setup.student)


def teacher_of(setup: Setup) -> Activation:
    return resolve(setup.student if setup.teacher is None else setup.teacher)


def samples_per_time(setup: Setup) -> float:
    """Return how many samples SGD uses in one unit of the time t = steps·γ/(pd)."""
    return setup.batch * setup.p * setup.d / setup.gamma


def time_of_budget(setup: Setup, samples_per_dim: float) -> float:
    return samples_per_dim * setup.gamma / (setup.p * setup.batch)


def check_setup(setup: Setup) -> Setup:
    if not isinstance(setup, Setup):
        raise refuse("setup", setup, "a Setup")
    return setup
