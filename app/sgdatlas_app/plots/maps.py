"""A map of named regions to click on."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from sgdatlas_app.plots.canvas import (
    INK,
    Canvas,
)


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
        self.add_cursor()
        self.on_tap(on_pick)
        xs, ys = (np.concatenate(source.data[axis]) for axis in ("xs", "ys"))
        self.frame((xs.min(), xs.max()), (ys.min(), ys.max()))
