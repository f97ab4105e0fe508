"""One field of the state."""

import dataclasses
from typing import Any

import param

from sgdatlas.model.settings import Choice, Setting


class Field(param.Parameter):
    """A parameter that takes its checks, label and help from a `Setting`."""

    __slots__ = ["setting"]

    def __init__(self, setting: Setting, default: Any, **limits: Any) -> None:
        self.setting = dataclasses.replace(setting, **limits)
        super().__init__(default=default, label=self.setting.label, doc=self.setting.help)

    def _validate_value(self, value: Any, allow_None: bool) -> None:
        self.setting.check(value)


def view(name: str, label: str, help: str, *options: str) -> Field:
    return Field(Choice(name, label, help, options), options[0])
