"""The block model at N = ∞, by population dynamics: messages whose true group is the first."""

import itertools
import math
from collections.abc import Callable, Generator
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from sgdatlas.model.computation import Cost, computation
from sgdatlas.model.settings import SEED, Numbers
from sgdatlas.numerics.jit import Array, inline, kernel
from sgdatlas.numerics.slices import Job, Task, known, reporting, side_by_side
from sgdatlas.numerics.streams import Purpose, stream
from sgdatlas.planted.beliefs import LEAST_FACTOR, factor_of, normalise
from sgdatlas.planted.graphs import Affinities, above_chance, kesten_stigum
from sgdatlas.planted.phases import prediction
from sgdatlas.planted.settings import EPSILON, POPULATION, STEPS, C, Q

_NEIGHBOURS_PER_SLICE = 500_000
# A continuous transition decays too slowly to reach 0. A jump leaves far more than this.
_COLLAPSED = 0.15
_DESCENT, _BISECTIONS = 0.015, 3
_SHORT_STAY, _LONG_STAY = 30, 120  # in sweeps
_EXACT_POINTS = 4


@inline
def _neighbour(model: Affinities, chance: float, size: int) -> tuple[int, int]:
    """Split one uniform number into a member, and the group at which its first entry sits."""
    member = int(chance * size)
    share = (chance * size - member) * (model.inside + (model.q - 1) * model.across) - model.inside
    return member, 0 if share < 0 else min(1 + int(share / model.across), model.q - 1)


@kernel
def renew(
    model: Affinities, messages: Array, first: int, degrees: Array, chances: Array
) -> tuple[float, float]:
    """Replace members from `first` on. Returns the sums of their confidence and of δf's terms."""
    q, size, fresh = model.q, len(messages), np.empty(model.q)
    c, used, confidence, free_energy = (model.inside + (q - 1) * model.across) / q, 0, 0.0, 0.0
    for number, degree in enumerate(degrees):
        for a in range(q):
            fresh[a] = 1 / q
        for count in range(degree):
            member, shift = _neighbour(model, chances[used + count], size)
            for a in range(q):
                fresh[a + shift - q * (a + shift >= q)] *= factor_of(model, messages[member, a]) * (
                    1 / c
                )
            if count % 16 == 15:
                free_energy -= math.log(normalise(fresh))
        free_energy -= math.log(normalise(fresh))
        member, shift = _neighbour(model, chances[used + degree], size)
        agreement = top = 0.0
        for a in range(q):
            agreement += fresh[a + shift - q * (a + shift >= q)] * messages[member, a]
            top = max(top, fresh[a])
        free_energy += c / 2 * math.log(max(factor_of(model, agreement) / c, LEAST_FACTOR))
        confidence += top
        for a in range(q - 1, 1, -1):  # the wrong groups are alike, so shuffle them
            other = 1 + int(chances[used + degree + a - 1] * a)
            fresh[a], fresh[other] = fresh[other], fresh[a]
        for a in range(q):
            messages[first + number, a] = fresh[a]
        used += degree + q - 1
    return confidence, free_energy


class Population:
    """It starts at the truth."""

    def __init__(self, q: int, size: int, seed: int, number: int = 0) -> None:
        self._messages = np.tile(np.eye(q)[0], (size, 1))
        self._random = stream(seed, Purpose.ALGORITHM, number)

    def evolve(self, c: float, epsilon: float, history: Array) -> Task:
        """Fill each row of `history` with one sweep's overlap and free energy."""
        size, q = self._messages.shape
        model, stride = Affinities.of(q, c, epsilon), math.ceil(_NEIGHBOURS_PER_SLICE / (c + q))
        for sweep in range(len(history)):
            sums = np.zeros(2)
            for first in range(0, size, stride):
                degrees = self._random.poisson(c, min(stride, size - first))
                chances = self._random.random(degrees.sum() + degrees.size * (q - 1))
                sums += renew(model, self._messages, first, degrees, chances)
                yield sweep / len(history)
            history[sweep] = above_chance(sums[0] / size, q), sums[1] / size


def _sweep_seconds(q: int, c: float, population: int) -> float:
    return 5e-5 + population * (1e-7 + 2.5e-9 * c * (q + 2))


