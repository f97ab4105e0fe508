"""G and V for any loss, lookahead and teacher, as averages over fixed points with masses.

    u_i = −∂ℓ/∂f · a_i σ′(λ_i)         E[uλᵀ] = GΣ         V = E[uuᵀ]

With lookahead ρ, u is taken at the fields λ + (ρ/p) u(λ) (Arnaboldi et al. 2024, Repetita iuvant).
The fields are λ = Lz for standard normal points z, so GL = E[uzᵀ], also where u jumps.

Where the square loss has its G from pairs of fields, only what the best multiple of that loss
leaves over is sampled. Signs can be the very same for every unit, and a sampling error must not
part them. So for signs it is a multiple of that loss's mean over the units.
`reference.averages` is the plain twin.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from sgdatlas.engines.theory.averages.base import Averages, Resolution, new_averages
from sgdatlas.engines.theory.averages.i3 import fill_drift
from sgdatlas.engines.theory.averages.quadrature import (
    Quadrature,
    add_misses,
    fill_losses,
    judged,
    new_quadrature,
)
from sgdatlas.engines.theory.averages.samples import (
    BLOCK,
    JUMP,
    LEAST_RISK,
    add_products,
    clear_products,
    fill_factor,
    fill_outputs,
    single_rounding,
    singles_do,
    take_factor,
)
from sgdatlas.engines.theory.averages.series import Series, new_series, risk_by_series
from sgdatlas.model import pull
from sgdatlas.model.network.layers import Network
from sgdatlas.model.network.state import output_weight, pair_count, row_of
from sgdatlas.model.parts import Parts, parts_of
from sgdatlas.model.setup import Setup
from sgdatlas.numerics import lanes
from sgdatlas.numerics.jit import Array, helper, inline
from sgdatlas.numerics.lanes import as_lanes, in_groups, repeat, repeat_like, total
from sgdatlas.numerics.ode.integrator import FAST_TERMS
from sgdatlas.numerics.references import by_reference
from sgdatlas.numerics.virtual import method

# Along a direction of less variance than these shares, of a unit's own and of the error's, a
# sampled pull is mostly the points' error. As a part of G it would make the equations stiff.
_RIDGE, _RIDGE_IN_ERRORS = 1e-10, 1e-5
_ROUGH_RIDGE = 3e-4  # of their product, where the whole pull is sampled and units grow long
_RIDGE_IN_GAPS = 100  # where Σ is indefinite by a gap, such a part of G would widen that gap
_BLUR = 1e-3  # of the error: below the points' own error, and above the solver's


@by_reference
class Sampler(NamedTuple):
    """Points and room in one precision. Row i is unit i's for the loss, p + i for the square."""

    quadrature: Quadrature
    errors: Array  # [the loss's or the square's, vector]
    pulled: Array  # [row, vector]: mass·u
    sums: Array  # [row, coordinate]: E[u z]
    on_a: Array  # [row]: E[error·σ], and in p more rows the loss's mean square
    on_b: Array  # [row]: E[u]


