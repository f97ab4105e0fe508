"""The immutable description of one learning problem."""

import dataclasses
import inspect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache, wraps
from operator import attrgetter
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from sgdatlas.model.catalogue import STUDENT, TEACHER
from sgdatlas.model.computation import Subject, advice_on
from sgdatlas.model.data.clusters import Clusters
from sgdatlas.model.data.fixed.given import GivenData
from sgdatlas.model.data.fixed.settings import ALL, BATCH, DATASET, ORDER, WholeBatch
from sgdatlas.model.data.inputs import ISOTROPIC, Blocks, Inputs, blocks_at
from sgdatlas.model.data.kinds import InputsSetting
from sgdatlas.model.data.link import Link
from sgdatlas.model.losses import LOSS, Loss, loss_named
from sgdatlas.model.network.activations import Activation, resolve
from sgdatlas.model.network.continuing import overlaps_at_end
from sgdatlas.model.network.overlaps import GivenStart, Overlaps, TeacherGram
from sgdatlas.model.network.weights import Weights
from sgdatlas.model.optimizers import OPTIMIZERS
from sgdatlas.model.optimizers.schedule import (
    Schedule,
    ScheduleSetting,
    TableSchedule,
    TypedSchedule,
    schedule_from,
    schedule_program,
)
from sgdatlas.model.refusals import refuse
from sgdatlas.model.settings import (
    GAMMA,
    NOISE,
    SEED,
    Choice,
    D,
    Group,
    Number,
    OutputWeights,
    P,
    Setting,
    Switch,
    Track,
)
from sgdatlas.numerics.jit import Array


@dataclass(frozen=True)
class _Start(Choice):
    """A start by name, by overlaps or weights, which a file gives as a table, or by a run."""

    def check(self, value: object) -> Any:
        if isinstance(value, xr.Dataset):
            return overlaps_at_end(value)
        if isinstance(value, dict) and "M" in value and set(value) <= set(Overlaps.__slots__):
            return Overlaps(**value)
        if isinstance(value, dict) and "w" in value and set(value) <= {"w", "teacher", "a", "b"}:
            return Weights(**value)
        if isinstance(value, dict):
            allowed = "a table of M, and optionally P and Q; or of w, and optionally teacher"
            allowed += ". Either may have a and b"
            raise refuse(self.name, value, allowed)
        if isinstance(value, list | tuple) or (
            hasattr(value, "__array__") and not isinstance(value, str)
        ):
            raise self.refusal(value, ", or sa.Weights(w) for weights, or sa.Overlaps(M=...)")
        return value if isinstance(value, GivenStart | None) else super().check(value)


class _OptimizerLabels(Mapping[str, str]):
    """Reads the registry each time, so that a script can add to it."""

    def __getitem__(self, name: str) -> str:
        return OPTIMIZERS[name].label

    def __iter__(self) -> Iterator[str]:
        return iter(OPTIMIZERS)

    def __len__(self) -> int:
        return len(OPTIMIZERS)


def _declared(default: Any, setting: Setting) -> Any:
    """A field of `Setup`, which studies, links, lessons, the sidebar and the manual then have."""
    return dataclasses.field(default=default, metadata={"setting": setting})


class _Unset(int):
    """A default size, which gives way to the one that other fields imply."""


_ONE_UNLESS_IMPLIED, _USUAL_D = _Unset(1), _Unset(1000)


