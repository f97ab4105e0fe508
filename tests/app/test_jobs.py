import asyncio
import itertools
import time

from sgdatlas.numerics.slices import Progress
from sgdatlas_app.jobs import AT_ONCE, SOON, Latest


class Tab:
    def __init__(self):
        self.connected = True
        self.pending, self.drawn, self.errors, self.started = [], [], [], []
        self.slices = 0
        self.latest = Latest(self, self.errors.append)

    def is_connected(self):
        return self.connected

    def call_soon(self, callback):
        self.pending.append(callback)

    def ask(self, value, slices=1, pace=SOON):
        def job():
            self.started.append(value)
            for done in itertools.count(1):
                time.sleep(0.002)
                self.slices += 1
                yield Progress(done / slices, lambda: 1 / value)

        return self.latest.submit(value, job, lambda result, _: self.drawn.append(result), pace)

    async def until(self, condition):
        async with asyncio.timeout(30):
            while not condition():
                await asyncio.sleep(0.01)

    async def paint(self):
        await self.until(lambda: self.pending)
        while self.pending:
            self.pending.pop(0)()


def in_event_loop(test):
    return lambda: asyncio.run(test(Tab()))


@in_event_loop
async def test_a_drag_starts_only_its_last_value(tab):
    for value in range(1, 51):
        tab.ask(value)
    await tab.paint()
    assert (tab.started, tab.drawn) == ([50], [1 / 50])
    assert not tab.ask(50)


@in_event_loop
async def test_a_result_overtaken_on_its_way_to_the_page_is_not_drawn(tab):
    tab.ask(1, pace=AT_ONCE)
    await tab.until(lambda: tab.pending)
    tab.ask(2, pace=AT_ONCE)
    await tab.until(lambda: len(tab.pending) == 2)
    await tab.paint()
    assert tab.drawn == [1 / 2]


@in_event_loop
async def test_work_stops_with_the_connection(tab):
    tab.ask(1, slices=10**9, pace=AT_ONCE)
    await tab.paint()
    tab.connected = False
    await asyncio.sleep(0.5)
    slices = tab.slices
    await asyncio.sleep(0.2)
    assert tab.slices == slices
    tab.connected = True
    await tab.until(lambda: tab.slices > slices)
    tab.latest.stop()


@in_event_loop
async def test_a_failure_is_a_message_and_not_a_traceback(tab):
    tab.ask(0)
    await tab.paint()
    assert tab.errors == ["This computation failed. The server's log has the details."]
