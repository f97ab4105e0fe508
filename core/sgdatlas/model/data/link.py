"""A multi-index target: any formula in the teacher's fields."""

import itertools
import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import ClassVar, NamedTuple

import numpy as np

from sgdatlas.formulas import polynomials
from sgdatlas.formulas.instructions import Program
from sgdatlas.formulas.latex import typeset
from sgdatlas.formulas.program import compile_tree, evaluate, linear_forms, variables_of
from sgdatlas.formulas.syntax import FormulaError, Node, parse
from sgdatlas.model.network.activations import MAX_DEGREE, spectrum_of_monomials
from sgdatlas.numerics import hermite as quadrature
from sgdatlas.numerics.jit import Array

MAX_DIRECTIONS = 32
MAX_DIRECTIONS_IF_ESTIMATED = 6  # its grid of nodes grows exponentially with them
MAX_RIDGES = 256
_VARIABLES = tuple(f"z{k + 1}" for k in range(MAX_DIRECTIONS))
_SIZES = (1e-6, 1e3)  # of its largest Hermite term
_LARGEST_SHARE = 0.2  # of the mean square, that one sample may hold
_ROUNDING, _RESOLUTION = 1e-11, 1e-6


class Stage(NamedTuple):
    """Directions (rows) that become learnable together, and the leap that it takes."""

    leap: int
    directions: Array

    @property
    def basis(self) -> Array:
        """The same subspace in reduced echelon form, which is z₁, z₂, ... if it can be."""
        from scipy.linalg import qr  # slow to import

        pivots = np.sort(qr(self.directions.round(9), pivoting=True)[2][: len(self.directions)])
        return np.linalg.solve(self.directions[:, pivots], self.directions)


class Link:
    """A target that reads all the teacher's fields at once, and so sets r."""

    is_rough: ClassVar[bool] = True  # its averages do not split into pairs of fields

    def __call__(self, z: Array) -> Array:
        """Evaluate on fields along the last axis."""
        raise NotImplementedError

    @property
    def latex(self) -> str:
        raise NotImplementedError

    @property
    def r(self) -> int:
        raise NotImplementedError

    @cached_property
    def span(self) -> Array:
        """Orthonormal rows that span the directions on which it depends."""
        raise NotImplementedError

    @cached_property
    def spectrum(self) -> tuple[float, ...]:
        """The root mean square of its part of each Hermite degree, for P = I."""
        raise NotImplementedError


@dataclass(frozen=True, repr=False)
class FormulaLink(Link):
    """Its averages are estimated, unless it is a `PolynomialLink`."""

    program: Program
    text: str = field(compare=False)
    tree: Node = field(compare=False)
    spare: int = field(default=0, kw_only=True)  # further fields, which it does not read

    def __repr__(self) -> str:
        return f"link({self.text!r})"

    def __call__(self, z: Array) -> Array:
        return evaluate(self.program, list(np.moveaxis(z, -1, 0)))

    @property
    def latex(self) -> str:
        return typeset(self.tree)

    @property
    def r(self) -> int:
        return 1 + max(variables_of(self.program), default=0) + self.spare

    @cached_property
    def span(self) -> Array:
        _, sizes, rows = np.linalg.svd(linear_forms(self.program, self.r), full_matrices=False)
        return rows[sizes > _ROUNDING * sizes[0]]

    @cached_property
    def spectrum(self) -> tuple[float, ...]:
        values = self(quadrature.product_nodes(self.r - self.spare))
        sizes = quadrature.sizes_by_degree(values, MAX_DEGREE)
        return tuple(np.where(sizes > _RESOLUTION * sizes.max(), sizes, 0).tolist())