@dataclass(frozen=True)
class Setup:
    """A student of `p` units learning a teacher of `r` units in dimension `d`, by SGD.

    It cannot be changed: `replace` makes a changed copy. A bad value raises ValueError with the
    field, the value and what is allowed. The start may also be an `Overlaps`, a `Weights`, or one
    run of `theory` or `simulate`, to go on from its end. Each implies the sizes that it has.

    Parameters
    ----------
    {parameters}

    Examples
    --------
    >>> import sgdatlas as sa
    >>> setup = sa.Setup("erf", p=4, r=2, gamma=6, noise=1e-3)
    >>> setup.replace(gamma=3).gamma
    3.0
    """

    # fmt: off
    student: str | Activation = _declared("erf", STUDENT)
    teacher: str | Activation | Link | None = _declared(None, TEACHER)
    _: KW_ONLY
    p: int = _declared(_ONE_UNLESS_IMPLIED, P)
    r: int = _declared(_ONE_UNLESS_IMPLIED, Number(
        "r", "Teacher units r", "Number of teacher directions.", 1, 128,
        whole=True, track=Track(1, 8, step=1), symbol="r"))
    d: int = _declared(_USUAL_D, D)
    gamma: float = _declared(1.0, GAMMA)
    noise: float = _declared(0.0, NOISE)
    seed: int = _declared(0, SEED)
    separation: float = _declared(1.0, Number(
        "separation", "Separation s", "Multiplies the clusters' centres.", 0, 1e4,
        track=Track(0.3, 30, "log"), symbol="s"))
    teacher_weights: Sequence[float] | None = _declared(None, OutputWeights(
        "teacher_weights", "Teacher weights a*", "The teacher's output weights; by default ones.",
        symbol="a*", group=Group.START))
    teacher_gram: ArrayLike | None = _declared(None, TeacherGram(
        "teacher_gram", "Teacher overlaps P", "The teacher's Gram matrix; by default the identity.",
        symbol="P", group=Group.START))
    spherical: bool = _declared(False, Switch(
        "spherical", "Spherical SGD", "Keep each student unit at norm √d."))
    optimizer: str = _declared("sgd", Choice(
        "optimizer", "Optimizer", "What a step does with the gradient.",
        _OptimizerLabels(), group=Group.TRAINING))
    beta1: float = _declared(0.9, Number(
        "beta1", "Adam's β₁", "Its average of gradients forgets 1 − β₁ in a step. 0 is RMSProp.",
        0, 1 - 1e-15, track=Track(1e-4, 0.5, "to one", zero=True), symbol="β₁",
        group=Group.TRAINING))
    beta2: float = _declared(0.999, Number(
        "beta2", "Adam's β₂", "Its average of squared gradients forgets 1 − β₂ in a step.",
        0, 1 - 1e-15, track=Track(1e-6, 0.5, "to one", zero=True), symbol="β₂",
        group=Group.TRAINING))
    train_second_layer: bool = _declared(False, Switch(
        "train_second_layer", "Train the second layer", "Let SGD move the output weights a too.",
        group=Group.TRAINING))
    second_layer_rate: float = _declared(1.0, Number(
        "second_layer_rate", "Its rate η", "How fast the second layer moves, against the first.",
        0, 1e6, track=Track(0.01, 10, "log"), symbol="η", group=Group.TRAINING))
    train_bias: bool = _declared(False, Switch(
        "train_bias", "Train biases", "Add a bias b to each unit's field, and let SGD move it.",
        group=Group.TRAINING))
    bias_rate: float = _declared(1.0, Number(
        "bias_rate", "Biases' rate η_b", "How fast the biases move, against the first layer.",
        0, 1e6, track=Track(0.01, 10, "log"), symbol="η_b", group=Group.TRAINING))
    batch: int = _declared(1, BATCH)
    weight_decay: float = _declared(0.0, Number(
        "weight_decay", "Weight decay ω", "Rate at which the first layer shrinks, in time t.",
        0, 1e3, track=Track(1e-4, 1, "log", zero=True), symbol="ω", group=Group.TRAINING))
    momentum: float = _declared(0.0, Number(
        "momentum", "Momentum β", "A step follows an average of gradients, which forgets 1 − β.",
        0, 1 - 1e-15, track=Track(1e-6, 0.5, "to one", zero=True), symbol="β",
        group=Group.TRAINING))
    clip: float = _declared(0.0, Number(
        "clip", "Clip at c", "Scale a longer gradient down to this norm. 0 is no clipping.",
        0, 1e6, track=Track(0.01, 100, "log", zero=True), symbol="c", group=Group.TRAINING))
    loss: str = _declared("square", LOSS)
    lookahead: float = _declared(0.0, Number(
        "lookahead", "Lookahead ρ", "Take the gradient after a trial step on the same sample.",
        -100, 100, track=Track(-2, 2, step=0.05), symbol="ρ", group=Group.TRAINING))
    schedule: str = _declared("constant", ScheduleSetting(
        "schedule", "Schedule", "The multiple of γ over a run: by name, by a formula or by points.",
        {"constant": "Constant", "step": "One step down", "power": "Power law"},
        schedule_program, "n/d", "min(1, n/d/50)", group=Group.TRAINING))
    schedule_onset: float = _declared(100.0, Number(
        "schedule_onset", "Onset n/d", "Samples per dimension at which γ drops or bends.",
        1e-3, 1e9, track=Track(1, 1e4, "log"), group=Group.TRAINING))
    schedule_factor: float = _declared(0.1, Number(
        "schedule_factor", "Factor", "The step schedule multiplies γ by this, once.",
        1e-6, 100, track=Track(1e-3, 1, "log"), group=Group.TRAINING))
    schedule_exponent: float = _declared(0.5, Number(
        "schedule_exponent", "Exponent", "The power schedule is γ/(1 + n/(d·onset))^exponent.",
        0, 4, track=Track(0, 2, step=0.05), group=Group.TRAINING))
    start: str | GivenStart | xr.Dataset | None = _declared(None, _Start(
        "start", "Start", "Where the student begins.",
        {"random": "Random", "overlap": "A chosen overlap", "plateau": "Near the plateau"},
        group=Group.START))
    start_scale: float = _declared(1.0, Number(
        "start_scale", "Start scale", "Size of the random start's weights, or of its random part.",
        1e-6, 10, track=Track(1e-3, 3, "log"), group=Group.START))
    start_overlap: float = _declared(0.1, Number(
        "start_overlap", "Start overlap", "Cosine of unit i with teacher i mod r at the start.",
        -1, 1, track=Track(-1, 1, step=0.01), group=Group.START))
    second_layer: str = _declared("ones", Choice(
        "second_layer", "Second layer", "The output weights at the start.",
        {"ones": "All ones", "signs": "Random signs", "gaussian": "Gaussian"},
        group=Group.START))
    inputs: Inputs | str | None = _declared(None, InputsSetting(
        "inputs", "Inputs", "The spectrum of the inputs' covariance.", group=Group.INPUTS))
    dataset: float | GivenData | None = _declared(None, DATASET)
    order: str = _declared("shuffle", ORDER)
    # fmt: on

    __slots__ = "__dict__", "__weakref__", "_hash"  # so that `vars` has the fields alone

    def __hash__(self) -> int:
        """It is kept, since every cache asks for it."""
        if (known := getattr(self, "_hash", None)) is None:
            self._set("_hash", known := hash(_VALUES(self)))
        return known

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the hash, which differs between processes."""
        return vars(self)

    def __post_init__(self) -> None:
        vars(self).update(_checked(vars(self)))
        self._settle()

    def _settle(self) -> None:
        if self.start == "random":
            self._set("start", None)
        implied = self._implied_sizes()
        for name in ("p", "r", "d"):
            if isinstance(getattr(self, name), _Unset):
                size = next((size for sized, size, _ in implied if sized == name), _DEFAULTS[name])
                self._set(name, _BY_NAME[name].check(size))
        for name, size, source in implied:
            if getattr(self, name) != size:
                raise refuse(name, getattr(self, name), f"{size}, to match {source}")
        self._settle_dataset()
        self._check_combination()

    def replace(self, **changes: Any) -> "Setup":
        """Return a copy with some fields changed.

        Sizes follow a new link, start, P or data set. Options that are left unused are reset.
        """
        # Only what changes is checked again, since a diagram makes thousands of copies.
        changes = _checked(changes)
        if isinstance(changes.get("teacher"), Link):
            changes = {"r": _ONE_UNLESS_IMPLIED, **changes}
        if changes.get("teacher_gram") is not None:
            changes = {"r": _ONE_UNLESS_IMPLIED, **changes}
        if isinstance(changes.get("start"), Overlaps):
            changes = {"p": _ONE_UNLESS_IMPLIED, "r": _ONE_UNLESS_IMPLIED, **changes}
        if isinstance(given := changes.get("start"), Weights):
            implied = ("p", "d") if given.teacher is None else ("p", "r", "d")
            changes = {name: _DEFAULTS[name] for name in implied} | changes
        if isinstance(changes.get("dataset"), GivenData):
            changes = {"d": _USUAL_D, **changes}
        changed = object.__new__(type(self))
        reset = {name: _DEFAULTS[name] for name in unused_fields(vars(self) | changes)}
        vars(changed).update(vars(self) | reset | changes)
        changed._settle()
        return changed

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    def _implied_sizes(self) -> list[tuple[str, int, str]]:
        sizes = []
        if isinstance(self.start, Overlaps):
            r, p = self.start.M.shape
            sizes += [("r", r, "the rows of start.M"), ("p", p, "the columns of start.M")]
        if isinstance(self.start, Weights):
            p, d = self.start.w.shape
            sizes += [("p", p, "the rows of start.w"), ("d", d, "the columns of start.w")]
            if self.start.teacher is not None:
                sizes.append(("r", len(self.start.teacher), "the rows of start.teacher"))
        if isinstance(self.dataset, GivenData):
            sizes.append(("d", self.dataset.d, "the columns of $dataset"))
        if self.teacher_gram is not None:
            sizes.append(("r", np.shape(self.teacher_gram)[0], "the rows of teacher_gram"))
        if isinstance(self.teacher, Link):
            is_clusters = isinstance(self.teacher, Clusters)
            source = "the length of a centre" if is_clusters else "the fields in the link"
            sizes.append(("r", self.teacher.r, source))
        elif self.teacher_weights is not None:
            sizes.append(("r", len(self.teacher_weights), "the length of $teacher_weights"))
        return sizes

    def _settle_dataset(self) -> None:
        if self.dataset is None:
            if self.batch == ALL:
                raise refuse("batch", ALL, "a number, unless there is a fixed data set")
            return
        if (count := sample_count(self)) < 1:
            raise refuse(
                "dataset", self.dataset, f"at least 1/d = {1 / self.d:.3g}, for one sample"
            )
        if self.batch == ALL:
            self._set("batch", WholeBatch(count))
        if self.batch > count:
            raise refuse("batch", self.batch, f"at most the {count} samples in the data set")
        if isinstance(self.dataset, GivenData) and isinstance(self.teacher, Clusters):
            raise refuse("teacher", self.teacher, "another: given rows do not lie in its clusters")
        gives_teacher = isinstance(self.start, Weights) and self.start.teacher is not None
        if has_given_labels(self) and (isinstance(self.start, str) or gives_teacher):
            raise refuse("start", self.start, "one without a teacher, since the labels are given")

    def _check_combination(self) -> None:
        if self.d < self.r:
            raise refuse("d", self.d, f"at least $r = {self.r}, to hold the teacher")
        for name, reason in unused_fields(vars(self)).items():
            if getattr(self, name) != _DEFAULTS[name]:
                raise refuse(name, getattr(self, name), f"left out {reason}")
        if isinstance(self.start, str) and self.d == self.r:
            raise refuse(
                "d", self.d, f"above $r for the start ${{start.{self.start}}}, to leave room"
            )
        if self.start == "plateau" and (self.r == 1 or isinstance(self.teacher, Link)):
            reason = "only a teacher of several like units has a plateau"
            raise refuse("start", self.start, f"{_OTHER_STARTS}: {reason}")
        if (gram := self.teacher_gram) is not None:
            if self.start == "plateau":
                reason = "the plateau is not known for this P"
                raise refuse("start", self.start, f"{_OTHER_STARTS}: {reason}")
            if isinstance(self.start, Overlaps) and not np.array_equal(gram, self.start.P):
                raise refuse("teacher_gram", gram, "left out, or equal to the P of start")
            if isinstance(self.start, Weights) and self.start.teacher is not None:
                raise refuse("teacher_gram", gram, "left out when start gives the teacher")
        if self.inputs is not None:
            self._check_spectrum()
        if self.spherical and isinstance(self.start, Weights):
            norms = (self.start.w**2).mean(axis=1)
            if np.abs(norms - 1).max() > 1e-6:
                raise refuse("|w|²/d of each unit in start", norms.tolist(), "1 for spherical SGD")
        if self.spherical and isinstance(self.start, Overlaps):
            norms = self.start.Q.diagonal()
            if np.abs(norms - 1).max() > 1e-6:
                raise refuse("the diagonal of start.Q", norms.tolist(), "1 for spherical SGD")

    def _check_spectrum(self) -> None:
        if self.momentum and isinstance(self.start, Overlaps) and self.start.momentum is not None:
            allowed = "isotropic, or $momentum 0: the momentum in $start is not known by eigenvalue"
            raise refuse("inputs", self.inputs, allowed)
        is_spread = isinstance(self.start, str | Overlaps)
        if is_spread and blocks_of(self).sizes.max() < self.r + self.p:
            allowed = "large enough to give one eigenvalue p + r dimensions for this $start"
            raise refuse("d", self.d, allowed)
        blocks = blocks_of(self)
        if (room := blocks.sizes[blocks.teacher_shares > 0].sum()) < self.r:
            allowed = f"at most {room}, the dimensions in which $inputs gives the teacher a share"
            raise refuse("r", self.r, allowed)


_FIELDS = dataclasses.fields(Setup)
_VALUES = attrgetter(*(field.name for field in _FIELDS))
SETTINGS: tuple[Setting, ...] = tuple(field.metadata["setting"] for field in _FIELDS)
Setup.__doc__ = inspect.cleandoc(Setup.__doc__ or "").format(
    parameters="\n".join(f"{s.name} : {s.allowed}\n    {s.help}" for s in SETTINGS)
)
_BY_NAME = {setting.name: setting for setting in SETTINGS}
_OTHER_STARTS = "${start.random} or ${start.overlap}"
NAMED_SCHEDULES = ("constant", "step", "power")
_DEFAULTS: dict[str, Any] = {field.name: field.default for field in _FIELDS}


def _check_names(names: Iterable[str]) -> None:
    for name in (name for name in names if name not in _BY_NAME):
        raise TypeError(f"Setup has no field {name!r}: {advice_on(name, _BY_NAME)}")


def _checked(values: Mapping[str, Any]) -> dict[str, Any]:
    _check_names(values)
    return {
        name: value if isinstance(value, _Unset) else _BY_NAME[name].check(value)
        for name, value in values.items()
    }


@wraps(_generated_init := Setup.__init__)
def _init_with_advice(self: Setup, *arguments: Any, **named: Any) -> None:
    _check_names(named)
    _generated_init(self, *arguments, **named)


Setup.__init__ = _init_with_advice  # type: ignore[method-assign]


def unused_fields(values: Mapping[str, Any]) -> dict[str, str]:
    """Return the fields that have no meaning given the others, each with the reason."""
    schedule, start = values["schedule"], values["start"]
    given, on_sphere = isinstance(start, GivenStart), values["spherical"]
    has_clusters = isinstance(values["teacher"], Clusters)
    rules = [
        ("weight_decay", on_sphere, "of spherical SGD, which fixes the norm that it would shrink"),
        ("start_scale", on_sphere, "of spherical SGD, which fixes the norm"),
        ("start_scale", given, "when start gives the overlaps or the weights"),
        ("start_overlap", start != "overlap", "unless $start is ${start.overlap}"),
        ("second_layer", given, "when start gives a"),
        ("second_layer", start == "plateau", "on the plateau, where all units are alike"),
        ("schedule_onset", schedule == "constant", "of a constant schedule"),
        (
            "schedule_onset",
            schedule not in NAMED_SCHEDULES,
            "of a schedule that is a formula or a table",
        ),
        ("second_layer_rate", not values["train_second_layer"], "without $train_second_layer"),
        ("bias_rate", not values["train_bias"], "without $train_bias"),
        ("schedule_factor", schedule != "step", "unless $schedule is ${schedule.step}"),
        ("schedule_exponent", schedule != "power", "unless $schedule is ${schedule.power}"),
        ("teacher_weights", isinstance(values["teacher"], Link), "of a link: write them into it"),
        ("teacher_weights", has_clusters, "of clusters, which have their labels"),
        ("separation", not has_clusters, "unless $teacher is clusters"),
    ]
    if "dataset" in values:
        data = values["dataset"]
        is_labelled = isinstance(data, GivenData) and data.has_labels
        of_a_teacher = "teacher", "r", "noise", "teacher_weights", "teacher_gram"
        rules += [(name, is_labelled, "of a data set that has its labels") for name in of_a_teacher]
        rules.append(("inputs", isinstance(data, GivenData), "of a data set that has its rows"))
        rules.append(("order", data is None, "without a fixed data set"))
    if chosen := OPTIMIZERS.get(str(values.get("optimizer"))):
        owners: dict[str, list[str]] = {}
        for key, algorithm in OPTIMIZERS.items():
            for name in algorithm.settings:
                owners.setdefault(name, []).append(f"${{optimizer.{key}}}")
        rules += [
            (name, name not in chosen.settings, f"unless $optimizer is {' or '.join(keys)}")
            for name, keys in owners.items()
        ]
    return {name: reason for name, unused, reason in rules if unused}


def prerequisites(values: Mapping[str, Any], name: str) -> dict[str, Any]:
    """Return the one choice that gives a field its meaning, if that choice is still open."""
    needed = _PREREQUISITES.get(name, {})
    is_open = all(values[other] in (_DEFAULTS[other], "random") for other in needed)
    return needed if is_open else {}


_PREREQUISITES: dict[str, dict[str, Any]] = {
    "start_overlap": {"start": "overlap"},
    "beta1": {"optimizer": "adam"},
    "beta2": {"optimizer": "adam"},
    "second_layer_rate": {"train_second_layer": True},
    "bias_rate": {"train_bias": True},
    "schedule_onset": {"schedule": "step"},
    "schedule_factor": {"schedule": "step"},
    "schedule_exponent": {"schedule": "power"},
}
SETUP = Subject(Setup, SETTINGS, unused_fields)


def student_of(setup: Setup) -> Activation:
    return resolve(setup.student)


def teacher_of(setup: Setup) -> Activation | Link:
    if isinstance(setup.teacher, Clusters):
        return _spread_out(setup.teacher, setup.separation)
    if isinstance(setup.teacher, Link):
        return setup.teacher
    return resolve(setup.student if setup.teacher is None else setup.teacher)


@lru_cache(maxsize=256)
def _spread_out(clusters: Clusters, separation: float) -> Clusters:
    return clusters.along(separation * np.eye(clusters.r))


def has_biases(setup: Setup) -> bool:
    return setup.train_bias or (isinstance(setup.start, GivenStart) and setup.start.b is not None)


def loss_of(setup: Setup) -> Loss:
    return loss_named(setup.loss)


def inputs_of(setup: Setup) -> Inputs:
    return setup.inputs if isinstance(setup.inputs, Inputs) else ISOTROPIC


def blocks_of(setup: Setup) -> Blocks:
    return blocks_at(setup.inputs, setup.d)


def schedule_of(setup: Setup) -> Schedule | TypedSchedule | TableSchedule:
    match setup.schedule:
        case "constant":
            return Schedule()
        case "step":
            return Schedule(setup.schedule_onset, factor=setup.schedule_factor)
        case "power":
            return Schedule(setup.schedule_onset, exponent=setup.schedule_exponent)
    return schedule_from(setup.schedule, setup.d)


def teacher_output(setup: Setup, fields: Array) -> Array:
    """Return f* = (1/r) Σ_k a*_k σ*(λ*_k), or the link. Units lie along the last axis."""
    teacher = teacher_of(setup)
    if isinstance(teacher, Link):
        return teacher(fields)
    return teacher(fields) @ teacher_weights_of(setup) / setup.r


def classifies(setup: Setup) -> bool:
    """Whether the teacher's every answer, or every given label, is +1 or −1."""
    if isinstance(setup.dataset, GivenData) and setup.dataset.has_labels:
        return setup.dataset.has_classes
    if isinstance(setup.teacher, Clusters):
        return True
    is_rough = teacher_of(setup).is_rough
    return is_rough and _answers_signs(setup.teacher, setup.r, setup.teacher_weights)


