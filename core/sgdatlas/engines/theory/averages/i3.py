"""G and V of the error y − βf, from the table of pairs. The square loss has β = 1.

The drift is a_i Σ_k c_k I₃(i, n, k), with I₃(i, n, k) = E σ'(λ_i) λ_n σ_k(λ_k). By Stein's lemma

    I₃(i, n, k) = Σ_nk E σ'(λ_i) σ_k'(λ_k) + Σ_ni E σ''(λ_i) σ_k(λ_k)

which is linear in Σ. So G is read off, and Σ is never inverted.
"""

from sgdatlas.engines.theory.averages.base import Averages
from sgdatlas.engines.theory.averages.i2 import Pairs, mean_square
from sgdatlas.model.network.state import output_weight, pair_count
from sgdatlas.model.parts import Parts
from sgdatlas.numerics.dense import dot
from sgdatlas.numerics.jit import Array, helper
from sgdatlas.numerics.lanes import in_groups

_LEAST_ERROR = 1e-100  # a mean square, which keeps the slow term finite at an optimum


@helper
def fill_drift(
    parts: Parts, pairs: Pairs, state: Array, risk: float, beta: float, out: Averages
) -> None:
    """Write G, the pulls on a and b, and the errors. The weights of `pairs` become f* − βf's.

    G_ik = a_i c_k E σ'(λ_i) σ_k'(λ_k) + δ_ik a_i Σ_m c_m E σ''(λ_i) σ_m(λ_m)
    """
    network, G, table, weights = parts.network, out.G, pairs.table, pairs.weights
    p, r, teachers, error = network.p, network.r, len(network.ridges), 2.0 * risk
    if beta != 1.0:
        for i in range(p):
            weights[teachers + i] *= beta
        error = mean_square(pairs)
    out.errors[0], out.errors[1] = risk, max(error, _LEAST_ERROR)

    slopes, bends = table[1, 1, teachers:], table[2, 0, teachers:]
    for i in range(p):
        a = output_weight(network, state, i)
        if pairs.has_ridges:  # a teacher unit's field is a mixture of the r directions
            for m in range(r):
                G[i, m] = 0.0
                for k in range(teachers):
                    G[i, m] += a * weights[k] * slopes[i, k] * network.ridges[k, m]
            for j in range(p):
                G[i, r + j] = a * weights[teachers + j] * slopes[i, teachers + j]
        else:
            for g in range(in_groups(G).shape[1]):
                in_groups(G)[i, g] = a * in_groups(weights)[g] * in_groups(slopes)[i, g]
    for i in range(p):
        G[i, r + i] += output_weight(network, state, i) * dot(bends[i], weights)
    for i in range(p if parts.optimizer.second_layer_rate else 0):
        out.on_a[i] = dot(table[0, 0, teachers + i], weights)
    for i in range(p if parts.optimizer.bias_rate else 0):
        out.on_b[i] = output_weight(network, state, i) * dot(table[1, 0, teachers + i], weights)


@helper
def fill_variance(parts: Parts, pairs: Pairs, state: Array, is_new: bool, out: Averages) -> None:
    """Write V_ij = a_i a_j (E[ℰ² σ'(λ_i) σ'(λ_j)] + Δ E σ'(λ_i) σ'(λ_j)).

    If the first average `is_new`, V holds it, and it is kept in `slow`. Otherwise it is read there.
    """
    network, error, noise = parts.network, out.errors[1], parts.data.noise
    teachers = len(network.ridges)
    for i in range(network.p):
        V, slow, a = out.V[i], out.slow[pair_count(i) :], output_weight(network, state, i)
        slopes = pairs.table[1, 1, teachers + i, teachers:]
        for j in range(i + 1):
            layer = a * output_weight(network, state, j)
            if is_new:
                slow[j] = layer * V[j] * (1.0 / error)
            V[j] = error * slow[j] + layer * noise * slopes[j]
