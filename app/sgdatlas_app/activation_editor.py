"""The chooser, Hermite sliders and plot for the student's activation and the teacher's."""

import panel as pn
from panel.viewable import Viewable

from sgdatlas import hermite
from sgdatlas.model.activations import COEFFICIENTS, NAMED, information_exponent
from sgdatlas_app.components import Dials, Sentence
from sgdatlas_app.controls import Controls, Track, dial, error_of, select_widget, switch_widget
from sgdatlas_app.plots.activation import ActivationPlot
from sgdatlas_app.state import FIELDS

_SUBSCRIPTS = "₀₁₂₃₄₅₆₇₈"
_MIX = "hermite"
_LABELS = {"erf": "erf(x/√2)", "square": "square, x²"} | {
    f"he{k}": f"He{digit}" for k, digit in enumerate(_SUBSCRIPTS)
}
_OPTIONS = {_LABELS.get(name, name): name for name in NAMED} | {"Hermite mix": _MIX}
_TRACK = Track(-1.5, 1.5, step=0.01)


def activation_editor(controls: Controls) -> Viewable:
    state, plot = controls.state, ActivationPlot()
    exponent = Sentence(plain=True)
    teacher = pn.Column(*_chooser(controls, "teacher"), sizing_mode="stretch_width")
    linked = controls.bind(
        switch_widget("Teacher has the same activation"),
        lambda: state.teacher is None,
        lambda same: state.change(teacher=None if same else state.student),
    )

    def show() -> None:
        student, target = state.activation("student"), state.activation("teacher")
        teacher.visible = state.teacher is not None
        plot.show(student, target if teacher.visible else None)
        k = information_exponent(student, target)
        exponent.text = f"Information exponent k* = {k}" if k else "σ and σ* share no Hermite term"

    controls.follow(show)
    return pn.Column(
        *_chooser(controls, "student"),
        plot.pane,
        exponent,
        linked,
        teacher,
        sizing_mode="stretch_width",
    )


def _chooser(controls: Controls, role: str) -> list[Viewable]:
    state = controls.state

    def chosen() -> str:
        activation = getattr(state, role) or state.student
        return activation if isinstance(activation, str) else _MIX

    def choose(name: str) -> str:
        mix = [round(c, 4) for c in state.activation(role).spectrum]
        return state.choose_activation(role, hermite(*mix) if name == _MIX else name)

    def enter(name: str, text: str) -> str:
        degree = [setting.name for setting in COEFFICIENTS].index(name)
        move, parse = state.move_coefficient, COEFFICIENTS[degree].parse
        return error_of(lambda: controls.say(move(role, degree, parse(text))))

    star = "*" if role == "teacher" else ""
    sliders = Dials(
        enter,
        upright=True,
        dials=[
            dial(setting, _TRACK, label=f"{role.title()} {setting.name}", short=f"c{digit}{star}")
            for setting, digit in zip(COEFFICIENTS, _SUBSCRIPTS, strict=True)
        ],
    )

    def show() -> None:
        spectrum = zip(COEFFICIENTS, state.activation(role).spectrum, strict=True)
        sliders.texts = {setting.name: _short(c) for setting, c in spectrum}

    controls.follow(show)
    return [controls.bind(select_widget(FIELDS[role].label, _OPTIONS), chosen, choose), sliders]


def _short(coefficient: float) -> str:
    """Two decimals fit the box, but a small coefficient must not read as 0."""
    return f"{round(coefficient, 2):g}" if abs(coefficient) >= 0.01 else f"{coefficient + 0:.1g}"
