"""What each process of a server does once, as it starts to serve."""

import asyncio
import gc
import sys
from typing import Any

from bokeh.core.validation import silence
from bokeh.core.validation.warnings import EMPTY_LAYOUT
from bokeh.settings import settings

from sgdatlas_app.hosting import census, routes, unset_properties
from sgdatlas_app.jobs import prepared, warmup
from sgdatlas_app.jobs.limits import is_public
from sgdatlas_app.jobs.scheduler import scheduler

_SECONDS_OF_THE_GIL = 0.001  # how long a job may keep a slider waiting


def begin(application_context: Any) -> None:
    """Take over the application's routes, and warm up in the background."""
    routes.dashboards.add(application_context)
    census.own_row().tabs = 0  # it may replace a process that died
    silence(EMPTY_LAYOUT)  # a part that is built on demand starts empty
    settings.perform_error_diagnostics = False  # it inspects the signature of every callback
    unset_properties.skip_them()
    sys.setswitchinterval(_SECONDS_OF_THE_GIL)
    scheduler().prepared |= prepared.load()
    warmup.warm_up(at_once=is_public())
    application_context.io_loop.add_callback(_settle, application_context)


async def _settle(application_context: Any) -> None:
    """A full collection pauses every visitor, and need not walk the libraries or the kernels.

    A tab that was open meanwhile could never be collected, so wait for a moment without one.
    """
    while True:
        if is_warm := warmup.is_warm():
            census.own_row().is_warming_up = False
        if not application_context.sessions and not census.own_row().tabs:
            gc.collect()
            gc.freeze()
            if is_warm:
                return
        await asyncio.sleep(0.5)
