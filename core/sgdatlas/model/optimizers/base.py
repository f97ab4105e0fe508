"""What every optimizer is given, and what each has to say.

Weights are held over √d and samples times √d, as W = w/√d and z = √d·x. The gradient g_i, which
is the batch's mean of u_i z, is then of order 1 in each coordinate. With h = γ/(pd), an optimizer
turns it into a direction D, coordinate by coordinate:

    W_i += h (D(g_i) − decay_i·W_i),       a_i += ηh D(the mean pull on a_i)

A bias moves as a_i does, by the mean of u_i and at its own rate η_b.
The decay is ω or, on the sphere, the radial pull g_i·W_i. There the engine then rescales W_i.
Any `clipping` has scaled g before the optimizer sees it.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from sgdatlas.model.optimizers.schedule import Schedule, interpolated, multiple_at
from sgdatlas.numerics.interpreter import value_and_slope
from sgdatlas.numerics.jit import Array, inline
from sgdatlas.numerics.lanes import in_groups, larger, largest, repeat
from sgdatlas.numerics.references import by_reference
from sgdatlas.numerics.virtual import virtual

EPSILON = 1e-15  # the size below which a gradient counts as 0, where it is divided by its size


@by_reference
class Optimizer(NamedTuple):
    """The settings of training, as kernels read them. Each number is the setting of its name."""

    gamma: float
    batch: int
    weight_decay: float
    spherical: bool
    momentum: float
    beta1: float
    beta2: float
    clip: float
    lookahead: float
    second_layer_rate: float  # 0 for a fixed second layer
    bias_rate: float  # 0 for fixed biases
    schedule: Schedule  # constant beside a typed one
    schedule_code: Array  # of a typed schedule, or empty
    schedule_numbers: Array
    schedule_points: Array  # [age or multiple, point] of a table, or empty
    is_normalised: bool  # as its `Algorithm` is
    takes_signs: bool  # as that does, at batch 1


class Step(NamedTuple):
    """One step of one row of weights: a unit's W_i, the whole second layer or all the biases."""

    rate: float  # h, ηh or η_b·h, times the schedule's multiple
    decay: float
    number: int  # of earlier steps
    is_first_layer: bool


class Moments(Protocol):
    """The averages of one sample's pulls that an optimizer responds to."""

    @property
    def V(self) -> Array: ...

    @property
    def on_a(self) -> Array: ...

    @property
    def squares_on_a(self) -> Array: ...

    @property
    def on_b(self) -> Array:
        """E[u]. Its mean square is the diagonal of V."""


@by_reference
class Response(NamedTuple):
    """What an optimizer makes of the mean pulls. For plain SGD, 1 and the pulls themselves."""

    gains: Array  # [student]: the factor on its row of G
    on_a: Array  # [student]: the mean of D on its a
    on_b: Array


class Terms(Protocol):
    """An optimizer's part in the equations of the overlaps Ω_b, in each block b of the inputs:

        dΩ_b/dt = A_bΩ_b + Ω_bA_bᵀ + (γ/p) n_b N

    It is a named tuple, by reference, and each `virtual` here is a compiled `method` there.
    """

    @property
    def kept_rows(self) -> int:
        """Count the vectors that it keeps for each unit. They are rows of Ω after the weights."""

    @property
    def rate(self) -> float:
        """Return how fast those and its `numbers` relax, or inf."""

    def numbers(self, p: int) -> int:
        """Count its further unknowns, which belong to no block and start at 0."""

    def block_weights(self, eigenvalues: Array, shares: Array) -> tuple[Array, Array]:
        """Return each block's factor c_b on G, and n_b on N, for plain overlaps."""

    @virtual
    def fill_response(
        self,
        optimizer: Optimizer,
        moments: Moments,
        kept: float,
        own: Array,
        rates: Array,
        out: Response,
    ) -> None:
        """Write its response, and the `rates` of its `own` numbers. Clipping scales g by `kept`."""

    @virtual
    def fill_drift(
        self, multiple: float, pulled: Array, decays: Array, rows: Array, out: Array
    ) -> None:
        """Write the moving rows of AΩ, given those of Ω and the students' `pulled` = c_b·gain·GΩ.

        It is linear in both. Every row is padded to whole vectors. The rate is `multiple`·γ.
        """

    @virtual
    def fill_noise(
        self, optimizer: Optimizer, multiple: float, V: Array, gains: Array, out: Array
    ) -> None:
        """Write N over the moving rows. Only the lower triangles of V and of N count."""


