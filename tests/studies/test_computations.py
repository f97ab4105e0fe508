"""Every computation can be scripted, written as a study and stored."""

import pytest
import xarray as xr

import sgdatlas as sa
from samples import SMALL
from sgdatlas.numerics.slices import finish
from sgdatlas.studies.catalogue import computations
from sgdatlas.studies.scripts import to_script
from sgdatlas.studies.study import Study

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", computations())
def test_its_script_and_its_study_give_the_same_numbers(name, tmp_path):
    call = computations()[name].bind(SMALL[name])
    result, names = finish(call.job()), {}
    assert result.attrs["status"] == "completed"

    exec(to_script({"The result": call}), names)
    xr.testing.assert_equal(names["the_result"], result)

    (tmp_path / "study.toml").write_text(Study.of(call).text(), encoding="utf-8")
    sa.sweep(tmp_path / "study.toml", out=tmp_path / "r.nc")
    stored = sa.load(tmp_path / "r.nc")
    xr.testing.assert_equal(stored, result)
