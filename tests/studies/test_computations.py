"""Every computation can be costed, scripted, written as a study, stored and drawn."""

import math

import pytest
import xarray as xr

import sgdatlas as sa
from sgdatlas.numerics.slices import finish
from sgdatlas.studies.catalogue import computations
from sgdatlas.studies.scripts import to_script
from sgdatlas.studies.study import Study
from sgdatlas.studies.tables import to_csv
from sgdatlas_app.export.figures import render
from sgdatlas_app.export.snapshot import snapshot
from sgdatlas_app.plots.result import draw, variables_of

SMALL = {
    "theory": {"t": 2, "student": "hermite(0, 1, 0.5)", "teacher": "link('z1*z2')", "gamma": 0.1},
    "simulate": {"t": [0.1, 0.2], "runs": 2, "start": {"M": [[0.1, 0.2]]}, "teacher_weights": [2]},
    "escape_time": {"runs": 3, "student": "formula('x + x^3/9')", "gamma": 0.1},
    "phase_diagram": {"gamma": [1, 2, 4, 8, 90], "p": [1, 2, 3, 4, 5], "samples_per_dim": 5},
    "critical_gamma": {"p": 2},
    "mean_field": {"t": [0, 0.1], "p": 4, "infinite_d": True},
    "escape_scan": {"axis": "d", "values": [10, 20], "runs": 2},
    "phase_portrait": {"student": "square", "gamma": 0.01},
    "single_index.against_d": {"dimensions": [20, 400]},
    "single_index.escape_map": {"rates": [0.01, 0.1], "dimensions": [20, 400]},
    "single_index.ladder": {"most_steps": 1e4, "runs": 4},
    "single_index.speed_ups": {"most_steps": 1e4, "runs": 4},
    "single_index.paths": {"most_steps": 1e4, "runs": 4, "shown": 2},
    "single_index.drift": {"activation": "he3"},
    "single_index.against_width": {"widths": [1, 2], "runs": 2, "d": 20},
    "limits.approach": {"limit": "mean-field"},
    "limits.scaling": {"delta": -1, "kappa": 0},
    "retrieval.thresholds": {"noise": 1e-3},
    "retrieval.state_evolution": {"alpha": [0.8, 1.5]},
    "retrieval.gamp": {"alpha": 2, "d": 30, "runs": 2},
    "retrieval.descent": {"alpha": 3, "d": 10, "t": 1, "b": 0.5, "tau": 1, "runs": 2},
    "retrieval.wide_student": {"alpha": 3, "d": 10, "width": 3, "steps": 50},
    "retrieval.lattice": {"d": 5, "runs": 2},
    "retrieval.success_rate": {"algorithm": "wide", "alpha": [2, 4], "width": [1, 2], "d": 8},
    "retrieval.dmft": {"alpha": 3, "m0": 0.3, "eta": 0.01, "t": 0.1, "paths": 1000},
    "planted.block_model": {"q": 3, "c": 2, "epsilon": math.inf, "n": 30},
    "planted.belief_propagation": {"q": 2, "c": 3, "epsilon": 0.1, "n": 100},
    "planted.block_race": {"q": 3, "c": 6, "epsilon": math.inf, "n": 90, "steps": 9},
    "planted.block_theory": {"q": 2, "c": 3, "epsilon": 0.1, "population": 500},
    "planted.block_thresholds": {"q": 4, "epsilon": [math.inf, 20], "population": 500},
    "planted.kesten_stigum": {"q": 3, "epsilon": [0.1, 0.2]},
    "planted.sparse_thresholds": {"rho": [0.05, 0.2]},
    "planted.sparse_theory": {"rho": 0.05, "delta": 0.003},
    "planted.sparse_complexity": {"rho": 0.08, "delta": 0.006, "s": [0.95, 1]},
    "planted.sparse_glass": {"rho": [0.07, 0.08]},
    "planted.sparse_race": {"rho": 0.2, "delta": 0.02, "n": 100, "steps": 9},
    "planted.tensor_thresholds": {"delta3": [0.3, 0.5]},
    "planted.tensor_theory": {"delta2": 0.5, "delta3": 1},
    "planted.tensor_race": {"delta2": 0.5, "delta3": 1, "n": 20, "steps": 9},
    "planted.langevin_theory": {"delta2": 0.5, "delta3": 1, "m0": 0.1, "t": 1},
}


@pytest.mark.parametrize("name", computations())
def test_its_script_and_its_study_give_the_same_numbers(name, tmp_path):
    call = computations()[name].bind(SMALL[name])
    result, names = finish(call.job()), {}
    assert call.cost().seconds > 0
    assert result.attrs["status"] != "running"

    exec(to_script({"The result": call}), names)
    xr.testing.assert_equal(names["the_result"], result)

    (tmp_path / "study.toml").write_text(Study.of(call).text(), encoding="utf-8")
    sa.sweep(tmp_path / "study.toml", out=tmp_path / "r.nc")
    stored = sa.load(tmp_path / "r.nc")
    xr.testing.assert_equal(stored, result)

    assert call.computation.shown[0].encode() in to_csv(stored, call.computation.shown)
    if variables_of(stored):
        drawing = draw(stored)
        picture = snapshot(drawing.plot.figure, name, drawing.legend)
        assert picture.marks
        assert name.encode() in render(picture, "svg")
