"""The law of the inputs: x ~ N(0, S/d), where S is a multiple of the identity on each block."""

import math
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from sgdatlas.model.refusals import refuse
from sgdatlas.model.settings import Number, Track
from sgdatlas.numerics import streams
from sgdatlas.numerics.jit import Array, plug_in
from sgdatlas.numerics.lanes import in_groups
from sgdatlas.numerics.references import by_reference

SMALLEST = 1e-12  # of the largest eigenvalue: anything below counts as this
_BIN_WIDTH = 0.11  # in log j

# fmt: off
EXPONENT = Number(
    "exponent", "Exponent a", "Eigenvalue j is proportional to j^(−a).", 0, 6,
    track=Track(0.1, 2, step=0.05),
)
SOURCE = Number(
    "source", "Source b", "The teacher's share in mode j is proportional to j^(−b).", 0, 12,
    track=Track(0.5, 3, step=0.05),
)
# fmt: on


@dataclass(frozen=True, eq=False)
class Blocks:
    """Block b has the eigenvalue s_b on the share f_b of the dimensions, with Σ f_b s_b = 1."""

    eigenvalues: Array
    shares: Array
    teacher_shares: Array  # of the variance of the teacher's fields
    sizes: Array  # the shares as whole dimensions

    @cached_property
    def largest(self) -> float:
        return float(self.eigenvalues.max())

    @cached_property
    def smallest(self) -> float:
        return float(self.eigenvalues.min())

    @cached_property
    def directions(self) -> float:
        """Count the dimensions that make up a field. One of the largest eigenvalue counts as 1."""
        return float(self.sizes @ (self.eigenvalues / self.largest) ** 2)

    @property
    def variances(self) -> Array:
        """Return the eigenvalue of each coordinate."""
        return np.repeat(self.eigenvalues, self.sizes)

    def draw(self, generator: np.random.Generator, shape: tuple[int, ...]) -> Array:
        """Return an array of samples, each along the last axis."""
        variances = self.variances / self.sizes.sum()
        return np.sqrt(variances) * generator.standard_normal((*shape, variances.size))


@by_reference
class Data(NamedTuple):
    """The law of a sample, as kernels read it."""

    d: int
    noise: float  # Δ, the variance of a label's noise
    roots: Array  # [block]: √eigenvalue
    sizes: Array  # [block]: its dimensions
    clusters: Array  # [cluster, its centre and then its label], or no rows
    shares_before: Array  # [cluster]: that of all the earlier ones


@plug_in
def draw_gaussian(states: Array, scales: Array, z: Array) -> None:
    """Write a sample z = √d·x, with z_j ~ N(0, scales_j²).

    `states` are those of eight random streams. `scales` and `z` run along d, and on to a whole
    number of pairs of vectors. There the scales are 0, and so must z be.
    """
    data, roots, out = streams.load(states), in_groups(scales), in_groups(z)
    for n in range(0, out.size, 2):
        data, first, second = streams.normal_pair(data)
        out[n], out[n + 1] = roots[n] * first, roots[n + 1] * second
    streams.store(data, states)


class Inputs:
    """A kind of inputs: how to draw a sample, and its covariance, which gives that of the fields.

    A new kind is a subclass whose repr is its text, and a line in `kinds`.
    """

    draw = staticmethod(draw_gaussian)

    def blocks(self, d: int) -> Blocks:
        """Return the covariance, or raise ValueError if d dimensions cannot hold it."""
        raise NotImplementedError


@dataclass(frozen=True, repr=False)
class Spectrum(Inputs):
    eigenvalues: tuple[float, ...]
    shares: tuple[float, ...]
    teacher: tuple[float, ...] | None = None  # its shares, unless it is drawn at random
    binning_error: float = field(default=0.0, compare=False)

    def __repr__(self) -> str:
        rows = self.eigenvalues, self.shares, self.teacher or ()
        values, shares, teacher = (",".join(map(EXPONENT.text, row)) for row in rows)
        return f"spectrum([{values}],[{shares}]{f',teacher=[{teacher}]' if teacher else ''})"

    def blocks(self, d: int) -> Blocks:
        shares = np.divide(self.shares, sum(self.shares))
        if d * shares.min() < 1 - 1e-9:
            needed = math.ceil(1 / shares.min() - 1e-9)
            raise refuse("d", d, f"at least {needed}, to give each eigenvalue a dimension")
        values = np.maximum(self.eigenvalues, SMALLEST * max(self.eigenvalues))
        values = values / (values @ shares)
        sizes = np.diff(np.floor(d * shares.cumsum() + 0.5), prepend=0).astype(np.int64)
        taught = np.divide(self.teacher, sum(self.teacher)) if self.teacher else values * shares
        return Blocks(values, shares, taught, sizes)


@dataclass(frozen=True, repr=False)
class PowerLaw(Inputs):
    exponent: float
    source: float

    def __repr__(self) -> str:
        source = f",source={SOURCE.text(self.source)}" * (self.source != self.exponent)
        return f"power_law({EXPONENT.text(self.exponent)}{source})"

    def blocks(self, d: int) -> Blocks:
        ends = np.geomspace(1, d, math.ceil(math.log(d) / _BIN_WIDTH) + 1).round()
        sizes = np.diff(ends := np.unique(ends).astype(np.int64), prepend=0)
        variances, taught = (_shares_of_power(ends, n) for n in (self.exponent, self.source))
        return Blocks(variances * d / sizes, sizes / d, taught, sizes)


def _shares_of_power(ends: Array, power: float) -> Array:
    """Return each bin's share of Σ j^(−power), by the midpoint rule where a bin has several j."""
    low, high = np.append(0, ends[:-1]) + 0.5, ends + 0.5
    widths = np.log(high / low)
    integrals = low ** (1 - power) * (
        np.expm1((1 - power) * widths) / (1 - power) if power != 1 else widths
    )
    sums = np.where(high - low > 1, integrals, ends.astype(float) ** -power)
    return sums / sums.sum()


ISOTROPIC = Spectrum((1.0,), (1.0,))


@lru_cache(maxsize=256)
def blocks_at(inputs: Inputs | None, d: int) -> Blocks:
    return (inputs or ISOTROPIC).blocks(d)


def power_law(exponent: float, source: float | None = None) -> Inputs:
    """Return Gaussian inputs whose eigenvalue j is proportional to j^(−exponent).

    The modes are grouped in bins of equal width in log j: 52 at d = 1000, and 178 at d = 10⁹.

    Parameters
    ----------
    exponent : float
        From 0 to 6.
    source : float, optional
        The share of the teacher's field variance in mode j is proportional to j^(−source). By
        default it is the exponent, as for a teacher that is drawn at random.

    Returns
    -------
    Inputs
        For the `inputs` of a `Setup`.

    Examples
    --------
    >>> import sgdatlas as sa
    >>> setup = sa.Setup("linear", d=10**9, inputs=sa.power_law(1.2, source=1.6))
    >>> setup.inputs
    power_law(1.2,source=1.6)
    """
    exponent = EXPONENT.check(exponent)
    return PowerLaw(exponent, exponent if source is None else SOURCE.check(source))
