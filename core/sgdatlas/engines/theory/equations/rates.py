"""The right-hand side, for any data, network, loss and optimizer. `reference` is its plain twin.

    dΩ_b/dt = A_bΩ_b + Ω_bA_bᵀ + h·A_bΩ_bA_bᵀ + (γ/p) n_b N,        da_i/dt = η·E[D on a_i]
    db_i/dt = η_b·E[D on b_i]

The averages give G and V. The optimizer makes the drift A_b of c_b·gain·G, and the noise N of V.
For plain SGD, A_b = s_bG − ω, N = V/batch and n_b = s_b²f_b (Saad and Solla 1995; Loureiro 2024,
eq. 2.26; Yoshida and Okada 2019). With h = 0 these are the ODEs. With h = γ/(pd) they are the mean
change in one step, over h (Arnaboldi et al. 2024). `layout` says what Ω_b is.
"""

import math
from typing import Any, NamedTuple, cast

import numpy as np

from sgdatlas.engines.theory.averages.base import USUAL, Averages, Meter, Method, Resolution
from sgdatlas.engines.theory.averages.choose import for_kernels, method_for
from sgdatlas.engines.theory.equations.layout import (
    Layout,
    fill_state,
    layout_of,
    overlaps_in_blocks,
    states_of,
)
from sgdatlas.engines.theory.equations.step_size import is_least_squares, step_time
from sgdatlas.model.network.starts import draw_start
from sgdatlas.model.network.state import row_of, state_size
from sgdatlas.model.optimizers import OPTIMIZERS, clipping
from sgdatlas.model.optimizers.base import Response, Terms
from sgdatlas.model.parts import Parts, parts_of
from sgdatlas.model.setup import Setup, blocks_of, has_biases
from sgdatlas.numerics.dense import multiply_narrow, padded
from sgdatlas.numerics.jit import Array, compact_kernel, helper, inline
from sgdatlas.numerics.lanes import in_groups, padded_zeros
from sgdatlas.numerics.ode.integrator import ALL_TERMS, SLOW_TERM
from sgdatlas.numerics.references import by_reference
from sgdatlas.numerics.virtual import Virtual

# The wide matrices. The teachers' rows of MOVED are 0, and so is all of ZERO.
_OMEGA, _MOVED, _TRANSPOSED, _ZERO = (cast(int, which) for which in np.arange(4))


@by_reference
class Workspace(NamedTuple):
    layout: Layout
    eigenvalues: Array  # [block]: s_b
    drift_weights: Array  # c_b, for each column of a wide matrix
    noise_weights: Array  # [block]: n_b
    total_noise_weight: float
    sums: Array  # of the unknowns, over the blocks
    state: Array  # of the network
    wide: Array  # [which, row, column]
    flat: Array  # the same, as [which, place]
    response: Response
    pulled: Array  # [student, column]: c_b·gain·GΩ_b
    noise: Array  # N, over the rows after the teachers'
    flat_noise: Array  # the same, and then a 0 for the teachers' columns
    decays: Array  # [student]
    shrinks: Array  # [row]


@by_reference
class Equations(NamedTuple):
    """The equations of one setup, with all the arrays that they work in.

    The terms, the method and the meter are `Virtual`, so one kernel serves every kind of them.
    """

    parts: Parts
    terms: Terms  # the optimizer's
    method: Method
    meter: Meter
    averages: Averages
    work: Workspace
    step: float = 0.0  # h, for the map
    fourth_moment: float = 0.0  # its share of h·s²GΩGᵀ, which is known only for least squares

    def slopes(
        self, multiple: float, states: Array, sums: Array, rounding: float = 0.0
    ) -> tuple[Array, Array]:
        """Return the risks and the slopes of [point, block, unknown], at the rate `multiple`·γ."""
        y, risks = padded(states), np.empty(len(states))
        out = np.zeros_like(y)
        flat, flat_out = y.reshape(len(y), -1), out.reshape(len(y), -1)
        _fill_slopes(self, multiple, float(rounding), padded(sums), flat, flat_out, risks)
        return risks, out[..., : states.shape[-1]]

    def rates(self, states: Array, parts: Parts | None = None) -> tuple[Array, Array]:
        """Return the risks and the rates of the network's states, by its own parts or by others.

        The states must be all the unknowns: the inputs have one block, and the optimizer no rows.
        Its further numbers are those of a start.
        """
        layout, rows = self.work.layout, states.reshape(-1, states.shape[-1])
        y = np.zeros((len(rows), layout.unknowns))
        y[:, : layout.in_state.size] = rows[:, layout.in_state]
        risks, slopes = self._replace(parts=parts or self.parts).slopes(1.0, y[:, None], y)
        return risks.reshape(states.shape[:-1]), states_of(layout, slopes).reshape(states.shape)


