"""Compiled kernels on disk.

numba's own cache needs a folder that it can write, loads a damaged file as if it were whole, fails
on a full disk, and keeps a caller's old code after a callee in another file is edited. This one
takes its place behind the interface of `numba.core.caching`.
"""

import contextlib
import hashlib
import os
import pickle
import time
import uuid
from pathlib import Path
from typing import Any

from numba.core import caching, compiler, serialize
from platformdirs import user_cache_path

from sgdatlas.numerics import reach

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_SECONDS_KEPT_UNUSED = 30 * 24 * 3600  # so that two versions in use do not evict each other
_DIGEST = "[0-9a-f]" * 16
# The folder may hold a user's own files too. The second pattern is the dashboard's first results.
_OUR_FILES = (f"{_DIGEST}/sgdatlas.*", f"results-{_DIGEST}")


def _root() -> Path:
    return Path(os.environ.get("SGDATLAS_CACHE_DIR") or user_cache_path("sgdatlas"))


def _prune() -> None:
    """Go by last use, since other versions may share the folder. A lost file is only a miss."""
    for file in [file for pattern in _OUR_FILES for file in _root().glob(pattern)]:
        with contextlib.suppress(OSError):
            times = file.stat()
            if max(times.st_atime, times.st_mtime) < time.time() - _SECONDS_KEPT_UNUSED:
                file.unlink()
                file.parent.rmdir()  # only if it is empty


class KernelCache(caching.NullCache):
    """One file for each signature: a checksum, and then the code. Any fault counts as a miss."""

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher
        self._name = f"{dispatcher.py_func.__module__}.{dispatcher.py_func.__name__}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        path = self._path(signature, context.codegen())
        try:
            stored = path.read_bytes()
        except OSError:
            return None
        checksum, code = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if hashlib.sha256(code).digest() != checksum:
            return None
        with contextlib.suppress(OSError):
            os.utime(path)  # not every disk records reads
        return compiler.CompileResult._rebuild(context, *pickle.loads(code))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # addresses that hold in this process only
            return
        code, path = serialize.dumps(compiled._reduce()), self._path(signature, compiled.codegen)
        scratch = path.with_name(f"sgdatlas.{uuid.uuid4().hex}")
        with contextlib.suppress(OSError):
            _prune()
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                scratch.write_bytes(hashlib.sha256(code).digest() + code)
                scratch.replace(path)
            finally:
                scratch.unlink(missing_ok=True)

    def waits_to_be_filled(self) -> bool:
        """Whether it is empty, and another process could fill it for this one."""
        try:
            _root().mkdir(parents=True, exist_ok=True)
        except OSError:
            return False
        return os.access(_root(), os.W_OK) and not any(self._folder().glob(f"{self._name}-*"))

    def _folder(self) -> Path:
        return _root() / reach.digest(self._dispatcher, reach.compiler())

    def _path(self, signature: Any, codegen: Any) -> Path:
        processor = codegen.magic_tuple()
        return self._folder() / f"{self._name}-{reach.digest(signature, processor)}"
