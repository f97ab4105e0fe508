"""The picture of a classifier's decisions, against real samples."""

import numpy as np
import pytest

import sgdatlas as sa
from sgdatlas.analyses.decisions import DecisionPlane
from sgdatlas.model.data import editing
from sgdatlas.model.setup import blocks_of, student_of
from sgdatlas.plots.marks import Cells
from sgdatlas.plots.plan import Plan, quantities_of

XOR = sa.Setup("relu", sa.clusters("xor"), separation=3, p=12, gamma=2, loss="logistic")
XOR = XOR.replace(second_layer="signs", d=200)
IN_THREE = sa.clusters([[2, 0, 1], [-2, 1, 0], [0, -2, -1], [1, 2, -1]], [1, -1, 1, -1])


def marks_of(*results, t=np.inf):
    return Plan(results, "boundary").chart({"t": t}).marks


@pytest.mark.parametrize(
    "changes",
    [{}, {"teacher": IN_THREE, "separation": 1}, {"inputs": "spectrum([4, 1])", "student": "he2"}],
    ids=["xor", "three directions", "spectrum"],
)
def test_the_mean_output_is_that_of_real_samples_at_the_same_place(changes):
    setup = XOR.replace(d=12, p=3, gamma=0.1, train_bias=True, **changes)
    end = sa.simulate(setup, [1], 1, keep_weights=True).squeeze(["run", "t"])
    plane, sigma, rng = (
        DecisionPlane(setup, end.P.values),
        student_of(setup),
        np.random.default_rng(0),
    )
    centres = rng.choice(plane.clusters.points, 100_000)
    x = blocks_of(setup).draw(rng, (len(centres),)) + centres @ end.W_teacher.values / 12
    f = sigma(x @ end.W.values.T + end.b.values) @ end.a.values / 3
    best = end.W_teacher.values / blocks_of(setup).variances
    axes = np.linalg.lstsq(plane.clusters.points, plane.centres)[0]
    v = x @ best.T @ np.linalg.inv(end.P.values) @ axes
    units = plane.units(end.M.values, end.Q.values, end.b.values)
    rest = f - plane.mean_output(sigma, units, end.a.values, v)
    for part in (np.ones(len(v)), *np.sign(v.T), np.sign(v[:, 0] * v[:, 1]), v[:, 0] > 2):
        assert abs(rest @ part) / len(v) < 0.015 * f.std()


def test_a_network_that_has_learned_xor_is_shaded_by_the_labels():
    theory, runs = sa.theory(XOR, [0, 60]), sa.simulate(XOR, [0, 60], 2)
    marks = marks_of(theory, runs)
    [shade] = [mark for mark in marks if isinstance(mark, Cells)]
    for (x, y), label in zip(3 * XOR.teacher.points, XOR.teacher.labels, strict=True):
        assert label * shade.values[abs(shade.y - y).argmin(), abs(shade.x - x).argmin()] > 0.9
    [bayes, *_] = [mark for mark in marks if mark.name == "Bayes boundary"]
    assert np.nanmax(abs(abs(bayes.x) - abs(bayes.y))) < 0.1

    def longest(t):
        arrows = [mark for mark in marks_of(theory, t=t) if mark.name == "ODE, units"]
        assert [len(mark.x) / 6 for mark in arrows] == [
            (theory.a[0] * s > 0).sum() for s in (1, -1)
        ]
        return max(np.nanmax(np.hypot(mark.x, mark.y)) for mark in arrows)

    assert longest(0) < 0.25 * longest(60)
    assert "Bayes error" in [key.name for key in Plan([theory]).chart().legend()]


def test_only_clusters_and_two_teachers_of_signs_have_the_picture():
    def has_it(teacher, **options):
        return "boundary" in quantities_of(sa.theory(sa.Setup("erf", teacher, **options), [0, 1]))

    assert has_it("sign", r=2) and has_it(sa.link("sign(z1*z2)")) and has_it(sa.clusters("two"))
    assert not (has_it("sign") or has_it("erf", r=2))


def test_a_run_that_has_diverged_leaves_the_data():
    runs = sa.simulate(XOR.replace(loss="square", gamma=1e3, student="linear"), [0, 50], 1)
    assert runs.diverged.all() and not any(isinstance(mark, Cells) for mark in marks_of(runs))


def test_edits_keep_two_classes_and_leave_the_line_only_when_asked():
    two = sa.clusters("two")
    assert editing.moved(two, 2, 0, 3.004, 0.1) == sa.clusters([1.502, -1], [1, -1])
    assert editing.moved(two, 2, 0, 3, 1) == sa.clusters([[1.5, 0.5], [-1, 0]], [1, -1])
    for edit in (editing.flipped, editing.removed):
        with pytest.raises(ValueError, match="last centre of its class"):
            edit(two, 0)
    more = two
    for _ in range(8):
        more = editing.added(more, 3)
    places = np.array(editing.placed(more, 3))
    gaps = np.linalg.norm(places[:, None, :2] - places[:, :2], axis=-1) + 9 * np.eye(10)
    assert gaps.min() > 1 and places[:, 2].sum() == 0
