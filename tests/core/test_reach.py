"""A kernel is compiled again when what it reaches changes, and only then."""

import importlib
import os
import re
import subprocess
import sys
from pathlib import Path

import numba
import pytest

import sgdatlas
from sgdatlas.numerics import reach

FILES = {
    "far": """
from enum import IntEnum
from typing import NamedTuple
import numpy as np
from numba.extending import intrinsic, overload, register_jitable
from sgdatlas.numerics.jit import helper, inline
from sgdatlas.numerics.references import by_reference

HELP = "A line of help."
LIMIT, DEEP, SHIFT = 1.5, 2.5, 3.5
TABLE = np.zeros(2000)
TABLE[1000] = 4.5

class Kind(IntEnum):
    ONE = 11

class Made(NamedTuple):
    left: float
    right: float = 5.5

    def in_python(self):
        return "method"

class Inner(NamedTuple):
    first: float; second: float

@by_reference
class Given(NamedTuple):
    inner: Inner

def for_python_alone():
    return "unreached"

def scaled(factor):
    return inline(lambda x: factor * x)

times = scaled(6.5)

@intrinsic
def constant(_):
    return numba.float64(), lambda context, *_: context.get_constant(numba.float64, 7.5)

def overloaded(x): ...

@overload(overloaded)
def _(x):
    return lambda x: x + SHIFT

@register_jitable
def shared(x):
    return x - 8.5

@helper
def nothing(x):
    x += 1

@helper
def deep(x, by=9.5):
    '''A docstring.'''
    nothing(x)  # a comment
    return times(x) * DEEP + by + TABLE[1000] + Kind.ONE + Made(x).right + constant() + shared(x)
""",
    "near": """
import far
from far import deep, overloaded
from sgdatlas.numerics.jit import kernel

@kernel
def entry(given):
    return deep(given.inner.first) + far.LIMIT + overloaded(1.0)
""",
}


@pytest.fixture
def key(tmp_path, monkeypatch):
    """Import the files anew with one edit, and return the digest of the kernel and its argument."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def key(old="", new=""):
        assert old in "".join(FILES.values())
        for name, text in FILES.items():
            (tmp_path / f"{name}.py").write_text("import numba" + text.replace(old, new))
        importlib.invalidate_caches()
        near, far = map(importlib.import_module, ["near", "far"])
        del sys.modules["near"], sys.modules["far"]
        argument = numba.typeof(far.Given(far.Inner(1.0, 2.0)))
        return reach.digest(near.entry, argument, reach.compiler())

    return key


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *((f"{n}.5", f"{n}.25") for n in range(1, 10)),
        ("ONE = 11", "ONE = 12"),
        ("first: float; second: float", "second: float; first: float"),
        ("left: float", "west: float"),
        ("x += 1", "x -= 1"),
        ("x + SHIFT", "x * SHIFT"),
        ("@helper\ndef deep", "@inline\ndef deep"),
        ("import kernel", "import plug_in as kernel"),
    ],
)
def test_an_edit_to_what_a_kernel_reaches_changes_its_key(key, old, new):
    assert key(old, new) != key()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("A line of help.", "Another."),
        ("A docstring.", "Over\n    two lines."),
        ("    x += 1", "    '''A new docstring.'''\n    x += 1"),
        ("# a comment", "\n    # moved"),
        ('"unreached"', "LIMIT + 1"),
        ('"method"', "self.left"),
        ("@kernel", "import json\n\n\n@kernel"),
    ],
)
def test_any_other_edit_keeps_it(key, old, new):
    assert key(old, new) == key()


@pytest.mark.parametrize(
    ("setting", "counts"),
    [
        *((name, True) for name in ("BOUNDSCHECK", "DEBUGINFO_DEFAULT", "OPT", "DEBUG_NRT")),
        *((name, True) for name in ("LOOP_VECTORIZE", "SLP_VECTORIZE", "DISABLE_INTEL_SVML")),
        *((name, False) for name in ("NUMBA_DEFAULT_NUM_THREADS", "DISABLE_JIT", "CACHE_DIR")),
    ],
)
def test_numbas_settings_count_if_they_change_the_code(monkeypatch, setting, counts):
    before = reach.compiler()
    monkeypatch.setattr(numba.config, setting, 77)
    assert (reach.compiler() != before) == counts


def test_lines_count_for_a_debugger(key, monkeypatch):
    monkeypatch.setattr(numba.config, "DEBUGINFO_DEFAULT", 1)
    assert key("@kernel", "\n@kernel") != key()


def test_the_code_of_an_extension_counts_and_its_prose_does_not(monkeypatch):
    before, source = reach.compiler(), reach.EXTENSIONS["lanes.py"]
    monkeypatch.setitem(reach.EXTENSIONS, "lanes.py", source.replace(b"Eight doubles", b"8"))
    assert reach.compiler() == before
    monkeypatch.setitem(reach.EXTENSIONS, "lanes.py", source.replace(b"build.fsub", b"build.fadd"))
    assert reach.compiler() != before


def test_every_file_that_teaches_numba_by_type_is_listed_as_an_extension():
    by_type = re.compile(
        r"\b(register_model|lower_(builtin|cast|constant|[gs]etattr\w*)|type_callable|typeof_impl"
        r"|overload_(method|attribute|classmethod)|overload\(operator|jitclass|structref)\b"
    )
    files = Path(sgdatlas.__file__).parent.rglob("*.py")
    found = {file.name for file in files if by_type.search(file.read_text(encoding="utf-8"))}
    assert {"lanes.py"} <= found <= set(reach.EXTENSIONS)


@pytest.mark.slow
def test_every_kernel_has_the_same_key_in_another_process_and_with_another_blas():
    script = """
import gc
from sgdatlas.numerics.machine_code import KernelCache
from sgdatlas.studies.catalogue import computations
computations()
caches = [item for item in gc.get_objects() if type(item) is KernelCache]
print(*sorted(f"{cache._name}:{cache._folder().name}" for cache in caches))
"""
    first, second = (
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | changes).split()
        for changes in (
            {"PYTHONHASHSEED": "1"},
            {"PYTHONHASHSEED": "2", "OPENBLAS_CORETYPE": "Nehalem"},
        )
    )
    assert len(first) > 20
    assert first == second
