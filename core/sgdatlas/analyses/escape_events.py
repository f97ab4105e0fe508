"""What counts as having left the plateau."""

import numpy as np

from sgdatlas.engines.events import OVERLAP, SPAN, Event
from sgdatlas.engines.theory.equations.scales import DEFAULT_TARGET, target_risk
from sgdatlas.model.data.link import Link
from sgdatlas.model.network.activations import Hermite
from sgdatlas.model.network.starts import teacher_gram
from sgdatlas.model.setup import Setup, teacher_of, teacher_weights_of
from sgdatlas.numerics.jit import Array


def overlap_event(
    setup: Setup, threshold: float | None = None, target: float = DEFAULT_TARGET
) -> Event:
    """Return the event of finding the teacher's directions or, if it prefers none, their span."""
    span = _span_without_preferred_directions(setup)
    if span is None:
        # With several teachers a cosine of 0.5 is reached on the plateau; 0.9 marks its end.
        return Event(OVERLAP, threshold or (0.5 if setup.r == 1 else 0.9))
    lengths, axes = np.linalg.eigh(span @ teacher_gram(setup) @ span.T)
    kept = lengths > 1e-12 * lengths[-1]
    directions = np.ascontiguousarray((axes[:, kept] / np.sqrt(lengths[kept])).T @ span)
    learned = target_risk(setup, target) if threshold is None else np.nan
    return Event(SPAN, threshold or 0.5, learned, directions=directions)


def describe(event: Event) -> str:
    if event.kind == OVERLAP:
        return f"every teacher has a student unit at |cosine| ≥ {event.cosine:g}"
    return (
        f"the units' cosines reach {event.cosine:g} in every direction that the teacher uses, "
        "or the risk reaches its target"
    )


def _span_without_preferred_directions(setup: Setup) -> Array | None:
    """Return rows that span the fields on which such a teacher depends.

    A link is written in some basis of its span. A sum of quadratics is the same in many bases.
    """
    teacher, weights = teacher_of(setup), teacher_weights_of(setup)
    if setup.r == 1:
        return None
    if isinstance(teacher, Link):
        return teacher.span
    if isinstance(teacher, Hermite) and teacher.degree <= 2:
        return weights[None] if teacher.degree == 1 else np.eye(setup.r)[weights != 0]
    return None
