"""Compile the kernels of the first screen, or load them from the cache, once per process."""

import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache

import sgdatlas as sa

_STEPS: dict[str, Callable[[], object]] = {
    "the equations": lambda: sa.critical_gamma(sa.Setup()),
    "the ODE solver": lambda: sa.phase_diagram(sa.Setup(), [1], [1]),
    "the SGD simulator": lambda: sa.simulate(sa.Setup(), [0.01], runs=1),
}
# These follow in the background, so that they are ready by the time that someone wants them.
_LATER: list[Callable[[], object]] = [
    lambda: sa.simulate(sa.Setup(spherical=True), [0.01], runs=1),
    lambda: sa.critical_gamma(sa.Setup("tanh")),
    lambda: sa.phase_diagram(sa.Setup("tanh"), [1], [1]),
    lambda: sa.mean_field(sa.Setup(), [0]),
]
_SECONDS_FOR_THE_FIRST_SCREEN = 8
EXPLANATION = "The first start compiles for about half a minute. Later starts use the cache."


@cache
def warm_up() -> dict[str, Future[object]]:
    """Start the steps in the background, and return each by what it prepares."""
    pool = ThreadPoolExecutor(1, thread_name_prefix="sgdatlas-warmup")
    steps = {name: pool.submit(step) for name, step in _STEPS.items()}
    pool.shutdown(wait=False)
    threading.Thread(target=_prepare_the_rest, args=[steps.values()], daemon=True).start()
    return steps


def _prepare_the_rest(first: Iterable[Future[object]]) -> None:
    wait(first)
    time.sleep(_SECONDS_FOR_THE_FIRST_SCREEN)
    for step in _LATER:
        step()
