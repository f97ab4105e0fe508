"""Compile the kernels, or load them from the cache, once per process: the first screen's first."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import cache

import xarray as xr

import sgdatlas as sa
from sgdatlas.engines.overlaps import chain
from sgdatlas.numerics.jit import is_missing_from_cache

EXPLANATION = "The first start compiles for up to a minute. Later starts use the cache."

_SECONDS_FOR_THE_FIRST_SCREEN = 8
_hurry, _all_done = threading.Event(), threading.Event()


def _optimizers() -> None:
    for optimizer in ("adam", "sign"):
        setup = sa.Setup(optimizer=optimizer, gamma=0.1)
        sa.theory(setup, [1], method="ode")
        sa.simulate(setup, [0.01], runs=1)


_LATER: list[Callable[[], object]] = [
    lambda: sa.simulate(sa.Setup(spherical=True), [0.01], runs=1),
    lambda: sa.escape_time(sa.Setup(), "diffusion", t_max=0.01),
    lambda: sa.retrieval.descent(2, 8, t=0.01),
    lambda: sa.retrieval.gamp(2, 8),
    lambda: sa.retrieval.wide_student(2, 8, 2, steps=1),
    lambda: sa.planted.block_race(2, 3, 0.1, 50, steps=1),
    lambda: sa.planted.block_theory(2, 3, 0.1, 500, steps=1),
    lambda: sa.retrieval.dmft(2, 0.5, 0.01, 0.01, paths=1000, solves=1),
    lambda: sa.planted.sparse_race(0.5, 1, 10, steps=1),
    lambda: sa.planted.tensor_race(1, 1, 10, steps=1),
    lambda: sa.planted.langevin_theory(1, 1, 0.1, 0.01),
    lambda: sa.critical_gamma(sa.Setup("tanh")),
    lambda: sa.phase_diagram(sa.Setup("tanh"), [1], [1]),
    lambda: sa.mean_field(sa.Setup(), [0]),
    _optimizers,
    lambda: sa.simulate(sa.Setup("tanh"), [0.01], runs=1),
    lambda: sa.mean_field(sa.Setup("tanh"), [0]),
    lambda: sa.theory(sa.Setup(loss="logistic"), [1], method="ode"),
    lambda: sa.simulate(sa.Setup(momentum=0.999), [0.01], runs=1),
    lambda: sa.simulate(sa.Setup(), [0.01], runs=1, method="weights"),
    lambda: sa.simulate(sa.Setup(dataset=sa.dataset("digits")), [0.01], runs=1),
    lambda: sa.theory(sa.Setup(dataset=1.0), [0.01], method="dmft"),
]


def _simulator() -> None:
    sa.simulate(sa.Setup(), [0.01], runs=1)


def warm_up(at_once: bool = False) -> dict[str, Future[object]]:
    """Start the first screen's steps in the background, and return each by what it prepares.

    The other pages' follow once the first screen has had time to draw, or `at_once`.
    """
    if at_once:
        _hurry.set()
    return _start()


def is_warm() -> bool:
    return _all_done.is_set()


def compile_everything() -> None:
    for step in warm_up(at_once=True).values():
        step.result()
    for later in _LATER:
        later()
    _all_done.wait()


@cache
def _start() -> dict[str, Future[object]]:
    # A first dataset imports dask, and SciPy fails on meeting that half imported in a thread.
    xr.Dataset({"risk": ("t", [0.0])})
    other_core = None
    if is_missing_from_cache(chain.advance):
        # A process compiles one kernel at a time, so another fills the cache with the last.
        command = [sys.executable, "-P", "-m", __name__]  # -P: nothing from the working folder
        other_core = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)

    def simulator() -> None:
        if other_core:
            other_core.wait()  # if it failed, this process compiles, and shows why
        _simulator()

    steps: dict[str, Callable[[], object]] = {
        "the ODE solver": lambda: sa.theory(sa.Setup(), [1]),
        "the critical rates": lambda: sa.critical_gamma(sa.Setup()),
        "the SGD simulator": simulator,
    }
    futures = {name: Future[object]() for name in steps}
    pairs = list(zip(steps.values(), futures.values(), strict=True))
    # Not an executor, whose threads a program has to wait for before it can end.
    threading.Thread(target=_prepare, args=[pairs], name="sgdatlas-warmup", daemon=True).start()
    return futures


def _prepare(first: list[tuple[Callable[[], object], Future[object]]]) -> None:
    for _, future in first:
        future.set_running_or_notify_cancel()  # so that a visitor who leaves cannot cancel it
    for step, future in first:
        try:
            future.set_result(step())
        except Exception as error:
            future.set_exception(error)
    _hurry.wait(_SECONDS_FOR_THE_FIRST_SCREEN)
    for step in _LATER:
        step()
    _all_done.set()


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # the pipe closes however the parent ends
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _simulator()
