"""Gaussian clusters in two classes. Cluster k has the share π_k, the label y_k and the centre c_k:

    x = z + (1/d) Σ_l c_kl w*_l,       z ~ N(0, S/d)

Engines hold the r directions as the rows T = S⁻¹w*, which are the w* themselves for isotropic z.
Then a cluster is the usual Gaussian times exp(c_k·λ*), where λ* = Tx. So the label depends on x
only through λ*, as a link's does, and every equation of a teacher holds with other averages
(Refinetti, Goldt, Krzakala and Zdeborová 2021; Ben Arous, Gheissari and Jagannath 2022).
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from sgdatlas.model.arrays import finite_array
from sgdatlas.model.data.calls import read_call
from sgdatlas.model.data.link import Link
from sgdatlas.model.network.activations import MAX_DEGREE
from sgdatlas.model.refusals import refuse
from sgdatlas.model.settings import Number
from sgdatlas.numerics.jit import Array

MOST_CLUSTERS, MOST_DIRECTIONS = 100, 128
COORDINATE = Number("centres", "Centres", "A coordinate of a centre.", -1e4, 1e4)
_ROUNDING = 1e-9  # of the largest direction or term: anything smaller counts as 0


@dataclass(frozen=True, repr=False)
class Clusters(Link):
    """What depends on the distances between centres takes P = I: see `along`."""

    centres: tuple[tuple[float, ...], ...]
    labels: tuple[int, ...]
    shares: tuple[float, ...]  # as given: `masses` sum to 1

    def __repr__(self) -> str:
        return f"clusters({repr(self.name) if self.name else self.arguments})"

    @property
    def arguments(self) -> str:
        centres = ",".join(map(_listed, self.centres))
        shares = f",{_listed(self.shares)}" * (set(self.shares) != {1})
        return f"[{centres}],{_listed(self.labels)}{shares}"

    @property
    def name(self) -> str:
        return next((name for name, known in NAMED.items() if known == self), "")

    @property
    def r(self) -> int:
        return len(self.centres[0])

    @property
    def latex(self) -> str:
        return r"\pm 1"

    @cached_property
    def points(self) -> Array:
        return np.array(self.centres)

    @cached_property
    def masses(self) -> Array:
        return np.divide(self.shares, sum(self.shares))

    def along(self, rows: Array) -> "Clusters":
        """Return the same clusters in coordinates in which the r directions are these `rows`."""
        return Clusters(tuple(map(tuple, (self.points @ rows).tolist())), self.labels, self.shares)

    def log_densities(self, z: Array) -> Array:
        """Return log(π_k φ(z − c_k)), but for a constant. Fields and clusters are the last axes."""
        gaps = z[..., None, :] - self.points
        return np.log(self.masses) - np.einsum("...m,...m", gaps, gaps) / 2

    def __call__(self, z: Array) -> Array:
        """Return the mean label E[y | λ* = z], whose sign is the best answer."""
        logits = z @ self.points.T + np.log(self.masses) - (self.points**2).sum(axis=1) / 2
        return softmax(logits, axis=-1) @ self.labels

    @property
    def constant_error(self) -> float:
        """The share of wrong signs of the best constant answer."""
        return float(1 - abs(self.masses @ self.labels)) / 2

    @cached_property
    def span(self) -> Array:
        _, sizes, rows = np.linalg.svd(self.points - self.points[0], full_matrices=False)
        return rows[: max(1, int((sizes > _ROUNDING * sizes[0]).sum()))]

    @cached_property
    def spectrum(self) -> tuple[float, ...]:
        """The size of Σ_k π_k y_k c_k^⊗n, the label's part of degree n, for centres within 1."""
        gram, signed = self.points @ self.points.T, self.masses * self.labels
        gram = gram / (gram.max() or 1.0)
        powers = [gram**n for n in range(MAX_DEGREE + 1)]
        energy = np.array([signed @ power @ signed for power in powers])
        bounds = np.array([self.masses @ np.abs(power) @ self.masses for power in powers])
        return tuple(np.sqrt(np.where(energy > _ROUNDING * bounds, energy, 0)).tolist())


NAMED = {
    "two": Clusters(((1.0,), (-1.0,)), (1, -1), (1.0, 1.0)),
    "xor": Clusters(((1.0, 0.0), (-1.0, 0.0), (0.0, 1.0), (0.0, -1.0)), (1, 1, -1, -1), (1.0,) * 4),
}


def _listed(numbers: tuple[float, ...]) -> str:
    return f"[{','.join(map(COORDINATE.text, numbers))}]"


