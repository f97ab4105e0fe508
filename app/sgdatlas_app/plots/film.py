"""Animation in the browser: sources hold every frame, and a filter picks one."""

from typing import Any

import numpy as np
from bokeh.models import CDSView, ColumnDataSource, GroupFilter, VSpan

from sgdatlas.numerics.jit import Array
from sgdatlas.plots.style import REFERENCE
from sgdatlas_app.plots.canvas import Canvas, add_glyph


class Film:
    """Chooses the frame. Sources hold every frame, and the player moves this filter."""

    def __init__(self, name: str) -> None:
        self.filter = GroupFilter(column_name="frame", group=0, name=name, syncable=False)
        self._cursors: list[Any] = []

    def add_cursor(self, plot: Canvas) -> None:
        """Mark the moment on a plot against time."""
        cursor = ColumnDataSource({"frame": [], "x": []}, name=f"{plot.figure.name}_cursor")
        line = VSpan(x="x", line_color=REFERENCE, line_width=2)
        add_glyph(plot.figure, line, cursor, view=CDSView(filter=self.filter))
        self._cursors.append(cursor)

    def set_times(self, times: Array) -> None:
        places = np.maximum(times, times[1])
        for cursor in self._cursors:
            if not np.array_equal(cursor.data["x"], places):
                cursor.data = {"frame": list(range(times.size)), "x": places}
