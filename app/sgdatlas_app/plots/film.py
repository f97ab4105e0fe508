"""Plots of what the network is doing, with one frame on show at a time."""

from typing import Any

import numpy as np
import xarray as xr
from bokeh.models import (
    CDSView,
    ColorBar,
    FixedTicker,
    GroupFilter,
    HoverTool,
    LinearColorMapper,
    Span,
)
from bokeh.palettes import RdBu11, interp_palette

from sgdatlas.numerics.jit import Array
from sgdatlas.online.summaries import best_cosines, in_teacher_plane
from sgdatlas_app.plots.canvas import (
    REFERENCE,
    SERIES,
    SIMULATION,
    THEORY,
    Canvas,
    clear,
    linear_span,
    log_span,
)
from sgdatlas_app.plots.risk import CLOCK_LABELS

_FRAMES_BETWEEN_POINTS = 3
_GAP = 0.08
_DENSITY_BINS = 64
_BLUR = np.exp(-(np.subtract.outer(range(_DENSITY_BINS), range(_DENSITY_BINS)) ** 2) / 2)


class Film:
    """Chooses the frame. Sources hold every frame, and the player moves this filter."""

    def __init__(self, name: str) -> None:
        self.filter = GroupFilter(column_name="frame", group=0, name=name, syncable=False)
        self._cursors: list[Any] = []

    def view(self) -> Any:
        return CDSView(filter=self.filter)

    def add_cursor(self, plot: Canvas) -> None:
        cursor = plot.source(f"{plot.figure.name}_cursor", "frame", "x")
        plot.figure.vspan("x", source=cursor, view=self.view(), color=REFERENCE, line_width=2)
        self._cursors.append(cursor)

    def set_times(self, times: Array) -> None:
        for cursor in self._cursors:
            cursor.data = {"frame": list(range(times.size)), "x": np.maximum(times, times[1])}


def frames(**columns: Array) -> dict[str, Any]:
    """Flatten arrays over (frame, item) into columns."""
    count, items = next(iter(columns.values())).shape
    flat = {name: column.ravel().astype(np.float32) for name, column in columns.items()}
    return flat | {"frame": np.repeat(np.arange(count), items).tolist()}


class HeatMaps(Canvas):
    def __init__(self, film: Film) -> None:
        super().__init__("heat", "linear", "linear")
        self._maps = self.source("heat_maps", "frame", "image", "x", "y", "dh")
        self._scale = LinearColorMapper(palette=interp_palette(RdBu11, 101), nan_color="#8883")
        plot = self.figure
        plot.grid.visible = False
        shape = {"x": "x", "y": "y", "dw": 1, "dh": "dh", "origin": "top_left"}
        plot.image("image", **shape, color_mapper=self._scale, source=self._maps, view=film.view())
        plot.add_layout(ColorBar(color_mapper=self._scale, width=10, padding=6), "right")
        plot.add_tools(HoverTool(tooltips="@image{0.000}", visible=False))
        _name_ticks(plot.xaxis[0], {0.5: "ODE", 1.5 + _GAP: "SGD"})

    def show(self, theory: xr.Dataset, run: xr.Dataset) -> None:
        height = float(np.clip(theory.sizes["teacher"] / theory.sizes["student"], 0.25, 1))
        places = {"Q": (0.0, 1.0), "M": (1 + _GAP, height)}
        rows = [
            (frame, image.astype(np.float32), x, *places[name])
            for x, result in ((0.0, theory), (1 + _GAP, run))
            for name in places
            for frame, image in enumerate(result[name].values)
        ]
        self._maps.data = dict(
            zip(self._maps.data, map(list, zip(*rows, strict=True)), strict=True)
        )
        size = np.abs(linear_span([theory.Q.values, theory.M.values], margin=0)).max()
        self._scale.update(low=-size, high=size)
        _name_ticks(self.figure.yaxis[0], {0.5: "Q", 1 + _GAP + height / 2: "M"})
        self.frame((0, 2 + _GAP), (0, 1 + _GAP + height))


def _name_ticks(axis: Any, names: dict[float, str]) -> None:
    axis.update(ticker=FixedTicker(ticks=list(names)), major_label_overrides=names)