def clusters(
    centres: ArrayLike | str, labels: ArrayLike | None = None, shares: ArrayLike | None = None
) -> Clusters:
    """Return Gaussian clusters in two classes, for the student to tell apart.

    Parameters
    ----------
    centres : array (clusters, r), or str
        Up to 100 centres, in units of the noise's standard deviation. The `separation` of a `Setup`
        multiplies them. "two" is ±e₁, labelled ±1. "xor" is ±e₁ labelled +1, and ±e₂ labelled −1.
    labels : list
        One for each centre: +1 and −1, or 1 and 0, or two words, of which the later in the alphabet
        is +1.
    shares : list of float, optional
        How often each cluster is drawn, in proportion. By default they are equal.

    Returns
    -------
    Clusters
        For the `teacher` of a `Setup`, whose `r` it sets.

    Examples
    --------
    >>> import sgdatlas as sa
    >>> sa.Setup("relu", sa.clusters("xor"), separation=3.0).r
    2
    >>> sa.clusters([[1.5], [-0.5]], [1, 0], [0.3, 0.7])
    clusters([[1.5],[-0.5]],[1,-1],[0.3,0.7])
    """
    if isinstance(centres, str):
        if (known := NAMED.get(centres.strip().lower())) is None:
            raise refuse("centres", centres, "'two', 'xor', or a row of numbers for each cluster")
        centres, labels = known.centres, known.labels if labels is None else labels
    points = _centres(centres)
    signs = _labels(labels, len(points))
    weights = np.ones(len(points)) if shares is None else finite_array("shares", shares, 1)
    if weights.size != len(points):
        raise refuse("shares", shares, f"{len(points)} numbers, one for each centre")
    if weights.min() < 0 or weights.max() > 1e100:
        raise refuse("shares", shares, "numbers from 0 to 1e100, of which none is negative")
    is_drawn = weights > 1e-100 * weights.max()
    if np.unique(signs[is_drawn]).size < 2:
        raise refuse("shares", shares, "above 0 in both classes: one class leaves nothing to learn")
    rows = tuple(map(tuple, (points[is_drawn] + 0.0).tolist()))
    return Clusters(rows, tuple(signs[is_drawn].tolist()), tuple(weights[is_drawn].tolist()))


def _centres(centres: Any) -> Array:
    if isinstance(centres, list | tuple) and len(lengths := {*map(_length, centres)}) > 1:
        allowed = f"rows of one length, but they have from {min(lengths)} to {max(lengths)} numbers"
        raise refuse("centres", centres, allowed)
    points = finite_array("centres", centres, 2)
    points = points.T if np.ndim(centres) == 1 else points  # one number for each cluster
    if not 2 <= len(points) <= MOST_CLUSTERS:
        raise refuse("the number of centres", len(points), f"from 2 to {MOST_CLUSTERS}")
    if points.shape[1] > MOST_DIRECTIONS:
        allowed = f"at most {MOST_DIRECTIONS}: give the centres in a basis of their own span"
        raise refuse("the length of a centre", points.shape[1], allowed)
    COORDINATE.check(points.flat[np.abs(points).argmax()])
    return points


def _length(row: Any) -> int:
    return len(row) if isinstance(row, list | tuple) else np.size(row)


def _labels(labels: Any, count: int) -> Array:
    try:
        given = np.squeeze(np.asarray(labels).tolist())
    except ValueError:
        given = np.array(None)
    if given.shape != (count,) or given.dtype.kind not in "biufU":
        raise refuse("labels", labels, f"a list of {count}, one for each centre")
    if given.dtype.kind == "f":
        finite_array("labels", given, 1)
    classes = np.unique(given).tolist()
    if len(classes) != 2:
        cause = "one class leaves nothing to learn" if len(classes) < 2 else "there is a third"
        raise refuse("labels", labels, f"of two classes ({cause})")
    if given.dtype.kind != "U" and classes not in ([-1, 1], [0, 1]):
        raise refuse("labels", labels, "+1 and −1, or 1 and 0, or two words")
    return np.where(given == classes[1], 1, -1)


def clusters_from_text(arguments: str) -> Clusters:
    """Read what stands between the brackets of clusters(...)."""
    if name := re.fullmatch(r"['\"\s]*(\w+)['\"\s]*", arguments):
        return clusters(name[1])
    if call := read_call("clusters(…)", f"clusters({arguments.replace('−', '-')})"):
        with suppress(TypeError):  # the wrong arguments
            return clusters(*call.arguments, **call.named)
    allowed = "lists of finite numbers, as in clusters([[1.5], [-0.5]], [1, -1], [0.3, 0.7])"
    raise refuse("the centres, labels and shares", arguments, allowed)
