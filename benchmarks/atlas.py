"""Phase diagrams and plain curves against release 0.1.0, and what the new options cost."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import sgdatlas as sa
from benchmarks.engines import step_time
from benchmarks.released import FIRST, time_in_a_process
from benchmarks.timing import Line, best_in_turns, best_time, costlier, faster
from sgdatlas.analyses.phases.axes import default_rates

_PROBLEMS = {
    "erf": ("sa.Setup('erf', r=2, noise=1e-3)", 500, 3),
    "ReLU": ("sa.Setup('relu', r=2, noise=1e-3)", 1000, 6),
    "Staircase": (
        "sa.Setup(sa.hermite(0, 1, 0.7), sa.link('z1 + z1*z2'), noise=1e-3,"
        " train_second_layer=True, second_layer='gaussian')",
        3000,
        6,
    ),
}
PLAIN = sa.Setup("erf", p=4, r=2, gamma=6, noise=1e-3)


def atlas() -> Iterator[Line]:
    for name, (text, budget, goal) in _PROBLEMS.items():
        # As the dashboard asks for it, without the stated errors.
        rates = default_rates(eval(text)).tolist()
        first = f"s = {text}; sa.phase_diagram(s.replace(seed=1), [{rates[20]}], [2])\n"
        first += "from sgdatlas.studies.catalogue import computations\n"
        first += "cells = computations()['phase_diagram'].job"
        work = f"[*cells(s, {rates}, samples_per_dim={budget}, with_error=False{{}})][-1].result()"
        ours = time_in_a_process(None, first, work.format(", refine=0"))
        released = time_in_a_process(FIRST, first, work.format(""), limit=(limit := 8 * ours))
        unfinished = ", which was stopped" * (released == limit)
        yield faster(f"{name} diagram, 40 × 12, against 0.1.0{unfinished}", ours, released, goal)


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
