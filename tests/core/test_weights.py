"""The engine in weight space, the weights that go in and come out, and the parts that plug in."""

import math
import pickle
import tracemalloc
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import sgdatlas as sa
from sgdatlas.engines import choose, sgd
from sgdatlas.engines.simulate import sgd_curves
from sgdatlas.engines.theory.equations import reference
from sgdatlas.engines.theory.solver import ode
from sgdatlas.model.data import kinds
from sgdatlas.model.data.inputs import ISOTROPIC, Inputs, draw_gaussian
from sgdatlas.model.network.starts import draw_start
from sgdatlas.model.optimizers import OPTIMIZERS
from sgdatlas.model.optimizers.base import Algorithm, fill_decayed
from sgdatlas.model.parts import parts_of
from sgdatlas.model.setup import blocks_of
from sgdatlas.numerics.jit import plug_in
from sgdatlas.numerics.references import by_reference
from sgdatlas.numerics.virtual import method
from sgdatlas.studies.scripts import to_script
from twins import Replay

SPECTRUM = "spectrum([6, 2, 1], [1, 9, 27])"
W, TEACHER = np.split(np.random.default_rng(0).standard_normal((5, 37)), [3])
XOR = sa.clusters("xor", shares=[1, 2, 3, 4])


def after(setup, steps):
    return [count * setup.gamma / (setup.p * setup.d) for count in steps]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"student": "relu", "teacher": "sign", "loss": "logistic", "train_second_layer": True},
        {"teacher": sa.link("z1 + z1*z2"), "batch": 3, "weight_decay": 0.3, "schedule": "power"},
        {"teacher": sa.link("tanh(z1*z2)"), "batch": 19, "lookahead": -1, "inputs": SPECTRUM},
        {"spherical": True, "momentum": 0.8, "batch": 9, "schedule": "1/(1 + n/d)"},
        {"momentum": 0.8, "train_second_layer": True, "second_layer_rate": 3, "weight_decay": 0.1},
        {"student": "he2", "spherical": True, "gamma": 0.2, "inputs": SPECTRUM, "lookahead": 0.1},
        {"start": sa.Weights(W, TEACHER, [1, -2, 0.5]), "schedule": "step", "schedule_onset": 0.3},
        {"clip": 0.4, "train_second_layer": True, "momentum": 0.5, "spherical": True},
        {"clip": 0.1, "batch": 11, "inputs": SPECTRUM, "train_second_layer": True, "lookahead": 1},
        {"optimizer": "adam", "train_second_layer": True, "weight_decay": 0.2, "schedule": "power"},
        {"optimizer": "adam", "beta1": 0, "beta2": 0.5, "spherical": True, "clip": 0.2, "batch": 3},
        {"optimizer": "adam", "student": "relu", "loss": "hinge", "inputs": SPECTRUM, "beta2": 0.9},
        {"optimizer": "sign", "student": "relu", "train_second_layer": True, "weight_decay": 0.2},
        {"optimizer": "sign", "batch": 10, "spherical": True, "lookahead": 1, "inputs": SPECTRUM},
        {"train_bias": True, "bias_rate": 3, "lookahead": 1, "spherical": True, "clip": 0.3},
        {"start": sa.Weights(W, TEACHER, b=[1, -2, 0.5]), "student": "relu", "momentum": 0.5},
        {"teacher": XOR, "separation": 3, "student": "relu", "loss": "logistic", "batch": 11},
        {"teacher": XOR, "inputs": SPECTRUM, "optimizer": "adam", "train_bias": True, "clip": 0.5},
        {"teacher": XOR, "inputs": SPECTRUM, "start": sa.Weights(W, TEACHER), "momentum": 0.5},
    ],
    ids=lambda options: "-".join(options) or "plain",
)
def test_each_step_is_that_of_the_plain_twin(options):
    setup = sa.Setup(**{"p": 3, "r": 2, "d": 37, "gamma": 4, "noise": 0.1} | options)
    start, end = (sa.simulate(setup, after(setup, [n]), 2, keep_weights=True) for n in (0, 25))
    teacher, samples = start.W_teacher.values, Replay(setup, run=1)
    w, a, b, h = start.W.values[1:], start.a.values[1:, 0], draw_start(setup).biases[None], 0.0
    for step in range(25):
        w, a, b, h = reference.sgd_step(setup, teacher, w, a, b, step, samples, h)
    np.testing.assert_allclose(end.b[1:, 0] if "b" in end else 0 * b, b, atol=1e-9)
    np.testing.assert_allclose(end.W[1:], w, atol=1e-9)
    np.testing.assert_allclose(end.a[1:, 0], a, atol=1e-9)
    assert abs(end.W - start.W).max() > 0.1

    variances = blocks_of(setup).variances / setup.d
    if "separation" in end.attrs:  # the rows that M is taken with are S⁻¹w*
        teacher = teacher / (variances * setup.d)
    np.testing.assert_allclose(end.M[1, 0], teacher * variances @ w[0].T, atol=1e-9)
    np.testing.assert_allclose(end.Q[1, 0], w[0] * variances @ w[0].T, atol=1e-9)
    if setup.momentum and not setup.inputs:
        expected = h[0] * variances @ np.vstack([teacher, w[0], h[0]]).T
        np.testing.assert_allclose(end.momentum_overlaps[1, 0], expected, atol=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"p": 2, "r": 2, "batch": 12, "momentum": 0.6, "gamma": 20},
        {"p": 2, "d": 60, "inputs": "spectrum([9, 2, 1], [1, 25, 34])", "lookahead": 1},
        {"student": "he2", "spherical": True, "gamma": 0.5},
        {"student": "he2", "p": 2, "clip": 0.5, "gamma": 2, "train_second_layer": True},
        {"p": 2, "clip": 0.1, "batch": 9, "spherical": True, "inputs": "spectrum([3, 1], [1, 7])"},
    ],
    ids=lambda options: "-".join(options),
)
def test_the_chains_have_its_law(options):
    setup = sa.Setup(**{"d": 24, "gamma": 6, "noise": 0.1} | options)
    chain, weights = (
        sa.simulate(setup, after(setup, [30]), 1000, method) for method in ("overlaps", "weights")
    )
    assert (chain.method, weights.engine) == ("overlaps", "weights")
    for name in ("M", "Q"):
        ours, theirs = (found[name].values.reshape(1000, -1).round(9) for found in (chain, weights))
        assert stats.ks_2samp(ours, theirs).pvalue.min() > 1e-4


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"d": 4},
        {"inputs": "power_law(1.2)"},
        {"inputs": SPECTRUM, "start": "overlap", "spherical": True},
        {"teacher_gram": [[1, 1], [1, 1]]},
        {"start": sa.Weights(W)},
        {"start": sa.Weights(W), "inputs": SPECTRUM, "teacher_gram": [[2, 1], [1, 1]]},
        {"start": sa.Weights(W, TEACHER), "inputs": SPECTRUM},
    ],
    ids=lambda options: "-".join(options) or "plain",
)
def test_the_vectors_have_the_overlaps_of_the_theorys_start(options):
    setup = sa.Setup(**{"p": 3, "r": 2, "d": 37, "gamma": 0.01} | options)
    run, theory = sa.simulate(setup, [0], 1, keep_weights=True), sa.theory(setup, [0]).isel(t=0)
    rows = np.vstack([run.W_teacher, run.W[0]])
    covariance = rows * blocks_of(setup).variances @ rows.T / setup.d
    expected = np.block([[theory.P.values, theory.M.values], [theory.M.values.T, theory.Q.values]])
    np.testing.assert_allclose(covariance, expected, atol=1e-12)


