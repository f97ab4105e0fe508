"""What the theory of any planted model says at one point."""

from typing import Any

import xarray as xr

from sgdatlas.planted.settings import STARTS


def prediction(
    uninformed: float, planted: float, planted_dominates: bool, **more: Any
) -> xr.Dataset:
    """Name the phase from where message passing ends from each start.

    It is "impossible" if the best estimate is chance, "hard" if that beats an uninformed start,
    and else "easy". That no fast algorithm closes the gap in the hard phase is a conjecture.
    """
    optimal = planted if planted_dominates else uninformed
    phase = "impossible" if optimal == 0 else "hard" if optimal > uninformed + 1e-6 else "easy"
    ends = {"overlap": ("start", [uninformed, planted]), "optimal_overlap": optimal, "phase": phase}
    return xr.Dataset(ends | more, {"start": list(STARTS)})
