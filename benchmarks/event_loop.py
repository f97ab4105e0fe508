"""The CPU time of the one thread that all visitors share, against release 0.2.0."""

import asyncio
import random
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks.released import LAST, SERVE, environment_of
from benchmarks.timing import Line, costlier
from browser.server import running
from browser.websocket_client import Visitor

PUBLIC = [*SERVE, "--public", "--address", "127.0.0.1"]
LESSON = "page=lessons&lesson=plateau"  # each move also starts 12 million steps of SGD
# Each has its link, the slider that is moved, and the range of values.
_PAGES = {"the first screen": ("", "noise", 1e-3, 3e-3), "a lesson": (LESSON, "gamma", 5, 10)}
_ROUNDS, _VISITS, _MOVES, _SECONDS_BETWEEN_MOVES = 3, 5, 15, 0.4


def loop_seconds(server: psutil.Process) -> float:
    main = min(server.threads(), key=lambda thread: thread.id)
    return main.user_time + main.system_time


async def _costs(server: psutil.Process, url: str, page: str, seed: int) -> tuple[float, float]:
    """Return the cost of opening the page, and of a move to a value that is not cached."""
    (query, field, *span), rng = _PAGES[page], random.Random(seed)
    mover = await Visitor().open(url, query)  # the first pays for imports and the first results
    began = loop_seconds(server)
    for _ in range(_MOVES):
        await mover.move(field, rng.uniform(*span))
        await asyncio.sleep(_SECONDS_BETWEEN_MOVES)
    moved = loop_seconds(server)
    mover.close()
    for _ in range(_VISITS):
        (await Visitor().open(url, query)).close()
    return (loop_seconds(server) - moved) / _VISITS, (moved - began) / _MOVES


def event_loop() -> Iterator[Line]:
    with (
        tempfile.TemporaryDirectory() as folder,
        running(PUBLIC, "/health", folder, Path(folder, "new")) as new,
        running(PUBLIC, "/health", folder, Path(folder, "old"), **environment_of(LAST)) as old,
    ):
        servers = [(psutil.Process(own.pid), url.removesuffix("health")) for own, url in (new, old)]
        for page in _PAGES:
            # They take turns, so that a busy machine slows both.
            rounds = [
                [asyncio.run(_costs(*one, page, n)) for one in servers] for n in range(_ROUNDS)
            ]
            for place, work in enumerate((f"building {page}", f"a slider's move on {page}")):
                sides = (statistics.median(each[side][place] for each in rounds) for side in (0, 1))
                yield costlier(f"the event loop for {work}, against 0.2.0", *sides, 0.5)
