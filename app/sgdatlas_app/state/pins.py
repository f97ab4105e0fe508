"""The words for a pinned problem."""

from collections.abc import Mapping
from typing import Any

from sgdatlas.model.settings import Choice, Switch
from sgdatlas.model.setup import unused_fields
from sgdatlas.plots.labels import optimizer_name
from sgdatlas_app.state import FIELDS
from sgdatlas_app.state.presets import PRESETS

_MOST_DIFFERENCES = 3


def differences(pin: Mapping[str, Any], current: Mapping[str, Any]) -> list[str]:
    """Return the pin's value of each setting that differs, in the words of the sidebar."""
    unused = unused_fields(pin)
    names = [name for name in pin if pin[name] != current[name] and name not in unused]
    return [_stated(name, pin[name]) for name in names]


def pin_label(pin: Mapping[str, Any], current: Mapping[str, Any]) -> str:
    """Say how a pin differs from the current problem or, if that is long, which preset it is."""
    found = differences(pin, current)
    if len(found) <= _MOST_DIFFERENCES:
        return ", ".join(found) or "these settings"
    preset = next((name for name, values in PRESETS.items() if values.items() <= pin.items()), "")
    more = len(found) - _MOST_DIFFERENCES
    return preset or f"{', '.join(found[:_MOST_DIFFERENCES])} and {more} more"


def _stated(name: str, value: Any) -> str:
    setting = FIELDS[name]
    if isinstance(setting, Switch):
        return f"{setting.label}: {'on' if value else 'off'}"
    if name == "optimizer":
        return optimizer_name({name: value})
    if isinstance(setting, Choice) and value in setting.options:
        return f"{setting.label}: {setting.names[value].lower()}"
    text = "default" if value is None else setting.text(value)
    return f"{setting.symbol or setting.label} = {text}"
