"""The learning rate at which the noiseless optimum stops attracting."""

import math
from functools import lru_cache

import numpy as np
import xarray as xr

from sgdatlas.engines import choose
from sgdatlas.engines.results import attributes
from sgdatlas.engines.theory.averages.base import USUAL, Resolution
from sgdatlas.engines.theory.equations.rates import equations_of
from sgdatlas.engines.theory.equations.scales import gamma_factor, null_risk, risk_at
from sgdatlas.engines.theory.equations.step_size import (
    LARGEST_SMALL_STEP,
    fastest_rate,
    is_least_squares,
)
from sgdatlas.engines.theory.solver import costs, ode
from sgdatlas.model.computation import Cost, computation
from sgdatlas.model.network.activations import Activation, Formula, Hermite, hermite
from sgdatlas.model.network.starts import Start, draw_start, teacher_gram
from sgdatlas.model.network.state import state_of, unpack
from sgdatlas.model.parts import parts_of
from sgdatlas.model.settings import GAMMA
from sgdatlas.model.setup import (
    SETUP,
    Setup,
    blocks_of,
    check_setup,
    has_biases,
    loss_of,
    student_of,
    teacher_of,
    teacher_weights_of,
)
from sgdatlas.numerics.jit import Array
from sgdatlas.numerics.linalg import gram_factor
from sgdatlas.numerics.slices import Job, known

_NUDGE = 1e-5  # for a derivative: about the cube root of the rounding error
_NUDGE_AT_A_KINK = 1e-8  # there the error goes as its square root
_ITERATIONS = 200  # of the power method, at most
_NEGLIGIBLE = 0.01  # a change in γ_c
_BISECTIONS = 16  # for γ_c to about five digits
_NO_STEP, _WHOLE = np.zeros(1), np.ones(1)
_FINE = Resolution(points=2**15)


class NoOptimumError(ValueError):
    """There is no state of zero excess risk whose stability could be asked about."""


def critical_gamma(setup: Setup) -> float:
    """Find the γ above which the state of zero excess risk is unstable, without label noise.

    Parameters
    ----------
    setup : Setup
        The problem. Its own γ is not used.

    Returns
    -------
    float
        The critical rate γ_c. It is that of the ODEs while the size of a step changes it by under
        1%, and otherwise that of `theory(method="steps")`, as for large batches and steep spectra.
        For an estimated activation, it is within 0.1% in the cases that have a closed form.

    Raises
    ------
    ValueError
        With the reason, if the student has no such state: for instance when its activation is not
        the teacher's, or when erf units cannot be shared equally among teachers.

    Examples
    --------
    >>> import sgdatlas as sa
    >>> round(sa.critical_gamma(sa.Setup("linear")), 6)
    2.0
    >>> round(sa.critical_gamma(sa.Setup("linear", d=100, batch=1000)), 1)
    181.7
    """
    return float(_critical_gamma(check_setup(setup)))


def _critical_gamma(setup: Setup) -> float:
    choose.ODE.require(setup, "critical_gamma")
    if parts_of(setup).optimizer.is_normalised:
        raise NoOptimumError(
            "critical_gamma needs an optimizer whose steps shrink with the gradient: "
            "otherwise zero risk is not a fixed point at any γ"
        )
    ode.check_width(setup.p)
    if loss_of(setup).feedback != 1 or setup.weight_decay:
        raise NoOptimumError(
            "critical_gamma needs the square loss and no weight decay: "
            "otherwise zero risk is not a fixed point"
        )
    if setup.lookahead:
        raise NoOptimumError(
            "critical_gamma needs no lookahead, whose averages are too rough for it"
        )
    if has_biases(setup) and not (setup.train_bias and setup.bias_rate):
        raise NoOptimumError("critical_gamma needs biases that can go to 0, as the teacher's are")
    blocks = blocks_of(setup)
    if setup.spherical and not np.allclose(
        blocks.teacher_shares, blocks.eigenvalues * blocks.shares
    ):
        raise NoOptimumError("critical_gamma needs a teacher on the sphere: leave out the source")
    plain = setup.replace(inputs=None, momentum=0.0, clip=0.0, schedule="constant")
    optimum = _optimum(plain)
    if has_biases(plain):  # they come back as one more coordinate
        plain = plain.replace(train_bias=False, start=None, teacher_gram=teacher_gram(plain))
    near = _Neighbourhood(plain, optimum, _FINE)
    return near.edge_of_steps(setup, 1 / near.gain())


def _cost(setup: Setup) -> Cost:
    evaluations = 100 if parts_of(setup).has_closed_form else 1000
    return Cost(5e-3 + 1e-9 * evaluations * costs.nanoseconds(setup), costs.table_bytes(setup))


