import contextlib
import threading
from types import SimpleNamespace

import pytest

from sgdatlas_app.jobs import visit
from sgdatlas_app.jobs.visit import BrowserVisit


class Server:
    """An event loop that runs only when it is asked to, and the document of one tab."""

    def __init__(self):
        self.callbacks, self.updates, self.threads = [], [], []
        context = SimpleNamespace(application_context=SimpleNamespace(io_loop=self))
        self.session_context = SimpleNamespace(server_context=context, destroyed=False)
        self.visit = BrowserVisit(self)

    def add_callback(self, callback, *arguments):
        self.callbacks.append((callback, arguments))

    def add_next_tick_callback(self, update):
        self.threads.append(threading.current_thread())
        self.updates.append(update)

    def next_update(self):
        """Run it, and return whether there was one."""
        while self.callbacks:
            callback, arguments = self.callbacks.pop(0)
            callback(*arguments)
        if not self.updates:
            return False
        with contextlib.suppress(StopIteration):
            self.updates.pop(0)().send(None)
        return True


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(visit, "one_update", contextlib.nullcontext)
    return Server()


def test_only_the_event_loop_touches_an_open_document(server):
    def report_from_a_worker():
        worker = threading.Thread(target=server.visit.call_soon, args=[list])
        worker.start()
        worker.join()
        return server.next_update()

    assert report_from_a_worker() and server.threads == [threading.current_thread()]
    server.session_context.destroyed = True
    assert not report_from_a_worker()


def test_what_is_due_goes_in_one_update_in_order(server):
    done, soon = [], server.visit.call_soon
    soon(lambda: soon(lambda: done.append("what follows from the first")))
    soon(lambda: done.append("the second"))
    assert server.next_update() and not server.next_update()
    assert done == ["the second", "what follows from the first"]


def test_a_callback_that_fails_does_not_hold_up_the_rest(server):
    done = []
    server.visit.call_soon(lambda: 1 / 0)
    server.visit.call_soon(lambda: done.append(True))
    with pytest.raises(ZeroDivisionError):
        server.next_update()
    assert server.next_update() and done == [True]
