"""A data set that is given by its rows, and its Gaussian twin."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sgdatlas.model.refusals import refuse
from sgdatlas.numerics import lanes
from sgdatlas.numerics.jit import Array

BUILT_IN = "digits"
DIGEST_LENGTH = 12  # hex digits: few enough to type, and too many to match by accident
_NUMBERS_AT_ONCE = 2**20  # so that no pass over the rows copies all of them


class Rows(NamedTuple):
    """Samples z = √d·x, as `blank_rows` lays them out. They are shared: do not write."""

    z: Array
    y: Array | None  # None if the teacher gives the labels


def blank_rows(count: int, d: int) -> Array:
    """Return zeros, with each row padded to a whole number of pairs of vectors."""
    vectors = 2 * lanes.groups_of(d / 2)
    return lanes.zeros(count, vectors).reshape(count, vectors * lanes.WIDTH)


def in_chunks(count: int, width: int) -> list[slice]:
    """Cut rows into pieces, so that work on them needs no second copy of them all."""
    step = max(1, _NUMBERS_AT_ONCE // width)
    return [slice(first, min(first + step, count)) for first in range(0, count, step)]


@dataclass(frozen=True, eq=False, repr=False)
class GivenData:
    """Rows to train on and rows to test on, for the `dataset` of a `Setup`. `sa.dataset` makes it.

    The training rows are in a random order. Two data sets are equal if their digests are.
    """

    train: Rows
    test: Rows
    d: int
    digest: str
    image: tuple[int, int] | None = None  # its height and width, if a row is one
    # The arguments of `sa.dataset` that make it again, or none if it was made from arrays.
    recipe: Mapping[str, Any] = field(default_factory=dict)
    whole: "GivenData | None" = None  # if this has only the first of its rows

    @property
    def n(self) -> int:
        return len(self.train.z)

    @property
    def most(self) -> int:
        """The training rows that `first` can give."""
        return (self.whole or self).n

    @property
    def has_labels(self) -> bool:
        return self.train.y is not None

    @cached_property
    def has_classes(self) -> bool:
        """Whether every label is +1 or −1."""
        if self.whole:
            return self.whole.has_classes
        return all(y is not None and (np.abs(y) == 1).all() for y in (self.train.y, self.test.y))

    @property
    def is_private(self) -> bool:
        return self.recipe.get("X") != BUILT_IN

    def arrays(self, part: str = "train") -> tuple[Array, Array | None]:
        """Return a copy of the rows x of "train" or "test", as SGD sees them, and their labels."""
        if part not in ("train", "test"):
            raise refuse("part", part, "'train' or 'test'")
        z, y = getattr(self, part)
        return z[:, : self.d] / math.sqrt(self.d), None if y is None else y.copy()

    def first(self, rows: int) -> "GivenData":
        """Return the same test set with only so many of the training rows. Nothing is copied."""
        if self.whole:
            return self.whole.first(rows)
        if (
            isinstance(rows, bool)
            or not isinstance(rows, int | np.integer)
            or not 0 < rows <= self.n
        ):
            raise refuse("rows", rows, f"a whole number from 1 to the {self.n} training rows")
        if rows == self.n:
            return self
        z, y = self.train
        return replace(
            self,
            train=Rows(z[:rows], None if y is None else y[:rows]),
            digest=_hashed(f"{self.digest} first {rows}"),
            whole=self,
            recipe=self.recipe and {**self.recipe, "rows": int(rows)},
        )

    def twin(self, rows: int | None = None) -> "GivenData":
        """Return Gaussian rows with the means and covariances of the training rows.

        Two classes each keep their own. Any other label is drawn jointly with its row. There are
        as many test rows as before, and as many training rows unless you say.
        """
        count, generator = self.n if rows is None else rows, np.random.default_rng(0)
        test, train = (_gaussian(self, size, generator) for size in (len(self.test.z), count))
        is_plain = rows is None and not self.recipe.keys() & {"rows", "twin"}
        return replace(
            self,
            train=train,
            test=test,
            digest=_hashed(f"{self.digest} twin {count}"),
            whole=None,
            recipe={**self.recipe, "twin": True} if self.recipe and is_plain else {},
        )

    @property
    def short_digest(self) -> str:
        return self.digest[:DIGEST_LENGTH]

    def text(self) -> str:
        """Return what a study writes. A file's digest is in it, so that a change is noticed."""
        if not self.recipe:
            return repr(self)
        options = dict(self.recipe) | ({"sha256": self.short_digest} if self.is_private else {})
        source = options.pop("X")
        named = "".join(f", {name}={value!r}" for name, value in options.items())
        return f"dataset({source!r}{named})" if named else BUILT_IN

    def __eq__(self, other: object) -> bool:
        return isinstance(other, GivenData) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        shape = f"{self.n}×{self.d} and {len(self.test.z)} to test"
        return f"<dataset {shape}, sha256 {self.short_digest}>"


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _gaussian(data: GivenData, count: int, generator: np.random.Generator) -> Rows:
    d, (z, y) = data.d, data.train
    drawn, labels = blank_rows(count, d), np.zeros(count)
    if y is not None and data.has_classes:
        labels = generator.permutation(np.resize(y, count))
        groups = [(np.flatnonzero(y == k), np.flatnonzero(labels == k)) for k in np.unique(y)]
    else:
        groups = [(np.arange(data.n), np.arange(count))]
    is_joint = y is not None and not data.has_classes
    for members, places in groups:
        mean, root = _moments(z[:, :d], y if is_joint else None, members)
        for chunk in in_chunks(places.size, d):
            values = mean + generator.standard_normal((places[chunk].size, len(root))) @ root
            drawn[places[chunk], :d] = values[:, :d]
            if is_joint:
                labels[places[chunk]] = values[:, d]
    return Rows(drawn, None if y is None else labels)


def _moments(z: Array, y: Array | None, members: Array) -> tuple[Array, Array]:
    """Return the mean of some rows, each with any label, and R, where RᵀR is their covariance."""

    def part(chunk: slice) -> Array:
        chosen = members[chunk]
        return z[chosen] if y is None else np.column_stack([z[chosen], y[chosen]])

    count, chunks = members.size, in_chunks(members.size, z.shape[1])
    mean: Any = sum(part(chunk).sum(axis=0) for chunk in chunks) / count
    if count <= z.shape[1]:
        return mean, (part(slice(None)) - mean) / math.sqrt(count)
    covariance: Any = (
        sum(rows.T @ rows for rows in (part(chunk) - mean for chunk in chunks)) / count
    )
    # As correlations, so that labels in large units do not round the rows away.
    sizes = np.sqrt(covariance.diagonal())
    units = np.where(sizes > 0, sizes, 1)
    values, vectors = np.linalg.eigh(covariance / np.outer(units, units))
    return mean, (vectors * np.sqrt(values.clip(min=0))) @ vectors.T * sizes