class Traces(Canvas):
    """One quantity per unit against time: the ODE as lines, SGD as points of the same colour."""

    def __init__(self, name: str, y_scale: str, film: Film) -> None:
        super().__init__(name, "log", y_scale)
        self._lines = self.source(f"{name}_ode", "x", "y", "colour")
        self._points = self.source(f"{name}_sgd", "x", "y", "colour")
        self.figure.multi_line("x", "y", color="colour", line_width=2, source=self._lines)
        self.figure.scatter("x", "y", color="colour", size=4.5, source=self._points)
        film.add_cursor(self)

    def draw(self, x: Array, theory: Array, run: Array, y_span: tuple[float, float]) -> None:
        colours = [SERIES[unit % len(SERIES)] for unit in range(theory.shape[1])]
        self._lines.data = {
            "x": [x[1:]] * len(colours),
            "y": list(theory[1:].T.copy()),
            "colour": colours,
        }
        shown = slice(1, None, _FRAMES_BETWEEN_POINTS)
        self._points.data = {
            "x": np.repeat(x[shown], len(colours)),
            "y": run[shown].ravel(),
            "colour": colours * x[shown].size,
        }
        self.frame((x[1], 1.25 * x[-1]), y_span)


class OverlapPlot(Traces):
    def __init__(self, film: Film) -> None:
        super().__init__("overlap", "log", film)
        self._chance = Span(
            dimension="width", line_color=REFERENCE, line_dash="dashed", line_width=1.5
        )
        self.figure.add_layout(self._chance)

    def show(self, theory: xr.Dataset, run: xr.Dataset, clock: str) -> None:
        self.label(CLOCK_LABELS[clock], "best |cosine|")
        chance, cosines = theory.d**-0.5, best_cosines(theory)
        self._chance.location = chance
        lowest = max(log_span([cosines[0], [chance]])[0], chance / 30)
        self.draw(theory[clock].values, cosines, best_cosines(run), (lowest, 1.3))


class SecondLayerPlot(Traces):
    def __init__(self, film: Film) -> None:
        super().__init__("second_layer", "linear", film)

    def show(self, theory: xr.Dataset, run: xr.Dataset, clock: str) -> None:
        self.label(CLOCK_LABELS[clock], "output weights a")
        span = linear_span([theory.a.values, [0]])
        self.draw(theory[clock].values, theory.a.values, run.a.values, span)


class MovingUnits(Canvas):
    """Units as points in a plane, over the trails that the ODE gives them."""

    def __init__(self, name: str, film: Film) -> None:
        super().__init__(name, "linear", "linear")
        self._trails = self.source(f"{name}_trails", "x", "y")
        self._ode, self._sgd = (
            self.source(f"{name}_{n}", "frame", "x", "y") for n in ("ode", "sgd")
        )
        plot, ring = self.figure, {"fill_color": None, "line_width": 2.5, "size": 14}
        plot.multi_line("x", "y", source=self._trails, color=THEORY, alpha=0.6, line_width=2)
        on_top = {"level": "annotation"}
        plot.scatter(
            "x", "y", source=self._ode, view=film.view(), line_color=THEORY, **ring, **on_top
        )
        plot.scatter(
            "x", "y", source=self._sgd, view=film.view(), color=SIMULATION, size=8, **on_top
        )

    def move(self, theory: tuple[Array, Array], run: tuple[Array, Array]) -> None:
        self._trails.data = {"x": list(theory[0].T.copy()), "y": list(theory[1].T.copy())}
        self._ode.data, self._sgd.data = (frames(x=x, y=y) for x, y in (theory, run))


class TeacherPlane(MovingUnits):
    def __init__(self, film: Film) -> None:
        super().__init__("plane", film)
        self._teachers = self.source("plane_teachers", "x", "y")
        teachers = {"source": self._teachers, "color": REFERENCE}
        self.figure.segment(0, 0, "x", "y", line_width=2, **teachers)
        self.figure.scatter("x", "y", marker="star", size=16, **teachers)

    def show(self, theory: xr.Dataset, run: xr.Dataset) -> None:
        single = theory.sizes["teacher"] == 1
        self.label(
            "overlap with teacher 1", "norm outside it" if single else "overlap with teacher 2"
        )
        self._teachers.data = {"x": [1], "y": [0]} if single else {"x": [1, 0], "y": [0, 1]}
        path = in_teacher_plane(theory)
        self.move(path, in_teacher_plane(run))
        self.frame(*(linear_span([coordinate, [0, 1]]) for coordinate in path))


