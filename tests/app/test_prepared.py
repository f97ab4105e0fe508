import pytest

from sgdatlas_app.controls.bindings import Controls
from sgdatlas_app.hosting import rehearsal
from sgdatlas_app.hosting.contents import PAGES, WholeState
from sgdatlas_app.jobs import feeds, prepared
from sgdatlas_app.jobs.limits import Limits
from sgdatlas_app.jobs.scheduler import Scheduler

pytestmark = pytest.mark.slow


@pytest.fixture
def start_server(monkeypatch, tmp_path):
    monkeypatch.setenv("SGDATLAS_CACHE_DIR", str(tmp_path))

    def start():
        fresh = Scheduler(Limits())
        fresh.prepared |= prepared.load()
        for module in (feeds, rehearsal):
            monkeypatch.setattr(module, "scheduler", lambda: fresh)
        return fresh

    return start


def calls_left_for_the_first_screen(scheduler):
    tab, state = rehearsal._UnseenTab(), WholeState()
    PAGES[state.page](Controls(state, lambda _: None, tab.call_soon), tab).refresh()
    tab.catch_up()
    return {call.computation.name for call in scheduler.awaited_by(tab)}


def test_a_later_server_has_the_first_screen_ready_unless_the_file_is_damaged(
    start_server, tmp_path
):
    assert {"theory", "phase_diagram"} <= calls_left_for_the_first_screen(start_server())
    assert list(rehearsal.get_ready([])) == ["the first screen"]
    assert calls_left_for_the_first_screen(start_server()) == set()

    [stored] = tmp_path.glob("results-*")
    stored.write_bytes(stored.read_bytes()[:-1])
    assert "phase_diagram" in calls_left_for_the_first_screen(start_server())
