"""The one way this package compiles a function, and where the machine code is kept."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
from numpy.typing import NDArray
from platformdirs import user_cache_path

Array: TypeAlias = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# Fused multiply-adds only. Regrouping sums would make the rounding depend on how a helper happened
# to be linked, and assuming finite values would hide divergence.
_FAST_MATH = {"contract"}
_OPTIONS = {"fastmath": _FAST_MATH, "error_model": "numpy", "no_cfunc_wrapper": True}
_INTERNAL = {**_OPTIONS, "no_cpython_wrapper": True, "_nrt": False}
_PACKAGE = Path(__file__).parents[1]
_FOUNDATIONS = ("numerics", "formulas", "model")


def source_digest(*folders: Path) -> str:
    """Fingerprint every file that imports this module, and so may hold kernels or constants."""
    digest = hashlib.sha256()
    for path in sorted({path for folder in folders for path in folder.rglob("*.py")}):
        source = path.read_bytes()
        if b"sgdatlas.numerics.jit" in source:
            digest.update(source)
    return digest.hexdigest()[:16]


@cache
def cache_folder(area: str = "online") -> Path | None:
    """Return a writable folder for the exact source of one subpackage, or None if there is none.

    numba checks only the file of the function it loads, so a caller would keep the old
    code of a callee edited elsewhere. A folder per source digest rules that out.
    """
    root = Path(os.environ.get("SGDATLAS_CACHE_DIR") or user_cache_path("sgdatlas"))
    folder = root / source_digest(*(_PACKAGE / name for name in (*_FOUNDATIONS, area)))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return folder


def kernel(function: Function) -> Function:
    """Compile to serial code that releases the GIL, so that plain threads use every core."""
    package, _, rest = function.__module__.partition(".")
    folder = cache_folder(rest.partition(".")[0]) if package == "sgdatlas" else None
    # numba reads this when decorating; restoring it leaves the user's own kernels alone.
    previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder or "")
    try:
        return cast(
            Function, numba.njit(cache=folder is not None, nogil=True, **_OPTIONS)(function)
        )
    finally:
        numba.config.CACHE_DIR = previous


def helper(function: Function) -> Function:
    """Compile a function that only kernels call, and that allocates no array.

    Its code is cached inside its callers. It gets no Python entry point, which would take
    longer to build than the function, and no reference counting, which would outweigh the
    arithmetic of a small network.
    """
    return cast(Function, numba.njit(**_INTERNAL)(function))


def inline(function: Function) -> Function:
    """Compile a small helper into its callers, so that their loops still vectorise."""
    return cast(Function, numba.njit(forceinline=True, **_INTERNAL)(function))
