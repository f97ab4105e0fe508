"""The arrays that the right-hand side works in, and the averages that all its forms share."""

from typing import NamedTuple, cast

import numpy as np

from sgdatlas.engines.theory.equations.blocks import Mover
from sgdatlas.engines.theory.equations.moments import Fields, fill_exact_pairs, load_state
from sgdatlas.engines.theory.equations.noise import NoiseScratch
from sgdatlas.engines.theory.equations.pulls import Pulls, judged, read
from sgdatlas.engines.theory.equations.sampling import Samples
from sgdatlas.engines.theory.equations.spectra import Spectra, fill_general_pairs
from sgdatlas.model.network.layers import Network
from sgdatlas.model.network.state import pair_count, row_length
from sgdatlas.model.parts import Parts
from sgdatlas.numerics.dense import dot
from sgdatlas.numerics.jit import Array, helper, inline
from sgdatlas.numerics.references import by_reference

# NumPy scalars, because numba compiles a callee again for each Python literal that it is given.
RISK_ORDER, YES, NO = cast(int, np.int64(2)), cast(bool, np.True_), cast(bool, np.False_)
# What an evaluation of the rates works out. NOISE_ONLY follows DRIFT_ONLY at the same state.
DRIFT_ONLY, NOISE_ONLY, EVERYTHING = (cast(int, part) for part in np.arange(3))
_LEAST_RESIDUAL = 1e-100  # keeps the shape finite at an optimum


@by_reference
class General(NamedTuple):
    """All that goes beyond plain SGD on isotropic inputs."""

    pulls: Pulls  # without points, G and V come from pairs of fields
    mover: Mover
    G: Array  # [student, r + p], and last the pull on a
    V: Array
    schedule_code: Array  # of a typed schedule, or empty
    schedule_numbers: Array
    schedule_arguments: Array  # n and d
    schedule_registers: Array
    samples_per_time: float


@by_reference
class Estimator(NamedTuple):
    """What goes beyond closed forms. A part that is not needed is empty, or None.

    numba compiles the kernels without the code for a None, which shortens the first start.
    """

    spectra: Spectra
    samples: Samples
    general: General | None


@by_reference
class Workspace(NamedTuple):
    """Every array that the right-hand side needs, so that it allocates nothing."""

    fields: Fields
    noise: Array
    # What is costly and slow, in one row: a_i a_j noise[i, j] for j ≤ i, per unit of squared
    # residual. Sampled pulls add more, as `pulls.shape_size` says.
    shape: Array
    drive: Array  # how far a unit of each entry of `shape` moves the rates
    precision: Array  # one number: the rounding error that the solver allows in `shape`
    gauges: Array  # the rate and the variance of `Trail`, wherever the noise term was worked out
    errors: Array  # the excess risk, and the mean square of y − feedback·f without noise
    basis: Array  # overlap of each unit with each teacher direction and student
    G: Array  # [student, unit]
    drift: Array  # GΣ, student rows
    noise_scratch: NoiseScratch


@helper
def risk_of(
    network: Network, fields: Fields, estimator: Estimator | None, state: Array, order: int
) -> float:
    """Return the excess risk or, for labels ±1, the share of wrong signs.

    Unless the teacher is rough, this leaves the pair table filled to `order`.
    """
    if estimator is not None:
        risk = _rough_risk(network, estimator.general, state)
        if not risk < 0.0:
            return risk
    load_state(network, state, fields)
    fill_exact_pairs(network, fields, order)
    if estimator is not None:  # noqa: SIM102 (numba drops the branch only in this form)
        if estimator.spectra.series.size:
            fill_general_pairs(network, fields, estimator.spectra)
    return 0.5 * _mean_square(fields)


@inline
def _rough_risk(network: Network, general: General | None, state: Array) -> float:
    if general is None:
        return -1.0
    if not general.pulls.is_rough:
        return -1.0
    excess_risk, wrong_signs, _ = read(network, general.pulls, state, NO)
    return judged(general.pulls, excess_risk, wrong_signs)


@inline
def teacher_risk(network: Network, fields: Fields) -> float:
    """Return ½E[f*²], once the pair table is filled."""
    mean_square = 0.0
    for k in range(len(network.ridges)):
        for m in range(len(network.ridges)):
            mean_square += fields.weights[k] * fields.table[0, 0, k, m] * fields.weights[m]
    return 0.5 * mean_square


@inline
def _mean_square(fields: Fields) -> float:
    """Return E ℰ² = Σ_uv c_u c_v E σ_u σ_v."""
    mean_square = 0.0
    for u in range(len(fields.covariance)):
        mean_square += fields.weights[u] * dot(fields.table[0, 0, u], fields.weights)
    return 0.0 if mean_square < 0.0 else mean_square  # rounding can leave it just below zero


@inline
def fill_pairs(
    network: Network,
    feedback: float,
    work: Workspace,
    estimator: Estimator | None,
    state: Array,
    order: int,
) -> None:
    """Fill the pair table and `work.errors`. The fields' weights become those of y − feedback·f."""
    risk = risk_of(network, work.fields, estimator, state, order)
    mean_square = 2.0 * risk
    if feedback != 1.0:
        for i in range(network.p):
            work.fields.weights[len(network.ridges) + i] *= feedback
        mean_square = _mean_square(work.fields)
    work.errors[0], work.errors[1] = risk, max(mean_square, _LEAST_RESIDUAL)


@inline
def set_drive(work: Workspace, first: int, drive: float) -> None:
    """Set the drive of the entries from number `first` on."""
    for place in range(first, work.drive.size):
        work.drive[place] = drive


@inline
def variance_of(
    network: Network,
    parts: Parts,
    work: Workspace,
    state: Array,
    i: int,
    j: int,
    driving: float,
    afresh: bool,
) -> float:
    """Return V_ij for j ≤ i. Its shape is noted if `afresh`, and otherwise read."""
    teachers, place = len(network.ridges), pair_count(i) + j
    length = row_length(network.p, network.r)
    layer = state[(i + 1) * length - 1] * state[(j + 1) * length - 1]
    if afresh:
        work.shape[place] = layer * work.noise[i, j] / driving
    labels = parts.data.noise * work.fields.table[1, 1, teachers + i, teachers + j]
    return driving * work.shape[place] + layer * labels
