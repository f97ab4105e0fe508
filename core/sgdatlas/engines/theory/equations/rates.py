"""The equations of one setup, ready for the kernels. `reference` is their plain twin."""

from typing import NamedTuple

import numpy as np

from sgdatlas.engines.network import has_closed_pairs, is_exact, samples_pulls
from sgdatlas.engines.theory.equations.blocks import joined, new_mover, whole_size
from sgdatlas.engines.theory.equations.general import fill_general_rates, new_general
from sgdatlas.engines.theory.equations.isotropic import fill_rates
from sgdatlas.engines.theory.equations.moments import Fields, new_fields
from sgdatlas.engines.theory.equations.noise import new_noise_scratch, table_order
from sgdatlas.engines.theory.equations.pulls import Pulls, new_pulls, read, shape_size
from sgdatlas.engines.theory.equations.sampling import new_samples
from sgdatlas.engines.theory.equations.spectra import NO_SPECTRA, new_spectra
from sgdatlas.engines.theory.equations.workspace import (
    EVERYTHING,
    RISK_ORDER,
    YES,
    Estimator,
    General,
    Workspace,
    risk_of,
)
from sgdatlas.model.network.layers import Network
from sgdatlas.model.network.state import pair_count, row_length, state_size
from sgdatlas.model.parts import Parts, network_of, parts_of
from sgdatlas.model.setup import Setup, beyond_plain, classifies, teacher_is_rough
from sgdatlas.numerics.hermite import TERMS
from sgdatlas.numerics.jit import Array, compact_kernel, inline
from sgdatlas.numerics.lanes import padded_zeros


class Resolution(NamedTuple):
    """How finely to estimate what has no closed form."""

    points: int = 2048
    terms: int = TERMS
    scramble: int = 0


USUAL = Resolution()


class Equations:
    """The ODEs of one setup, as the first four arguments of the kernels that use them.

    With a `step` h above 0, the rates are the change in one step of SGD, over h.
    """

    def __init__(self, setup: Setup, resolution: Resolution = USUAL, step: float = 0.0) -> None:
        network, p, r = network_of(setup), setup.p, setup.r
        teachers = len(network.ridges)
        basis = padded_zeros(teachers + p, r + p)
        basis[:teachers, :r] = network.ridges @ network.P
        fields = new_fields(network, table_order(network) if is_exact(setup) else 2)
        size = shape_size(p, r) if samples_pulls(setup) else pair_count(p)
        self.setup, self.network, self.parts = setup, network, parts_of(setup)
        self.work = Workspace(
            fields,
            np.zeros((p, p)),
            padded_zeros(size),
            padded_zeros(size),
            np.zeros(1),
            np.zeros(2),
            np.zeros(2),
            basis,
            padded_zeros(p, teachers + p),
            padded_zeros(p, r + p),
            new_noise_scratch(network, fields),
        )
        self.general: General | None = None
        if step or beyond_plain(setup):
            points = resolution.points * samples_pulls(setup)
            pulls = new_pulls(setup, network, points, resolution.scramble)
            self.general = new_general(setup, pulls, new_mover(setup, network, step))
        self.estimator = _new_estimator(setup, network, fields, resolution, self.general)

    def whole_state(self, state: Array) -> Array:
        """Return a state as these equations lay it out. Momenta that it lacks are 0."""
        setup, size = self.setup, state_size(self.setup.p, self.setup.r)
        if self.general is None:
            return state[:size]
        whole = np.zeros(whole_size(setup, bool(setup.momentum)))
        whole[: state.size] = state[: whole.size]
        if setup.inputs is None:
            rows = state[:size].reshape(1, setup.p, row_length(setup.p, setup.r))[..., :-1]
            whole[: whole_size(setup, False)] = joined(state[:size], rows)
        return whole

    def rates(self, state: Array, parts: Parts | None = None) -> tuple[float, Array]:
        """Return the excess risk and d(state)/dt, by the setup's own parts or by others."""
        risks, rates = self.rates_of_many(state[None], parts)
        return float(risks[0]), rates[0]

    def rates_of_many(
        self, states: Array, parts: Parts | None = None, multiple: float = 1.0
    ) -> tuple[Array, Array]:
        """The same for each row of `states`, at the rate `multiple`·γ."""
        states = np.ascontiguousarray(states)
        risks, out = np.empty(len(states)), np.zeros_like(states)
        problem = self.network, parts or self.parts, self.work, self.estimator
        _rates(*problem, states, multiple, risks, out)
        return risks, out


