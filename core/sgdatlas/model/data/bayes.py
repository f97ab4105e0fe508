"""The Bayes error: the least share of wrong signs that any classifier of the clusters can have."""

from functools import lru_cache

import numpy as np
from scipy.special import logsumexp, ndtri

from sgdatlas.model.data.clusters import Clusters
from sgdatlas.numerics.sobol import sobol_points

_POINTS = 2**13  # a power of 2, as Sobol's points need


@lru_cache(maxsize=1024)
def bayes_error(clusters: Clusters) -> float:
    """Return ∫ min(p₊, p₋), where p₊ and p₋ are the two classes' parts of the density.

    The points come from the product of the classes' Σ_k √(π_k φ(z − c_k)). That is a mixture of
    Gaussians midway between centres, and it bounds the integrand. So the error is about 0.1% of
    the result, however small that is.
    """
    flat = clusters.along(clusters.span.T)
    is_plus, centres = np.array(flat.labels) > 0, flat.points
    plus, minus = centres[is_plus, None], centres[None, ~is_plus]
    roots = np.sqrt(np.outer(flat.masses[is_plus], flat.masses[~is_plus]))
    bounds = (roots * np.exp(-((plus - minus) ** 2).sum(axis=-1) / 8)).ravel()
    if not bounds.any():
        return 0.0
    cube = sobol_points(flat.r + 1, _POINTS, 0)
    pairs = np.searchsorted(bounds.cumsum()[:-1] / bounds.sum(), cube[:, -1])
    logs = flat.log_densities(((plus + minus) / 2).reshape(-1, flat.r)[pairs] + ndtri(cube[:, :-1]))
    classes = logs[:, is_plus], logs[:, ~is_plus]
    least = np.minimum(*(logsumexp(own, axis=1) for own in classes))
    drawn = sum(logsumexp(own / 2, axis=1) for own in classes)
    return min(float(bounds.sum() * np.exp(least - drawn).mean()), clusters.constant_error)
