"""The one way this package compiles a function."""

import _thread
import signal
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from types import FrameType
from typing import Any, TypeAlias, TypeVar, cast

import numba
from numba.core.compiler_lock import global_compiler_lock
from numpy.typing import NDArray

from sgdatlas.numerics.linking import CompactCompiler, HelperCompiler
from sgdatlas.numerics.machine_code import KernelCache

Array: TypeAlias = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# Fused multiply-adds only. Regrouping sums would make the rounding depend on how a helper happened
# to be linked, and assuming finite values would hide divergence.
_FAST_MATH = {"contract"}
_OPTIONS = {"fastmath": _FAST_MATH, "error_model": "numpy", "no_cfunc_wrapper": True}
_INTERNAL = {
    **_OPTIONS,
    "no_cpython_wrapper": True,
    "_nrt": False,
    "forceinline": False,  # left unset, it would be inherited from the first caller
    "pipeline_class": HelperCompiler,
}
_SECONDS_TO_REPEAT_CTRL_C = 0.05  # too short to notice


@contextmanager
def _compiler_on() -> Iterator[None]:
    """Set NUMBA_DISABLE_JIT aside: it is for the user's code, and lanes exist only compiled."""
    if not numba.config.DISABLE_JIT:
        yield
        return
    with global_compiler_lock:
        numba.config.DISABLE_JIT = 0
        try:
            yield
        finally:
            numba.config.DISABLE_JIT = 1


def _interrupt_outside_llvm(
    repeats: list[threading.Timer], _: int, frame: FrameType | None
) -> None:
    """Python drops an exception raised in LLVM's callbacks, so there, try again in a moment."""
    if not any("llvmlite" in outer.f_code.co_filename for outer, _ in traceback.walk_stack(frame)):
        raise KeyboardInterrupt
    repeats.append(threading.Timer(_SECONDS_TO_REPEAT_CTRL_C, _thread.interrupt_main))
    repeats[-1].start()


@contextmanager
def _heeding_ctrl_c() -> Iterator[None]:
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    repeats: list[threading.Timer] = []
    signal.signal(signal.SIGINT, partial(_interrupt_outside_llvm, repeats))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for repeat in repeats:
            repeat.cancel()
    if repeats:  # left to come later, it could land in one of LLVM's destructors and be dropped
        raise KeyboardInterrupt


def _compiled(function: Function, **options: Any) -> Function:
    with _compiler_on():
        return cast(Function, numba.njit(**options)(function))


def is_missing_from_cache(compiled: Any) -> bool:
    """Whether compiling this kernel in another process would save this one the work."""
    return bool(compiled._cache.waits_to_be_filled())


def kernel(function: Function, **options: Any) -> Function:
    """Compile to serial code that releases the GIL, so that plain threads use every core."""
    dispatcher: Any = _compiled(function, nogil=True, **_OPTIONS | options)
    if function.__module__.startswith("sgdatlas."):
        dispatcher._cache = KernelCache(dispatcher)
    dispatcher.compile = _heeding_ctrl_c()(_compiler_on()(dispatcher.compile))
    return cast(Function, dispatcher)


def compact_kernel(function: Function, **options: Any) -> Function:
    """As `kernel`, for code whose loops run over a few units, and are slower if unrolled."""
    return kernel(function, pipeline_class=CompactCompiler, **options)


def plug_in(function: Function) -> Function:
    """Compile a kernel that others can call through `pointer_to`. It returns nothing.

    The caller is then compiled once, whichever plug-in it is given.
    """
    return kernel(function, no_cfunc_wrapper=False)


def pointer_to(compiled: Any, *examples: Any) -> Any:
    """Return a plug-in as an argument for a kernel, which calls it on values like `examples`."""
    signature = numba.void(*map(numba.typeof, examples))
    return numba.types.CompileResultWAP(compiled.get_compile_result(signature))


def helper(function: Function) -> Function:
    """Compile a function that only kernels call, and that allocates no array.

    Its code is cached inside its callers. It gets no Python entry point, which would take
    longer to build than the function, and no reference counting, which would outweigh the
    arithmetic of a small network.
    """
    return _compiled(function, **_INTERNAL)


def inline(function: Function) -> Function:
    """Compile a small helper into its callers, so that their loops still vectorise."""
    return _compiled(function, **_INTERNAL | {"forceinline": True})


def pasted(function: Function) -> Function:
    """Paste a function into its callers. Unlike a helper, it may then return a view of an array."""
    return _compiled(function, inline="always", **_INTERNAL)
