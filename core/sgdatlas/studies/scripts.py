"""Python that repeats some calls through the public API. Users' text only appears as literals."""

import keyword
import math
import re
import textwrap
from collections.abc import Mapping
from typing import Any

from sgdatlas.model.computation import Call
from sgdatlas.model.setup import Setup
from sgdatlas.studies.values import plain

_LINE = 88


def to_script(calls: Mapping[str, Call]) -> str:
    """Each label becomes the name of a result."""
    lines, setup = ["import sgdatlas as sa"], None
    for label, call in calls.items():
        computation, changes = call.computation, call.changes()
        own = {name: changes.pop(name) for name, _ in call.options if name in changes}
        arguments = []
        lines.append("")
        if isinstance(call.subject, Setup):
            if changes != setup:
                lines.append(_statement("setup", "sa.Setup", _keywords(setup := changes)))
            arguments.append("setup")
        else:
            own = changes | own
        function = f"sa.{computation.name}" if computation.is_function else "sa.sweep"
        if computation.is_function:
            own.pop("with_error", None)  # the functions always state it
        else:
            arguments.insert(0, repr(computation.name))
        name = identifier(label)
        lines += [_statement(name, function, arguments + _keywords(own)), f"print({name})"]
    return "\n".join(lines) + "\n"


def identifier(label: str) -> str:
    name = "_".join(re.findall(r"[a-z0-9]+", label.lower()))
    usable = name.isidentifier() and not keyword.iskeyword(name) and name not in ("sa", "setup")
    return name if usable else f"result_{name}".rstrip("_")


def _keywords(values: Mapping[str, Any]) -> list[str]:
    return [f"{name}={_literal(value)}" for name, value in values.items()]


def _literal(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{name!r}: {_literal(x)}' for name, x in value.items())}}}"
    simple = plain(value)
    if simple == math.inf:
        return 'float("inf")'
    return f"sa.{type(value).__name__}(**{simple!r})" if isinstance(simple, dict) else repr(simple)


def _statement(name: str, function: str, arguments: list[str]) -> str:
    if len(line := f"{name} = {function}({', '.join(arguments)})") <= _LINE:
        return line
    indents = {"initial_indent": " " * 4, "subsequent_indent": " " * 8, "break_on_hyphens": False}
    lines = [
        textwrap.fill(argument, _LINE, **indents) if "'" not in argument else f"    {argument}"  # type: ignore[arg-type]
        for argument in arguments
    ]
    return "\n".join([f"{name} = {function}(", *(f"{each}," for each in lines), ")"])
