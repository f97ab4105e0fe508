"""Draw a snapshot for a paper. matplotlib is not thread-safe, so use one thread for this."""

import io
import textwrap
import warnings
from collections.abc import Iterator
from typing import Any

import matplotlib
import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import ListedColormap, LogNorm, Normalize, to_rgba, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, NullFormatter

from sgdatlas_app.export.snapshot import Axis, Mark, Shades, Snapshot

FORMATS = ("pdf", "svg", "png")

_INCHES, _DOTS_PER_INCH = (5.6, 4.0), 300
_POINTS_PER_PIXEL = 0.6
_MOST_VECTOR_CELLS = 20_000
# Journals want embedded TrueType, and editors want text that is text.
_STYLE: Any = {"pdf.fonttype": 42, "svg.fonttype": "none", "svg.hashsalt": "0", "font.size": 9}
_UNDATED: dict[str, Any] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}
_MARKERS = {"circle": "o", "triangle": "^", "diamond": "D", "square": "s", "star": "*", "x": "x"}
_DASHES = {"dashed": "--", "dotted": ":", (6,): "--", (8, 5): "--", (2, 4): ":", (2, 3): ":"}
_LITERAL: Any = {"parse_math": False}


def render(picture: Snapshot, kind: str) -> bytes:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(_INCHES, layout="constrained")
        axes = figure.add_subplot()
        _frame(axes, "x", picture.x)
        _frame(axes, "y", picture.y)
        axes.set_title(textwrap.fill(_printable(picture.title), 64), fontsize=10, **_LITERAL)
        for order, mark in enumerate(picture.marks):
            _DRAWERS[mark.kind](axes, mark, 1 + order / 100)
        if picture.bar:
            bar = figure.colorbar(_mappable(picture.bar), ax=axes)
            bar.set_label(_printable(picture.bar.title), **_LITERAL)
        if picture.legend:
            _legend(figure, picture)
        file = io.BytesIO()
        figure.savefig(file, format=kind, dpi=_DOTS_PER_INCH, metadata=_UNDATED[kind])
    return file.getvalue()


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text[:300])


def _frame(axes: Any, name: str, axis: Axis) -> None:
    axes.set(**{f"{name}scale": "log" if axis.is_log else "linear", f"{name}lim": axis.span})
    ruler, (low, high) = getattr(axes, f"{name}axis"), axis.span
    ruler.set_label_text(_printable(axis.label), **_LITERAL)
    ruler.set_visible(axis.visible)
    if axis.ticks is not None:
        ruler.set_ticks(list(axis.ticks), map(_printable, axis.ticks.values()), **_LITERAL)
        ruler.set_ticks([], minor=True)
    elif axis.is_log and low >= 0.01 and 3 * low < high < min(1e4, 100 * low):
        ruler.set_major_locator(LogLocator(subs=(1, 2, 5)))  # it spans under two decades
        ruler.set_major_formatter("{x:g}")
        ruler.set_minor_formatter(NullFormatter())


