import time
import tracemalloc
from functools import partial
from itertools import islice

import numpy as np
import pytest
from scipy import stats

import sgdatlas as sa
import twins
from sgdatlas.engines import curves, groups
from sgdatlas.engines.predict import ode_curve
from sgdatlas.engines.simulate import sgd_curves
from sgdatlas.engines.theory.solver import ode
from sgdatlas.model.network.starts import draw_start
from sgdatlas.numerics import slices
from sgdatlas.numerics.slices import finish

CUBIC = [0.1, 1, 0.3, 0.1]
# Each test makes at most about 20 comparisons, so it fails by chance once in 500 seeds.
SIGNIFICANCE = 1e-4


def named(spec):
    if isinstance(spec, str):
        return sa.formula(spec) if "x" in spec else spec
    return sa.hermite(*spec) if isinstance(spec, list) else spec


def assert_same_law(result, expected):
    for name, naive in zip("MQa", expected, strict=True):
        ours = result[name].isel(t=-1).values
        for index in np.ndindex(ours.shape[1:]):
            x, y = ours[:, *index].round(9), naive[:, *index].round(9)
            assert stats.ks_2samp(x, y).pvalue > SIGNIFICANCE, (name, index)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("student", "teacher", "d", "options"),
    [
        ("erf", "erf", 16, {"gamma": 6}),
        (sa.hermite(*CUBIC, base="erf"), None, 16, {"gamma": 0.1}),
        ("erf", "erf", 3, {"gamma": 2}),
        ("relu", "x*tanh(x)", 20, {"gamma": 2, "train_second_layer": True}),
        ("x*tanh(x)", "relu", 20, {"gamma": 2}),
        ("erf", CUBIC, 20, {"gamma": 3, "spherical": True}),
        (CUBIC, "erf", 20, {"gamma": 0.2, "train_second_layer": True}),
        ("erf", "erf", 24, {"gamma": 12, "batch": 11, "weight_decay": 0.05}),
        ("erf", "erf", 9, {"gamma": 9, "batch": 2}),
        ("erf", "erf", 24, {"gamma": 12, "batch": 3, "spherical": True}),
        ("erf", "erf", 24, {"gamma": 12, "batch": 9, "momentum": 0.7, "lookahead": 1}),
        (CUBIC, CUBIC, 20, {"gamma": 0.3, "loss": "correlation", "spherical": True}),
    ],
)
def test_agrees_in_distribution_with_naive_sgd(student, teacher, d, options):
    factor = np.random.default_rng(0).standard_normal((4, 3))
    factor /= np.linalg.norm(factor, axis=1, keepdims=True)
    start = sa.Overlaps(**twins.overlaps_of(factor, 2, [1.2, 0.7]))
    a_star, steps, runs = [1.0, 0.6], 40, 3000
    setup = sa.Setup(
        named(student),
        named(teacher),
        d=d,
        noise=0.1,
        teacher_weights=a_star,
        start=start,
        **options,
    )
    result = sa.simulate(setup, [steps * setup.gamma / (2 * d)], runs, "overlaps")
    naive = twins.weight_space_sgd(setup, steps, runs, seed=1)
    assert_same_law(result, naive)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"schedule": "step", "schedule_factor": 0.2},
        {"schedule": "power", "schedule_exponent": 1},
    ],
)
def test_a_link_and_a_schedule_agree_with_naive_sgd(options):
    start, target = sa.Overlaps(M=[[0.3, 0], [0.1, -0.2]]), sa.link("z1 + z1*z2")
    setup = sa.Setup("erf", target, d=16, gamma=4, start=start, schedule_onset=0.5, **options)
    naive = twins.weight_space_sgd(setup, 40, 3000, 1)
    assert_same_law(sa.simulate(setup, [5], 3000, "overlaps"), naive)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("student", "teacher", "options"),
    [
        (CUBIC, CUBIC, {"gamma": 0.5}),
        ("relu", "erf", {"gamma": 3, "loss": "correlation"}),
    ],
)
def test_the_scalar_chain_agrees_in_distribution_with_naive_sgd(student, teacher, options):
    start = sa.Overlaps(M=[[0.2]], a=[0.8])
    setup = sa.Setup(
        named(student), named(teacher), d=5, noise=0.3, spherical=True, start=start, **options
    )
    naive = twins.weight_space_sgd(setup, 40, 5000, 1)
    assert_same_law(sa.simulate(setup, [8 * setup.gamma], 5000), naive)


