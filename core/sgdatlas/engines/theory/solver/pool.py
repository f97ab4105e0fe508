"""Equations that are kept between solves, since setting them up costs as much as a small solve."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from sgdatlas.engines.theory.averages.base import Resolution
from sgdatlas.engines.theory.equations.rates import Equations, equations_of
from sgdatlas.engines.theory.equations.scales import null_risk
from sgdatlas.engines.theory.solver.costs import nanoseconds
from sgdatlas.model.optimizers.base import Terms
from sgdatlas.model.parts import network_key, parts_of
from sgdatlas.model.setup import Setup
from sgdatlas.numerics.virtual import Virtual

_WIDEST_KEPT = 16  # a wider one holds much memory, and its solve outweighs its setting up


class Prepared(NamedTuple):
    equations: Equations
    null_risk: float
    nanoseconds: float  # of one evaluation


@contextmanager
def borrowed(setup: Setup, resolution: Resolution, terms: Terms) -> Iterator[Prepared]:
    """The key holds all that shapes their arrays. Kernels read the rest from the parts."""
    parts, data = parts_of(setup), setup.inputs and (setup.inputs, setup.d)
    pulls = parts.splits_into_pairs or (setup.loss, setup.noise > 0, parts.has_kinks)
    optimizer = setup.optimizer, terms.kept_rows, terms.numbers(setup.p)
    network = network_key(setup), setup.separation
    idle = _idle(network, data, pulls, resolution, optimizer)
    try:
        kept = idle.pop()
    except IndexError:
        equations = equations_of(setup, resolution, terms)
        kept = Prepared(equations, null_risk(setup), nanoseconds(setup))
    averages = kept.equations.averages
    averages.slow.fill(0)
    averages.on_a.fill(0)
    averages.on_b.fill(0)
    held: Any = kept.equations.terms
    held = held if held.instance == terms else Virtual(terms, **held.examples)
    yield kept._replace(equations=kept.equations._replace(parts=parts, terms=held))
    if setup.p <= _WIDEST_KEPT and np.isfinite(averages.G).all():
        idle.append(kept)


@lru_cache(maxsize=64)
def _idle(*key: Hashable) -> list[Prepared]:
    return []
