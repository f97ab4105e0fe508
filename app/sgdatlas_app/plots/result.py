"""A sensible plot of any result: curves along one dimension, or cells over two."""

import itertools
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from sgdatlas.model.computation import unknown
from sgdatlas.model.settings import Number
from sgdatlas.numerics.jit import Array
from sgdatlas.studies.catalogue import computations
from sgdatlas_app.plots.canvas import (
    PHASE_COLOURS,
    REFERENCE,
    SERIES,
    SIMULATION,
    Canvas,
    linear_span,
    log_span,
    name_ticks,
    number,
)
from sgdatlas_app.plots.grid import GridPlot
from sgdatlas_app.plots.series import Curve, Points, SeriesPlot, joined

_SAMPLES = ("run", "repeat", "path")
_TIMES = ("t", "cell_t", "t_index", "step")
_LOG_RATIO = 20
_LEAST_CELLS_ACROSS = 5
_MOST_ALONG_A_CURVE, _MOST_POINTS, _MOST_CELLS_ACROSS = 2000, 60, 200
_NAMES = {
    "gamma": "learning rate γ",
    "p": "width p",
    "d": "dimension d",
    "t": "time t",
    "noise": "label noise Δ",
    "alpha": "α = n/d",
    "samples_per_dim": "n/d",
}
_SYMBOLS = {"gamma": "γ", "noise": "Δ", "alpha": "α"}


class Drawing(NamedTuple):
    plot: Canvas
    legend: list[tuple[str, str, str]]
    note: str


def variables_of(result: xr.Dataset) -> list[str]:
    """Return what can be drawn, with the computation's main variable first."""
    known = computations().get(str(result.attrs.get("computation")))
    usual = [*(known.shown if known else ()), "excess_risk", "samples"]
    names = [str(n) for n, v in result.items() if v.size > 1 and n not in ("failure", "status")]
    return sorted(names, key=lambda name: usual.index(name) if name in usual else len(usual))


def dimensions_of(values: xr.DataArray) -> list[str]:
    """Return what a variable can be drawn against, best first."""
    dims = [str(dim) for dim, size in values.sizes.items() if size > 1]
    along = [dim for dim in dims if dim not in _SAMPLES] or dims

    def rank(dim: str) -> tuple[bool, ...]:
        return dim in _TIMES, _places(values, dim).dtype != object, values.sizes[dim]  # type: ignore[return-value]

    return sorted(along, key=rank, reverse=True)


def draw(
    result: xr.Dataset, y: str | None = None, x: str | None = None, at: Mapping[str, str] = {}
) -> Drawing:
    """`at` fixes dimensions at the nearest value. Runs and repeats become a median."""
    names = variables_of(result)
    if not names:
        raise ValueError("it holds single values, so there is nothing to draw")
    if y is not None and y not in names:
        raise unknown("a variable that can be drawn", y, names)
    values = result[y or names[0]]
    values = values.isel({dim: _nearest(values, dim, text) for dim, text in at.items()})
    dims = dimensions_of(values)
    if not dims:
        raise ValueError(f"only one value of {values.name} is left, so there is nothing to draw")
    if x is not None and x not in dims:
        raise unknown(f"a dimension of {values.name}", x, dims)
    dims.sort(key=lambda dim: dim != x)
    values = values.squeeze()
    samples = [dim for dim in values.dims if dim not in dims]
    values = values.transpose(*samples, *dims[1:], dims[0])
    failed = result.attrs.get("failed_cells")
    notes = (
        [f"{failed} cells failed, and are left out."] if isinstance(failed, int) and failed else []
    )
    wide = len(dims) == 2 and values.sizes[dims[1]] >= _LEAST_CELLS_ACROSS
    if values.dtype.kind not in "biuf" or (wide and dims[0] not in _TIMES and x is None):
        return _cells(values, dims, notes)
    return _curves(values, dims, notes)