def _legend(figure: Figure, picture: Snapshot) -> None:
    def handle(shape: str, colour: str) -> Any:
        if shape in ("line", "dash"):
            return Line2D([], [], color=colour, linestyle="-" if shape == "line" else "--")
        if shape in ("box", "band"):
            return Patch(color=colour, alpha=0.3 if shape == "band" else 1)
        marker = _MARKERS.get({"hollow": "square"}.get(shape, shape), "o")
        fill = "none" if shape in ("ring", "hollow") else colour
        edge = "black" if shape == "diamond" else colour
        return Line2D([], [], linestyle="", marker=marker, mfc=fill, mec=edge, markersize=5)

    labels = [textwrap.shorten(_printable(label), 80) for *_, label in picture.legend]
    legend = figure.legend(
        [handle(shape, colour) for shape, colour, _ in picture.legend],
        labels,
        loc="outside lower center",
        ncols=max(1, min(4, 88 // (max(map(len, labels)) + 7))),
        frameon=False,
        fontsize=8,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)


def _mappable(shades: Shades) -> ScalarMappable:
    colours = ListedColormap(shades.palette).with_extremes(over=shades.over, bad="#8882")
    return ScalarMappable(
        (LogNorm if shades.is_log else Normalize)(shades.low, shades.high), colours
    )


def _rows(mark: Mark, leading: str) -> Iterator[dict[str, Any]]:
    count = len(mark.values[leading])
    columns = {
        name: value
        for name, value in mark.values.items()
        if isinstance(value, list | np.ndarray) and len(value) == count
        if name != "line_dash" or isinstance(value[0], list)
    }
    for row in range(count):
        yield mark.values | {name: column[row] for name, column in columns.items()}


def _colours(values: dict[str, Any], part: str) -> Any:
    colours, alphas = values[f"{part}_color"], np.ravel(values[f"{part}_alpha"])
    rgba = to_rgba_array("#0000" if colours is None else colours)
    rgba = np.broadcast_to(rgba, (max(len(rgba), alphas.size), 4)).copy()
    rgba[:, 3] *= alphas
    return rgba


def _stroke(values: dict[str, Any]) -> dict[str, Any]:
    dash = values["line_dash"]
    return {
        "color": to_rgba(_colours(values, "line")[0]),
        "linewidth": _POINTS_PER_PIXEL * values["line_width"],
        "linestyle": _DASHES.get(dash if isinstance(dash, str) else tuple(dash), "-"),
    }


def _line(axes: Any, mark: Mark, order: float) -> None:
    axes.plot(mark.values["x"], mark.values["y"], zorder=order, **_stroke(mark.values))


def _lines(axes: Any, mark: Mark, order: float) -> None:
    for row in _rows(mark, "xs"):
        axes.plot(row["xs"], row["ys"], zorder=order, **_stroke(row))


def _segments(axes: Any, mark: Mark, order: float) -> None:
    for row in _rows(mark, "x1"):
        if np.isfinite([row["y0"], row["y1"]]).all():
            axes.plot([row["x0"], row["x1"]], [row["y0"], row["y1"]], zorder=order, **_stroke(row))


def _span(axes: Any, mark: Mark, order: float) -> None:
    draw = axes.axhline if mark.values["dimension"] == "width" else axes.axvline
    draw(mark.values["location"], zorder=order, **_stroke(mark.values))


def _points(axes: Any, mark: Mark, order: float) -> None:
    values = mark.values
    x, y, markers, sizes = np.broadcast_arrays(*(values[n] for n in ("x", "y", "marker", "size")))
    fills, edges = (np.broadcast_to(_colours(values, n), (x.size, 4)) for n in ("fill", "line"))
    for marker in sorted(set(markers)):
        own = markers == marker
        axes.scatter(
            x[own],
            y[own],
            (_POINTS_PER_PIXEL * sizes[own]) ** 2,
            marker=_MARKERS[marker],
            facecolors=fills[own],
            edgecolors=None if marker == "x" else edges[own],
            linewidths=_POINTS_PER_PIXEL * values["line_width"],
            zorder=order,
        )


def _band(axes: Any, mark: Mark, order: float) -> None:
    x, low, high = (mark.values[name] for name in ("x", "y1", "y2"))
    axes.fill_between(x, low, high, color=_colours(mark.values, "fill"), lw=0, zorder=order)


def _cells(axes: Any, mark: Mark, order: float) -> None:
    values = mark.values
    if mark.shades:
        values = values | {"fill_color": _mappable(mark.shades).to_rgba(values["fill_color"])}
    left, right, bottom, top = np.broadcast_arrays(
        *(values[edge] for edge in ("left", "right", "bottom", "top"))
    )
    corners = np.transpose([[left, right, right, left], [bottom, bottom, top, top]])
    fills = _colours(values, "fill")
    # An edge of its own colour closes the seams that viewers leave between opaque cells.
    edges = fills * (fills[:, 3:] == 1)
    cells = PolyCollection(list(corners), facecolors=fills, edgecolors=edges, lw=0.3, zorder=order)
    cells.set_rasterized(len(corners) > _MOST_VECTOR_CELLS)
    axes.add_collection(cells, autolim=False)


def _regions(axes: Any, mark: Mark, order: float) -> None:
    for row in _rows(mark, "xs"):
        fill, edge = _colours(row, "fill")[0], _colours(row, "line")[0]
        axes.fill(row["xs"], row["ys"], facecolor=fill, edgecolor=edge, lw=0.5, zorder=order)


def _texts(axes: Any, mark: Mark, order: float) -> None:
    for row in _rows(mark, "x"):
        align = "center" if row["anchor"] == "center" else row["anchor"].partition("_")[2]
        look = {"color": row["text_color"], "ha": align or "left", "va": "center", "clip_on": True}
        axes.text(row["x"], row["y"], _printable(row["text"]), zorder=order, **look, **_LITERAL)


def _images(axes: Any, mark: Mark, order: float) -> None:
    assert mark.shades
    for row in _rows(mark, "image"):
        axes.imshow(
            _mappable(mark.shades).to_rgba(row["image"]),
            origin="upper" if row["origin"] == "top_left" else "lower",
            extent=(row["x"], row["x"] + row["dw"], row["y"], row["y"] + row["dh"]),
            aspect="auto",
            interpolation="none",
            zorder=order,
        )


_DRAWERS = {
    "Line": _line,
    "MultiLine": _lines,
    "Segment": _segments,
    "Span": _span,
    "Scatter": _points,
    "VArea": _band,
    "Quad": _cells,
    "Patches": _regions,
    "Text": _texts,
    "Image": _images,
}
