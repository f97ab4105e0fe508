"""The (γ, p) diagram, coloured by phase, final risk or escape time."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr
from bokeh.models import ColorBar, FixedTicker, HoverTool, LogColorMapper, Span
from bokeh.palettes import Viridis256

from sgdatlas.numerics.jit import Array
from sgdatlas_app.plots.canvas import (
    INK,
    IS_THEORY,
    ON_SCREEN_ONLY,
    PHASE_COLOURS,
    Canvas,
    log_span,
    log_ticks,
    number,
)
from sgdatlas_app.plots.grid import EDGES, UNKNOWN, cells_between, edges_of

_NOT_ESCAPED = PHASE_COLOURS["out of reach"]
_CRITICAL = ("diamond", "#ffffff", "critical γ")
_DIVERGED = ("box", PHASE_COLOURS["diverged"], "diverged")
LEGENDS = {
    "phase": [*(("box", colour, name) for name, colour in PHASE_COLOURS.items()), _CRITICAL],
    "risk": [_DIVERGED, _CRITICAL],
    "escape": [("box", _NOT_ESCAPED, "did not escape"), _DIVERGED, _CRITICAL],
}
_PALETTE = np.array(Viridis256[::-1])
_LOWEST_RISK = 1e-4  # of the target, so that a few converged cells do not use up the colours
_CELLS_PER_LETTER = 0.62


class DiagramPlot(Canvas):
    def __init__(self, on_pick: Callable[[float, int], None]) -> None:
        super().__init__("diagram")
        self._on_pick = on_pick
        self._diagram: xr.Dataset | None = None
        self._cells = self.source(
            "diagram_cells", *EDGES, "colour", "gamma", "p", "phase", "risk", "escape"
        )
        self._names = self.source("diagram_names", "gamma", "p", "name", "colour")
        self._critical = self.source("diagram_critical", "gamma", "p")
        plot = self.figure
        self.label("learning rate γ", "width p")
        plot.grid.visible, plot.yaxis.ticker = False, FixedTicker(ticks=[])
        cells = plot.quad(
            **{edge: edge for edge in EDGES}, color="colour", line_width=0.6, source=self._cells
        )
        plot.line(
            "gamma",
            "p",
            source=self._critical,
            tags=[IS_THEORY],
            color=INK,
            line_dash="dotted",
            line_width=1.5,
        )
        outlined = {"fill_color": "white", "line_color": INK}
        plot.scatter(
            "gamma",
            "p",
            source=self._critical,
            tags=[IS_THEORY],
            marker="diamond",
            size=13,
            **outlined,
        )
        names = plot.text(
            "gamma",
            "p",
            text="name",
            text_color="colour",
            anchor="center",
            text_font_size="14px",
            text_font_style="bold",
            source=self._names,
        )
        self.fit_lettering(names, 18)
        self._hairs = [
            Span(dimension=way, line_color=INK, line_alpha=0.6, tags=[ON_SCREEN_ONLY])
            for way in ("height", "width")
        ]
        for hair in self._hairs:
            plot.add_layout(hair)
        self.add_cursor()
        self._scale = LogColorMapper(palette=list(_PALETTE), low=1, high=10)
        self._bar = ColorBar(
            color_mapper=self._scale, height=10, visible=False, padding=8, **log_ticks()
        )
        plot.add_layout(self._bar, "below")
        facts = {"γ": "gamma", "p": "p", "phase": "phase", "final risk": "risk", "escape": "escape"}
        tooltips = [(label, f"@{column}") for label, column in facts.items()]
        plot.add_tools(HoverTool(renderers=[cells], tooltips=tooltips, limit=1, visible=False))
        self.on_tap(self._tapped)

    def point_at(self, x: float, y: float) -> None:
        super().point_at(x, y)
        self._hairs[0].location, self._hairs[1].location = x, y

    def show(self, diagram: xr.Dataset, colour_by: str, clock: str) -> None:
        if not self.is_new(diagram, colour_by, clock):
            return
        self._diagram = diagram
        rates, widths = diagram.gamma.values, diagram.p.values
        across, up = edges_of(rates), edges_of(widths)
        self.frame((across[0], across[-1]), (up[0], up[-1]))
        self.figure.yaxis.ticker.ticks = widths.tolist()

        phases, risks, escapes = (
            diagram[n].values for n in ("phase", "excess_risk", "escape_time")
        )
        if clock == "samples":
            escapes = escapes / diagram.horizon.values * diagram.samples_per_dim
        unit = "n/d" if clock == "samples" else "t"
        colours = np.vectorize(lambda phase: PHASE_COLOURS.get(phase, UNKNOWN))(phases)
        self._bar.visible = colour_by != "phase"
        if colour_by == "risk":
            floored = np.maximum(risks, _LOWEST_RISK * diagram.target_risk)
            colours = self._shade(floored, phases, "final excess risk")
        elif colour_by == "escape":
            colours = self._shade(escapes, phases, f"escape time, in {unit}")

        row, column = np.indices(phases.shape).reshape(2, -1)
        self._cells.data = cells_between(across, up) | {
            "colour": _from_nearest_known(colours, phases != "").ravel().tolist(),
            "gamma": [number(rate) for rate in rates[column]],
            "p": widths[row],
            "phase": [phase or "computing…" for phase in phases.flat],
            "risk": ["…" if np.isnan(risk) else number(risk, "diverged") for risk in risks.flat],
            "escape": [_escape_text(time, unit) for time in escapes.flat],
        }
        critical = diagram.critical_gamma.dropna("p")
        self._critical.data = {"gamma": critical.values, "p": critical.p.values}
        named = colour_by == "phase" and diagram.status == "completed"
        self._names.data = _region_names(phases if named else phases[:0], rates, widths)

    def _shade(self, values: Array, phases: Array, title: str) -> Array:
        low, high = log_span([values[phases != "diverged"]])
        self._scale.update(low=low, high=high)
        self._bar.title = title
        share = np.log(np.nan_to_num(values, nan=low).clip(low, high) / low) / np.log(high / low)
        return np.select(
            [phases == "", phases == "diverged", np.isinf(values)],
            [UNKNOWN, PHASE_COLOURS["diverged"], _NOT_ESCAPED],
            _PALETTE[np.rint(share * (_PALETTE.size - 1)).astype(int)],
        )

    def _tapped(self, x: float, y: float) -> None:
        if self._diagram is not None:
            rates, widths = self._diagram.gamma.values, self._diagram.p.values
            gamma = rates[np.searchsorted(edges_of(rates)[1:-1], x)]
            self._on_pick(float(gamma), int(widths[np.searchsorted(edges_of(widths)[1:-1], y)]))


def _escape_text(time: float, unit: str) -> str:
    if np.isfinite(time):
        return f"{unit} = {number(time)}"
    return "…" if np.isnan(time) else "did not escape"


def _from_nearest_known(colours: Array, known: Array) -> Array:
    """Paint cells still to come like their nearest known neighbour in the row."""
    columns = np.arange(known.shape[1])
    distance = np.where(known[:, None, :], np.abs(columns[:, None] - columns), columns.size)
    return np.take_along_axis(colours, distance.argmin(axis=2), axis=1)


def _region_names(phases: Array, rates: Array, widths: Array) -> dict[str, list[Any]]:
    """Write each phase's name on the middle one of the rows that have room for it."""
    places: dict[str, list[tuple[float, int]]] = {}
    for row, width in zip(phases, widths, strict=False):
        for phase, group in itertools.groupby(range(rates.size), row.__getitem__):
            run = list(group)
            if len(run) >= _CELLS_PER_LETTER * len(phase) + 1:
                places.setdefault(phase, []).append(
                    (np.sqrt(rates[run[0]] * rates[run[-1]]), width)
                )
    chosen = {phase: found[(len(found) - 1) // 2] for phase, found in places.items()}
    return {
        "gamma": [gamma for gamma, _ in chosen.values()],
        "p": [p for _, p in chosen.values()],
        "name": list(chosen),
        "colour": ["white" if phase == "diverged" else INK for phase in chosen],
    }
