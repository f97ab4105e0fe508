"""Phase retrieval against plain NumPy."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import retrieval_twins as twins

import sgdatlas as sa
from benchmarks.timing import Line, best_time, faster
from sgdatlas.retrieval.instances import draw_instance

_STEPS = 20_000


def retrieval() -> Iterator[Line]:
    inputs, labels, _ = twins.unpadded(draw_instance(160, 64, 0, 0, 0))
    rng = np.random.default_rng(0)

    def plain(b: float) -> None:
        w, switches = rng.standard_normal(64), rng.random(160) < b
        for _ in range(_STEPS):
            w = twins.descent_step(w, inputs, labels, 1e-4, switches if b < 1 else 1.0, b)
            if b < 1:
                switches ^= rng.random(160) < 1e-4 / 2

    for name, b in (("GD", 1.0), ("persistent SGD", 0.5)):
        # So small a step that the run cannot end early.
        ours = partial(sa.retrieval.descent, 2.5, 64, t=_STEPS * 1e-4, eta=1e-4, b=b, tau=2)
        times = (best_time(work) / _STEPS for work in (ours, partial(plain, b)))
        yield faster(f"{name} step, d=64, α=2.5", *times, 5)

    for steps, paths in ((100, 50_000), (200, 50_000), (400, 20_000)):
        ours = partial(sa.retrieval.dmft, 3, 0.3, 0.01, steps / 100, paths=paths, solves=1)
        draws = rng.standard_normal(paths), rng.standard_normal((steps + 1, paths))
        baseline = best_time(partial(twins.dmft, 3, 0.3, 0.01, *draws, paths // 12), 1)
        yield faster(f"DMFT, {steps} steps of {paths} paths", best_time(ours, 2), baseline, 1)
