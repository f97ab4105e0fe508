"""Which form the averages of a setup take."""

from sgdatlas.model.network.layers import ERF
from sgdatlas.model.parts import parts_of
from sgdatlas.model.setup import Setup


def has_closed_pairs(setup: Setup) -> bool:
    """Whether the averages of the square loss have closed forms."""
    network = parts_of(setup).network
    return max(network.student.kind, network.teacher.kind) <= ERF


def samples_pulls(setup: Setup) -> bool:
    return not parts_of(setup).splits_into_pairs


def has_kinked_pulls(setup: Setup) -> bool:
    return parts_of(setup).has_kinks


def forecasts_pulls(setup: Setup) -> bool:
    """Whether the sampled part of the pulls is a smooth correction to the square loss."""
    parts = parts_of(setup)
    return not (parts.splits_into_pairs or parts.network.teacher.is_rough or parts.has_kinks)


def is_exact(setup: Setup) -> bool:
    return parts_of(setup).has_closed_form


def interpreted(setup: Setup) -> int:
    return parts_of(setup).instructions
