"""Tests wait for a condition, and never for a length of time."""

import time

PATIENCE = 240  # seconds: a server shares two cores with Chromium and the other tests


def until(condition, pause=time.sleep, seconds=PATIENCE):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        pause(0.03)
    return value
