"""The controls that set the problem."""

import secrets

import panel as pn
import panel_material_ui as pmui
from panel.viewable import Viewable

from sgdatlas.model.setup import unused_fields
from sgdatlas.online.phases import default_rates
from sgdatlas_app.activation_editor import activation_editor
from sgdatlas_app.components import Sentence
from sgdatlas_app.controls import Controls, Track, select_widget
from sgdatlas_app.presets import PRESETS, matching_preset

_CUSTOM = "Custom"


def column(*widgets: Viewable, margin: int | tuple[int, int] = (4, 14)) -> Viewable:
    return pn.Column(*widgets, sizing_mode="stretch_width", margin=margin)


def remark(text: str) -> Viewable:
    return Sentence(
        text=text, plain=True, margin=(8, 0), stylesheets=[".caption { text-align: left; }"]
    )


def section(title: str, *widgets: Viewable) -> Viewable:
    return pmui.Details(
        *widgets, title=title, collapsed=True, sizing_mode="stretch_width", margin=(2, 0)
    )


def sidebar(controls: Controls) -> Viewable:
    state = controls.state

    def rate_track() -> Track:
        rates = default_rates(state.setup())
        return Track(float(rates[0]), float(rates[-1]), "log")

    def new_seed() -> None:
        state.change(seed=secrets.choice([seed for seed in range(100) if seed != state.seed]))

    presets = controls.bind(
        select_widget("Preset", {n: n for n in [*PRESETS, _CUSTOM]}),
        lambda: matching_preset(state) or _CUSTOM,
        lambda name: state.change(**PRESETS.get(name, {})),
    )

    def optional(name: str, widget: Viewable) -> Viewable:
        return controls.when(lambda: name not in unused_fields(state.problem()), widget)

    def optional_dials(**tracks: Track) -> list[Viewable]:
        return [optional(name, controls.dials(**{name: track})) for name, track in tracks.items()]

    training = section(
        "Training",
        controls.switch("train_second_layer"),
        controls.dials(batch=Track(1, 256, "log", step=1)),
        *optional_dials(weight_decay=Track(1e-4, 1, "log", zero=True)),
        controls.select("loss", "Square", "Correlation"),
        controls.select("schedule", "Constant", "One step down", "Power law"),
        *optional_dials(
            schedule_onset=Track(1, 1e4, "log"),
            schedule_factor=Track(1e-3, 1, "log"),
            schedule_exponent=Track(0, 2, step=0.05),
        ),
    )
    start = section(
        "Start and teacher",
        controls.select("start", "Random", "A chosen overlap", "Near the symmetric plateau"),
        *optional_dials(start_overlap=Track(-1, 1, step=0.01), start_scale=Track(1e-3, 3, "log")),
        optional(
            "second_layer", controls.select("second_layer", "All ones", "Random signs", "Gaussian")
        ),
        optional("teacher_weights", controls.text_box("teacher_weights", "1, 1")),
    )
    more = section(
        "More",
        controls.dials(runs=Track(1, 64, step=1)),
        controls.select("widest", "16", "32", "64"),
    )
    return column(
        presets,
        controls.dials(
            gamma=rate_track,
            p=lambda: Track(1, int(state.widest), step=1),
            noise=Track(1e-5, 1, "log", zero=True),
        ),
        activation_editor(controls),
        controls.dials(
            r=Track(1, 8, step=1),
            d=Track(10, 1e5, "log", step=1),
            samples_per_dim=Track(10, 1e4, "log", step=1),
            seed=Track(0, 99, step=1),
        ),
        pn.Row(
            controls.switch("spherical"),
            pn.HSpacer(),
            controls.button("New seed", new_seed),
            sizing_mode="stretch_width",
            margin=(4, 0),
        ),
        training,
        start,
        more,
    )
