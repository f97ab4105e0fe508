"""One unit on the sphere: samples against d, the paths of its overlap, and what speeds it up."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from sgdatlas.experiments.exponents import PowerLaw, fit_power_law
from sgdatlas.experiments.family import THRESHOLD, Family
from sgdatlas.plots.chart import Axis, Chart, log_span
from sgdatlas.plots.labels import axis_label, number, raised
from sgdatlas.plots.marks import (
    Band,
    Cells,
    Curve,
    Mark,
    Points,
    ReferenceLine,
    Shades,
    joined,
    kinds_of_cells,
)
from sgdatlas.plots.style import (
    FALLING,
    NEVER,
    REFERENCE,
    SECOND_THEORY,
    SERIES,
    SIMULATION,
    THEORY,
)
from sgdatlas.plots.summaries import censored_points, mean_points, median_points
from sgdatlas.plots.views.view import view

_DIMENSION, _PER_DIMENSION = Axis(axis_label("d"), "log"), Axis("n/d at escape", "log")
_MOST_SAMPLES_PER_DIM = 1e12
_FITTED_DIMENSIONS = 5  # the largest ones, where the start's corrections matter least
_FEWEST_DIMENSIONS = 4
_NO_LAW = "no power law"
_STEPS_PER_BIN = 16
_ROUNDING = 1e-6  # of a chance
_NO_THEORY = "ODE, but steps are too large for it"
_METHODS = {
    "plain": ("plain SGD, best γ", SIMULATION),
    "oracle": ("oracle schedule", SERIES[5]),
    "smoothing": ("smoothed loss, best γ", SERIES[2]),
    "chosen": ("chosen loss and lookahead, best γ", SERIES[3]),
}


def _flow(theory: xr.Dataset, heights: Any) -> list[Mark]:
    """Name each stretch of the line after the theory that holds there."""
    d = theory.d.values
    stepped, holds = (
        theory[name].values.astype(bool) if name in theory else np.full(d.size, usual)
        for name, usual in (("stepped", False), ("holds", True))
    )
    stretches = (
        ("ODE", holds & ~stepped, "solid"),
        ("finite steps", holds & stepped, "dashed"),
        (_NO_THEORY, ~holds, "dotted"),
    )
    return [
        Curve(d, np.where(own | np.append(False, own[:-1]), heights, np.nan), name, dash=dash)
        for name, own, dash in stretches
        if own.any()
    ]


@view("samples_per_dim", "ode diffusion trusted", "d")
def against_d(theory: xr.Dataset) -> Chart:
    d, trusted = theory.d.values, theory.trusted.values.astype(bool)
    ode, mean = theory.ode.values / d, theory.diffusion.values / d
    marks = [
        *_flow(theory, ode),
        Curve(d, np.where(trusted, mean, np.nan), "diffusion", SECOND_THEORY),
        *[Curve(d, mean, "diffusion, not trusted", SECOND_THEORY, "dashed", 2)]
        * (not trusted.all()),
    ]
    note = "Steps are small enough for the diffusion at every d."
    if (doubtful := d[~trusted]).size:
        where = f"from d = {number(doubtful[0])} to {number(doubtful[-1])}"
        note = f"Single large steps matter {where}: do not trust the diffusion there."
    note += " The ODE never escapes where it has no line." * bool(np.isinf(ode).any())
    low, high = log_span([ode, mean])
    up = _PER_DIMENSION._replace(span=(low, min(high, low * 1e16)))
    return Chart("Samples to escape", _DIMENSION, up, marks, note)


@view("samples_per_dim", "samples_per_dim trusted", "d gamma")
def escape_map(found: xr.Dataset) -> Chart:
    rates, d, values = found.gamma.values, found.d.values, found.samples_per_dim.values
    too_many, beyond = f"over {number(_MOST_SAMPLES_PER_DIM)}", values >= _MOST_SAMPLES_PER_DIM
    shades = Shades(FALLING, log_span([values[~beyond]]), _PER_DIMENSION.label, "log")

    def describe(row: int, column: int) -> str:
        cell = f"γ = {number(rates[column])}, d = {number(d[row])}"
        return f"{cell}: n/d = {number(values[row, column])}"

    doubtful = ~found.trusted.values.astype(bool) & ~np.isnan(values)
    shared: Any = {"name": shades.label, "describe": describe, "faint": doubtful}
    marks = [
        Cells(rates, d, values=np.where(beyond, np.nan, values), shades=shades, **shared),
        kinds_of_cells(rates, d, np.where(beyond, too_many, ""), {too_many: NEVER}, **shared),
        *[Band([], [], "faint: not trusted", FALLING[170])] * bool(doubtful.any()),
    ]
    return Chart(
        "Samples to escape, by the diffusion", Axis(axis_label("gamma"), "log"), _DIMENSION, marks
    )


def _is_ladder(trials: xr.Dataset) -> bool:
    return "series" in trials.coords and not trials.series.isin(list(_METHODS)[1:]).any()


def _finished(trials: xr.Dataset) -> xr.Dataset:
    return trials.isel(trial=trials.samples.notnull().all("run")).transpose("run", "trial", ...)


def _censored(d: Any, runs: Any, horizons: Any, colour: str) -> list[Mark]:
    found = [
        replace(m, listed=False) for m in censored_points(d, runs, horizons, "censored", colour)
    ]
    return [*found, *[Points([], [], "censored runs", REFERENCE, marker="triangle")] * len(found)]


def law_of(family: Family) -> str:
    if family.exponent is None or family.power < family.matched_power:
        return _NO_LAW
    power = 1 + family.power + family.matched_power
    return f"d{raised(power) * (power != 1)}" + " log d" * (family.exponent == 2)


def _sgd_fit(ladder: xr.Dataset) -> tuple[Any, PowerLaw | None]:
    """Return the largest d at which most runs escaped, and the fit, if there are enough of them."""
    ladder = ladder.isel(trial=slice(-_FITTED_DIMENSIONS, None))
    d, samples = ladder.d.values, ladder.samples.values
    if (np.isfinite(samples).mean(axis=0) > 0.5).sum() < _FEWEST_DIMENSIONS:
        return d, None
    return d, fit_power_law(d, samples, ladder.horizon.values)


@view("samples", "samples horizon", "run trial", when=_is_ladder)
def fitted_exponent(ladder: xr.Dataset, name: str = "", colour: str = "") -> Chart:
    """SGD's samples with their fitted exponent, and a line of the predicted shape through them.

    Where SGD reaches too few d, the exponent is that of the diffusion.
    """
    family = Family.of(ladder)
    ladder, law = _finished(ladder), law_of(family)
    colour = colour or SERIES[((family.exponent or 0) - 1) % len(SERIES)]
    d, samples, horizons = ladder.d.values, ladder.samples.values, ladder.horizon.values
    marks, (fitted, fit) = _censored(d, samples, horizons, colour), _sgd_fit(ladder)
    means = ladder.expected.dropna("dimension") if "expected" in ladder else xr.DataArray([])
    found = "too few d to fit"
    if fit:
        found = f"{fit.exponent:z.2f} ± {max(fit.error, 0.01):.2f}"
        middle, reach = np.exp(np.log(fitted).mean()), np.geomspace(d[0], 3 * d[-1], 20)
        shape = family.predicted(reach) / family.predicted(middle)
        line = fit.prefactor * middle**fit.exponent * shape
        marks += [Curve(reach, line, law, colour, width=1.5, listed=False)] * (law != _NO_LAW)
    elif ladder.attrs.get("status") == "running":
        found = "under way"
    elif (last := means[np.isfinite(means)][-_FITTED_DIMENSIONS:]).size >= _FEWEST_DIMENSIONS:
        slope = np.polyfit(np.log(last.dimension), np.log(last), 1)[0]
        found = f"{slope:z.2f} by the diffusion"
        marks += [
            Curve(means.dimension, means, "diffusion", colour, "dashed", 1.5, listed=False),
            Curve([], [], "diffusion, where SGD is too dear", REFERENCE, "dashed"),
        ]
    title = ", ".join(filter(None, (name, f"k* = {family.exponent or 'none'}")))
    points = median_points(d, samples, f"{title}: {found}, predicted {law}", colour, horizons)
    note = (
        "Medians and quartiles. Solid lines have the predicted shape; "
        "± is a 95% interval from the four or five largest d."
    )
    up = Axis("samples n at escape", "log")
    return Chart("Fitted exponents", _DIMENSION, up, [points, *marks], note)


@view("samples_per_dim", "samples horizon", "run trial", when=_is_ladder)
def ladder_means(ladder: xr.Dataset) -> Chart:
    """A mean that counts censored runs at their horizon is only a lower bound, and is marked so."""
    ladder = _finished(ladder)
    d, samples = ladder.d.values, ladder.samples.values
    means = mean_points(d, np.minimum(samples, ladder.horizon.values) / d, "SGD mean")
    whole = np.isfinite(samples).all(axis=0)
    marks = [replace(means, y=np.where(whole, means.y, np.nan))]
    if not whole.all():
        marks.append(
            Points(d[~whole], means.y[~whole], "SGD mean, at least", marker="triangle", size=10)
        )
    return Chart("Samples to escape", _DIMENSION, _PER_DIMENSION, marks)


@view(
    "samples_per_dim", "samples horizon", "run trial", when=lambda found: "series" in found.coords
)
def speed_ups(trials: xr.Dataset) -> Chart:
    present = [series for series in _METHODS if series in trials.series]
    trials, marks, censored = _finished(trials), list[Mark](), []
    for series in present:
        name, colour = _METHODS[series]
        own = trials.isel(trial=trials.series == series)
        d = own.d.values
        runs, horizons = own.samples.values / d, own.horizon.values / d
        points = median_points(d, runs, name, colour, horizons)
        # For k* = 2 the oracle lands on top of plain SGD.
        marks += [replace(points, size=13 if series == "plain" else 8), joined(points)]
        censored += _censored(d, runs, horizons, colour)
    note = (
        "Medians and quartiles. The oracle reads the true m and maximises the drift alone, "
        "so a larger fixed γ, whose noise helps, can beat it. Smoothing averages the "
        "correlation loss over a radius d^¼."
    )
    if "oracle" not in present:
        note = "Medians and quartiles. The oracle and smoothing need one polynomial activation."
    note += " Plain SGD has the square loss, and no lookahead." * ("chosen" in present)
    return Chart("The oracle and smoothing", _DIMENSION, _PER_DIMENSION, marks + censored, note)


@view("samples_per_dim", "annealed quenched sgd", "run p")
def against_width(found: xr.Dataset) -> Chart:
    p, means = found.p.values, found[["annealed", "quenched", "sgd"]].mean("run", skipna=False)
    marks: list[Mark] = [
        Curve(p, means.annealed, "ODE, annealed", dash="dashed"),
        Curve(p, means.quenched, "ODE, quenched"),
    ]
    if "diffusion" in found:
        spread = mean_points(p, found.diffusion.transpose("run", "p").values, "")
        means["diffusion"], is_trusted = ("p", spread.y), bool(found.trusted.all())
        name, dash = ("diffusion", "solid") if is_trusted else ("diffusion, not trusted", "dashed")
        marks += [
            Curve(p, spread.y, name, SECOND_THEORY, dash),
            Band(p, spread.y, name, SECOND_THEORY, spread.low, spread.high, is_theory=True),
        ]
    if not (is_too_dear := found.attrs.get("status") != "running" and found.sgd.isnull().all()):
        marks.append(mean_points(p, found.sgd.transpose("run", "p").values, "SGD mean"))
    note = f"Time for the risk to fall by {found.fall:.0%}, on the sphere with γ = p/20."
    note += " Bars and the band are standard errors."
    values = means.to_dataarray().values
    note += " SGD needs more steps per run at this d." * bool(is_too_dear)
    if np.isinf(values).any():
        note += " Where a point is missing, some runs did not escape."
    across = Axis(axis_label("p"), "log", (0.8 * p.min(), 1.25 * p.max()))
    up = Axis(_PER_DIMENSION.label, span=(0, 1.2 * values[np.isfinite(values)].max(initial=1)))
    return Chart("Width, in phase retrieval", across, up, marks, note)


def _horizon(found: xr.Dataset) -> Axis:
    return Axis(axis_label("t"), span=(float(found.t[0]), float(found.t[-1])))


@view("m", "ode survival", "t path", when=lambda found: "sgd" in found or "diffusion" in found)
def paths(found: xr.Dataset) -> Chart:
    t, is_real = found.t.values, "sgd" in found
    name, colour = ("SGD", SIMULATION) if is_real else ("diffusion", SECOND_THEORY)
    theory = "finite steps" if found.attrs.get("theory") == "steps" else "ODE"
    marks = [
        *(
            Curve(t, m, name, colour, width=1, alpha=0.5, is_theory=not is_real)
            for m in found[name.lower()].values
        ),
        Curve(t, found.ode, theory if found.attrs.get("holds", 1) else _NO_THEORY),
        *(ReferenceLine(np.nan, m, "escape") for m in (-THRESHOLD, THRESHOLD)),
    ]
    note = "SGD would need more steps per run, so the diffusion stands in for it." * (not is_real)
    up = Axis(axis_label("m"), span=(-1.05, 1.05))
    return Chart("Paths of the overlap", _horizon(found), up, marks, note)


@view("density", "survival", "t run?")
def escape_density(found: xr.Dataset) -> Chart:
    """The diffusion's density of escape times, over SGD's histogram."""
    t, note, alive = found.t.values, "", found.survival.values
    density = -np.gradient(alive, t).clip(max=0) * (alive[-1] < 1 - _ROUNDING)
    curves = [Curve(t, density, "diffusion", SECOND_THEORY)]
    if "escape" in found:
        times, edges = found.escape.dropna("run").values, t[::_STEPS_PER_BIN]
        heights = np.histogram(times, edges)[0] / max(1, times.size) / np.diff(edges)
        outline = np.repeat(edges, 2), np.pad(np.repeat(heights, 2), 1)
        curves.insert(0, Curve(*outline, "SGD", SIMULATION, width=2, is_theory=False))
        note = (
            f"{np.isinf(times).sum()} of {times.size} runs had not escaped by the end; "
            f"the diffusion expects {times.size * float(found.survival[-1]):.0f}."
        )
    note += " Single large steps matter here, so do not trust the diffusion." * (not found.trusted)
    top = 1.1 * max(curve.y.max() for curve in curves) or 1 / t[-1]
    up = Axis("density", span=(-0.02 * top, top))
    return Chart("Escape times", _horizon(found), up, curves, note.strip())


@view("drift", "drift critical_drift fixed_point stable critical_gamma", "m point")
def drift(found: xr.Dataset) -> Chart:
    zeros, stable = found.fixed_point.values, found.stable.values == 1
    marks = [
        ReferenceLine(np.nan, 0, "no drift", dash="solid", width=1, listed=False),
        Curve(found.m, found.drift, "b(m)"),
        *[Curve(found.m, found.critical_drift, "at the critical γ", REFERENCE, "dashed", 1.5)]
        * bool(found.critical_drift.notnull().any()),
        Points(zeros[stable], 0, "stable", THEORY, size=11, is_theory=True),
        *[Points(zeros[~stable], 0, "unstable", THEORY, fill=0, size=11, is_theory=True)]
        * (not stable.all()),
    ]
    critical = float(found.critical_gamma)
    side = "below: m = 1 attracts" if found.gamma < critical else "above: m = 1 repels"
    note = f"The critical γ is {number(critical)}. This γ is {side}, if Δ = 0."
    if not 0 < critical < np.inf:
        note = "With this loss and teacher, there is no critical γ."
    return Chart(
        "Drift", Axis(axis_label("m"), span=(-1.05, 1.05)), Axis("drift b(m)"), marks, note
    )
