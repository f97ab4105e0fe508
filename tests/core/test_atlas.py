"""Diagrams over any two settings, their borders, and their shares over several starts."""

import numpy as np
import pytest
import xarray as xr

import sgdatlas as sa
from sgdatlas.analyses.phases import cells, orders
from sgdatlas.analyses.phases.axes import AXES, default_rates, halved
from sgdatlas.analyses.phases.borders import Lattice
from sgdatlas.analyses.phases.diagnosis import PHASES
from sgdatlas.analyses.phases.diagram import diagram_cells
from sgdatlas.model.settings import Number
from sgdatlas.model.setup import SETTINGS
from sgdatlas.plots.views.diagram import escape_times, final_risks, phases, samples_to_learn
from sgdatlas.studies.scripts import to_script
from sgdatlas.studies.study import Study
from sgdatlas.studies.study_files import parse_study

SETUP = sa.Setup(p=2, r=2, gamma=3, noise=1e-3)
HE3 = sa.Setup("he3", spherical=True, gamma=0.003, d=100)


def final_risk(setup, budget=500):
    return sa.theory(setup, [budget * setup.gamma / (setup.p * setup.batch)]).excess_risk.item()


def test_every_number_of_a_setup_is_an_axis():
    assert {s.name for s in SETTINGS if isinstance(s, Number)} <= set(AXES)


@pytest.mark.parametrize(
    ("name", "value", "changes"),
    [
        ("d", 50, None),
        ("r", 1, None),
        ("batch", 4, None),
        ("weight_decay", 0.01, None),
        ("start_scale", 0.1, None),
        ("start_overlap", 0.3, {"start": "overlap", "start_overlap": 0.3}),
        ("schedule_factor", 0.5, {"schedule": "step", "schedule_factor": 0.5}),
        ("c3", 0.02, {"student": sa.hermite(0, 0, 0, 0.02, base="erf")}),
        ("teacher_c2", 0.1, {"teacher": sa.hermite(0, 0, 0.1, base="erf")}),
    ],
)
def test_a_cell_is_the_problem_at_its_place(name, value, changes):
    over = {name: [value], "samples_per_dim": [30, 400]}
    diagram = sa.phase_diagram(SETUP, over=over, refine=0)
    assert diagram.phase.dims == ("samples_per_dim", name)
    setup = SETUP.replace(**changes or {name: value})
    expected = [final_risk(setup, budget) for budget in (30, 400)]
    np.testing.assert_allclose(diagram.excess_risk.squeeze(), expected, rtol=0.01)


def test_the_information_exponent_shows_on_a_plane_of_coefficients():
    setup = sa.Setup(sa.hermite(0, 0, 0.2, 1), spherical=True, gamma=0.002, d=10**6)
    diagram = sa.phase_diagram(setup, samples_per_dim=3e4, over={"c2": [0, 1], "c3": [0, 1]})
    assert diagram.phase.values.tolist() == [["no meaning", "learned"], ["step-limited", "learned"]]
    assert "non-constant" in diagram.reason[0, 0].item()
    assert diagram.target_risk.values[1].tolist() == pytest.approx([0.005, 0.01])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("view", [phases, final_risks, escape_times, samples_to_learn])
def test_a_part_of_a_diagram_with_no_risk_at_all_is_drawn(view):
    setup = sa.Setup(sa.hermite(0, 0, 1), spherical=True, gamma=0.002)
    diagram = sa.phase_diagram(setup, samples_per_dim=30, over={"c2": [0, 1], "c3": [0, 1]})
    marks = view(diagram.sel(c2=[0], c3=[0])).marks
    assert any("no meaning" in getattr(mark, "kinds", ()) for mark in marks)


