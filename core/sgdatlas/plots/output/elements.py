"""A chart as HoloViews elements, with options for both Bokeh and matplotlib."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from itertools import groupby
from typing import Any, NamedTuple

import holoviews as hv
import holoviews.plotting.bokeh  # the first backend to load is the usual one
import numpy as np

from sgdatlas.plots.chart import Axis, Chart
from sgdatlas.plots.labels import literal
from sgdatlas.plots.marks import (
    Band,
    Cells,
    Curve,
    Label,
    Mark,
    Points,
    ReferenceLine,
    Region,
    with_gaps,
)
from sgdatlas.plots.output.ticks import ticks
from sgdatlas.plots.style import DASHES, INK, WHITE

BACKENDS = ("bokeh", "matplotlib")
_POINTS_PER_PIXEL = 0.6
_MARKERS = {"circle": "o", "triangle": "^", "diamond": "D", "square": "s", "star": "*", "x": "X"}
_AREA = {"diamond": 0.4, "star": 1.6}  # matplotlib's markers against Bokeh's of the same size
_FILLS = 8  # a share is drawn in this many steps
_MOST_HOVER_TEXTS = 20_000


class Piece(NamedTuple):
    element: Any
    bokeh: dict[str, Any]
    matplotlib: dict[str, Any]


def to_holoviews(chart: Chart, backends: Sequence[str] = BACKENDS) -> hv.Overlay:
    """Each element carries the axes too, so that they survive `*`."""
    if "matplotlib" in backends:
        import_module("holoviews.plotting.mpl")
    chart = chart.still().drawn()
    x = hv.Dimension("x", label=literal(chart.x.label) or " ", range=chart.x.span)
    label = literal(chart.y.label) or "  "
    y = hv.Dimension("y", label=label + " " * (label == x.label), range=chart.y.span)
    pieces = [
        piece
        for mark in _merged(sorted(chart.marks, key=lambda mark: list(_DRAWERS).index(type(mark))))
        for piece in _DRAWERS[type(mark)](mark, x, y, chart.y)
    ]
    if not pieces or isinstance(pieces[0].element, hv.Annotation):  # log axes need some data
        pieces[:0] = _curve(Curve(chart.x.span, chart.y.span, width=1, alpha=0), x, y, chart.y)
    pieces += _keys(chart, x, y)
    whole = hv.Overlay([piece.element for piece in pieces])
    for backend in backends:
        frame, finish = _FRAMES[backend](chart)
        for piece in pieces:
            last = {"hooks": [finish]} if piece is pieces[-1] else {}
            options = frame | {"show_legend": False} | getattr(piece, backend) | last
            piece.element.opts(**options, backend=backend)
        whole.opts(**frame, **_LEGENDS[backend], hooks=[finish], backend=backend)
    return whole


def _merged(marks: Sequence[Mark]) -> Iterator[Mark]:
    """Curves that look alike become one element, since each element is slow to render."""

    def look(mark: Mark) -> Any:
        is_curve = isinstance(mark, Curve)
        return (
            {n: v for n, v in vars(mark).items() if n not in ("x", "y", "also")}
            if is_curve
            else id(mark)
        )

    def has_data(mark: Mark) -> bool:
        return isinstance(mark, Cells) or bool(np.isfinite([mark.x, mark.y]).any())

    for _, group in groupby(filter(has_data, marks), look):
        first, *rest = alike = list(group)
        yield (
            replace(first, x=with_gaps(m.x for m in alike), y=with_gaps(m.y for m in alike))
            if rest
            else first
        )


def _keys(chart: Chart, x: Any, y: Any) -> Iterator[Piece]:
    """The legend is drawn from elements without data, so that it is the chart's own."""
    listed = {mark.name: mark for mark in reversed(chart.marks) if mark.listed}
    for shape, colour, name in chart.legend():
        mark = listed.get(name)
        key: Mark = Points(np.nan, np.nan, name, colour[:7], marker="square", size=10)
        if isinstance(mark, Curve | ReferenceLine):
            key = Curve(np.nan, np.nan, name, colour, mark.dash, max(mark.width, 1.5))
        elif isinstance(mark, Points):
            look: Any = {
                "low": np.nan,
                "high": np.nan,
                "size": np.clip(mark.size, 7, 11),
                "texts": None,
            }
            key = replace(mark, x=np.nan, y=np.nan, **look, fill=shape not in ("ring", "hollow"))
        elif shape == "band" or len(colour) > 7:
            key = replace(key, fill=Band.alpha, edge=WHITE)  # type: ignore[call-arg]
        *_, piece = _DRAWERS[type(key)](key, x, y, chart.y)
        shown = {"show_legend": True}
        yield Piece(piece.element, piece.bokeh | shown | {"tools": []}, piece.matplotlib | shown)


