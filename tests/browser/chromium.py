"""Find a Chromium for the browser tests. Run as a script, download one if there is none."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

_SHELL = "chromium-headless-shell"  # it has no browser window to draw, so the tests are quicker
_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_MAC_CHROME = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"
_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--no-first-run"]


def find_chromium(playwright):
    candidates = [
        os.environ.get("CHROMIUM"),
        shutil.which(_SHELL),
        playwright.chromium.executable_path,
        *map(shutil.which, _NAMES),
        _MAC_CHROME,
    ]
    return next((path for path in candidates if path and Path(path).is_file()), None)


def launch(playwright, path):
    return playwright.chromium.launch(executable_path=path, args=_QUIET)


def install():
    """Try Playwright's own download, then Debian's package if this is root (a container)."""
    if subprocess.call([sys.executable, "-m", "playwright", "install", "chromium"]) == 0:
        return
    if shutil.which("apt-get") and os.geteuid() == 0:
        subprocess.call(["apt-get", "update", "-qq"])
        subprocess.call(["apt-get", "install", "-qq", "--yes", _SHELL, "fonts-dejavu-core"])


if __name__ == "__main__":
    with sync_playwright() as playwright:
        if find_chromium(playwright) is None:
            install()
        print("Chromium:", find_chromium(playwright) or "not found; tests/browser cannot run")
