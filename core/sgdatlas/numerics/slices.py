"""Long work cut into short slices: one mechanism for progress, cancelling and Ctrl-C."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeAlias, TypeVar

Result = TypeVar("Result")

_own = threading.local()

SLICE_SECONDS = 0.05  # between a job's reports: a pause that nobody notices
KERNEL_NANOSECONDS = 5e6  # in one call of a kernel: long beside the call, and short beside a slice
_TURNS_IN_A_ROW = 20  # for each so many, a task lets one more go before it, and holds none up
_BYTES_UNDER_WAY = 2e9  # that the tasks begun may hold together, so that a laptop has room

# A task does a few milliseconds of work per `next`, and yields the fraction it has done.
Task: TypeAlias = Iterator[float]


@dataclass(frozen=True)
class Progress(Generic[Result]):
    """How far a job is. `result()` builds what is known so far; call it between slices."""

    fraction: float
    result: Callable[[], Result]


Job: TypeAlias = Iterator[Progress[Result]]


def known(fraction: float, result: Result) -> Progress[Result]:
    """Report a result that is built already."""
    return Progress(fraction, lambda: result)


def reporting(task: Task, result: Callable[[], Result]) -> Job[Result]:
    """Turn a task into a job of even slices. Only the last report has the fraction 1."""
    deadline, is_abandoned = time.perf_counter() + SLICE_SECONDS, _abandonment()
    for fraction in task:
        if fraction < 1 and (time.perf_counter() >= deadline or is_abandoned()):
            yield Progress(fraction, result)
            deadline = time.perf_counter() + SLICE_SECONDS
    yield Progress(1.0, result)


def as_part(
    job: Job[Result], done: float, share: float, whole: Callable[[], Any] | None = None
) -> Generator[Progress[Any], None, Result]:
    """Run `job` inside a larger one that has `done` behind it, and return the result.

    Meanwhile, report the larger job's `whole` result, or else the partial ones of `job`.
    """
    for step in job:
        if step.fraction < 1 or whole:
            yield Progress(min(done + share * step.fraction, 0.999), whole or step.result)
    return step.result()


def scaled(task: Task, done: float, share: float) -> Generator[float, None, Any]:
    """Run `task` as the `share` of a larger one that has `done` behind it, and return its value."""
    while True:
        try:
            fraction = next(task)
        except StopIteration as end:
            return end.value
        yield done + share * fraction


def finish(job: Job[Result]) -> Result:
    return deque(job, maxlen=1)[0].result()


def core_count() -> int:
    """Return the number of threads to compute on: SGDATLAS_THREADS, or every usable core."""
    if share := getattr(_own, "share", None):
        return int(share)
    chosen = os.environ.get("SGDATLAS_THREADS")
    if chosen:
        if not chosen.isdecimal() or int(chosen) < 1:
            raise ValueError(f"SGDATLAS_THREADS must be a whole number from 1, not {chosen!r}")
        return int(chosen)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def sharing_cores(threads: int) -> Iterator[None]:
    """Hold the calling thread's work to its share, when other threads use the rest."""
    _own.share = threads
    try:
        yield
    finally:
        _own.share = None


@contextmanager
def cutting_slices_short(when: Callable[[], bool]) -> Iterator[None]:
    """Let the slices of a job that starts meanwhile end early, once nobody wants it."""
    _own.is_abandoned = when
    try:
        yield
    finally:
        del _own.is_abandoned  # it would keep an abandoned job's memory until the next one


def hold_at_most(size: float) -> None:
    """Limit the bytes that the calling thread's unfinished tasks hold together."""
    _own.room = size


def _abandonment() -> Callable[[], bool]:
    return getattr(_own, "is_abandoned", lambda: False)


def _pool(threads: int) -> ThreadPoolExecutor:
    """Each calling thread has its own helpers, which share its priority and serve no one else."""
    key = threads, os.getpid()  # a forked child inherits a pool but none of its threads
    if getattr(_own, "key", None) != key:
        _own.key, _own.pool = key, ThreadPoolExecutor(threads, thread_name_prefix="sgdatlas-core")
    return _own.pool


def _start_helpers(threads: int, count: int, work: Callable[[], None]) -> Iterator[Future[None]]:
    try:
        for _ in range(count):
            yield _pool(threads).submit(work)
    except RuntimeError as error:
        # Python closes every pool when the main thread ends. The caller can go on alone.
        if "shutdown" not in str(error):
            raise


def side_by_side(
    tasks: Iterable[Task],
    costs: Sequence[float] | None = None,
    *,
    in_step: bool = False,
    bytes_each: float = 1,
) -> Task:
    """Run tasks on every core, in order or, with `in_step`, by turns so that all advance.

    `costs` only weighs the reported fraction. Nothing runs between two yields. Past the first
    two, a task starts only if there is room for the `bytes_each` that it holds until it ends.
    """
    waiting = deque(enumerate(tasks))
    weights = costs or [1.0] * len(waiting)
    done = [0.0] * len(waiting)
    turns = [0] * len(waiting)
    total = sum(weights)
    at_once = max(2, int(getattr(_own, "room", _BYTES_UNDER_WAY) // bytes_each))
    threads, is_abandoned = min(core_count(), at_once), _abandonment()

    def work(deadline: float) -> None:
        while True:
            try:
                index, task = waiting.popleft()
            except IndexError:
                return
            fraction = next(task, None)
            done[index] = weights[index] * (1.0 if fraction is None else fraction)
            if fraction is not None:
                turns[index] += 1
                place = len(weights) if in_step else turns[index] // _TURNS_IN_A_ROW
                waiting.insert(min(place, at_once - threads), (index, task))
            if time.perf_counter() >= deadline or is_abandoned():
                return

    while waiting:
        deadline = time.perf_counter() + SLICE_SECONDS
        helpers = min(threads, len(waiting)) - 1
        futures = list(_start_helpers(threads, helpers, partial(work, deadline)))
        work(deadline)
        for future in futures:
            future.result()
        yield sum(done) / total
