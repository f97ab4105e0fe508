"""A digest of all that goes into a kernel's machine code.

It follows the live objects, as numba does: from a function's instructions to each helper, constant
and class that they name, in any file. Comments, docstrings and other code are never met.
"""

import ast
import builtins
import dis
import hashlib
import inspect
import sys
from collections.abc import Iterator
from enum import Enum
from functools import cache, partial
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import llvmlite
import numba
import numpy as np
from llvmlite import ir
from numba.core.dispatcher import Dispatcher
from numba.core.typing.templates import builtin_registry

# These teach numba new types and passes, which a kernel uses without naming them. They are read
# now, while the source on disk is still the one that is imported.
EXTENSIONS = {
    name: Path(__file__).with_name(name).read_bytes()
    for name in ("lanes.py", "linking.py", "references.py", "virtual.py")
}
_LIBRARIES = {*sys.stdlib_module_names, "llvmlite", "numba", "numpy"}  # known by their versions
# Parts of the names of numba's settings.
_NO_EFFECT_ON_CODE = ("CACHE", "CUDA", "DISABLE_JIT", "THREAD", "YAML")


def digest(*roots: object) -> str:
    found, waiting = hashlib.sha256(), list(roots)
    met: dict[int, tuple[int, object]] = {}  # holds each object, so that its id is not used again
    while waiting:
        value = waiting.pop()
        label, parts = (met[id(value)][0], []) if id(value) in met else _split(value)
        if inspect.isfunction(value) or inspect.isclass(value):
            met.setdefault(id(value), (len(met), value))
        found.update(repr((label, len(parts))).encode())
        waiting += parts
    return found.hexdigest()[:16]


def compiler() -> tuple[object, ...]:
    """Return what every kernel depends on. A setting of numba counts unless it is known not to."""
    settings = {
        name: repr(value)
        for name, value in sorted(vars(numba.config).items())
        if name.isupper() and not any(part in name for part in _NO_EFFECT_ON_CODE)
    }
    versions = [library.__version__ for library in (llvmlite, numba, np)]
    trees = [_without_prose(source) for source in EXTENSIONS.values()]
    return sys.implementation.cache_tag, versions, repr(settings), trees


def _split(value: Any) -> tuple[Any, list[Any]]:
    """Return what the value is by itself, and the values that it is made of."""
    match value:
        case Dispatcher():
            return "compiled", [value.py_func, value.targetoptions, value._compiler.pipeline_class]
        case numba.extending._Intrinsic():
            return "intrinsic", [value._defn]
        case numba.types.Type():  # its name leaves out a named tuple's fields
            return str(value), [value.key, getattr(value, "members", None)]
        case partial():
            return "partial", [value.func, value.args, value.keywords]
        case np.ndarray():
            return (value.dtype, value.shape, value.strides, value.tobytes()), []
        case tuple() | list():
            return "sequence", [type(value), *value]
        case set() | frozenset():
            return "set", sorted(value, key=repr)
        case dict():
            return "dict", list(value.items())
        case type() | FunctionType() if _is_ours(value.__module__):
            parts = _of_class(value) if isinstance(value, type) else _of_function(value)
            return (value.__module__, value.__qualname__), [*parts, *_overloads(value)]
        case _ if inspect.ismodule(value):
            names = [name for name in vars(value) if _is_ours(value.__name__) and name[:2] != "__"]
            return value.__name__, [getattr(value, name) for name in names]
        case _ if callable(value) and hasattr(value, "__name__"):
            wrapped = getattr(value, "__wrapped__", None)
            name = getattr(value, "__module__", None), value.__name__
            return name, [wrapped, *_overloads(value)]
        case ir.values._Undefined():  # its text is its address
            return "undefined", []
    return repr(value), []


def _is_ours(module: str | None) -> bool:
    """numba generates some of its own functions, and those have no module."""
    return module is not None and module.partition(".")[0] not in _LIBRARIES


def _of_class(cls: type) -> list[Any]:
    if issubclass(cls, Enum):
        return list(cls)
    if issubclass(cls, tuple):  # a kernel cannot call a named tuple's methods
        return [getattr(cls, "_fields", None), getattr(cls, "_field_defaults", None)]
    return [*cls.__bases__, *(item for item in vars(cls).values() if inspect.isfunction(item))]


def _of_function(function: FunctionType) -> list[Any]:
    code = function.__code__
    instructions, names = _instructions(code)
    parts = [instructions, function.__defaults__, function.__kwdefaults__]
    parts += [cell.cell_contents for cell in function.__closure__ or ()]
    for name, *attributes in names:
        value = function.__globals__.get(name, getattr(builtins, name, None))
        while attributes and inspect.ismodule(value):
            value = getattr(value, attributes.pop(0), None)
        parts.append(value)
    if numba.config.DEBUGINFO_DEFAULT:  # a debugger shows the lines
        parts += [code.co_filename, repr(list(code.co_lines()))]
    return parts


def _overloads(function: object) -> Iterator[object]:
    for target, kind in builtin_registry.globals:
        if target is function:
            for template in getattr(kind, "templates", ()):
                overload = getattr(template, "_overload_func", None)
                if overload and _is_ours(overload.__module__):
                    yield overload, template._jit_options, template._inline._inline


@cache
def _instructions(code: CodeType) -> tuple[str, list[list[str]]]:
    """Return a digest of the instructions, and the dotted global names in them."""
    steps: list[object] = [code.co_varnames, code.co_argcount, code.co_exceptiontable]
    names: list[list[str]] = []
    name: list[str] = []
    for step in dis.get_instructions(code):
        argument = code.co_consts[step.arg or 0] if step.opcode in dis.hasconst else step.argval
        if isinstance(argument, CodeType):
            argument, inner_names = _instructions(argument)
            names += inner_names
        steps.append((step.opname, digest(argument) if type(argument) is frozenset else argument))
        if step.opname == "LOAD_GLOBAL":
            names.append(name := [argument])
        elif step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            name.append(argument)
        elif step.opname != "EXTENDED_ARG":
            name = []
    return hashlib.sha256(repr(steps).encode()).hexdigest(), names


@cache
def _without_prose(source: bytes) -> str:
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = node.body[ast.get_docstring(node) is not None :]
    return hashlib.sha256(ast.dump(tree).encode()).hexdigest()
