"""One open tab, as the rest of the app needs to see it."""

from collections.abc import Callable

from bokeh.document import Document


class BrowserVisit:
    def __init__(self, document: Document) -> None:
        self._document = document
        context = document.session_context  # None while the server warms up
        request = getattr(context, "request", None)
        arguments = request.arguments if request else {}
        self.query = {name: texts[-1].decode(errors="replace") for name, texts in arguments.items()}
        self.on_phone = bool(request and "Mobi" in request.headers.get("User-Agent", ""))

    def is_connected(self) -> bool:
        """Bokeh destroys a session half a minute after its tab closes; this knows at once."""
        session = getattr(self._document.session_context, "session", None)
        return bool(session and session.connection_count)

    def call_soon(self, callback: Callable[[], None]) -> None:
        self._document.add_next_tick_callback(callback)
