"""Take the screenshots in assets/ from a running dashboard."""

import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from browser.chromium import find_chromium, launch
from browser.dashboard import Dashboard
from browser.server import running

ASSETS = Path(__file__).parents[1] / "assets"
VIEWS = {
    "explore": "",
    "dynamics": "page=dynamics",
    "escape": "page=escape",
    "limits": "page=limits&limits_view=scaling",
}

if __name__ == "__main__":
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        chromium = launch(playwright, find_chromium(playwright))
        with running(["sgdatlas", "serve"], "/", folder, Path(folder) / "log") as (_, url):
            for name, query in VIEWS.items():
                page = Dashboard(chromium, f"{url}?{query}").page
                page.wait_for_timeout(1000)
                page.screenshot(path=ASSETS / f"{name}.png")
                page.close()
