"""The natural sizes of a problem: its target risk and how long is long."""

import math
from functools import lru_cache

import numpy as np
from numpy.polynomial import polynomial

from sgdatlas.engines.theory.averages.base import USUAL
from sgdatlas.engines.theory.averages.choose import RiskMeter
from sgdatlas.engines.theory.averages.points import gaussian_points
from sgdatlas.model.data.bayes import bayes_error
from sgdatlas.model.data.link import PolynomialLink
from sgdatlas.model.network.starts import Start, teacher_gram
from sgdatlas.model.network.state import state_of, state_size
from sgdatlas.model.optimizers import OPTIMIZERS
from sgdatlas.model.parts import clusters_of, network_of
from sgdatlas.model.setup import (
    Setup,
    classifies,
    student_of,
    teacher_of,
    teacher_output,
)
from sgdatlas.numerics import hermite as quadrature
from sgdatlas.numerics.linalg import gram_factor

DEFAULT_TARGET = 0.01  # of the null risk: a run has learned once 99% of that is gone
_RELAXATION_TIMES = 1e4  # in the long horizon, which has to outlast a plateau
_RESOLVED_SHARE = 1e-12  # of ½E[f*²]: a smaller variance is lost to rounding


def risk_at(setup: Setup, start: Start) -> float:
    return float(RiskMeter(setup)(state_of(start)))


def null_risk(setup: Setup) -> float:
    """Return ½E[f*²], the excess risk of a student that always answers 0."""
    return float(RiskMeter(setup)(np.zeros(state_size(setup.p, setup.r))))


@lru_cache(maxsize=64)
def target_risk(setup: Setup, share: float = DEFAULT_TARGET) -> float:
    """Return that share of ½Var f*. Against ½E[f*²], fitting the mean alone could pass.

    For labels ±1 it is a share of wrong signs: that of a linear student whose weights have the
    same `share` of their variance off the teacher. For 0.01 that is 3.2%, or 6.4% of the way from
    no error to a guess. For clusters it is as far from the Bayes error to the best constant answer.
    """
    if classifies(setup):
        clusters = clusters_of(setup)
        least, most = (bayes_error(clusters), clusters.constant_error) if clusters else (0, 0.5)
        return least + (most - least) * 2 * math.asin(math.sqrt(share)) / math.pi
    if teacher_of(setup).is_rough:
        z, masses = gaussian_points(setup.r, setup.r, 4 * USUAL.points, 0, True)
        answers = teacher_output(setup, (gram_factor(teacher_gram(setup), setup.r) @ z).T)
        return share * float(masses @ (answers - masses @ answers) ** 2) / 2
    network, teacher = network_of(setup), teacher_of(setup)
    variances = np.einsum("km,mn,kn->k", network.ridges, network.P, network.ridges)
    fields = np.sqrt(np.abs(variances)) * quadrature.NODES[:, None]
    if isinstance(teacher, PolynomialLink):
        outputs = polynomial.polyval(fields, teacher.ridges[1].T, tensor=False)
    else:
        outputs = teacher(fields)
    mean, whole = quadrature.MASSES @ outputs @ network.teacher_weights, null_risk(setup)
    return share * max(whole - float(mean) ** 2 / 2, _RESOLVED_SHARE * whole)


def gamma_factor(setup: Setup) -> float:
    """Return a useful γ for the optimizer of `setup`, over one for SGD.

    An optimizer that divides by the gradient's size has to make up for it. That size is taken for
    the square loss, halfway on a log scale from a student that answers 0 to the target.
    """
    if not OPTIMIZERS[setup.optimizer].is_normalised:
        return 1.0
    risk = math.sqrt(DEFAULT_TARGET) * null_risk(setup)
    variance = (2 * risk + setup.noise) * student_of(setup).slope_power / setup.batch
    return OPTIMIZERS[setup.optimizer].gamma_factor * math.sqrt(variance)


def long_horizon(setup: Setup) -> float:
    """Return 10⁴/E[σ'²] to one digit: that many relaxation times of a single unit."""
    return float(f"{_RELAXATION_TIMES / student_of(setup).slope_power:.0e}")
