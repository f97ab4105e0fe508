"""What users wait for most, against release 0.2.0."""

import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial

from benchmarks.released import LAST, environment_of, time_in_a_process
from benchmarks.timing import Line, best_in_turns, costlier

_FIRST_SCREEN = "s = sa.Setup('erf', p=4, r=2, gamma=6, noise=1e-3)"
_WIDER = "s = sa.Setup('erf', p=8, r=4, gamma=8, noise=1e-3)"
_DIAGRAM = "s = sa.Setup(r=2, noise=1e-3); sa.phase_diagram(s.replace(seed=1), [3], [2])"
_EVERY_KERNEL = "from sgdatlas_app.jobs.warmup import compile_everything; compile_everything()"


def against_release() -> Iterator[Line]:
    for name, first, work, repeats in (
        ("one SGD run", _WIDER, "sa.simulate(s, [300], 1)", 4),
        ("8 SGD runs, p=4, r=2", _FIRST_SCREEN, "sa.simulate(s, [300], 8)", 4),
        ("risk curve", _WIDER, "sa.theory(s, 1000)", 50),
        ("risk curve, p=4, r=2", _FIRST_SCREEN, "sa.theory(s, 750)", 50),
        ("first diagram", _DIAGRAM, "sa.phase_diagram(s, refine=0)", 1),
        ("the same with its borders", _DIAGRAM, "sa.phase_diagram(s)", 1),
    ):
        sides = (partial(time_in_a_process, at, first, work, repeats) for at in (None, LAST))
        yield costlier(f"{name}, against 0.2.0", *best_in_turns(*sides), 1.15)


def _seconds_to_compile(commit: str | None) -> float:
    """Return the CPU time of the process and of those that it starts."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    with tempfile.TemporaryDirectory() as empty:
        environment = environment_of(commit) | {"SGDATLAS_CACHE_DIR": empty}
        subprocess.check_call([sys.executable, "-c", _EVERY_KERNEL], env=environment)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def compiling() -> Iterator[Line]:
    ours, released = map(_seconds_to_compile, (None, LAST))
    yield costlier("compiling every kernel, against 0.2.0", ours, released, 1)