def test_the_frame_is_uniformly_random_and_runs_share_the_teacher():
    runs = sa.simulate(sa.Setup(p=2, d=4000), [0], 2, fresh_starts=True, keep_weights=True)
    rows = np.vstack([runs.W_teacher, *runs.W])
    assert stats.kstest(rows, "norm", axis=1).pvalue.min() > 1e-3
    assert abs(np.corrcoef(rows) - np.eye(5)).max() < 4 / np.sqrt(4000)
    np.testing.assert_allclose(runs.M[:, 0, 0], runs.W.values @ rows[0] / 4000, atol=1e-12)
    other = sa.simulate(sa.Setup(p=2, d=4000, seed=1), [0], 1, keep_weights=True)
    assert abs(other.W_teacher.values[0] @ rows[0]) / 4000 < 0.1


@pytest.mark.parametrize(
    ("options", "times"), [({"momentum": 0.5}, 6), ({"optimizer": "adam", "clip": 1}, 7)], ids=str
)
def test_a_run_holds_a_few_times_its_weights(options, times):
    setup = sa.Setup(p=8, r=4, d=50_000, batch=20, **options)
    sa.simulate(setup.replace(d=50), [0.01], 1, "weights")
    tracemalloc.start()
    sa.simulate(setup, after(setup, [2]), 1, "weights")
    _, most = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert most < times * 8 * setup.p * setup.d


