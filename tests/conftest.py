import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# `make quick` leaves out the tests whose names start like this. They need a browser, another
# process or a large ensemble, or they compile.
SLOW = (
    "tests/browser/",
    "tests/app/test_lesson_claims.py",
    "tests/app/test_prepared.py",
    "tests/core/test_lanes.py",
    "tests/core/test_single_index.py",
    "tests/planted/test_blocks.py::test_population_dynamics",
    "tests/planted/test_blocks.py::test_the_races",
    "tests/planted/test_blocks.py::test_the_thresholds",
    "tests/planted/test_sparse.py::test_the_races",
    "tests/planted/test_tensor.py::test_finite_n",
    "tests/planted/test_tensor.py::test_the_growth_rate",
    "tests/promises/test_stored.py::test_a_result_opens_whole",
    "tests/retrieval/test_algorithms.py::test_gd_and_the_wide_student",
    "tests/retrieval/test_algorithms.py::test_persistent_sgd",
    "tests/retrieval/test_dmft.py::test_it_",
    "tests/studies/test_computations.py",
    "tests/studies/test_interruptions.py",
    "tests/studies/test_study_files.py::test_each_example",
    "tests/test_docs.py::test_examples_run",
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The browser tests stay in one process, to share a server, while another runs the rest."""
    for item in items:
        if item.path.parent.name == "browser":
            item.add_marker(pytest.mark.xdist_group("browser"))
        if item.nodeid.startswith(SLOW):
            item.add_marker(pytest.mark.slow)