def _stroke(colour: str, dash: str, width: float, alpha: float = 1.0) -> tuple[dict, dict]:
    dashes = tuple(length / max(width, 1.5) for length in DASHES[dash])
    shared = {"color": colour, "alpha": alpha}
    return (
        shared | {"line_width": width, "line_dash": list(DASHES[dash]) or "solid"},
        shared
        | {"linewidth": _POINTS_PER_PIXEL * width, "linestyle": (0, dashes) if dashes else "-"},
    )


def _hover(mark: Mark, x: Any, y: Any, *more: tuple[str, str]) -> dict[str, Any]:
    facts = [("series", "@series")] * bool(mark.name) + [(x.label, "@x"), (y.label, "@y"), *more]
    return {"tools": ["hover"], "hover_tooltips": facts}


def _curve(mark: Curve, x: Any, y: Any, up: Axis) -> Iterator[Piece]:
    bokeh, matplotlib = _stroke(mark.colour, mark.dash, mark.width, mark.alpha)
    columns = {"x": mark.x, "y": mark.y, "series": np.full(mark.x.size, mark.name, object)}
    element = hv.Curve(columns, x, [y, "series"], label=mark.name)
    yield Piece(element, bokeh | (_hover(mark, x, y) if mark.width > 1 else {}), matplotlib)


def _reference_line(mark: ReferenceLine, x: Any, y: Any, up: Axis) -> Iterator[Piece]:
    for kind, place in ((hv.VLine, mark.x[0]), (hv.HLine, mark.y[0])):
        if np.isfinite(place):
            yield Piece(kind(place, kdims=[x, y]), *_stroke(mark.colour, mark.dash, mark.width))


def _points(mark: Points, x: Any, y: Any, up: Axis) -> Iterator[Piece]:
    barred = np.isfinite(mark.y) & (mark.low < mark.high)
    if barred.any():
        ends = (np.column_stack([mark.x, mark.x]), up.reach(np.column_stack([mark.low, mark.high])))
        bars = hv.Curve(tuple(with_gaps(each[barred]) for each in ends), x, y, group="Bars")
        yield Piece(bars, *_stroke(mark.colour, "solid", 1.5))
    fills, edge = np.ceil(mark.fill * _FILLS) / _FILLS, mark.edge or mark.colour
    for fill in np.unique(fills[np.isfinite(mark.y)] if np.isfinite(mark.y).any() else fills):
        own = fills == fill
        columns = {name: getattr(mark, name)[own] for name in ("x", "y", "low", "high")}
        columns["series"] = np.full(own.sum(), mark.name, object)
        bar = [("from", "@low"), ("to", "@high")] * bool(barred.any())
        bokeh = {
            "marker": mark.marker,
            "size": mark.size,
            "line_width": 2.5 if mark.marker == "x" else 1.2,
        }
        bokeh |= {"fill_color": mark.colour, "fill_alpha": fill, "line_color": edge}
        matplotlib = {
            "marker": _MARKERS[mark.marker],
            "s": (_POINTS_PER_PIXEL * mark.size) ** 2 * _AREA.get(mark.marker, 1),
            "facecolors": f"{mark.colour}{round(255 * fill):02x}",
            "edgecolors": edge,
            "linewidth": 0.7,
        }
        element = hv.Scatter(columns, x, [y, "low", "high", "series"], label=mark.name)
        yield Piece(element, bokeh | _hover(mark, x, y, *bar), matplotlib)


def _filled(element: Any, colour: str, alpha: float) -> Piece:
    bokeh = {"fill_color": colour, "fill_alpha": alpha, "line_alpha": 0}
    return Piece(
        element, bokeh, {"color": colour, "facecolor": colour, "alpha": alpha, "linewidth": 0}
    )


def _band(mark: Band, x: Any, y: Any, up: Axis) -> Iterator[Piece]:
    known = np.isfinite(mark.y)
    if known.any():
        columns = mark.x[known], up.reach(mark.low[known]), up.reach(mark.high[known])
        yield _filled(hv.Area(columns, x, [y, "high"]), mark.colour, mark.alpha)


