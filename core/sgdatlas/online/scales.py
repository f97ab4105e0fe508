"""The natural sizes of a problem: its target risk and how long is long."""

import numpy as np

from sgdatlas.model.setup import Setup, student_of
from sgdatlas.model.starts import Start
from sgdatlas.online.moments import excess_risk, new_fields
from sgdatlas.online.network import network_of, state_of, state_size

_RELAXATION_TIMES = 1e4


def risk_at(setup: Setup, start: Start) -> float:
    network = network_of(setup)
    return excess_risk(network, state_of(start), new_fields(network))


def null_risk(setup: Setup) -> float:
    """Return ½E[f*²], the excess risk of a student that always answers 0."""
    network = network_of(setup)
    return excess_risk(network, np.zeros(state_size(setup.p, setup.r)), new_fields(network))


def long_horizon(setup: Setup) -> float:
    """Return 10⁴/E[σ'²] to one digit: that many relaxation times of a single unit."""
    return float(f"{_RELAXATION_TIMES / student_of(setup).slope_power:.0e}")
