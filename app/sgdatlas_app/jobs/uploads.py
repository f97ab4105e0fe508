"""Read a stranger's result file in a process of its own, which can hang or crash harmlessly."""

import contextlib
import faulthandler
import io
import os
import subprocess
import sys

import xarray as xr

from sgdatlas.studies.result_files import from_file
from sgdatlas.studies.running.packing import pack, unpack

_SECONDS = 30
_SPARE_BYTES = 3e8
_REFUSED = 3
UNPACKED_PER_UPLOADED = 2


def read_upload(data: bytes, largest: float) -> xr.Dataset:
    """The messages of its ValueErrors follow the name of the file."""
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-m", __name__, str(UNPACKED_PER_UPLOADED * largest)],
            input=data,
            capture_output=True,
            timeout=_SECONDS,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        )
    except subprocess.TimeoutExpired:
        raise ValueError(f"could not be read in {_SECONDS} s, so it is probably damaged") from None
    if child.returncode:
        raise ValueError(child.stdout.decode() if child.returncode == _REFUSED else "is damaged")
    return unpack(child.stdout).dataset()


def _cap_memory(extra: float) -> None:
    with contextlib.suppress(ImportError, OSError, ValueError), open("/proc/self/statm") as pages:
        import resource

        used = int(pages.read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (int(used + extra),) * 2)


def _main(largest: float) -> int:
    faulthandler.dump_traceback_later(
        2 * _SECONDS, exit=True
    )  # if the server has stopped meanwhile
    _cap_memory(_SPARE_BYTES + 4 * largest)
    try:
        packed = pack(from_file(io.BytesIO(sys.stdin.buffer.read()), largest))
        if len(packed) > 2 * largest:
            raise ValueError("holds more text than this server allows")
    except ValueError as error:
        sys.stdout.buffer.write(str(error).encode())
        return _REFUSED
    sys.stdout.buffer.write(packed)
    return 0


if __name__ == "__main__":
    sys.exit(_main(float(sys.argv[1])))
