"""The web server: on loopback for one's own machine, or in front of a class."""

import asyncio
import contextlib
import os
import secrets
import signal
import socket
import sys
import webbrowser
from typing import Any, NamedTuple, NoReturn

from bokeh.server.server import BaseServer
from bokeh.server.tornado import BokehTornado
from bokeh.server.util import create_hosts_allowlist
from bokeh.settings import settings
from panel.io.application import build_applications
from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TimeElapsedColumn
from tornado.httpserver import HTTPServer
from tornado.ioloop import IOLoop

from sgdatlas_app.controls.components import ICON
from sgdatlas_app.hosting import census, processes, routes, startup
from sgdatlas_app.hosting.hosts import is_loopback
from sgdatlas_app.hosting.shell import create_app
from sgdatlas_app.jobs import warmup
from sgdatlas_app.lessons.shelf import shelf

_MILLISECONDS_BETWEEN_SWEEPS = 3000
_KEEP_ALIVE_MILLISECONDS = 25_000  # under the minute after which proxies drop a quiet socket
_LARGEST_BODY = 10**5  # no route takes one


class Place(NamedTuple):
    address: str
    port: int
    origins: list[str]
    prefix: str


def serve(place: Place, show: bool, is_public: bool, count: int = 1) -> NoReturn:
    """Serve from `count` processes until a signal comes, and then end the program.

    Raises OSError or ValueError for the person who started it.
    """
    if not is_public and not all(map(is_loopback, place.origins)):
        raise ValueError("--origins needs --public, which turns the limits on")
    largest_message = routes.largest_message()
    origins = create_hosts_allowlist([f"localhost:{place.port}", *place.origins], place.port)
    sockets = processes.listen(place.address, place.port, count)
    console = Console(highlight=False, markup=False, soft_wrap=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        for fault in shelf().faults:
            console.print(f"Lesson not loaded: {fault}")
        for slip in shelf().slips():
            console.print(f"Lesson to correct: {slip}")
        census.expect(count)
        number = processes.fork(count)
        if not is_public:  # a public server starts at once, and its health check says "not yet"
            _warm_up(console)
        server = _server(sockets[number], place.prefix, origins, largest_message)
        server.start()
        if number == 0:
            url = f"http://localhost:{place.port}{place.prefix}/"
            console.print(f"SGD Atlas is at {url}  (Ctrl-C stops it)")
            if show:
                server.io_loop.add_callback(webbrowser.open, url, 2)
        _run_until_stopped(server)
    # An ordinary exit would wait for a compile, or take LLVM apart under it.
    sys.stdout.flush()
    os._exit(0)


def _server(
    sockets: list[socket.socket], prefix: str, origins: list[str], largest_message: int
) -> Any:
    routes.install(is_alone=True)
    settings.perform_document_validation = False  # a tenth of the time that a page takes to build
    application = BokehTornado(
        build_applications({"/": create_app}, title="SGD Atlas", location=False),
        prefix=prefix,
        extra_websocket_origins=origins,
        use_index=False,
        ico_path=str(ICON),
        # With a key that nobody knows, the only sessions are those that the sockets make.
        sign_sessions=True,
        secret_key=secrets.token_hex(32).encode(),
        keep_alive_milliseconds=_KEEP_ALIVE_MILLISECONDS,
        check_unused_sessions_milliseconds=_MILLISECONDS_BETWEEN_SWEEPS,
    )
    http = HTTPServer(
        application, max_body_size=_LARGEST_BODY, max_buffer_size=largest_message + 10**6
    )
    http.add_sockets(sockets)
    server = BaseServer(IOLoop.current(), application, http)
    startup.begin(application.applications["/"])
    return server


def _run_until_stopped(server: Any) -> None:
    loop: asyncio.AbstractEventLoop = server.io_loop.asyncio_loop
    with contextlib.suppress(NotImplementedError):  # Windows has only Ctrl-C
        for stop in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(stop, loop.stop)
    server.io_loop.start()
    server.unlisten()


def _warm_up(console: Console) -> None:
    console.print(warmup.EXPLANATION)
    steps = warmup.warm_up()
    columns = SpinnerColumn(), "{task.description}", BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True) as progress:
        bar = progress.add_task("", total=len(steps))
        for name, step in steps.items():
            progress.update(bar, description=f"Preparing {name}")
            step.result()
            progress.advance(bar)
            console.print(f"Prepared {name}")
