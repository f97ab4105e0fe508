"""When sign SGD cannot tell its units apart."""

import numpy as np

from sgdatlas.model.parts import optimizer_of
from sgdatlas.model.setup import Setup, student_of

_FIELDS = np.linspace(-4, 4, 161)


def cannot_specialise(setup: Setup) -> bool:
    """Whether several teachers need different units, and every unit takes the same step.

    At batch 1 unit i steps by sign(uᵢ)·sign(x). If σ′ has one sign, sign(uᵢ) is that of the error
    times that of aᵢ. A linear student has no need to specialise.
    """
    if not optimizer_of(setup).takes_signs or min(setup.p, setup.r) == 1:
        return False
    rises = np.diff(student_of(setup)(_FIELDS))
    return bool(((rises > 0).all() or (rises < 0).all()) and not np.allclose(rises, rises[0]))
