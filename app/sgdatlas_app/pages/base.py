"""What a page is, and how its cards are laid out."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, get_type_hints

import panel as pn
from panel.viewable import Viewable

from sgdatlas_app.controls.bindings import Controls
from sgdatlas_app.controls.sidebar import column, sidebar
from sgdatlas_app.jobs.feeds import Feed
from sgdatlas_app.jobs.visit import BrowserVisit
from sgdatlas_app.pages.cards import PlotCard
from sgdatlas_app.plots.canvas import Canvas
from sgdatlas_app.state import State

# The stage and the window are containers whose em grows with the type, so a projector counts as a
# smaller screen. Cards do not shrink until they cannot be read: they wrap, and the page scrolls.
CONTAINER_TYPE = "calc(10px * var(--scale, 1))"
_WIDE, _TALL = "@container (min-width: 70em)", "@container (min-height: 76em)"
_LOW = "@container (height < 76em)"
_WRAPPED = """
:host { display: flex; flex-flow: row wrap !important; gap: 10px; }
:host > * { min-height: 0; height: auto !important; align-self: stretch !important; }
:host > * { flex: 1 1 100% !important; min-width: 0; }
:host > .plot {
    --widest: var(--card, 340px * var(--scale, 1));
    flex-basis: clamp(290px * var(--scale, 1), 50% - 6px, var(--widest)) !important;
}
:host > :not([class*="bk-"]) { display: none; }
"""
_FOLLOWING = ":host > * { position: sticky !important; top: 10px; align-self: start !important; }"
_PEEK = 30  # pixels of the next row, so that the reader knows to scroll
_WINDOW_HEIGHT = "calc(100cqh - var(--tabs, 0px))"


class Page:
    """Built when it is first opened. Annotate `state` with a subclass to add fields."""

    title: ClassVar[str]
    plots: ClassVar[tuple[str, ...]] = ()  # the cards that lessons may show
    is_lent = False  # to a lesson, which shows the cards that it names whatever the settings
    state: State
    view: Viewable

    @classmethod
    def state_class(cls) -> type[State]:
        return get_type_hints(cls)["state"]

    def __init__(self, controls: Controls, visit: BrowserVisit) -> None:
        self.controls, self.state, self._visit = controls, controls.state, visit
        self.feeds: list[Feed] = []
        self.cards: dict[str, PlotCard] = {}
        self.players: dict[str, Viewable] = {}  # of the cards that are animated

    def refresh(self) -> None:
        """Ask for whatever the state now needs, and draw what is already known."""
        raise NotImplementedError

    def lend(self) -> None:
        """A lesson's step brings its own controls, so the cards keep only the button that pins."""
        self.is_lent = True
        for card in self.cards.values():
            card.controls = [part for part in card.controls if "lent" in part.css_classes]

    def build_sidebar(self) -> Viewable:
        return sidebar(self.controls)

    def fields(self) -> tuple[str, ...]:
        """Return the fields that have controls on the page itself."""
        return ()

    def stop(self) -> None:
        for feed in self.feeds:
            feed.stop()

    def feed(self, label: str, on_change: Callable[[], None]) -> Feed:
        """`label` names the result in exports."""
        self.feeds.append(Feed(label, self._visit, on_change))
        return self.feeds[-1]

    def card(self, title: str, plot: Canvas, *controls: Viewable, **params: Any) -> PlotCard:
        """Frame a plot. Lessons know the card by the plot's name."""
        card = PlotCard(title, plot, controls, self.state, self._visit, **params)
        self.cards[plot.figure.name] = card
        return card


class Stage:
    """Shows one page at a time. Each is built when first shown, and stops working when hidden."""

    def __init__(self, controls: Controls, visit: BrowserVisit) -> None:
        container = f":host {{ container-type: inline-size; font-size: {CONTAINER_TYPE}; }}"
        self.view = pn.Column(sizing_mode="stretch_width", stylesheets=[container])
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
    """Several views, one for each option of the state's `field`."""

    field: ClassVar[str]
    views: ClassVar[Mapping[str, type[Page]]]

    def __init__(self, controls: Controls, visit: BrowserVisit) -> None:
        super().__init__(controls, visit)
        self._stage = Stage(controls, visit)
        tabs = controls.toggle(self.field)
        tabs.margin = (10, 10, 0, 10)
        self.view = pn.Column(
            tabs,
            self._stage.view,
            sizing_mode="stretch_width",
            styles={"--tabs": "calc(40px * var(--scale, 1))"},
        )
        self._current()

    def _current(self) -> Page:
        return self._stage.show(self.views[getattr(self.state, self.field)])

    def only_in(self, views: str, *widgets: Viewable) -> Viewable:
        """Return part of the sidebar that shows in the views named, between spaces."""
        part = column(*widgets, margin=0)
        return self.controls.when(lambda: getattr(self.state, self.field) in views.split(), part)

    def refresh(self) -> None:
        self._current().refresh()

    def stop(self) -> None:
        self._stage.stop()


