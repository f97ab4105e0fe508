"""The processes that the product starts run nothing from the working folder, and end with it."""

import ast
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from browser.server import free_port
from waiting import until

ROOT = Path(__file__).parents[2]
LOOPBACK = ["--address", "127.0.0.1"]


def test_every_python_that_is_started_ignores_the_working_folder():
    sources = [*(ROOT / "core").rglob("*.py"), *(ROOT / "app").rglob("*.py")]
    texts = [source.read_text(encoding="utf-8") for source in sources]
    commands = [
        [ast.unparse(word) for word in node.elts[:2]]
        for text in texts
        if "sys.executable" in text
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.List)
    ]
    uses = sum(text.count("sys.executable") for text in texts)
    assert commands.count(["sys.executable", "'-P'"]) == uses > 0


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it reads a process's memory map")
@pytest.mark.parametrize(
    ("command", "status"),
    [
        (["sgdatlas", "serve"], 0),
        (["sgdatlas", "serve", "--public", *LOOPBACK], 0),
        (["sgdatlas", "compile"], -signal.SIGTERM),
        (["panel", "serve", ROOT / "app", *LOOPBACK], 0),
    ],
    ids=["private", "public", "compile", "panel"],
)
def test_the_first_compile_runs_no_stray_file_and_stops_on_sigterm(tmp_path, command, status):
    (tmp_path / "random.py").write_text("open('ran', 'w').close()")
    port = ["--port", str(free_port())] * ("serve" in command)
    process = psutil.Popen(
        [Path(sys.executable).with_name(command[0]), *command[1:], *port],
        cwd=tmp_path,
        env=os.environ | {"SGDATLAS_CACHE_DIR": str(tmp_path / "empty")},
        stdout=subprocess.DEVNULL,
    )

    def compilers():
        assert process.poll() is None and not (tmp_path / "ran").exists()
        children = [child for child in process.children() if child.cmdline() != process.cmdline()]
        return [c for c in children if any("llvmlite" in m.path for m in c.memory_maps())]

    def has_ended(child):
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    try:
        [helper] = until(compilers)
        process.terminate()
        assert process.wait(15) == status
        until(lambda: has_ended(helper), seconds=5)  # its work would take far longer
    finally:
        process.poll() is None and process.kill()
