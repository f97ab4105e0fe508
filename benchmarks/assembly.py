"""How much of each kernel's arithmetic is in vector instructions, read from its machine code."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator

from benchmarks.timing import Line

_X86 = r"\bv?(?:add|sub|mul|div|sqrt|fn?m(?:add|sub)\d+)"
_ARM = r"\bf(?:add|sub|mul|div|sqrt|ml[as]|n?madd|n?msub)\s+"
_PACKED, _SCALAR = rf"{_X86}pd\b|{_ARM}v\d", rf"{_X86}sd\b|{_ARM}d\d"


def _count() -> dict[str, list[int]]:
    import sgdatlas as sa
    from sgdatlas.engines.overlaps import chain, scalar_chain
    from sgdatlas.engines.theory.solver import ode

    sa.simulate(sa.Setup(), [0.01], 1)
    sa.simulate(sa.Setup(spherical=True), [0.01], 1)
    sa.theory(sa.Setup(), [1])
    kernels = {"SGD": chain.advance, "SGD of one unit": scalar_chain.advance, "ODE": ode._advance}
    codes = {name: kernel.inspect_asm(kernel.signatures[0]) for name, kernel in kernels.items()}
    return {n: [len(re.findall(p, code)) for p in (_PACKED, _SCALAR)] for n, code in codes.items()}


def assembly() -> Iterator[Line]:
    """Cached code cannot be inspected, so this compiles afresh in another process."""
    with tempfile.TemporaryDirectory() as empty:
        environment = os.environ | {"SGDATLAS_CACHE_DIR": empty}
        counts = subprocess.check_output([sys.executable, "-m", __name__], env=environment)
    for name, (packed, scalar) in json.loads(counts).items():
        yield Line(f"{name} kernel: vector instructions", f"{packed} of {packed + scalar}")


if __name__ == "__main__":
    print(json.dumps(_count()))
