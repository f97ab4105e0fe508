"""Whether a result holds a theory outside its range, for all that pass results on."""

import warnings

import numpy as np
import xarray as xr

VERDICTS = ("holds", "trusted")  # the variables that say where a theory holds
_GENERAL = "the theory does not hold"


class TheoryWarning(UserWarning):
    """A method that was named does not describe SGD at these settings."""


def caveat_of(result: xr.Dataset) -> str:
    """Return what a reader has to know, or "". In a study, an attribute may be a variable."""
    verdict = next((name for name in VERDICTS if name in result.variables), None)
    if not np.all(result.attrs.get("holds", 1)):
        return str(result.attrs.get("caveat", _GENERAL))
    fails = np.asarray(verdict is not None and result[verdict].values == 0)
    if not fails.any():
        return ""
    reasons = np.ravel(result["caveat"].values if "caveat" in result.variables else "")
    first = next(filter(None, reasons), result.attrs.get("caveat", ""))
    if fails.size == 1:
        return str(first or _GENERAL)
    example = f". In one, {first}" if first else ""
    return f"{_GENERAL} in {fails.sum():,} of {fails.size:,} cells{example}"


def warn_of(result: xr.Dataset) -> xr.Dataset:
    """Return the result of a public function, with a warning at its caller if it has a caveat."""
    if caveat := caveat_of(result):
        warnings.warn(caveat, TheoryWarning, stacklevel=3)
    return result
