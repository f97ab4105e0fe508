"""Print the CPU seconds of a step of optax's Adam, under `jax.jit` and `lax.scan`, in singles.

It imports nothing of this project, so it can run in any environment that has JAX and optax.
"""

import os
import sys
import time

os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

import jax
import optax

p, r, d, gamma, noise, steps = (*map(int, sys.argv[1:4]), *map(float, sys.argv[4:6]), 10_000)
teacher, start = (jax.random.normal(jax.random.key(n), (rows, d)) for n, rows in enumerate((r, p)))
adam = optax.adam(gamma / (p * d**0.5))


def output(w: jax.Array, x: jax.Array) -> jax.Array:
    return jax.scipy.special.erf(w @ x / 2**0.5).mean()


def step(carried: tuple, key: jax.Array) -> tuple[tuple, None]:
    w, state = carried
    normals = jax.random.normal(key, (d + 1,))
    x = normals[:d] / d**0.5
    y = output(teacher, x) + noise**0.5 * normals[d]
    updates, state = adam.update(jax.grad(lambda w: (y - output(w, x)) ** 2 / 2)(w), state)
    return (optax.apply_updates(w, updates), state), None


@jax.jit
def run(w: jax.Array) -> jax.Array:
    return jax.lax.scan(step, (w, adam.init(w)), jax.random.split(jax.random.key(2), steps))[0][0]


def seconds() -> float:
    began = time.process_time()
    run(start).block_until_ready()
    return time.process_time() - began


print(min(seconds() for _ in range(4)) / steps)
