"""The pull of a sample on the student, compiled. `reference.pulls` is its plain twin."""

from sgdatlas.model.losses import error_of
from sgdatlas.model.network.layers import Units, activate
from sgdatlas.model.parts import Parts
from sgdatlas.numerics.jit import Array, inline
from sgdatlas.numerics.lanes import Lanes, as_lanes, repeat
from sgdatlas.numerics.linalg import dot


@inline
def fill_pulls(parts: Parts, units: Units, label: Lanes, a: Array, squared_length: Lanes) -> None:
    """From the fields λ in `units.fields`, write `units.pulls` and `units.pulls_on_a`:

        f = (1/p) Σ_i a_i σ(λ_i),     u_i = −∂ℓ/∂f · a_i σ′(λ_i),     on a_i: −∂ℓ/∂f · σ(λ_i)

    With lookahead ρ, they are taken at λ + (ρ/p)|x|² u(λ), and only then is |x|² read. `a` is a
    view of p lanes. Each lane is a sample of its own.
    """
    student, p, lookahead = parts.network.student, parts.network.p, parts.optimizer.lookahead
    activated, pulls, fields = as_lanes(units.activated), as_lanes(units.pulls), units.fields
    error = repeat(0.0)
    for look in range(2 if lookahead else 1):
        if look:
            for i in range(p):
                trial = lookahead / p * squared_length * pulls[i]
                as_lanes(units.arguments)[i] = as_lanes(units.fields)[i] + trial
            fields = units.arguments
        activate(student, fields, p, units.activated, units.registers)
        error = error_of(parts.loss, label, dot(activated[0], a, p) * (1.0 / p), units.registers)
        for i in range(p):
            pulls[i] = error * a[i] * activated[1, i]
    for i in range(p if parts.optimizer.second_layer_rate else 0):
        as_lanes(units.pulls_on_a)[i] = error * activated[0, i]
