"""What the pages show and say where the theory and SGD part ways."""

import pytest
from headless import Tab

import sgdatlas as sa
from sgdatlas_app.pages.explore.verdict import verdict

HE3 = {"student": "he3", "spherical": True, "p": 1, "r": 1, "d": 64, "noise": 0.0}
NO_THEORY = HE3 | {"gamma": 0.02, "samples_per_dim": 5000}
EVEN = sa.Setup(sa.formula("x*tanh(x)"), p=4, r=2, gamma=2, noise=1e-3)


def names(chart):
    return " ".join(mark.name for mark in chart.marks)


def test_without_a_theory_the_runs_are_drawn_alone(monkeypatch):
    tab = Tab(monkeypatch, page="dynamics", **NO_THEORY).settle(computing=True)
    risk, cards = tab.view.cards["dynamics_risk"], tab.view.cards
    assert "No theory holds here" in risk.note and "method" not in risk.note
    for name in ("dynamics_risk", "overlap", "plane"):
        assert not cards[name].stale and "ODE" not in names(tab.chart(name))
    assert "SGD" in names(risk.plot.chart) and cards["portrait"].stale
    tab.change(d=1000, samples_per_dim=50)
    assert "ODE" in names(tab.chart("overlap")) and not cards["portrait"].stale


@pytest.mark.slow
def test_a_line_that_every_run_leaves_is_not_called_accurate(monkeypatch):
    changes = {"student": EVEN.student, "gamma": 2, "samples_per_dim": 100}
    tab = Tab(monkeypatch, page="dynamics", **changes).settle(computing=True)
    note = tab.view.cards["dynamics_risk"].note
    assert "all 15 runs lie under the line, their median 4" in note and "Go by the runs" in note


def judged(setup, budget, method="auto"):
    cell = sa.phase_diagram(setup, [setup.gamma], [setup.p], budget, method)
    return cell.phase.item(), verdict(
        setup, cell, sa.simulate(setup, [cell.horizon.item()], 15), ""
    )


@pytest.mark.filterwarnings("ignore::sgdatlas.model.caveats.TheoryWarning")
@pytest.mark.parametrize(
    ("setup", "budget", "method", "by_theory", "by_sgd", "words"),
    [
        (EVEN, 100, "auto", "needs more data", "learned", "leaves out SGD's fluctuations"),
        (sa.Setup("linear", d=100, batch=1000, gamma=250), 9e3, "ode", "learned", "diverged", "15"),
        (
            sa.Setup("linear", d=100, batch=1000, gamma=180),
            300,
            "ode",
            "learned",
            "not learned",
            "",
        ),
    ],
)
def test_the_sentence_goes_by_the_runs(setup, budget, method, by_theory, by_sgd, words):
    phase, said = judged(setup, budget, method)
    assert (phase, said.phase) == (by_theory, by_sgd)
    assert "of 15 SGD runs" in said.reason and f"“{by_theory}”, because" in said.reason
    assert words in said.reason


def test_runs_that_agree_leave_the_sentence_alone():
    _, said = judged(sa.Setup("linear", gamma=0.5), 30)
    assert said.phase == "learned" and said.reason.startswith("the ODE ends")
