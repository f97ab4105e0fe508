"""Special functions on `Lanes` of either precision. NaN goes in, NaN comes out.

The polynomials are Chebyshev fits, computed here so that there are no digits to trust.
"""

import math
import operator
from collections.abc import Callable

import numpy as np
from numpy.polynomial import Polynomial, chebyshev

from sgdatlas.numerics.jit import inline
from sgdatlas.numerics.lanes import (
    Lanes,
    any_lane,
    copysign,
    exponent_of,
    is_single,
    multiply_add,
    nearest_whole,
    polynomial,
    power_of_two,
    rough_inverse_sqrt,
    significand,
    sqrt,
    where,
)


def _chebyshev(
    function: Callable[[float], float], low: float, high: float, degree: int, count: int
) -> list[float]:
    """Return the least-squares series at `count` Chebyshev nodes, which is a cosine transform.

    BLAS would round it differently on each processor, and so defeat a cache built on another.
    """

    def basis(k: int) -> list[float]:
        turns = (math.remainder(k * (j + 0.5), 2 * count) for j in range(count))
        return [math.sin(math.pi * (count / 2 - abs(turn)) / count) for turn in turns]

    values = [function((low + high) / 2 + (high - low) / 2 * x) for x in basis(1)]
    sums = (math.fsum(map(operator.mul, values, basis(k))) for k in range(degree + 1))
    return [(2 if k else 1) * total / count for k, total in enumerate(sums)]


def _fit(
    function: Callable[[float], float], low: float, high: float, degree: int
) -> Callable[[Lanes], Lanes]:
    centre, half = (low + high) / 2, (high - low) / 2
    series = _chebyshev(function, low, high, degree, 4 * degree)
    return polynomial(chebyshev.cheb2poly(series).tolist(), 1 / half, -centre / half)


def _series(term: Callable[[int], float]) -> Callable[[float], float]:
    coefficients = np.array([term(n) for n in range(30)])[::-1]
    return lambda z: float(np.polyval(coefficients, z))


def _scaled_erfc(t: float) -> float:
    x = _ERF_KNEE * (1 / t - 1)
    return math.erfc(x / math.sqrt(2)) * math.exp(x * x / 2)


_LN2_HIGH = 355 / 512  # few digits, so that its multiples are exact
_LN2_LOW = -2.1219444005469058e-04  # the rest of log 2
# The tail is fitted in t = knee/(knee + x), until it is below a double's or a single's digits.
_ERF_KNEE, _ERF_END, _QUICK_ERF_END = 4.0, 9.0, 6.5
_SMALL_SINE = 0.28  # up to it, a shorter series gives the arcsine
_TAN_EIGHTH = math.tan(math.pi / 8)
# Each is what remains after the leading terms, so that small arguments keep their digits.
_exp_fit = _fit(_series(lambda n: 1 / math.factorial(n + 2)), -0.35, 0.35, 10)
_single_exp_fit = _fit(_series(lambda n: 1 / math.factorial(n + 2)), -0.35, 0.35, 4)
_log_fit = _fit(_series(lambda n: 2 / (2 * n + 3)), 0, 0.03, 6)
_sine_fit = _fit(_series(lambda n: -((-1) ** n) / math.factorial(2 * n + 3)), 0, 0.62, 5)
_cosine_fit = _fit(_series(lambda n: -((-1) ** n) / math.factorial(2 * n + 2)), 0, 0.62, 6)
_arcsine_rest = _series(lambda n: math.comb(2 * n + 2, n + 1) / 4 ** (n + 1) / (2 * n + 3))
_arcsine_fit = _fit(_arcsine_rest, 0, 0.25, 11)
_small_arcsine_fit = _fit(_arcsine_rest, 0, _SMALL_SINE**2, 7)
_ARCCOSINE = tuple(
    chebyshev.Chebyshev(_chebyshev(lambda x: math.acos(x) / math.sqrt(1 - x), 0, 1, 7, 8), [0, 1])
    .convert(kind=Polynomial)
    .coef[::-1]
)
_arctangent_fit = _fit(_series(lambda n: -((-1) ** n) / (2 * n + 3)), 0, 0.172, 10)
_erfc_fit = _fit(_scaled_erfc, _ERF_KNEE / (_ERF_KNEE + _ERF_END), 1, 17)
_quick_exp_fit = _fit(lambda x: 2.0**x, -0.5, 0.5, 6)
_quick_erfc_fit = _fit(_scaled_erfc, _ERF_KNEE / (_ERF_KNEE + _QUICK_ERF_END), 1, 8)


