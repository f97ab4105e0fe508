"""Animation in the browser: sources hold every frame, and a filter picks one."""

from typing import Any

import numpy as np
from bokeh.models import (
    CDSView,
    GroupFilter,
)

from sgdatlas.numerics.jit import Array
from sgdatlas_app.plots.canvas import (
    ON_SCREEN_ONLY,
    REFERENCE,
    Canvas,
)


class Film:
    """Chooses the frame. Sources hold every frame, and the player moves this filter."""

    def __init__(self, name: str) -> None:
        self.filter = GroupFilter(column_name="frame", group=0, name=name, syncable=False)
        self._cursors: list[Any] = []

    def view(self) -> Any:
        return CDSView(filter=self.filter)

    def add_cursor(self, plot: Canvas) -> None:
        cursor = plot.source(f"{plot.figure.name}_cursor", "frame", "x")
        plot.figure.vspan(
            "x",
            source=cursor,
            view=self.view(),
            color=REFERENCE,
            line_width=2,
            tags=[ON_SCREEN_ONLY],
        )
        self._cursors.append(cursor)

    def set_times(self, times: Array) -> None:
        for cursor in self._cursors:
            cursor.data = {"frame": list(range(times.size)), "x": np.maximum(times, times[1])}


def frames(**columns: Array) -> dict[str, Any]:
    """Flatten arrays over (frame, item) into columns."""
    count, items = next(iter(columns.values())).shape
    flat = {name: column.ravel().astype(np.float32) for name, column in columns.items()}
    return flat | {"frame": np.repeat(np.arange(count), items).tolist()}
