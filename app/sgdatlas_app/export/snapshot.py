"""What a Bokeh figure shows, as plain values that another thread can draw."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from bokeh.core.property.vectorization import Field, Value
from bokeh.models import ColorBar, FixedTicker, GroupFilter, LogColorMapper, LogScale, Span

from sgdatlas_app.plots.canvas import ON_SCREEN_ONLY

_LEVELS = ("image", "underlay", "glyph", "guide", "annotation", "overlay")


class Axis(NamedTuple):
    label: str
    is_log: bool
    span: tuple[float, float]
    ticks: dict[float, str] | None
    visible: bool


class Shades(NamedTuple):
    palette: list[str]
    low: float
    high: float
    is_log: bool
    over: str | None
    title: str = ""


class Mark(NamedTuple):
    """One glyph, with each property as a value or a column."""

    kind: str
    values: dict[str, Any]
    shades: Shades | None = None


class Snapshot(NamedTuple):
    title: str
    x: Axis
    y: Axis
    marks: list[Mark]
    legend: Sequence[tuple[str, str, str]]
    bar: Shades | None


def snapshot(figure: Any, title: str, legend: Sequence[Any], frame: int = 0) -> Snapshot:
    """An animation is taken at `frame`. Cursors are left out."""
    shown = [
        item
        for item in (*figure.renderers, *figure.center, *figure.right, *figure.below)
        if item.visible and ON_SCREEN_ONLY not in getattr(item, "glyph", item).tags
    ]
    glyphs = sorted(
        (r for r in shown if r in figure.renderers), key=lambda r: _LEVELS.index(r.level)
    )
    spans = [span for span in shown if isinstance(span, Span) and span.location is not None]
    marks = [_mark(renderer, frame) for renderer in glyphs]
    marks += [Mark("Span", span.properties_with_values()) for span in spans]
    bars = (_shades(bar.color_mapper, bar.title) for bar in shown if isinstance(bar, ColorBar))
    return Snapshot(
        title,
        _axis(figure.xaxis[0], figure.x_range, figure.x_scale),
        _axis(figure.yaxis[0], figure.y_range, figure.y_scale),
        [mark for mark in marks if mark],
        list(legend),
        next(bars, None),
    )


def _axis(axis: Any, span: Any, scale: Any) -> Axis:
    ticks = None
    if isinstance(axis.ticker, FixedTicker):
        names = axis.major_label_overrides
        ticks = {tick: str(names.get(tick, f"{tick:g}")) for tick in axis.ticker.ticks}
    is_log = isinstance(scale, LogScale)
    return Axis(axis.axis_label or "", is_log, (span.start, span.end), ticks, axis.visible)


def _shades(mapper: Any, title: str | None = "") -> Shades:
    is_log = isinstance(mapper, LogColorMapper)
    return Shades(
        list(mapper.palette), mapper.low, mapper.high, is_log, mapper.high_color, title or ""
    )


def _mark(renderer: Any, frame: int) -> Mark | None:
    columns = dict(renderer.data_source.data)
    if isinstance(renderer.view.filter, GroupFilter):
        rows = np.flatnonzero(np.asarray(columns["frame"]) == frame)
        columns = {name: [column[row] for row in rows] for name, column in columns.items()}
    if not any(len(column) for column in columns.values()):
        return None
    values = renderer.glyph.properties_with_values()
    mapper = values.pop("color_mapper", None)
    for name, spec in values.items():
        if isinstance(spec, Field):
            values[name] = columns.get(spec.field)
            mapper = spec.transform if hasattr(spec.transform, "palette") else mapper
        elif isinstance(spec, Value):
            values[name] = spec.value
    return Mark(type(renderer.glyph).__name__, values, mapper and _shades(mapper))
