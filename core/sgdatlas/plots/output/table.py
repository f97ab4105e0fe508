"""The numbers that a chart draws, as CSV."""

import csv
import io
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from sgdatlas.plots.chart import Axis, Chart
from sgdatlas.plots.marks import Cells, Label, Mark, ReferenceLine

# A spreadsheet would run a cell that starts like this.
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def to_csv(chart: Chart) -> bytes:
    """Return a row for each point, vertex and cell. `line` numbers the separate lines and sets."""
    chart, text = chart.still().drawn(), io.StringIO()
    header = ["series", "mark", "line", chart.x.label or "x", chart.y.label or "y"]
    rows: list[list[Any]] = [[*header, "low", "high", "value"]]
    line = 0
    for mark in chart.marks:
        for piece in _pieces(mark, chart):
            line += 1
            rows += [[mark.name, type(mark).__name__.lower(), line, *row] for row in piece]
    if chart.caveat:  # in every row, so that no part of the table is without it
        rows = [[*row, chart.caveat if n else "caveat"] for n, row in enumerate(rows)]
    csv.writer(text).writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode("utf-8-sig")  # the mark tells Excel that γ is not two letters


def _pieces(mark: Mark, chart: Chart) -> Iterator[list[tuple[Any, ...]]]:
    if isinstance(mark, Cells):
        yield [
            (mark.x[column], mark.y[row], "", "", mark.kinds[int(value)] if mark.kinds else value)
            for (row, column), value in np.ndenumerate(mark.values)
            if not np.isnan(value)
        ]
    elif not isinstance(mark, Label):
        known = np.isfinite(mark.x) | np.isfinite(mark.y)
        low, high = (getattr(mark, end, np.full(known.size, np.nan)) for end in ("low", "high"))
        kept = np.flatnonzero(known)
        is_line = mark.shape in ("line", "dash") and not isinstance(mark, ReferenceLine)
        for piece in np.split(kept, np.flatnonzero(np.diff(kept) > 1) + 1 if is_line else []):
            if piece.size:
                yield [
                    (_named(mark.x[n], chart.x), _named(mark.y[n], chart.y), low[n], high[n], "")
                    for n in piece
                ]


def _named(place: float, axis: Axis) -> Any:
    """An axis of text has its values at 0, 1, 2 and so on."""
    ticks = axis.ticks or {}
    is_text = list(ticks) == list(range(len(ticks))) and not all(map(str.isdigit, ticks.values()))
    return ticks.get(place, place) if is_text else place


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value
    return "" if np.isnan(value) else np.asarray(value).item()
