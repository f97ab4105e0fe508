"""Recognise and expand a formula that is a polynomial."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import TypeAlias

from sgdatlas.formulas.instructions import Program
from sgdatlas.formulas.syntax import FormulaError
from sgdatlas.numerics.interpreter import Op

MAX_TERMS = 200
ROUNDING = 1e-11  # of the largest coefficient: what sums and quadratures leave where 0 is meant

# A monomial lists its variables' numbers in order, each as often as its power.
Polynomial: TypeAlias = dict[tuple[int, ...], float]


def sum_or_zero(a: float, b: float) -> float:
    """Terms that cancel give an exact 0, on which the information exponent depends."""
    return 0.0 if math.isfinite(a) and math.isclose(a, -b, rel_tol=ROUNDING) else a + b


def without_dust(coefficients: Sequence[float], size: float = 0.0) -> tuple[float, ...]:
    """Set to 0 what is only rounding, beside the largest coefficient or beside `size`."""
    dust = ROUNDING * max([size, *map(abs, coefficients)])
    return tuple(c if abs(c) > dust else 0.0 for c in coefficients)


def is_polynomial(program: Program) -> bool:
    return all(
        op <= Op.MULTIPLY or (op == Op.DIVIDE and program[right].op == Op.CONSTANT)
        for op, _, right, _ in program
    )


def expand(program: Program, max_degree: int) -> Polynomial:
    steps: list[Polynomial] = []
    for op, left, right, number in program:
        terms: Polynomial = defaultdict(float)
        if op == Op.VARIABLE:
            terms[int(number),] = 1.0
        elif op == Op.CONSTANT:
            terms[()] = number
        elif op == Op.DIVIDE:
            terms = {monomial: c / program[right].number for monomial, c in steps[left].items()}
        elif op == Op.MULTIPLY:
            if degree(steps[left]) + degree(steps[right]) > max_degree:
                raise FormulaError(f"a polynomial may have a degree of at most {max_degree}")
            for first, a in steps[left].items():
                for second, b in steps[right].items():
                    monomial = tuple(sorted(first + second))
                    terms[monomial] = sum_or_zero(terms[monomial], a * b)
        else:
            terms.update(steps[left])
            for monomial, c in steps[right].items():
                terms[monomial] = sum_or_zero(terms[monomial], c if op == Op.ADD else -c)
        if len(terms) > MAX_TERMS:
            raise FormulaError(f"the polynomial expands to more than {MAX_TERMS} terms")
        if not all(map(math.isfinite, terms.values())):
            raise FormulaError("a coefficient of the polynomial is too large")
        steps.append({monomial: c for monomial, c in terms.items() if c})
    return steps[-1]


def degree(polynomial: Polynomial) -> int:
    return max(map(len, polynomial), default=0)
