"""What an earlier release stored keeps its meaning. tests/promises has the files themselves."""

from urllib.parse import parse_qsl

import pytest
import tomli_w
import xarray as xr

import sgdatlas as sa
from sgdatlas.studies import migrations, sweeps
from sgdatlas.studies.running.journal import journal_path, open_journal
from sgdatlas.studies.running.workers import compute_batch
from sgdatlas.studies.study_files import parse_study
from sgdatlas_app.hosting.contents import WholeState
from sgdatlas_app.lessons.reading import parse_lesson
from sgdatlas_app.state import links

AMBIGUOUS = {
    "compute": "theory",
    "settings": {"t": [1], "schedule": "cos(pi*n/40d)", "teacher": "link('z1/2z2 + z1/4z1')"},
    "sweep": {"student": ["erf", "hermite(0,1,base=formula('x/2 tanh(x)'))"], "d": [10, 20]},
    "tie": {"gamma": "1/2d", "noise": "γ/4p"},
}


def test_a_study_of_version_1_keeps_the_reading_that_its_formulas_had():
    study = parse_study(tomli_w.dumps({"version": 1, **AMBIGUOUS}))
    values = study.values_at(3)
    assert (values["gamma"], values["noise"], values["schedule"]) == (10, 2.5, "cos(pi*n/40*d)")
    assert values["teacher"] == sa.link("z1*z2/2 + z1^2/4")
    assert values["student"].base([2.0]) == sa.formula("tanh(x)")([2.0])
    assert parse_study(study.text()).meaning() == study.meaning()


@pytest.mark.parametrize("version", [{}, {"version": 2}])
def test_any_other_study_has_to_be_unambiguous(version):
    with pytest.raises(ValueError, match="could mean"):
        parse_study(tomli_w.dumps(version | AMBIGUOUS))


def test_only_a_link_that_the_dashboard_wrote_keeps_an_ambiguous_formula():
    state, query = WholeState(), "schedule=cos(pi*n/40d)"
    [complaint] = links.load(state, dict(parse_qsl(query)))
    assert "could mean" in complaint
    assert links.load(state, dict(parse_qsl(f"v=1&{query}"))) == []
    assert state.schedule == "cos(pi*n/40*d)"


def test_a_lesson_with_an_ambiguous_formula_opens_and_names_its_reading():
    lesson = parse_lesson('# A\n## B\n```toml\nstudent = "formula(x/2 tanh(x))"\n```\nText.')
    assert lesson.steps[0].scene.values["student"] == sa.formula("x/2*tanh(x)")
    [slip] = lesson.slips
    assert slip.startswith("line 4: student has two readings, and is taken as formula(x/2*tanh(x))")


def test_the_settings_of_a_stored_result_can_be_used_again(tmp_path):
    stored = xr.Dataset(attrs={"sgdatlas_version": "0.2.0", "loss": "1/2(y-f)^2"})
    sa.save(stored, tmp_path / "r.nc")
    assert sa.Setup(loss=sa.load(tmp_path / "r.nc").loss).loss == "1/2*(y-f)^2"


def test_a_study_that_was_begun_under_another_default_goes_on_under_it(tmp_path, monkeypatch):
    monkeypatch.setitem(migrations.FIRST_DEFAULTS, "simulate", {"runs": 3})
    out, settings = tmp_path / "r.nc", {"t": [0.1], "d": 10}
    document = {"version": 1, "compute": "simulate", "settings": settings, "sweep": {"p": [1, 2]}}
    with open_journal(journal_path(out), tomli_w.dumps(document), False) as journal:
        journal.add(compute_batch("simulate", (), [(0, settings | {"p": 1, "runs": 3})]))

    def sweep(**options):
        return sa.sweep("simulate", over={"p": [1, 2]}, out=out, **settings, **options)

    with pytest.raises(FileExistsError, match="a different study"):
        sweep(runs=16)
    resumed = sweep()
    assert resumed.excess_risk.count("run").values.tolist() == [[3], [3]]
    with monkeypatch.context() as patch:
        patch.setattr(sweeps, "compute", lambda *_: pytest.fail("it was computed again"))
        xr.testing.assert_identical(sweep(), resumed)
    assert sweep(overwrite=True).sizes["run"] == 16
