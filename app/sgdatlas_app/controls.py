"""Widgets bound to fields of the state, in both directions."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import panel_material_ui as pmui
from panel.viewable import Viewable

from sgdatlas.model.settings import Setting
from sgdatlas_app.components import Dials
from sgdatlas_app.state import FIELDS, State, options_of

_COMPACT = {
    "& .MuiButtonBase-root": {
        "textTransform": "none",
        "py": "2px",
        "px": "9px",
        "whiteSpace": "nowrap",
    }
}


@dataclass(frozen=True)
class Track:
    """What a slider covers. Typed values may go further, up to the limits of the setting."""

    low: float
    high: float
    scale: str = "linear"
    step: float = 0  # on a log scale, 1 rounds to whole numbers
    zero: bool = False


def dial(setting: Setting, track: Track, **extra: str) -> dict[str, Any]:
    about = {"name": setting.name, "label": setting.label, "help": setting.help}
    return about | dataclasses.asdict(track) | extra


def error_of(action: Callable[[], object]) -> str:
    try:
        action()
    except ValueError as error:
        return str(error)
    return ""


class Controls:
    """Makes widgets for one visitor. A refused change is explained, and the widget goes back."""

    def __init__(self, state: State, say: Callable[[str], None]) -> None:
        self.state, self.say = state, say

    def follow(self, show: Callable[[], object]) -> None:
        """Call `show` now and after every change of the state."""
        self.state.param.watch(lambda *_: show(), [*FIELDS, "pins"])
        show()

    def dials(self, **tracks: Track | Callable[[], Track]) -> Dials:
        def enter(name: str, text: str) -> str:
            return error_of(lambda: self.state.change(**{name: FIELDS[name].parse(text)}))

        widget = Dials(enter)
        self.follow(
            lambda: widget.param.update(
                dials=[dial(FIELDS[n], t() if callable(t) else t) for n, t in tracks.items()],
                texts={name: FIELDS[name].text(getattr(self.state, name)) for name in tracks},
            )
        )
        return widget

    def text_box(self, name: str, hint: str) -> Dials:
        widget = self.dials(**{name: Track(0, 0, "text")})
        widget.hint = hint
        return widget

    def when(self, condition: Callable[[], bool], widget: Viewable) -> Viewable:
        self.follow(lambda: widget.param.update(visible=condition()))
        return widget

    def bind(self, widget: Any, read: Callable[[], Any], write: Callable[[Any], Any]) -> Viewable:
        """`write` may return text to say, or raise ValueError."""

        def show() -> None:
            widget.value = read()

        def changed(event: Any) -> None:
            if event.new != read():
                self.say(error_of(lambda: self.say(write(event.new) or "")))
                show()

        self.follow(show)
        widget.param.watch(changed, "value")
        return widget

    def field(self, widget: Any, name: str) -> Viewable:
        return self.bind(
            widget,
            lambda: getattr(self.state, name),
            lambda value: self.state.change(**{name: value}),
        )

    def toggle(self, name: str, options: Mapping[str, str]) -> Viewable:
        widget = pmui.RadioButtonGroup(options=dict(options), size="small", margin=0, sx=_COMPACT)
        return self.field(widget, name)

    def select(self, name: str, *labels: str) -> Viewable:
        """`labels` name the options of a `Choice`, in order."""
        options = dict(zip(labels, options_of(name), strict=True))
        return self.field(select_widget(FIELDS[name].label, options), name)

    def switch(self, name: str) -> Viewable:
        return self.field(switch_widget(FIELDS[name].label), name)

    def button(self, label: str, action: Callable[[], object]) -> Any:
        return pmui.Button(
            label=label,
            on_click=lambda _: self.say(error_of(action)),
            variant="outlined",
            size="small",
            margin=0,
            height=28,
            sx={"textTransform": "none", "py": "1px", "minHeight": 0, "whiteSpace": "nowrap"},
        )


def select_widget(label: str, options: Mapping[str, str], **params: Any) -> Any:
    return pmui.Select(
        label=label,
        options=dict(options),
        size="small",
        sizing_mode="stretch_width",
        margin=(10, 0, 4, 0),
        **params,
    )


def switch_widget(label: str) -> Any:
    small_label = ".MuiFormControlLabel-label { font-size: 13px !important; }"
    return pmui.Switch(label=label, size="small", margin=(3, 0, 3, 6), stylesheets=[small_label])
