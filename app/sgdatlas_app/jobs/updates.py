"""How the changes to a page reach the browser, so that it ends with what the server has."""

from collections.abc import Iterator
from contextlib import contextmanager

from bokeh.document import Document
from bokeh.document.events import ColumnDataChangedEvent, DocumentChangedEvent, ModelChangedEvent
from panel.io import hold
from panel.io.state import set_curdoc

_CHANGES = (ModelChangedEvent, ColumnDataChangedEvent)


@contextmanager
def one_update(document: Document) -> Iterator[None]:
    """Panel and Bokeh write by separate queues, so unheld, a plot's data could overtake the plot.

    Held, all the changes are one message, and one repaint.
    """
    with set_curdoc(document), hold(document):
        try:
            yield
        finally:
            _drop_changes_to_unsent_models(document)


def echo_changes(document: Document) -> None:
    """Send each of the browser's changes back to it.

    Otherwise, when both sides change a value at once, each would end with the other's.
    """

    def echo(event: DocumentChangedEvent) -> None:
        if isinstance(event, ModelChangedEvent) and event.setter is not None:
            value = getattr(event.model, event.attr)
            again = ModelChangedEvent(document, event.model, event.attr, value)
            document.callbacks.trigger_on_change(again)

    document.on_change(echo)


def _drop_changes_to_unsent_models(document: Document) -> None:
    """The browser refuses a whole message if one change names a model that it does not have.

    Nothing is lost: such a model has left the page again, or is about to be sent as it now is.
    """
    if events := document.callbacks._held_events:
        sent = document.models.synced_references
        events[:] = [one for one in events if not isinstance(one, _CHANGES) or one.model in sent]