@pytest.mark.slow
@pytest.mark.parametrize("d", [3, 12])
def test_random_starts_have_the_law_of_gaussian_weights(d):
    setup, draws = sa.Setup(p=3, r=2, d=d), 3000
    result = sa.simulate(setup, [0], draws, fresh_starts=True)
    w = np.random.default_rng(0).standard_normal((draws, 3, d)) / np.sqrt(d)
    assert_same_law(result, (w[..., :2].swapaxes(1, 2), w @ w.swapaxes(1, 2), np.ones((draws, 3))))


def test_distance_to_the_ode_falls_as_one_over_root_d():
    start = sa.Overlaps(M=[[0.3, 0.1], [0, 0.2]])
    dimensions, distances = [100, 400, 1600, 6400], []
    for d in dimensions:
        setup = sa.Setup(d=d, gamma=2, noise=0.01, start=start)
        gap = sa.simulate(setup, [2, 5, 10], 100).M - sa.theory(setup, [2, 5, 10]).M
        distances.append(np.sqrt((gap**2).mean()))
    assert np.polyfit(np.log(dimensions), np.log(distances), 1)[0] == pytest.approx(-0.5, abs=0.04)


def test_recorded_risk_is_the_risk_of_the_recorded_overlaps():
    end = sa.simulate(sa.Setup(p=2, r=1, d=40, gamma=2, noise=0.1), [5], 1).isel(t=0, run=0)
    risk, *_ = twins.reference_rates(sa.Setup(start=sa.Overlaps(M=end.M, Q=end.Q)))
    assert end.excess_risk == pytest.approx(risk, rel=1e-8)


@pytest.mark.parametrize(
    ("options", "method"),
    [
        ({"p": 3, "r": 2}, "auto"),
        ({"spherical": True}, "auto"),
        ({"p": 2, "batch": 11, "momentum": 0.5, "inputs": "spectrum([9, 1], [1, 99])"}, "auto"),
        ({"p": 2, "batch": 11, "momentum": 0.5}, "weights"),
    ],
)
def test_results_depend_on_the_seed_alone(monkeypatch, options, method):
    setup = sa.Setup(d=200, gamma=20, noise=0.01, seed=5, **options)
    simulate = partial(sa.simulate, method=method)
    first = simulate(setup, 10, 5)
    monkeypatch.setenv("SGDATLAS_THREADS", "1")
    for nanoseconds in (1, 7000):  # a slice is one turn, or ends anywhere in a step or a record
        monkeypatch.setattr(groups, "KERNEL_NANOSECONDS", nanoseconds)
        assert simulate(setup, 10, 5).identical(first)
    fewer = simulate(setup, [10], 2)
    np.testing.assert_array_equal(fewer.M[:, -1], first.M[:2, -1])
    assert len(set(first.excess_risk[:, -1].values)) == 5
    assert not np.allclose(simulate(setup.replace(seed=6), [10], 2).M, fewer.M)


def test_theory_and_every_run_share_one_start():
    setup = sa.Setup(p=3, r=2, d=50, seed=3)
    runs, theory = sa.simulate(setup, [0], 3), sa.theory(setup, [0])
    assert abs(runs.Q - theory.Q).max() < 1e-14
    fresh = sa.simulate(setup, [0], 3, fresh_starts=True).M[:, 0, 0, 0].values
    assert fresh[0] == pytest.approx(theory.M[0, 0, 0])
    assert len(set(fresh)) == 3


def test_a_wider_student_keeps_the_same_first_units():
    narrow, wide = (draw_start(sa.Setup(p=p, r=2)).weights for p in (3, 6))
    np.testing.assert_array_equal(wide[:5, :5], narrow)


def test_auto_picks_weight_space_only_for_small_d():
    assert sa.simulate(sa.Setup(p=4, r=2, d=10), [1], 1).method == "weights"
    huge = sa.simulate(sa.Setup(p=4, r=2, d=10**12), [1e-9], 1)
    assert (huge.method, huge.engine) == ("overlaps", "chain")
    assert huge.samples == 4000