@by_reference
class SampledPulls(NamedTuple):
    doubles: Sampler
    singles: Sampler
    rounding: float  # of the singles
    series: Series  # unused if the teacher is rough
    left: Array  # [coordinate]: what is left of one unit's E[u z]

    @property
    def meter(self) -> "SampledPulls":
        return self

    @method
    def risk(self, network: Network, state: Array) -> float:
        if not network.teacher.is_rough:
            return risk_by_series(self.series, network, state)
        quadrature = self.doubles.quadrature
        squares = wrong = repeat(0.0)
        fill_factor(network, state, quadrature.teacher_inverse, quadrature.batch.factor)
        for block in range(len(quadrature.masses)):
            fill_outputs(network, state, quadrature.batch, block)
            squares, wrong = add_misses(quadrature, block, squares, wrong)
        return judged(quadrature, squares, wrong)

    @method
    def fill_averages(
        self, parts: Parts, state: Array, terms: int, rounding: float, out: Averages
    ) -> None:
        """For each unit, `slow` has E[u z], the pull on a, the mean square of that, and E[u]."""
        network, quadrature, G, slow = parts.network, self.doubles.quadrature, out.G, out.slow
        p, pairs, columns = network.p, pair_count(network.p), network.r + network.p
        out.errors[1] = 1.0
        if not network.teacher.is_rough:
            risk = risk_by_series(self.series, network, state)
            fill_drift(parts, self.series.pairs, state, risk, 1.0, out)
            _pool_for_signs(parts, state, in_groups(G))
            _pool_numbers_for_signs(parts, state, out.on_b)
        may_round = singles_do(network, state, out.errors[1], rounding / self.rounding)
        out.errors[1] += parts.data.noise
        blur = 0.0 if network.teacher.is_rough else _blur(network, self.series, out.errors[1])
        gap = fill_factor(network, state, quadrature.teacher_inverse, quadrature.batch.factor, blur)
        # A pull that jumps with the sign of the error does not shrink with its size.
        unit = 1.0
        if parts.loss.has_kinks or parts.optimizer.takes_signs:
            unit, out.errors[1] = math.sqrt(out.errors[1]), 1.0
        if terms != FAST_TERMS:
            take_factor(quadrature.batch.factor, self.singles.quadrature.batch)
            if not (may_round and _sample(parts, self.singles, state, out)):
                _sample(parts, self.doubles, state, out)
            slow[pairs] *= unit

        error, size, multiple = out.errors[1], math.sqrt(out.errors[1]), slow[pairs] / unit
        for i in range(p):
            own = slow[pairs + 1 + i * (columns + 3) :]
            for j in range(i + 1):
                out.V[i, j] = error * slow[pair_count(i) + j]
            for m in range(columns):
                self.left[m], G[i, m] = size * own[m], multiple * G[i, m] if multiple else 0.0
            if parts.optimizer.second_layer_rate:
                out.on_a[i] = size * own[columns] + (multiple * out.on_a[i] if multiple else 0.0)
                out.squares_on_a[i] = error * own[columns + 1]
            if parts.optimizer.bias_rate:
                by_pairs = multiple * out.on_b[i] if multiple else 0.0
                out.on_b[i] = size * own[columns + 2] + by_pairs
            _add_solved(
                network, quadrature, state, out.errors[0] + parts.data.noise, gap, self.left, G[i]
            )


def _new_sampler(setup: Setup, resolution: Resolution, dtype: type) -> Sampler:
    p, zeros = setup.p, partial(lanes.zeros, dtype=dtype)
    rows = p if parts_of(setup).network.teacher.is_rough else 2 * p
    room = zeros(2, BLOCK), zeros(rows, BLOCK), zeros(2 * p, setup.r + p)
    return Sampler(new_quadrature(setup, resolution, dtype), *room, zeros(3 * p), zeros(2 * p))


def new_sampled_pulls(setup: Setup, resolution: Resolution) -> tuple[SampledPulls, Averages]:
    parts, p, columns = parts_of(setup), setup.p, setup.r + setup.p
    network = parts.network
    doubles, singles = (_new_sampler(setup, resolution, dtype) for dtype in (float, np.float32))
    by_series = network.needs_series and not network.teacher.is_rough
    series = new_series(setup, resolution.terms * by_series)
    jump = JUMP * parts.has_kinks * float((doubles.quadrature.masses**2).sum())
    least_risk = LEAST_RISK * (by_series or parts.has_kinks)
    averages = new_averages(network, p * (columns + 3), jump, jump, least_risk)
    found = SampledPulls(doubles, singles, single_rounding(setup), series, np.zeros(columns))
    return found, averages


@inline
def _pool_for_signs(parts: Parts, state: Array, rows: Array) -> None:
    """Give each unit's row of vectors their mean, with the sign of its a."""
    network = parts.network
    for n in range(rows.shape[1] if parts.optimizer.takes_signs else 0):
        mean = repeat_like(rows, 0.0)
        for i in range(network.p):
            mean += math.copysign(1.0 / network.p, output_weight(network, state, i)) * rows[i, n]
        for i in range(network.p):
            rows[i, n] = math.copysign(1.0, output_weight(network, state, i)) * mean


@inline
def _pool_numbers_for_signs(parts: Parts, state: Array, numbers: Array) -> None:
    network, mean = parts.network, 0.0
    if parts.optimizer.takes_signs:
        for i in range(network.p):
            mean += math.copysign(1.0 / network.p, output_weight(network, state, i)) * numbers[i]
        for i in range(network.p):
            numbers[i] = math.copysign(1.0, output_weight(network, state, i)) * mean


