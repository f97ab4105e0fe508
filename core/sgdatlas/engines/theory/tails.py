"""How much larger than usual one sample's pull can be.

A sample moves a unit's squared norm in proportion to u². The theories use only the mean of u², but
with a polynomial activation most of that mean comes from a few samples. The law of u²/E[u²] is
taken from one unit of norm 1 that knows nothing of the teacher. It depends on how fast the pull
grows far out, and so changes little along a run. Clipping cuts it off, and signs have no tails.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from sgdatlas.model.data.clusters import Clusters
from sgdatlas.model.optimizers import OPTIMIZERS
from sgdatlas.model.setup import Setup, loss_of, student_of, teacher_output
from sgdatlas.numerics.jit import Array

_HARDLY_MET = 1e-7  # the chance of a sample that a run of a million steps will probably miss
_NEIGHBOURS = 16  # sizes in one of `Tails.parts`
_ANY_SIGN = 1e-30  # cut off at this, every pull that is not 0 has the same size
_NODES = np.linspace(-8, 8, 64)  # one sample in 10¹⁵ lies further out


class Tails(NamedTuple):
    """Sizes u²/E[u²] from the largest down, and the chance of each or of a larger one."""

    sizes: Array
    chances: Array
    parts: Array  # [the share of E[u²] or the mean size, part]: neighbours together, for speed
    is_beyond_reach: bool  # most of E[u²] comes from samples so rare that a run hardly meets one

    def largest_among(self, samples: float) -> float:
        return float(self.sizes[self.chances[:-1].searchsorted(1 / samples)])

    def saturated_share(self, usual_jump: float) -> float:
        """Return the share of E[u²] that is lost if a jump J counts as only J/(1 + J)."""
        shares, jumps = self.parts[0], usual_jump * self.parts[1]
        return float(shares @ (jumps / (1 + jumps)))


def tails_of(setup: Setup) -> Tails:
    teacher: Any = setup.teacher, setup.r, setup.teacher_weights
    if isinstance(setup.teacher, Clusters):  # only the size of the labels counts
        teacher = "sign", 1, None
    largest = _ANY_SIGN if OPTIMIZERS[setup.optimizer].takes_signs else setup.clip * setup.batch
    return _tails(setup.student, teacher, setup.loss, setup.lookahead / setup.p, largest or np.inf)


@lru_cache(maxsize=64)
def _tails(
    student: Any, teacher: tuple[Any, ...], loss: str, lookahead: float, largest: float
) -> Tails:
    unit = Setup(student, teacher[0], r=teacher[1], teacher_weights=teacher[2], loss=loss)
    sigma, error = student_of(unit), loss_of(unit).error
    # A sum of units is largest along one of them, and a product of fields along the diagonal.
    directions = np.array([np.eye(unit.r)[0], np.full(unit.r, unit.r**-0.5)])
    labels = teacher_output(unit, _NODES[:, None, None] * directions).reshape(-1, 1)
    with np.errstate(all="ignore"):
        ahead = _NODES + lookahead * error(labels, sigma(_NODES)) * sigma.slope(_NODES)
        squares = np.nan_to_num((error(labels, sigma(ahead)) * sigma.slope(ahead)) ** 2).ravel()
    squares = squares.clip(max=largest**2)
    density = np.exp(-(_NODES**2) / 2)
    masses = np.outer(density.repeat(2), density).ravel() / (2 * density.sum() ** 2)
    order = np.argsort(-squares)
    sizes = squares[order] / max(masses @ squares, 1e-300)
    shares = (masses[order] * sizes).reshape(-1, _NEIGHBOURS)
    means = (shares * sizes.reshape(shares.shape)).sum(axis=1) / (shares.sum(axis=1) + 1e-300)
    chances = masses[order].cumsum()
    is_beyond_reach = bool(shares.ravel()[chances < _HARDLY_MET].sum() > 0.5)
    return Tails(sizes, chances, np.array([shares.sum(axis=1), means]), is_beyond_reach)
