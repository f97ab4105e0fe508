"""Special functions written without branches, so that loops over them vectorise."""

import math

from numpy.polynomial import Chebyshev, Polynomial

from sgdatlas.numerics.jit import inline


def _arcsine_coefficients() -> tuple[float, ...]:
    """Economise the series of (asin(x) − x)/x³ in z = x² on [0, 1/4]; highest power first."""
    series = Polynomial([math.comb(2 * n, n) / (4**n * (2 * n + 1)) for n in range(1, 32)])
    short = series.convert(kind=Chebyshev, domain=[0, 0.25]).truncate(12)
    return tuple(float(c) for c in short.convert(kind=Polynomial).coef[::-1])


_ARCSINE = _arcsine_coefficients()


@inline
def arcsine(x: float) -> float:
    """Return asin(x) to about 1e-15, and NaN outside [−1, 1]."""
    size = abs(x)
    folded = size > 0.5  # asin(x) = π/2 − 2 asin(√((1 − x)/2))
    z = 0.5 - 0.5 * size if folded else size * size
    root = math.sqrt(z)
    base = root if folded else size
    series = 0.0
    for coefficient in _ARCSINE:
        series = series * z + coefficient
    angle = base + base * z * series
    return math.copysign(0.5 * math.pi - 2.0 * angle if folded else angle, x)
