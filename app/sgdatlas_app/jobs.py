"""Background work for one plot, where the latest request always wins."""

import asyncio
import contextlib
import logging
import os
import sys
import time
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from threading import Event
from typing import Any, Protocol

from sgdatlas.numerics.slices import Job

_log = logging.getLogger(__name__)


def _give_way() -> None:
    """Let the page and the quick jobs go first. Only Linux has a priority for each thread."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            os.nice(_HEAVY_NICENESS)


_HEAVY_NICENESS = 10
# A heavy job already uses every core, so they take turns on one thread, whoever asked.
_HEAVY = ThreadPoolExecutor(1, thread_name_prefix="sgdatlas-heavy", initializer=_give_way)
_QUICK = ThreadPoolExecutor(2, thread_name_prefix="sgdatlas-quick")
# Counted in a job's own work, not on the wall clock, so that a busy server draws no more often.
_SECONDS_BETWEEN_DRAWS = 0.2
_SECONDS_BETWEEN_CONNECTION_CHECKS = 0.25


@dataclass(frozen=True)
class Pace:
    pool: ThreadPoolExecutor
    debounce: float
    turn_seconds: float


AT_ONCE = Pace(_QUICK, 0.0, 0.05)
SOON = Pace(_HEAVY, 0.1, 0.2)
IN_BACKGROUND = Pace(_HEAVY, 0.2, 0.04)


class Visit(Protocol):
    """One open tab."""

    def is_connected(self) -> bool: ...

    def call_soon(self, callback: Callable[[], None]) -> None:
        """Run `callback` when it is safe to change what the tab shows."""


@dataclass
class _Request:
    key: Hashable
    cancelled: Event = field(default_factory=Event)
    finished: bool = False
    task: "asyncio.Task[None] | None" = None


class Latest:
    """Runs one job at a time. `draw(result, fraction)` only ever sees the newest one."""

    def __init__(self, visit: Visit, fail: Callable[[str], None]) -> None:
        self._visit, self._fail = visit, fail
        self._request: _Request | None = None

    def submit(
        self,
        key: Hashable,
        start: Callable[[], Job[Any]],
        draw: Callable[[Any, float], None],
        pace: Pace,
    ) -> bool:
        """Start a job unless `key` is that of the last one. Returns whether it started."""
        if self._request and self._request.key == key:
            return False
        self.stop()
        request = self._request = _Request(key)
        request.task = asyncio.ensure_future(self._run(request, start, draw, pace))
        return True

    def stop(self) -> None:
        """Abandon unfinished work, so that the same key would start it again."""
        if self._request and not self._request.finished:
            self._request.cancelled.set()
            self._request = None

    async def _run(
        self,
        request: _Request,
        start: Callable[[], Job[Any]],
        draw: Callable[[Any, float], None],
        pace: Pace,
    ) -> None:
        def deliver(show: Callable[[], None], last: bool) -> None:
            if not request.cancelled.is_set():
                request.finished = last
                show()

        turns = _Turns(start, pace.turn_seconds, request.cancelled)
        await asyncio.sleep(pace.debounce)
        fraction = 0.0
        while fraction < 1 and not request.cancelled.is_set():
            if not self._visit.is_connected():
                await asyncio.sleep(_SECONDS_BETWEEN_CONNECTION_CHECKS)
                continue
            try:
                fraction, result = await asyncio.wrap_future(pace.pool.submit(turns.take))
            except Exception as error:
                self._visit.call_soon(partial(deliver, partial(self._fail, _explain(error)), True))
                return
            if result is not None:
                self._visit.call_soon(
                    partial(deliver, partial(draw, result, fraction), fraction == 1)
                )


class _Turns:
    """The part of a job that runs on a worker thread."""

    def __init__(self, start: Callable[[], Job[Any]], seconds: float, cancelled: Event) -> None:
        self._start, self._seconds, self._cancelled = start, seconds, cancelled
        self._job: Job[Any] | None = None
        self._undrawn_seconds = _SECONDS_BETWEEN_DRAWS

    def take(self) -> tuple[float, Any]:
        """Work for one turn. Returns the fraction done, and a result if one is due."""
        if self._cancelled.is_set():
            return 0.0, None
        began = time.perf_counter()
        self._job = self._job or self._start()
        for progress in self._job:
            spent = time.perf_counter() - began
            if progress.fraction == 1 or spent >= self._seconds or self._cancelled.is_set():
                break
        self._undrawn_seconds += spent
        if progress.fraction < 1 and self._undrawn_seconds < _SECONDS_BETWEEN_DRAWS:
            return progress.fraction, None
        self._undrawn_seconds = 0.0
        return progress.fraction, progress.result()


def _explain(error: Exception) -> str:
    if isinstance(error, ValueError):
        return f"Cannot compute this: {error}."
    _log.error("A background job failed", exc_info=error)
    return "This computation failed. The server's log has the details."