def test_given_weights_imply_the_sizes_and_come_out_as_they_went_in():
    setup = sa.Setup(p=7, d=500).replace(start=sa.Weights(W, TEACHER, [1, 2, 3]))
    assert (setup.p, setup.r, setup.d) == (3, 2, 37)
    run = sa.simulate(setup, [0], 1, keep_weights=True)
    assert run.W.dims == ("run", "student", "dimension")
    np.testing.assert_allclose([*run.W[0], *run.W_teacher], [*W, *TEACHER], rtol=1e-14)
    assert run.a.values.tolist() == [[[1, 2, 3]]]
    drawn = sa.simulate(sa.Setup(r=2, d=37), [0], 1, keep_weights=True).W_teacher
    beside = sa.simulate(sa.Setup(r=2, start=sa.Weights(W)), [0], 1, keep_weights=True).W_teacher
    np.testing.assert_allclose(beside, drawn, atol=1e-12)


def test_the_theory_knows_which_eigenvalues_given_weights_lie_on():
    """Gradient flow on least squares shrinks each coordinate's error at its own eigenvalue."""
    setup = sa.Setup("linear", start=sa.Weights(W[:1], TEACHER[:1]), inputs=SPECTRUM, gamma=1e-9)
    s, t = blocks_of(setup).variances, np.array([0.1, 1, 3])
    exact = np.exp(-2 * np.outer(t, s)) @ (s * (W[0] - TEACHER[0]) ** 2) / (2 * 37)
    np.testing.assert_allclose(sa.theory(setup, t).excess_risk, exact, rtol=1e-3)


def test_a_run_from_the_weights_of_another_draws_other_samples():
    setup = sa.Setup("linear", start=sa.Weights(W[:1], TEACHER[:1]), loss="correlation")
    first = sa.simulate(setup, [0.1], 1, keep_weights=True)
    stage = setup.replace(start=sa.Weights(first.W[0], first.W_teacher))
    second = sa.simulate(stage, [0.1], 1, keep_weights=True)
    assert not np.allclose(second.W - first.W, first.W - W[:1])  # this pull does not depend on w


def test_weights_are_the_same_from_a_file_a_study_and_a_script(tmp_path):
    setup = sa.Setup(start=sa.Weights(W, TEACHER), gamma=2)
    runs = sa.simulate(setup, [0, 1], 2, keep_weights=True)
    sa.save(runs, tmp_path / "runs.nc")
    xr.testing.assert_identical(sa.load(tmp_path / "runs.nc"), runs)
    assert pickle.loads(pickle.dumps(setup)) == setup != setup.replace(start=sa.Weights(W), r=2)
    assert hash(setup) == hash(setup.replace())
    assert b"_hash" not in pickle.dumps(setup)  # another process would give it another

    options = {"t": [0, 1], "runs": 2, "keep_weights": True}
    swept = sa.sweep("simulate", start=setup.start, over={"gamma": [1, 2]}, **options)
    (tmp_path / "study.toml").write_text(swept.study)
    np.testing.assert_array_equal(sa.sweep(tmp_path / "study.toml").W.sel(gamma=2), runs.W)
    exec(to_script({"runs": sgd_curves(setup, **options)}), names := {})
    xr.testing.assert_identical(names["runs"], runs)