@dataclass(frozen=True, repr=False)
class PolynomialLink(FormulaLink):
    """Every polynomial is a sum of polynomials of single directions (ridges).

    Written so, it is a teacher network like any other, and the exact equations need nothing new.
    """

    is_rough: ClassVar[bool] = False
    program: Program = field(compare=False)
    terms: tuple[tuple[tuple[int, ...], float], ...]

    def __call__(self, z: Array) -> Array:
        return np.sum(
            [c * z[..., list(factors)].prod(axis=-1) for factors, c in self.terms], axis=0
        )

    @property
    def r(self) -> int:
        return 1 + max(max(factors, default=0) for factors, _ in self.terms) + self.spare

    @cached_property
    def span(self) -> Array:
        return np.vstack([stage.directions for stage in self.stages])

    @cached_property
    def ridges(self) -> tuple[Array, Array]:
        """Unit directions v, and the monomials of the g_v with link(z) = Σ g_v(v·z).

        By polarisation, z^α is the |α|-th mixed difference of (v·z)^|α|/|α|! on a grid of v.
        """
        found: dict[tuple[int, ...], Array] = defaultdict(lambda: np.zeros(MAX_DEGREE + 1))
        for factors, coefficient in self.terms:
            powers, degree = Counter(factors), len(factors)
            if not degree:
                found[(1,) + (0,) * (self.r - 1)][0] += coefficient
            for steps in itertools.product(*(range(power + 1) for power in powers.values())):
                doubled = np.zeros(self.r, int)
                doubled[list(powers)] = np.subtract(list(powers.values()), 2 * np.array(steps))
                if doubled.any():
                    sign = np.sign(doubled[doubled != 0][0])
                    weight = (-1) ** sum(steps) * math.prod(map(math.comb, powers.values(), steps))
                    length = sign * np.linalg.norm(doubled) / 2
                    direction = tuple((sign * doubled // np.gcd.reduce(doubled)).tolist())
                    found[direction][degree] += (
                        coefficient * weight * length**degree / math.factorial(degree)
                    )
            if len(found) > MAX_RIDGES:
                raise FormulaError(
                    f"the link mixes its fields in more than {MAX_RIDGES} ways: use fewer terms"
                )
        directions = np.array(list(found), float)
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        return directions, np.array(list(found.values()))

    @cached_property
    def ridge_spectra(self) -> Array:
        return np.array([spectrum_of_monomials(monomials) for monomials in self.ridges[1]])

    @cached_property
    def spectrum(self) -> tuple[float, ...]:
        cosines = self.ridges[0] @ self.ridges[0].T
        energy = np.array([b @ cosines**n @ b for n, b in enumerate(self.ridge_spectra.T)])
        return tuple(np.sqrt(np.where(energy > _ROUNDING * energy.max(), energy, 0)).tolist())

    @cached_property
    def stages(self) -> tuple[Stage, ...]:
        """The order in which directions can be learned, for P = I, whatever basis z is in.

        Given the directions known so far, the next ones are those in the Hermite terms of
        lowest degree in the unknown directions. That degree is the leap.
        """
        directions, stages = self.ridges[0], []
        known = np.zeros((self.r, self.r))
        negligible = _ROUNDING * np.square(self.spectrum[1:]).sum()
        while True:
            inside = directions @ known
            outside = directions - inside
            for leap in range(1, MAX_DEGREE + 1):
                coupling = (outside @ outside.T) ** (leap - 1) * sum(
                    np.outer(b, b) * (inside @ inside.T) ** rest
                    for rest, b in enumerate(self.ridge_spectra.T[leap:])
                )
                strengths, axes = np.linalg.eigh(outside.T @ coupling @ outside)
                if strengths[-1] > negligible:
                    new = axes[:, strengths > negligible]
                    stages.append(Stage(leap, new.T))
                    known += new @ new.T
                    break
            else:
                return tuple(stages)

    @property
    def leap_index(self) -> int:
        return max(stage.leap for stage in self.stages)


def link(text: str) -> FormulaLink:
    """Return the teacher that `text` spells out in its fields z1..zr.

    Parameters
    ----------
    text : str
        Such as "z1 + z1*z2" or "sign(z1*z2)". He3(z2) is z2³ − 3·z2. A polynomial may have 32
        fields and has an exact theory. Any other formula may have 6. It is parsed, never run, and a
        fault raises ValueError.

    Returns
    -------
    Link
        For the `teacher` of a `Setup`, whose `r` it sets.

    Examples
    --------
    >>> import sgdatlas as sa
    >>> sa.Setup(teacher=sa.link("z1 + z2*z3")).r
    3
    """
    tree = parse(text, _VARIABLES)
    program = compile_tree(tree, text, _VARIABLES)
    is_polynomial = polynomials.is_polynomial(program)
    terms = polynomials.expand(program, MAX_DEGREE) if is_polynomial else {}
    used = {k for factors in terms for k in factors} if is_polynomial else variables_of(program)
    if not used:
        raise FormulaError("the link is constant, so there is nothing to learn")
    if missing := set(range(max(used))) - used:
        raise FormulaError(
            f"the link leaves out z{min(missing) + 1}: number the fields without gaps"
        )
    parts = program, " ".join(text.split()), tree
    target = (
        PolynomialLink(*parts, tuple(sorted(terms.items())))
        if terms
        else _sampled(FormulaLink(*parts))
    )
    too_large = max(map(abs, terms.values()), default=0) > _SIZES[1] ** 2
    if too_large or not _SIZES[0] <= max(target.spectrum[1:]) <= _SIZES[1]:
        raise FormulaError("the link's typical size must be from 1e-6 to 1000: scale it")
    return target


@lru_cache(maxsize=64)
def _sampled(target: FormulaLink) -> FormulaLink:
    """Refuse a formula whose averages could not be estimated from a few thousand samples."""
    if target.r > MAX_DIRECTIONS_IF_ESTIMATED:
        raise FormulaError(
            f"a link that is not a polynomial may have {MAX_DIRECTIONS_IF_ESTIMATED} fields, "
            f"and this has {target.r}"
        )
    z = np.random.default_rng(0).standard_normal((2**16, target.r))
    if not np.isfinite(values := target(z)).all():
        place = ", ".join(f"{x:.3g}" for x in z[np.isfinite(values).argmin()])
        raise FormulaError(f"the link is not finite at z = ({place})")
    if (values**2).max() > _LARGEST_SHARE * (values**2).sum():
        raise FormulaError("the link has a pole or grows too fast, so its averages do not settle")
    return target
