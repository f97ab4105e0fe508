"""Tell the whole result of a study from a slice or an edit of it.

xarray hands a dataset's attributes on to whatever is made from it, so the attribute `study` alone
proves nothing. A study therefore records a digest of its variables too.
"""

import hashlib

import numpy as np
import xarray as xr

KEY = "sgdatlas_digest"
_NUMBERS_AT_ONCE = 10**6


def fingerprinted(result: xr.Dataset) -> xr.Dataset:
    return result.assign_attrs({KEY: _digest(result)})


def is_whole(result: xr.Dataset) -> bool:
    """Whether its variables are still those that its study computed. Attributes may differ."""
    return KEY in result.attrs and result.attrs[KEY] == _digest(result)


def _digest(result: xr.Dataset) -> str:
    """It is blind to what a file may change: the order of variables, types, and a NaN's bits."""
    digest = hashlib.sha256()
    for name in sorted(result.variables, key=str):
        variable = result.variables[name]
        digest.update(repr((name, variable.dims, variable.shape)).encode())
        for part in np.array_split(variable.values.ravel(), variable.size // _NUMBERS_AT_ONCE + 1):
            if part.dtype.kind == "f":
                digest.update(np.where(np.isnan(part), np.nan, part).astype("<f8").tobytes())
            elif part.dtype.kind in "biu":
                digest.update(part.astype("<i8").tobytes())
            else:
                digest.update("\0".join(map(str, part)).encode())
    return digest.hexdigest()[:32]