@inline
def _blur(network: Network, series: Series, error: float) -> float:
    """Return a variance that is slight beside every unit's own, and adds little to the `error`.

    Without it, once units are alike, the solver's errors decide which coordinate of the points
    stands for which direction, and a pull that is held in those coordinates jumps.
    """
    pairs, least, gain = series.pairs, math.inf, 1e-300
    for u in range(len(network.ridges), len(pairs.covariance)):
        gain += pairs.weights[u] ** 2 * pairs.table[1, 1, u, u]
        least = min(least, abs(pairs.variances[u]))
    return _BLUR * min(error / gain, least)


@helper
def _sample(parts: Parts, sampler: Sampler, state: Array, out: Averages) -> bool:
    """Write `out.slow`, and the risk if the teacher is rough. Returns whether they are finite."""
    network, quadrature, batch = parts.network, sampler.quadrature, sampler.quadrature.batch
    p, lookahead, errors = network.p, parts.optimizer.lookahead, as_lanes(sampler.errors)
    activated, outputs = as_lanes(batch.activated), as_lanes(batch.outputs)
    pulled = as_lanes(sampler.pulled)
    squares = wrong = own = shared = other = fourths = zero = repeat_like(errors, 0.0)
    clear_products(batch)
    for row in range(2 * p):
        as_lanes(sampler.on_a)[row] = as_lanes(sampler.on_a)[p + row] = zero
        as_lanes(sampler.on_b)[row] = zero
        for m in range(network.r + p):
            as_lanes(sampler.sums)[row, m] = zero

    for block in range(len(batch.points)):
        masses = as_lanes(quadrature.masses)[block]
        for look in range(2 if lookahead else 1):
            for i in range(p * look):
                step = lookahead / p * output_weight(network, state, i)
                for n in range(BLOCK):
                    as_lanes(batch.fields)[i, n] += step * errors[0, n] * activated[i, 1, n]
            fill_outputs(network, state, batch, -look if look else block)
            slopes = as_lanes(batch.registers)[fill_losses(parts, quadrature, block), 1]
            for n in range(BLOCK):
                errors[0, n] = -slopes[n]
            if look == 0 and network.teacher.is_rough:
                squares, wrong = add_misses(quadrature, block, squares, wrong)
            elif look == 0:
                for n in range(BLOCK):
                    errors[1, n] = outputs[BLOCK + n] - outputs[n]
                _weigh_pulls(parts, sampler, state, masses, errors[1], p)
                _pool_for_signs(parts, state, pulled[p:])
        pull.shape(parts, state, errors[0], activated)
        _weigh_pulls(parts, sampler, state, masses, errors[0], 0 * p)
        _add_inner_products(sampler, block)
        for row in range(len(pulled) if parts.optimizer.bias_rate else 0):
            for n in range(BLOCK):
                as_lanes(sampler.on_b)[row] += pulled[row, n]
        for i in range(p):
            u, v = pulled[i], pulled[(p + i) % len(pulled)]
            for n in range(BLOCK):
                square = u[n] * u[n]
                own, fourths = own + square, fourths + square * square
                shared, other = shared + u[n] * v[n], other + v[n] * v[n]
        for n in range(BLOCK):
            errors[0, n] *= as_lanes(quadrature.roots)[block, n]
        for i in range(p):
            for n in range(BLOCK):
                activated[i, 1, n] *= errors[0, n]
            for n in range(BLOCK if parts.optimizer.second_layer_rate else 0):
                on_a = errors[0, n] * activated[i, 0, n]
                as_lanes(sampler.on_a)[2 * p + i] += on_a * on_a
        add_products(batch)
    if network.teacher.is_rough:
        out.errors[0] = judged(quadrature, squares, wrong)
    multiple = 0.0 if network.teacher.is_rough else total(shared) / max(total(other), 1e-300)
    left = abs(total(own) - multiple * total(shared)) / (p * out.errors[1])
    out.scatters[0] = quadrature.evenness * math.sqrt(p * total(fourths)) / max(total(own), 1e-300)
    out.scatters[1] = quadrature.evenness * math.sqrt(left)
    return _keep(network, sampler, state, multiple, out)


