"""Releases, taken from git, as baselines that are timed in the same run."""

import getpass
import io
import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

FIRST, LAST = "edf4425", "ceadb59"  # 0.1.0 and 0.2.0
# It serves whichever code the environment imports.
SERVE = [Path(sys.executable).name, "-c", "from sgdatlas_app.cli import cli; cli()", "serve"]
_PACKAGE_FOLDERS = "core", "app"
_TIMED = """
import os, threading, time, sgdatlas as sa
{first}
def give_up(began):
    while time.process_time() - began < {limit}:
        time.sleep(0.5)
    print({limit}, flush=True)
    os._exit(0)
threading.Thread(target=give_up, args=[time.process_time()], daemon=True).start()
def once():
    began = time.process_time()
    {work}
    return time.process_time() - began
print(min(once() for _ in range({repeats})))
"""


@contextmanager
def released_source(commit: str = FIRST) -> Iterator[Path]:
    """Yield a folder with the release's `core` and `app`.

    numba files its cache under the path of the source, so the folder stays for the next run.
    """
    folder = Path(tempfile.gettempdir(), f"sgdatlas-{commit}-{getpass.getuser()}")
    if not folder.exists():
        command = ["git", "archive", commit, *_PACKAGE_FOLDERS]
        packed = subprocess.check_output(command, cwd=Path(__file__).parents[1])
        with (
            tempfile.TemporaryDirectory() as scratch,
            tarfile.open(None, "r", io.BytesIO(packed)) as tar,
        ):
            tar.extractall(whole := Path(scratch, "whole"), filter="data")
            whole.rename(folder)
    yield folder


def released_environment(folder: Path) -> dict[str, str]:
    """Return the environment in which a subprocess imports the release, and not today's code."""
    first = [str(folder / name) for name in _PACKAGE_FOLDERS]
    paths = filter(None, [*first, os.environ.get("PYTHONPATH")])
    return os.environ | {"PYTHONPATH": os.pathsep.join(paths)}


def environment_of(commit: str | None) -> dict[str, str]:
    """None stands for today's code."""
    if commit is None:
        return dict(os.environ)
    with released_source(commit) as folder:
        return released_environment(folder)


def time_in_a_process(
    commit: str | None, first: str, work: str, repeats: int = 1, limit: float = 600
) -> float:
    """A fresh process remembers nothing of other diagrams. `first` loads the kernels.

    Work that takes longer than `limit` is stopped, and counts as that long.
    """
    script = _TIMED.format(first=first, work=work, repeats=repeats, limit=limit)
    environment = environment_of(commit) | {"SGDATLAS_THREADS": "1"}
    return float(subprocess.check_output([sys.executable, "-c", script], env=environment))
