"""The state of the student: its overlaps M and Q, and its output weights a.

Kernels hold it as one flat array with a row for each student i: its overlaps M_ki with the r
teacher directions, then its overlaps Q_ij with the p students, and last a_i. The entries are
numbers, or lanes with a run in each. Only this module needs to know that.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from sgdatlas.model.network.layers import Network
from sgdatlas.model.network.starts import Start
from sgdatlas.numerics.jit import Array, inline, pasted


class State(NamedTuple):
    """Views of states by name. Any leading axes are kept."""

    M: Array  # [teacher, student]
    Q: Array  # [student, student]
    a: Array  # [student]


@register_jitable(forceinline=True)
def row_length(p: int, r: int) -> int:
    return r + p + 1


@register_jitable(forceinline=True)
def pair_count(p: int) -> int:
    """Count the pairs j ≤ i of p students. In a row of them, (i, j) is at pair_count(i) + j."""
    return p * (p + 1) // 2


def state_size(p: int, r: int) -> int:
    return p * row_length(p, r)


def state_of(start: Start) -> Array:
    students = start.weights[-start.a.size :]
    return np.column_stack([students @ start.weights.T, start.a]).ravel()


def unpack(states: Array, p: int, r: int) -> State:
    """Return M, Q and a from states along the last axis."""
    rows = states.reshape(*states.shape[:-1], p, row_length(p, r))
    return State(rows[..., :r].swapaxes(-1, -2), rows[..., r:-1], rows[..., -1])


@pasted
def row_of(network: Network, state: Array, student: int) -> Array:
    """Return one student's overlaps with every unit, teachers first, and then its a."""
    length = row_length(network.p, network.r)
    return state[student * length : (student + 1) * length]


@inline
def output_weight(network: Network, state: Array, student: int) -> Any:
    return state[(student + 1) * row_length(network.p, network.r) - 1]


@inline
def set_output_weight(network: Network, state: Array, student: int, value: Any) -> None:
    state[(student + 1) * row_length(network.p, network.r) - 1] = value


@inline
def set_overlap(network: Network, state: Array, student: int, unit: int, value: Any) -> None:
    """Write a student's overlap with a unit, teachers first. Q is kept symmetric."""
    r, length = network.r, row_length(network.p, network.r)
    state[student * length + unit] = value
    if unit >= r:
        state[(unit - r) * length + r + student] = value
