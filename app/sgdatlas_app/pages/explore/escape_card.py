"""Escape times against d, γ or p: by the theory, by SGD and, far beyond SGD, by the diffusion."""

from functools import lru_cache

from sgdatlas import Setup
from sgdatlas.analyses.escape_events import describe, overlap_event
from sgdatlas.analyses.escape_scan import escape_scan, meaningful
from sgdatlas.analyses.phases.axes import default_rates, default_widths
from sgdatlas.engines import choose
from sgdatlas.model.computation import Call
from sgdatlas.plots.labels import capitalised, number
from sgdatlas.plots.views.escape import scan_of_escapes
from sgdatlas_app.jobs.limits import limits
from sgdatlas_app.jobs.scheduler import IN_BACKGROUND, WHEN_IDLE
from sgdatlas_app.pages.base import Page
from sgdatlas_app.pages.explore.fields import ExploreFields
from sgdatlas_app.plots.layers import Areas, Curves, Dots
from sgdatlas_app.plots.plot import Plot

_HALF_DECADES = tuple(round(10 ** (half / 2)) for half in range(3, 13))
_RUNS, _RUNS_ON_WEIGHTS = 15, 7
_FOR_THEORY = (*_HALF_DECADES[:6], *(10**power for power in range(5, 10)))
_FOR_DIFFUSION = (100, 1000, 10**5, 10**7, 10**9)


class EscapeCard:
    def __init__(self, page: Page, state: ExploreFields) -> None:
        self._state, self._plot = state, Plot("escape", layers=(Areas, Curves, Dots))
        self._hair = self._plot.add_hair("x")
        self.card = page.card("Escape time", self._plot, page.controls.toggle("escape_axis"))
        self._theory, self._sgd, self._diffusion, self._further = (
            page.feed(label, self._draw) for label in ("ODE", "SGD", "Diffusion", "SGD at larger d")
        )

    def refresh(self) -> None:
        state, setup = self._state, self._state.setup()
        rates, widths = tuple(default_rates(setup)), tuple(default_widths(setup, int(state.widest)))
        self._sgd.label = capitalised(state.trainer())
        self._further.label = f"{self._sgd.label} at larger d"
        for_theory, for_sgd = {
            "d": (_FOR_THEORY, _dimensions(setup)[0]),
            "gamma": (rates[1::2], rates[3::4]),
            "p": (widths, tuple(p for p in widths if p & (p - 1) == 0)),
        }[state.escape_axis]
        self._theory.want(IN_BACKGROUND, self._scan(for_theory, "auto"))
        self._sgd.want(IN_BACKGROUND, self._scan(for_sgd, "sgd"))
        self._hair.location = getattr(state, state.escape_axis)
        self._draw()

    def _scan(self, values: tuple[float, ...], method: str, shortened: bool = False) -> Call | None:
        state = self._state
        return _scan(
            state.setup(), state.escape_axis, values, state.samples_per_dim, method, shortened
        )

    def _draw(self) -> None:
        """The slow parts wait for the quick ones, and then for the server to be idle."""
        state, further = self._state, self._further
        is_due = state.escape_axis == "d" and self._sgd.fraction == 1
        is_covered = is_due and choose.DIFFUSION.supports(
            state.setup().replace(d=_FOR_DIFFUSION[-1])
        )
        diffusion = self._scan(_FOR_DIFFUSION, "diffusion", True) if is_covered else None
        self._diffusion.want(WHEN_IDLE, diffusion)
        is_due = is_due and self._diffusion.fraction == 1
        slow = _dimensions(state.setup())[1]
        further.want(WHEN_IDLE, self._scan(slow, "sgd", True) if is_due else None)
        feeds = self._theory, self._diffusion, self._sgd, further
        if self._theory.result is not None:
            self._plot.draw(
                *((scan_of_escapes, feed.result, state.clock, feed is feeds[0]) for feed in feeds)
            )
        note = f"Escaped: {describe(overlap_event(state.setup()))}."
        if further.call and further.fraction < 1:
            goes = "can go" if further.is_paused else "goes"
            last = number(further.call.values()["values"][-1])
            note += f" {self._sgd.label} {goes} on to d = {last}."
        if state.escape_axis == "d" and state.trainer() != "SGD":
            note += " The diffusion is known only for plain SGD."
        self.card.report(*feeds, note=note)


def _is_on_weights(setup: Setup) -> bool:
    return choose.simulator(setup) is choose.WEIGHTS


def _dimensions(setup: Setup) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return the quick ones and the slow ones. A run in weight space costs d², and not d."""
    if _is_on_weights(setup):
        return _HALF_DECADES[:3], _HALF_DECADES[3:5]
    return _HALF_DECADES[:5], _HALF_DECADES[5:]


@lru_cache(maxsize=256)
def _scan(
    setup: Setup, axis: str, values: tuple[float, ...], budget: float, method: str, shortened: bool
) -> Call | None:
    """A `shortened` scan covers as many of the values as this server allows."""
    if values := meaningful(setup, axis, values):
        setup = setup.replace(**{axis: values[0]})
    runs = _RUNS_ON_WEIGHTS if method == "sgd" and _is_on_weights(setup) else _RUNS
    for count in range(len(values), 0, -1):
        call = escape_scan(
            setup,
            axis=axis,
            values=values[:count],
            samples_per_dim=budget,
            method=method,
            runs=runs,
        )
        if not shortened or not limits().refusal(call.cost()):
            return call
    return None