def terms_of(setup: Setup, step: float = 0.0, instant: float = math.inf) -> Terms:
    """The optimizer leaves out any of its rows that relax faster than the rate `instant`."""
    make = OPTIMIZERS[setup.optimizer].terms
    assert make, "`choose.ODE` lists only the optimizers that have terms"
    return make(parts_of(setup).optimizer, step_time(setup), step, instant)


def noise_weights(setup: Setup) -> Array:
    """Return each block's factor n_b on N, for plain overlaps."""
    blocks = blocks_of(setup)
    return terms_of(setup).block_weights(blocks.eigenvalues, blocks.shares)[1]


def whole_layout(setup: Setup) -> Layout:
    """Return the layout with all of the optimizer's state, however fast that relaxes."""
    return _layout(setup, terms_of(setup))


def whole_size(setup: Setup) -> int:
    """Return the length of a whole state that lacks nothing."""
    blocks, layout = blocks_of(setup).sizes.size, whole_layout(setup)
    has_more = blocks * layout.unknowns > layout.in_state.size
    return state_size(setup.p, setup.r) + has_more * blocks * layout.unknowns


def _layout(setup: Setup, terms: Terms) -> Layout:
    blocks = blocks_of(setup).sizes.size
    own = terms.kept_rows, blocks, terms.numbers(setup.p)
    return layout_of(setup.p, setup.r, *own, has_biases(setup))


def equations_of(
    setup: Setup, resolution: Resolution = USUAL, terms: Terms | None = None
) -> Equations:
    """Return the ODEs. `as_map` turns them into the map of finite steps."""
    p, r, parts, terms = setup.p, setup.r, parts_of(setup), terms or terms_of(setup)
    s, shares = blocks_of(setup).eigenvalues, blocks_of(setup).shares
    layout = _layout(setup, terms)
    size, (drift_weights, noise_weights) = layout.size, terms.block_weights(s, shares)
    wide, noise = padded_zeros(4, size, s.size * size), np.zeros((size - r) ** 2 + 1)
    teachers = overlaps_in_blocks(setup, draw_start(setup)) if setup.inputs else [parts.network.P]
    for block, overlaps in enumerate(teachers):
        wide[_OMEGA, :r, block * size : block * size + r] = overlaps[:r, :r]
    work = Workspace(
        layout,
        s,
        padded(np.repeat(drift_weights, size)),
        s * noise_weights,
        float(s @ noise_weights),
        padded_zeros(layout.unknowns),
        np.zeros(state_size(p, r)),
        wide,
        wide.reshape(4, -1),
        Response(np.ones(p), np.zeros(p), np.zeros(p)),
        padded_zeros(p, s.size * size),
        noise[:-1].reshape(size - r, -1),
        noise,
        np.zeros(p),
        np.zeros(size),
    )
    (method, averages), row, matrix = method_for(setup, resolution), work.sums, work.pulled
    of_optimizer: Any = Virtual(
        terms,
        fill_response=(parts.optimizer, averages, 1.0, row, row, work.response),
        fill_drift=(1.0, matrix, row, matrix, matrix),
        fill_noise=(parts.optimizer, 1.0, matrix, row, matrix),
    )
    averaging: Any = Virtual(method, fill_averages=(parts, row, ALL_TERMS, 0.0, averages))
    meter = for_kernels(method.meter, parts.network)
    return Equations(parts, of_optimizer, averaging, meter, averages, work)


