"""How many samples a single-index escape takes, as d, γ or the width changes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import xarray as xr

from sgdatlas.analyses import escape
from sgdatlas.analyses.escape import escapes
from sgdatlas.analyses.stability import critical_gamma_or_nan
from sgdatlas.engines import choose
from sgdatlas.engines.curves import HORIZON
from sgdatlas.engines.predict import ode_curve
from sgdatlas.engines.simulate import sgd_curves
from sgdatlas.engines.theory.equations.step_size import has_small_steps, theory_for
from sgdatlas.engines.theory.single_index import diffusion, wander
from sgdatlas.engines.theory.single_index.drift import coefficients, fixed_points
from sgdatlas.experiments.family import (
    DIMENSIONS,
    FAMILY,
    MOST_STEPS,
    THRESHOLD,
    Family,
    diffusion_time,
    escapes_within,
    flow_time,
)
from sgdatlas.model.computation import Cost, computation
from sgdatlas.model.network.overlaps import Overlaps
from sgdatlas.model.parts import parts_of
from sgdatlas.model.settings import GAMMA, NOISE, RUNS, SEED, D, Numbers, P
from sgdatlas.model.setup import Setup, samples_per_time
from sgdatlas.numerics.slices import Job, Progress, as_part, finish, known

_MOST_DIFFUSION_STEPS = 20_000
_STEPS_PER_DIMENSION = 20  # about what an escape in phase retrieval takes at γ = p/20


@computation(
    "single_index.against_d",
    DIMENSIONS,
    subject=FAMILY,
    cost=lambda family, dimensions: Cost(4e-3 * len(dimensions)),
    shown=("diffusion", "ode", "trusted"),
    is_function=False,
)
def theory_against_d(family: Family, dimensions: Sequence[float]) -> Job[xr.Dataset]:
    """Samples to escape against d, by the ODE and the diffusion.

    Returns the samples to escape by the `ode` and the `diffusion`, and if that is `trusted`. Where
    `stepped` is set, the map of finite steps stands in for the ODE. Neither `holds` at every step.
    """
    setups = [family.at(d) for d in dimensions]
    found = np.full((3, len(setups)), np.nan)
    methods = [
        theory_for(setup) if parts_of(setup).splits_into_pairs else "ode" for setup in setups
    ]

    def result() -> xr.Dataset:
        ode, mean = found[:2] * [samples_per_time(setup) for setup in setups]
        variables = {"ode": ode, "diffusion": mean, "trusted": found[2] == 1}
        variables["stepped"] = np.equal(methods, "steps")
        variables["holds"] = list(map(has_small_steps, setups, methods))
        coordinates = {"d": [setup.d for setup in setups]}
        return xr.Dataset({n: ("d", x) for n, x in variables.items()}, coordinates)

    for n, (setup, method) in enumerate(zip(setups, methods, strict=True)):
        if not parts_of(setup).splits_into_pairs:  # a sampled drift drowns the signal at large d
            found[0, n] = flow_time(setup)
        else:
            found[0, n] = finish(
                escapes.job(setup, method, t_max=HORIZON.high, with_error=False, with_pilot=False)
            ).time
        found[1:, n] = diffusion_time(setup)
        yield Progress((n + 1) / len(setups), result)


@computation(
    "single_index.escape_map",
    Numbers.of(GAMMA, "rates", longest=10**3),
    replace(DIMENSIONS, longest=10**3),
    subject=FAMILY,
    cost=lambda family, rates, dimensions: Cost(1e-3 * len(rates) * len(dimensions)),
    shown=("samples_per_dim", "trusted"),
    is_function=False,
)
def escape_map(
    family: Family, rates: Sequence[float], dimensions: Sequence[float]
) -> Job[xr.Dataset]:
    """The diffusion's n/d at escape over (d, γ).

    Returns the diffusion's `samples_per_dim` to escape, and whether it is `trusted`.
    """
    found = np.full((2, len(dimensions), len(rates)), np.nan)

    def result() -> xr.Dataset:
        cells = ("d", "gamma")
        variables = {
            "samples_per_dim": (cells, found[0] / rates),
            "trusted": (cells, found[1] == 1),
        }
        return xr.Dataset(variables, {"d": list(dimensions), "gamma": list(rates)})

    for row, d in enumerate(dimensions):
        setup = family.at(d)
        found[:, row] = np.transpose([diffusion_time(setup.replace(gamma=g), 801) for g in rates])
        yield Progress((row + 1) / len(dimensions), result)


@computation(
    "single_index.drift",
    subject=FAMILY,
    cost=lambda family: Cost(0.02),
    shown=("drift", "critical_drift"),
    is_function=False,
)
def drift(family: Family) -> Job[xr.Dataset]:
    """The drift of the overlap, and its fixed points.

    Returns the drift of m at this γ and at the critical one, and its fixed points.
    """
    setup, m = family.at(), np.linspace(-1, 1, 201)
    moments, critical = coefficients(setup), critical_gamma_or_nan(setup)
    zeros, stable = fixed_points(setup)
    variables = {
        "drift": ("m", moments.drift(m, setup.gamma)),
        "critical_drift": ("m", moments.drift(m, critical)),
        "fixed_point": ("point", zeros),
        "stable": ("point", stable),
        "critical_gamma": critical,
    }
    yield known(1.0, xr.Dataset(variables, {"m": m}))


@computation(
    "single_index.paths",
    MOST_STEPS,
    RUNS,
    replace(RUNS, name="shown", help="Number of paths kept.", high=10**4),
    subject=FAMILY,
    cost=lambda family, most_steps, runs, shown: escapes_within(
        family, most_steps, runs / 2 + shown
    ),
    shown=("sgd", "ode", "survival", "escape"),
    is_function=False,
)
def paths(
    family: Family, most_steps: float = 2e6, runs: int = 800, shown: int = 24
) -> Job[xr.Dataset]:
    """Paths of the overlap, and the spread of escape times.

    Returns paths m(t) by the ODE and SGD, SGD's escape times, and the diffusion's survival. Where
    an escape would take SGD more than `most_steps`, it has paths of the `diffusion` instead.
    """
    setup = family.at()
    (mean, trusted), affordable = diffusion_time(setup), most_steps / samples_per_time(setup)
    is_too_dear = mean > affordable and wander.steps_to(setup, 3 * mean) <= _MOST_DIFFUSION_STEPS
    horizon = 3 * mean if is_too_dear else min(3 * mean, affordable)
    times, alive = diffusion.survival(setup, setup.d**-0.5, 1.0, THRESHOLD, horizon)
    # The drift alone is drawn to show what the noise adds, so only the size of a step counts.
    method = theory_for(setup)
    curve = finish(ode_curve.job(setup, times, with_error=False, method=method, with_pilot=False))
    found = xr.Dataset(
        {"survival": ("t", alive), "ode": ("t", curve.M.values[:, 0, 0]), "mean_time": mean},
        {"t": times},
        {"trusted": int(trusted), "theory": method, "holds": int(has_small_steps(setup, method))},
    )
    if is_too_dear:
        found["diffusion"] = ("path", "t"), wander.overlaps(setup, times, shown, THRESHOLD)
        yield known(1.0, found)
        return
    done, share = 0.0, shown / (shown + runs / 2)
    for step in sgd_curves.job(setup, times, shown):
        found = found.assign(sgd=(("path", "t"), step.result().M.values[..., 0, 0].copy()))
        yield Progress(done := 0.99 * share * step.fraction, found.copy)
    for step in escapes.job(setup, "sgd", t_max=horizon, runs=runs):
        found = found.assign(escape=("run", step.result().time.values))
        yield Progress(1.0 if step.fraction == 1 else done + (1 - done) * step.fraction, found.copy)


def _runs_sgd(d: int, most_steps: float) -> bool:
    return _STEPS_PER_DIMENSION * d <= most_steps


@computation(
    "single_index.against_width",
    *(D, NOISE, SEED, Numbers.of(P, "widths", longest=100)),
    replace(escape.THRESHOLD, name="fall", help="The share of risk to lose."),
    RUNS,
    MOST_STEPS,
    cost=lambda d, widths, runs, most_steps, **_: Cost(
        runs
        * sum(2e-3 + (1e-4 + 3e-8 * d * _runs_sgd(d, most_steps)) * (p + 3) ** 2 for p in widths)
    ),
    shown=("sgd", "diffusion", "quenched", "annealed"),
    is_function=False,
)
def against_width(
    d: int = 100,
    noise: float = 0.0,
    seed: int = 0,
    widths: Sequence[int] = (1, 2, 4, 8, 16, 32),
    fall: float = 0.3,
    runs: int = 32,
    most_steps: float = MOST_STEPS.high,
) -> Job[xr.Dataset]:
    """What width saves in phase retrieval.

    Returns n/d for the risk of phase retrieval to lose the share `fall`, with γ = p/20.

    The `annealed` ODE starts every unit at the typical overlap. The `quenched` ODE, the `diffusion`
    and `sgd` start each run at random. SGD is left out if it would take over `most_steps`, and the
    diffusion, which says where it is `trusted`, if d is not above p + 1.
    """
    methods = {"annealed": "ode", "quenched": "ode", "diffusion": "diffusion", "sgd": "sgd"}
    found, trusted = np.full((4, runs, len(widths)), np.nan), np.ones(len(widths), bool)

    def result() -> xr.Dataset:
        variables = {n: (("run", "p"), x.copy()) for n, x in zip(methods, found, strict=True)}
        return xr.Dataset(variables | {"trusted": ("p", trusted.copy())}, {"p": list(widths)})

    shares = np.outer([0.01, 0.1, 0.3, _runs_sgd(d, most_steps)], widths)
    shares /= shares.sum()
    for row, column in np.argwhere(shares):
        p, method = widths[column], list(methods.values())[row]
        setup = Setup("square", p=p, d=d, gamma=p / 20, noise=noise, seed=seed, spherical=True)
        if method == "diffusion" and not choose.DIFFUSION.supports(setup):
            continue
        if row == 0:
            alike = np.full((p, p), 1 / d) + (1 - 1 / d) * np.eye(p)
            setup = setup.replace(start=Overlaps(M=np.full((1, p), d**-0.5), Q=alike))
        count = runs if row else 1
        job = escapes.job(setup, method, "risk", fall, 20, count, bool(row), with_pilot=False)
        done = shares.ravel()[: row * len(widths) + column].sum()
        times = yield from as_part(job, done, float(shares[row, column]), result)
        found[row, :, column] = times.samples / d
        trusted[column] &= "trusted" not in times or bool(times.trusted.all())
    yield Progress(1.0, result)
