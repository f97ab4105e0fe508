"""How often the default theory misleads, or is refused without need: the tests' net, but wider."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

import sgdatlas as sa
from benchmarks.timing import Line
from option_pairs import PROBLEMS, pairs_in, trial
from sgdatlas.analyses.stability import rate_scale


def _random_problems(count: int) -> Iterator[sa.Setup]:
    """These lean towards a small d, heavy tails and the edge of stability, where theories fail."""
    generator = np.random.default_rng(2)

    def one_of(*values: Any) -> Any:
        return values[generator.integers(len(values))]

    for seed in range(count):
        student = one_of("erf", "erf", "linear", "relu", "he2", "he2", "he3", "he3", "he4")
        options = {"r": (r := one_of(1, 1, 2)), "p": r * one_of(1, 1, 2), "seed": seed}
        options |= {"d": one_of(10, 30, 100, 300, 1000), "noise": one_of(0, 1e-3, 0.1)}
        for chance, more in (
            (0.4, {"spherical": True}),
            (0.3, {"batch": one_of(4, 30, 300)}),
            (0.25, {"start": "overlap", "start_overlap": one_of(0, 0.1, 0.3, 0.6)}),
            (0.15, {"train_second_layer": True}),
            (0.1, {"inputs": one_of(sa.spectrum([4, 0.25], [0.2, 0.8]), sa.power_law(1.2))}),
            (0.1, {"lookahead": one_of(1, -0.3)}),
            (0.1, {"loss": one_of("absolute", "log(cosh(y - f))")}),
        ):
            options |= more if generator.random() < chance else {}
        with suppress(ValueError):
            setup = sa.Setup(student, **options)
            yield setup.replace(gamma=rate_scale(setup) * 10 ** generator.uniform(-1.5, 0.4))


def _counted(work: str, setups: Iterable[sa.Setup]) -> Line:
    trials = [trial(setup) for setup in setups]
    given = [each for each in trials if each.is_given]
    refused = [each for each in trials if not each.is_given]
    return Line(
        f"{work}: {len(trials)} problems",
        f"{len(given)} given, {sum(not each.is_right for each in given)} of them misleading",
        f"{len(refused)} refused, {sum(not each.is_right for each in refused)} without need",
        f"{sum(each.had_pilot for each in trials)} had a pilot",
    )


def validity() -> Iterator[Line]:
    for d in (50, 1000):
        setups = (setup for problem in PROBLEMS for _, setup in pairs_in(problem, d, seed=1))
        yield _counted(f"every pair of options at d = {d}", setups)
    yield _counted("random and hard", _random_problems(1000))
