"""What every optimizer is given, and what each has to say.

Weights are held over √d and samples times √d, as W = w/√d and z = √d·x. The gradient g_i, which
is the batch's mean of u_i z, is then of order 1 in each coordinate. With h = γ/(pd), an optimizer
turns it into a direction D, coordinate by coordinate:

    W_i += h (D(g_i) − decay_i·W_i),       a_i += ηh D(the mean pull on a_i)

The decay is ω or, on the sphere, the radial pull g_i·W_i. There the engine then rescales W_i.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from sgdatlas.model.optimizers.schedule import Schedule, multiple_at
from sgdatlas.numerics.interpreter import value_and_slope
from sgdatlas.numerics.jit import Array, inline
from sgdatlas.numerics.lanes import larger, largest, repeat
from sgdatlas.numerics.references import by_reference


@by_reference
class Optimizer(NamedTuple):
    """The settings of training, as kernels read them. Each number is the setting of its name."""

    gamma: float
    batch: int
    weight_decay: float
    spherical: bool
    momentum: float
    lookahead: float
    second_layer_rate: float  # 0 for a fixed second layer
    schedule: Schedule  # constant beside a typed one
    schedule_code: Array  # of a typed schedule, or empty
    schedule_numbers: Array


class Step(NamedTuple):
    """One step of one row of weights: a unit's W_i, or the whole second layer."""

    rate: float  # h or ηh, times the schedule's multiple
    decay: float
    number: int  # of earlier steps
    is_first_layer: bool


class Terms(Protocol):
    """An optimizer's part in the equations of the overlaps Ω_b, in each block b of the inputs:

        dΩ_b/dt = A_bΩ_b + Ω_bA_bᵀ + (γ/p) n_b N

    It is a named tuple, by reference, that `implements` `fill_drift` and `fill_noise`.
    """

    @property
    def kept_rows(self) -> int:
        """Count the vectors that it keeps for each unit. They are rows of Ω after the weights."""

    @property
    def rate(self) -> float:
        """Return how fast those relax, or inf."""

    def block_weights(self, eigenvalues: Array, shares: Array) -> tuple[Array, Array]:
        """Return each block's factor c_b on G, and n_b on N, for plain overlaps."""


def fill_drift(
    terms: Terms, multiple: float, pulled: Array, decays: Array, rows: Array, out: Array
) -> None:
    """Write the moving rows of AΩ, given those of Ω and the students' `pulled` = c_b GΩ.

    It is linear in both. Every row is padded to whole vectors. The rate is `multiple`·γ.
    """
    raise TypeError("only a kernel can call this")


def fill_noise(terms: Terms, optimizer: Optimizer, multiple: float, V: Array, out: Array) -> None:
    """Write N over the moving rows. Only the lower triangles of V and of N count."""
    raise TypeError("only a kernel can call this")


class Algorithm(NamedTuple):
    """An optimizer's file declares one of these."""

    label: str
    # A plug-in update(optimizer, step, weights, gradient, state), which changes one row.
    # `weights` and `gradient` are (n,). `state` is (k, n or more), and starts at 0.
    update: Callable[[Optimizer, Step, Array, Array, Array], None]
    state_size: Callable[[Optimizer], int]  # k: the numbers that it keeps for each weight
    settings: tuple[str, ...] = ()  # the fields of `Setup` that have a meaning only for it
    # terms(optimizer, the time h of a step, h for the map or 0 for the ODEs, a rate that counts as
    # instant). Without it, there is no theory.
    terms: Callable[[Optimizer, float, float, float], Terms] | None = None


@inline
def multiple(optimizer: Optimizer, age: float, past_onset: bool, d: int, registers: Array) -> float:
    """Return the multiple of γ at the `age` n/d, by the named or the typed schedule."""
    if not optimizer.schedule_code.size:
        return multiple_at(optimizer.schedule, age, past_onset)
    code, numbers = optimizer.schedule_code, optimizer.schedule_numbers
    value, _ = value_and_slope(code, numbers, repeat(age * d), repeat(d), registers)
    return largest(larger(value, 0.0))