def test_a_diverged_run_has_no_weights():
    runs = sa.simulate(sa.Setup("square", d=20, gamma=0.14, noise=0.1), 5, 30, keep_weights=True)
    assert runs.status == "partly diverged"
    np.testing.assert_array_equal(np.isnan(runs.W).all(["student", "dimension"]), runs.diverged)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sa.Weights([[1, 2], [3]]), "w must be a matrix of finite numbers"),
        (lambda: sa.Weights([[1, np.nan]]), "w must be a matrix of finite numbers"),
        (lambda: sa.Weights([[1], [2]]), r"shape of w must be \(units, d\)"),
        (lambda: sa.Weights([[1e200, 0]]), "largest entry of w must be small enough"),
        (lambda: sa.Weights(W, TEACHER.T), r"shape of teacher must be \(r, 37\)"),
        (lambda: sa.Weights(W, 0 * TEACHER), "teacher must be at least 1e-08 in mean square"),
        (lambda: sa.Weights(W, a=[1]), "a must be 3 numbers"),
        (lambda: sa.Setup(start=sa.Weights(W), d=1000), "d must be 37, to match the columns"),
        (lambda: sa.Setup(start=sa.Weights(W, TEACHER), r=1), "r must be 2, to match the rows"),
        (lambda: sa.Setup(start=sa.Weights(W), spherical=True), "1 for spherical SGD"),
        (lambda: sa.Setup(start=sa.Weights(W), start_scale=2), "start_scale must be left out"),
        (lambda: sa.Setup(start=sa.Weights(W, W[:1]), teacher_gram=[[1]]), "gives the teacher"),
        (lambda: sa.simulate(sa.Setup(start=sa.Weights(W)), 1, 2, "auto", True), "fresh_starts"),
        (lambda: sa.simulate(sa.Setup(), 1, 1, "overlaps", keep_weights=True), "a chain has none"),
        (lambda: sa.simulate(sa.Setup(d=10**9), 1, keep_weights=True), "d must be at most"),
        (lambda: sa.simulate(sa.Setup(d=10**7), 1, 99, keep_weights=True), "the limit is 4 GB"),
    ],
)
def test_bad_weights_are_refused_with_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_an_option_that_no_fast_engine_lists_still_takes_effect(monkeypatch):
    for name in ("CHAIN", "ODE"):  # as if weight decay were new, and nobody had told them
        engine = getattr(choose, name)
        monkeypatch.setattr(
            choose, name, replace(engine, settings=engine.settings - {"weight_decay"})
        )
    monkeypatch.setitem(sgd._SIMULATORS, choose.CHAIN, sgd.Chain)
    setup = sa.Setup("linear", d=400, gamma=0.1, weight_decay=1)
    runs = sa.simulate(setup, [5], 2)
    assert runs.engine == "weights"
    np.testing.assert_allclose(runs.M, 0.5, atol=0.03)  # ridge regression: 1/(1 + ω)
    assert sa.simulate(setup.replace(weight_decay=0), [0], 1).engine == "chain"
    with pytest.raises(ValueError, match=r"theory needs weight_decay=0\.0: simulate"):
        sa.theory(setup, 1)
    with pytest.raises(ValueError, match=r"method='overlaps' needs weight_decay=0\.0"):
        sa.simulate(setup, 1, method="overlaps")


@plug_in
def adagrad(optimizer, step, weights, gradient, state):
    for j in range(weights.size):
        state[0, j] += gradient[j] ** 2
        direction = gradient[j] / (np.sqrt(state[0, j]) + 1e-12)
        weights[j] += step.rate * (direction - step.decay * weights[j])


def test_a_new_optimizer_is_one_rule_and_one_line(monkeypatch):
    monkeypatch.setitem(OPTIMIZERS, "adagrad", Algorithm("AdaGrad", adagrad, lambda _: 1))
    start = sa.Weights(W[:1], TEACHER[:1])
    setup = sa.Setup("linear", start=start, optimizer="adagrad", train_second_layer=True)
    run, samples = sa.simulate(setup, after(setup, [30]), 1, keep_weights=True), Replay(setup, 0)
    w, a, squares = W[0], 1.0, np.zeros(38)
    for _ in range(30):
        z = samples.standard_normal((1, 1, 37)).ravel()
        error = (TEACHER[0] - a * w) @ z / np.sqrt(37)
        gradient = error * np.append(a * z, w @ z / np.sqrt(37))
        squares += gradient**2
        change = gradient / np.sqrt(squares) / 37
        w, a = w + np.sqrt(37) * change[:-1], a + change[-1]
    np.testing.assert_allclose([*run.W[0, 0], run.a.item()], [*w, a], atol=1e-9)

    fast = sa.Setup("linear", d=50, gamma=5, optimizer="adagrad")
    assert sa.simulate(fast, [0], 1).engine == "weights"
    assert np.isfinite(sa.escape_time(fast, "sgd", runs=3).time).all()
    with pytest.raises(ValueError, match="theory needs an optimizer that has equations: simulate"):
        sa.theory(setup, 1)
    with pytest.raises(ValueError, match="momentum must be left out unless optimizer is 'sgd'"):
        sa.Setup(optimizer="adagrad", momentum=0.9)
    with pytest.raises(ValueError, match="optimizer 'adagrad', since a result does not keep"):
        sa.Setup(start=run)


