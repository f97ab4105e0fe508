"""Compile the kernels of the first screen, or load them from the cache, once per process."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache

import sgdatlas as sa

_STEPS: dict[str, Callable[[], object]] = {
    "the equations": lambda: sa.critical_gamma(sa.Setup()),
    "the ODE solver": lambda: sa.theory(sa.Setup(), 1),
    "the SGD simulator": lambda: sa.simulate(sa.Setup(), [0.01], runs=1),
}
EXPLANATION = "The first start compiles for about half a minute. Later starts use the cache."


@cache
def warm_up() -> dict[str, Future[object]]:
    """Start the steps in the background, and return each by what it prepares."""
    pool = ThreadPoolExecutor(1, thread_name_prefix="sgdatlas-warmup")
    steps = {name: pool.submit(step) for name, step in _STEPS.items()}
    pool.shutdown(wait=False)
    return steps