@inline
def inverse_sqrt(x: Lanes) -> Lanes:
    """1/√x for x from 10⁻³⁸ to 10³⁸, and 0 above.

    A root and a division are four times as quick in singles. Halley's step restores the digits.
    """
    guess = rough_inverse_sqrt(x)
    if is_single(x):
        return guess
    miss = multiply_add(x * guess, -guess, 1.0)
    return multiply_add(guess * miss, multiply_add(miss, 0.375, 0.5), guess)


@inline
def _exp_range(x: Lanes) -> float:
    return 87.0 if is_single(x) else 708.0


@inline
def _exp_parts(x: Lanes) -> tuple[Lanes, Lanes]:
    """Return 2ⁿ and exp(x)/2ⁿ − 1."""
    most = _exp_range(x)
    x = where(x < -most, -most, where(x > most + 1, most + 1, x))
    n = nearest_whole(x * (1 / math.log(2)))
    rest = multiply_add(n, -_LN2_LOW, multiply_add(n, -_LN2_HIGH, x))
    higher = _single_exp_fit(rest) if is_single(x) else _exp_fit(rest)
    return power_of_two(n), multiply_add(rest * rest, higher, rest)


@inline
def exp(x: Lanes) -> Lanes:
    """Flushes to 0 below e⁻⁷⁰⁸, and overflows from e⁷⁰⁹. For singles, those are e⁻⁸⁷ and e⁸⁸."""
    (power, excess), most = _exp_parts(x), _exp_range(x)
    return where(x < -most, 0.0, where(x > most + 1, math.inf, multiply_add(power, excess, power)))


@inline
def tanh(x: Lanes) -> Lanes:
    power, excess = _exp_parts(-2.0 * abs(x))
    drop = multiply_add(power, excess, power - 1.0)
    return copysign(drop / (drop + 2.0), x)


@inline
def log_of_positive(x: Lanes) -> Lanes:
    """The logarithm of a positive, normal, finite number."""
    fraction, exponent = significand(x), exponent_of(x)
    large = fraction > math.sqrt(2)
    fraction, exponent = (
        where(large, 0.5 * fraction, fraction),
        where(large, exponent + 1, exponent),
    )
    s = (fraction - 1.0) / (fraction + 1.0)  # log = 2 artanh(s)
    return multiply_add(exponent, math.log(2), s * multiply_add(s * s, _log_fit(s * s), 2.0))


@inline
def log(x: Lanes) -> Lanes:
    outside = where(x < 0.0, math.nan, where(x < 1.0, -math.inf, x))
    least = 1.2e-38 if is_single(x) else 2.3e-308
    return where((x > least) & (x < math.inf), log_of_positive(x), outside)


@inline
def log_one_plus(x: Lanes) -> Lanes:
    """log(1 + x) for 0 ≤ x ≤ 1, which keeps the digits of a small x."""
    rounded = 1.0 + x
    return log_of_positive(rounded) + (x - (rounded - 1.0)) / rounded


