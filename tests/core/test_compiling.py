"""A kernel starts whatever the state of its cache, and its compiling can be stopped."""

import errno
import os
import signal
import sys
import time
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target

from sgdatlas.numerics import jit, lanes


def add_lanes(values):
    return lanes.total(lanes.as_lanes(values)[0])


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Make the kernel anew, as another process would, and return whether it was loaded."""
    monkeypatch.setattr(add_lanes, "__module__", "sgdatlas.example")
    monkeypatch.setitem(sys.modules, "sgdatlas.example", sys.modules[__name__])
    monkeypatch.setenv("SGDATLAS_CACHE_DIR", str(tmp_path / "cache"))

    def start():
        kernel = jit.kernel(add_lanes)
        assert kernel(np.arange(8.0).reshape(1, 8)) == 28
        return bool(kernel.stats.cache_hits)

    return start


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:900] + bytes(99) + b[999:]],
    ids=["emptied", "cut", "overwritten"],
)
def test_a_damaged_cache_is_rebuilt(start, tmp_path, damage):
    assert [start(), start()] == [False, True]
    [file] = tmp_path.glob("cache/*/*")
    file.write_bytes(damage(file.read_bytes()))
    assert [start(), start()] == [False, True]


def test_a_full_disk_keeps_what_is_cached_and_does_without_the_rest(start, tmp_path, monkeypatch):
    def fill_up(path, data):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    start()
    monkeypatch.setattr(Path, "write_bytes", fill_up)
    assert start()
    next(tmp_path.glob("cache/*/*")).unlink()
    assert not start()
    assert list(tmp_path.glob("cache/*/*")) == []


def test_a_cache_that_cannot_be_made_is_done_without(start, tmp_path):
    (tmp_path / "cache").touch()
    assert [start(), start()] == [False, False]
    assert not jit.is_missing_from_cache(jit.kernel(add_lanes))


def test_what_has_not_been_used_for_a_month_is_pruned(start, tmp_path, monkeypatch):
    start()
    [used] = tmp_path.glob("cache/*/*")
    names = ["0" * 16 + "/sgdatlas.old-0", "results-" + "0" * 16, "1" * 16 + "/mine.txt", "mine"]
    old, results, *mine = (tmp_path / "cache" / name for name in names)
    recent = tmp_path / "cache" / ("2" * 16) / "sgdatlas.of_another_version-0"
    for file in (used, old, results, *mine, recent):
        file.parent.mkdir(exist_ok=True)
        file.touch()
        os.utime(file, (time.time() - 86400 * (20 if file is recent else 40),) * 2)
    assert start()
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", 1)
    assert not start()
    assert all(file.exists() for file in (used, recent, *mine))
    assert not any(file.exists() for file in (old.parent, results))


def test_bounds_are_checked_on_request_though_the_kernel_is_cached(start, monkeypatch):
    start()
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", 1)
    with pytest.raises(IndexError):
        jit.kernel(add_lanes)(np.zeros((0, 8)))


def test_numba_disable_jit_holds_for_the_users_code_alone(start, monkeypatch):
    monkeypatch.setattr(numba.config, "DISABLE_JIT", 1)
    start()
    assert numba.njit(add_lanes) is add_lanes


@pytest.mark.parametrize("delay", [0.05, 60], ids=["usual", "after the compiling ends"])
def test_ctrl_c_inside_llvm_stops_the_compiling_and_breaks_nothing(start, monkeypatch, delay):
    monkeypatch.setattr(jit, "_SECONDS_TO_REPEAT_CTRL_C", delay)

    def press(module, code):
        signal.raise_signal(signal.SIGINT)
        JITCodeLibrary._object_compiled_hook(module, code)

    engine = cpu_target.target_context.codegen()._engine
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    hooks = JITCodeLibrary._object_compiled_hook, JITCodeLibrary._object_getbuffer_hook
    engine.set_object_cache(lambda *a: (engine.set_object_cache(*hooks), press(*a)), hooks[1])
    try:
        with pytest.raises(KeyboardInterrupt):
            start()
    finally:
        signal.signal(signal.SIGINT, before)
    start()


def test_a_helper_gets_machine_code_only_inside_its_kernels():
    @jit.helper
    def double(x):
        return 2 * x

    @jit.helper
    def quadruple(x):
        return double(double(x))

    first, second = jit.kernel(lambda x: quadruple(x)), jit.kernel(lambda x: quadruple(double(x)))
    assert (first(1.5), second(1.5)) == (6, 12)
    (compiled,) = quadruple.overloads.values()
    assert compiled.fndesc.mangled_name + ":" not in compiled.library.get_asm_str()
