"""The optimizers, one to a file. A new one is one line of `OPTIMIZERS`."""

from sgdatlas.model.optimizers import adam, sgd, sign
from sgdatlas.model.optimizers.base import Algorithm

OPTIMIZERS: dict[str, Algorithm] = {
    "sgd": sgd.ALGORITHM,
    "adam": adam.ALGORITHM,
    "sign": sign.ALGORITHM,
}


def settings_beyond_sgd(optimizer: str) -> set[str]:
    """Return its settings that lose their meaning if SGD takes its place."""
    return set(OPTIMIZERS[optimizer].settings) - set(sgd.ALGORITHM.settings)
