"""Work on a dask.distributed cluster."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import contextmanager
from typing import Any

from sgdatlas.numerics.slices import SLICE_SECONDS, Task

_CONNECT_SECONDS = 10  # so that a wrong address fails soon


@contextmanager
def connected(client: Any) -> Iterator[Any]:
    """`client` is a Client, which stays open, or the address of a scheduler."""
    try:
        from distributed import Client
    except ImportError:
        raise ValueError(
            'a cluster needs dask.distributed: in the clone, run pip install ".[cluster]"'
        ) from None
    if isinstance(client, Client):
        yield client
        return
    if not isinstance(client, str):
        allowed = "a dask.distributed Client, or a scheduler's address"
        raise ValueError(f"client must be {allowed}, not {client!r:.80}")
    try:
        own = Client(client, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise ConnectionError(f"no Dask scheduler answers at {client!r}") from None
    with own:
        yield own


def map_remotely(
    client: Any, work: Callable[[Any], Any], parts: Sequence[Any], take: Callable[[Any], None]
) -> Task:
    """Run `work` on each part, and `take` each result as it arrives."""
    executor = client.get_executor(pure=False)
    try:
        waiting = {executor.submit(work, part) for part in parts}
        while waiting:
            done, waiting = wait(waiting, SLICE_SECONDS)
            for future in done:
                take(future.result())
            yield 1 - len(waiting) / len(parts)
    finally:
        executor.shutdown(wait=False)
