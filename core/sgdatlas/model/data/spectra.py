"""`sa.spectrum`: from the eigenvalues that someone has to a `Spectrum` of a few levels."""

import re
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sgdatlas.model.arrays import (
    DECIMAL_COMMA,
    SINGLE_ROUNDING,
    finite_array,
    masked_array,
    numbers_in,
)
from sgdatlas.model.data.inputs import SMALLEST, Inputs, Spectrum
from sgdatlas.model.refusals import refuse
from sgdatlas.numerics.jit import Array

MOST_LEVELS = 64  # each is a block of the equations and of the chain
_NEGLIGIBLE = 1e-100  # of the largest share


def spectrum(
    eigenvalues: ArrayLike, shares: ArrayLike | None = None, *, teacher: ArrayLike | None = None
) -> Inputs:
    """Return Gaussian inputs whose covariance has these eigenvalues, rescaled to a mean of 1.

    Parameters
    ----------
    eigenvalues : list of float, matrix or str
        Any number of them, such as those of your own data, or text that lists them. A covariance
        matrix stands for its eigenvalues, from the largest down. Masked entries do not count. More
        than 64 distinct ones are put in 64 bins of equal width in their logarithm.
    shares : list of float, optional
        The share of the dimensions that each has. By default they are equal.
    teacher : list of float, optional
        The share of the variance of the teacher's field at each eigenvalue. For a teacher w, that
        is the eigenvalue times the squared component of w. By default it is that of a teacher drawn
        at random: the eigenvalue times its share of the dimensions.

    Returns
    -------
    Inputs
        For the `inputs` of a `Setup`. Its `binning_error` is the largest relative change that the
        bins make to the learning curve of least squares, over its first three decades.

    Examples
    --------
    >>> import sgdatlas as sa
    >>> sa.spectrum([4, 0.25], [0.2, 0.8])
    spectrum([4,0.25],[0.2,0.8])
    >>> sa.spectrum([[2, 0], [0, 8]], teacher=[0.1, 0.9])
    spectrum([8,2],[1,1],teacher=[0.1,0.9])
    >>> sa.spectrum(range(1, 1001)).binning_error < 0.01
    True
    """
    values = _eigenvalues(eigenvalues)
    if isinstance(shares, Real) and isinstance(eigenvalues, Real):
        a, b = f"{eigenvalues:g}", f"{shares:g}"
        raise ValueError(
            f"spectrum({a}, {b}) could mean two eigenvalues, spectrum([{a}, {b}]), or one with its "
            f"share, spectrum([{a}], [{b}]), which is isotropic: write one of those"
        )
    weights, taught = (
        _shares(*given, values.size) for given in (("shares", shares), ("teacher", teacher))
    )
    counts = ~(values.mask | weights.mask | taught.mask)
    if teacher is not None and taught.data[counts & (weights.data == 0)].any():
        raise refuse("teacher", teacher, "0 wherever the share of the dimensions is 0")
    if not (counts := counts & (weights.data > 0)).any():
        raise ValueError("no eigenvalue is left: each is masked, or has a share of 0")
    levels = values.data[counts]
    if not 1e-100 < levels.max() < 1e100 or levels.min() < -SINGLE_ROUNDING * levels.max():
        allowed = "0 or above, with the largest from 1e-100 to 1e100"
        raise refuse("eigenvalues", eigenvalues, allowed)
    negated, places = np.unique(-levels.clip(min=0), return_inverse=True)
    merged = (np.bincount(places, each.data[counts]) for each in (weights, taught))
    return _in_levels(0.0 - negated, next(merged), None if teacher is None else next(merged))


def _eigenvalues(given: Any) -> np.ma.MaskedArray:
    if isinstance(given, str):
        if "." not in given and "[[" not in given and re.search(r"(?<!\d)0,0*[1-9]", given):
            raise ValueError(
                f"eigenvalues: {DECIMAL_COMMA}; in a list, put a space after each comma"
            )
        given = numbers_in("eigenvalues", given)
    try:
        shape = np.shape(given)
    except ValueError:  # rows of different lengths
        shape = ()
    if len(shape) != 2 or min(shape) < 2:
        return masked_array("eigenvalues", given, 1)
    matrix = finite_array("a covariance matrix", given, 2)
    if shape[0] != shape[1] or np.abs(matrix - matrix.T).max() > SINGLE_ROUNDING * matrix.max():
        raise ValueError(
            "eigenvalues must be a list, or a covariance matrix, which is square and symmetric, "
            f"not this {shape[0]}×{shape[1]} table: choose one column, or give np.cov(X.T)"
        )
    # The solver's rounding would split a repeated eigenvalue.
    found = np.array([float(f"{x:.11g}") for x in np.linalg.eigvalsh(matrix)[::-1]])
    return np.ma.array(found * (np.abs(found) > SMALLEST * np.abs(found).max()), mask=False)


def _shares(name: str, given: Any, count: int) -> np.ma.MaskedArray:
    if given is None:
        return np.ma.array(np.ones(count), mask=False)
    found = masked_array(name, numbers_in(name, given) if isinstance(given, str) else given, 1)
    largest = found.data.max()
    is_negative = found.data.min() < -SMALLEST * largest
    if found.size != count or is_negative or not 1e-100 < largest < 1e100:
        allowed = f"{count} numbers, one for each eigenvalue, that are 0 or above and not all 0"
        raise refuse(name, given, allowed)
    found.data[found.data < _NEGLIGIBLE * largest] = 0
    return found


def _in_levels(values: Array, weights: Array, taught: Array | None) -> Spectrum:
    """`values` are distinct, and decrease."""
    is_zero = values < 2 * SMALLEST * values[0]
    if taught is not None:
        if not taught[is_zero].sum() < SINGLE_ROUNDING * taught.sum():
            raise ValueError(
                "teacher must have its share where the eigenvalues are above 0: "
                "elsewhere the inputs do not vary, and neither can its field"
            )
        taught = np.where(is_zero, 0.0, taught)
    if values.size <= MOST_LEVELS:
        return Spectrum(*map(_listed, (values, weights, taught)))
    logs = np.log(values.clip(min=SMALLEST * values[0]))
    # Eigenvalues that are 0 but for rounding share the last bin, and do not widen the others.
    edges = np.linspace(logs[0], logs[~is_zero][-1] - 1e-9, MOST_LEVELS)[1:]
    bins = np.unique(np.searchsorted(-edges, -logs), return_inverse=True)[1]
    totals = np.bincount(bins, weights)
    means = np.array([float(f"{x:.6g}") for x in np.bincount(bins, weights * values) / totals])
    signal = weights * values if taught is None else taught
    binned = np.bincount(bins, signal)
    error = _largest_gap((values, signal), (means, binned))
    shares_taught = None if taught is None else _listed(binned)
    return Spectrum(_listed(means), _listed(totals), shares_taught, error)


def _listed(values: Array | None) -> Any:
    return None if values is None else tuple(values.tolist())


def _largest_gap(*spectra: tuple[Array, Array]) -> float:
    """Compare gradient flow on least squares from w = 0, whose risk is Σ share·exp(−2st)."""
    times = np.geomspace(0.01, 1 / SMALLEST, 100) / spectra[0][0][0]
    whole, binned = (np.array([f @ np.exp(-2 * s * t) for t in times]) for s, f in spectra)
    early = whole > 1e-3 * whole[0]
    return float(np.abs(binned[early] / whole[early] - 1).max())