def as_map(equations: Equations, setup: Setup) -> Equations:
    fourth_moment = is_least_squares(setup) / setup.batch
    return equations._replace(step=step_time(setup), fourth_moment=fourth_moment)


@compact_kernel
def _fill_slopes(
    equations: Equations,
    multiple: float,
    rounding: float,
    sums: Array,
    y: Array,
    out: Array,
    risks: Array,
) -> None:
    """`fill_rates` at each point. `y` and `out` are [point, padded unknowns of all blocks]."""
    for n in range(len(y)):
        fill_rates(equations, multiple, ALL_TERMS, rounding, sums[n], y[n], out[n])
        risks[n] = equations.averages.errors[0]


@helper
def fill_rates(
    equations: Equations,
    multiple: float,
    terms: int,
    rounding: float,
    sums: Array,
    y: Array,
    out: Array,
) -> None:
    """Write the slope of the flat unknowns `y` at the rate `multiple`·γ, given their `sums`.

    The state and its averages are left in `equations`. `Method` explains `terms`.
    """
    parts, work, averages = equations.parts, equations.work, equations.averages
    optimizer, h = parts.optimizer, equations.step
    if terms != SLOW_TERM:  # which is at the same point as the last
        fill_state(work.layout, sums, work.state)
        _fill_omega(work, y)
    equations.method.fill_averages(parts, work.state, terms, rounding, averages)
    kept, response = clipping.factor_of_batch(optimizer, averages.V), work.response
    own = work.layout.scalars + work.layout.rows.size
    equations.terms.fill_response(optimizer, averages, kept, sums[own:], out[own:], response)
    _fill_decays(parts, work, averages.G)
    _move(equations.terms, work, averages.G, multiple, _OMEGA, _OMEGA)
    equations.terms.fill_noise(optimizer, multiple, averages.V, response.gains, work.noise)
    _write_flow(work, optimizer.gamma / parts.network.p, out)
    for i in range(parts.network.p):
        out[i] = multiple * optimizer.second_layer_rate * response.on_a[i]
    for i in range(parts.network.p if parts.network.has_biases else 0):
        out[parts.network.p + i] = multiple * optimizer.bias_rate * response.on_b[i]
    if h:
        _add_square(equations.terms, work, averages.G, multiple, _TRANSPOSED, h, out)
    if equations.fourth_moment:  # the same square, of only the part of A that G makes
        _move(equations.terms, work, averages.G, multiple, _OMEGA, _ZERO)
        share = h * equations.fourth_moment
        _add_square(equations.terms, work, averages.G, multiple, _ZERO, share, out)
    if optimizer.spherical:
        _keep_norms(work, h, y, out)


@inline
def factors_on_averages(
    equations: Equations, multiple: float, speed: float
) -> tuple[float, float, float]:
    """Return the largest gain, and how far a unit of GΣ, or of V, moves rates of this `speed`.

    They are those of the state that was last evaluated.
    """
    optimizer, work, gain = equations.parts.optimizer, equations.work, 0.0
    for own in work.response.gains:
        gain = max(gain, own)
    of_noise = multiple * multiple * optimizer.gamma / work.layout.p * work.total_noise_weight
    of_gains = speed if optimizer.is_normalised else 0.0
    return gain, multiple * gain, gain * gain * (of_noise + of_gains) / optimizer.batch


@helper
def _fill_decays(parts: Parts, work: Workspace, G: Array) -> None:
    """A unit's decay is ω or, on the sphere, its radial pull gain_i·(GΣ)_ii."""
    network = parts.network
    for i in range(network.p):
        decay, row = parts.optimizer.weight_decay, row_of(network, work.state, i)
        for u in range(network.r + network.p if parts.optimizer.spherical else 0):
            decay += work.response.gains[i] * G[i, u] * row[u]
        work.decays[i] = decay


