"""Settings that follow others by a formula, as in gamma = 8/√d."""

import math
from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

from sgdatlas.formulas.program import compile_tree, evaluate
from sgdatlas.formulas.syntax import FormulaError, Node, parse, without_pointer
from sgdatlas.model.settings import Number, Numbers, Setting, refuse

_GREEK = str.maketrans(
    {"γ": "gamma", "Δ": "noise", "α": "alpha", "η": "eta", "τ": "tau", "ρ": "rho", "ε": "epsilon"}
)


def in_latin(formula: str) -> str:
    return formula.translate(_GREEK)


def number_in(setting: Setting) -> Number | None:
    """Return what one number of this setting has to be, if it can be one number."""
    entry = setting.entry if isinstance(setting, Numbers) else setting
    return entry if isinstance(entry, Number) else None


class Tie:
    def __init__(self, settings: Mapping[str, Setting], name: str, formula: object) -> None:
        target = number_in(settings[name])
        if target is None:
            raise ValueError(f"{name} is not a number, so it cannot be tied: list it under sweep")
        if not isinstance(formula, str):
            raise refuse(name, formula, 'a formula in quotes, such as "8/sqrt(d)"')
        self.formula, self._whole = formula.strip(), target.whole
        numeric = [key for key, setting in settings.items() if number_in(setting)]
        text = in_latin(self.formula)
        try:
            tree = parse(text, numeric)
            self.inputs = sorted(set(_names(tree)) & set(numeric))
            self._program = compile_tree(tree, text, self.inputs)
        except FormulaError as error:
            raise ValueError(f"{name}: {without_pointer(error)}") from None

    def __call__(self, values: Mapping[str, Any]) -> float:
        found = float(evaluate(self._program, [values[name] for name in self.inputs]))
        return round(found) if self._whole and math.isfinite(found) else found


def _names(node: Node) -> Iterator[str]:
    yield node.text
    for argument in node.arguments:
        yield from _names(argument)


def in_order(ties: Mapping[str, Tie]) -> dict[str, Tie]:
    """Return the ties so that each comes after those that it uses."""
    uses = {name: [used for used in ties[name].inputs if used in ties] for name in sorted(ties)}
    try:
        return {name: ties[name] for name in TopologicalSorter(uses).static_order()}
    except CycleError as error:
        circle = " → ".join(error.args[1])
        raise ValueError(f"the ties go round in a circle ({circle}): fix one setting") from None
