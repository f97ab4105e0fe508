"""The fields of `Setup` that choose a fixed data set, and how steps take samples from it."""

import os
import re
from dataclasses import dataclass
from typing import Any

from sgdatlas.model.data.calls import read_call
from sgdatlas.model.data.fixed.given import BUILT_IN, GivenData
from sgdatlas.model.data.fixed.making import dataset
from sgdatlas.model.settings import Choice, Group, Number, Track

ALL = "all"
_IS_A_FILE = re.compile(r".*\.(csv|tsv|txt|dat|npy|npz)", re.IGNORECASE)


class WholeBatch(int):
    """The batch "all". It counts as the number of samples, and stays "all" when that changes."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, WholeBatch) or (isinstance(other, str) and other == ALL)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(ALL)

    def __repr__(self) -> str:
        return repr(ALL)

    def __str__(self) -> str:
        return ALL


@dataclass(frozen=True)
class BatchSetting(Number):
    @property
    def allowed(self) -> str:
        return f"{super().allowed}, or 'all' of a fixed data set"

    def check(self, value: object) -> Any:
        is_all = isinstance(value, str | WholeBatch) and str(value).strip().lower() == ALL
        return ALL if is_all else super().check(value)

    def parse(self, text: str) -> Any:
        return ALL if text.strip().lower() == ALL else super().parse(text)

    def text(self, value: Any) -> str:
        return ALL if value == ALL else super().text(value)


@dataclass(frozen=True)
class DatasetSetting(Number):
    """Text may name a file, so no link or lesson may be given this setting to read."""

    @property
    def allowed(self) -> str:
        return f"None, α = n/d as {super().allowed}, 'digits', a file's path, or dataset(...)"

    def check(self, value: object) -> Any:
        if isinstance(value, GivenData | None):
            return value
        if isinstance(value, os.PathLike):
            return dataset(value)
        return self.parse(value) if isinstance(value, str) else super().check(value)

    def parse(self, text: str) -> Any:
        typed = text.strip()
        if typed.lower() == BUILT_IN or _IS_A_FILE.fullmatch(typed):
            return dataset(typed)
        if typed.startswith("<dataset "):
            raise ValueError(
                f"{self.name}: {typed[:80]} was made from arrays, which a study file does not "
                "hold. Save them with numpy.savez as X and y, and write that file's path here"
            )
        if typed.removeprefix("sa.").startswith("dataset("):
            return self._from_call(typed.removeprefix("sa."))
        return super().parse(typed)

    def _from_call(self, text: str) -> GivenData:
        if not (call := read_call(self.name, text)):
            raise self.refusal(text)
        expected = call.named.pop("sha256", None)
        try:
            found = dataset(*call.arguments, **call.named)
        except TypeError:  # the wrong arguments
            raise self.refusal(text) from None
        if expected not in (None, found.short_digest):
            raise ValueError(
                f"{self.name}: {found.recipe.get('X')} now holds other data, with the digest "
                f"{found.short_digest}. To use those, leave out sha256"
            )
        return found

    def text(self, value: Any) -> str:
        return value.text() if isinstance(value, GivenData) else super().text(value)


# fmt: off
BATCH = BatchSetting(
    "batch", "Batch size", "Gradients averaged in one step.", 1, 10**6,
    whole=True, track=Track(1, 256, "log", step=1), group=Group.TRAINING,
)
DATASET = DatasetSetting(
    "dataset", "Samples α = n/d", "A fixed data set, to pass over many times. None is one pass.",
    1e-3, 1e6, track=Track(0.25, 16, "log"), symbol="α",
)
ORDER = Choice(
    "order", "Order", "How steps take their samples from a fixed data set.",
    {"shuffle": "A new shuffle each epoch", "replace": "With replacement"}, group=Group.TRAINING,
)
# fmt: on