@helper
def _fill_omega(work: Workspace, y: Array) -> None:
    layout = work.layout
    for b in range(work.eigenvalues.size):
        omega, entries = (
            work.flat[_OMEGA, b * layout.size :],
            y[b * work.sums.size + layout.scalars :],
        )
        for e in range(layout.rows.size):
            omega[layout.in_wide[e]] = omega[layout.mirrored_in_wide[e]] = entries[e]


@helper
def _move(terms: Terms, work: Workspace, G: Array, multiple: float, of: int, own: int) -> None:
    """Write A times the wide matrix `of` to MOVED. The part of A without G acts on `own`."""
    pulled, weights, r = in_groups(work.pulled), in_groups(work.drift_weights), work.layout.r
    multiply_narrow(G, work.wide[of, : r + len(pulled)], work.pulled)
    for i in range(len(pulled)):
        for g in range(weights.size):
            pulled[i, g] *= work.response.gains[i] * weights[g]
    terms.fill_drift(multiple, work.pulled, work.decays, work.wide[own, r:], work.wide[_MOVED, r:])


@helper
def _write_flow(work: Workspace, temperature: float, out: Array) -> None:
    """Write AΩ + (AΩ)ᵀ + temperature·n_b N."""
    layout, noise = work.layout, work.flat_noise
    for b in range(work.eigenvalues.size):
        moved, rates = (
            work.flat[_MOVED, b * layout.size :],
            out[b * work.sums.size + layout.scalars :],
        )
        weight = temperature * work.noise_weights[b]
        for e in range(layout.rows.size):
            drift = moved[layout.in_wide[e]] + moved[layout.mirrored_in_wide[e]]
            rates[e] = drift + weight * noise[layout.in_square[e]]


@helper
def _add_square(
    terms: Terms, work: Workspace, G: Array, multiple: float, own: int, weight: float, out: Array
) -> None:
    """Add weight·AΩAᵀ, given AΩ in MOVED."""
    layout = work.layout
    for b in range(work.eigenvalues.size):
        moved, turned = (
            work.flat[_MOVED, b * layout.size :],
            work.flat[_TRANSPOSED, b * layout.size :],
        )
        for e in range(layout.rows.size):
            place, mirrored = layout.in_wide[e], layout.mirrored_in_wide[e]
            turned[place], turned[mirrored] = moved[mirrored], moved[place]
    _move(terms, work, G, multiple, _TRANSPOSED, own)
    for b in range(work.eigenvalues.size):
        moved, rates = (
            work.flat[_MOVED, b * layout.size :],
            out[b * work.sums.size + layout.scalars :],
        )
        for e in range(layout.rows.size):
            rates[e] += weight * moved[layout.in_wide[e]]


@helper
def _keep_norms(work: Workspace, h: float, y: Array, out: Array) -> None:
    """After a step, a unit's weights are multiplied by 1 − h·k_i, which restores their plain norm.

    For h = 0 that subtracts (k_i + k_j) Ω_ij, with k_i half of the norm's rate of growth.
    """
    layout, shrinks, length = work.layout, work.shrinks, work.sums.size
    for i in range(layout.p):
        norm = growth = 0.0
        for b, s in enumerate(work.eigenvalues):
            place = b * length + layout.norms[i]
            norm, growth = norm + y[place] / s, growth + out[place] / s
        stretch = math.sqrt(1.0 + h * growth / norm)
        shrinks[layout.r + i] = growth / (norm * stretch * (1.0 + stretch))
    for b in range(work.eigenvalues.size):
        entries, rates = y[b * length + layout.scalars :], out[b * length + layout.scalars :]
        for e in range(layout.rows.size):
            own, other = shrinks[layout.rows[e]], shrinks[layout.columns[e]]
            both = own + other - h * own * other
            rates[e] = (1.0 - h * both) * rates[e] - both * entries[e]
