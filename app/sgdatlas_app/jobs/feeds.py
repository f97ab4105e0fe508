"""One plot's computation, where the latest request always wins."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

import xarray as xr

from sgdatlas.model.computation import Call
from sgdatlas_app.jobs.scheduler import WHEN_IDLE, Pace, Report, Ticket, Visitor, scheduler

_SECONDS_TO_JUDGE_SPEED, _SECONDS_WORTH_SAYING = 1.5, 2


class Visit(Visitor, Protocol):
    def call_soon(self, callback: Callable[[], None]) -> None:
        """Run `callback` when it is safe to change what the tab shows."""


class Feed:
    """The newest result of one computation, or None while there is none for the current input."""

    def __init__(self, label: str, visit: Visit, on_change: Callable[[], None]) -> None:
        self.label, self._visit, self._on_change = label, visit, on_change
        self.call: Call | None = None
        self.result: Any = None
        self.fraction, self.error = 1.0, ""
        self.seconds_left = 0.0  # while unknown or too few to matter
        self.is_extra = False  # the plot is whole without it
        self._first_report: tuple[float, float] | None = None  # its time and fraction
        self._wanted: Call | None = None
        self._then: Callable[[xr.Dataset], Call | None] | None = None
        self._cheaper: Call | None = None
        self._ticket: Ticket | None = None
        self._newest: list[Report] = []  # the last report on the ticket
        self._is_muted = False
        self.missed = False  # it was asked for something while muted

    @property
    def finished(self) -> Any:
        """The whole result, or None."""
        return self.result if self.fraction == 1 else None

    @property
    def is_paused(self) -> bool:
        """Work that nobody asked for has had its time, and waits for `resume`."""
        return bool(self._ticket and self._ticket.is_paused)

    def resume(self) -> None:
        if self._ticket and self.is_paused:
            scheduler().resume(self._ticket)
            self._first_report = None
            self._on_change()

    def want(
        self,
        pace: Pace,
        call: Call | None,
        then: Callable[[xr.Dataset], Call | None] | None = None,
        cheaper: Call | None = None,
    ) -> None:
        """Compute `call`, unless this feed has it or is getting it.

        `then` may answer the result with another call, which takes its place. So does `cheaper`,
        if the server's limits do not allow `call`.
        """
        self.missed = self._is_muted
        if self._is_muted:
            self.call = self._wanted = self.result = None
        elif call != self._wanted or call is None:
            self.stop()
            self.call = self._wanted = call
            self.result, self.fraction, self.error = None, float(call is None), ""
            self.is_extra = pace == WHEN_IDLE
            if call:
                self._then, self._cheaper = then, cheaper
                self._submit(pace, call)

    def mute(self, is_muted: bool) -> None:
        """A feed whose plots are out of sight computes nothing."""
        self._is_muted = is_muted
        if is_muted:
            self.stop()

    def stop(self) -> None:
        """Abandon unfinished work, so that the same call would start it again."""
        if self._ticket:
            scheduler().cancel(self._ticket)
            self._ticket = self._wanted = None
        self.seconds_left = 0.0

    def _submit(self, pace: Pace, call: Call) -> None:
        # The list stands for the ticket, which `tell` cannot hold without a cycle around results.
        self._newest = newest = list[Report]()
        self._first_report = None

        def tell(report: Report) -> None:
            newest[:] = [report]  # a tab that has fallen behind skips to it
            self._visit.call_soon(partial(self._receive, report, newest))

        self.call, self._ticket = call, (ticket := Ticket(call, self._visit, pace, tell))
        scheduler().submit(ticket)

    def _receive(self, report: Report, newest: list[Report]) -> None:
        if not (ticket := self._ticket) or newest is not self._newest or report is not newest[0]:
            return
        if report.fraction == 1:
            self._ticket = None
            if sequel := self._sequel(report):
                return self._submit(ticket.pace, sequel)
        self.result, self.fraction, self.error = report.result, report.fraction, report.error
        self.seconds_left = 0.0 if ticket.is_paused else self._time_left()
        self._on_change()

    def _sequel(self, report: Report) -> Call | None:
        then, cheaper, self._then, self._cheaper = self._then, self._cheaper, None, None
        if report.is_refusal:
            return cheaper
        return then(report.result) if then and report.result is not None else None

    def _time_left(self) -> float:
        """Go by the wall clock, which counts the turns that other work takes."""
        now = time.monotonic()
        then, fraction = self._first_report = self._first_report or (now, self.fraction)
        if now - then < _SECONDS_TO_JUDGE_SPEED or self.fraction <= fraction:
            return 0.0
        seconds = (now - then) * (1 - self.fraction) / (self.fraction - fraction)
        return seconds if seconds >= _SECONDS_WORTH_SAYING else 0.0
