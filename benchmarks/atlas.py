"""Plain curves and runs against release 0.1.0, and what the new options cost."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import sgdatlas as sa
from benchmarks.engines import step_time
from benchmarks.released import FIRST, time_in_a_process
from benchmarks.timing import Line, best_in_turns, best_time, costlier

PLAIN = sa.Setup("erf", p=4, r=2, gamma=6, noise=1e-3)


def variants() -> Iterator[Line]:
    first = "s = sa.Setup('erf', p=4, r=2, gamma=6, noise=1e-3)"
    wider = "s = sa.Setup('erf', p=8, r=4, gamma=8, noise=1e-3)"
    single = "s = sa.Setup('he2', p=1, r=1, d=3000, gamma=0.02, spherical=True)"
    for name, setup, work in (
        ("one SGD run, p=8, r=4", wider, "sa.simulate(s, [300], 1)"),
        ("SGD of one unit on the sphere", single, "sa.simulate(s, [3], 16)"),
        ("plain curve, p=4, r=2", first, "sa.theory(s, 750)"),
        ("plain SGD, p=4, r=2", first, "sa.simulate(s, [300], 8)"),
    ):
        sides = (partial(time_in_a_process, commit, setup, work, 8) for commit in (None, FIRST))
        yield costlier(f"{name}, against 0.1.0", *best_in_turns(*sides, rounds=5), 1)

    def curve(**changes: object) -> float:
        return best_time(partial(sa.theory, PLAIN.replace(**changes), 750), 5)

    def step(**changes: object) -> float:
        return step_time(PLAIN.replace(**changes), 100_000, 8)

    for name, changes, goal in (
        ("two levels", {"inputs": sa.spectrum([4, 0.25], [0.2, 0.8])}, 3),
        ("momentum", {"momentum": 0.999}, 4),
    ):
        yield costlier(f"curve with {name}, against plain", curve(**changes), curve(), goal)
        yield costlier(f"SGD step with {name}, against plain", step(**changes), step(), goal)
    many = curve(inputs=sa.spectrum(np.geomspace(0.25, 4, 50)))
    yield costlier("curve with 50 blocks, against plain", many, curve(), 20)
    relu = time_in_a_process(FIRST, first.replace("erf", "relu"), "sa.theory(s, 750)", 4)
    yield costlier(
        "curve with a typed loss, against 0.1.0's ReLU", curve(loss="log(cosh(y - f))"), relu, 1
    )