def _region(mark: Region, x: Any, y: Any, up: Axis) -> Iterator[Piece]:
    if (known := np.isfinite(mark.x)).sum() > 2:
        outline = hv.Polygons([{"x": mark.x[known], "y": mark.y[known]}], [x, y])
        yield _filled(outline, mark.colour, mark.alpha)


def _label(mark: Label, x: Any, y: Any, up: Axis) -> Iterator[Piece]:
    if np.isfinite(mark.x[0]):
        bokeh = {"text_color": mark.colour, "text_align": mark.align, "text_font_size": "12px"}
        matplotlib = {"color": mark.colour, "horizontalalignment": mark.align, "size": "small"}
        yield Piece(hv.Labels((mark.x, mark.y, [mark.name]), [x, y], "text"), bokeh, matplotlib)


def _cells(mark: Cells, x: Any, y: Any, up: Axis) -> Iterator[Piece]:
    shades, values = mark.shades, mark.values
    value = hv.Dimension("value", label=f"{literal(shades.label or mark.name or 'value')} ")
    clipped = np.clip(values, shades.span[0] if shades.scale == "log" else -1e300, 1e300)
    shared = {"cmap": list(shades.palette), "clim": shades.span, "logz": shades.scale == "log"}
    shared |= {"clipping_colors": {"NaN": "transparent"}}
    facts, columns, vdims = [(value.label, "@value")], [], [value]
    if mark.describe and values.size <= _MOST_HOVER_TEXTS:
        texts = np.array([mark.describe(*cell) for cell in np.ndindex(values.shape)], object)
        facts, columns, vdims = [("cell", "@text")], [texts.reshape(values.shape)], [value, "text"]
    for is_faint in (False, True):
        own = np.where(mark.faint == is_faint, clipped, np.nan)
        if not np.isnan(own).all():
            mesh = hv.QuadMesh((*mark.edges, own, *columns), [x, y], vdims)
            look = shared | ({"alpha": mark.faint_alpha} if is_faint else {})
            has_bar = bool(shades.label) and (
                not is_faint or bool(mark.faint[~np.isnan(values)].all())
            )
            bokeh = {"colorbar": has_bar, "clabel": value.label, "line_alpha": 0}
            yield Piece(mesh, look | bokeh | {"tools": ["hover"], "hover_tooltips": facts}, look)


# From back to front.
_DRAWERS: dict[type, Any] = {
    Cells: _cells,
    Region: _region,
    Band: _band,
    ReferenceLine: _reference_line,
    Curve: _curve,
    Points: _points,
    Label: _label,
}


def _frame(chart: Chart, title: str) -> dict[str, Any]:
    found: dict[str, Any] = {
        "title": title.replace("{", "{{").replace("}", "}}"),
        "framewise": True,
    }
    for side, axis in (("x", chart.x), ("y", chart.y)):
        found[f"log{side}"] = axis.is_log
        if axis.ticks:
            found[f"{side}ticks"] = [(place, literal(name)) for place, name in axis.ticks.items()]
        elif axis.ticks is not None:
            found[f"{side}axis"] = None
    return found


def _bokeh_frame(chart: Chart) -> tuple[dict[str, Any], Any]:
    def finish(plot: Any, element: Any) -> None:
        plot.state.output_backend = "canvas"  # WebGL leaves specks on curves without a GPU
        for axis in plot.state.axis:
            if type(axis.ticker).__name__ == "LogTicker":
                axis.update(**ticks("log"))

    is_listed = any(0 in (axis.ticks or {}) for axis in (chart.x, chart.y))
    size = {"width": 760, "height": 440, "shared_axes": not is_listed}
    return _frame(chart, literal(chart.heading)) | size, finish


def _matplotlib_frame(chart: Chart) -> tuple[dict[str, Any], Any]:
    from sgdatlas.plots.output.finish import finish  # imports matplotlib

    look = {"aspect": 1.4, "fig_inches": (5.6, 4.0), "show_frame": True}
    return _frame(chart, chart.heading) | look, partial(finish, chart)


_FRAMES = {"bokeh": _bokeh_frame, "matplotlib": _matplotlib_frame}
_LEGENDS: dict[str, dict[str, Any]] = {
    "bokeh": {
        "show_legend": True,
        "legend_position": "right",
        "legend_offset": (12, 0),
        "legend_limit": 100,
        "legend_opts": {"click_policy": "none", "border_line_color": None, "label_text_color": INK},
    },
    "matplotlib": {
        "show_legend": True,
        "legend_limit": 100,
        "legend_opts": {"fontsize": "small"},
    },
}
