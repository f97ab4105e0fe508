"""Timing, and the lines of the report."""

import os
import time
from collections.abc import Callable
from typing import NamedTuple
from unittest import mock


class Line(NamedTuple):
    work: str
    ours: str
    baseline: str = ""
    ratio: str = ""
    goal: str = ""


def best_time(
    work: Callable[[], object],
    repeats: int = 3,
    clock: Callable[[], float] = time.process_time,
    threads: int = 1,
) -> float:
    """Return the least of several timings, after one run that compiles."""
    timings = []
    with mock.patch.dict(os.environ, SGDATLAS_THREADS=str(threads)):
        for _ in range(repeats + 1):
            began = clock()
            work()
            timings.append(clock() - began)
    return min(timings[1:])


def best_in_turns(*timers: Callable[[], float], rounds: int = 3) -> list[float]:
    """Return the least result of each timer. They take turns, so a slow spell slows them all."""
    results = [[timer() for timer in timers] for _ in range(rounds)]
    return [min(own) for own in zip(*results, strict=True)]


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"


def faster(work: str, ours: float, baseline: float, goal: float) -> Line:
    ratio = baseline / ours
    verdict = f"≥ {goal:g}× " + ("met" if ratio >= goal else "MISSED")
    return Line(work, duration(ours), duration(baseline), f"{ratio:.1f}× faster", verdict)


def costlier(work: str, ours: float, baseline: float, goal: float) -> Line:
    ratio = ours / baseline
    verdict = f"≤ {goal:g}× " + ("met" if ratio <= goal else "MISSED")
    return Line(work, duration(ours), duration(baseline), f"{ratio:.3g}× the cost", verdict)
