"""What the views of the Limits page share."""

from sgdatlas import Setup, hermite
from sgdatlas.online.limits import Approach
from sgdatlas_app.plots.canvas import THEORY
from sgdatlas_app.plots.series import Curve, Points
from sgdatlas_app.state import State

# From pale to deep, as SGD nears its limit.
LADDER = ("#e8c547", "#f0a030", "#dd6b20", "#b03a2e")


def problem_of(state: State) -> Setup:
    student = (
        hermite(0, 1, 0.5, 0.3) if state.limits_activation == "cubic" else state.limits_activation
    )
    return Setup(student, r=2, seed=state.seed)


def risk_series(
    found: Approach, clock: str, names: list[str], limit: str
) -> tuple[list[Curve], list[Points], list]:
    """Return the limit's curve, each ensemble's mean risk, and their legend."""
    curves = (
        [] if found.limit is None else [Curve(found.limit[clock], found.limit.excess_risk, limit)]
    )
    points = [
        Points(runs[clock].values, runs.excess_risk.values.mean(axis=0), name, colour, size=5.5)
        for runs, name, colour in zip(found.runs, names, LADDER, strict=False)
    ]
    return (
        curves,
        points,
        [("line", THEORY, limit)] * len(curves) + [("dot", p.colour, p.name) for p in points],
    )