@computation(
    "critical_gamma", subject=SETUP, cost=_cost, shown=("critical_gamma",), is_function=False
)
def stability_edge(setup: Setup) -> Job[xr.Dataset]:
    """The edge of stability."""
    found = xr.Dataset({"critical_gamma": _critical_gamma(setup)})
    yield known(1.0, found.assign_attrs(attributes(setup, status="completed")))


def critical_gamma_or_nan(setup: Setup) -> float:
    try:
        return _critical_gamma(setup)
    except NoOptimumError:
        return math.nan


def rate_scale(setup: Setup) -> float:
    """Return a γ near the edge of stability for any setup: γ_c, were the teacher matched."""
    of_flow = _matched_limit(student_of(setup), setup.r) * setup.batch * setup.p / setup.r
    of_steps = 2 * setup.p * setup.d / fastest_rate(setup) / _inertia(setup)
    return min(of_flow, of_steps) * gamma_factor(setup)


def _inertia(setup: Setup) -> float:
    """Momentum is stable at longer steps, as if each were this share of itself."""
    return (1 - setup.momentum) / (1 + setup.momentum)


def stable_gamma(setup: Setup) -> float:
    """Return the γ of `setup` if it is well inside the stable range, or else one that is."""
    edge = min(rate_scale(setup), GAMMA.high)
    return setup.gamma if edge / 30 <= setup.gamma <= edge / 2 else float(f"{edge / 4:.2g}")


@lru_cache(maxsize=256)
def _matched_limit(activation: Activation, r: int) -> float:
    if isinstance(activation, Hermite):  # a constant cancels, and a large one only costs digits
        activation = hermite(0, *activation.coefficients[1:])
    matched = Setup(activation, p=r, r=r)
    return 1 / _Neighbourhood(matched, _optimum(matched), USUAL).gain()


