"""A class on loopback: a hundred visitors in a lesson, and one more with the heaviest job."""

import asyncio
import random
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import psutil

import sgdatlas as sa
from benchmarks.event_loop import LESSON, PUBLIC
from benchmarks.released import LAST, environment_of
from benchmarks.timing import Line, costlier, duration
from browser.server import running
from browser.websocket_client import Visitor
from sgdatlas.engines.simulate import sgd_curves
from sgdatlas_app.jobs.limits import FOR_THE_PUBLIC

_VISITORS, _ARRIVING, _ROUNDS, _MOVES = 100, 30, 3, 6
_PAUSE = 2, 6  # seconds between one visitor's moves
_IDLE_SHARE = 0.05


def _heaviest_query(seed: int) -> str:
    """The Explore page, with SGD runs that are estimated at just under the limit."""
    cost = sgd_curves(sa.Setup(p=4, r=2, gamma=6), t=750, runs=64).cost().seconds
    return f"runs=64&d={int(0.97 * 1000 * FOR_THE_PUBLIC.job_seconds / cost)}&seed={seed}"


async def _attend(
    visitor: Visitor, moves: int, pause: tuple[float, float], rng: random.Random
) -> list[float]:
    delays = []
    for _ in range(moves):
        await asyncio.sleep(rng.uniform(*pause))
        delays.append(await visitor.move("gamma", rng.uniform(5, 10)))  # never a cached value
    return delays


def _total(server: psutil.Process, measure: Callable[[psutil.Process], float]) -> float:
    return sum(map(measure, [server, *server.children()]))


async def _seconds_to_idle(server: psutil.Process) -> float:
    def used() -> float:
        return _total(server, lambda process: sum(process.cpu_times()[:2]))

    began = time.perf_counter()
    while (start := time.perf_counter()) < began + 30:
        before = used()
        await asyncio.sleep(0.5)
        if used() - before < 0.5 * _IDLE_SHARE:
            break
    return start - began


async def _arrive(url: str, count: int) -> list[Visitor]:
    return await asyncio.gather(*(Visitor().open(url, LESSON) for _ in range(count)))


async def _seconds_to_arrive(url: str) -> float:
    """One visitor comes first, so that the crowd does not pay for the server's imports."""
    visitors = await _arrive(url, 1)
    began = time.perf_counter()
    visitors += await _arrive(url, _ARRIVING)
    seconds = time.perf_counter() - began
    for visitor in visitors:
        visitor.close()
    return seconds


async def _measure(server: psutil.Process, url: str) -> list[Line]:
    rng, lone = random.Random(0), await Visitor().open(url, LESSON)
    alone = await _attend(lone, 20, (1.8, 2.2), rng)
    lone.close()
    crowded, idles, memory, errors = [], [], [], list(lone.errors)
    for number in range(_ROUNDS):
        visitors = await _arrive(url, _VISITORS)
        heavy = await Visitor().open(url, _heaviest_query(number))
        for delays in await asyncio.gather(*(_attend(v, _MOVES, _PAUSE, rng) for v in visitors)):
            crowded += delays
        memory.append(_total(server, lambda process: process.memory_full_info().pss) / 1e6)
        for visitor in (*visitors, heavy):
            errors += visitor.errors
            visitor.close()
        idles.append(await _seconds_to_idle(server))
        await asyncio.sleep(10)  # until the closed tabs' sessions have expired
    return [
        costlier(
            "slider response in a class of 100, 95th percentile, against alone",
            np.quantile(crowded, 0.95),
            np.quantile(alone, 0.95),
            3,
        ),
        Line("the same, median", duration(np.median(crowded)), duration(np.median(alone))),
        Line("errors in all rounds", str(len(errors)), goal="0"),
        Line("last tab closed to idle, at worst", f"{max(idles):.1f} s", goal="≤ 2 s"),
        Line("memory in each round, MB", " ".join(f"{mb:.0f}" for mb in memory), goal="level"),
    ]


def classroom() -> Iterator[Line]:
    """Each server has a process for each of two cores."""
    command = [*PUBLIC, "--processes", "2"]
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        with running(command, "/health", folder, log, **environment_of(LAST)) as (_, health):
            before = asyncio.run(_seconds_to_arrive(health.removesuffix("health")))
        with running(command, "/health", folder, log) as (process, health):
            url = health.removesuffix("health")
            now = asyncio.run(_seconds_to_arrive(url))
            yield costlier("thirty visitors arriving together, against 0.2.0", now, before, 0.5)
            yield from asyncio.run(_measure(psutil.Process(process.pid), url))
