"""A result as CSV."""

import csv
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

import xarray as xr

# A spreadsheet would run a cell that starts like this.
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def to_csv(result: xr.Dataset, names: Sequence[str]) -> bytes:
    """Return a column for each variable or, if they share no grid, a row for each value."""
    chosen = result[[name for name in names if name in result] or list(map(str, result))]
    widest = max(chosen.values(), key=lambda variable: variable.ndim)
    rows = _columns(chosen, widest) if set(widest.dims) == set(chosen.dims) else _values(chosen)
    text = io.StringIO()
    csv.writer(text).writerows(map(_inert, row) for row in rows)
    return text.getvalue().encode()


def _flat(result: xr.Dataset, name: Any, like: xr.DataArray) -> list[Any]:
    return result[name].variable.set_dims(like.sizes).values.ravel().tolist()


def _columns(result: xr.Dataset, widest: xr.DataArray) -> Iterator[Sequence[Any]]:
    names = list(dict.fromkeys([*widest.dims, *result.coords, *result]))
    yield names
    yield from zip(*(_flat(result, name, widest) for name in names), strict=True)


def _values(result: xr.Dataset) -> Iterator[Sequence[Any]]:
    places = list(dict.fromkeys([*result.dims, *result.coords]))
    yield ["variable", *places, "value"]
    for name, variable in result.items():
        own, blank = {*variable.dims, *variable.coords}, itertools.repeat("")
        columns = [_flat(result, place, variable) if place in own else blank for place in places]
        yield from zip(itertools.repeat(name), *columns, _flat(result, name, variable))


def _inert(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
