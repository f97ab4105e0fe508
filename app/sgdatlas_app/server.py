"""A server on loopback, for one's own machine."""

import contextlib
from typing import Any

from bokeh.server.urls import per_app_patterns
from panel.io.server import get_server
from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TimeElapsedColumn

from sgdatlas_app import warmup
from sgdatlas_app.limits import limits
from sgdatlas_app.shell import create_app


class PortError(Exception):
    """The port cannot be used. The message is for the person who chose it."""


def _send_at_once() -> None:
    """Bokeh writes a message in several parts, and Nagle's algorithm would hold the later ones."""
    place = next(n for n, (path, *_) in enumerate(per_app_patterns) if path == "/ws")

    class Socket(per_app_patterns[place][1]):  # type: ignore[misc]
        def open(self, *arguments: Any, **named: Any) -> Any:
            self.set_nodelay(True)
            return super().open(*arguments, **named)

    per_app_patterns[place] = "/ws", Socket


def serve_locally(port: int, show: bool) -> None:
    _send_at_once()
    try:
        server = get_server(
            {"/": create_app},
            port=port,
            address="127.0.0.1",
            websocket_origin=[f"localhost:{port}", f"127.0.0.1:{port}"],
            title="SGD Atlas",
            websocket_max_message_size=int(1.4e6 * limits().upload_mb + 1e5),
        )
    except OSError as error:
        message = f"Cannot listen on port {port}: {error.strerror}. Choose another with --port."
        raise PortError(message) from None
    console = Console(highlight=False)
    with contextlib.suppress(KeyboardInterrupt):
        _warm_up(console)
        server.start()
        console.print(f"SGD Atlas is at http://localhost:{port}/  (Ctrl-C stops it)")
        if show:
            server.io_loop.add_callback(server.show, "/")
        server.io_loop.start()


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
