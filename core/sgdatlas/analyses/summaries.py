"""Summaries over runs that keep the censored and the diverged in the count."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from sgdatlas.numerics.jit import Array


def ranked(values: Array, shares: Sequence[float]) -> Array:
    """Return order statistics along the first axis, NaN wherever a run is not yet known.

    Nothing is interpolated, so inf (never, or diverged) simply ranks last.
    """
    ranks = np.rint(np.array(shares) * (len(values) - 1)).astype(int)
    return np.where(np.isnan(values).any(axis=0), np.nan, np.sort(values, axis=0)[ranks])


def best_cosines(curves: xr.Dataset) -> Array:
    """Return the largest |cosine| of a student unit with each teacher."""
    return np.abs(curves.cosine.values).max(axis=-1)


def in_teacher_plane(curves: xr.Dataset) -> tuple[Array, Array]:
    """Return each student's overlaps with the first two orthonormal teachers.

    With one teacher, the second coordinate is the norm outside its direction.
    """
    first = curves.M.values[..., 0, :]
    if curves.sizes["teacher"] > 1:
        return first, curves.M.values[..., 1, :]
    norms = np.diagonal(curves.Q.values, axis1=-2, axis2=-1)
    return first, np.sqrt(np.abs(norms - first**2))