def test_ties_follow_the_axes():
    over, tie = {"d": [100, 400], "p": [2, 4]}, {"gamma": "10*p/sqrt(d)", "noise": "gamma/100"}
    diagram = sa.phase_diagram(SETUP, over=over, tie=tie)
    assert diagram.gamma.values.tolist() == [[2, 1], [4, 2]]
    expected = final_risk(SETUP.replace(d=100, p=4, gamma=4, noise=0.04))
    assert diagram.excess_risk.sel(d=100, p=4).item() == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"over": {"gamma": [1]}}, "two numeric settings"),
        ({"over": {"gama": [1], "p": [1]}}, "did you mean gamma"),
        ({"over": {"gamma": [1], "noise": [-1]}}, "noise must be a number from 0"),
        ({"over": {"schedule_factor": [0.5], "schedule_exponent": [1]}}, "must be left out"),
        ({"over": {"gamma": [1], "d": [9]}, "gamma": [2]}, "only be one number beside"),
        ({"tie": {"p": "2*gamma"}}, "both an axis and tied"),
        ({"starts": 0}, "starts must be a whole number from 1"),
        ({"client": 5}, "client must be a dask.distributed Client"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        sa.phase_diagram(SETUP, **arguments)


def test_a_sweep_over_schedules_keeps_its_constant_cell():
    over = {"schedule": ["constant", "step"], "schedule_factor": [0.1, 0.5]}
    curves = sa.sweep(sa.theory, SETUP, over=over, t=[300], schedule_onset=5, progress=False)
    assert curves.failed_cells == 0
    plain = sa.theory(SETUP, [300]).excess_risk.item()
    assert curves.excess_risk.sel(schedule="constant").values.ravel().tolist() == [plain] * 2


def test_a_lattice_follows_a_thin_region_that_its_grid_barely_meets():
    rows, columns = np.indices((129, 129))
    radius = np.hypot(rows - 64, columns - 64)
    truth = np.select([radius < 46, radius < 50], [0, 1], 2)
    lattice, asked = Lattice((9, 9), (16, 16)), 81
    lattice.codes[::16, ::16] = truth[::16, ::16]
    while points := lattice.next_points():
        asked += len(points)
        for point in points:
            lattice.codes[point] = truth[point]
    assert (lattice.filled() != truth).sum() <= 0.02 * (truth == 1).sum()
    assert asked < truth.size / 6


@pytest.mark.parametrize(
    ("setup", "widths", "budget"),
    [
        (SETUP, [2, 3], 500),
        (sa.Setup("linear", noise=0.01), [1], 30),
        (sa.Setup("square", noise=1e-3), [2], 150),
        (sa.Setup("he2", spherical=True, noise=1e-3), [1], 100),
    ],
)
@pytest.mark.filterwarnings("ignore:the theory does not hold")
def test_borders_match_a_fine_grid(setup, widths, budget):
    diagram = sa.phase_diagram(setup, default_rates(setup)[::3], widths, budget, "ode")
    brute = sa.phase_diagram(setup, diagram.fine_gamma, widths, budget, "ode", refine=0)
    np.testing.assert_array_equal(np.array(PHASES)[diagram.region], brute.phase)
    assert diagram.sizes["border"] == (np.diff(diagram.region) != 0).sum() > 0


def test_borders_on_two_continuous_axes_match_the_closed_form():
    setup = sa.Setup("linear", start=sa.Overlaps(M=[[0]]))
    over = {"gamma": np.linspace(0.3, 1.9, 5), "noise": np.geomspace(2e-3, 0.2, 5)}
    diagram = sa.phase_diagram(setup, over=over, refine=3)
    border = diagram.where(diagram.phase_above == "noise-limited").dropna("border")
    floors = border.border_gamma * border.border_noise / (2 - border.border_gamma)
    assert floors.size > 30
    assert abs(np.log(floors / 0.01)).max() < 0.2  # half a step of either axis


def test_a_zoomed_diagram_computes_only_new_cells(monkeypatch):
    monkeypatch.setattr(orders, "_kept", None)
    orders.keep_cells(1000)
    whole = sa.phase_diagram(SETUP, [1, 4, 16], [2])
    solved, solve = [], cells._solve
    monkeypatch.setattr(cells, "_solve", lambda *run: solved.append(run[0]) or solve(*run))
    zoomed = sa.phase_diagram(SETUP, halved([4, 16], True), [2])
    assert 0 < len(solved) <= zoomed.sizes["border"] + 1
    assert zoomed.excess_risk[0, 0] == whole.excess_risk[0, 1]


@pytest.mark.parametrize("method", ["ode", "sgd"])
def test_the_share_counts_the_seeds_that_learn(method):
    over = {"gamma": [0.002, 0.005], "d": [30]}
    diagram = sa.phase_diagram(HE3, samples_per_dim=3000, method=method, over=over, starts=10)
    singles = [
        sa.phase_diagram(HE3.replace(seed=k), None, None, 3000, method, over=over, refine=0)
        for k in range(10)
    ]
    shares = np.mean([single.phase == "learned" for single in singles], axis=0)
    np.testing.assert_array_equal(diagram.learned_share, shares)
    assert 0 < shares.mean() < 1
    xr.testing.assert_equal(diagram.excess_risk, singles[0].excess_risk)


def test_samples_to_learn_is_where_the_curve_meets_the_target():
    """It has 1% to spare, and is then rounded up by as much again."""
    diagram = sa.phase_diagram(SETUP, [0.3, 3, 12], [2]).sel(p=2)
    assert diagram.samples_to_learn[2] == np.inf
    for gamma in (0.3, 3):
        needed = diagram.samples_to_learn.sel(gamma=gamma).item()
        risks = [final_risk(SETUP.replace(gamma=gamma), needed * by) for by in (0.975, 1)]
        assert risks[0] > diagram.target_risk > risks[1]


def test_a_cluster_gives_the_same_numbers():
    distributed = pytest.importorskip("distributed")
    over = {"gamma": [0.3, 3, 12], "c2": [0, 0.05]}
    with distributed.Client(processes=False, n_workers=2, dashboard_address=None) as client:
        remote = sa.phase_diagram(SETUP, over=over, refine=2, client=client)
    xr.testing.assert_identical(remote, sa.phase_diagram(SETUP, over=over, refine=2))


def test_studies_scripts_and_files_carry_the_axes(tmp_path):
    options = {"over": {"noise": [0.0, 0.1], "d": [10, 99]}, "tie": {"batch": "d/10"}, "starts": 2}
    expected = sa.phase_diagram(SETUP, refine=1, **options)
    call = diagram_cells(SETUP, gamma=[SETUP.gamma], p=[SETUP.p], refine=1, **options)
    names = {}
    exec(to_script({"diagram": call}), names)
    (tmp_path / "study.toml").write_text(text := Study.of(call).text(), encoding="utf-8")
    assert parse_study(text).text() == text
    sa.sweep(tmp_path / "study.toml", out=tmp_path / "out.nc", progress=False)
    for found in (names["diagram"], sa.load(tmp_path / "out.nc")):
        xr.testing.assert_equal(found, expected)


def test_starts_count_against_the_limit_on_cells():
    with pytest.raises(ValueError, match="480 cells with starts=10000 make over 1e6 runs"):
        sa.phase_diagram(SETUP, starts=10_000)
