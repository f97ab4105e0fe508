"""The fields that say how a page is presented, and where in a lesson the visitor is."""

import re
from dataclasses import dataclass
from typing import Any

import param

from sgdatlas.model.settings import Number, Setting, Switch, refuse
from sgdatlas_app.state.field import Field, view

MAX_STEPS = 100


@dataclass(frozen=True)
class _Name(Setting):
    @property
    def allowed(self) -> str:
        return "a name of up to 200 characters"

    def check(self, value: object) -> str:
        if not isinstance(value, str) or len(value) > 200:
            raise refuse(self.name, value, self.allowed)
        return value.strip().lower()


@dataclass(frozen=True)
class _Names(Setting):
    @property
    def allowed(self) -> str:
        return "names, with commas between them"

    def check(self, value: object) -> tuple[str, ...]:
        names = re.findall(r"[^\s,]+", value.lower()) if isinstance(value, str) else value
        if not isinstance(names, list | tuple) or not all(isinstance(n, str) for n in names):
            raise refuse(self.name, value, self.allowed)
        return tuple(sorted(set(names)))

    def text(self, value: Any) -> str:
        return ",".join(value)


class PresentationFields(param.Parameterized):
    mode: Any = view(
        "mode", "Mode", "Large type and thick lines, or no header.", "normal", "projector", "embed"
    )
    theory: Any = Field(Switch("theory", "Show the theory", "Draw the lines of the theory."), True)
    hide: Any = Field(
        _Names("hide", "Hidden controls", "The fields whose controls are hidden."), ()
    )
    lesson: Any = Field(_Name("lesson", "Lesson", "The open lesson, by its file's name."), "")
    step: Any = Field(Number("step", "Step", "The lesson's step.", 1, MAX_STEPS, whole=True), 1)
    revealed: Any = Field(Switch("revealed", "Revealed", "The step's answer is on show."), False)
