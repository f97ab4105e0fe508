"""Plots of areas: a map of named regions to click on, and a grid of shaded cells."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from bokeh.models import ColorBar, HoverTool, LogColorMapper
from bokeh.palettes import Viridis256

from sgdatlas_app.plots.canvas import (
    INK,
    PHASE_COLOURS,
    Canvas,
    log_edges,
    log_span,
    log_ticks,
    number,
)

_MOST_SAMPLES_PER_DIM = 1e12


class Region(NamedTuple):
    name: str
    colour: str
    xs: list[float]
    ys: list[float]
    x: float  # of the name
    y: float


class RegionMap(Canvas):
    def __init__(
        self, name: str, regions: Sequence[Region], on_pick: Callable[[float, float], None]
    ) -> None:
        super().__init__(name, "linear", "linear")
        source = self.source(f"{name}_regions")
        source.data = {
            field: [getattr(region, field) for region in regions] for field in Region._fields
        }
        plot = self.figure
        plot.grid.visible, plot.toolbar_location, plot.tools = False, None, []
        plot.patches("xs", "ys", color="colour", line_color="white", line_width=2, source=source)
        lettering = {
            "anchor": "center",
            "text_align": "center",
            "text_font_size": "14px",
            "color": INK,
        }
        plot.text("x", "y", text="name", source=source, level="annotation", **lettering)
        self._cursor = self.add_cursor()
        self.on_tap(on_pick)
        xs, ys = (np.concatenate(source.data[axis]) for axis in ("xs", "ys"))
        self.frame((xs.min(), xs.max()), (ys.min(), ys.max()))

    def point_at(self, x: float, y: float) -> None:
        self._cursor.data = {"x": [x], "y": [y]}


class EscapeMap(Canvas):
    LEGEND = (
        ("box", PHASE_COLOURS["out of reach"], "over 10¹²"),
        ("band", "#31688e", "faint: not trusted"),
    )

    def __init__(self, on_pick: Callable[[float, float], None]) -> None:
        super().__init__("map")
        edges = ("left", "right", "bottom", "top")
        self._cells = self.source("map_cells", *edges, "value", "alpha", "text")
        self._scale = LogColorMapper(
            palette=Viridis256[::-1],
            low=1,
            high=10,
            high_color=self.LEGEND[0][1],
            nan_color="#8882",
        )
        shade: Any = {"field": "value", "transform": self._scale}
        plot = self.figure
        plot.grid.visible = False
        cells = plot.quad(
            **{edge: edge for edge in edges},
            fill_color=shade,
            fill_alpha="alpha",
            line_color=None,
            source=self._cells,
        )
        plot.add_layout(
            ColorBar(color_mapper=self._scale, width=10, padding=6, **log_ticks()), "right"
        )
        plot.add_tools(HoverTool(renderers=[cells], tooltips="@text", limit=1, visible=False))
        self.label("learning rate γ", "dimension d")
        self.cursor = self.add_cursor()
        self.on_tap(on_pick)

    def show(self, found: xr.Dataset) -> None:
        across, up = log_edges(found.gamma), log_edges(found.d)
        row, column = np.indices(found.trusted.shape).reshape(2, -1)
        values = found.samples_per_dim.values.ravel()
        low, high = log_span([values[values < _MOST_SAMPLES_PER_DIM]])
        self._scale.update(low=low, high=high)
        self._cells.data = {
            "left": across[column],
            "right": across[column + 1],
            "bottom": up[row],
            "top": up[row + 1],
            "value": np.minimum(values, 10 * _MOST_SAMPLES_PER_DIM),
            "alpha": np.where(found.trusted.values.ravel(), 1, 0.4),
            "text": [
                f"γ = {number(gamma)}, d = {number(d)}: n/d = {number(value)}"
                for gamma, d, value in zip(
                    found.gamma.values[column], found.d.values[row], values, strict=True
                )
            ],
        }
        self.frame((across[0], across[-1]), (up[0], up[-1]))
