"""Whether a result is that of the same call as a stored one, which it may then replace."""

from collections import defaultdict
from functools import cache

import xarray as xr

from sgdatlas.model.results import package_version
from sgdatlas.studies.catalogue import computations
from sgdatlas.studies.fingerprints import is_whole
from sgdatlas.studies.study_files import is_same_study
from sgdatlas.studies.values import label


def objection(stored: xr.Dataset, new: xr.Dataset) -> str:
    """Return what would be lost, in words that follow the file's name, or "" if nothing would."""
    if is_whole(stored):
        if not is_same_study(stored.attrs.get("study"), new.attrs.get("study")):
            return "holds the result of a different study"
        if is_whole(new) or _keeps_numbers(stored, new):
            return ""
        return "holds the whole result of a study, and this is a part of it or a changed one"
    for name, defaults in _defaults().items():
        before, now = (result.attrs.get(name) for result in (stored, new))
        # A setting at its default may be left out, as it is by a release that did not have it.
        texts = {str(label(value)) for value in (before, now) if value is not None}
        if len(texts) > 1 or (texts - defaults and (before is None or now is None)):
            return f"holds the result of another call, whose {name} is {label(before)}"
    if _keeps_numbers(stored, new) or _is_from_another_release(stored, new):
        return ""
    return "holds a result with other numbers"


@cache
def _defaults() -> dict[str, set[str]]:
    found = defaultdict(set)
    for computation in computations().values():
        for name, default in computation.defaults.items():
            found[name].add(str(label(default)))
    return found


def _keeps_numbers(stored: xr.Dataset, new: xr.Dataset) -> bool:
    return all(
        name in new.variables and variable.equals(new.variables[name])
        for name, variable in stored.variables.items()
    )


def _is_from_another_release(stored: xr.Dataset, new: xr.Dataset) -> bool:
    """That may round or draw differently, so the settings and the axes have to tell."""
    versions = {each.attrs.get("sgdatlas_version", package_version()) for each in (stored, new)}
    return (
        len(versions) > 1
        and not _defaults().keys().isdisjoint(stored.attrs)
        and _keeps_numbers(stored.coords.to_dataset(), new)
        and all(name in new and new[name].sizes == old.sizes for name, old in stored.items())
    )
