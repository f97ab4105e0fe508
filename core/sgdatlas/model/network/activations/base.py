"""What every activation can do."""

from collections.abc import Sequence

from sgdatlas.numerics.jit import Array

MAX_DEGREE = 8


class Activation:
    """A function σ of one field."""

    def __call__(self, x: Array) -> Array:
        raise NotImplementedError

    def slope(self, x: Array) -> Array:
        """Return σ'(x)."""
        raise NotImplementedError

    @property
    def resolved(self) -> "Activation":
        """The same function, as the kind whose averages are most exact."""
        return self

    @property
    def jumps(self) -> bool:
        """Whether it may be discontinuous, which only a teacher can be."""
        return False

    @property
    def is_rough(self) -> bool:
        """Whether, as a teacher, its averages do not split into pairs of fields."""
        return self.jumps

    @property
    def spectrum(self) -> tuple[float, ...]:
        """The orthonormal Hermite coefficients c0..c8."""
        raise NotImplementedError

    @property
    def slope_power(self) -> float:
        """E σ'(z)², which sets how fast gradient flow moves."""
        raise NotImplementedError

    @property
    def latex(self) -> str:
        raise NotImplementedError


def lowest_shared_degree(student: Sequence[float], teacher: Sequence[float]) -> int | None:
    """Return the lowest degree from 1 that both spectra contain, or None if they share none."""
    pairs = enumerate(zip(student, teacher, strict=True))
    return next((k for k, (c, c_star) in pairs if k and c and c_star), None)
