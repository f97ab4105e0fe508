"""The controls that set the problem."""

import secrets

import panel as pn
import panel_material_ui as pmui
from panel.viewable import Viewable

from sgdatlas.online.phases import default_rates
from sgdatlas_app.activation_editor import activation_editor
from sgdatlas_app.controls import Controls, Track, select_widget
from sgdatlas_app.presets import PRESETS, matching_preset

_CUSTOM = "Custom"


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
    more = pmui.Details(
        controls.dials(runs=Track(1, 64, step=1)),
        controls.select("widest", {width: width for width in ("16", "32", "64")}),
        title="More",
        collapsed=True,
        sizing_mode="stretch_width",
        margin=(6, 0),
    )
    return pn.Column(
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
        more,
        sizing_mode="stretch_width",
        margin=(4, 14),
    )
