"""Which problem lies at each point of a diagram."""

from collections.abc import Mapping
from typing import NamedTuple

from sgdatlas.analyses.phases.axes import AXES, changes_at, value_of
from sgdatlas.model.settings import SAMPLES_PER_DIM, refuse
from sgdatlas.model.setup import Setup, unused_fields
from sgdatlas.model.ties import Tie, in_order


class Problem(NamedTuple):
    setup: Setup
    budget: float  # n/d


class Plane:
    """Two axes through a problem, with the settings that are tied to them."""

    def __init__(self, problem: Problem, x: str, y: str, tie: Mapping[str, str]) -> None:
        for name in tie.keys() & {x, y}:
            raise ValueError(f"{name} is both an axis and tied: keep one")
        self.x, self.y, self.problem = x, y, problem
        self.ties = in_order({name: Tie(AXES, name, text) for name, text in tie.items()})
        inputs = {name for formula in self.ties.values() for name in formula.inputs}
        self._fixed = {name: value_of(*problem, name) for name in inputs}

    def place(self, x: float, y: float) -> dict[str, float]:
        """Return the values of the axes, and of what follows them."""
        place = {self.x: x, self.y: y}
        for name, tie in self.ties.items():
            place[name] = tie(self._fixed | place)
        return place

    def at(self, x: float, y: float) -> Problem:
        """Raises ValueError where the settings have no meaning together."""
        changes = changes_at(self.problem.setup, self.place(x, y))
        budget = changes.pop(SAMPLES_PER_DIM.name, self.problem.budget)
        setup = self.problem.setup.replace(**changes)
        for name, reason in unused_fields(vars(setup)).items():
            if name in changes:
                raise refuse(name, changes[name], f"left out {reason}")
        return Problem(setup, budget)

    def moved_by(self, axis: str) -> set[str]:
        """Return the settings that change along an axis."""
        moved = {axis}
        for name, tie in self.ties.items():
            if moved.intersection(tie.inputs):
                moved.add(name)
        return moved
