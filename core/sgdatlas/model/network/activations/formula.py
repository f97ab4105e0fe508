"""An activation that someone typed."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np

from sgdatlas.formulas import polynomials
from sgdatlas.formulas.instructions import Program
from sgdatlas.formulas.latex import typeset
from sgdatlas.formulas.program import compile_tree, has_jumps, trace, values_at
from sgdatlas.formulas.regularity import check_regular
from sgdatlas.formulas.syntax import FormulaError, Node, parse
from sgdatlas.model.network.activations.base import MAX_DEGREE, Activation
from sgdatlas.model.network.activations.polynomial import (
    Hermite,
    hermite_mix,
    spectrum_of_monomials,
)
from sgdatlas.numerics import hermite as quadrature
from sgdatlas.numerics.jit import Array

_VARIABLES = ("x",)
_LARGEST_SIZE = 1e3
_SMALLEST_SLOPE = 1e-6
# The quadrature's error across a kink, relative to the function. Smaller coefficients are zero.
_RESOLUTION = 3e-6
_LEAST_RESOLVED_SHARE = 0.9  # of E σ'², which the cut Hermite series has to hold
_CONSTANT = "the formula is constant, so there is nothing to learn"


@dataclass(frozen=True, repr=False)
class Formula(Activation):
    program: Program
    text: str = field(compare=False)
    tree: Node = field(compare=False)

    @classmethod
    def unchecked(cls, text: str) -> "Formula":
        tree = parse(text, _VARIABLES)
        return cls(compile_tree(tree, text, _VARIABLES), " ".join(text.split()), tree)

    def __repr__(self) -> str:
        return f"formula({self.text!r})"

    def __call__(self, x: Array) -> Array:
        return values_at(self.program, x)

    def slope(self, x: Array) -> Array:
        return trace(self.program, x)[-1][1]

    def plus(self, added: Hermite) -> "Formula":
        terms = " + ".join(f"({c!r})*x^{power}" for power, c in enumerate(added.monomials.tolist()))
        # Joined as trees, since the two texts together may be over the limit on length.
        tree = Node("+", 0, (self.tree, parse(terms, _VARIABLES)))
        text = f"{self.text} + {terms}"
        return Formula(compile_tree(tree, text, _VARIABLES), text, tree)

    @property
    def resolved(self) -> Activation:
        return self.polynomial or self

    @property
    def jumps(self) -> bool:
        return has_jumps(self.program)

    @property
    def latex(self) -> str:
        return typeset(self.tree)

    @cached_property
    def polynomial(self) -> Hermite | None:
        if not polynomials.is_polynomial(self.program):
            return None
        terms = polynomials.expand(self.program, MAX_DEGREE)
        if not polynomials.degree(terms):
            raise FormulaError(_CONSTANT)
        monomials = [terms.get((0,) * power, 0.0) for power in range(MAX_DEGREE + 1)]
        return hermite_mix(*spectrum_of_monomials(np.array(monomials)))

    @cached_property
    def hinge(self) -> tuple[float, float] | None:
        """(α, β) if this is αx + β|x|, whose pair averages have a closed form."""
        left, right = self(np.array([-1.0, 1.0]))
        alpha, beta = (right - left) / 2, (right + left) / 2
        x = np.sinh(np.linspace(-7, 7, 4001))
        is_hinge = np.allclose(self(x), alpha * x + beta * np.abs(x), rtol=1e-13, atol=0)
        return (float(alpha), float(beta)) if is_hinge else None

    @cached_property
    def spectrum(self) -> tuple[float, ...]:
        found = quadrature.coefficients(self(quadrature.NODES), MAX_DEGREE + 1)
        size = np.abs(found).max() if self.jumps else self.slope_power**0.5
        return tuple(np.where(np.abs(found) > _RESOLUTION * size, found, 0).tolist())

    @cached_property
    def slope_power(self) -> float:
        return float(quadrature.MASSES @ np.nan_to_num(self.slope(quadrature.NODES)) ** 2)


def formula(text: str) -> Formula:
    """Return the activation that `text` spells out in x.

    Parameters
    ----------
    text : str
        A formula such as "x*tanh(x)". It is parsed, never run. A teacher's may jump, by sign.

    Returns
    -------
    Activation
        For the `student` or `teacher` of a `Setup`. It can be called on an array.

    Raises
    ------
    ValueError
        If the text has a fault, at which the message points, or if SGD's equations do not exist
        for the function.

    Examples
    --------
    >>> import sgdatlas as sa
    >>> leaky = sa.formula("max(x, x/10)")
    >>> leaky([-1, 2]).tolist()
    [-0.1, 2.0]
    """
    return _checked(Formula.unchecked(text).text)


@lru_cache(maxsize=64)
def _checked(text: str) -> Formula:
    activation = Formula.unchecked(text)
    if activation.polynomial is not None:
        return activation
    check_regular(activation.program)
    values = activation(quadrature.NODES)
    if max(quadrature.MASSES @ values**2, activation.slope_power) > _LARGEST_SIZE**2:
        raise FormulaError(
            f"the formula or its slope is typically over {_LARGEST_SIZE:g}: scale it"
        )
    if activation.jumps and any(activation.spectrum[1:]):
        return activation
    if activation.slope_power < _SMALLEST_SLOPE**2:
        raise FormulaError(_CONSTANT)
    resolved = np.arange(quadrature.TERMS) @ quadrature.coefficients(values) ** 2
    if resolved < _LEAST_RESOLVED_SHARE * activation.slope_power:
        raise FormulaError(f"the formula varies too fast for {quadrature.TERMS} Hermite terms")
    return activation