def _optimum(setup: Setup) -> Start:
    p, r, student = setup.p, setup.r, student_of(setup)
    if student != teacher_of(setup):
        raise NoOptimumError("critical_gamma needs the student and teacher activations to match")
    teachers = gram_factor(teacher_gram(setup), r)
    a = draw_start(setup).a
    a_star = teacher_weights_of(setup)
    on_sphere = p >= r and np.allclose(teacher_gram(setup).diagonal(), 1)

    candidates = []
    for owner in (np.arange(p) % r, np.arange(p) * r // p):
        shares = np.bincount(owner, minlength=r)[owner]
        free_a = a_star[owner] * p / (r * shares)
        candidates.append((teachers[owner], free_a if setup.train_second_layer else a))
    if isinstance(student, Hermite) and student.degree == 1 and a.any():
        candidates.append((np.outer(a, a_star @ teachers) * p / (r * a @ a), a))
    if isinstance(student, Hermite) and student.degree == 2 and p >= r:
        # A quadratic network only sees the first two moments of its rows.
        mixing = _cosine_basis(p)[:, :r] @ _cosine_basis(r).T
        candidates.append((math.sqrt(p / r) * mixing @ teachers, a))
    if isinstance(student, Formula) and student.hinge and not setup.spherical and p >= r:
        # A hinge is homogeneous, so a longer row makes up for a smaller share of the units.
        owner = np.arange(p) % r
        candidates.append((teachers[owner] * (p / (r * np.bincount(owner)))[owner, None], a))
    for students, outputs in candidates:
        optimum = Start(np.vstack([teachers, students]), outputs)
        if risk_at(setup, optimum) < 1e-10 * null_risk(setup) and (
            on_sphere or not setup.spherical
        ):
            return optimum
    raise NoOptimumError(
        f"critical_gamma needs a student that can copy its teacher, and p = {p} units with "
        f"these output weights cannot copy r = {r}: try a multiple of r"
    )


def _cosine_basis(size: int) -> Array:
    """Return an orthonormal basis whose first vector is constant."""
    basis = np.cos(np.pi * np.outer(np.arange(size) + 0.5, np.arange(size)) / size)
    return basis / np.linalg.norm(basis, axis=0)


class _Neighbourhood:
    """The equations of plain SGD, to first order around an optimum.

    Only the covariance C of the students outside the teacher's span feels the noise:
    dC/dt = −HC − CH + h·HCH + γV(C). So stability ends where C ↦ γ·Lyapunov⁻¹(V(C)) has the
    eigenvalue 1. That map keeps C positive, so power iteration finds it. The null space of H holds
    the zero modes.
    """

    def __init__(self, setup: Setup, optimum: Start, resolution: Resolution) -> None:
        self._setup, exact = setup, parts_of(setup).has_closed_form
        self._equations, self._centre = equations_of(setup, resolution), state_of(optimum)
        self._optimum = optimum
        self._nudge, self._tolerance = (_NUDGE, 1e-8) if exact else (_NUDGE_AT_A_KINK, 1e-4)
        # At zero risk, unit label noise gives a_i a_j E[σ'σ']/(p·batch), which is H/batch.
        (of_labels,) = self._noise_terms(self._centre[None], 1.0)
        curvatures, modes = np.linalg.eigh(of_labels * setup.batch)
        kept = curvatures > (1e-9 if exact else 1e-6) * curvatures[-1]
        self._curvatures, self._modes = curvatures[kept], modes[:, kept]
        self._shape = np.eye(kept.sum())

    def _noise_terms(self, states: Array, label_noise: float = 0.0) -> Array:
        free = self._equations.parts.with_data(noise=label_noise).with_optimizer(spherical=False)
        noisy, flow = (
            self._equations.rates(states, free.with_optimizer(gamma=g))[1] for g in (1.0, 0.0)
        )
        return unpack(noisy - flow, self._setup.p, self._setup.r)[1]

    def _response(self, covariance: Array) -> Array:
        """Return the derivative of the noise term along `covariance`, by Richardson's rule."""
        states, sizes = np.array([self._centre] * 2), self._nudge * np.array([[[1.0]], [[2.0]]])
        unpack(states, self._setup.p, self._setup.r)[1][...] += sizes * covariance
        near, far = self._noise_terms(states) / sizes
        return 2 * near - far

    def gain(self, steps: Array = _NO_STEP, shares: Array = _WHOLE) -> float:
        """Return that eigenvalue over γ, given each block's h·s and its share of the variance."""
        rates, modes, gain = self._curvatures, self._modes, 0.0
        dampings = rates[:, None] + rates - np.multiply.outer(steps, np.outer(rates, rates))
        memory = np.tensordot(shares, 1 / dampings, 1)
        for _ in range(_ITERATIONS):
            image = modes.T @ self._response(modes @ self._shape @ modes.T) @ modes * memory
            previous, gain = gain, float(np.trace(image) / np.trace(self._shape))
            self._shape = image / np.abs(image).max()
            if abs(gain - previous) < self._tolerance * gain:
                break
        return gain

    def edge_of_steps(self, setup: Setup, of_flow: float) -> float:
        """Return γ_c for the steps of `setup`, which may have a spectrum and momentum."""
        blocks, fourth_moment = blocks_of(setup), 1 + is_least_squares(self._setup) / setup.batch
        rates, shares = blocks.eigenvalues * _inertia(setup), blocks.eigenvalues * blocks.shares
        if setup.train_bias:  # a bias is the weight of one more coordinate, of the variance η_b
            rates = np.append(rates, setup.bias_rate)
            shares = np.append(shares, setup.bias_rate / setup.d)
        per_gamma = rates * fourth_moment / (setup.p * setup.d)
        change = of_flow * per_gamma @ shares * self._curvatures[-1] / 2 + shares.sum() - 1
        if change < _NEGLIGIBLE and (
            of_flow * per_gamma.max() * self._curvatures[-1] < LARGEST_SMALL_STEP
        ):
            return of_flow
        overshoot = 2 / (per_gamma.max() * max(self._curvatures[-1], self._steepest_in_span()))
        low, high = 0.0, min(of_flow, overshoot)
        for _ in range(_BISECTIONS):
            gamma = (low + high) / 2
            is_stable = gamma * self.gain(gamma * per_gamma, shares) < 1
            low, high = (gamma, high) if is_stable else (low, gamma)
        return high if high < (1 - _NEGLIGIBLE) * of_flow else of_flow

    def _steepest_in_span(self) -> float:
        """Return the largest curvature for moves inside the teacher's span, and of a."""
        p, r, (weights, a, *_) = self._setup.p, self._setup.r, self._optimum
        flow, inverse = self._equations.parts.with_optimizer(gamma=0.0), np.linalg.pinv(weights[:r])
        move, size = np.random.default_rng(0).standard_normal((p, r + 1)), 0.0
        for _ in range(_ITERATIONS // 4):
            move *= _NUDGE / np.linalg.norm(move)
            students = weights[r:] + move[:, :r]
            if self._setup.spherical:
                students /= np.linalg.norm(students, axis=1, keepdims=True)
            moved = Start(
                np.vstack([weights[:r], students]), a + move[:, r] * self._setup.train_second_layer
            )
            rates = self._equations.rates(state_of(moved), flow)[1]
            on_overlaps, _, on_a, _ = unpack(rates, p, r)
            move = np.column_stack([(inverse @ on_overlaps).T, on_a])
            if (size := float(np.linalg.norm(move)) / _NUDGE) == 0:
                break
        return size
