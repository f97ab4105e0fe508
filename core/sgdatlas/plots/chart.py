"""One plot, as plain values that any of the outputs can draw."""

import math
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from sgdatlas.numerics.jit import Array
from sgdatlas.plots.marks import Band, Cells, Mark, Points, ReferenceLine, edges_of

Span = tuple[float, float]

_LETTERS_IN_A_LINE = 64  # of a heading


class Axis(NamedTuple):
    """Without a `span` it fits the marks. `ticks` names places, and with none there is no axis."""

    label: str
    scale: str = "linear"
    span: Span | None = None
    ticks: Mapping[float, str] | None = None

    @property
    def is_log(self) -> bool:
        return self.scale == "log"

    def drawable(self, values: Array) -> Array:
        return np.where(np.isfinite(values) & ((values > 0) | (not self.is_log)), values, np.nan)

    def reach(self, ends: Array) -> Array:
        """Send the ends of bars and bands that this axis cannot show well out of its span."""
        assert self.span
        low, high = sorted(self.span)
        room = 100 * (high - low)
        return np.clip(
            ends, *((low / 1e6, high * 1e6) if self.is_log else (low - room, high + room))
        )


class Film(NamedTuple):
    """Marks that move: `marks(n)` are those at `times[n]`, a moment that `caption(n)` names."""

    times: Array
    marks: Callable[[int], Sequence[Mark]]
    caption: Callable[[int], str]


class Key(NamedTuple):
    shape: str
    colour: str
    name: str


@dataclass(frozen=True, eq=False)
class Chart:
    """`where` says which part of a result this is. `note` is for a caption, and is not drawn.

    A `caveat` says that a theory in it does not hold. It goes wherever the chart goes.
    """

    title: str
    x: Axis
    y: Axis
    marks: Sequence[Mark]
    note: str = ""
    where: Sequence[str] = ()
    film: Film | None = None
    caveat: str = ""

    @property
    def warning(self) -> str:
        return f"Warning: {self.caveat}." * bool(self.caveat)

    @property
    def heading(self) -> str:
        warning = textwrap.fill(textwrap.shorten(self.warning, 240), _LETTERS_IN_A_LINE)
        return "\n".join(filter(None, (self.title, ", ".join(self.where), warning)))

    def plus(self, *marks: Mark) -> "Chart":
        return replace(self, marks=[*self.marks, *marks])

    def framed(self, x: Span | None = None, y: Span | None = None) -> "Chart":
        across, up = (a._replace(span=span or a.span) for a, span in ((self.x, x), (self.y, y)))
        return replace(self, x=across, y=up)

    def changed(self, change: Callable[[Sequence[Mark]], Sequence[Mark]]) -> "Chart":
        """Apply `change` to the marks, and to those of every moment."""
        if (film := self.film) is None:
            return replace(self, marks=change(self.marks))
        moving = film._replace(marks=lambda moment: change(film.marks(moment)))
        return replace(self, marks=change(self.marks), film=moving)

    def without_theory(self) -> "Chart":
        return self.changed(lambda marks: [mark for mark in marks if not mark.is_theory])

    def still(self, moment: int = -1) -> "Chart":
        if self.film is None:
            return self
        marks, where = [*self.marks, *self.film.marks(moment)], self.film.caption(moment)
        return replace(self, marks=marks, where=[*self.where, where], film=None)

    def drawn(self) -> "Chart":
        """Return exactly what is drawn: with spans, and with NaN for what cannot show."""

        chart = self.changed(lambda marks: [_placed(mark, self.x, self.y) for mark in marks])
        if self.x.span and self.y.span:
            return chart
        marks = chart.still().marks
        return chart.framed(
            self.x.span or _fit(self.x, marks, 0), self.y.span or _fit(self.y, marks, 1)
        )

    def legend(self) -> list[Key]:
        keys: dict[str, Key] = {}
        for mark in self.still().marks:
            if isinstance(mark, Cells):
                for kind, colour in zip(mark.kinds, mark.shades.palette, strict=False):
                    keys.setdefault(kind, Key("box", colour, kind))
            elif mark.listed and mark.name:
                keys.setdefault(mark.name, Key(mark.shape, mark.colour, mark.name))
        return list(keys.values())


def _placed(mark: Mark, across: Axis, up: Axis) -> Mark:
    if isinstance(mark, Cells):
        sides = zip(mark.edges, (mark.x, mark.y), (across, up), strict=True)
        x, y = (edges_of(at, axis.is_log) if own is None else own for own, at, axis in sides)
        return replace(mark, edges=(np.asarray(x, float), np.asarray(y, float)))
    x, y = across.drawable(mark.x), up.drawable(mark.y)
    if isinstance(mark, ReferenceLine):
        return replace(mark, x=x, y=y)
    hidden = np.isnan(x + y)
    return replace(mark, x=np.where(hidden, np.nan, x), y=np.where(hidden, np.nan, y))


def _fit(axis: Axis, marks: Sequence[Mark], side: int) -> Span:
    """Areas fill the plot to its edges. Curves and points get some room."""
    edges = [mark.edges[side] for mark in marks if isinstance(mark, Cells)]
    if edges:
        return float(np.concatenate(edges).min()), float(np.concatenate(edges).max())
    places = [(mark.x, mark.y)[side] for mark in marks]
    if not axis.is_log:
        bars = [(m.low, m.high) for m in marks if side and isinstance(m, Points | Band)]
        return linear_span([*places, *bars], 0.06 if side else 0.03, trim=bool(side))
    known = np.concatenate([[], *places])
    if side or np.isnan(known).all():
        return log_span(places)
    return float(np.nanmin(known) / 1.2), float(np.nanmax(known) * 1.2)


def log_span(arrays: Iterable[Any]) -> Span:
    """Return limits around the positive finite values, snapped to half decades to hold still."""
    values = np.concatenate([[], *(np.ravel(array) for array in arrays)])
    values = values[np.isfinite(values) & (values > 0)]
    logs = np.log10(values if values.size else [1.0]).clip(-290, 290)
    return 10 ** (math.floor(2 * logs.min() - 0.1) / 2), 10 ** (math.ceil(2 * logs.max() + 0.1) / 2)


def linear_span(arrays: Iterable[Any], margin: float = 0.1, trim: bool = True) -> Span:
    """Return limits around the finite values. `trim` leaves out a blow-up's last few."""
    values = np.concatenate([[], *(np.ravel(array) for array in arrays)])
    values = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    if trim:
        values = values[np.abs(values) <= 30 * max(1, np.quantile(np.abs(values), 0.75))]
    room = margin * np.ptp(values) if np.ptp(values) else 0.1 * max(1, abs(values[0]))
    return float(values.min() - room), float(values.max() + room)


def around(span: Span, value: float, leap: float = 1.5) -> Span:
    """Widen limits to hold a positive value. They move by leaps, so that they mostly hold still."""
    low, high = span
    while value > high:
        high *= leap
    while value < low:
        low /= leap
    return low, high
