"""The flow of one unit learning one teacher, in the plane of its overlap m and squared norm q."""

import numpy as np
import xarray as xr

from sgdatlas.engines.theory.equations.rates import equations_of
from sgdatlas.model.computation import Cost, computation
from sgdatlas.model.settings import Number
from sgdatlas.model.setup import SETUP, Setup, check_one_pass, has_biases, student_of
from sgdatlas.numerics.jit import Array
from sgdatlas.numerics.slices import Job, known

_ARROWS = 17
_GUESSES = 6  # along each axis, from which fixed points are sought
_NUDGE = 1e-4  # for a Jacobian, of whose eigenvalues only the signs count


@computation(
    "phase_portrait",
    Number("a", "Output weight", "The unit's output weight.", -1e3, 1e3),
    Number("top", "Largest q", "How far up the plane goes.", 1e-3, 1e6),
    subject=SETUP,
    cost=lambda setup, **_: Cost(0.2),
    shown=("velocity", "position", "fixed_point", "kind"),
    is_function=False,
)
def phase_portrait(setup: Setup, a: float = 1.0, top: float = 1.5) -> Job[xr.Dataset]:
    """The flow of one unit in the (m, q) plane, and its fixed points.

    The plane is m² ≤ q ≤ `top`, and the output weight is `a`. On the sphere, q = 1.
    """
    check_one_pass(setup, "a phase portrait")
    if not setup.p == setup.r == 1:
        raise ValueError("a phase portrait needs p = r = 1")
    if setup.inputs or setup.momentum or has_biases(setup):
        raise ValueError("a phase portrait needs isotropic inputs, no momentum and no bias")
    from scipy.optimize import root  # slow to import, and rarely needed

    equations, free = equations_of(setup), 1 if setup.spherical else 2

    def flow(point: Array) -> Array:
        m, q = np.append(point, 1.0)[:2]
        return equations.rates(np.array([m, q, a, 0.0]))[1][:free]

    def grid(count: int) -> list[Array]:
        if setup.spherical:
            return [np.array([m]) for m in np.linspace(-1, 1, 2 * count - 1)]
        overlaps = np.sqrt(top) * np.linspace(-1, 1, count | 1)
        norms = np.linspace(0, top, count + 1)[1:] - top / (2 * count)
        return [np.array([m, q]) for m in overlaps for q in norms if m * m <= q]

    fixed: list[Array] = []
    for guess in grid(_GUESSES):
        point = root(flow, guess).x
        m, q = np.append(point, 1.0)[:2]
        at_rest = np.abs(flow(point)).max() < 1e-7 * student_of(setup).slope_power
        is_new = all(np.abs(point - known).max() > 0.02 for known in fixed)
        if at_rest and is_new and m * m <= q + 1e-5 and q <= top:
            fixed.append(point)

    def kind(point: Array) -> str:
        # One-sided, and from inside: beyond m² = q there are no weights.
        nudges = np.diag([-np.copysign(_NUDGE, point[0]), _NUDGE])[:free, :free]
        jacobian = np.array([(flow(point + n) - flow(point)) / n.sum() for n in nudges])
        growth = np.linalg.eigvals(jacobian).real
        return "stable" if growth.max() < 0 else "saddle" if growth.min() < 0 else "unstable"

    def in_plane(points: list[Array], q: float) -> Array:
        return np.array([np.append(point, q)[:2] for point in points]).reshape(-1, 2)

    points = grid(_ARROWS)
    found = xr.Dataset(
        {
            "position": (("arrow", "axis"), in_plane(points, 1.0)),
            "velocity": (("arrow", "axis"), in_plane([flow(point) for point in points], 0.0)),
            "fixed_point": (("point", "axis"), in_plane(fixed, 1.0)),
            "kind": ("point", np.array([kind(point) for point in fixed], str)),
        },
        {"axis": ["m", "q"]},
        {"top": top},
    )
    yield known(1.0, found)