def test_memory_does_not_grow_with_d_or_with_the_steps():
    def peak(d, steps):
        setup = sa.Setup(p=4, r=2, d=d, gamma=4)
        tracemalloc.start()
        sa.simulate(setup, [steps / d], 1)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    usual = [peak(1000, 10**5) for _ in range(2)][-1]
    assert max(peak(10**9, 10**5), peak(1000, 10**6)) < 1.1 * usual


@pytest.mark.parametrize("method", ["auto", "weights"])
def test_diverged_runs_are_kept_and_marked(method):
    result = sa.simulate(sa.Setup("square", d=20, gamma=0.14, noise=0.1), 5, 60, method)
    assert result.status == "partly diverged"
    np.testing.assert_array_equal(np.isinf(result.excess_risk[:, -1]), result.diverged)
    assert (result.end_time[result.diverged] < 5).all()
    assert sa.simulate(sa.Setup("he8", gamma=1e6), 1e5, 2, method).status == "diverged"


def longest_slice(job, count):
    """Return the most CPU seconds that any of the first slices of a job takes."""
    moments = [time.process_time()] + [time.process_time() for _ in islice(job, count)]
    assert len(moments) == count + 1
    return np.diff(moments).max()


@pytest.mark.parametrize(
    ("options", "method"),
    [
        ({"p": 32, "d": 10**6, "batch": 10**4, "inputs": "power_law(0.5)"}, "auto"),
        ({"p": 64, "d": 10**6, "batch": 10**6}, "auto"),
        ({"p": 8, "d": 10**5, "batch": 10**5}, "weights"),
    ],
)
def test_a_slice_ends_inside_a_step_that_takes_many_seconds(options, method):
    setup = sa.Setup(**options)
    sa.simulate(setup.replace(p=2, d=100, batch=2), [0.1], 1, method)  # compiles
    half_a_step = 0.51 * setup.gamma / (setup.p * setup.d)
    call = sgd_curves(setup, t=[half_a_step], runs=1, method=method)
    assert longest_slice(call.job(), 12) < 1
    whole_step = sgd_curves(setup, t=[1.9 * half_a_step], runs=1, method=method)
    assert call.cost().seconds == whole_step.cost().seconds > 5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("curve", "options"),
    [
        (ode_curve, {"loss": "absolute"}),
        (ode_curve, {"teacher": "sign"}),
        (ode_curve, {"student": "tanh"}),
        (partial(sgd_curves, runs=1), {"teacher": "sign"}),
    ],
    ids=["theory-loss", "theory-teacher", "theory-series", "sgd-teacher"],
)
def test_a_million_sampled_readings_are_sliced_and_costed(curve, options):
    setup = sa.Setup(p=2, d=10**6, **options)
    finish(curve(setup, t=[1e-4]).job())  # compiles
    call = curve(setup, t=np.linspace(0, 0.5, 10**6))
    assert call.cost().seconds > 5
    job = call.job()
    next(job)  # checks the times
    assert longest_slice((step.result() for step in job), 5) < 1


def test_a_theory_is_the_same_wherever_its_slices_end_among_the_records(monkeypatch):
    setup = sa.Setup(p=2, r=2, gamma=2, noise=0.01)
    whole = sa.theory(setup, 10**5)
    monkeypatch.setattr(ode, "risk_seconds", lambda _: 1.0)  # one record in each slice
    assert sa.theory(setup, 10**5).identical(whole)


def test_each_reading_is_taken_once_however_often_the_result_is_built(monkeypatch):
    counts, read = [], curves.sampled_readings

    def counting(setup, states):
        counts.append(states[..., 0].size)
        return read(setup, states)

    setup = sa.Setup(teacher="sign", loss="logistic", p=2, d=100)
    whole = sa.simulate(setup, 20, 9)
    monkeypatch.setattr(curves, "sampled_readings", counting)
    monkeypatch.setattr(slices, "SLICE_SECONDS", 0)
    partial_results = [step.result() for step in sgd_curves(setup, t=20, runs=9).job()]
    assert sum(counts) == whole.mean_loss.size
    assert np.isfinite(partial_results[-2].mean_loss).any()
    assert partial_results[-1].identical(whole)
