"""Where the unknowns of the equations lie.

Ω_b is s_b times the overlaps, in block b of the inputs, of these rows: the r teachers, the p
students' weights, and then any rows that the optimizer keeps. So the fields' covariance Σ is the
first r + p rows and columns of Σ_b Ω_b.

The *unknowns* are [block, unknown]: first a and any b, then the lower triangle of Ω_b from its row
r on, and last any numbers that the optimizer keeps. All but Ω_b are 0 outside block 0.
 A *whole state* is a
state of the network, followed by the unknowns as [unknown, block]. It may end early, and what it
lacks is 0.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sgdatlas.model.network.starts import Start
from sgdatlas.model.network.state import state_of, state_size, unpack
from sgdatlas.model.setup import Setup, blocks_of, has_biases
from sgdatlas.numerics.jit import Array, helper
from sgdatlas.numerics.lanes import WIDTH, groups_of, in_groups
from sgdatlas.numerics.references import by_reference


@by_reference
class Layout(NamedTuple):
    """Indices are unsigned, which spares a test for a negative one in each use.

    A *wide matrix* has the Ω_b side by side, so that one product with G serves every block.
    """

    p: int
    r: int
    scalars: int  # the unknowns before the triangle
    size: int  # the rows of Ω
    unknowns: int  # of a block
    rows: Array  # [entry of the triangle], and so are the next four
    columns: Array
    in_square: Array  # its place in a flat matrix without the teachers, or for a teacher just after
    in_wide: Array  # its place in a flat wide matrix, for block 0
    mirrored_in_wide: Array
    in_state: Array  # [unknown], as far as a state has them
    mirrored_in_state: Array
    norms: Array  # [student]: the unknown Q_ii


@lru_cache(maxsize=128)
def layout_of(
    p: int, r: int, kept_rows: int = 0, blocks: int = 1, numbers: int = 0, has_biases: bool = False
) -> Layout:
    """The optimizer has `kept_rows` for each student, and so many further `numbers`."""
    size = r + p * (1 + kept_rows)
    rows, columns = (index[r * (r + 1) // 2 :] for index in np.tril_indices(size))
    stride, is_weight = WIDTH * groups_of(blocks * size), rows < r + p
    M, Q, a, b = unpack(np.arange(state_size(p, r)), p, r)
    scalars = np.append(a, b) if has_biases else a
    entries = rows[is_weight] - r, columns[is_weight]
    in_square = np.where(columns < r, (size - r) ** 2, (rows - r) * (size - r) + columns - r)
    indices = (
        *(rows, columns, in_square, rows * stride + columns, columns * stride + rows),
        *(np.append(scalars, np.hstack([M.T, part])[entries]) for part in (Q, Q.T)),
        scalars.size + np.flatnonzero(is_weight & (rows == columns)),
    )
    sizes = scalars.size, size, scalars.size + rows.size + numbers
    return Layout(p, r, *sizes, *(index.astype(np.uint32) for index in indices))


def overlaps_in_blocks(setup: Setup, start: Start) -> Array:
    """Return Ω as [block, row, column]."""
    return blocks_of(setup).eigenvalues[:, None, None] * (start.rows @ start.rows.mT)


def first_state(setup: Setup, start: Start) -> Array:
    """Return a whole state with all that the solver needs to know of a start."""
    p, r, state = setup.p, setup.r, state_of(start)
    if start.rows.shape[:2] == (1, r + p):
        return state
    overlaps = overlaps_in_blocks(setup, start)
    layout = layout_of(p, r, (overlaps.shape[1] - r) // p - 1, has_biases=has_biases(setup))
    entries = overlaps[:, layout.rows, layout.columns]
    return np.concatenate([state, np.zeros(layout.scalars * len(overlaps)), entries.T.ravel()])


def kept_overlaps(setup: Setup, states: Array) -> Array:
    """Return the optimizer's p rows of Ω, from whole states of one block along the last axis."""
    p, r = setup.p, setup.r
    layout = layout_of(p, r, 1, has_biases=has_biases(setup))
    entries = np.zeros((layout.size, layout.size), int)
    first = state_size(p, r) + layout.scalars
    entries[layout.rows, layout.columns] = first + np.arange(layout.rows.size)
    return states[..., np.maximum(entries, entries.T)[r + p :]]


def unknowns_of(layout: Layout, blocks: int, whole: Array) -> Array:
    """Return [block, unknown] from a whole state."""
    found, given = np.zeros((layout.unknowns, blocks)), whole[state_size(layout.p, layout.r) :]
    found.reshape(-1)[: given.size] = given[: found.size]
    known = layout.in_state if blocks == 1 else layout.in_state[: layout.scalars]
    found[: known.size, 0] = whole[known]
    return found.T


def states_of(layout: Layout, sums: Array) -> Array:
    """Return the network's states, given the unknowns summed over blocks, along the last axis."""
    states = np.zeros((*sums.shape[:-1], state_size(layout.p, layout.r)))
    known = sums[..., : layout.in_state.size]
    states[..., layout.in_state] = states[..., layout.mirrored_in_state] = known
    return states


@helper
def fill_sums(y: Array, out: Array) -> None:
    """Sum flat unknowns over their blocks."""
    unknowns, sums = in_groups(y), in_groups(out)
    for g in range(sums.size):
        summed = unknowns[g]
        for other in range(sums.size + g, unknowns.size, sums.size):
            summed += unknowns[other]
        sums[g] = summed


@helper
def fill_state(layout: Layout, sums: Array, out: Array) -> None:
    for n in range(layout.in_state.size):
        out[layout.in_state[n]] = out[layout.mirrored_in_state[n]] = sums[n]


@helper
def fill_whole_state(layout: Layout, state: Array, y: Array, blocks: int, out: Array) -> None:
    """Write as much of it as `out` has room for."""
    for n in range(min(state.size, out.size)):
        out[n] = state[n]
    for n in range(out.size - state.size):
        unknown, first = n // blocks, n % blocks * (y.size // blocks)
        out[state.size + n] = y[first + unknown] if unknown < layout.unknowns else 0.0