@plug_in
def half_steps(optimizer, step, weights, gradient, state):
    for j in range(weights.size):
        weights[j] += step.rate * gradient[j] / 2


@by_reference
class HalfTerms(NamedTuple):
    kept_rows: int = 0
    rate: float = math.inf

    def numbers(self, p):
        return 0

    def block_weights(self, eigenvalues, shares):
        return eigenvalues, eigenvalues * shares

    @method
    def fill_response(self, optimizer, moments, kept, own, rates, out) -> None:
        for i in range(out.gains.size):
            out.gains[i] = 0.5

    @method
    def fill_drift(self, multiple, pulled, decays, rows, out) -> None:
        fill_decayed(multiple, pulled, 0.0, rows, out)

    @method
    def fill_noise(self, optimizer, multiple, V, gains, out) -> None:
        for i in range(len(V)):
            for j in range(i + 1):
                out[i, j] = multiple * multiple * V[i, j] / 4


@pytest.mark.slow
def test_a_new_optimizer_with_terms_has_a_theory_and_compiles_no_solver(monkeypatch):
    halved = Algorithm("Half steps", half_steps, lambda _: 0, terms=lambda *_: HalfTerms())
    monkeypatch.setitem(OPTIMIZERS, "halved", halved)
    setup, budgets = sa.Setup(p=3, r=2, gamma=4, noise=0.01), [1, 10, 100]
    plain = sa.theory(setup.replace(gamma=2), samples_per_dim=budgets)
    solvers = len(ode._advance.signatures)
    ours = sa.theory(setup.replace(optimizer="halved"), samples_per_dim=budgets)
    np.testing.assert_allclose(ours.excess_risk, plain.excess_risk, rtol=2e-4)
    assert len(ode._advance.signatures) == solvers


@plug_in
def draw_signs(states, scales, z):
    draw_gaussian(states, scales, z)
    for j in range(z.size):
        z[j] = np.sign(z[j]) * scales[j]


@dataclass(frozen=True, repr=False)
class Signs(Inputs):
    draw = staticmethod(draw_signs)

    def __repr__(self):
        return "signs()"

    def blocks(self, d):
        return ISOTROPIC.blocks(d)


def test_a_new_kind_of_data_is_one_class_and_one_line(monkeypatch):
    monkeypatch.setitem(kinds.MAKERS, "signs", Signs)
    setup = sa.Setup("linear", start=sa.Weights(W[:1], TEACHER[:1]), inputs="signs()")
    moves = abs(sa.simulate(setup, after(setup, [1]), 1, keep_weights=True).W.values - W[0])
    np.testing.assert_allclose(moves, moves.max())
    runs = sa.simulate(setup, [30], 1)
    assert (runs.engine, runs.inputs) == ("weights", "signs()")
    assert runs.excess_risk.item() < 1e-8
    with pytest.raises(ValueError, match="theory needs Gaussian inputs: simulate"):
        sa.theory(setup, 1)


def test_given_weights_have_the_overlaps_of_their_own_spectrum_whatever_ran_before():
    teacher = np.repeat([[1.3, 0.55]], 20, axis=1)
    plain = sa.Setup(start=sa.Weights(np.ones((1, 40)), teacher), gamma=0.3)
    tilted = plain.replace(inputs=sa.spectrum([4, 0.25]))
    for setup in (plain, tilted):
        assert pytest.approx(sa.theory(setup, [0]).P.values) == parts_of(setup).network.P
    assert parts_of(tilted).network.P > 1.5 * parts_of(plain).network.P


def test_long_runs_of_large_networks_do_not_all_start_at_once(monkeypatch):
    under_way, counts = set(), []

    def run(setup, members, *_):
        under_way.add(members[0].number)
        for _ in range(400):
            counts.append(len(under_way))
            yield 0.5
        under_way.remove(members[0].number)

    monkeypatch.setattr(sgd, "run", run)
    sa.simulate(sa.Setup(d=10**7, optimizer="adam"), [1], 16)
    assert max(counts) <= 2
