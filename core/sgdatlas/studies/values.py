"""Values as a study writes them, in its file and in its result."""

from collections.abc import Mapping
from typing import Any

from sgdatlas.model.network.overlaps import Overlaps


def plain(value: Any) -> Any:
    """Return numbers, text, lists or a table that `read_value` reads back as this value."""
    if isinstance(value, Overlaps):
        return value.__getstate__()
    if isinstance(value, Mapping):
        return {name: plain(entry) for name, entry in value.items()}
    if isinstance(value, tuple):
        return [plain(entry) for entry in value]
    return value if isinstance(value, bool | int | float | str | None) else repr(value)


def label(value: Any) -> Any:
    """Return what stands for a value in a coordinate or an attribute."""
    if isinstance(value, int | float):
        return +value
    return "default" if value is None else str(plain(value))