@inline
def sine_cosine_of_turns(turns: Lanes) -> tuple[Lanes, Lanes]:
    """Return the sine and cosine of 2π·turns."""
    quarters = nearest_whole(4.0 * turns)
    x = multiply_add(quarters, -0.25, turns) * (2 * math.pi)
    z = x * x
    sine = multiply_add(x * z, _sine_fit(z), x)
    cosine = multiply_add(z, _cosine_fit(z), 1.0)
    quadrant = multiply_add(nearest_whole(0.25 * quarters), -4.0, quarters)  # −2..2
    crosswise = abs(quadrant) == 1.0
    sign = where(crosswise, quadrant, 1.0 - abs(quadrant))
    return sign * where(crosswise, cosine, sine), sign * where(crosswise, -sine, cosine)


@inline
def arcsine(x: Lanes) -> Lanes:
    size = abs(x)
    if is_single(x):  # quicker, but the error is absolute
        factor = _ARCCOSINE[0] * size + _ARCCOSINE[1]
        for coefficient in _ARCCOSINE[2:]:
            factor = factor * size + coefficient
        return copysign(math.pi / 2 - sqrt(1.0 - size) * factor, x)
    folded = size > 0.5  # asin(x) = π/2 − 2 asin(√((1 − x)/2))
    if not any_lane(size > _SMALL_SINE):
        return multiply_add(x * (x * x), _small_arcsine_fit(x * x), x)
    if not any_lane(folded):
        return multiply_add(x * (x * x), _arcsine_fit(x * x), x)
    z = where(folded, multiply_add(size, -0.5, 0.5), size * size)
    base = where(folded, sqrt(z), size)
    angle = multiply_add(base * z, _arcsine_fit(z), base)
    return copysign(where(folded, multiply_add(angle, -2.0, math.pi / 2), angle), x)


@inline
def arctangent(x: Lanes) -> Lanes:
    size = abs(x)
    steep, shallow = size > 1 / _TAN_EIGHTH, size < _TAN_EIGHTH
    offset = where(shallow, 0.0, where(steep, math.pi / 2, math.pi / 4))
    t = where(shallow, size, where(steep, -1.0, size - 1.0) / where(steep, size, size + 1.0))
    return copysign(offset + multiply_add(t * t * t, _arctangent_fit(t * t), t), x)


@inline
def gaussian_erf(x: Lanes) -> tuple[Lanes, Lanes]:
    """Return erf(x/√2), to an absolute error near rounding, and its derivative."""
    if is_single(x):
        return quick_gaussian_erf(x)
    size = abs(x)
    bell = exp(-0.5 * x * x)
    t = _ERF_KNEE / (_ERF_KNEE + where(size > _ERF_END, _ERF_END, size))
    return copysign(1.0 - bell * _erfc_fit(t), x), math.sqrt(2 / math.pi) * bell


@inline
def quick_gaussian_erf(x: Lanes) -> tuple[Lanes, Lanes]:
    """The same to an absolute error of 1e-8, in half the time."""
    size = where(abs(x) > _ERF_END, _ERF_END, abs(x))
    halvings = size * size * (-0.5 / math.log(2))
    n = nearest_whole(halvings)
    bell = power_of_two(n) * _quick_exp_fit(halvings - n)
    tail = bell * _quick_erfc_fit(_ERF_KNEE / (_ERF_KNEE + size))
    return copysign(1.0 - tail, x), math.sqrt(2 / math.pi) * bell


@inline
def gaussian_log_odds(x: Lanes) -> tuple[Lanes, Lanes]:
    """Return log(Φ(x)/Φ(−x)), where Φ is the Gaussian distribution function, and its derivative."""
    size, density = abs(x), math.sqrt(2 / math.pi)
    fraction = size  # Laplace's continued fraction takes over where the fit ends
    for depth in range(12, 0, -1):
        fraction = size + depth / fraction
    scaled = where(size > _ERF_END, density / fraction, _erfc_fit(_ERF_KNEE / (_ERF_KNEE + size)))
    bulk = 2.0 - exp(-0.5 * x * x) * scaled
    return copysign(log(bulk / scaled) + 0.5 * x * x, x), 2.0 * density / (bulk * scaled)
