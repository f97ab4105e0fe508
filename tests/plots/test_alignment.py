"""A median over runs is taken over like units."""

import numpy as np
import pytest
import xarray as xr

import sgdatlas as sa
from sgdatlas.plots.alignment import aligned
from sgdatlas.plots.plan import Plan
from sgdatlas.plots.views.curves import teacher_overlaps

TIMES = [0, 1, 10, 100, 1000, 3000]
SETUP = sa.Setup("erf", p=3, r=3, d=30, gamma=2.0)


def ends(chart):
    return [float(mark.y[-1]) for mark in chart.marks if np.size(mark.y) > 1]


@pytest.fixture(scope="module")
def perfect():
    runs = sa.simulate(SETUP, TIMES, 15, fresh_starts=True)
    assert runs.excess_risk.isel(t=-1).max() < 1e-4
    return runs


def test_three_overlaps_rise_to_one_when_every_run_is_perfect(perfect):
    for chart in (teacher_overlaps(perfect), Plan([perfect], "M").chart()):
        assert sorted(ends(chart)) == pytest.approx([0] * 6 + [1] * 3, abs=0.02)
        assert chart.note == "Units are matched between runs."


def test_units_that_part_only_at_the_last_time_are_matched(perfect):
    early = perfect.isel(t=[0] * 40 + [-1])
    last = aligned(early).M.isel(t=-1).median("run")
    assert sorted(last.values.flat) == pytest.approx([0] * 6 + [1] * 3, abs=0.02)


def test_a_variable_without_a_view_is_aligned_before_a_unit_is_picked(perfect):
    chart = Plan([perfect], "cosine", at={"student": 0, "t": 3000}).chart()
    assert sorted(chart.marks[0].y) == pytest.approx([0, 0, 1], abs=0.02)
    assert "Units are matched" in chart.note


def test_a_run_that_is_picked_keeps_its_own_labels(perfect):
    chart = Plan([perfect], "M", at={"run": 4}).chart()
    assert ends(chart) == perfect.M.sel(run=4, t=3000, method="nearest").values.ravel().tolist()


def test_each_cell_of_a_study_is_aligned_over_its_repeats():
    over = {"p": [2, 3]}
    study = sa.sweep(sa.simulate, SETUP, over=over, tie={"r": "p"}, t=TIMES, runs=1, repeats=9)
    for p in over["p"]:
        found = np.array(ends(Plan([study], "M", at={"p": p}).chart()))
        assert sorted(found[np.isfinite(found)]) == pytest.approx(
            [0] * (p * p - p) + [1] * p, abs=0.02
        )


@pytest.mark.parametrize(("student", "teacher"), [("he2", "he2"), ("relu", "abs")])
def test_signs_are_aligned_where_either_side_is_even(student, teacher):
    setup = sa.Setup(student, teacher, d=30, gamma=0.05, spherical=True)
    runs = sa.simulate(setup, [0, 1, 10, 100], 20, fresh_starts=True)
    before, after = (each.M.isel(t=-1).values.ravel() for each in (runs, aligned(runs)))
    assert before.min() < -0.5 < 0.5 < before.max()
    assert after.tolist() == (np.sign(before[0]) * np.abs(before)).tolist()


def copies(student, changes, teachers=2):
    """Return runs that are one network, each with its own order of units and signs of w and a."""
    random = np.random.default_rng(0)
    w, a = random.standard_normal((4, 3, 5)), random.uniform(1, 2, (4, 3))
    w = np.array([w[:, order] * np.array(signs)[:, None] for order, signs, _ in changes])
    a = np.array([a[:, order] * signs for order, _, signs in changes])
    variables = {
        "M": (("run", "t", "teacher", "student"), w[..., :teachers].swapaxes(-1, -2)),
        "Q": (("run", "t", "student", "other_student"), w @ w.swapaxes(-1, -2)),
        "a": (("run", "t", "student"), a),
    }
    return xr.Dataset(variables, attrs={"student": student, "teacher": "relu"})


@pytest.mark.parametrize(
    ("student", "w", "a", "is_same"),
    [
        ("relu", [1, 1, 1], [1, 1, 1], True),
        ("he2", [-1, 1, -1], [1, 1, 1], True),
        ("erf", [-1, 1, -1], [-1, 1, -1], True),
        ("erf", [-1, 1, -1], [1, 1, 1], False),
        ("relu", [-1, 1, -1], [1, 1, 1], False),
    ],
)
def test_only_a_symmetry_of_the_network_is_undone(student, w, a, is_same):
    same = [0, 1, 2], [1, 1, 1], [1, 1, 1]
    found = aligned(copies(student, [same, ([2, 0, 1], w, a), same]))
    assert found.isel(run=1).equals(found.isel(run=0)) == is_same


def test_a_narrow_student_is_matched_whichever_teacher_it_chose():
    M = np.eye(3)[[0, 1, 2, 1, 2], None, :, None] * np.array([0.1, 0.9])[:, None, None]
    runs = xr.Dataset({"M": (("run", "t", "teacher", "student"), M)}, attrs={"student": "relu"})
    assert aligned(runs).M.median("run")[-1, :, 0].values.tolist() == [0.9, 0, 0]
    unlike = runs.assign_attrs(teacher_weights="(1.0, 2.0, 3.0)")
    assert aligned(unlike).equals(runs)


def test_runs_that_follow_one_start_keep_their_labels():
    runs = sa.simulate(SETUP.replace(d=1000), [0, 1, 3, 10], 15)
    assert aligned(runs).equals(runs)
