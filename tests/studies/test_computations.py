"""Every computation can be costed, scripted, written as a study, stored and drawn."""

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
