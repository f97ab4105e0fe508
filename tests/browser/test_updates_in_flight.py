"""An update that meets a page in the middle of a change is applied whole."""

import pytest
from playwright.sync_api import expect

from browser.test_gestures import SMALL, wait_for_plot

pytestmark = pytest.mark.slow

# A second view of each plot and widget, held for ever in the moment before it would be drawn.
BUILD_WITHOUT_DRAWING = """async () => {
    const {build_view} = Bokeh.require("core/build_views")
    const parts = [...Bokeh.documents[0].all_models].filter(
        (model) => model instanceof Bokeh.Models.Plot || model instanceof Bokeh.Widgets.Widget)
    await Promise.all(parts.map((model) => build_view(model, {parent: null})))
    return parts.length
}"""


def test_plots_and_menus_take_changes_before_they_are_drawn(visit):
    tab = visit(SMALL)
    assert tab.page.evaluate(BUILD_WITHOUT_DRAWING) >= 5
    tab.press("Projector")
    tab.until(lambda: tab.address.get("mode") == "projector")
    tab.page.evaluate(BUILD_WITHOUT_DRAWING)
    tab.choose("Preset", "Least squares")
    tab.until(lambda: tab.address.get("student") == "linear")
    tab.settle()
    assert tab.problems == []


def test_back_may_change_the_page_and_its_lesson_at_once(visit):
    tab = visit(SMALL + "&page=lessons&lesson=least-squares")
    for label, field, value in [
        ("4. Reading the (γ, p) diagram", "lesson", "diagram"),
        ("Results", "page", "results"),
    ]:
        tab.press(label)
        tab.until(lambda field=field, value=value: tab.address.get(field) == value)
    tab.page.evaluate("history.go(-2)")
    expect(tab.page.get_by_role("button", name="Reset", exact=True)).to_be_visible()
    wait_for_plot(tab, "risk")
    assert tab.address["lesson"] == "least-squares"
    assert not tab.page.get_by_role("region", name="Phase diagram").is_visible()