def _new_estimator(
    setup: Setup, network: Network, fields: Fields, resolution: Resolution, general: General | None
) -> Estimator | None:
    if general is None and has_closed_pairs(setup):
        return None
    by_series = not has_closed_pairs(setup) and not teacher_is_rough(setup)
    points = resolution.points * (by_series and not samples_pulls(setup))
    return Estimator(
        new_spectra(setup, network, fields, resolution.terms) if by_series else NO_SPECTRA,
        new_samples(setup, network, points, resolution.scramble),
        general,
    )


class RiskMeter:
    """What runs are judged by: the excess risk or, for labels ±1, the share of wrong signs."""

    def __init__(self, setup: Setup) -> None:
        self._setup, network = setup, network_of(setup)
        fields, no_points = new_fields(network), Resolution(points=0)
        self._sampled = teacher_is_rough(setup) and new_pulls(setup, network, USUAL.points, 0)
        self._arguments = network, fields, _new_estimator(setup, network, fields, no_points, None)

    def __call__(self, states: Array) -> Array:
        """States lie along the last axis."""
        if self._sampled:
            return _readings(self._arguments[0], self._sampled, states)[
                int(classifies(self._setup))
            ]
        risks = np.empty(states.shape[:-1])
        rows = np.ascontiguousarray(states).reshape(-1, states.shape[-1])
        _fill_risks(*self._arguments, rows, risks.reshape(-1))
        return risks


def sampled_readings(setup: Setup, states: Array) -> Array:
    """Return the excess risk, the share of wrong signs and the mean loss, along the first axis."""
    network = network_of(setup)
    return _readings(network, new_pulls(setup, network, USUAL.points, 0), states)


def _readings(network: Network, pulls: Pulls, states: Array) -> Array:
    found = np.full((3, *states.shape[:-1]), np.nan)
    rows = np.ascontiguousarray(states).reshape(-1, states.shape[-1])
    _fill_readings(network, pulls, rows, found.reshape(3, -1))
    return found


@compact_kernel
def _fill_readings(network: Network, pulls: Pulls, states: Array, out: Array) -> None:
    for n in range(len(states)):
        if np.isfinite(states[n]).all():
            out[0, n], out[1, n], out[2, n] = read(network, pulls, states[n], YES)


@compact_kernel
def _fill_risks(
    network: Network, fields: Fields, estimator: Estimator | None, states: Array, out: Array
) -> None:
    for n in range(len(states)):
        out[n] = risk_of(network, fields, estimator, states[n], RISK_ORDER)


@compact_kernel
def _rates(
    network: Network,
    parts: Parts,
    work: Workspace,
    estimator: Estimator | None,
    states: Array,
    multiple: float,
    risks: Array,
    out: Array,
) -> None:
    for n in range(len(states)):
        risks[n] = fill_any_rates(
            network, parts, work, estimator, states[n], multiple, EVERYTHING, out[n]
        )


@inline
def fill_any_rates(
    network: Network,
    parts: Parts,
    work: Workspace,
    estimator: Estimator | None,
    state: Array,
    multiple: float,
    part: int,
    out: Array,
) -> float:
    """As `isotropic.fill_rates`, by whichever form the estimator calls for."""
    if estimator is not None:
        return _by_estimator(
            network, parts, work, estimator, estimator.general, state, multiple, part, out
        )
    return fill_rates(network, parts, work, estimator, state, multiple, part, out)


@inline
def _by_estimator(
    network: Network,
    parts: Parts,
    work: Workspace,
    estimator: Estimator,
    general: General | None,
    state: Array,
    multiple: float,
    part: int,
    out: Array,
) -> float:
    if general is not None:
        return fill_general_rates(
            network, parts, work, estimator, general, state, multiple, part, out
        )
    return fill_rates(network, parts, work, estimator, state, multiple, part, out)
