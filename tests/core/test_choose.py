"""Which engine answers a problem."""

import pytest

import sgdatlas as sa
from sgdatlas.engines import choose

ONE_UNIT = sa.Setup("he2", spherical=True, gamma=0.01)


@pytest.mark.parametrize(
    ("changes", "method", "engine"),
    [
        ({}, "auto", choose.SCALAR_CHAIN),
        ({"loss": "correlation", "schedule": "power"}, "overlaps", choose.SCALAR_CHAIN),
        ({}, "weights", choose.WEIGHTS),
        ({"p": 2}, "auto", choose.CHAIN),
        ({"batch": 2}, "auto", choose.CHAIN),
        ({"momentum": 0.5}, "auto", choose.CHAIN),
        ({"loss": "absolute"}, "auto", choose.CHAIN),
        ({"schedule": "1/(1 + n/d)"}, "auto", choose.CHAIN),
        ({"teacher_gram": [[4]]}, "auto", choose.CHAIN),
    ],
)
def test_a_simulation_goes_to_the_quickest_engine_that_supports_it(changes, method, engine):
    assert choose.simulator(ONE_UNIT.replace(**changes), method) is engine


def test_an_engine_names_all_that_a_setup_lacks():
    setup = sa.Setup(batch=2, momentum=0.5, p=2, spherical=True)
    assert choose.SCALAR_CHAIN.lacking(setup) == "p = r = 1, batch=1, no momentum"