def _nearest(values: xr.DataArray, dim: str, text: str) -> int:
    if dim not in values.dims:
        raise unknown(f"a dimension of {values.name}", dim, map(str, values.dims))
    places = _places(values, dim).tolist()
    if isinstance(places[0], str):
        if text not in places:
            raise unknown(f"a value of {dim}", text, places)
        return places.index(text)
    return int(np.abs(np.array(places) - Number(dim, "", "", -1e300, 1e300).parse(text)).argmin())


def _coordinate(values: xr.DataArray, dim: str) -> str:
    """A dimension without values of its own takes those of the best coordinate along it."""
    along = [str(name) for name, found in values.coords.items() if found.dims == (dim,)]
    ranked = sorted(along, key=lambda name: (name == dim, np.unique(values[name]).size))
    return ranked[-1] if ranked else dim


def _places(values: xr.DataArray, dim: str) -> Array:
    found = values[_coordinate(values, dim)].values
    return found if found.dtype.kind in "iuf" else found.astype(str).astype(object)


def _name(name: object) -> str:
    plain = str(name).removeprefix("cell_").removesuffix("_index")
    return _NAMES.get(plain, plain.replace("_", " "))


def _setting(values: xr.DataArray, dim: str, position: int) -> str:
    name, value = _coordinate(values, dim), _places(values, dim)[position]
    return f"{_SYMBOLS.get(name, name)} = {value if isinstance(value, str) else number(value)}"


def _scale(values: Array, may_start_at_zero: bool = False) -> str:
    """Use a log scale for positive values that span well over a decade, unless evenly spaced."""
    if values.dtype.kind not in "iuf":
        return "linear"
    finite = values[np.isfinite(values)]
    positive = finite[finite > 0]
    if not positive.size or finite.min() < 0 or positive.size < 0.7 * finite.size:
        return "linear"
    if values.ndim == 1 and values.size > 2 and np.allclose(np.diff(finite, 2), 0, atol=1e-9):
        return "linear"
    whole = may_start_at_zero or positive.size == finite.size
    return "log" if whole and positive.max() > _LOG_RATIO * positive.min() else "linear"


def _summary(values: Array, own_axes: int) -> tuple[Array, Array, Array]:
    """Return the quartiles over the samples or, for yes and no, the share with its error."""
    runs = values.reshape(-1, *values.shape[values.ndim - own_axes :]).astype(float)
    with warnings.catch_warnings(action="ignore"):  # cells that failed in every repeat
        if np.isin(runs[~np.isnan(runs)], (0, 1)).all():
            share = np.nanmean(runs, axis=0)
            error = np.sqrt(share * (1 - share) / len(runs))
            return share - error, share, share + error
    known = np.maximum((~np.isnan(runs)).sum(axis=0) - 1, 0)
    ranks = np.rint(np.multiply.outer([0.25, 0.5, 0.75], known)).astype(int)
    return tuple(np.take_along_axis(np.sort(runs, axis=0), ranks, axis=0))


def _thinned(count: int, most: int) -> Array:
    return np.unique(np.linspace(0, count - 1, min(count, most)).round().astype(int))


