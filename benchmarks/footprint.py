"""Start-up and memory, each measured in a fresh process."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial

from benchmarks.released import released_environment, released_source
from benchmarks.timing import Line, best_in_turns, costlier, duration

_FIRST_SCREEN = (
    "from sgdatlas_app.jobs.warmup import warm_up; [s.result() for s in warm_up().values()]"
)
_MEMORY = """
import psutil, tracemalloc, sgdatlas as sa
setup = sa.Setup(p=8, r=4, d={d}, gamma=8)
sa.simulate(setup, [0], runs=1)
tracemalloc.start()
sa.simulate(setup, {steps} / {d}, runs=16)
print(tracemalloc.get_traced_memory()[1], psutil.Process().memory_info().rss)
"""


def _run(code: str, **environment: str) -> tuple[float, str]:
    began = time.perf_counter()
    output = subprocess.check_output(
        [sys.executable, "-c", code], env=os.environ | environment, text=True
    )
    return time.perf_counter() - began, output


def _compiling(code: str, environment: dict[str, str]) -> float:
    with tempfile.TemporaryDirectory() as empty:
        return _run(code, **environment | {"SGDATLAS_CACHE_DIR": empty})[0]


def startup() -> Iterator[Line]:
    yield Line(
        "import sgdatlas, wall time", duration(min(_run("import sgdatlas")[0] for _ in range(3)))
    )
    script = "import sgdatlas as sa; sa.theory(sa.Setup(), 1)"
    yield Line(
        "a script's first curve, wall time", duration(min(_run(script)[0] for _ in range(3)))
    )
    with released_source() as source:
        old = partial(
            _compiling, _FIRST_SCREEN.replace(".jobs.", "."), released_environment(source)
        )
        ours, released = best_in_turns(partial(_compiling, _FIRST_SCREEN, {}), old)
    yield costlier("compiling the first screen's kernels, against 0.1.0", ours, released, 1)
    cached = min(_run(_FIRST_SCREEN)[0] for _ in range(3))
    yield Line("the same from the cache, wall time", duration(cached))


def memory() -> Iterator[Line]:
    for d, steps in ((1000, 500_000), (10_000, 500_000), (10**9, 500_000), (1000, 5_000_000)):
        peak, whole = (int(n) / 1e6 for n in _run(_MEMORY.format(d=d, steps=steps))[1].split())
        sizes = f"{peak:.1f} MB; {whole:.0f} MB"
        yield Line(f"16 runs of {steps:g} steps, d={d:g}: peak allocated; process", sizes)
