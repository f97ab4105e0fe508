"""Summaries over runs that keep the censored and the diverged in the count."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from sgdatlas.model.setup import Setup, time_of_budget
from sgdatlas.numerics.jit import Array
from sgdatlas.numerics.slices import Job, Progress, as_part
from sgdatlas.online.escape import escape_job


def ranked(values: Array, shares: Sequence[float]) -> Array:
    """Return order statistics along the first axis, NaN wherever a run is not yet known.

    Nothing is interpolated, so inf (never, or diverged) simply ranks last.
    """
    ranks = np.rint(np.array(shares) * (len(values) - 1)).astype(int)
    return np.where(np.isnan(values).any(axis=0), np.nan, np.sort(values, axis=0)[ranks])


def escape_scan_job(
    setup: Setup,
    axis: str,
    values: Sequence[float],
    samples_per_dim: float = 500,
    method: str = "ode",
    runs: int = 15,
) -> Job[xr.Dataset]:
    """Escape from `runs` random starts at each value of one setting, within a sample budget.

    Returns `time` and `samples_per_dim` over (run, axis), and the `horizon` in t.
    """
    setups = [setup.replace(**{axis: value}) for value in values]
    horizons = np.array([time_of_budget(each, samples_per_dim) for each in setups])
    times = np.full((runs, len(setups)), np.nan)
    costs = np.array([each.p * (each.d if method == "sgd" else each.p) for each in setups], float)

    def result() -> xr.Dataset:
        return xr.Dataset(
            {
                "time": (("run", axis), times.copy()),
                "samples_per_dim": (("run", axis), times / horizons * samples_per_dim),
                "horizon": (axis, horizons),
            },
            {axis: list(values)},
        )

    shares = costs / costs.sum()
    for n, each in enumerate(setups):
        job = escape_job(
            each, method, t_max=horizons[n], runs=runs, fresh_starts=True, with_error=False
        )
        times[:, n] = (yield from as_part(job, shares[:n].sum(), shares[n], result)).time
    yield Progress(1.0, result)


def best_cosines(curves: xr.Dataset) -> Array:
    """Return the largest |cosine| of a student unit with each teacher of unit norm."""
    norms = np.sqrt(np.abs(np.diagonal(curves.Q.values, axis1=-2, axis2=-1)))
    with np.errstate(invalid="ignore", divide="ignore"):
        return (np.abs(curves.M.values) / norms[..., None, :]).max(axis=-1)


def in_teacher_plane(curves: xr.Dataset) -> tuple[Array, Array]:
    """Return each student's overlaps with the first two orthonormal teachers.

    With one teacher, the second coordinate is the norm outside its direction.
    """
    first = curves.M.values[..., 0, :]
    if curves.sizes["teacher"] > 1:
        return first, curves.M.values[..., 1, :]
    norms = np.diagonal(curves.Q.values, axis1=-2, axis2=-1)
    return first, np.sqrt(np.abs(norms - first**2))