@lru_cache(maxsize=64)
def _answers_signs(teacher: Any, r: int, weights: Sequence[float] | None) -> bool:
    fields = 2 * np.random.default_rng(0).standard_normal((1000, r))
    labels = teacher_output(Setup(teacher=teacher, r=r, teacher_weights=weights), fields)
    return bool(np.allclose(np.abs(labels), 1))


def teacher_weights_of(setup: Setup) -> Array:
    return np.ones(setup.r) if setup.teacher_weights is None else np.array(setup.teacher_weights)


def later_seed(setup: Setup, k: int) -> int:
    """Return the seed of start k. It goes round at the largest seed."""
    return (setup.seed + k) % (int(SEED.high) + 1)


def samples_per_time(setup: Setup) -> float:
    """Return how many samples SGD uses in one unit of the time t = steps·γ/(pd)."""
    return setup.batch * setup.p * setup.d / setup.gamma


def time_of_budget(setup: Setup, samples_per_dim: float) -> float:
    return samples_per_dim * setup.gamma / (setup.p * setup.batch)


def has_given_labels(setup: Setup) -> bool:
    return isinstance(setup.dataset, GivenData) and setup.dataset.has_labels


def sample_count(setup: Setup) -> int:
    """Return the number n of samples in the fixed data set."""
    assert setup.dataset is not None
    return (
        setup.dataset.n if isinstance(setup.dataset, GivenData) else round(setup.dataset * setup.d)
    )