class Density(Canvas):
    def __init__(self, film: Film) -> None:
        super().__init__("density", "linear", "linear")
        self.label("overlap with teacher 1", "overlap with teacher 2")
        self._maps = self.source("density_maps", "frame", "image", "corner", "side")
        self._units = self.source("density_sgd", "frame", "x", "y")
        plot, shades = self.figure, [f"{THEORY}{round(255 * n / 32):02x}" for n in range(33)]
        shape = {"x": "corner", "y": "corner", "dw": "side", "dh": "side"}
        scale = LinearColorMapper(palette=shades, low=0, high=255)
        plot.image("image", **shape, color_mapper=scale, source=self._maps, view=film.view())
        plot.segment([0, 0], [0, 0], [1, 0], [0, 1], color=REFERENCE, line_width=2)
        plot.scatter([1, 0], [0, 1], marker="star", size=16, color=REFERENCE)
        plot.scatter("x", "y", color=SIMULATION, size=5, source=self._units, view=film.view())

    def show(self, field: xr.Dataset, run: xr.Dataset | None) -> None:
        if run is None:
            clear(self._units)
        else:
            self._units.data = frames(x=run.M.values[:, 0], y=run.M.values[:, 1])
        if not self.is_new(field):
            return
        low, high = linear_span([field.m.values, [-0.3, 1.2]])
        images = []
        for units in np.nan_to_num(field.m.values, nan=2 * high):
            counts = np.histogram2d(units[:, 1], units[:, 0], _DENSITY_BINS, [(low, high)] * 2)[0]
            blurred = _BLUR @ counts @ _BLUR
            images.append((255 * np.sqrt(blurred / max(blurred.max(), 1e-9))).astype(np.uint8))
        placed = {"corner": [low] * len(images), "side": [high - low] * len(images)}
        self._maps.data = {"frame": list(range(len(images))), "image": images, **placed}
        self.frame((low, high), (low, high))


class Portrait(MovingUnits):
    def __init__(self, film: Film) -> None:
        super().__init__("portrait", film)
        self.label("overlap m", "squared norm q")
        self._arrows = self.source("portrait_arrows", "x", "y")
        self._fixed = self.source("portrait_fixed", "m", "q", "kind", "fill")
        plot, m = self.figure, np.linspace(-32, 32, 2001) ** 3 / 1024
        plot.varea(m, -100, m * m, color=REFERENCE, alpha=0.15, level="underlay")
        plot.multi_line("x", "y", source=self._arrows, color=REFERENCE, level="underlay")
        style = {"marker": "square", "size": 10, "color": SERIES[2], "line_width": 2}
        fixed = plot.scatter("m", "q", fill_alpha="fill", source=self._fixed, **style)
        plot.add_tools(
            HoverTool(renderers=[fixed], tooltips="@kind: m = @m, q = @q", visible=False)
        )

    def show(self, theory: xr.Dataset, run: xr.Dataset, portrait: xr.Dataset) -> None:
        self.move(*((each.M.values[:, 0], each.Q.values[:, 0]) for each in (theory, run)))
        size = np.array([2 * portrait.top**0.5, portrait.top])
        heading = np.exp(1j * np.angle((portrait.velocity.values / size) @ [1, 1j]))
        barb = 0.02 - 0.014 * np.exp(0.5j)
        arrows = heading[:, None] * np.array([-0.02, 0.02, barb, 0.02, barb.conjugate()])
        x, y = (portrait.position.values[:, n, None] for n in (0, 1))
        self._arrows.data = {
            "x": list(x + size[0] * arrows.real),
            "y": list(y + size[1] * arrows.imag),
        }
        m, q = portrait.fixed_point.values.T.round(3) + 0.0
        kinds = portrait.kind.values.tolist()
        self._fixed.data = {
            "m": m,
            "q": q,
            "kind": kinds,
            "fill": [int(k == "stable") for k in kinds],
        }
        self.frame((-0.53 * size[0], 0.53 * size[0]), (-0.05 * size[1], size[1]))