@inline
def fill_decayed(multiple: float, pulled: Array, decay: float, rows: Array, out: Array) -> None:
    """As `fill_drift`, for an optimizer that keeps no rows and has one decay for all units."""
    force, own, moved = in_groups(pulled), in_groups(rows), in_groups(out)
    for i in range(len(force)):
        for g in range(force.shape[1]):
            moved[i, g] = multiple * (force[i, g] - decay * own[i, g])


class Conditions(NamedTuple):
    """What a run is like, as far as that decides whether an optimizer's equations hold."""

    step: float  # its length, in the quickest relaxation time
    # Given J, the share of E[u²] that is lost if x = J·u²/E[u²] counts as only x/(1 + x).
    saturated: Callable[[float], float]
    concentration: float  # one over the number of coordinates that make up a field


class Omission(NamedTuple):
    """A measure of something that the equations leave out.

    Its thresholds come from comparisons with the algorithm: see `benchmarks/optimizers.py`.
    """

    size: float
    thresholds: tuple[float, float]  # where a doubt begins, and where it is grave
    words: str  # the reason, in which {} stands for the size


def omissions_of_normalising(optimizer: Optimizer, run: Conditions) -> list[Omission]:
    """The equations take each coordinate of g to be mostly noise, and a and b to be smooth."""
    return [
        Omission(
            optimizer.batch * run.concentration,
            (0.1, 0.5),
            "the batch is not small beside the dimensions that count, so a gradient is not mostly "
            "noise",
        ),
        Omission(
            max(optimizer.second_layer_rate, optimizer.bias_rate) * run.step,
            (0.1, 1.0),
            "one step of the second layer or the biases lasts about {:.2g} of its relaxation times",
        ),
    ]


def normalised_learning_rate(optimizer: Optimizer, p: int, d: int) -> float:
    """A step moves each w_ij by h√d·D."""
    return optimizer.gamma / (p * math.sqrt(d))


class Algorithm(NamedTuple):
    """An optimizer's file declares one of these."""

    label: str
    # A plug-in update(optimizer, step, weights, gradient, state), which changes one row.
    # `weights` and `gradient` are (n,). `state` is (k, n or more), and starts at 0.
    update: Callable[[Optimizer, Step, Array, Array, Array], None]
    state_size: Callable[[Optimizer], int]  # k: the numbers that it keeps for each weight
    settings: tuple[str, ...] = ()  # the fields of `Setup` that only some optimizers have
    # terms(optimizer, the time h of a step, h for the map or 0 for the ODEs, a rate that counts as
    # instant). Without it, there is no theory.
    terms: Callable[[Optimizer, float, float, float], Terms] | None = None
    omissions: Callable[[Optimizer, Conditions], list[Omission]] = lambda optimizer, run: []
    # If it is normalised, its useful γ over SGD's times the size of a coordinate of g.
    gamma_factor: float = 1.0
    # learning_rate(optimizer, p, d) is PyTorch's `lr` on the weights w.
    learning_rate: Callable[[Optimizer, int, int], float] | None = None
    is_normalised: bool = False  # D does not grow with g, so its drift depends on V
    takes_signs: bool = False  # at batch 1 its averages are those of the pulls' signs
    can_be_continued: bool = False  # a result holds all of its state


@inline
def multiple(optimizer: Optimizer, age: float, past_onset: bool, d: int, registers: Array) -> float:
    """Return the multiple of γ at the `age` n/d, by whichever kind of schedule."""
    if optimizer.schedule_points.size:
        return interpolated(optimizer.schedule_points, age)
    if not optimizer.schedule_code.size:
        return multiple_at(optimizer.schedule, age, past_onset)
    code, numbers = optimizer.schedule_code, optimizer.schedule_numbers
    n, whole = age * d, np.rint(age * d)  # a whole n must stay so, for floor and %
    n = whole if abs(n - whole) < 1e-15 * n else n
    value, _ = value_and_slope(code, numbers, repeat(n), repeat(d), registers)
    return largest(larger(value, 0.0))
