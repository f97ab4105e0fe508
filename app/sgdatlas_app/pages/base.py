"""What a page is, and how its cards follow their computations."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, ClassVar

import panel as pn
from panel.viewable import Viewable

from sgdatlas.numerics.slices import Job
from sgdatlas_app.components import Card
from sgdatlas_app.controls import Controls
from sgdatlas_app.jobs import Latest, Pace
from sgdatlas_app.plots.canvas import Canvas
from sgdatlas_app.sidebar import sidebar
from sgdatlas_app.state import options_of
from sgdatlas_app.visit import BrowserVisit

_WIDE = "@media (min-width: 1100px)"
_STACKED = """
:host { display: grid; gap: 10px; grid-template-columns: minmax(0, 1fr); }
:host > * { min-height: 0; height: auto !important; align-self: stretch !important; }
:host > :not([class*="bk-"]) { display: none; }
"""


class Feed:
    """The newest result of one computation, or None while there is none for the current input."""

    def __init__(self, visit: BrowserVisit, on_change: Callable[[], None]) -> None:
        self.result: Any = None
        self.fraction = 0.0
        self.error = ""
        self._on_change = on_change
        self._latest = Latest(visit, lambda error: self._receive(None, 1.0, error))

    def want(self, pace: Pace, job: Callable[..., Job[Any]], *arguments: Hashable) -> None:
        """Compute `job(*arguments)`, unless that is what this feed has or is getting."""
        if self._latest.submit((job, arguments), lambda: job(*arguments), self._receive, pace):
            self.result, self.fraction, self.error = None, 0.0, ""

    def stop(self) -> None:
        self._latest.stop()

    def _receive(self, result: Any, fraction: float, error: str = "") -> None:
        self.result, self.fraction, self.error = result, fraction, error
        self._on_change()


class Page:
    title: ClassVar[str]
    view: Viewable

    def __init__(self, controls: Controls, visit: BrowserVisit) -> None:
        self.controls, self.state, self._visit = controls, controls.state, visit
        self._feeds: list[Feed] = []

    def refresh(self) -> None:
        """Ask for whatever the state now needs, and draw what is already known."""
        raise NotImplementedError

    def build_sidebar(self) -> Viewable:
        return sidebar(self.controls)

    def stop(self) -> None:
        for feed in self._feeds:
            feed.stop()

    def feed(self, on_change: Callable[[], None]) -> Feed:
        self._feeds.append(Feed(self._visit, on_change))
        return self._feeds[-1]

    def card(self, title: str, plot: Canvas, *controls: Viewable, **params: Any) -> Card:
        if self._visit.on_phone:
            plot.figure.toolbar.active_drag = None  # a swipe has to scroll the page
        return Card(title=title, body=plot.pane, controls=list(controls), progress=0, **params)


class Stage:
    """Shows one page at a time. Each is built when first shown, and stops working when hidden."""

    def __init__(self, controls: Controls, visit: BrowserVisit) -> None:
        self.view = pn.Column(sizing_mode="stretch_width")
        self._arguments = controls, visit
        self._pages: dict[type[Page], Page] = {}

    def show(self, kind: type[Page]) -> Page:
        if kind not in self._pages:
            self._pages[kind] = kind(*self._arguments)
        if self.view.objects != [self._pages[kind].view]:
            self.stop()
            self.view.objects = [self._pages[kind].view]
        return self._pages[kind]

    def stop(self) -> None:
        for page in self._pages.values():
            page.stop()


class TabbedPage(Page):
    """Several views, in the order of the options of the state's `field`."""

    field: ClassVar[str]
    views: ClassVar[tuple[type[Page], ...]]

    def __init__(self, controls: Controls, visit: BrowserVisit) -> None:
        super().__init__(controls, visit)
        self._stage = Stage(controls, visit)
        self._kinds = dict(zip(options_of(self.field), self.views, strict=True))
        tabs = controls.toggle(self.field, {kind.title: name for name, kind in self._kinds.items()})
        tabs.margin = (10, 10, 0, 10)
        self.view = pn.Column(
            tabs, self._stage.view, sizing_mode="stretch_width", styles={"--above": "106px"}
        )
        self._current()

    def _current(self) -> Page:
        return self._stage.show(self._kinds[getattr(self.state, self.field)])

    def refresh(self) -> None:
        self._current().refresh()

    def stop(self) -> None:
        self._stage.stop()


def report(card: Card, *feeds: Feed, note: str = "") -> None:
    """Show how far the feeds are. The plot is out of date until the first has a result."""
    card.param.update(
        progress=min(feed.fraction for feed in feeds),
        stale=feeds[0].result is None,
        note=next((feed.error for feed in feeds if feed.error), note),
    )


def grid(columns: str, rows: str, **areas: tuple[Viewable, str]) -> Viewable:
    """Fill the window with cards at the given CSS grid areas, or stack them on a narrow one."""
    for name, (item, _) in areas.items():
        item.css_classes = [name]
    placed = "".join(f".{name} {{ grid-area: {area}; }}" for name, (_, area) in areas.items())
    return _filling([item for item, _ in areas.values()], f"{rows} / {columns}", placed)


def rows(*lines: list[Viewable], heights: str) -> Viewable:
    """Fill the window with rows of equally wide cards, or stack them on a narrow one."""
    in_a_row = ":host { grid-auto-flow: column; grid-auto-columns: minmax(0, 1fr); }"
    across = f"{_STACKED} {_WIDE} {{ {in_a_row} }}"
    items = [pn.Column(*line, stylesheets=[across], sizing_mode="stretch_width") for line in lines]
    return _filling(items, f"{heights} / minmax(0, 1fr)")


def _filling(items: Sequence[Viewable], template: str, placed: str = "") -> Viewable:
    height = "max(620px, 100vh - var(--above, 66px))"
    wide = f":host {{ grid-template: {template}; min-height: {height}; }} {placed}"
    css = f"{_STACKED} :host {{ padding: 10px; }} {_WIDE} {{ {wide} }}"
    return pn.Column(*items, stylesheets=[css], sizing_mode="stretch_width", margin=0)
