"""A grid of shaded cells over two settings."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from bokeh.models import ColorBar, HoverTool, LinearColorMapper, LogColorMapper
from bokeh.palettes import Viridis256
from numpy.typing import ArrayLike

from sgdatlas.numerics.jit import Array
from sgdatlas_app.plots.canvas import Canvas, log_ticks, name_ticks

EDGES = ("left", "right", "bottom", "top")
UNKNOWN = "#8882"


def edges_of(centres: ArrayLike, is_log: bool = True) -> Array:
    places = np.log(np.asarray(centres, float)) if is_log else np.asarray(centres, float)
    middles = (places[1:] + places[:-1]) / 2 if places.size > 1 else places + 0.5
    edges = np.array([2 * places[0] - middles[0], *middles, 2 * places[-1] - middles[-1]])
    edges = edges if places.size > 1 else np.array([places[0] - 0.5, places[0] + 0.5])
    return np.exp(edges) if is_log else edges


def cells_between(across: Array, up: Array) -> dict[str, Array]:
    """Return the four edges of every cell, row by row."""
    row, column = np.indices((up.size - 1, across.size - 1)).reshape(2, -1)
    return dict(zip(EDGES, (across[column], across[column + 1], up[row], up[row + 1]), strict=True))


class GridPlot(Canvas):
    """An axis given as text has its cells at 0, 1, 2 and so on."""

    def __init__(
        self,
        name: str,
        scales: tuple[str, str, str] = ("linear", "linear", "linear"),
        palette: Sequence[str] = Viridis256,
        over: str | None = None,
    ) -> None:
        """`scales` are those of x, y and the colour. `over` is the colour above the span."""
        super().__init__(name, *scales[:2])
        self._logs = [scale == "log" for scale in scales]
        self._cells = self.source(f"{name}_cells", *EDGES, "value", "alpha", "text")
        self._scale = (LogColorMapper if self._logs[2] else LinearColorMapper)(
            palette=list(palette), low=1, high=10, high_color=over, nan_color=UNKNOWN
        )
        shade: Any = {"field": "value", "transform": self._scale}
        plot = self.figure
        plot.grid.visible = False
        look = {"fill_color": shade, "fill_alpha": "alpha", "line_color": None}
        cells = plot.quad(**{edge: edge for edge in EDGES}, **look, source=self._cells)
        ticks = log_ticks() if self._logs[2] else {}
        self.bar = ColorBar(color_mapper=self._scale, width=10, padding=6, **ticks)
        plot.add_layout(self.bar, "right")
        plot.add_tools(HoverTool(renderers=[cells], tooltips="@text", limit=1, visible=False))
        self.add_cursor()

    def show(
        self,
        x: Sequence[Any] | Array,
        y: Sequence[Any] | Array,
        values: Array,
        span: tuple[float, float],
        describe: Callable[[int, int], str],
        alpha: ArrayLike = 1.0,
    ) -> None:
        """`values` are over (y, x), and `describe(row, column)` is the text on hovering."""
        sides = []
        for axis, centres, is_log in zip(self.figure.axis, (x, y), self._logs, strict=False):
            if is_text := isinstance(centres[0], str):
                name_ticks(axis, dict(enumerate(centres)))
            sides.append(edges_of(range(len(centres)) if is_text else centres, is_log))
        self._scale.update(low=span[0], high=span[1])
        self._cells.data = cells_between(*sides) | {
            "value": np.ravel(values).astype(float),
            "alpha": np.broadcast_to(alpha, values.shape).ravel().astype(float),
            "text": [describe(*cell) for cell in np.ndindex(values.shape)],
        }
        self.frame(*((side[0], side[-1]) for side in sides))
