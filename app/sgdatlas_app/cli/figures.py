"""What `sgdatlas plot` does, and says."""

import math
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import typer

from sgdatlas.model.settings import refuse
from sgdatlas.plots.chart import Axis, Chart
from sgdatlas.plots.labels import value_text
from sgdatlas.plots.output.seals import is_sealed, sealed
from sgdatlas.plots.output.table import to_csv
from sgdatlas.plots.summaries import thinned
from sgdatlas.studies.result_files import load
from sgdatlas.studies.writing import check_writable, has_content, in_the_way, write_atomically

_KINDS = ("pdf", "svg", "png", "csv")
_SIZES = {"one-column": (3.4, 2.9), "two-column": (7.0, 4.2)}
_LEAST_INCHES, _MOST_INCHES = 1.5, 20


def _pair(text: str, between: str) -> tuple[float, float]:
    try:
        first, second = map(float, text.split(between))
    except ValueError:
        return math.nan, math.nan
    return first, second


def inches_of(size: str) -> tuple[float, float]:
    inches = _SIZES.get(size.lower()) or _pair(size.lower().replace("×", "x"), "x")
    if not all(_LEAST_INCHES <= side <= _MOST_INCHES for side in inches):
        sides = f"from {_LEAST_INCHES} to {_MOST_INCHES} inches, such as 5x3.5"
        raise refuse("--size", size, f"{', '.join(_SIZES)}, or a width and a height {sides}")
    return inches


class AxisOptions(NamedTuple):
    side: str
    label: str | None
    scale: str | None
    span: tuple[float, float] | None

    @classmethod
    def parse(
        cls, side: str, label: str | None, scale: str | None, limits: str | None
    ) -> "AxisOptions":
        if scale not in (None, "log", "linear"):
            raise refuse(f"--{side}scale", scale, "log or linear")
        span = None if limits is None else _pair(limits, ",")
        if span and not -math.inf < span[0] < span[1] < math.inf:
            raise refuse(f"--{side}lim", limits, "a lower and a higher number, such as 0.1,100")
        return cls(side, label, scale, span)

    def applied(self, axis: Axis) -> Axis:
        if self.scale not in (None, axis.scale):
            if axis.ticks is not None and 0 in axis.ticks:
                raise ValueError(f"--{self.side}scale: this axis lists values, and has no scale")
            axis = axis._replace(scale=self.scale, span=None)
        if self.span and axis.is_log and self.span[0] <= 0:
            remedy = f"start above 0, or add --{self.side}scale linear"
            raise ValueError(f"--{self.side}lim: this axis is logarithmic: {remedy}")
        label = axis.label if self.label is None else self.label
        return axis._replace(label=label, span=self.span or axis.span)


class Look(NamedTuple):
    title: str | None
    inches: tuple[float, float]
    x: AxisOptions
    y: AxisOptions

    def applied(self, chart: Chart) -> Chart:
        """A title of the user's own is the whole heading."""
        chart = replace(chart, x=self.x.applied(chart.x), y=self.y.applied(chart.y))
        return chart if self.title is None else replace(chart, title=self.title, where=())


def _fixed(at: list[str]) -> dict[str, str]:
    for text in at:
        if "=" not in text:
            raise refuse("--at", text, "NAME=VALUE, such as noise=0.1")
    return {name.strip(): value.strip() for name, _, value in (text.partition("=") for text in at)}


def plot_results(
    paths: list[Path],
    output: Path,
    y: str | None,
    x: str | None,
    at: list[str],
    labels: list[str],
    look: Look,
    overwrite: bool,
) -> None:
    if (kind := output.suffix[1:].lower()) not in _KINDS:
        raise ValueError(f"{output}: end the name of the figure in .{', .'.join(_KINDS)}")
    if labels and not len(labels) == len(paths) > 1:
        raise ValueError("--label tells several results apart: give it once for each of them")
    check_writable(output)
    if not overwrite and has_content(output) and not is_sealed(output.read_bytes(), kind):
        raise in_the_way(output, "was not drawn by this command, or was edited", "--overwrite")
    fixed, results = _fixed(at), [load(path) for path in paths]

    # Imported here so that a bad option or file does not wait for numba, HoloViews and matplotlib.
    from sgdatlas.plots.output.paper import Rendered, render
    from sgdatlas.plots.plan import Plan

    try:
        plan = Plan(results, y, x, fixed, labels)
        planned = plan.chart()
    except ValueError as error:
        raise ValueError(f"{', '.join(map(str, paths))}: {error}") from None
    chart = look.applied(planned)
    made = Rendered(to_csv(chart)) if kind == "csv" else render(chart, kind, look.inches)
    write_atomically(output, sealed(made.data, kind))
    where = f" at {', '.join(planned.where)}" * bool(planned.where)
    typer.echo(f"Drew {output}{where}. {chart.note}".rstrip())
    if chart.caveat:
        typer.echo(chart.warning, err=True)
    for name, values in plan.choices.items():
        listed = ", ".join(map(value_text, values[thinned(values.size, 8)]))
        typer.echo(
            f"It shows one {name} of {values.size}: choose with --at {name}=VALUE ({listed})."
        )
    if made.warning:
        typer.echo(made.warning, err=True)
