"""Bayes-optimal phase retrieval as d → ∞ (Barbier, Krzakala, Macris, Miolane, Zdeborová 2019).

The overlap q is held as its logit, so that both q and 1 − q keep their digits.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import expit, k0, k1

from sgdatlas.model.computation import Cost, computation
from sgdatlas.model.settings import Numbers, refuse
from sgdatlas.numerics.branches import Branches
from sgdatlas.numerics.slices import Job, Task, known, reporting
from sgdatlas.retrieval.settings import ALPHA, NOISE

# The trapezoidal rule in ln s converges exponentially, and is blind to K₀'s singularity at 0.
_SPACING = 0.2
_S = np.exp(np.arange(-38, 4.1, _SPACING))
_K1_WEIGHTS, _K0_WEIGHTS = _SPACING * _S**2 * k1(_S), _SPACING * _S * k0(_S)
_LEAST_NOISE = 1e-24
_LOGITS = np.concatenate([np.arange(-36, -4, 0.5), np.arange(-4, 9, 0.02), np.arange(9, 90, 0.25)])


def informed_share(p: Any, rest: Any) -> Any:
    """Return 1 − A(p), given p and 1 − p."""
    x, root = np.sqrt(p)[..., None] * _S, np.sqrt(rest)
    return p / (1 + root) + 2 * root / np.pi * (np.tanh(x) * np.tanh(x / 2) * _K1_WEIGHTS).sum(-1)


def sign_entropy(p: Any, rest: Any) -> Any:
    """Return B(p), given p and 1 − p."""
    x = np.sqrt(p)[..., None] * _S
    both_signs = np.exp(x) * np.logaddexp(0, -2 * x) + np.exp(-x) * np.logaddexp(0, 2 * x)
    return np.sqrt(rest) / np.pi * (both_signs * _K0_WEIGHTS).sum(-1)


def alpha_at(logit: Any, noise: float) -> Any:
    """Return the α at which this overlap is a fixed point of state evolution."""
    q, error = expit(logit), expit(-logit)
    spread = noise + error
    return q * spread / (error * informed_share(q / (1 + noise), spread / (1 + noise)))


def free_entropy(logit: Any, alpha: float, noise: float) -> Any:
    q, error = expit(logit), expit(-logit)
    spread = noise + error
    labels = sign_entropy(q / (1 + noise), spread / (1 + noise)) - np.log(2 * np.pi * spread) / 2
    return q / 2 + np.log(error) / 2 + alpha * (labels - 0.5)


def generalisation_error(mse: Any) -> Any:
    """The error in predicting a fresh noiseless label."""
    angle = 2 * np.arcsin(np.sqrt(mse / 2))  # arccos q
    return mse + 2 / np.pi * ((1 - mse) * angle - np.sin(angle))


@lru_cache(maxsize=64)
def _branches(noise: float) -> Branches:
    if 0 < noise < _LEAST_NOISE:
        raise refuse("noise", noise, f"0, or at least {_LEAST_NOISE:g}")
    return Branches(
        lambda x: alpha_at(x, noise), lambda x, alpha: free_entropy(x, alpha, noise), _LOGITS
    )


@computation(
    "retrieval.thresholds",
    NOISE,
    cost=lambda noise: Cost(0.02),
    shown=("amp", "it", "spinodal", "weak"),
)
def thresholds(noise: float = 0.0) -> Job[xr.Dataset]:
    """The values of α for `weak` recovery, the `spinodal`, `it` and `amp`.

    With enough noise the error falls without a jump, and the last three are NaN.
    """
    found = _branches(noise)
    values = {"weak": found.onset, "spinodal": found.dip, "it": found.crossing, "amp": found.top}
    yield known(1.0, xr.Dataset(values))


@computation(
    "retrieval.state_evolution",
    Numbers.of(ALPHA, or_single=True),
    NOISE,
    cost=lambda alpha, noise: Cost(0.02 + 1e-3 * np.size(alpha)),
    shown=("mse", "optimal_mse", "generalisation_error", "free_entropy"),
)
def state_evolution(alpha: Any, noise: float = 0.0) -> Job[xr.Dataset]:
    """Where message passing ends from an uninformed start, and the Bayes-optimal error.

    Returns its `mse`, `generalisation_error` and `free_entropy`, and the `optimal_mse`.
    """
    alphas, branches = np.array(alpha, float), _branches(noise)
    reached, optimal, entropy = (np.full(alphas.shape, np.nan) for _ in range(3))

    def solve() -> Task:
        for done, place in enumerate(np.ndindex(alphas.shape)):
            logit = branches.uninformed(alpha := float(alphas[place]))
            reached[place], optimal[place] = map(_mse, (logit, branches.optimal(alpha)))
            entropy[place] = free_entropy(logit, alpha, noise)
            yield done / alphas.size
        entropy[reached == 0] = math.inf

    def result() -> xr.Dataset:
        values = {
            "mse": reached,
            "generalisation_error": generalisation_error(reached),
            "free_entropy": entropy,
            "optimal_mse": optimal,
        }
        dims = ("alpha",) * alphas.ndim
        return xr.Dataset({n: (dims, np.copy(x)) for n, x in values.items()}, {"alpha": alphas})

    return reporting(solve(), result)


def _mse(logit: float) -> float:
    return 1.0 if logit == _LOGITS[0] else 0.0 if logit == _LOGITS[-1] else float(expit(-logit))