def replaces(setup: Setup) -> bool:
    """Whether steps draw with replacement. The batch "all" has each sample once, in any order."""
    return setup.order == "replace" and setup.batch != ALL


def dataset_at(setup: Setup, alpha: float) -> float | GivenData:
    """Return the `dataset` of αd samples. Of given data, those are so many of the rows."""
    data = setup.dataset
    return data.first(max(1, round(alpha * setup.d))) if isinstance(data, GivenData) else alpha


def with_alpha(setup: Setup, alpha: float) -> Setup:
    return setup.replace(dataset=dataset_at(setup, alpha))


def on_fresh_samples(setup: Setup) -> Setup:
    """Return the same steps without the data set. Caches take this, so that they hold no data."""
    if setup.dataset is None:
        return setup
    fresh = object.__new__(Setup)  # a whole batch may be past the limit of a typed one
    vars(fresh).update(vars(setup), dataset=None, order=_DEFAULTS["order"], batch=int(setup.batch))
    return fresh


def check_one_pass(setup: Setup, asked: str) -> Setup:
    """As `check_setup`, for what knows only fresh samples. `asked` is what the user called."""
    if check_setup(setup).dataset is not None:
        raise ValueError(
            f"{asked} needs fresh samples: leave out dataset, or use theory, simulate or "
            "phase_diagram, which take a fixed data set"
        )
    return setup


def check_setup(setup: Setup) -> Setup:
    if not isinstance(setup, Setup):
        raise refuse("setup", setup, "a Setup")
    return setup
