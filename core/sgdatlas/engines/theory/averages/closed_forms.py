"""Every average in closed form, for the square or the correlation loss with erf and polynomials."""

from typing import NamedTuple

from sgdatlas.engines.theory.averages.base import Averages, new_averages
from sgdatlas.engines.theory.averages.i2 import (
    DRIFT_ORDER,
    Pairs,
    fill_i2,
    load_state,
    mean_square,
    new_pairs,
)
from sgdatlas.engines.theory.averages.i3 import fill_drift, fill_variance
from sgdatlas.engines.theory.averages.i4 import I4Scratch, fill_i4, new_i4_scratch, table_order
from sgdatlas.model.network.layers import Network
from sgdatlas.model.parts import Parts
from sgdatlas.numerics.jit import Array
from sgdatlas.numerics.ode.integrator import FAST_TERMS, SLOW_TERM
from sgdatlas.numerics.references import by_reference
from sgdatlas.numerics.virtual import method


@by_reference
class ClosedForms(NamedTuple):
    pairs: Pairs
    scratch: I4Scratch

    @property
    def meter(self) -> Pairs:
        return self.pairs

    @method
    def fill_averages(
        self, parts: Parts, state: Array, terms: int, rounding: float, out: Averages
    ) -> None:
        network, pairs = parts.network, self.pairs
        with_noise = terms != FAST_TERMS and parts.optimizer.gamma > 0.0
        order = len(pairs.table) - 1 if with_noise else DRIFT_ORDER
        if terms != SLOW_TERM or order > DRIFT_ORDER:
            load_state(network, state, pairs)
            fill_i2(network, pairs, order)
            fill_drift(parts, pairs, state, 0.5 * mean_square(pairs), parts.loss.feedback, out)
        if with_noise:
            fill_i4(network, pairs, rounding * out.errors[1], self.scratch, out.V)
        fill_variance(parts, pairs, state, with_noise, out)


def new_closed_forms(network: Network) -> tuple[ClosedForms, Averages]:
    pairs = new_pairs(network, table_order(network))
    return ClosedForms(pairs, new_i4_scratch(network, pairs)), new_averages(network)