def grid(sentence: Viewable, **cards: tuple[Viewable, str]) -> Viewable:
    """Fill the window with the sentence in row 1, and cards at CSS grid areas of rows 2 and 3 and
    two columns. In a small window they wrap in order.
    """
    areas = {"verdict": (sentence, "1 / 1 / 2 / 3")} | cards
    tracks = "max-content repeat(2, minmax(min-content, 1fr)) / repeat(2, minmax(0, 1fr))"
    for name, (item, _) in areas.items():
        item.css_classes = [*item.css_classes, name]
    placed = "".join(f".{name} {{ grid-area: {area}; }}" for name, (_, area) in areas.items())
    roomy = f"{_WIDE} {{ {_TALL} {{ {_as_grid(tracks)} {placed} }} }}"
    first_two = [f".{name}" for name, (item, _) in areas.items() if "plot" in item.css_classes][:2]
    low = f":host {{ padding: 10px; --card: 50%; }} {_filling(', '.join(first_two), _PEEK)}"
    return _wrapped([item for item, _ in areas.values()], f"{low} {roomy}")


def rows(*lines: Sequence[Viewable], heights: str) -> Viewable:
    """Fill the window with rows of equally wide cards. In a small one they wrap in order."""
    roomy = f"{_WIDE} {{ {_TALL} {{ {_as_grid(f'{heights} / minmax(0, 1fr)', 'min-height')} }} }}"
    return _wrapped([_wrapped(line) for line in lines], f":host {{ padding: 10px; }} {roomy}")


def pair_up(view: Viewable, cards: Iterable[Viewable]) -> None:
    """Have four cards that wrap stand two by two. More stand three in a row, where they fit."""
    styles = {"--card": "50%"} if sum(card.visible for card in cards) <= 4 else {}
    if view.styles != styles:
        view.styles = styles


def under(sentence: Viewable, *lines: Sequence[Viewable], heights: str = "") -> Viewable:
    """Like `rows`, under the view's sentence. In a low window, the first row of cards fills it."""
    heights = heights or " ".join(["minmax(min-content, 1fr)"] * len(lines))
    filling = _filling(".plot", _PEEK * (len(lines) > 1))
    first = next(line for line in lines if "plot" in line[0].css_classes)
    parts = [_wrapped(line, filling * (line is first)) for line in lines]
    roomy = f"{_WIDE} {{ {_TALL} {{ {_as_grid(f'max-content {heights} / minmax(0, 1fr)')} }} }}"
    return _wrapped([sentence, *parts], f":host {{ padding: 10px; }} {roomy}")


def beside(text: Viewable, cards: Sequence[Viewable], above: Sequence[Viewable]) -> Viewable:
    """Put a column of text to the left of the cards, or above them in a narrow window."""
    room = f"(100cqh - 20px - {50 * len(above)}px * var(--scale, 1))"
    height = f"min({room}, 720px)" if len(cards) <= 2 else f"calc({room} / 2 - 5px)"
    filling = f":host {{ --card: 50%; }} :host > .plot {{ min-height: {height}; }}"
    plots = _wrapped([*above, *cards], f"{_WIDE} {{ {filling} }}")
    columns = "min(400px * var(--scale, 1), 33%) minmax(0, 1fr)"
    two = f":host {{ display: grid; grid-template-columns: {columns}; }}"
    return _wrapped([text, plots], f":host {{ padding: 10px; }} {_WIDE} {{ {two} {_FOLLOWING} }}")


def _filling(cards: str, peek: int) -> str:
    """In a low window, have these cards fill it under the sentence, but for a `peek` below."""
    height = f"min({_WINDOW_HEIGHT} - {105 + peek}px * var(--scale, 1), 700px)"
    return f"{_WIDE} {{ {_LOW} {{ :host > :is({cards}) {{ min-height: {height}; }} }} }}"


def _as_grid(template: str, bound: str = "height") -> str:
    """With only a min-height, a row that needs more than its share makes all the others grow."""
    return f":host {{ display: grid; grid-template: {template}; {bound}: {_WINDOW_HEIGHT}; }}"


def _wrapped(items: Sequence[Viewable], css: str = "") -> Viewable:
    return pn.Column(*items, stylesheets=[_WRAPPED + css], sizing_mode="stretch_width", margin=0)
