"""When steps are small enough for the ODEs, and what holds when they are not."""

import warnings

from sgdatlas.engines.network import samples_pulls
from sgdatlas.model.network.activations import Hermite
from sgdatlas.model.setup import Setup, blocks_of, student_of

# Of a relaxation time. The ODEs then misjudge the quickest rate by at most 5%.
LARGEST_SMALL_STEP = 0.1
_LEAST_LAG = 0.01


class StepSizeWarning(UserWarning):
    """A theory was used where SGD's steps are too large for it."""


def step_time(setup: Setup) -> float:
    return setup.gamma / (setup.p * setup.d)


def fastest_rate(setup: Setup) -> float:
    return float(blocks_of(setup).eigenvalues.max()) * student_of(setup).slope_power


def kappa(setup: Setup) -> float:
    """Return the rate, in time t, at which momentum forgets."""
    return (1 - setup.momentum) / step_time(setup)


def momentum_matters(setup: Setup) -> bool:
    """Whether the average lags by enough of the quickest relaxation to show on a curve."""
    return bool(setup.momentum) and fastest_rate(setup) > _LEAST_LAG * kappa(setup)


def is_least_squares(setup: Setup) -> bool:
    student = student_of(setup)
    return isinstance(student, Hermite) and student.degree == 1 and not samples_pulls(setup)


def holds(setup: Setup, method: str) -> bool:
    """The ODEs need a small step. The map needs one sample's part of it to be small.

    Least squares is the exception: there the map is the exact mean.
    """
    size = step_time(setup) * fastest_rate(setup)
    if method == "ode":
        return size <= LARGEST_SMALL_STEP
    return size / setup.batch <= LARGEST_SMALL_STEP or is_least_squares(setup)


def theory_for(setup: Setup, method: str = "auto") -> str:
    """Resolve "auto": the ODEs, unless only the map holds."""
    if method != "auto":
        return method
    return "steps" if not holds(setup, "ode") and holds(setup, "steps") else "ode"


def caveat(setup: Setup, method: str) -> str:
    """Return why this theory does not hold, or ""."""
    if holds(setup, method := theory_for(setup, method)):
        return ""
    size = f"one step lasts {step_time(setup) * fastest_rate(setup):.2g} relaxation times"
    if holds(setup, "steps"):
        return f"the ODEs do not hold, since {size}: use method='steps'"
    return f"no theory holds, since {size} and rests on few samples: simulate, or lower γ"


def warn_of(found: str) -> None:
    if found:
        warnings.warn(found, StepSizeWarning, stacklevel=3)
