"""A planted model at one point: its landscape, its graph, and the race between algorithms."""

from typing import Any

import numpy as np
import xarray as xr

from sgdatlas.plots.chart import Axis, Chart
from sgdatlas.plots.labels import axis_label
from sgdatlas.plots.marks import Curve, Mark, Points, ReferenceLine, joined
from sgdatlas.plots.style import REFERENCE, SECOND_THEORY, SERIES, SIMULATION, THEORY
from sgdatlas.plots.summaries import thinned
from sgdatlas.plots.views.view import view

_MOST_EDGES = 5000


def _overlap_label(found: xr.Dataset) -> str:
    if hasattr(found, "rho"):
        return "overlap m/ρ"
    return "overlap m" if hasattr(found, "delta3") else "overlap"


def _in_the_race(found: xr.Dataset, marks: list[Mark], lowest: float = 0) -> Chart:
    steps = "iterations, or Langevin steps" if hasattr(found, "delta3") else "iterations, or sweeps"
    up = Axis(_overlap_label(found), span=(lowest - 0.05, 1.05))
    return Chart("The race", Axis(steps, "log"), up, marks)


@view("free_entropy", "free_entropy peak overlap", "m start", alone=True)
def landscape(theory: xr.Dataset) -> Chart:
    heights, peaks, ends = theory.free_entropy.values, theory.peak.values, theory.overlap.values
    dip = heights[theory.m.values <= ends.max()].min()
    room = max(peaks.max() - dip, 0.05 * -heights[heights.size // 2], 1e-6)
    marks = [
        Curve(theory.m, heights, "free entropy", listed=False),
        Points(ends[0], peaks[0], "uninformed start ends here", SECOND_THEORY, size=9),
        Points(ends[1], peaks[1], "planted start", SECOND_THEORY, fill=0, size=15),
    ]
    up = Axis("free entropy", span=(dip - 0.6 * room, peaks.max() + 0.3 * room))
    return Chart("Free entropy", Axis(_overlap_label(theory)), up, marks)


@view("history", "history overlap free_energy free_energy_error", "step start", alone=True)
def population(theory: xr.Dataset) -> Chart:
    """A sparse graph has no landscape in one number, so show the planted fixed point's fate."""
    note = "It decays: no fixed point knows the truth."
    if theory.overlap.max():
        energy = f"{theory.free_energy:z.3f} ± {theory.free_energy_error:.3f}"
        note = f"Its free energy is {energy} from the uninformative one's. The lower dominates."
    curve = Curve(theory.step, theory["history"], "population dynamics", listed=False)
    x, y = Axis("sweeps of the population"), Axis("overlap", span=(-0.05, 1.05))
    return Chart("N = ∞, from the truth", x, y, [curve], note)


def kept_runners(found: xr.Dataset) -> xr.Dataset:
    return found.isel(runner=found.kept.values == 1) if "kept" in found else found


@view("overlap", "overlap converged", "runner step")
def race(found: xr.Dataset) -> Chart:
    found = kept_runners(found)
    steps, algorithms = found.step.values, found.algorithm.values
    colours = {algorithms[0]: SECOND_THEORY, algorithms[-1]: SIMULATION}
    marks: list[Mark] = [Points([], [], str(name), colour) for name, colour in colours.items()]
    marks.append(Points(np.nan, np.nan, "hollow: planted start", REFERENCE, fill=0))
    for run in found.overlap:
        is_planted = run.start.item() == "planted"
        look: Any = {"fill": not is_planted, "size": 6 + 2 * is_planted, "listed": False}
        points = Points(steps, run, run.runner.item(), colours[run.algorithm.item()], **look)
        marks += [points, joined(points)]
    lowest = min(0, np.nan_to_num(found.overlap.values).min())
    return _in_the_race(found, marks, lowest).framed(x=(0.85, 1.2 * steps[-1]))


@view("overlap", "overlap optimal_overlap", "start", alone=True)
def fixed_points(theory: xr.Dataset) -> Chart:
    look: Any = {"dash": "solid", "width": 2, "is_theory": True}
    name = "fixed points, N = ∞"
    return _in_the_race(
        theory, [ReferenceLine(np.nan, m, name, THEORY, **look) for m in theory.overlap.values]
    )


@view("m", "m mu", "t")
def langevin_curve(dynamics: xr.Dataset) -> Chart:
    curve = Curve(dynamics.t, dynamics.m, "Langevin, N = ∞")
    return Chart("Langevin dynamics", Axis(axis_label("t")), Axis(axis_label("m")), [curve])


@view("overlap", "m mu", "t")
def langevin_in_steps(dynamics: xr.Dataset, dt: float | None = None) -> Chart:
    """`dt` is the step of the race, where the theory was solved with another."""
    name = f"Langevin, N = ∞ from m₀ = {dynamics.m0:.2g}"
    steps = dynamics.t.values / (dt or dynamics.attrs["dt"])
    return _in_the_race(dynamics, [Curve(steps, dynamics.m, name, SERIES[5])])


@view("edges", "edges group", "edge end node")
def adjacency(graph: xr.Dataset) -> Chart:
    """The adjacency matrix, with the nodes in the order of their groups."""
    groups, edges = graph.group.values, graph.edges.dropna("edge").values.astype(int)
    rank, kept = np.argsort(np.argsort(groups, kind="stable")), thinned(len(edges), _MOST_EDGES)
    ends = np.concatenate([edges[kept], edges[kept, ::-1]]).T
    inside = groups[ends[0]] == groups[ends[1]]
    size = float(np.clip(150 / np.sqrt(kept.size + 1), 1.5, 6))
    marks = [
        Points(rank[ends[0, own]], rank[ends[1, own]], name, colour, size=size)
        for own, name, colour in (
            (inside, "within a group", SERIES[0]),
            (~inside, "across groups", SERIES[1]),
        )
    ]
    x, y = (
        Axis(f"{end}, in the order of groups", span=(-1, groups.size))
        for end in ("node", "neighbour")
    )
    note = f"{kept.size:,} of {len(edges):,} edges are drawn." * (kept.size < len(edges))
    return Chart("Edges of the graph", x, y, marks, note)