@inline
def _keep(network: Network, sampler: Sampler, state: Array, multiple: float, out: Averages) -> bool:
    """Put the sums in `out.slow`, less that `multiple` of the square loss's."""
    p, columns, error = network.p, network.r + network.p, out.errors[1]
    sums, on_a, on_b = as_lanes(sampler.sums), as_lanes(sampler.on_a), as_lanes(sampler.on_b)
    slow = out.slow
    slow[pair_count(p)] = summed = multiple
    for i in range(p):
        a, own = output_weight(network, state, i), slow[pair_count(p) + 1 + i * (columns + 3) :]
        for j in range(i + 1):
            product = total(as_lanes(sampler.quadrature.batch.products)[i, j])
            slow[pair_count(i) + j] = a * output_weight(network, state, j) * product / error
        for m in range(columns):
            own[m] = total(sums[i, m] - multiple * sums[p + i, m]) / math.sqrt(error)
        own[columns] = total(on_a[i] - multiple * on_a[p + i]) / math.sqrt(error)
        own[columns + 1] = total(on_a[2 * p + i]) / error
        own[columns + 2] = total(on_b[i] - multiple * on_b[p + i]) / math.sqrt(error)
        summed += slow[pair_count(i) + i] + own[0] + own[columns + 1]
    return math.isfinite(summed + out.errors[0])


@helper
def _weigh_pulls(
    parts: Parts, sampler: Sampler, state: Array, masses: Array, errors: Array, first: int
) -> None:
    """Write the p rows of `pulled` from the `first`, and add to those of `on_a`."""
    activated, pulled = as_lanes(sampler.quadrature.batch.activated), as_lanes(sampler.pulled)
    for i in range(parts.network.p):
        a = output_weight(parts.network, state, i)
        for n in range(BLOCK):
            pulled[first + i, n] = a * masses[n] * errors[n] * activated[i, 1, n]
        for n in range(BLOCK if parts.optimizer.second_layer_rate else 0):
            as_lanes(sampler.on_a)[first + i] += masses[n] * errors[n] * activated[i, 0, n]


@inline
def _add_inner_products(sampler: Sampler, block: int) -> None:
    """Add those of `pulled` with the points to `sums`, two by two. An odd edge repeats its last."""
    pulled, out = as_lanes(sampler.pulled), as_lanes(sampler.sums)
    points = as_lanes(sampler.quadrature.batch.points)[block]
    for half_i in range((len(pulled) + 1) // 2):
        for half_m in range((len(points) + 1) // 2):
            i, j = 2 * half_i, min(2 * half_i + 1, len(pulled) - 1)
            m, k = 2 * half_m, min(2 * half_m + 1, len(points) - 1)
            u, v, x, y = pulled[i], pulled[j], points[m], points[k]
            a, b, c, d = out[i, m], out[i, k], out[j, m], out[j, k]
            for n in range(BLOCK):
                a, b, c, d = a + u[n] * x[n], b + u[n] * y[n], c + v[n] * x[n], d + v[n] * y[n]
            out[i, m], out[i, k], out[j, m], out[j, k] = a, b, c, d


@helper
def _add_solved(
    network: Network,
    quadrature: Quadrature,
    state: Array,
    error: float,
    gap: float,
    left: Array,
    G: Array,
) -> None:
    """Add to a row of G the solution of GL = `left`, by back-substitution."""
    p, r, factor = network.p, network.r, quadrature.batch.factor
    for j in range(p - 1, -1, -1):
        pivot, norm = factor[j, r + j], abs(row_of(network, state, j)[r + j])
        in_errors = _RIDGE_IN_ERRORS * min(error, norm)
        if network.teacher.is_rough:
            in_errors = _ROUGH_RIDGE * min(error, 1.0) * norm
        ridge = _RIDGE * norm + in_errors + _RIDGE_IN_GAPS * gap
        entry = left[r + j] * pivot / (pivot * pivot + ridge + 1e-300)
        G[r + j] += entry
        for m in range(r + j):
            left[m] -= entry * factor[j, m]
    for k in range(r):
        for m in range(r):
            G[k] += left[m] * quadrature.teacher_inverse[m, k]
