"""When steps are small enough for the ODEs, and what holds when they are not."""

from sgdatlas.model.network.activations import Hermite
from sgdatlas.model.network.starts import centres_power
from sgdatlas.model.parts import parts_of
from sgdatlas.model.setup import Setup, blocks_of, student_of

# Of a relaxation time. The ODEs then misjudge the quickest rate by at most 5%.
LARGEST_SMALL_STEP = 0.1
_LEAST_LAG = 0.01  # in relaxation times: a shorter one moves a curve by about 1% or less


def step_time(setup: Setup) -> float:
    return setup.gamma / (setup.p * setup.d)


def fastest_rate(setup: Setup) -> float:
    return blocks_of(setup).largest * haste(setup) * student_of(setup).slope_power


def haste(setup: Setup) -> float:
    """Return how much faster a field can relax, by its bias or along the centres, than without."""
    extra = centres_power(setup) + setup.train_bias * setup.bias_rate
    return 1 + (extra and extra / blocks_of(setup).largest)


def kappa(setup: Setup) -> float:
    """Return the rate, in time t, at which momentum forgets."""
    return (1 - setup.momentum) / step_time(setup)


def momentum_matters(setup: Setup) -> bool:
    """Whether the average lags by enough of the quickest relaxation to show on a curve."""
    return bool(setup.momentum) and fastest_rate(setup) > _LEAST_LAG * kappa(setup)


def is_least_squares(setup: Setup) -> bool:
    """Whether a step is linear in the weights."""
    student, parts = student_of(setup), parts_of(setup)
    is_linear = (
        isinstance(student, Hermite) and student.degree == 1 and not parts.network.has_biases
    )
    return is_linear and parts.splits_into_pairs and not parts.drift_needs_noise


def has_exact_map(setup: Setup) -> bool:
    """Whether the map of finite steps is SGD's exact mean, however long a step is."""
    return is_least_squares(setup) and not (setup.train_second_layer or setup.spherical)


def has_small_steps(setup: Setup, method: str) -> bool:
    """Judge by the settings alone, as for a unit of norm 1. `validity` judges a whole run.

    The ODEs need a small step. The map needs one sample's part of it to be small, except for
    least squares, whose exact mean it is.
    """
    size = step_time(setup) * fastest_rate(setup)
    if method == "ode":
        return size <= LARGEST_SMALL_STEP
    return size / setup.batch <= LARGEST_SMALL_STEP or is_least_squares(setup)


def theory_for(setup: Setup, method: str = "auto") -> str:
    """Resolve "auto" to the theory to try first: the ODEs, unless plainly only the map holds."""
    if method != "auto":
        return method
    needs_map = not has_small_steps(setup, "ode") and has_small_steps(setup, "steps")
    return "steps" if needs_map or _is_at_the_edge(setup) else "ode"


def _is_at_the_edge(setup: Setup) -> bool:
    """Near γ_c, drift and noise almost cancel, and what a short step adds to them is what remains.

    Only for least squares does the map have all of that.
    """
    if not is_least_squares(setup):
        return False
    blocks = blocks_of(setup)
    power = student_of(setup).slope_power * float(blocks.shares @ blocks.eigenvalues)
    margin = abs(1 - setup.gamma * power / (2 * setup.p * setup.batch))  # 1 − γ/γ_c as d → ∞
    return step_time(setup) * fastest_rate(setup) > LARGEST_SMALL_STEP * margin
