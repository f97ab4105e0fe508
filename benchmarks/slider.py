"""The first plot, and a slider's move to the painted curve, in a real browser, against 0.2.0."""

import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
from playwright.sync_api import Browser, sync_playwright

from benchmarks.event_loop import loop_seconds
from benchmarks.released import LAST, SERVE, environment_of
from benchmarks.timing import Line, costlier
from browser.chromium import find_chromium, launch
from browser.dashboard import Dashboard
from browser.server import running

_VISITS, _MOVES, _DIAGRAMS, _STEPS_OF_A_VISIT = 3, 15, 7, 8
# Today's page, with every computation replaced by one that is already done.
_CONSTANT = """
import sgdatlas as sa
from sgdatlas_app.cli import cli
from sgdatlas_app.jobs.feeds import Feed

curves = [sa.theory(sa.Setup(p=4, r=2, gamma=6, noise=noise), 750) for noise in (2e-3, 3e-3)]
real_want = Feed.want
def want(feed, pace, call, *more, **named):
    if call and call.computation.name == "theory" and feed.call:
        if call != feed.call:
            curves.reverse()
            feed.call, feed.result = call, curves[0]
    elif feed.call is None and pace.share:
        real_want(feed, pace, call, *more, **named)
Feed.want = want
cli()
"""
_LAST_RISK = """(() => {
    const curves = Bokeh.documents[0].get_model_by_name("risk_curves").data
    return curves.y[curves.name.indexOf("ODE")]?.at(-1)
})"""
_MOVE = f"""(slider, step) => new Promise((resolve, reject) => {{
    setTimeout(() => reject(new Error("the curve did not follow the slider")), 20000)
    const last = {_LAST_RISK}(), began = performance.now()
    const painted = () => setTimeout(() => resolve(performance.now() - began))
    const check = () => requestAnimationFrame({_LAST_RISK}() === last ? check : painted)
    slider.stepUp(step)
    slider.dispatchEvent(new Event("input"))
    check()
}})"""
# A cell that is not yet known takes a faint colour from the nearest one that is.
_MOVE_FOR_THE_DIAGRAM = """(slider) => new Promise((resolve, reject) => {
    setTimeout(() => reject(new Error("the diagram did not follow the slider")), 20000)
    const cells = Bokeh.documents[0].get_model_by_name("diagram_cells"), old = cells.data
    const began = performance.now()
    const painted = () => setTimeout(() => resolve(performance.now() - began))
    const isWhole = () => cells.data !== old && cells.data.alpha.every((alpha) => alpha > 0)
    const check = () => requestAnimationFrame(isWhole() ? painted : check)
    slider.stepDown(1)
    slider.dispatchEvent(new Event("input"))
    check()
})"""


class Timings(NamedTuple):
    first_plot: float
    move: float
    event_loop: float  # its CPU time for one move, which all visitors share


def _visit(chromium: Browser, url: str, server: psutil.Process, number: int) -> Timings:
    """The noise slider restarts the diagram and SGD, so every move finds them busy.

    Each visit has a stretch of the slider to itself, or it would be served from the cache.
    """
    began = time.perf_counter()
    tab = Dashboard(chromium, url, settle=False)
    tab.page.wait_for_function(_LAST_RISK)
    first_plot = time.perf_counter() - began
    tab.slider("Label noise Δ").evaluate(_MOVE, 1 + _STEPS_OF_A_VISIT * number)
    tab.settle()
    before, delays = loop_seconds(server), []
    for move in range(_MOVES):
        delays.append(tab.slider("Label noise Δ").evaluate(_MOVE, 3 if move % 2 else -2) / 1000)
        tab.page.wait_for_timeout(400)
    loop = (loop_seconds(server) - before) / _MOVES
    tab.page.context.close()
    return Timings(first_plot, statistics.median(delays), loop)


def _first_diagram(chromium: Browser, url: str) -> float:
    """Lower the noise to values that no visit has had, and time each whole coarse diagram."""
    tab, delays = Dashboard(chromium, url), []
    tab.type("Label noise Δ", "3e-4")
    for _ in range(_DIAGRAMS):
        tab.page.wait_for_timeout(1500)
        delays.append(tab.slider("Label noise Δ").evaluate(_MOVE_FOR_THE_DIAGRAM) / 1000)
    tab.page.context.close()
    return statistics.median(delays)


def slider() -> Iterator[Line]:
    with (
        sync_playwright() as playwright,
        tempfile.TemporaryDirectory() as folder,
        running(SERVE, "/", folder, Path(folder, "new")) as new,
        running([*SERVE[:2], _CONSTANT, "serve"], "/", folder, Path(folder, "still")) as still,
        running(SERVE, "/", folder, Path(folder, "old"), **environment_of(LAST)) as old,
    ):
        chromium = launch(playwright, find_chromium(playwright))
        servers = [(url, psutil.Process(process.pid)) for process, url in (new, old, still)]
        while any(server.cpu_percent(1) > 5 for _, server in servers):
            pass  # the other pages' kernels are loading
        # They take turns, so that a busy machine slows them all.
        visits = [[_visit(chromium, *server, n) for server in servers] for n in range(_VISITS)]
        diagram = _first_diagram(chromium, servers[0][0])
    ours, released, constant = (Timings(*side) for side in np.median(visits, axis=0))
    works = {
        "first_plot": "opening the page to the first curve",
        "move": "slider to painted curve while busy",
        "event_loop": "the server's event loop for one move",
    }
    for field, work in works.items():
        both = getattr(ours, field), getattr(released, field)
        yield costlier(f"{work}, against 0.2.0", *both, 0.5 if field == "event_loop" else 1.15)
    yield costlier(f"{works['move']}, against a constant curve", ours.move, constant.move, 1.5)
    yield costlier("slider to a whole coarse diagram, against the curve", diagram, ours.move, 3)
