"""One open tab, as the rest of the app needs to see it."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future

import panel as pn
from bokeh.document import Document
from tornado.websocket import WebSocketClosedError

from sgdatlas_app.jobs.updates import one_update


def _is_not_about_a_closed_tab(record: logging.LogRecord) -> bool:
    return not (record.exc_info and isinstance(record.exc_info[1], WebSocketClosedError))


# Closing a tab in the middle of a draw is normal, but Panel leaves a traceback for it.
logging.getLogger("asyncio").addFilter(_is_not_about_a_closed_tab)


class BrowserVisit:
    def __init__(self, document: Document) -> None:
        self._document = document
        context = document.session_context  # None while the server warms up
        request, server = (
            getattr(context, "request", None),
            getattr(context, "server_context", None),
        )
        self._loop = server and server.application_context.io_loop
        self._thread = threading.current_thread()
        self.is_served = bool(server)
        arguments = request.arguments if request else {}
        self.query = {name: texts[-1].decode(errors="replace") for name, texts in arguments.items()}
        self.export: Future[tuple[bytes, str]] | None = (
            None  # one at a time, so that others get a turn
        )
        self._due = deque[Callable[[], None]]()
        self._is_drawn, self._will_update = True, False
        self.is_hidden = False
        self.on_phone = bool(request and "Mobi" in request.headers.get("User-Agent", ""))

    def is_watching(self) -> bool:
        """Bokeh destroys a session seconds after its tab closes; this knows at once."""
        session = getattr(self._document.session_context, "session", None)
        return bool(session and session.connection_count) and not self.is_hidden

    def prepare(self, ask: Callable[[], None]) -> None:
        """Ask for the first results while the page is built, and draw those that are known.

        Panel loses changes made between serving a page and the browser having drawn it. So the
        other results wait until then.
        """
        self._is_drawn = False
        ask()
        while self._due:
            self._due.popleft()()
        pn.state.onload(self._catch_up)

    async def _catch_up(self) -> None:
        self._is_drawn = True
        self._update_soon()

    def call_soon(self, callback: Callable[[], None]) -> None:
        """All that is due by then goes in one update, so a busy server sends fewer of them."""
        if threading.current_thread() is self._thread:
            self._add(callback)
        elif self._loop:
            self._loop.add_callback(self._add, callback)

    def _add(self, callback: Callable[[], None]) -> None:
        self._due.append(callback)
        self._update_soon()

    def _update_soon(self) -> None:
        # Asked for just as a hold ends, an update would wait for the next hold.
        def ask() -> None:
            if (context := self._document.session_context) and not context.destroyed:
                self._document.add_next_tick_callback(self._update)

        if self._loop and self._due and self._is_drawn and not self._will_update:
            self._will_update = True
            self._loop.add_callback(ask)

    # Bokeh may run a plain callback on a worker thread; jobs have to start on the loop.
    async def _update(self) -> None:
        try:
            with one_update(self._document):
                while self._due:
                    self._due.popleft()()
        finally:  # one that fails does not hold up the rest
            self._will_update = False
            self._update_soon()