@computation(
    "planted.block_theory",
    *(Q, C, EPSILON, POPULATION, STEPS, SEED),
    cost=lambda q, c, population, steps, **_: Cost(
        steps * _sweep_seconds(q, c, population), 1e7 + 8 * q * population, {"history": steps}
    ),
    shown=("history", "overlap", "free_energy", "phase"),
)
def block_theory(
    q: int, c: float, epsilon: float, population: int = 20_000, steps: int = 200, seed: int = 0
) -> Job[xr.Dataset]:
    """Where belief propagation ends at N = ∞, from each start.

    Returns that `overlap`, the `phase`, the planted fixed point's `free_energy` above the
    uninformative one with its standard error, and the overlap's `history` from the truth.
    """
    history = np.full((steps, 2), np.nan)

    def result() -> xr.Dataset:
        late, is_unstable = history[steps // 2 :], c > kesten_stigum(q, epsilon)
        (overlap, free_energy), error = late.mean(axis=0), late[:, 1].std() / math.sqrt(len(late))
        if not is_unstable and history[-1, 0] < _COLLAPSED:
            overlap = free_energy = error = 0.0
        return prediction(
            overlap if is_unstable else 0.0,
            overlap,
            bool(free_energy < 0),
            free_energy=free_energy,
            free_energy_error=error,
            kesten_stigum=kesten_stigum(q, epsilon),
            history=("step", history[:, 0].copy()),
        ).assign_coords(step=np.arange(1, steps + 1))

    return reporting(Population(q, population, seed).evolve(c, epsilon, history), result)


def _descend(
    q: int, epsilon: float, fresh: Callable[[], Population]
) -> Generator[float, None, Any]:
    """Lower c from the Kesten–Stigum point until the planted fixed point is lost.

    Returns where it stops dominating and where it is lost, as shares of that point.
    """
    start, energies = kesten_stigum(q, epsilon), dict[float, float]()
    stages = itertools.count()

    def survives(members: Population, share: float, sweeps: int) -> Generator[float, None, bool]:
        history, stage = np.empty((sweeps, 2)), next(stages)
        yield from (stage / (stage + 8) for _ in members.evolve(share * start, epsilon, history))
        # Just past its end it lingers, but loses overlap steadily.
        if is_alive := history[-1, 0] > max(_COLLAPSED, 0.8 * history[sweeps // 2, 0]):
            energies[share] = history[sweeps // 3 :, 1].mean()
        return bool(is_alive)

    members, low = fresh(), 1 - _DESCENT
    while (yield from survives(members, low, _SHORT_STAY if energies else _LONG_STAY)):
        low *= 1 - _DESCENT
    if not energies:
        return 1.0, 1.0
    high = low * (1 + 3 * _DESCENT)  # a short stay overshoots, so look again for longer
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        low, high = (
            (low, middle) if (yield from survives(fresh(), middle, _LONG_STAY)) else (middle, high)
        )
    lost = min((low + high) / 2, 1.0)
    shares = [share for share in energies if lost < share < 1]
    roots: Any = (
        np.roots(np.polyfit(shares, [energies[s] for s in shares], 2)) if len(shares) > 5 else []
    )
    balances = [root.real for root in roots if not root.imag and lost < root.real < 1]
    # Where δf is too small to resolve, a quartic free energy balances a ninth of the way up.
    return min(balances, default=lost + (1 - lost) / 9), lost


@computation(
    "planted.kesten_stigum",
    *(Q, Numbers.of(EPSILON, longest=10**4)),
    cost=lambda **_: Cost(1e-3),
    shown=("kesten_stigum",),
    is_function=False,
)
def kesten_stigum_line(q: int, epsilon: Any) -> Job[xr.Dataset]:
    """The mean degree above which belief propagation finds the groups."""
    line = {"kesten_stigum": ("epsilon", [kesten_stigum(q, ratio) for ratio in epsilon])}
    yield known(1.0, xr.Dataset(line, {"epsilon": list(epsilon)}))


def _thresholds_cost(q: int, epsilon: Any, population: int, **_: object) -> Cost:
    degrees = np.minimum([kesten_stigum(q, ratio) for ratio in np.ravel(epsilon)], C.high)
    sweeps = (1 + _BISECTIONS) * _LONG_STAY + 2 * q * _SHORT_STAY
    seconds = (
        min(degrees.size, _EXACT_POINTS) * sweeps * _sweep_seconds(q, degrees.mean(), population)
    )
    return Cost(seconds, 1e7 + 8 * q * population * _EXACT_POINTS)


@computation(
    "planted.block_thresholds",
    *(Q, Numbers.of(EPSILON, or_single=True, longest=10**4), POPULATION, SEED),
    cost=_thresholds_cost,
    shown=("kesten_stigum", "condensation", "spinodal"),
)
def block_thresholds(
    q: int, epsilon: Any, population: int = 20_000, seed: int = 0
) -> Job[xr.Dataset]:
    """The mean degrees from which the groups are found, dominate, and have a fixed point.

    These are `kesten_stigum`, `condensation` and `spinodal`. The last two come from population
    dynamics, to about 1%; for a long list, at four values, and as shares of the first in between.
    """
    ratios = np.array(epsilon, float)
    easy = np.vectorize(kesten_stigum)(q, ratios)
    contrasts = np.sign(ratios.ravel() - 1) / np.sqrt(easy.ravel())
    usable = np.flatnonzero(easy.ravel() <= C.high)
    spread = np.linspace(0, usable.size - 1, min(usable.size, _EXACT_POINTS)).round().astype(int)
    exact = usable[np.argsort(contrasts[usable])][spread]
    shares = np.full((exact.size, 2), np.nan)

    def solve(number: int) -> Task:
        fresh = partial(Population, q, population, seed, number)
        shares[number] = yield from _descend(q, ratios.ravel()[exact[number]], fresh)

    def result() -> xr.Dataset:
        dims, lines = ("epsilon",) * ratios.ndim, {"kesten_stigum": easy}
        for name, share in zip(("condensation", "spinodal"), shares.T, strict=True):
            between = (
                np.interp(contrasts, contrasts[exact], share) if exact.size else np.nan * contrasts
            )
            lines[name] = easy * between.reshape(ratios.shape)
        return xr.Dataset({name: (dims, line) for name, line in lines.items()}, {"epsilon": ratios})

    return reporting(side_by_side(map(solve, range(exact.size))), result)
