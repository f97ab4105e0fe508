"""The routes that take the place of Panel's, for `sgdatlas serve` and `panel serve app` alike."""

import asyncio
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from typing import Any
from weakref import WeakSet

from bokeh.server.urls import per_app_patterns, toplevel_patterns
from bokeh.settings import settings
from bokeh.util.token import generate_jwt_token, generate_session_id
from panel.io.document import dispatch_tornado
from panel.io.server import DocHandler, WSHandler
from tornado.web import Finish, HTTPError, RequestHandler, authenticated
from tornado.websocket import WebSocketClosedError

from sgdatlas_app.hosting import assets, census, front
from sgdatlas_app.hosting.hosts import is_from_this_machine, unlisted_host
from sgdatlas_app.jobs.limits import is_public, limits

_FULL = (
    "This SGD Atlas has as many visitors as it allows. Try again in a minute, or run your own "
    "with the command sgdatlas serve."
)
_UNLISTED = (
    "This SGD Atlas does not answer to {host}. Whoever runs it can allow that with "
    "sgdatlas serve --public --origins {host}, with SGDATLAS_ORIGINS={host}, or with "
    "SGDATLAS_PUBLIC=1 panel serve app --allow-websocket-origin {host}."
)
_PRIVATE = (
    "This SGD Atlas serves only the machine that it runs on. Whoever runs it can open it to "
    "others, with limits, by sgdatlas serve --public or by SGDATLAS_PUBLIC=1."
)
# The page itself may be listed. Its links have endless settings, which are no use to an index.
_ROBOTS = "User-agent: *\nDisallow: /*?"
_SECONDS_TO_RETRY, _SECONDS_BETWEEN_BUILDS = 30, 0.01

dashboards = WeakSet[Any]()  # `panel serve` may have other applications, which stay as they are
_building = asyncio.Lock()


def install(is_alone: bool) -> None:
    """Call it before the server is made. `is_alone` says that it has no other application."""
    ours: dict[str, Any] = {"/ws": _Socket, "/?": _Page}
    files: Any = (assets.ROUTE, assets.Asset)
    if files in toplevel_patterns:
        return
    toplevel_patterns[1:1] = [("/health", _Health), ("/robots.txt", _Robots), files]
    per_app_patterns[:] = [
        (route, ours.get(route) or _closed(handler)) for route, handler, *_ in per_app_patterns
    ]
    if is_alone:  # its own static/ would come before the one above
        per_app_patterns.append(files)


def largest_message() -> int:
    return int(1.4e6 * limits().upload_mb + 1e5)  # an upload, in base64


def _say(handler: RequestHandler, status: int, text: str) -> None:
    handler.set_status(status)
    handler.set_header("Content-Type", "text/plain; charset=utf-8")
    handler.set_header("X-Content-Type-Options", "nosniff")
    handler.write(f"{text}\n")


def _admit(handler: Any) -> None:
    listed = settings.allowed_ws_origin() or handler.application.websocket_origins
    if (host := unlisted_host(handler.request, listed)) is not None:
        _say(handler, 403, _UNLISTED.format(host=host))
        raise Finish
    if not (is_public() or is_from_this_machine(handler.request)):
        _say(handler, 403, _PRIVATE)
        raise Finish
    if census.is_full():
        _say(handler, 503, _FULL)
        handler.set_header("Retry-After", _SECONDS_TO_RETRY)
        handler.set_header("Refresh", _SECONDS_TO_RETRY)
        raise Finish


def _closed(handler: Any) -> Any:
    """Bokeh's other routes, such as autoload.js, would open sessions that nobody counts."""

    class Closed(handler):
        async def prepare(self) -> None:
            if self.application_context in dashboards:
                _admit(self)
                raise HTTPError(404)
            await super().prepare()

    return Closed


class _Page(DocHandler):
    @authenticated
    async def get(self, *arguments: Any, **named: Any) -> None:
        if self.application_context not in dashboards:
            return await super().get(*arguments, **named)  # type: ignore[misc]
        self.set_header("Cache-Control", "no-cache")
        _admit(self)
        # The page's addresses are relative: static/ lies under the prefix, beside any named app.
        path, query = self.request.path, self.request.query
        name, is_named = path.rstrip("/").rpartition("/")[2], self.application_context.url != "/"
        if path.endswith("/") == is_named:
            return self.redirect(
                (f"../{name}" if is_named else f"./{name}/") + f"?{query}" * bool(query)
            )
        self.write(front.page(query, self.request.arguments.get("theme") == [b"dark"]))

    async def head(self, *arguments: Any, **named: Any) -> None:
        await self.get(*arguments, **named)  # type: ignore[misc]


class _Socket(WSHandler):
    _has_place = False

    @property
    def max_message_size(self) -> int:
        is_ours = self.application_context in dashboards
        return largest_message() if is_ours else super().max_message_size

    async def get(self, *arguments: Any, **named: Any) -> None:
        if self.application_context in dashboards:
            _admit(self)
            census.own_row().tabs += 1
            self._has_place = True
        try:
            await super().get(*arguments, **named)  # it returns when the socket has closed
        finally:
            self._leave()

    def check_origin(self, origin: str) -> bool:
        return self._has_place or super().check_origin(origin)

    def select_subprotocol(self, subprotocols: list[str]) -> str | None:
        """Give each socket a session of its own, which no link or other visitor can name."""
        if self._has_place and len(subprotocols) == 2:
            self.request.arguments = front.link_in(subprotocols[1])
            server: Any = self.application
            signing = {"secret_key": server.secret_key, "signed": server.sign_sessions}
            token = generate_jwt_token(generate_session_id(**signing), **signing)
            subprotocols = [subprotocols[0], token]
        return super().select_subprotocol(subprotocols)

    async def _async_open(self, token: str) -> None:
        # One page at a time, with a pause in which sliders and the health check are answered.
        async with _building:
            if self.ws_connection is None:
                return
            # A message has several parts, and Nagle's algorithm would hold some back.
            self.set_nodelay(True)
            await super()._async_open(token)
            if self.ws_connection is None and self.connection and self.connection.session:
                self.on_close()  # the tab closed while its page was being built
            await asyncio.sleep(_SECONDS_BETWEEN_BUILDS)

    def send_message(self, message: Any) -> Awaitable[Any]:
        """Write it whole and at once, so that messages arrive in the order that they were made.

        While Bokeh writes one part by part, Panel queues its own, and can leave the last unsent.
        """
        if self.application_context not in dashboards:
            return super().send_message(message)
        writes: Sequence[Awaitable[None]] = ()
        with suppress(WebSocketClosedError):  # a tab may close at any time
            writes = dispatch_tornado(self.connection, msg=message) if self.connection else ()
        return asyncio.gather(*writes, return_exceptions=True)

    def ping(self, data: str | bytes = b"") -> None:
        """After a failed ping, Bokeh would take the session from messages that are still unread."""
        with suppress(WebSocketClosedError):
            super().ping(data)

    def on_close(self) -> None:
        self._leave()
        if self.application_context in dashboards and self.connection:  # nobody can come back
            self.connection.session.request_expiration()
        super().on_close()

    def _leave(self) -> None:
        census.own_row().tabs -= self._has_place
        self._has_place = False


class _Health(RequestHandler):
    def get(self) -> None:
        self.set_header("Cache-Control", "no-store")
        _say(self, *((200, "ready") if census.is_ready() else (503, "warming up")))

    head = get


class _Robots(RequestHandler):
    def get(self) -> None:
        _say(self, 200, _ROBOTS)

    head = get
