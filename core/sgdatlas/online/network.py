"""A `Setup` as plain numbers and arrays, which is all that a kernel can read."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sgdatlas.model.activations import MAX_DEGREE, Activation, Hermite
from sgdatlas.model.setup import Setup, student_of, teacher_of
from sgdatlas.model.starts import Start, teacher_gram
from sgdatlas.numerics.jit import Array

POLYNOMIAL, ERF = 0, 1


class Network(NamedTuple):
    """Units are numbered teachers first. A teacher unit's field is a row of `ridges` times λ*."""

    p: int
    r: int
    P: Array
    ridges: Array
    teacher_weights: Array  # a*/r
    kinds: Array  # per unit
    degrees: Array  # per unit; past any polynomial's for the other kinds
    monomials: Array  # per unit


class Rule(NamedTuple):
    """How a step is taken."""

    gamma: float
    noise: float
    d: int
    batch: int
    weight_decay: float
    spherical: bool
    train_second_layer: bool
    correlation_loss: bool


UNBOUNDED_DEGREE = 4 * MAX_DEGREE


def network_of(setup: Setup) -> Network:
    p, r = setup.p, setup.r
    units = [_encode(teacher_of(setup))] * r + [_encode(student_of(setup))] * p
    kinds, degrees, monomials = (np.array(column) for column in zip(*units, strict=True))
    weights = np.ones(r) if setup.teacher_weights is None else np.array(setup.teacher_weights)
    return Network(p, r, teacher_gram(setup), np.eye(r), weights / r, kinds, degrees, monomials)


def rule_of(setup: Setup) -> Rule:
    return Rule(
        setup.gamma,
        setup.noise,
        setup.d,
        setup.batch,
        setup.weight_decay,
        setup.spherical,
        setup.train_second_layer,
        setup.loss == "correlation",
    )


@lru_cache(maxsize=64)
def _encode(activation: Activation) -> tuple[int, int, Array]:
    monomials = np.zeros(MAX_DEGREE + 1)
    if isinstance(activation, Hermite):
        monomials[: activation.degree + 1] = activation.monomials
        return POLYNOMIAL, activation.degree, monomials
    return ERF, UNBOUNDED_DEGREE, monomials


def state_of(start: Start) -> Array:
    """Pack a start as kernels hold it: for each student, its row of [Mᵀ, Q] and then its a."""
    students = start.weights[-start.a.size :]
    return np.column_stack([students @ start.weights.T, start.a]).ravel()


def state_size(p: int, r: int) -> int:
    return p * (r + p + 1)


def unpack(states: Array, p: int, r: int) -> tuple[Array, Array, Array]:
    """Return M, Q and a from states along the last axis."""
    rows = states.reshape(*states.shape[:-1], p, r + p + 1)
    return rows[..., :r].swapaxes(-1, -2), rows[..., r:-1], rows[..., -1]
