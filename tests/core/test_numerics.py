import itertools
import os
import subprocess
import sys
import threading

import numba
import numpy as np
import pytest

from sgdatlas.numerics import lanes, slices
from sgdatlas.numerics.linalg import gram_factor, reflect


@numba.njit
def rotate(matrices, first):
    for row in range(first, len(matrices)):
        reflect(lanes.as_lanes(matrices), row, matrices.shape[1])


@pytest.mark.parametrize("rank", [7, 3, 1])
def test_rotation_keeps_inner_products(rank):
    rng = np.random.default_rng(0)
    before = rng.standard_normal((8, 7, rank)) @ rng.standard_normal((8, rank, 15))
    before[:, :2] = np.tril(before[:, :2])
    in_lanes = np.moveaxis(before, 0, -1).copy()
    rotate(in_lanes, 2)
    after = np.moveaxis(in_lanes, -1, 0)
    np.testing.assert_allclose(after @ after.mT, before @ before.mT, atol=1e-12)
    assert not np.triu(after, 1).any()


@pytest.mark.parametrize("rank", [6, 4, 1])
def test_gram_factor_of_a_singular_matrix(rank):
    rows = np.random.default_rng(1).standard_normal((6, rank))
    factor = gram_factor(rows @ rows.T, 2)
    np.testing.assert_allclose(factor @ factor.T, rows @ rows.T, atol=1e-12)
    assert factor.shape == (6, max(rank, 2))
    assert not np.triu(factor, 1).any()


def test_work_in_a_thread_finishes_after_the_main_thread_has_ended():
    script = """
import threading
from sgdatlas.numerics.slices import side_by_side
def work():
    threading.main_thread().join()
    print(list(side_by_side([iter([0.5]), iter([0.5])]))[-1])
threading.Thread(target=work).start()
"""
    environment = os.environ | {"SGDATLAS_THREADS": "2"}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert (done.stdout.strip(), done.stderr) == (b"1.0", b"")


def test_tasks_run_on_several_threads_at_once(monkeypatch):
    monkeypatch.setenv("SGDATLAS_THREADS", "2")
    both_running = threading.Barrier(2, timeout=30)

    def task():
        both_running.wait()
        yield 0.5

    assert list(slices.side_by_side([task(), task()]))[-1] == 1


@pytest.mark.parametrize(("bytes_each", "most"), [(1e12, 2), (4e8, 5), (1, 12)])
@pytest.mark.parametrize("threads", [1, 4])
def test_only_as_many_tasks_start_as_there_is_room_for(threads, bytes_each, most, monkeypatch):
    monkeypatch.setenv("SGDATLAS_THREADS", str(threads))
    under_way, counts = set(), []

    def task(number):
        under_way.add(number)
        for _ in range(50):
            counts.append(len(under_way))
            threading.Event().wait(1e-5)  # lets the other threads in
            yield 0.5
        under_way.remove(number)

    tasks = map(task, range(12))
    assert list(slices.side_by_side(tasks, in_step=True, bytes_each=bytes_each))[-1] == 1
    assert len(counts) == 600
    assert most - threads < max(counts) <= most


def test_endless_tasks_do_not_hold_up_those_behind_them(monkeypatch):
    monkeypatch.setenv("SGDATLAS_THREADS", "1")
    monkeypatch.setattr(slices, "SLICE_SECONDS", 0)
    quick = [iter([0.5]) for _ in range(100)]
    turns = slices.side_by_side([itertools.repeat(0.0), itertools.repeat(0.0), *quick])
    assert max(itertools.islice(turns, 1000)) == 100 / 102


def test_an_abandoned_job_does_no_more_work():
    count = 0

    def endless():
        nonlocal count
        while True:
            count += 1
            yield 0.0

    next(slices.side_by_side([endless(), endless()]))
    seen = count
    threading.Event().wait(0.1)
    assert count == seen > 0


def test_a_slice_that_nobody_wants_ends_after_one_turn(monkeypatch):
    monkeypatch.setattr(slices, "SLICE_SECONDS", 1e3)
    turns = iter(np.linspace(0, 0.9, 10))
    with slices.cutting_slices_short(when=lambda: True):
        assert next(slices.reporting(slices.side_by_side([turns]), dict)).fraction == 0
    assert len(list(turns)) == 9
    assert next(slices.reporting(iter([0.5]), dict)).fraction == 1


def test_a_bad_thread_count_is_named(monkeypatch):
    monkeypatch.setenv("SGDATLAS_THREADS", "many")
    with pytest.raises(ValueError, match=r"SGDATLAS_THREADS .* 'many'"):
        slices.core_count()