def _curves(values: xr.DataArray, dims: list[str], notes: list[str]) -> Drawing:
    along, others = dims[0], dims[1:]
    is_sampled = values.ndim > len(dims)
    order = _thinned(values.sizes[along], _MOST_POINTS if is_sampled else _MOST_ALONG_A_CURVE)
    places = _places(values, along)
    is_text = places.dtype == object
    values = values.isel({along: order if is_text else np.argsort(places)[order]})
    shape = [values.sizes[dim] for dim in others]
    chosen = _thinned(total := int(np.prod(shape)), len(SERIES))
    if total > chosen.size:
        notes.append(f"{chosen.size} of {total} curves are drawn.")
    curves, points, legend = [], [], []
    for flat, colour in zip(
        chosen, SERIES if others or not is_sampled else [SIMULATION], strict=False
    ):
        place = dict(zip(others, map(int, np.unravel_index(flat, shape)), strict=True))
        own = values.isel(place)
        times = own.coords.get(along.removesuffix("_index"))
        x: Any = _places(own, along) if times is None or times.ndim != 1 else times.values
        x = np.arange(order.size) if is_text else x
        name = ", ".join(_setting(values, *pair) for pair in place.items()) or _name(values.name)
        low, middle, high = _summary(own.values, 1)
        if is_sampled or is_text:
            points.append(Points(x, middle, name, colour, low, high, size=6))
        if not is_text:
            curves.append(joined(points[-1]) if is_sampled else Curve(x, middle, name, colour))
        legend += [("dot" if points else "line", colour, name)] * bool(others)
    drawn: list[Any] = points or curves
    xs, ys = (np.array([series[axis] for series in drawn]) for axis in (0, 1))
    if np.isinf(ys).any():
        notes.append("Infinite values, from runs that diverged or never escaped, are left out.")
    if is_sampled:
        counted = values.size // (total * order.size)
        is_share = values.dtype == bool
        what = "share ± standard error" if is_share else "median and quartiles"
        legend.append(("dot", REFERENCE if others else SIMULATION, f"{what} of {counted} runs"))
    plot = SeriesPlot("result", _scale(xs[0], along in _TIMES), _scale(ys[None], True))
    plot.show((_name(_coordinate(values, along)), _name(values.name)), curves, points)
    if is_text:
        name_ticks(plot.figure.xaxis[0], dict(enumerate(_places(values, along))))
    return Drawing(plot, legend, " ".join(notes))


def _cells(values: xr.DataArray, dims: list[str], notes: list[str]) -> Drawing:
    if len(dims) != 2:
        raise ValueError(f"{values.name} is text, which needs two dimensions, not {dims}")
    for dim in dims:
        places, kept = _places(values, dim), _thinned(values.sizes[dim], _MOST_CELLS_ACROSS)
        values = values.isel({dim: kept if places.dtype == object else np.argsort(places)[kept]})
    x, y = (_places(values, dim) for dim in dims)
    legend: list[tuple[str, str, str]] = []
    if is_text := values.dtype.kind not in "biuf":
        texts = values.values.reshape(-1, y.size, x.size)[0].astype(str)
        kinds, shades = np.unique(texts, return_inverse=True)
        spare = itertools.cycle(SERIES)
        legend = [("box", PHASE_COLOURS.get(kind) or next(spare), kind) for kind in kinds[:50]]
        plot = GridPlot("result", (_scale(x), _scale(y), "linear"), [e[1] for e in legend])
        span = (-0.5, len(legend) - 0.5)
    else:
        shades = _summary(values.values, 2)[1]
        texts = np.vectorize(lambda value: number(value, "infinite"))(shades)
        scale = _scale(shades, True)
        span = log_span([shades]) if scale == "log" else linear_span([shades], 1e-3)
        span = max(span[0], 1e-12 * span[1]) if scale == "log" else span[0], span[1]
        plot = GridPlot("result", (_scale(x), _scale(y), scale), over=REFERENCE)
        legend += [("box", REFERENCE, "infinite: diverged, or never")] * bool(
            np.isinf(shades).any()
        )
        shades = np.clip(shades, span[0], 2 * span[1] - span[0])

    def describe(row: int, column: int) -> str:
        return f"{labels[0][column]}, {labels[1][row]}: {texts[row, column]}"

    labels = [[_setting(values, dim, n) for n in range(values.sizes[dim])] for dim in dims]
    plot.bar.update(visible=not is_text, title=_name(values.name))
    plot.label(*(_name(_coordinate(values, dim)) for dim in dims))
    plot.show(x, y, shades.reshape(y.size, x.size), span, describe)
    return Drawing(plot, legend, " ".join(notes))
