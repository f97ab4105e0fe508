"""Settings that are written as a call, as links and study files have them."""

import numpy as np
import pytest

import sgdatlas as sa
from sgdatlas.model.data.calls import LONGEST_CALL
from sgdatlas.model.data.clusters import MOST_CLUSTERS, MOST_DIRECTIONS

CALLS = [("inputs", "spectrum"), ("teacher", "clusters"), ("dataset", "dataset")]


@pytest.mark.parametrize(("setting", "maker"), CALLS)
def test_a_call_that_is_too_long_names_the_limit(setting, maker):
    text = f"{maker}([{'1.5, ' * (LONGEST_CALL // 5)}])"
    with pytest.raises(ValueError, match=r"has 400,0\d\d characters, and the limit is 400,000"):
        sa.Setup(**{setting: text})


@pytest.mark.parametrize(("setting", "maker"), CALLS)
@pytest.mark.parametrize("rest", ["({[1]})", "(len('a'))", "(1)('digits')", "(1).sum('digits')"])
def test_anything_but_one_call_on_literals_is_refused(setting, maker, rest):
    with pytest.raises(ValueError, match="must be"):
        sa.Setup(**{setting: maker + rest})


def test_a_long_spectrum_is_read_whole():
    values = np.random.default_rng(0).uniform(1, 10, 15_000).tolist()
    assert sa.Setup(inputs=f"spectrum({values})").inputs == sa.spectrum(values)


def test_the_largest_clusters_are_read_back_from_their_own_text():
    centres = np.random.default_rng(0).normal(0, 1e-7, (MOST_CLUSTERS, MOST_DIRECTIONS))
    clusters = sa.clusters(centres, np.arange(MOST_CLUSTERS) % 2)
    assert sa.Setup(teacher=repr(clusters)).teacher == clusters
