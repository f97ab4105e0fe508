"""Thresholds are from Decelle, Krzakala, Moore and Zdeborová (Phys. Rev. E 84, 066106). The table
is from an independent population dynamics, to ±0.002 in the overlap and ±0.003 in δf.
"""

from math import inf

import numpy as np
import planted_twins as twins
import pytest

import sgdatlas as sa
from sgdatlas.planted.blocks import beliefs, gibbs, population
from sgdatlas.planted.blocks.graphs import Affinities, draw_graph, kesten_stigum

TABLE = [
    (2, 3, 0.10, 0.790, -0.066, "easy"),
    (2, 3, 0.15, 0.662, -0.020, "easy"),
    (4, 16, 0.30, 0.854, -0.252, "easy"),
    (4, 16, 0.35, 0.715, -0.068, "easy"),
    (4, 16, 0.50, 0, 0, "impossible"),
    (5, 13, inf, 0.837, 0.014, "impossible"),
    (5, 15, inf, 0.931, -0.143, "hard"),
    (5, 18, inf, 0.970, -0.433, "easy"),
]


def neighbours_of(graph):
    return np.split(graph.neighbours, graph.offsets[1:-1])


@pytest.mark.parametrize(
    ("epsilon", "c_in", "c_out"), [(0, 36, 0), (0.3, 22.5, 6.75), (inf, 0, 18)]
)
def test_the_graph_is_simple_and_has_its_densities(epsilon, c_in, c_out):
    found = sa.planted.block_model(3, 12, epsilon, 9000)
    edges, groups = np.sort(found.edges.values), found.group.values
    assert (edges[:, 0] < edges[:, 1]).all() and len(np.unique(edges, axis=0)) == len(edges)
    assert np.bincount(groups).tolist() == [3000] * 3
    inside = (groups[edges[:, 0]] == groups[edges[:, 1]]).sum()
    for count, mean in ((inside, 1500 * c_in), (len(edges) - inside, 3000 * c_out)):
        assert abs(count - mean) <= 4 * np.sqrt(mean)


@pytest.mark.parametrize("model", [Affinities.of(2, 3, 0.2), Affinities.of(4, 14, inf)])
def test_the_sweeps_follow_their_twins(model):
    graph, rng = draw_graph(model, 60, 0), np.random.default_rng(0)
    ours, neighbours = beliefs.Beliefs(model, graph, "uninformed", 0), neighbours_of(graph)
    slots = [(i, j) for i, near in enumerate(neighbours) for j in near]
    messages = dict(zip(slots, ours.messages[1].copy(), strict=True))
    marginals, sizes = ours.marginals.copy(), ours.marginals.mean(axis=0)
    for order in (rng.permutation(60) for _ in range(5)):
        beliefs.sweep(model, graph, order, ours.messages, ours.marginals, sizes)
        twins.bp_sweep(model, neighbours, order, messages, marginals)
    np.testing.assert_allclose(ours.messages[1], list(messages.values()), rtol=1e-9)
    np.testing.assert_allclose(ours.marginals, marginals, rtol=1e-9)

    warm, groups = gibbs.tempered(model, 1.5), rng.integers(model.q, size=60)
    expected, sizes, visits = groups.copy(), np.bincount(groups), np.zeros((60, model.q), np.int32)
    for chances in rng.random((5, 60)):
        gibbs.sweep(warm, graph, chances, groups, sizes, visits)
        twins.block_gibbs_sweep(warm, neighbours, chances, expected)
    assert groups.tolist() == expected.tolist()


def test_a_renewed_message_is_the_product_of_its_shifted_neighbours():
    model, rng = Affinities.of(3, 20, 0.4), np.random.default_rng(0)
    messages, chances = rng.dirichlet(np.ones(3), 50), rng.random(22)
    members, rest = np.divmod(chances[:20] * 50, 1)
    groups = np.searchsorted(np.cumsum([model.inside, model.across]) / 60, rest)
    sent = np.array([np.roll(messages[int(m)], b) for m, b in zip(members, groups, strict=True)])
    belief = np.prod(model.across + (model.inside - model.across) * sent, axis=0)
    population.renew(model, messages, 0, np.array([20]), chances)
    assert messages[0, 0] == pytest.approx(belief[0] / belief.sum())
    assert np.sort(messages[0]) == pytest.approx(np.sort(belief / belief.sum()))


def test_the_kesten_stigum_points():
    assert [kesten_stigum(2, 0.268), kesten_stigum(4, 0.4286)] == pytest.approx([3, 16], rel=1e-3)
    assert kesten_stigum(5, inf) == 16


@pytest.mark.slow
@pytest.mark.parametrize(("q", "c", "epsilon", "overlap", "free_energy", "phase"), TABLE)
def test_population_dynamics_and_bp(q, c, epsilon, overlap, free_energy, phase):
    theory = sa.planted.block_theory(q, c, epsilon, steps=80)
    assert float(theory.overlap.sel(start="planted")) == pytest.approx(overlap, abs=0.006)
    assert abs(theory.free_energy - free_energy) < 3 * np.hypot(0.003, theory.free_energy_error)
    assert theory.phase == phase
    run = sa.planted.belief_propagation(q, c, epsilon, 10_000, "planted")
    assert run.converged
    assert [run.overlap, run.confidence] == pytest.approx([overlap] * 2, abs=0.055)
    assert float(run.free_energy) == pytest.approx(free_energy, abs=0.04)


@pytest.mark.slow
def test_the_thresholds_of_five_colours_and_of_a_continuous_transition():
    found = sa.planted.block_thresholds(5, inf, population=10_000)
    assert [found.spinodal, found.condensation] == pytest.approx([12.84, 13.23], rel=0.01)
    smooth = sa.planted.block_thresholds(2, [0.1, 0.268])
    assert (smooth.spinodal == smooth.kesten_stigum).all()


def ends(race):
    return race.overlap[:, -1].values


@pytest.mark.slow
def test_the_races():
    easy = sa.planted.block_race(4, 16, 0.3, steps=200)
    assert ends(easy) == pytest.approx([0.854] * 4, abs=0.02) and easy.converged.all()
    hard = sa.planted.block_race(5, 15, inf, steps=60)
    assert ends(hard)[[1, 3]] == pytest.approx([0.931] * 2, abs=0.015)
    assert ends(hard)[[0, 2]].max() < 0.2
    frozen = sa.planted.block_race(5, 22, inf, steps=100)
    assert ends(frozen)[0] > 0.97 and ends(frozen)[2] < 0.07
    assert frozen.converged.values.tolist() == [True, True, False, False]
    assert ends(sa.planted.block_race(5, 22, inf, steps=4000, temperature=0.55))[2] > 0.95


def test_a_run_that_does_not_converge_says_so_and_a_huge_one_is_refused():
    run = sa.planted.belief_propagation(q=5, c=18, epsilon=inf, n=1000, steps=3)
    assert (run.converged, run.sweeps, run.status) == (False, 3, "not converged")
    with pytest.raises(ValueError, match="the limit is 4 GB"):
        sa.planted.belief_propagation(5, 18, inf, 10**8)
    with pytest.raises(ValueError, match="n must be at least 125"):
        sa.planted.block_model(5, 100, inf, 50)


@pytest.mark.parametrize("algorithm", [beliefs.Beliefs, gibbs.Sampler])
def test_an_unknown_start_is_not_taken_for_the_uninformed_one(algorithm):
    model = Affinities.of(2, 3, 0.2)
    with pytest.raises(ValueError, match="start must be one of 'uninformed', 'planted'"):
        algorithm(model, draw_graph(model, 60, 0), "mirrored", 0)
